"""Runs a page's application, and puts the same guards on every answer."""

import logging
import socket
import ssl
import threading
from collections.abc import Callable

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 15_000_000
MAX_FORM_BYTES = 16_000
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # faces and names stay off the browser's disk
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def check_request(request: Request, most_bytes: int) -> None:
    """Refuses what another site sent, and what is too large, before it reads a byte."""
    own_origin = f"{request.url.scheme}://{request.headers['host']}"
    if request.headers.get("origin", own_origin) != own_origin:
        raise HTTPException(403, "That came from another site, so nothing was done. Use the console's own pages.")
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "The request does not say how long it is. Send it from a browser.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        limit = f"{most_bytes // 10**6} MB" if most_bytes >= 10**6 else f"{most_bytes // 1000} KB"
        raise HTTPException(413, f"That is more than {limit}, so nothing was done. Send less at a time.")


def serve(
    app: ASGIApp,
    port: socket.socket,
    tls: ssl.SSLContext | None,
    stopped: threading.Event,
    wanted: Callable[[], object],
    on_failure: Callable[[], None],
) -> None:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            await app(scope, receive, send_with_headers)
        except Exception:
            on_failure()
            raise

    class PageServer(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or stopped.is_set() or (counter % 10 == 0 and not wanted())

    # A visitor's garbled request is no news for the journal.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    config = uvicorn.Config(
        guarded,
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=64,
        timeout_graceful_shutdown=1,
    )
    config.load()
    config.ssl = tls
    PageServer(config).run([port])
