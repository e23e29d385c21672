"""The pages about those who are enrolled: search, edit, suspend, erase."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from starlette.responses import Response

from mgface_edge.admin import people
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.details import parse_details
from mgface_edge.people.person import Person
from mgface_edge.people.store import Store
from mgface_edge.web.console.request import AdminRequest, admin_route

PEOPLE_A_PAGE = 25
FIELDS = ("name", "staff_id", "groups", "valid_from", "valid_until", "consent_date", "consent_reference")


def show_people(visit: AdminRequest) -> Response:
    search, skipped = visit.text("search"), visit.number("skip")
    found = people.search_people(visit.home, search)
    shown = found[skipped : skipped + PEOPLE_A_PAGE]
    with Store(visit.home).reading() as gallery:
        faces = {one.id: gallery.crop(one.id, photo.id) for one in shown for photo in gallery.photos(one.id)[:1]}
    return visit.page(
        "people",
        people=shown,
        faces=faces,
        count=len(found),
        search=search,
        link=urlencode({"search": search}),
        skipped=skipped,
        step=PEOPLE_A_PAGE,
        today=datetime.now(visit.controls.view.rules().zone).date(),
    )


def show_person(visit: AdminRequest) -> Response:
    return _person_page(visit, person_of(visit))


def edit(visit: AdminRequest) -> Response:
    """Only what the admin changed is saved, so that an old page undoes nobody else's edit."""
    person, texts = person_of(visit), typed_details(visit)
    changed = {name: text for name, text in texts.items() if text != visit.text(f"was_{name}")}
    try:
        if changed:
            person = people.edit(visit.home, person, dict(parse_details(changed)), visit.session.actor)
    except UserError as error:
        return _person_page(visit, person, 400, problems=[error], texts=texts_of(person) | changed)
    return visit.done(f"Saved {person.name}." if changed else "Nothing was changed.", f"/people/{person.id}")


def suspend(visit: AdminRequest) -> Response:
    person, suspended = person_of(visit), visit.text("suspended") != "no"
    people.set_suspended(visit.home, person, suspended, visit.session.actor)
    return visit.done(f"{'Suspended' if suspended else 'Resumed'} {person.name}.", f"/people/{person.id}")


def remove_look(visit: AdminRequest) -> Response:
    people.remove_look(visit.home, person := person_of(visit), visit.text("look"), visit.session.actor)
    return visit.done(f"Removed that picture of {person.name}.", f"/people/{person.id}")


def ask_to_erase(visit: AdminRequest) -> Response:
    return visit.page("erase", person=person_of(visit))


def erase(visit: AdminRequest) -> Response:
    people.erase(visit.home, person := person_of(visit), visit.session.actor)
    return visit.done(f"Erased {person.name}. Backups made before now still hold them.", "/people")


def person_of(visit: AdminRequest) -> Person:
    return people.find_person(visit.home, visit.request.path_params["person"])


def typed_details(visit: AdminRequest) -> dict[str, str]:
    return {name: visit.text(name) for name in FIELDS if name in visit.form}


def texts_of(person: Person) -> dict[str, str]:
    fields = person.to_json() | {"groups": ", ".join(sorted(person.groups))}
    return {name: fields[name] or "" for name in FIELDS}


def _person_page(visit: AdminRequest, person: Person, status: int = 200, **values: Any) -> Response:
    with Store(visit.home).reading() as gallery:
        portraits = gallery.dossier(person).portraits
    saved = texts_of(person)
    return visit.page("person", status, person=person, portraits=portraits, saved=saved, **{"texts": saved} | values)


ROUTES = [
    admin_route("/people", show_people),
    admin_route("/people/{person}", show_person),
    admin_route("/people/{person}", edit, "POST"),
    admin_route("/people/{person}/suspend", suspend, "POST"),
    admin_route("/people/{person}/remove-look", remove_look, "POST"),
    admin_route("/people/{person}/erase", ask_to_erase),
    admin_route("/people/{person}/erase", erase, "POST"),
]
