"""For one applicant: which person it is, and which of their photos may be taken. It writes nothing."""

import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mgface_edge.domain import Template
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.checks import FaceChecks
from mgface_edge.people.enrolment.details import Details
from mgface_edge.people.enrolment.faces import EncodedFace
from mgface_edge.people.enrolment.known import Known
from mgface_edge.people.enrolment.photos import BadPhoto
from mgface_edge.people.enrolment.plan import Applicant
from mgface_edge.people.person import Person, new_person_id, text_key

_CONFIRM = "If it is right, run it again with --confirm."


@dataclass(frozen=True, eq=False)
class Shot:
    """One file. It has neither `likeness` nor `problem` if it is already enrolled for this applicant."""

    file: Path
    digest: str = ""
    likeness: EncodedFace | None = None
    problem: BadPhoto | None = None
    erased: bool = False


@dataclass(frozen=True)
class ValidationResult:
    """`person` is None if nobody is added or updated, and `objection` is then why, unless the photos say it."""

    person: Person | None = None
    is_new: bool = False
    changes: Details = field(default_factory=dict)
    taken: Sequence[Shot] = ()
    refused: dict[Path, UserError] = field(default_factory=dict)
    objection: UserError | None = None
    notes: Sequence[str] = ()


class EnrolmentValidator:
    def __init__(
        self,
        known: Known,
        files: Collection[tuple[str, str]],
        checks: FaceChecks,
        applicants: Sequence[Applicant],
        require_consent: bool,
    ) -> None:
        self._known = known
        self._files = files
        self._checks = checks
        self._require_consent = require_consent
        self._applicants_called = Counter(text_key(applicant.name) for applicant in applicants)
        self._settled: set[str] = set()
        self._by_staff_id = {text_key(one.staff_id): one for one in known.people.values() if one.staff_id}
        self._by_name: dict[str, list[Person]] = defaultdict(list)
        for person in known.people.values():
            self._by_name[text_key(person.name)].append(person)

    def could_be(self, applicant: Applicant) -> list[Person]:
        """Among those enrolled before this run."""
        if applicant.person_id:
            return [self._known.people[applicant.person_id]]
        namesakes = self._by_name.get(text_key(applicant.name), [])
        if staff_id := applicant.details.get("staff_id"):
            numbered = self._by_staff_id.get(text_key(staff_id))
            return [numbered] if numbered else [person for person in namesakes if not person.staff_id]
        return namesakes

    def has_file(self, applicant: Applicant, digest: str) -> bool:
        return any((person.id, digest) in self._files for person in self.could_be(applicant))

    def rule(self, applicant: Applicant, shots: Sequence[Shot], confirmed: bool) -> ValidationResult:
        refused: dict[Path, UserError] = {shot.file: shot.problem for shot in shots if shot.problem}
        fresh = list({shot.digest: shot for shot in shots if shot.likeness}.values())
        try:
            person = self._whose(applicant, shots)
            # Only the admin's own word clears a value: an empty cell may just be older than it.
            may_clear = applicant.row is None
            details = {k: v for k, v in applicant.details.items() if v is not None or (may_clear and k != "staff_id")}
            if person and not details.get("staff_id"):
                details.pop("name", None)
            after = replace(person or Person(new_person_id(), applicant.name), **details)
            after.check_dates()
        except UserError as objection:
            return ValidationResult(refused=refused, objection=objection)

        doubts = {} if confirmed else self._doubts(person, fresh, any(shot.erased for shot in shots))
        if self._require_consent and not after.consent_date:
            remedy = "Give the consent date in the roster, or with --consent-date."
            doubts = dict.fromkeys(fresh, BadPhoto("no_consent", "This site requires a record of consent", remedy))
        refused |= {shot.file: doubt for shot, doubt in doubts.items()}
        taken = [shot for shot in fresh if shot not in doubts]
        vouched = taken or (person and any((person.id, shot.digest) in self._files for shot in shots))
        if not vouched and not (person and confirmed):
            renamed = person and not applicant.person_id and text_key(person.name) != text_key(after.name)
            # A row whose photos all failed may be about someone else, unless its id and its name both say who it is.
            named_twice = person and person.staff_id and details.get("staff_id") and not renamed
            failed = bool(shots) or applicant.photo_missing
            mismatched = any(doubt.code == "mismatch" for doubt in doubts.values())
            if person is None or renamed or mismatched or (failed and not named_twice):
                return ValidationResult(refused=refused, objection=None if shots else _unvouched(person))

        templates = [Template(after.id, shot.likeness.template) for shot in taken if shot.likeness]
        self._checks.add(templates)
        self._known.people[after.id] = after
        self._settled.add(after.id)
        changes = {key: value for key, value in details.items() if person and getattr(person, key) != value}
        return ValidationResult(after, person is None, changes, taken, refused, notes=_notes(applicant, person, after))

    def _whose(self, applicant: Applicant, shots: Sequence[Shot]) -> Person | None:
        """None for someone new."""
        people = [person for person in self.could_be(applicant) if person.id not in self._settled]
        numbered = bool(applicant.details.get("staff_id"))
        faces = [shot.likeness for shot in shots if shot.likeness]
        if not people:
            return None
        if len(people) == 1:
            only_one_called_so = self._applicants_called[text_key(applicant.name)] == 1
            if applicant.person_id or (numbered and people[0].staff_id):
                return people[0]
            if only_one_called_so and not (numbered and faces):
                return people[0]
        # The name alone does not say, so the face must.
        fitting = [one for one in people if any((one.id, shot.digest) in self._files for shot in shots)] or [
            one for one in people if self._checks.same_person(self._known.templates.get(one.id, []), faces)
        ]
        if len(fitting) == 1:
            return fitting[0]
        if numbered and not fitting:
            return None
        raise BadPhoto(
            "namesakes",
            f"{len(people)} enrolled people are called {applicant.name}, and no photo shows which this is",
            "Give their id in a roster or with --staff-id, or use `mgface-edge people add-look ID`.",
        )

    def _doubts(self, person: Person | None, shots: Sequence[Shot], any_erased: bool) -> dict[Shot, BadPhoto]:
        faces = {shot.likeness: shot for shot in shots if shot.likeness}
        erased = BadPhoto("erased", "A person who was erased had been enrolled from these photos", _CONFIRM)
        if person is None and any_erased:
            return dict.fromkeys(shots, erased)
        doubts = {shot: erased for shot in shots if shot.erased}

        if person:
            agreeing = self._checks.same_person(self._known.templates.get(person.id, []), list(faces))
            cause = f"The face does not match the {person.name} who is enrolled"
            remedy = f"Give a different person an id of their own, in a roster or with --staff-id. {_CONFIRM}"
        elif agreeing := self._checks.majority(list(faces)):
            cause, remedy = "The face does not match this person's other photos", f"Remove it. {_CONFIRM}"
        else:
            cause = "The photos under this name do not show one person"
            remedy = f"Remove the wrong ones; if each is named after a person, enrol their folder itself. {_CONFIRM}"
        doubts |= {shot: BadPhoto("mismatch", cause, remedy) for face, shot in faces.items() if face not in agreeing}

        for face in agreeing:
            if other_id := self._checks.someone_else(face.look, person.id if person else None, len(agreeing)):
                other = self._known.people[other_id]
                twice = BadPhoto(
                    "duplicate",
                    f"This face is already enrolled as {other.name} ({other.id})",
                    f"Check the file's name, or rename them with `mgface-edge people edit`. {_CONFIRM}",
                )
                # Under a new name, even their weaker photos would be a way round a suspension.
                doubts |= {faces[one]: twice for one in ([face] if person else agreeing)}
        return doubts


def _unvouched(person: Person | None) -> UserError:
    remedy = 'Add one called after them, or name it under "photo".'
    if person is None:
        return UserError("There is no photo of this person", remedy)
    return UserError(f"No photo shows that this is the {person.name} who is enrolled", f"{remedy} {_CONFIRM}")


def _notes(applicant: Applicant, before: Person | None, after: Person) -> list[str]:
    """Where the row and the device disagree about a limit."""
    if before is None:
        return []
    notes = []
    for key, widens in (("valid_from", operator.lt), ("valid_until", operator.gt)):
        old, new, what = getattr(before, key), getattr(after, key), key.replace("_", " ")
        if new and applicant.details.get(key, new) is None:
            notes.append(f"{after.name} stays {what} {new}, though the cell is empty. `people edit` lifts that.")
        elif old and (new is None or widens(new, old)):
            notes.append(
                f"{after.name} was {what} {old}, and now {f'is {what} {new}' if new else 'has no such limit'}."
            )
    if gained := after.groups - before.groups:
        notes.append(f"{after.name} joins {', '.join(sorted(gained))}.")
    return notes
