"""What the commands that change people share."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from mgface_edge.errors import UserError
from mgface_edge.files import private_file
from mgface_edge.home import find_home
from mgface_edge.people.person import Person

if TYPE_CHECKING:
    from mgface_edge.admin.context import Admin


def local_admin(config: Path | None = None) -> "Admin":
    from mgface_edge.admin.context import Admin

    return Admin.local(find_home(), config)


def called(person: Person) -> str:
    return f"{person.name} ({person.id})"


def parsed_details(admin: "Admin", texts: Mapping[str, str]) -> dict[str, Any]:
    from mgface_edge.people.enrolment.details import parse_details

    has_dates = any(key.startswith("valid_") for key in texts)  # the config is slow to load
    return parse_details(texts, zone=admin.config().rules.zone if has_dates else None)


def new_file(file: Path) -> AbstractContextManager[IO[bytes]]:
    if file.exists():
        raise UserError(f"{file} already exists", "Give another name, or remove it first.")
    return private_file(file)
