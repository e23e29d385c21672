"""What the gallery holds of a person, in the form that leaves it: in a backup, say."""

import secrets
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from mgface_edge.people.person import Person


@dataclass(frozen=True)
class Photo:
    """What is known of one enrolled photo. The photo itself is never kept."""

    digest: str
    """SHA-256 of the file that it came from."""
    source: str
    """That file's name."""
    added: str = field(default_factory=lambda: date.today().isoformat())
    id: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True)
class FaceSample:
    """The face from one photo: its aligned crop as a JPEG, and its little-endian float32 template by model id."""

    photo: Photo
    crop: bytes
    templates: Mapping[str, bytes]


@dataclass(frozen=True)
class PersonRecord:
    """All of one person. `version` counts their edits, and orders two copies only within one history."""

    person: Person
    version: int
    samples: tuple[FaceSample, ...]

    def to_json(self) -> dict[str, Any]:
        samples = [
            {
                "photo": vars(sample.photo),
                "crop": b64encode(sample.crop).decode(),
                "templates": {model: b64encode(vector).decode() for model, vector in sample.templates.items()},
            }
            for sample in self.samples
        ]
        return {"person": self.person.to_json(), "version": self.version, "portraits": samples}

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "PersonRecord":
        samples = tuple(
            FaceSample(
                Photo(**sample["photo"]),
                b64decode(sample["crop"]),
                {model: b64decode(vector) for model, vector in sample["templates"].items()},
            )
            for sample in fields["portraits"]
        )
        return PersonRecord(Person.from_json(fields["person"]), fields["version"], samples)
