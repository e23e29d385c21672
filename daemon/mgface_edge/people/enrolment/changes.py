"""Matches applicants to the people who are enrolled, and works out what changes. It looks at no face."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.people.credentials import badge_digest, pin_matches
from mgface_edge.people.enrolment.details import Applicant
from mgface_edge.people.enrolment.filenames import word_keys, words_of
from mgface_edge.people.enrolment.plan import Plan
from mgface_edge.people.person import Person, end_of, id_key, new_person_id, start_of, text_key, validity_text
from mgface_edge.people.revocations import Revocation
from mgface_edge.people.store import Reader, Store

LOOKED_UP_SINGLY = 20
"""For more applicants than this, reading everyone is quicker."""


@dataclass(frozen=True)
class Change:
    """`before` is None for someone new."""

    before: Person | None
    after: Person
    notes: list[str] = field(default_factory=list)
    problems: list[UserError] = field(default_factory=list)
    """With parts of the row that were left out."""

    @property
    def fields(self) -> dict[str, Any]:
        names = Person.__match_args__ if self.before else ()
        return {
            name: getattr(self.after, name) for name in names if getattr(self.after, name) != getattr(self.before, name)
        }


class ChangeFinder:
    """`people` holds at least those whom the plan could touch. Without a store, nobody is enrolled."""

    def __init__(self, plan: Plan, store: Store | None = None) -> None:
        self._store, self._departments = store, frozenset(plan.mapping.departments)
        self._listed_names = Counter(text_key(one.name) for one in plan.applicants)
        self._listed_ids = {text_key(one.staff_id) for one in plan.applicants}
        self.people: dict[str, Person] = {}
        self._holders: dict[str, Person] = {}
        self._by_id: dict[str, list[Person]] = defaultdict(list)
        self._by_name: dict[str, list[Person]] = defaultdict(list)
        self._by_words: dict[frozenset[str], list[Person]] = defaultdict(list)
        """Those who have no id, and whose name no row has: they may be listed under another form of it."""
        self._revoked: dict[str, list[Revocation]] = {}
        self.was_erased: Callable[[str], bool] = lambda _: False
        if store:
            with store.reading() as gallery:
                self._read(gallery, plan.applicants, bool(plan.roster) or len(plan.applicants) > LOOKED_UP_SINGLY)

    def _read(self, gallery: Reader, applicants: list[Applicant], everyone: bool) -> None:
        people = gallery.people() if everyone else (one for each in applicants for one in _look_up(gallery, each))
        self.people = {person.id: person for person in people if person}
        for person in self.people.values():
            self._holders |= dict.fromkeys(person.badges, person)
            self._by_id[id_key(person.staff_id or "")].append(person)
            self._by_name[name := text_key(person.name)].append(person)
            if not person.staff_id and name not in self._listed_names:
                self._by_words[words_of(person.name)].append(person)
        touched = {person.id for applicant in applicants for person in self.could_be(applicant)}
        self._revoked = {person_id: gallery.revocations.in_force(person_id) for person_id in touched}
        self._hash_pin, self.was_erased = gallery.hash_pin, gallery.erasures.file_test()

    def name_of(self, person_id: str) -> str:
        person = self.people.get(person_id)
        if self._store and not person:
            with self._store.reading() as gallery:
                person = gallery.intact_person(person_id)
        return person.name if person else "someone"

    def lost(self, person: Person, kind: str) -> list[str | None]:
        """Their badges or photos that an admin has taken away."""
        return [one.value for one in self._revoked.get(person.id, ()) if one.kind == kind]

    def require_new(self, applicant: Applicant) -> None:
        if applicant.staff_id and (holder := self.holder_of(applicant.staff_id)):
            raise UserError(
                f"{holder.name} already has staff id {holder.staff_id}", "Give another, or edit that person."
            )
        if not applicant.staff_id and (namesakes := self.namesakes(applicant)):
            raise UserError(
                f"{namesakes[0].name} is already enrolled",
                "Edit that record. If this is another person of the same name, give them a staff id.",
            )

    def could_be(self, applicant: Applicant) -> list[Person]:
        """Among those enrolled before this run."""
        if applicant.person_id:
            return [self.people[applicant.person_id]] if applicant.person_id in self.people else []
        if applicant.staff_id and (holder := self.holder_of(applicant.staff_id)):
            return [holder]
        people = [person for person in self.namesakes(applicant) if not (applicant.staff_id and person.staff_id)]
        if people or not (applicant.row and self._by_words):
            return people
        return next(filter(None, map(self._by_words.get, word_keys(applicant))), [])

    def unlisted_namesakes(self, applicant: Applicant) -> list[Person]:
        """Those with that name and access, under an id that no row has."""
        others = (one for one in self.namesakes(applicant) if one.staff_id and not one.suspended)
        return [one for one in others if text_key(one.staff_id or "") not in self._listed_ids]

    def namesakes(self, applicant: Applicant) -> list[Person]:
        return self._by_name.get(text_key(applicant.name), [])

    def holder_of(self, staff_id: str) -> Person | None:
        """101 is 00101 once a spreadsheet has dropped the zeros, unless the site or the roster has both."""
        alike = {text_key(person.staff_id or ""): person for person in self._by_id.get(id_key(staff_id), [])}
        if len(alike) == 1 and not self._listed_ids.intersection(alike):
            return next(iter(alike.values()))
        return alike.get(text_key(staff_id))

    def is_only_one_called_so(self, applicant: Applicant) -> bool:
        return self._listed_names[text_key(applicant.name)] == 1

    def had_erased_badge(self, applicant: Applicant) -> bool:
        badges = applicant.details.get("badges", ())
        return any(self.was_erased(badge_digest(badge)) for badge in badges)

    def unlisted(self, applicants: Iterable[Applicant]) -> list[Person]:
        """Those who can get in and have no row. Visitors, who are in no roster, don't count."""
        listed = {person.id for applicant in applicants for person in self.could_be(applicant)}
        others = (one for one in self.people.values() if one.id not in listed and not one.suspended)
        return [one for one in others if one.staff_id or "visitors" not in one.groups]

    def change(self, applicant: Applicant, before: Person | None) -> Change:
        # Only the admin's own word clears a value: an empty cell may just be older than it.
        may_clear = applicant.row is None
        details = {k: v for k, v in applicant.details.items() if v is not None or (may_clear and k != "staff_id")}
        person, notes, problems = before or Person(new_person_id(), applicant.name), [], []
        if before and not applicant.staff_id:
            details.pop("name", None)
        if before and id_key(before.staff_id or "") == id_key(applicant.staff_id):
            details.pop("staff_id", None)  # it keeps the spelling that it had
        if "department" in applicant.details:
            own = details.get("groups", person.groups - self._departments)
            details["groups"] = own | set(filter(None, [details.pop("department", None)]))
        if (pin := details.pop("pin", None)) and not pin_matches(person, pin):
            details["pin_hash"] = self._hash_pin(pin)
        for badge in details.get("badges", ()):
            if (holder := self._holders.get(badge, person)).id != person.id:
                cause = f"{holder.name} ({holder.id}) already has that badge"
                problems.append(UserError(cause, "Revoke it from them first."))
            elif badge in self.lost(person, "badge") and badge not in person.badges:
                notes.append(f"{person.name} does not get a revoked badge back. Edit them to give it again.")
            else:
                continue
            del details["badges"]
            break
        if set(details.get("badges", ())) == set(person.badges):
            details.pop("badges", None)
        after = replace(person, **details)
        after.check_dates()
        return Change(before, after, notes + _notes(applicant, before, after), problems)

    def accept(self, change: Change) -> None:
        self.people[change.after.id] = change.after
        for badge in change.before.badges if change.before else ():
            self._holders.pop(badge, None)
        self._holders |= dict.fromkeys(change.after.badges, change.after)

    def limits(self, applicant: Applicant) -> Change | None:
        """Only what takes access away. It holds even when the rest of a row can't be taken."""
        people = self.could_be(applicant)
        if len(people) != 1 or not (
            (people[0].staff_id and applicant.staff_id) or self.is_only_one_called_so(applicant)
        ):
            return None
        before = self.people[people[0].id]
        after = replace(before, suspended=before.suspended or applicant.leaver)
        end = applicant.details.get("valid_until")
        if end and (before.valid_until is None or end_of(end, UTC) < end_of(before.valid_until, UTC)):
            starts_later = before.valid_from and start_of(before.valid_from, UTC) >= end_of(end, UTC)
            after = replace(after, valid_until=end, valid_from=None if starts_later else before.valid_from)
        return Change(before, after)


