"""The application on the console's port: its pages, and the HTTP API beside them."""

from functools import cache
from pathlib import Path

from cryptography import x509
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from mgface_edge.admin.context import Admin
from mgface_edge.web.console.kiosk import LocalKiosk, RefusedFaces
from mgface_edge.web.rendering import STATIC, render
from mgface_edge.web.server import LOOPBACK_NAMES


def console_app(admin: Admin, refused: RefusedFaces, kiosk: LocalKiosk | None) -> ASGIApp:
    """The pages and the API each load at their first request, so a door pays only for the one that is used."""
    settings = admin.config().console

    @cache
    def pages() -> ASGIApp:
        from mgface_edge.web.console.request import Console
        from mgface_edge.web.console.routes import ROUTES
        from mgface_edge.web.console.sessions import Sessions

        app = Starlette(
            routes=[*ROUTES, Mount("/static", StaticFiles(directory=STATIC))],
            exception_handlers={HTTPException: _refused, ClientDisconnect: _refused, Exception: _failed},
        )
        cookie = f"{'__Host-' if settings.cert_file else ''}mgface-{settings.port}"
        app.state.console = Console(admin, Sessions(admin.home), cookie, refused, kiosk)
        return app

    @cache
    def api() -> ASGIApp:
        from mgface_edge.web.api.app import api_app

        return api_app(admin, kiosk)

    async def either(scope: Scope, receive: Receive, send: Send) -> None:
        app = api if scope["path"].startswith("/api/") or scope["path"] == "/metrics" else pages
        await app()(scope, receive, send)

    own_address = f"[{settings.address}]" if settings.address.version == 6 else str(settings.address)
    hosts = [*LOOPBACK_NAMES, *(_names_in(settings.cert_file) if settings.cert_file else [own_address])]
    return TrustedHostMiddleware(either, allowed_hosts=hosts, www_redirect=False)


def _names_in(cert_file: Path) -> list[str]:
    certificate = x509.load_pem_x509_certificate(cert_file.read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    addresses = (f"[{ip}]" if ip.version == 6 else str(ip) for ip in names.get_values_for_type(x509.IPAddress))
    return [*names.get_values_for_type(x509.DNSName), *addresses]


async def _refused(request: Request, error: Exception) -> Response:
    status, why = (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, "")
    return HTMLResponse(render("refused", why="There is no such page." if status in (404, 405) else why), status)


async def _failed(request: Request, error: Exception) -> Response:
    why = "This page has failed, but the door keeps working. If it happens again, call your installer."
    return HTMLResponse(render("refused", why=why), 500)
