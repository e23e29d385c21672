"""People and their credentials."""

import base64
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from mgface_edge.admin import credentials, doors, listing, people
from mgface_edge.admin.context import Admin, Role
from mgface_edge.people.credentials import parse_badge
from mgface_edge.people.enrolment.details import parse_details
from mgface_edge.people.person import Person
from mgface_edge.web.api.common import DAY, GROUP, PIN, Caller, Limit, Payload, SiteTime, Text, Who, returns

router = APIRouter()


class PersonFields(Payload):
    """A key that is left out stays as it is, and null clears it."""

    name: Text = ""
    staff_id: Text | None = None
    groups: list[Annotated[Text, Field(pattern=GROUP)]] = Field([], max_length=100)
    valid_from: SiteTime | None = None
    valid_until: SiteTime | None = None
    consent_date: str | None = Field(None, pattern=DAY)
    consent_reference: Text | None = None
    badges: list[Annotated[Text, Field(examples=["12:3456"])]] = Field([], max_length=20)
    suspended: bool = False

    def details(self) -> dict[str, Any]:
        given = self.model_dump(exclude_unset=True, exclude={"badges", "suspended"})
        details = parse_details({key: "\n".join(v) if key == "groups" else v or "" for key, v in given.items()})
        badges = tuple(dict.fromkeys(map(parse_badge, self.badges)))
        return {**details, **({"badges": badges} if "badges" in self.model_fields_set else {})}


class NewPerson(PersonFields):
    name: Text


class PassTerms(Payload):
    doors: list[Text] | None = Field(None, max_length=1000)
    valid_from: SiteTime | None = None
    valid_until: SiteTime | None = None
    one_use: bool = False

    def terms(self) -> dict[str, Any]:
        dates = parse_details({"valid_from": self.valid_from or "", "valid_until": self.valid_until or ""})
        return {"doors": self.doors, "one_use": self.one_use, **dates}


class NewVisitor(PassTerms):
    name: Text
    doors: list[Text] = Field(min_length=1, max_length=1000)
    valid_until: SiteTime


class NewBadge(Payload):
    badge: Text = Field(examples=["12:3456"])


class NewPin(Payload):
    pin: str = Field(pattern=PIN)


class PersonView(BaseModel):
    id: str
    name: str
    staff_id: str | None
    groups: list[str]
    valid_from: str | None
    valid_until: str | None
    suspended: bool
    status: str
    consent_date: date | None
    consent_reference: str | None
    badges: list[str] = Field(description="Masked, except for an admin.")
    has_pin: bool
    passes: list[dict[str, Any]]
    looks: int | list[dict[str, Any]] = Field(description="Their photos; in a list of people, only how many.")
    retake: bool
    purge_in_days: int | None


class PersonPage(BaseModel):
    total: int
    people: list[PersonView]
    next_offset: int | None


class Reach(BaseModel):
    unconfirmed_doors: list[str] = Field(description="The doors that do not have this change yet.")


class SavedPerson(PersonView, Reach):
    warnings: list[str]


class PassView(BaseModel):
    person_id: str
    pass_id: str
    code: str = Field(description="The QR code's text. It is shown once.")
    png: str = Field(description="The QR code as a PNG, in base64.")


def _saved(admin: Admin, person: Person) -> Any:
    outcome = {"unconfirmed_doors": doors.unconfirmed(admin), "warnings": people.warnings_for(admin, person)}
    return people.show_person(admin, person.id) | outcome


def _issued(issued: credentials.IssuedPass) -> PassView:
    png = base64.b64encode(issued.png).decode()
    return PassView(person_id=issued.person.id, pass_id=issued.qr_pass.id, code=issued.code, png=png)


@router.get("/people")
def list_people(
    admin: Caller,
    search: Text = "",
    group: Text = "",
    status: Literal[listing.STATUSES] | None = None,  # type: ignore[valid-type]
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Limit = 100,
) -> PersonPage:
    page = listing.list_page(admin, search, group=group, status=status, offset=offset, limit=limit)
    more = offset + limit < page.total
    return PersonPage(total=page.total, people=page.people, next_offset=offset + limit if more else None)


@router.post("/people", status_code=201)
def add_person(admin: Caller, fields: NewPerson) -> SavedPerson:
    """With no face yet: add a photo next."""
    return _saved(admin, people.add_person(admin, fields.details() | {"suspended": fields.suspended}))


@router.get("/people/{id}")
def show_person(admin: Caller, who: Who) -> PersonView:
    return PersonView(**people.show_person(admin, who))


@router.patch("/people/{id}")
def edit_person(admin: Caller, who: Who, fields: PersonFields) -> SavedPerson:
    """A suspension comes first, so it holds even if the other changes are refused. Its end comes last."""
    admin.actor.require(Role.ADMIN)
    person = people.suspend_person(admin, who) if fields.suspended else people.get_person(admin, who)
    if details := fields.details():
        person = people.edit_person(admin, person.id, details)
    if "suspended" in fields.model_fields_set and person.suspended and not fields.suspended:
        person = people.suspend_person(admin, person.id, False)
    return _saved(admin, person)


@router.delete("/people/{id}")
def erase_person(admin: Caller, who: Who) -> Reach:
    people.erase_person(admin, who)
    return Reach(unconfirmed_doors=doors.unconfirmed(admin))


@router.get("/people/{id}/export", **returns("application/zip"))
def export_person(admin: Caller, who: Who) -> Response:
    return Response(people.export_person(admin, who), media_type="application/zip")


@router.delete("/people/{id}/face")
def erase_face(admin: Caller, who: Who) -> SavedPerson:
    """For withdrawn consent. They keep their badges, PIN and passes."""
    return _saved(admin, people.erase_face(admin, who))


@router.delete("/people/{id}/photos/{photo_id}")
def remove_photo(admin: Caller, who: Who, photo_id: str) -> SavedPerson:
    return _saved(admin, people.remove_sample(admin, who, photo_id))


@router.post("/people/{id}/badges")
def add_badge(admin: Caller, who: Who, body: NewBadge) -> SavedPerson:
    return _saved(admin, credentials.add_badge(admin, who, body.badge))


@router.post("/people/{id}/badges/revoke")
def revoke_badge(admin: Caller, who: Who, body: NewBadge) -> SavedPerson:
    """The number is in the body, since addresses get logged."""
    return _saved(admin, credentials.revoke_badge(admin, who, body.badge))


@router.put("/people/{id}/pin")
def set_pin(admin: Caller, who: Who, body: NewPin) -> SavedPerson:
    return _saved(admin, credentials.set_pin(admin, who, body.pin))


@router.delete("/people/{id}/pin")
def remove_pin(admin: Caller, who: Who) -> SavedPerson:
    return _saved(admin, credentials.set_pin(admin, who, None))


@router.post("/people/{id}/passes", status_code=201)
def make_pass(admin: Caller, who: Who, body: PassTerms) -> PassView:
    return _issued(credentials.make_pass(admin, who, **body.terms()))


@router.delete("/people/{id}/passes/{pass_id}")
def withdraw_pass(admin: Caller, who: Who, pass_id: str) -> SavedPerson:
    return _saved(admin, credentials.withdraw_pass(admin, who, pass_id))


@router.post("/visitors", status_code=201)
def make_visitor_pass(admin: Caller, body: NewVisitor) -> PassView:
    return _issued(credentials.make_visitor_pass(admin, body.name, **body.terms()))


@router.get("/groups")
def list_groups(admin: Caller) -> dict[str, int]:
    """Each with its number of members."""
    return listing.list_groups(admin)
