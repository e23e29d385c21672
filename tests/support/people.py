"""Photos made from the two portraits, and galleries with synthetic templates."""

import hashlib
import random
import sqlite3
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageOps

from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.store import Store

GRACE, EILEEN = "Grace Hopper", "Eileen Collins"
PHRASE = "four unrelated wörds here"


def save(picture: Image.Image | Path, file: Path, **options) -> Path:
    """A different `quality` makes a different file of the same face."""
    file.parent.mkdir(parents=True, exist_ok=True)
    (opened(picture) if isinstance(picture, Path) else picture).save(file, **options)
    return file


def opened(portrait: Path) -> Image.Image:
    with Image.open(portrait) as picture:
        return picture.convert("RGB")


def mirrored(portrait: Path) -> Image.Image:
    return ImageOps.mirror(opened(portrait))


def synthetic(person: Person | str, photos: int = 1, model_id: str = "synthetic") -> PersonRecord:
    """Random bytes stand for the crops and templates."""
    person = Person(new_person_id(), person) if isinstance(person, str) else person
    rng = random.Random(person.name)
    samples = tuple(
        FaceSample(
            Photo(hashlib.sha256(rng.randbytes(8)).hexdigest(), f"{person.name}.jpg"),
            rng.randbytes(rng.randrange(300, 6000)),
            {model_id: bytes(4) + rng.randbytes(1020)},
        )
        for _ in range(photos)
    )
    return PersonRecord(person, 1, samples)


def put(home: Path, *people: PersonRecord | Person | str) -> list[PersonRecord]:
    records = [one if isinstance(one, PersonRecord) else synthetic(one) for one in people]
    with Store(home).writing() as gallery:
        for record in records:
            gallery.put(record)
    return records


def everyone(home: Path) -> dict[str, PersonRecord]:
    with Store(home).reading() as gallery:
        return {person.id: gallery.record(person) for person in gallery.people()}


def names(home: Path) -> list[str]:
    return sorted(person.name for person in Store(home).people())


def stored_pieces(home: Path, person_id: str) -> list[bytes]:
    """Runs of the bytes on disk that hold this person, taken from all along each value."""
    with closing(sqlite3.connect(home / "gallery.db")) as db:
        rows = db.execute(
            "SELECT people.record, photos.record, jpeg, vector FROM people JOIN photos ON person_id = people.id "
            "JOIN crops ON crops.photo_id = photos.id JOIN templates ON templates.photo_id = photos.id "
            "WHERE people.id = ?",
            (person_id,),
        ).fetchall()
    return [value[start : start + 24] for row in rows for value in row for start in range(0, len(value) - 24, 200)]


def flip_bit(home: Path, table: str, column: str) -> None:
    """In the first row."""
    with closing(sqlite3.connect(home / "gallery.db")) as db, db:
        row, value = db.execute(f"SELECT rowid, {column} FROM {table} ORDER BY rowid").fetchone()
        db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (value[:-1] + bytes([value[-1] ^ 1]), row))


def home_bytes(home: Path) -> bytes:
    return b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file() and file.parent.name != "models")


def codes(report: dict) -> dict[str, str]:
    return {Path(skip["file"]).name: skip["code"] for skip in report["skipped"]}
