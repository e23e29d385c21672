"""Looking after those who are enrolled. Every change is logged by id, and reaches a running daemon by itself."""

import io
import json
import logging
import unicodedata
import zipfile
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mgface_edge.audit.entries import Query, find, record_admin
from mgface_edge.audit.report import to_row
from mgface_edge.errors import UserError
from mgface_edge.files import write_private
from mgface_edge.people.person import Person, is_person_id, printable, text_key
from mgface_edge.people.store import Store

if TYPE_CHECKING:  # pydantic is slow to load, and `people list` does not need it.
    from mgface_edge.people.enrolment.settings import EnrolmentSettings


def list_people(home: Path) -> list[dict[str, Any]]:
    with Store(home).reading() as gallery:
        counts = gallery.photo_counts()
        people = sorted(gallery.people(), key=_by_name)
    return [person.to_json() | {"looks": counts.get(person.id, 0)} for person in people]


def search_people(home: Path, text: str) -> list[Person]:
    """Those in whose name, staff id, groups and id every word is found, whatever its case or accents."""
    people = Store(home).people()
    if words := _plain(text).split():
        texts = (_plain(" ".join([one.name, one.staff_id or "", *one.groups])) for one in people)
        pairs = zip(people, texts, strict=True)
        people = [one for one, known in pairs if all(word in known or word == one.id for word in words)]
    return sorted(people, key=_by_name)


def _by_name(person: Person) -> tuple[str, str]:
    return person.name.casefold(), person.id


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(char for char in unicodedata.normalize("NFKD", text_key(text)) if not unicodedata.combining(char))


def find_person(home: Path, text: str) -> Person:
    """By id, name or staff id. It never picks one of several."""
    with Store(home).reading() as gallery:
        if is_person_id(text):
            found = [person] if (person := gallery.person(text)) else []
        else:
            keys = {text_key(text), text_key(text.replace("_", " "))} - {""}
            found = [one for one in gallery.people() if keys & {text_key(one.name), text_key(one.staff_id or "")}]
    if not found:
        raise UserError(f'Nobody is enrolled as "{printable(text)}"', "`mgface-edge people list` shows who is.")
    if len(found) > 1:
        choices = ", ".join(f"{one.id} ({one.name}, staff id {one.staff_id or 'none'})" for one in found)
        raise UserError(f'"{text}" fits {len(found)} people: {choices}', "Give the id that starts with p_.")
    return found[0]


def describe(home: Path, person: Person) -> dict[str, Any]:
    with Store(home).reading() as gallery:
        photos = gallery.photos(person.id)
    return person.to_json() | {"looks": [{"id": one.id, "source": one.source, "added": one.added} for one in photos]}


def edit(home: Path, person: Person, details: dict[str, Any], actor: str | None = None) -> Person:
    with Store(home).writing() as gallery:
        if staff_id := details.get("staff_id"):
            for other in gallery.people():
                if other.id != person.id and text_key(other.staff_id or "") == text_key(staff_id):
                    raise UserError(f"{other.name} ({other.id}) already has staff id {staff_id}", "Give another.")
        person = gallery.update(person.id, **details)
    record_admin(home, "person_updated", person.id, actor, fields=sorted(details))
    return person


def set_suspended(home: Path, person: Person, suspended: bool, actor: str | None = None) -> None:
    with Store(home).writing() as gallery:
        gallery.update(person.id, suspended=suspended)
    record_admin(home, "person_suspended" if suspended else "person_resumed", person.id, actor)


def remove_look(home: Path, person: Person, look_id: str, actor: str | None = None) -> None:
    with Store(home).writing() as gallery:
        looks = [photo.id for photo in gallery.photos(person.id)]
        if look_id not in looks:
            raise UserError(f"{person.name} has no look {printable(look_id)}", "`mgface-edge people show` lists them.")
        if len(looks) == 1:
            raise UserError(f"That is the only look of {person.name}", "Add another first, or erase them.")
        gallery.remove_photo(person.id, look_id)
    record_admin(home, "look_removed", person.id, actor)
    scrub(home)


def export(home: Path, person: Person, file: Path, actor: str | None = None) -> None:
    """All that is held of one person, as a ZIP that they can open anywhere."""
    if file.exists():
        raise UserError(f"{file} already exists", "Give another name, or remove it first.")
    with Store(home).reading() as gallery:
        dossier = gallery.dossier(person)
    entries = [to_row(entry, lambda _: person.name, None) for entry in find(home, Query(person_ids=(person.id,)))]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("person.json", json.dumps(describe(home, person), indent=2, ensure_ascii=False))
        archive.writestr("log.json", json.dumps(entries, indent=2, default=str))
        for portrait in dossier.portraits:
            archive.writestr(f"faces/{portrait.photo.id}.jpg", portrait.crop)
            for model_id, vector in portrait.templates.items():
                archive.writestr(f"templates/{portrait.photo.id}-{model_id}.float32", vector)
    write_private(file, buffer.getvalue())
    record_admin(home, "person_exported", person.id, actor)


def erase(home: Path, person: Person, actor: str | None = None) -> None:
    with Store(home).writing() as gallery:
        gallery.erase(person.id)
    record_admin(home, "person_erased", person.id, actor)
    scrub(home)


def purge_expired(home: Path, settings: "EnrolmentSettings", today: date) -> list[str]:
    """Erase those whose last valid day is long past, and return their ids. `today` must come from a trusted clock."""

    def due(people: list[Person]) -> list[str]:
        return [p.id for p in people if p.valid_until and (today - p.valid_until).days > settings.purge_after_days]

    store = Store(home)
    if person_ids := due(store.people()):
        with store.writing() as gallery:
            person_ids = due(gallery.people())
            for person_id in person_ids:
                gallery.erase(person_id)
        record_admin(home, "person_purged", person_ids, "daemon")
    scrub(home)
    return person_ids


def scrub(home: Path) -> None:
    try:
        Store(home).scrub()
    except UserError as error:
        logging.getLogger(__name__).warning(
            "The data is deleted and overwritten, but the gallery could not be compacted afterwards: %s. "
            "The daemon tries again every hour.",
            error.cause,
        )
