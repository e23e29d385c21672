"""The API's application: the token, the guards and the errors that every route shares."""

import json
import time
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from mgface_edge.admin.context import Admin, Forbidden, Role
from mgface_edge.admin.door import StaysLocked
from mgface_edge.admin.people import NoSuchPerson
from mgface_edge.admin.tokens import find_token
from mgface_edge.config import MAX_FILE_BYTES
from mgface_edge.control import NotRunning
from mgface_edge.errors import UserError
from mgface_edge.web.api import doors, enrolment, log, people, rules, system
from mgface_edge.web.api.common import PATTERNS, ApiError, bearer_of
from mgface_edge.web.console.kiosk import LocalKiosk
from mgface_edge.web.server import MAX_FORM_BYTES, MAX_UPLOAD_BYTES, check_request

PREFIX = "/api/v1"
_UPLOADS = ("/photos", "/files", "/shortlist")
_STATUSES = {Forbidden: 403, NoSuchPerson: 404, StaysLocked: 409, NotRunning: 503}
_MEANINGS = {  # as ranges, since each entry is built again for every route
    "4XX": "400: it can't be done as asked. 401: no valid token. 403: not this token's to do. 404: no such thing. "
    "409: the door stays locked. 411, 413: no length, or too large. 422: it does not fit the schema.",
    "503": "That part is not running.",
}


def api_app(admin: Admin, kiosk: LocalKiosk | None) -> ASGIApp:
    """`admin` gives the daemon's config and requests. Its actor is replaced by each token's."""
    app = FastAPI(
        title="mgface-edge",
        version=version("mgface-edge"),
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,  # those pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        dependencies=[Security(HTTPBearer(auto_error=False))],
        responses={status: {"model": ApiError, "description": text} for status, text in _MEANINGS.items()},
    )
    for kind in (UserError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_error)
    for part in (people, enrolment, doors, rules, log, system):
        app.include_router(part.router, prefix=PREFIX, tags=[part.__name__.rpartition(".")[2]])
    app.include_router(system.metrics_router, tags=["system"])
    app.state.kiosk, app.state.streams = kiosk, set()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        """Before a byte of the body is read."""
        request = Request(scope)
        request.state.received_at = time.monotonic()
        try:
            token = await run_in_threadpool(find_token, admin.home, bearer_of(request))
            if token is None:
                raise HTTPException(401, "That needs a token.", {"WWW-Authenticate": "Bearer"})
            if request.method != "GET":
                token.actor.require(Role.RECEPTION)
            check_request(request, _most_bytes(scope["path"], token.role))
        except (HTTPException, Forbidden) as refusal:
            await (await _answer_error(request, refusal))(scope, receive, send)
            return
        request.state.admin = replace(admin, actor=token.actor)
        # Each route takes one kind of body, and `curl -d` calls everything a form.
        kind = "octet-stream" if scope["path"].endswith(_UPLOADS) else "json"
        MutableHeaders(scope=scope)["content-type"] = f"application/{kind}"
        await app(scope, receive, send)

    return guarded


def _most_bytes(path: str, role: Role) -> int:
    if path.endswith(_UPLOADS if role is Role.ADMIN else "/shortlist"):
        return MAX_UPLOAD_BYTES
    return MAX_FILE_BYTES if path.startswith(f"{PREFIX}/rules") else MAX_FORM_BYTES


def _misfit(error: Mapping[str, Any]) -> str:
    why = PATTERNS.get(error.get("ctx", {}).get("pattern"), error["msg"])
    return f"{'.'.join(map(str, error['loc'])):.100}: {why}"


async def _answer_error(_: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    remedy = f"{PREFIX}/openapi.json describes each route."
    match error:
        case UserError(cause=cause, remedy=remedy):
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
        case HTTPException(status_code=status, detail=cause, headers=headers):
            remedy = (
                "Send `Authorization: Bearer TOKEN`; `mgface-edge tokens add` makes one." * (status == 401) or remedy
            )
        case RequestValidationError():  # never the input, which may be a PIN
            status, cause = 422, "; ".join(map(_misfit, error.errors()[:5]))
        case ClientDisconnect():
            status, cause = 400, "The request was cut off."
        case _:
            status, cause, remedy = 500, "The request failed.", "The daemon's journal says why."
    return Response(json.dumps({"error": cause, "remedy": remedy}), status, headers, "application/json")
