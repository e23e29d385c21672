"""The support bundle. It is made of codes, numbers and versions alone, so no face, name, badge or secret is in it."""

import json
import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Literal, get_origin

from mgface_edge.audit.entries import Query, find
from mgface_edge.config import Config
from mgface_edge.doctor.context import Finding
from mgface_edge.errors import UserError
from mgface_edge.files import write_private
from mgface_edge.section import Section

_LAST_ENTRIES = 5000


def write_support_bundle(
    file: Path, home: Path, config: Config, findings: Sequence[Finding], health: Mapping[str, Any]
) -> None:
    if file.exists():
        raise UserError(f"{file} exists already", "Name a new file.")
    bundle = {
        "system": _system(),
        "packages": {one.name: one.version for one in reversed(list(distributions()))},
        "checks": [[finding.check, finding.status] for finding in findings],
        "health": health,
        "config": _redacted(config),
        "log": _log_counts(home),
    }
    write_private(file, json.dumps(bundle, indent=2).encode())


def _system() -> dict[str, str]:
    system = {"machine": platform.machine(), "kernel": platform.release(), "python": platform.python_version()}
    with suppress(OSError):
        system["os"] = platform.freedesktop_os_release()["PRETTY_NAME"]
        system["board"] = Path("/proc/device-tree/model").read_text().rstrip("\0")
    return system


def _redacted(section: Section) -> dict[str, Any]:
    """Whatever a site can write freely, such as an address, a group or a path, shows only as being set."""
    shown: dict[str, Any] = {}
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Section):
            shown[name] = _redacted(value)
        elif value != field.get_default(call_default_factory=True):
            plain = isinstance(value, bool | int | float) or get_origin(field.annotation) is Literal
            shown[name] = value if plain else "(set)"
    return shown


def _log_counts(home: Path) -> dict[str, int] | str:
    try:
        return Counter(f"{entry.kind} {entry.reason}" for entry in find(home, Query(limit=_LAST_ENTRIES)))
    except UserError:
        return "unreadable"
