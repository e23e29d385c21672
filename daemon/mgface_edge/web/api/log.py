"""The audit log, and its new entries as a live stream."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from mgface_edge.admin import log, people
from mgface_edge.admin.tokens import find_token
from mgface_edge.audit.entries import Outcome
from mgface_edge.audit.history import History
from mgface_edge.errors import UserError
from mgface_edge.web.api.common import Caller, Limit, Text, Who, bearer_of, returns

router = APIRouter()

MAX_STREAMS = 8
_POLL_SECONDS, _KEEPALIVE_SECONDS = 0.25, 15.0
_MAX_NUMBER = 2**62

Repeated = Annotated[list[Text] | None, Query(max_length=100)]


async def _filters(
    person: Text | None = None,
    since: Text | None = None,
    until: Text | None = None,
    door: Repeated = None,
    reason: Repeated = None,
    kind: Repeated = None,
    outcome: Outcome | None = None,
) -> log.LogFilter:
    return log.LogFilter(person, since, until, tuple(door or ()), tuple(reason or ()), tuple(kind or ()), outcome)


Filters = Annotated[log.LogFilter, Depends(_filters)]


@router.get("/log")
def search_log(
    admin: Caller,
    filters: Filters,
    before: Annotated[int | None, Query(ge=1, le=_MAX_NUMBER, description="`older` of the last page.")] = None,
    limit: Limit = 100,
) -> log.LogPage:
    return log.search(admin, filters, before, limit)


@router.get("/log.csv", **returns("text/csv"))
def export_log(admin: Caller, filters: Filters) -> Response:
    return StreamingResponse(log.export_csv(admin, filters), media_type="text/csv")


@router.get("/people/{id}/history")
def person_history(admin: Caller, who: Who) -> History:
    return log.person_history(admin, people.get_person(admin, who).id)


@router.get("/second-tries")
def second_tries(admin: Caller) -> list[History]:
    """Those who often need a second try."""
    return log.second_tries(admin)


@router.get("/events", **returns("text/event-stream"))
async def stream_events(
    admin: Caller, request: Request, last_event_id: Annotated[int | None, Header(ge=0, le=_MAX_NUMBER)] = None
) -> Response:
    """Each new log entry, of every door, as a server-sent event. With Last-Event-ID it resumes after that entry."""
    streams: set[object] = request.app.state.streams
    if len(streams) >= MAX_STREAMS:
        raise UserError(f"{MAX_STREAMS} event streams are open already", "Close one.")
    _, newest = await run_in_threadpool(log.entries_after, admin, None)

    async def events(number: int) -> AsyncIterator[str]:
        streams.add(own := object())
        try:
            yield f"id: {number}\n\n"
            sent_at = time.monotonic()
            while await run_in_threadpool(find_token, admin.home, bearer_of(request)):
                rows, number = await run_in_threadpool(log.entries_after, admin, number)
                if rows or time.monotonic() - sent_at > _KEEPALIVE_SECONDS:
                    lines = (f"id: {row['number']}\nevent: {row['kind']}\ndata: {json.dumps(row)}\n\n" for row in rows)
                    yield "".join(lines) or ":\n\n"
                    sent_at = time.monotonic()
                await asyncio.sleep(_POLL_SECONDS)
        except UserError as error:
            yield f"event: error\ndata: {json.dumps({'error': error.cause, 'remedy': error.remedy})}\n\n"
        finally:
            streams.discard(own)

    start = newest if last_event_id is None else min(last_event_id, newest)
    return StreamingResponse(events(start), media_type="text/event-stream")
