"""Serves the console and the HTTP API on one port, once there is an account or a token."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from mgface_edge.admin.accounts import account_names
from mgface_edge.admin.context import Actor
from mgface_edge.admin.tokens import has_tokens
from mgface_edge.app.site import Site
from mgface_edge.tasks import every
from mgface_edge.web.console.kiosk import LocalKiosk, RefusedFaces
from mgface_edge.web.listener import Listener

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_EXPIRE_SECONDS = 0.5


@contextmanager
def open_console(site: Site, kiosk: LocalKiosk | None = None) -> Iterator[None]:
    admin, settings = site.admin(Actor("console")), site.config.console
    refused = RefusedFaces(settings.keep_refused_seconds)

    def make_app() -> "ASGIApp":
        from mgface_edge.web.console.app import console_app

        return console_app(admin, refused, kiosk)

    def wanted() -> bool:
        return bool(account_names(admin.home)) or has_tokens(admin.home)

    tls = (settings.cert_file, settings.key_file) if settings.cert_file and settings.key_file else None
    with ExitStack() as stack:
        if refused.seconds:
            stack.enter_context(site.events.subscribed("refused faces", refused.hear))
            stack.enter_context(every(_EXPIRE_SECONDS, refused.expire))
        port = stack.enter_context(Listener("console", (str(settings.address), settings.port), make_app, wanted, tls))
        site.requests["open_console"] = port.open_now
        site.watch_faults(port.faults)
        yield
