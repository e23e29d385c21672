"""Reading and exporting the audit log. A filter that could only match nothing is an error, not an empty answer."""

import difflib
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import islice
from typing import get_args

from mgface_edge.admin import doors
from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.audit import report
from mgface_edge.audit.entries import Kind, Outcome, Query, distinct, find
from mgface_edge.audit.history import History, history_of, often_twice
from mgface_edge.audit.names import Names
from mgface_edge.audit.report import Row
from mgface_edge.audit.times import parse_period
from mgface_edge.audit.wording import CODES
from mgface_edge.errors import UsageError
from mgface_edge.people.store import Store

EXPORT_ROWS_A_JOB = 10_000
HISTORY_ROWS = 10


@dataclass(frozen=True)
class LogFilter:
    """As typed. Every filter that is set must hold."""

    person: str | None = None
    since: str | None = None
    until: str | None = None
    doors: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    outcome: Outcome | None = None


@dataclass(frozen=True)
class LogPage:
    rows: list[Row]
    """Newest first."""
    older: int | None
    """`before` for the next page."""
    notes: list[str]
    """Why the answer may lack entries."""


@action(Role.VIEWER)
def search(admin: Admin, filters: LogFilter, before: int | None = None, limit: int = 50) -> LogPage:
    query = _query(admin, filters)
    entries = list(find(admin.home, replace(query, before_number=before, limit=limit + 1)))[::-1]
    rows = report.page_rows(admin.home, entries[:limit], _zone(admin))
    return LogPage(rows, rows[-1]["number"] if len(entries) > limit else None, _gaps(admin, query))


@action(Role.VIEWER)
def read(
    admin: Admin, filters: LogFilter, limit: int | None, idle: Callable[[], object] | None = None
) -> tuple[Iterator[Row], list[str]]:
    """The rows, oldest first, and why they may lack entries. With `idle`, new ones follow for ever."""
    query, names, zone = replace(_query(admin, filters), limit=limit), Names(admin.home), _zone(admin)
    entries = report.follow(admin.home, query, idle) if idle else find(admin.home, query)
    return (report.named_row(entry, names, zone) for entry in entries), _gaps(admin, query)


@action(Role.VIEWER)
def entries_after(admin: Admin, number: int | None, limit: int = 200) -> tuple[list[Row], int]:
    """The next rows, oldest first, and the number to ask after next time. None means from now on."""
    newest = max((entry.number for entry in find(admin.home, Query(limit=1))), default=0)
    if number is None or number == newest:
        return [], newest
    with closing(find(admin.home, Query(after_number=number if number < newest else 0))) as found:  # else a new log
        entries = list(islice(found, limit))
    return report.page_rows(admin.home, entries, _zone(admin)), entries[-1].number if entries else newest


@action(Role.ADMIN)
def export_csv(admin: Admin, filters: LogFilter) -> Iterator[bytes]:
    """The console's rows, newest first. The worker formats them: here, a million would slow the door."""
    from mgface_edge.admin import worker

    query, zone = replace(_query(admin, filters), limit=EXPORT_ROWS_A_JOB), _zone(admin)
    gaps = _gaps(admin, query)
    admin.audit("log_exported")

    def pieces() -> Iterator[bytes]:
        yield (",".join(report.PAGE_COLUMNS) + "\r\n").encode("utf-8-sig")  # without the mark Excel garbles accents
        yield from (f',,Incomplete,,,,"{gap}",,,\r\n'.encode() for gap in gaps)
        rows, last = worker.run(partial(report.page_csv, admin.home, query, zone))
        while last:
            yield rows
            rows, last = worker.run(partial(report.page_csv, admin.home, replace(query, before_number=last), zone))

    return pieces()


@action(Role.VIEWER)
def door_names(admin: Admin) -> list[str]:
    """The site's doors, and any that has gone but still has entries."""
    return sorted({*(door.name for door in doors.list_doors(admin)), *distinct(admin.home, "door")}, key=str.casefold)


@action(Role.VIEWER)
def person_history(admin: Admin, person_id: str) -> History:
    history, attempts = history_of(admin.home, person_id)
    return replace(history, rows=report.page_rows(admin.home, attempts[:HISTORY_ROWS], _zone(admin)))


@action(Role.VIEWER)
def second_tries(admin: Admin) -> list[History]:
    """Those who often need a second try, worst first."""
    often, names = often_twice(admin.home), Names(admin.home)
    names.load(one.person_id for one in often)
    return [replace(one, name=person.name) for one in often if (person := names.get(one.person_id))]


def _zone(admin: Admin) -> tzinfo | None:
    """A joined door may have its time zone from the owner."""
    if not Store(admin.home).is_copy:
        return admin.config().rules.zone
    from mgface_edge.admin.rules import rules_in_force

    return rules_in_force(admin).zone


def _query(admin: Admin, filters: LogFilter) -> Query:
    reasons = filters.reasons
    if not CODES.issuperset(reasons):
        reasons = _among(reasons, {*CODES, *distinct(admin.home, "reason")}, "reason")
    return Query(
        *parse_period(filters.since, filters.until, datetime.now(UTC), _zone(admin)),
        person_ids=() if filters.person is None else Names(admin.home).find(filters.person),
        reasons=reasons,
        kinds=_among(filters.kinds, get_args(Kind), "kind of entry"),
        doors=_among(filters.doors, door_names(admin), "door") if filters.doors else (),
        outcome=filters.outcome,
    )


def _among(texts: tuple[str, ...], known: Collection[str], what: str) -> tuple[str, ...]:
    """Each as the log spells it, whatever its case."""
    found: list[str] = []
    for text in texts:
        fitting = [text] if text in known else [name for name in known if name.casefold() == text.strip().casefold()]
        if not fitting:
            choices = known if len(known) <= 10 else difflib.get_close_matches(text.lower(), list(known), 3, 0.5)
            remedy = f"Try {', '.join(choices)}." if choices else "The log shows how each is spelled."
            raise UsageError(f"{text!r:.60} is no {what}", remedy)
        found += fitting
    return tuple(found)


def _gaps(admin: Admin, query: Query) -> list[str]:
    gaps = doors.log_gaps(admin, query.doors, query.until)
    now, days = datetime.now(UTC), admin.config().log.retention_days
    if query.since and query.since > now:
        gaps.append("The start of that period is in the future.")
    elif (earliest := query.since or query.until) and (now - earliest).days >= days:
        gaps.append(f"Entries are deleted after {days} days, so older ones may be missing.")
    return gaps
