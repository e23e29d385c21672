"""The door's page and the health page: live decisions, lockdown, and an admin's unlock."""

import threading

from starlette.responses import Response

from mgface_edge.audit.entries import Query
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.replication.overview import list_doors
from mgface_edge.web.console import words
from mgface_edge.web.console.log import newest_rows
from mgface_edge.web.console.request import AdminRequest, admin_route

DECISIONS_SHOWN = 12
_spending = threading.Lock()


def show_door(visit: AdminRequest) -> Response:
    view = visit.controls.view
    return visit.page(
        "door",
        rows=newest_rows(visit, Query(kinds=("decision",), limit=DECISIONS_SHOWN)),
        faults=_faults(visit),
        observing=view.rules().observe_only,
        people=visit.controls.health()["people"],
        kept=view.doorstep.refused.by_key(),
    )


def show_health(visit: AdminRequest) -> Response:
    return visit.page("health", health=visit.controls.health(), faults=_faults(visit), doors=list_doors(visit.home))


def _faults(visit: AdminRequest) -> dict[str, str]:
    return {fault: visit.controls.advice_for(fault) for fault in visit.controls.view.faults()}


def set_mode(visit: AdminRequest) -> Response:
    notices = {Mode.LOCKDOWN.value: "The door is in lockdown.", Mode.NORMAL.value: "The door is back to normal."}
    if (mode := visit.text("mode")) not in notices:
        raise UserError("That is not a mode", "Use the buttons on the door's page.")
    visit.controls.set_mode(mode, visit.session.actor)
    return visit.done(notices[mode], "/")


def test_unlock(visit: AdminRequest) -> Response:
    unlock(visit, "test_unlock")
    return visit.done("The unlock was sent. Check that the door opened.", "/")


def unlock(visit: AdminRequest, action: str, person_id: str | None = None) -> None:
    """Each page carries a ticket that is good for one unlock, so neither a double click nor a reload opens twice."""
    with _spending:
        if (ticket := visit.text("ticket")) in visit.session.spent_tickets:
            raise UserError("That button has been pressed already", "To open the door again, reload its page.")
        visit.session.spent_tickets.add(ticket)
    outcome = visit.controls.unlock()
    visit.record(action, person_id, unlock=outcome)
    visit.controls.view.doorstep.note_unlock(opened=outcome == "sent")
    if outcome != "sent":
        cause, remedy = words.UNOPENED.get(outcome, (words.label(outcome).lower(), "See Health."))
        raise UserError(f"The door stays locked: {cause}", remedy)


ROUTES = [
    admin_route("/", show_door),
    admin_route("/health", show_health),
    admin_route("/mode", set_mode, "POST"),
    admin_route("/unlock", test_unlock, "POST"),
]
