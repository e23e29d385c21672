"""Every door on one page, and a page for each: its state, unlock, hold-open, lockdown and a live look."""

from typing import Any

from starlette.responses import JSONResponse, RedirectResponse, Response

from mgface_edge.admin import door as this_door
from mgface_edge.admin import doors, log, rules
from mgface_edge.admin.context import Role
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.web.console.request import AdminRequest, admin_route, previous_path
from mgface_edge.web.rendering import data_url

DECISIONS_SHOWN = 12


def show_doors(request: AdminRequest) -> Response:
    status = this_door.status(request.admin)
    observing = rules.rules_in_force(request.admin).observe_only
    return request.page("doors", status=status, observing=observing, zone=request.zone, **_decisions(request))


def show_door(request: AdminRequest) -> Response:
    door = next((one for one in request.doors if one.name == request.path("door")), None)
    if door is None:
        raise UserError("There is no such door", "Pick one on the Doors page.")
    return request.page(
        "door", door=door, zone=request.zone, looking=request.text("look"), **_decisions(request, door.name)
    )


def show_banners(request: AdminRequest) -> Response:
    """What a page with no other live part refreshes."""
    return request.page("console")


def _decisions(request: AdminRequest, *names: str) -> dict[str, Any]:
    """A log that can't be read must not take the door's buttons away."""
    try:
        found = log.search(request.admin, log.LogFilter(doors=names, kinds=("decision",)), limit=DECISIONS_SHOWN)
    except UserError:
        return {"rows": None}
    return {"rows": found.rows, "kept": request.refused_faces()}


def look(request: AdminRequest) -> Response:
    request.admin.actor.require(Role.RECEPTION, request.path("door"))
    try:
        return JSONResponse({"view": data_url(doors.live_picture(request.admin, request.path("door")))})
    except UserError as error:
        return JSONResponse({"problem": f"{error.cause}."})


def set_mode(request: AdminRequest) -> Response:
    """There is no green notice, since another admin may change the mode again: the live page says what it is."""
    if (mode := request.text("mode")) not in (Mode.LOCKDOWN, Mode.NORMAL):
        raise UserError("That is not a mode", "Use the buttons on the Doors page.")
    back = previous_path(request.request)
    if behind := doors.set_mode(request.admin, request.text("door") or None, mode):
        return request.done(doors.not_confirmed(behind), back, "bad")
    return RedirectResponse(back, 303)


def end_hold_open(request: AdminRequest) -> Response:
    """The page may be older than a lockdown, which this must not end."""
    name = request.text("door")
    request.admin.actor.require(Role.RECEPTION, name)
    if any(door.name == name and door.mode != Mode.LOCKDOWN for door in request.doors):
        doors.set_mode(request.admin, name, Mode.NORMAL)
    return RedirectResponse(previous_path(request.request), 303)


def hold_open(request: AdminRequest) -> Response:
    until = request.text("until") or None
    request.spend_ticket()
    doors.hold_open(request.admin, request.text("door"), until, None if until else request.number("minutes"))
    return RedirectResponse(previous_path(request.request), 303)


def unlock(request: AdminRequest) -> Response:
    door = request.text("door") or request.admin.config().door.name
    request.spend_ticket()
    doors.unlock(request.admin, door)
    return request.done(f"The unlock was sent to {door} at {request.now():%H:%M:%S}.", previous_path(request.request))


def confirm_view(request: AdminRequest) -> Response:
    doors.confirm_view(request.admin, request.path("door"))
    return request.done("The camera now learns its new view. Keep the doorway clear for a moment.", "/")


ROUTES = [
    admin_route("/", show_doors, role=Role.VIEWER),
    admin_route("/banners", show_banners, role=Role.VIEWER),
    admin_route("/doors/{door}", show_door, role=Role.VIEWER),
    admin_route("/doors/{door}/look", look, role=Role.RECEPTION),
    admin_route("/doors/{door}/confirm-view", confirm_view, "POST"),
    admin_route("/mode", set_mode, "POST", role=Role.RECEPTION),
    admin_route("/hold-open", hold_open, "POST", role=Role.RECEPTION),
    admin_route("/end-hold-open", end_hold_open, "POST", role=Role.RECEPTION),
    admin_route("/unlock", unlock, "POST", role=Role.RECEPTION),
]
