"""Visitors, and the page that shows a new pass to print or send."""

from datetime import timedelta
from typing import Any

from starlette.responses import Response

from mgface_edge.admin import credentials, listing, people, rules
from mgface_edge.admin.context import Role
from mgface_edge.admin.doors import not_confirmed, unconfirmed
from mgface_edge.errors import UserError
from mgface_edge.web.console import forms
from mgface_edge.web.console.request import AdminRequest, admin_route

VISITORS_SHOWN = 100
_USUAL_VISIT = timedelta(hours=4)


def show_visitors(request: AdminRequest, problem: UserError | None = None) -> Response:
    visitors = [
        people.get_person(request.admin, row["id"])
        for status in ("active", "not_yet_valid")
        for row in listing.list_page(
            request.admin, group=credentials.VISITORS, status=status, limit=VISITORS_SHOWN
        ).people
    ]
    doors = [door.name for door in request.doors if request.may("reception", door.name)]
    texts = forms.typed_details(request)
    if not problem:
        texts |= forms.day_and_time("valid_until", request.now().replace(minute=0) + _USUAL_VISIT)
    return request.page(
        "visitors",
        400 if problem else 200,
        problems=[problem] * bool(problem),
        visitors=[visitor for visitor in visitors if visitor.passes],
        doors=doors,
        picked=request.texts("doors") if problem or len(doors) > 1 else doors,
        one_use=request.text("one_use"),
        texts=texts,
    )


def add_visitor(request: AdminRequest) -> Response:
    request.spend_ticket()
    try:
        terms = typed_terms(request)
        if not (terms["doors"] and terms["valid_until"]):
            raise UserError("A visitor's pass needs a door and an end", "Tick a door, and pick the last day.")
        return pass_page(
            request, credentials.make_visitor_pass(request.admin, request.text("name"), **terms), "/visitors"
        )
    except UserError as error:
        return show_visitors(request, error)


def withdraw(request: AdminRequest) -> Response:
    person = credentials.withdraw_pass(request.admin, request.text("person"), request.text("pass"))
    return request.revoked(f"The pass of {person.name} opens nothing now.", "/visitors")


def typed_terms(request: AdminRequest) -> dict[str, Any]:
    """A pass's doors and hours, from the fields of `pass_fields`."""
    details = forms.parse(forms.typed_details(request))
    dates = {name: details.get(name) for name in ("valid_from", "valid_until")}
    return dates | {"doors": tuple(request.texts("doors")) or None, "one_use": bool(request.text("one_use"))}


def pass_page(request: AdminRequest, issued: credentials.IssuedPass, back: str) -> Response:
    """The code is not kept, so this is its only showing. A pass only narrows what the rules allow."""
    warnings = []
    for check in rules.check_every_door(request.admin, issued.person.id, issued.qr_pass.valid_from):
        if check.door in (issued.qr_pass.doors or ()) and check.refusals:
            warnings.append(f"When it starts, this pass won't open {check.door}: {'; '.join(check.reasons)}.")
    if behind := [door for door in unconfirmed(request.admin) if door in (issued.qr_pass.doors or [door])]:
        warnings.append(not_confirmed(behind))
    return request.page("pass", issued=issued, warnings=warnings, back=back)


ROUTES = [
    admin_route("/visitors", show_visitors, role=Role.RECEPTION),
    admin_route("/visitors", add_visitor, "POST", role=Role.RECEPTION),
    admin_route("/visitors/withdraw", withdraw, "POST", role=Role.RECEPTION),
]
