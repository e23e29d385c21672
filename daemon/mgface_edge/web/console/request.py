"""One request from an admin. Every page but the sign-in goes through `admin_route`, and so past its guards."""

import hmac
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from mgface_edge.admin.context import Admin, Forbidden, Role
from mgface_edge.audit.entries import record_admin
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.plan import Plan
from mgface_edge.people.store import Store
from mgface_edge.web.console import words
from mgface_edge.web.console.sessions import Notice, Session, Sessions
from mgface_edge.web.console.worker import WorkerProcess
from mgface_edge.web.controls import Controls
from mgface_edge.web.keepsakes import Keepsakes
from mgface_edge.web.rendering import render

MAX_UPLOAD_BYTES = 15_000_000
MAX_FORM_BYTES = 16_000
MAX_FIELDS = 500
MAX_FILES = 10
DRAFT_SECONDS = 300

MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES  # or a photo would pass through a temporary file


@dataclass(frozen=True)
class Console:
    controls: Controls
    sessions: Sessions
    cookie: str
    drafts: Keepsakes[Plan] = field(default_factory=lambda: Keepsakes(2, DRAFT_SECONDS))
    """Pictures that wait for an admin to vouch for them."""
    helper: WorkerProcess = field(default_factory=WorkerProcess)


@dataclass(frozen=True)
class AdminRequest:
    console: Console
    session: Session
    request: Request
    form: FormData

    @property
    def controls(self) -> Controls:
        return self.console.controls

    @property
    def home(self) -> Path:
        return self.controls.home

    @property
    def admin(self) -> Admin:
        """The first argument of every admin action, for whoever is signed in."""
        return Admin.local(self.home, actor=self.session.account.actor)

    def may(self, role: str, door: str | None = None) -> bool:
        return self.session.account.actor.may(Role(role), door)

    def text(self, name: str) -> str:
        """From the form of a POST, else from the address."""
        value = (self.form if self.request.method == "POST" else self.request.query_params).get(name, "")
        return value if isinstance(value, str) else ""

    def texts(self, name: str) -> list[str]:
        """Every value of a field that repeats, such as ticked boxes."""
        values = (self.form if self.request.method == "POST" else self.request.query_params).getlist(name)
        return [value for value in values if isinstance(value, str)]

    def number(self, name: str) -> int:
        """0 unless it is a whole number of a sensible size."""
        text = self.text(name)
        return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else 0

    def uploads(self, name: str) -> list[tuple[str, bytes]]:
        """File names and contents."""
        files = (file for file in self.form.getlist(name) if isinstance(file, UploadFile))
        return [(file.filename, file.file.read()) for file in files if file.filename]

    def groups(self) -> list[str]:
        """The site's groups, for a picker."""
        return sorted({group for person in Store(self.home).people() for group in person.groups}, key=str.casefold)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        notice = None
        if not is_refresh(self.request):
            notice, self.session.notice = self.session.notice, None
        shared = {
            "account": self.session.account,
            "may": self.may,
            "csrf": self.session.csrf,
            "ticket": secrets.token_hex(8),
            "door": self.controls.view.door.name,
            "mode": self.controls.view.mode(),
            "section": self.request.url.path.split("/")[1],
            "notice": notice,
            "problems": (),
            "words": words,
            "max_upload_bytes": MAX_UPLOAD_BYTES,
        }
        return HTMLResponse(render(template, **shared | values), status)

    def done(self, notice: str, path: str, tone: str = "good") -> Response:
        """`tone` is good, warn or bad."""
        self.session.notice = Notice(notice, tone)
        return RedirectResponse(path, 303)

    def record(self, action: str, person_id: str | None = None, **details: Any) -> None:
        record_admin(self.home, action, person_id, self.session.actor, **details)


def is_refresh(request: Request) -> bool:
    return "x-refresh" in request.headers


async def read_form(request: Request, most_bytes: int) -> FormData:
    """Refuses what another site sent, and what is too large, before it reads a byte."""
    own_origin = f"{request.url.scheme}://{request.headers['host']}"
    if request.headers.get("origin", own_origin) != own_origin:
        raise HTTPException(403, "That came from another site, so nothing was done. Use the console's own pages.")
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "The request does not say how long it is. Send it from a browser.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        limit = f"{most_bytes // 10**6} MB" if most_bytes >= 10**6 else f"{most_bytes // 1000} KB"
        raise HTTPException(413, f"That is more than {limit}, so nothing was done. Send less at a time.")
    return await request.form(max_files=MAX_FILES, max_fields=MAX_FIELDS)


def admin_route(
    path: str,
    handler: Callable[[AdminRequest], Response],
    method: str = "GET",
    uploads: bool = False,
    role: Role = Role.ADMIN,
) -> Route:
    """`role` is the least that may ask. Each action checks its own as well."""

    def answer(request: AdminRequest) -> Response:
        try:
            request.session.account.actor.require(role)
            return handler(request)
        except UserError as error:
            return request.page("problem", 403 if isinstance(error, Forbidden) else 400, problems=[error])

    async def endpoint(request: Request) -> Response:
        console: Console = request.app.state.console
        session = console.sessions.find(request.cookies.get(console.cookie, ""), active=not is_refresh(request))
        if session is None:
            return RedirectResponse("/sign-in", 303)
        form = FormData()
        if method == "POST":
            form = await read_form(
                request, MAX_UPLOAD_BYTES if uploads and session.account.actor.may(role) else MAX_FORM_BYTES
            )
            if not hmac.compare_digest(ascii(form.get("csrf")), ascii(session.csrf)):
                raise HTTPException(403, "That page was out of date, so nothing was done. Reload it and try again.")
        return await run_in_threadpool(answer, AdminRequest(console, session, request, form))

    return Route(path, endpoint, methods=[method])
