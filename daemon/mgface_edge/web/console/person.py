"""One person's page: whether they can get in, their details, pictures and credentials, and erasing them."""

from collections.abc import Callable
from typing import Any

from starlette.responses import Response
from starlette.routing import Route

from mgface_edge.admin import credentials, doors, log, people, rules
from mgface_edge.admin.context import Role
from mgface_edge.errors import UserError
from mgface_edge.people.person import Person
from mgface_edge.people.store import Store
from mgface_edge.web.console import forms, words
from mgface_edge.web.console.passes import pass_page, typed_terms
from mgface_edge.web.console.request import AdminRequest, admin_route

Change = Callable[[AdminRequest, Person], Response]


def show_person(request: AdminRequest, status: int = 200, **values: Any) -> Response:
    admin, person = request.admin, _person(request)
    with Store(request.home).reading() as gallery:
        samples = gallery.record(person).samples
    try:
        history = log.person_history(admin, person.id)
    except UserError:  # a damaged log must not take Suspend away
        history = None
    saved = forms.texts_of(person)
    shown = {
        "person": person,
        "row": people.show_person(admin, person.id),
        "samples": samples,
        "outcomes": _outcomes(request, person, has_face=bool(samples)),
        "history": history,
        "unknown_badges": doors.unknown_badges(admin) if request.may("admin") else [],
        "groups": request.groups(),
        "saved": saved,
        "texts": saved,
        "zone": request.zone,
    }
    return request.page("person", status, **shown | values)


def edit(request: AdminRequest, person: Person) -> Response:
    """Only what the admin changed is saved, so that an old page undoes nobody else's edit."""
    texts, was = forms.typed_details(request), forms.typed_details(request, "was_")
    try:
        if not (details := forms.parse(texts, was)):
            return request.done("Nothing was changed.", _path(person))
        if "groups" in details:
            added, removed = details["groups"] - forms.groups_of(was), forms.groups_of(was) - details["groups"]
            details["groups"] = (person.groups | added) - removed
        person = people.edit_person(request.admin, person.id, details)
    except UserError as error:
        return show_person(request, 400, problems=[error], texts=texts, saved=was)
    if warnings := people.warnings_for(request.admin, person):
        return request.revoked(" ".join(warnings), _path(person), "warn")
    return request.revoked(f"Saved {person.name}.", _path(person))


def suspend(request: AdminRequest, person: Person) -> Response:
    people.suspend_person(request.admin, person.id, suspended := request.text("suspended") != "no")
    return request.revoked(f"{'Suspended' if suspended else 'Resumed'} {person.name}.", _path(person))


def remove_picture(request: AdminRequest, person: Person) -> Response:
    people.remove_sample(request.admin, person.id, request.text("picture"))
    return request.revoked(f"Removed that picture of {person.name}.", _path(person))


def withdraw_consent(request: AdminRequest, person: Person) -> Response:
    people.erase_face(request.admin, person.id)
    return request.revoked(f"Erased the face of {person.name}. Their badges, PIN and passes still work.", _path(person))


def add_badge(request: AdminRequest, person: Person) -> Response:
    credentials.add_badge(request.admin, person.id, request.text("badge"))
    return request.done(f"Gave that badge to {person.name}.", _path(person))


def revoke_badge(request: AdminRequest, person: Person) -> Response:
    credentials.revoke_badge(request.admin, person.id, request.text("badge"))
    return request.revoked("That badge opens nothing now.", _path(person))


def set_pin(request: AdminRequest, person: Person) -> Response:
    pin = None if request.text("remove") else request.text("pin")
    credentials.set_pin(request.admin, person.id, pin)
    return request.revoked(f"{'Removed' if pin is None else 'Set'} the PIN of {person.name}.", _path(person))


def make_pass(request: AdminRequest, person: Person) -> Response:
    request.spend_ticket()
    return pass_page(request, credentials.make_pass(request.admin, person.id, **typed_terms(request)), _path(person))


def withdraw_pass(request: AdminRequest, person: Person) -> Response:
    credentials.withdraw_pass(request.admin, person.id, request.text("pass"))
    return request.revoked("That pass opens nothing now.", _path(person))


def export(request: AdminRequest) -> Response:
    archive = people.export_person(request.admin, request.path("person"))
    return Response(archive, 200, {"Content-Disposition": 'attachment; filename="person.zip"'}, "application/zip")


def ask_to_erase(request: AdminRequest) -> Response:
    person = people.find_person(request.home, request.path("person"), even_damaged=True)
    return request.page("erase", person=person, entries=people.count_log_entries(request.admin, person.id))


def erase(request: AdminRequest) -> Response:
    person = people.erase_person(request.admin, request.path("person"))
    return request.revoked(f"Erased {person.name}. Backups made by hand still hold them.", "/people")


def _outcomes(request: AdminRequest, person: Person, has_face: bool) -> dict[tuple[tuple[str, ...], ...], list[str]]:
    """The doors, by why they would refuse and by the credentials worth naming: those that work, or those lacked."""
    held = {"face": has_face, "badge": person.badges, "pin": person.pin_hash, "pass": person.passes}
    outcomes: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    joined = {door.name: door for door in request.doors if door.state != "invited"}
    for check in rules.check_every_door(request.admin, person.id):
        if not (door := joined.get(check.door)):
            continue
        down = words.credentials_down(door.faults, door.is_local and request.lock_needs_network)
        usable = [entry for entry in check.credentials if all(map(held.get, entry.split("+")))]
        working = tuple(entry for entry in usable if down.isdisjoint(entry.split("+")))
        reasons = check.reasons + ["the door has a fault, which Health explains"] * bool(usable and not working)
        named = (() if usable else check.credentials) if reasons else working
        outcomes.setdefault((tuple(reasons), named), []).append(check.door)
    return outcomes


def _person(request: AdminRequest) -> Person:
    return people.get_person(request.admin, request.path("person"))


def _path(person: Person) -> str:
    return f"/people/{person.id}"


def _change_route(suffix: str, change: Change) -> Route:
    """A problem is shown on the person's own page."""

    def handler(request: AdminRequest) -> Response:
        person = _person(request)
        try:
            return change(request, person)
        except UserError as error:
            return show_person(request, 400, problems=[error])

    return admin_route(f"/people/{{person}}{suffix}", handler, "POST")


ROUTES = [
    admin_route("/people/{person}", show_person, role=Role.VIEWER),
    _change_route("", edit),
    _change_route("/suspend", suspend),
    _change_route("/remove-picture", remove_picture),
    _change_route("/withdraw-consent", withdraw_consent),
    _change_route("/badge", add_badge),
    _change_route("/revoke-badge", revoke_badge),
    _change_route("/pin", set_pin),
    _change_route("/pass", make_pass),
    _change_route("/withdraw-pass", withdraw_pass),
    admin_route("/people/{person}/export", export, "POST"),
    admin_route("/people/{person}/erase", ask_to_erase),
    admin_route("/people/{person}/erase", erase, "POST"),
]
