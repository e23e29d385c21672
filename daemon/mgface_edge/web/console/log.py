"""The log's page, and its export."""

from typing import Any
from urllib.parse import urlencode

from starlette.responses import Response, StreamingResponse

from mgface_edge.admin import log
from mgface_edge.admin.context import Role
from mgface_edge.errors import UserError
from mgface_edge.people.person import clean_text
from mgface_edge.web.console.request import AdminRequest, admin_route

SHOWS: dict[str, tuple[str, dict[str, Any]]] = {
    "": ("Everything", {}),
    "decision": ("Decisions", {"kinds": ("decision",)}),
    "granted": ("Let in", {"outcome": "let_in"}),
    "not_opened": ("Not opened", {"outcome": "not_opened"}),
    "refused": ("Refused", {"outcome": "refused"}),
    "admin": ("Admins' actions", {"kinds": ("admin",)}),
    "alarm": ("Alarms", {"kinds": ("alarm",)}),
    "lock": ("Lock", {"kinds": ("lock",)}),
}
_FIELDS = ("person", "since", "since_time", "until", "until_time", "door", "show")


def show_log(request: AdminRequest) -> Response:
    texts, before = {name: request.text(name) for name in _FIELDS}, request.number("before")
    page, problems, doors = None, [], []
    try:
        doors = log.door_names(request.admin)
        page = log.search(request.admin, _filter(request), before or None)
    except UserError as error:
        problems.append(error)
    values = {"texts": texts, "link": urlencode(texts), "before": before, "doors": doors, "shows": SHOWS}
    values["kept"] = request.refused_faces()
    return request.page("log", 400 if problems else 200, page=page, problems=problems, **values)


def export_log(request: AdminRequest) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="door-log.csv"'}
    return StreamingResponse(log.export_csv(request.admin, _filter(request)), headers=headers, media_type="text/csv")


def _filter(request: AdminRequest) -> log.LogFilter:
    def typed(*names: str) -> str | None:
        return clean_text(" ".join(map(request.text, names)), f"filter {names[0]}") or None

    door, (_, shown) = typed("door"), SHOWS.get(request.text("show"), SHOWS[""])
    period = typed("since", "since_time"), typed("until", "until_time")
    return log.LogFilter(typed("person"), *period, doors=(door,) if door else (), **shown)


ROUTES = [admin_route("/log", show_log, role=Role.VIEWER), admin_route("/log/export", export_log, "POST")]
