"""One request from someone signed in. Every page but the sign-in goes through `admin_route`, and so past its guards."""

import hmac
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from mgface_edge.admin import doors, listing, rules
from mgface_edge.admin.context import Admin, Forbidden, Role
from mgface_edge.errors import UserError
from mgface_edge.web.console import words
from mgface_edge.web.console.kiosk import LocalKiosk, RefusedFace, RefusedFaces
from mgface_edge.web.console.sessions import Notice, Session, Sessions
from mgface_edge.web.rendering import render
from mgface_edge.web.server import MAX_FORM_BYTES, MAX_UPLOAD_BYTES, check_request

MAX_FIELDS = 500
MAX_FILES = 10

MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES  # or a photo would pass through a temporary file
_spending = threading.Lock()


@dataclass(frozen=True)
class Console:
    admin: Admin
    """The daemon's own. Each request gives it the session's actor."""
    sessions: Sessions
    cookie: str
    refused: RefusedFaces
    kiosk: LocalKiosk | None
    """None on an owner that has no camera."""


@dataclass(frozen=True)
class AdminRequest:
    console: Console
    session: Session
    request: Request
    form: FormData

    @property
    def home(self) -> Path:
        return self.console.admin.home

    @property
    def admin(self) -> Admin:
        """The first argument of every admin action, for whoever is signed in."""
        return replace(self.console.admin, actor=self.session.account.actor)

    @cached_property
    def doors(self) -> list[doors.DoorInfo]:
        return doors.list_doors(self.admin)

    @cached_property
    def zone(self) -> tzinfo | None:
        return rules.rules_in_force(self.admin).zone

    @property
    def lock_needs_network(self) -> bool:
        """Of this machine's own door."""
        config = self.admin.config()
        return config.drives_a_lock and config.lock.preset != "gpio"

    def now(self) -> datetime:
        """Naive, on the site's wall clock."""
        return datetime.now(self.zone).replace(tzinfo=None)

    def groups(self) -> list[str]:
        """The site's groups, for a picker."""
        return list(listing.list_groups(self.admin))

    def may(self, role: str, door: str | None = None) -> bool:
        return self.session.account.actor.may(Role(role), door)

    def refused_faces(self) -> dict[str, RefusedFace]:
        """By decision, for those who may let people in at this door."""
        return self.console.refused.by_decision() if self.may("reception", self.admin.config().door.name) else {}

    def path(self, name: str) -> str:
        return str(self.request.path_params[name])

    def text(self, name: str) -> str:
        """From the form of a POST, else from the address."""
        return (self.texts(name) or [""])[-1]

    def texts(self, name: str) -> list[str]:
        """Every value of a field that repeats, such as ticked boxes."""
        values = (self.form if self.request.method == "POST" else self.request.query_params).getlist(name)
        return [value for value in values if isinstance(value, str)]

    def number(self, name: str) -> int:
        """0 unless it is a whole number of a sensible size."""
        text = self.text(name)
        return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else 0

    def uploads(self, name: str) -> list[tuple[str, bytes]]:
        """File names and contents, once: the form's copy is freed."""
        found = []
        for upload in self.form.getlist(name):
            if isinstance(upload, UploadFile) and upload.filename:
                with upload.file as file:
                    found.append((upload.filename, file.read()))
        return found

    def spend_ticket(self) -> None:
        """Each page carries a ticket that is good once, so neither a double click nor a reload opens a door twice."""
        with _spending:
            if (ticket := self.text("ticket")) in self.session.spent_tickets:
                raise UserError("That button has been pressed already", "To do it again, reload its page.")
            self.session.spent_tickets.add(ticket)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        notice = None
        if not is_refresh(self.request):
            notice, self.session.notice = self.session.notice, None
        try:
            site_doors = self.doors
        except UserError:  # the page that says so needs a frame too
            site_doors = []
        shared = {
            "account": self.session.account,
            "may": self.may,
            "csrf": self.session.csrf,
            "ticket": secrets.token_hex(8),
            "site_doors": site_doors,
            "has_camera": self.console.kiosk is not None,
            "lock_needs_network": self.lock_needs_network,
            "path": self.request.url.path,
            "reload_path": _path_of(str(self.request.url)) if self.request.method == "GET" else "",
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

    def revoked(self, notice: str, path: str, tone: str = "good") -> Response:
        """Like `done`, after a change that may take access away: it names the doors that don't have it yet."""
        if behind := doors.unconfirmed(self.admin):
            return self.done(f"{notice} {doors.not_confirmed(behind)}", path, "warn")
        return self.done(notice, path, tone)


def is_refresh(request: Request) -> bool:
    return "x-refresh" in request.headers


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def previous_path(request: Request) -> str:
    """The console's page that this request came from. For the answer to a form, the page above it."""
    previous = own_path(_path_of(request.headers.get("referer", "")))
    path = previous.partition("?")[0]
    pages = (route for route in request.app.routes if "GET" in (getattr(route, "methods", None) or ()))
    return previous if any(page.path_regex.match(path) for page in pages) else path.rpartition("/")[0] or "/"


def own_path(text: str) -> str:
    """`text` if it can only lead to a page of this console, else the first page."""
    safe = text.startswith("/") and not text.startswith("//") and "\\" not in text and text.isprintable()
    return text if safe else "/"


def _path_of(url: str) -> str:
    try:
        return urlsplit(url)._replace(scheme="", netloc="").geturl()
    except ValueError:
        return ""


async def read_form(request: Request, most_bytes: int) -> FormData:
    check_request(request, most_bytes)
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
            status = 403 if isinstance(error, Forbidden) else 400
            return request.page("problem", status, problems=[error], back=previous_path(request.request))

    async def endpoint(request: Request) -> Response:
        console: Console = request.app.state.console
        session = console.sessions.find(request.cookies.get(console.cookie, ""), active=not is_refresh(request))
        if session is None:
            dropped = f"?{urlencode({'dropped': 1, 'next': previous_path(request)})}" if method == "POST" else ""
            return RedirectResponse(f"/sign-in{dropped}", 303)
        form = FormData()
        if method == "POST":
            large = uploads and session.account.actor.may(role)
            form = await read_form(request, MAX_UPLOAD_BYTES if large else MAX_FORM_BYTES)
            if not hmac.compare_digest(ascii(form.get("csrf")), ascii(session.csrf)):
                raise HTTPException(403, "That page was out of date, so nothing was done. Reload it and try again.")
        return await run_in_threadpool(answer, AdminRequest(console, session, request, form))

    return Route(path, endpoint, methods=[method])
