"""The health page: faults, figures, the other doors and the newest backup."""

from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from mgface_edge.admin import backup, door, readers
from mgface_edge.admin.context import Role
from mgface_edge.errors import UserError
from mgface_edge.faults import Fault
from mgface_edge.web.console.request import AdminRequest, admin_route

_FIGURES = (
    ("people", "People enrolled", ""),
    ("frames_per_second", "Camera", "frames/s"),
    ("latency_ms", "Last unlock took", "ms"),
    ("decisions_per_minute", "Decisions", "a minute"),
    ("temperature_c", "Temperature", "°C"),
    ("disk_free_mb", "Free disk", "MB"),
)
# A figure is up to 30 s old and a fault is not, so the fault takes its place.
_OVERRULED_BY = {
    Fault.CAMERA_SILENT: ("frames_per_second", "No picture"),
    Fault.CAMERA_FROZEN: ("frames_per_second", "Frozen"),
    Fault.GALLERY_UNREADABLE: ("people", "Can't be read"),
}


def show_health(request: AdminRequest) -> Response:
    health = door.health(request.admin)
    values = {
        "backup": _backup(request),
        "devices": readers.check_devices(request.admin),
        "takes_photos": request.console.kiosk and not request.admin.config().liveness.enabled,
    }
    return request.page("health", faults=health["faults"], figures=figures(health), zone=request.zone, **values)


def _backup(request: AdminRequest) -> dict[str, Any] | str | None:
    try:
        return backup.backup_status(request.admin)
    except UserError as error:
        return str(error)


def figures(health: Mapping[str, Any]) -> list[tuple[str, str, str, str]]:
    """Each one's label, value, unit and tone."""
    overruled = dict(_OVERRULED_BY[fault] for fault in health["faults"] if fault in _OVERRULED_BY)
    shown = []
    for key, label, unit in _FIGURES:
        if key in overruled:
            shown.append((label, overruled[key], "", "bad"))
        elif key == "frames_per_second" and health.get(key, 1) < 1:  # the camera has only just started
            shown.append((label, "Working", "", ""))
        elif health.get(key) is not None:
            shown.append((label, f"{health[key]:,}", unit, ""))
    return shown


ROUTES = [admin_route("/health", show_health, role=Role.VIEWER)]
