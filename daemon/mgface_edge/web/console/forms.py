"""A person's details, between the fields of `parts.details` and what the admin actions take."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.details import parse_details
from mgface_edge.people.person import Person, clean_groups, clean_text
from mgface_edge.web.console.request import AdminRequest

# Each detail, and the fields that it is typed into.
_FIELDS_OF = {
    "name": ("name",),
    "staff_id": ("staff_id",),
    "groups": ("groups", "picked_groups"),
    "valid_from": ("valid_from", "valid_from_time"),
    "valid_until": ("valid_until", "valid_until_time"),
    "consent_date": ("consent_date",),
    "consent_reference": ("consent_reference",),
}
FIELDS = tuple(field for fields in _FIELDS_OF.values() for field in fields)


def typed_details(request: AdminRequest, prefix: str = "") -> dict[str, str]:
    """Every field's text. Ticked groups are a line each, so the texts can be sent again as hidden fields."""
    return {field: "\n".join("\n".join(request.texts(prefix + field)).splitlines()) for field in FIELDS}


def texts_of(person: Person) -> dict[str, str]:
    texts = {field: str(getattr(person, field, None) or "") for field in FIELDS}
    texts |= day_and_time("valid_from", person.valid_from) | day_and_time("valid_until", person.valid_until)
    return texts | {"groups": "", "picked_groups": "\n".join(sorted(person.groups))}


def day_and_time(field: str, when: date | None) -> dict[str, str]:
    return {field: str(when or "")[:10], f"{field}_time": f"{when:%H:%M}" if isinstance(when, datetime) else ""}


def parse(texts: Mapping[str, str], was: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Fields of Person: those that differ from `was`, or without it those that are filled in."""
    before = was or dict.fromkeys(FIELDS, "")
    changed = [
        name
        for name, fields in _FIELDS_OF.items()
        if any(set(texts[field].strip().splitlines()) != set(before[field].splitlines()) for field in fields)
    ]
    plain = {name: _joined(texts, name) for name in changed if name != "groups"}
    return {**parse_details(plain), **({"groups": groups_of(texts)} if "groups" in changed else {})}


def groups_of(texts: Mapping[str, str]) -> frozenset[str]:
    """A picked group is never split, since a department's name may hold a comma."""
    picked = (clean_text(group, "group") for group in texts["picked_groups"].splitlines())
    return clean_groups(texts["groups"]) | frozenset(filter(None, picked))


def _joined(texts: Mapping[str, str], name: str) -> str:
    day, *time = (texts[field].strip() for field in _FIELDS_OF[name])
    if any(time) and not day:
        raise UserError(f'"{name.replace("_", " ").capitalize()}" has a time but no day', "Pick the day too.")
    return " ".join([day, *time]).strip()
