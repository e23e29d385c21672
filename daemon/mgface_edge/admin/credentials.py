"""Giving and revoking badges, PINs and QR passes. No audit entry holds a badge's number, a PIN or a pass's code."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.admin.people import change_person
from mgface_edge.admin.rules import door_names
from mgface_edge.errors import UserError
from mgface_edge.people.credentials import new_pass_code, parse_badge, pass_digest, pass_png
from mgface_edge.people.person import (
    Person,
    QrPass,
    check_period,
    clean_name,
    clean_text,
    end_of,
    new_person_id,
    printable,
    validity_text,
)
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.store import Store, Writer

VISITORS = "visitors"


@dataclass(frozen=True)
class IssuedPass:
    person: Person
    qr_pass: QrPass
    code: str = field(repr=False)
    """Only its hash is stored, so it can be shown once."""

    @property
    def png(self) -> bytes:
        return pass_png(self.code)


@action(Role.ADMIN)
def add_badge(admin: Admin, who: str, text: str) -> Person:
    badge = parse_badge(text)
    person = change_person(admin, who, lambda _, person: {"badges": tuple(dict.fromkeys((*person.badges, badge)))})
    admin.audit("badge_added", person.id)
    return person


@action(Role.ADMIN)
def revoke_badge(admin: Admin, who: str, text: str) -> Person:
    badge = parse_badge(text)

    def without(_: Writer, person: Person) -> dict[str, object]:
        if badge not in person.badges:
            raise UserError(f"{person.name} does not have that badge", "`mgface-edge people show` lists theirs.")
        return {"badges": tuple(one for one in person.badges if one != badge)}

    person = change_person(admin, who, without)
    admin.audit("badge_revoked", person.id)
    return person


@action(Role.ADMIN)
def set_pin(admin: Admin, who: str, pin: str | None) -> Person:
    """None removes it. Two people may have one PIN, since a refusal would tell the second the first's."""
    person = change_person(admin, who, lambda gallery, _: {"pin_hash": None if pin is None else gallery.hash_pin(pin)})
    admin.audit("pin_removed" if pin is None else "pin_set", person.id)
    return person


@action(Role.ADMIN)
def make_pass(
    admin: Admin,
    who: str,
    *,
    doors: Iterable[str] | None = None,
    valid_from: date | None = None,
    valid_until: date | None = None,
    one_use: bool = False,
) -> IssuedPass:
    qr_pass, code = _new_pass(admin, doors, valid_from, valid_until, one_use)
    person = change_person(admin, who, lambda _, person: {"passes": (*person.passes, qr_pass)})
    admin.audit("pass_made", person.id, pass_id=qr_pass.id)
    return IssuedPass(person, qr_pass, code)


@action(Role.RECEPTION)
def make_visitor_pass(
    admin: Admin,
    name: str,
    *,
    doors: Iterable[str],
    valid_until: date,
    valid_from: date | None = None,
    one_use: bool = False,
) -> IssuedPass:
    """The visitor is a new person, whose validity ends with the pass."""
    qr_pass, code = _new_pass(admin, doors, valid_from, valid_until, one_use)
    if not qr_pass.doors or not valid_until:
        raise UserError("A visitor's pass needs its doors and an end", "Choose at least one door, and when it ends.")
    person = Person(
        new_person_id(), clean_name(name), frozenset([VISITORS]), valid_from, valid_until, passes=(qr_pass,)
    )
    with Store(admin.home).writing() as gallery:
        gallery.put(PersonRecord(person, 1, ()))
    admin.audit("person_enrolled", person.id)
    admin.audit("pass_made", person.id, pass_id=qr_pass.id)
    return IssuedPass(person, qr_pass, code)


@action(Role.RECEPTION)
def withdraw_pass(admin: Admin, who: str, pass_id: str) -> Person:
    """Reception may withdraw only a visitor's, for its own doors."""

    def without(_: Writer, person: Person) -> dict[str, object]:
        qr_pass = next((one for one in person.passes if one.id == pass_id), None)
        if qr_pass is None:
            raise UserError(f"{person.name} has no pass {printable(pass_id)}", "`mgface-edge people show` lists them.")
        if VISITORS not in person.groups or not qr_pass.doors:
            admin.actor.require(Role.ADMIN)
        for door in qr_pass.doors or ():
            admin.actor.require(Role.RECEPTION, door)
        return {"passes": tuple(one for one in person.passes if one != qr_pass)}

    person = change_person(admin, who, without)
    admin.audit("pass_withdrawn", person.id, pass_id=pass_id)
    return person


def _new_pass(
    admin: Admin, doors: Iterable[str] | None, valid_from: date | None, valid_until: date | None, one_use: bool
) -> tuple[QrPass, str]:
    names = None if doors is None else tuple(sorted({clean_text(door, "door") for door in doors}))
    if names is not None and not (names and all(names)):
        raise UserError("The pass names no door", "Choose at least one.")
    known = door_names(admin.home, admin.config().door.name)
    for door in names or ():
        admin.actor.require(Role.RECEPTION, door)
        if door not in known:
            raise UserError(f"No door is called {door!r:.40}", f"Choose from {', '.join(known)}.")
    if one_use and len(names or ()) != 1:
        raise UserError("A pass for one use must name one door", "Choose the door, or allow any number of uses.")
    check_period(valid_from, valid_until)
    if valid_until and end_of(valid_until, admin.config().rules.zone) <= datetime.now(UTC):
        raise UserError(f"The pass would end at {validity_text(valid_until)}, which has passed", "Give a later end.")
    code = new_pass_code()
    return QrPass(secrets.token_hex(4), pass_digest(code), names, valid_from, valid_until, one_use), code