def _look_up(gallery: Reader, applicant: Applicant) -> Iterator[Person | None]:
    for text in (applicant.name, applicant.staff_id):
        yield from gallery.named(text)
    yield from map(gallery.badge_holder, applicant.details.get("badges", ()))
    if applicant.person_id:
        yield gallery.intact_person(applicant.person_id)


def _notes(applicant: Applicant, before: Person | None, after: Person) -> list[str]:
    """Where the row and the door disagree about a limit."""
    notes = []
    if (end := after.valid_until) and end_of(end, None) < datetime.now(UTC):
        notes.append(f"{after.name} was valid until {validity_text(end)}, so is refused and will be purged.")
    if before is None:
        return notes
    for key in ("valid_from", "valid_until"):
        old, new, what = getattr(before, key), getattr(after, key), key.replace("_", " ")
        if new and applicant.details.get(key, new) is None:
            notes.append(
                f"{after.name} stays {what} {validity_text(new)}, though the cell is empty. Edit them to lift that."
            )
        elif old and (new is None or _widens(key, old, new)):
            now = f"is {what} {validity_text(new)}" if new else "has no such limit"
            notes.append(f"{after.name} was {what} {validity_text(old)}, and now {now}.")
    if gained := after.groups - before.groups:
        notes.append(f"{after.name} joins {', '.join(sorted(gained))}.")
    if lost := before.groups - after.groups:
        notes.append(f"{after.name} leaves {', '.join(sorted(lost))}.")
    if set(before.badges) - set(after.badges):
        notes.append(f"{after.name} has a different badge in the roster, so the old one is revoked.")
    if after.suspended and applicant.row:
        notes.append(f"{after.name} stays suspended. Only an admin resumes them.")
    return notes


def _widens(key: str, old: date, new: date) -> bool:
    return start_of(new, UTC) < start_of(old, UTC) if key == "valid_from" else end_of(new, UTC) > end_of(old, UTC)
