"""The console's application: signing in, and the routes of every page."""

from pathlib import Path

from cryptography import x509
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from mgface_edge.errors import UserError
from mgface_edge.web.console import door, enrolling, log, people, shortlist
from mgface_edge.web.console.request import MAX_FORM_BYTES, AdminRequest, Console, admin_route, read_form
from mgface_edge.web.console.sessions import Sessions, TooManyAttempts
from mgface_edge.web.controls import Controls
from mgface_edge.web.rendering import STATIC, render
from mgface_edge.web.server import LOOPBACK_NAMES
from mgface_edge.web.settings import ConsoleSettings


def console_app(controls: Controls, settings: ConsoleSettings) -> Starlette:
    secure = settings.cert_file is not None
    console = Console(controls, Sessions(controls.home), f"{'__Host-' if secure else ''}mgface-{settings.port}")

    async def sign_in(request: Request) -> Response:
        if request.method != "POST":
            return HTMLResponse(render("sign_in", name="", problem=None))
        form = await read_form(request, MAX_FORM_BYTES)
        name, password = str(form.get("name", "")), str(form.get("password", ""))
        try:
            address = request.client.host if request.client else ""
            session = await run_in_threadpool(console.sessions.sign_in, name, password, address)
        except UserError as error:
            status = 429 if isinstance(error, TooManyAttempts) else 401
            return HTMLResponse(render("sign_in", name=name, problem=error), status)
        response = RedirectResponse("/", 303)
        response.set_cookie(console.cookie, session.token, secure=secure, httponly=True, samesite="strict")
        return response

    def sign_out(visit: AdminRequest) -> Response:
        console.sessions.sign_out(visit.session)
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(console.cookie, secure=secure)
        return response

    own_address = f"[{settings.address}]" if settings.address.version == 6 else str(settings.address)
    hosts = [*LOOPBACK_NAMES, *(_names_in(settings.cert_file) if settings.cert_file else [own_address])]
    app = Starlette(
        routes=[
            Route("/sign-in", sign_in, methods=["GET", "POST"]),
            admin_route("/sign-out", sign_out, "POST"),
            *(route for page in (door, enrolling, people, log, shortlist) for route in page.ROUTES),
            Mount("/static", StaticFiles(directory=STATIC)),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)],
        exception_handlers={HTTPException: _refused, ClientDisconnect: _refused, Exception: _failed},
    )
    app.state.console = console
    return app


def _names_in(cert_file: Path) -> list[str]:
    certificate = x509.load_pem_x509_certificate(cert_file.read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    addresses = (f"[{ip}]" if ip.version == 6 else str(ip) for ip in names.get_values_for_type(x509.IPAddress))
    return [*names.get_values_for_type(x509.DNSName), *addresses]


async def _refused(request: Request, error: Exception) -> Response:
    status, why = (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, "")
    return HTMLResponse(render("refused", why="There is no such page." if status in (404, 405) else why), status)


async def _failed(request: Request, error: Exception) -> Response:
    why = "This page has failed, and the daemon's journal says why. The door keeps working."
    return HTMLResponse(render("refused", why=why), 500)
