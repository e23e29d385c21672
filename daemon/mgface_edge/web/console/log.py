"""The log's page, and its export."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args
from urllib.parse import urlencode

from starlette.responses import Response, StreamingResponse

from mgface_edge.audit.entries import Kind, Query, find
from mgface_edge.audit.names import Names
from mgface_edge.audit.report import Row, to_row
from mgface_edge.audit.times import parse_period
from mgface_edge.errors import UserError
from mgface_edge.people.person import clean_text
from mgface_edge.web.console.request import AdminRequest, admin_route

ROWS_A_PAGE = 50
SHOWS = {
    "": "Everything",
    "decision": "Decisions",
    "granted": "Let in",
    "refused": "Refused",
    "admin": "Admins' actions",
    "alarm": "Alarms",
    "lock": "Lock",
}
_FILTERS = ("person", "since", "until", "show")


def newest_rows(visit: AdminRequest, query: Query) -> list[Row]:
    names, zone = Names(visit.home), visit.controls.view.rules().zone
    entries = list(find(visit.home, query))
    return [to_row(entry, names.get, zone) | {"number": entry.number} for entry in reversed(entries)]


def show_log(visit: AdminRequest) -> Response:
    filters = {name: visit.text(name) for name in _FILTERS}
    values = {"filters": filters, "shows": SHOWS, "link": urlencode(filters), "before": visit.number("before")}
    try:
        query = replace(_query(visit), before_number=visit.number("before") or None, limit=ROWS_A_PAGE + 1)
        rows = newest_rows(visit, query)
    except UserError as error:
        return visit.page("log", 400, rows=[], more=False, problems=[error], **values)
    return visit.page("log", rows=rows[:ROWS_A_PAGE], more=len(rows) > ROWS_A_PAGE, **values)


def export_log(visit: AdminRequest) -> Response:
    """By the `log` command in a process of its own: in this one, a million rows would slow the door."""
    query = _query(visit)
    options = [f"--{name}={text}" for name in ("person", "since", "until") if (text := _text(visit, name))]
    options += [f"--kind={kind}" for kind in query.kinds] + [f"--reason={reason}" for reason in query.reasons]
    options += ["--refused"] * query.refused
    zone = visit.controls.view.rules().time_zone
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MGFACE_", "NOTIFY_"))}
    environment |= {"MGFACE_HOME": str(visit.home), "MGFACE_CONFIG": os.devnull, "PYTHONUTF8": "1"}
    environment |= {"MGFACE_RULES__TIME_ZONE": zone} if zone else {}
    visit.record("log_exported")
    headers = {"Content-Disposition": 'attachment; filename="door-log.csv"'}
    return StreamingResponse(_csv_from_command(options, environment), headers=headers, media_type="text/csv")


async def _csv_from_command(options: list[str], environment: dict[str, str]) -> AsyncIterator[bytes]:
    command = [sys.executable, "-P", "-m", "mgface_edge", "log", "--csv", *options]
    process = await asyncio.create_subprocess_exec(*command, env=environment, stdout=asyncio.subprocess.PIPE)
    assert process.stdout
    try:
        yield "\N{BYTE ORDER MARK}".encode()  # without it Excel garbles accents
        while chunk := await process.stdout.read(1 << 18):
            yield chunk
        if await process.wait():
            raise RuntimeError("The log's export broke off")  # so that the browser keeps no half file
    finally:
        with suppress(ProcessLookupError):
            process.kill()


def _text(visit: AdminRequest, name: str) -> str | None:
    return clean_text(visit.text(name), f"filter {name}") or None


def _query(visit: AdminRequest) -> Query:
    person, show, zone = _text(visit, "person"), visit.text("show"), visit.controls.view.rules().zone
    return Query(
        *parse_period(_text(visit, "since"), _text(visit, "until"), datetime.now(UTC), zone),
        person_ids=Names(visit.home).find(person) if person else (),
        reasons=(show,) if show == "granted" else (),
        kinds=(show,) if show in get_args(Kind) else (),
        refused=show == "refused",
    )


ROUTES = [admin_route("/log", show_log), admin_route("/log/export", export_log, "POST")]
