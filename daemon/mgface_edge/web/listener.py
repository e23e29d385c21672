"""Holds a page's port on a thread of its own. The web libraries load at the first visit, and no fault leaves it."""

import logging
import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from starlette.types import ASGIApp

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 2.0
_FAILED_SECONDS = 60.0
_MOST_CONNECTIONS = 64


class _Port(socket.socket):
    """Idle visitors must not use up the daemon's file descriptors, so the oldest make way."""

    links: tuple[socket.socket, ...] = ()

    def accept(self) -> tuple[socket.socket, Any]:
        link, address = super().accept()
        self.links = (*(other for other in self.links if other.fileno() >= 0), link)
        for oldest in self.links[:-_MOST_CONNECTIONS]:
            with suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        return link, address


class Listener:
    def __init__(
        self,
        name: str,
        address: tuple[str, int],
        make_app: Callable[[], "ASGIApp"],
        wanted: Callable[[], object],
        tls: tuple[Path, Path] | None = None,
    ) -> None:
        """The port is held while `wanted()` is true. `tls` is a certificate and its key."""
        self._name, self._address, self._make_app, self._wanted, self._tls = name, address, make_app, wanted, tls
        self._fault: str | None = None
        self._failed_at = float("-inf")
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_listening, name=name, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    def faults(self) -> list[str]:
        fault = self._fault or ("failed" if time.monotonic() - self._failed_at < _FAILED_SECONDS else None)
        return [f"{self._name}_{fault}"] if fault else []

    def _keep_listening(self) -> None:
        while not self._stopped.is_set():
            try:
                if self._wanted():
                    self._listen()
                else:
                    self._fault = None
            except Exception as error:  # The door does not need its pages.
                self._report("failed", f"The {self._name} is down ({error})", "Correct that; it is tried again.")
            self._stopped.wait(_RETRY_SECONDS)

    def _listen(self) -> None:
        host, number = self._address
        tls = self._tls and _tls_context(*self._tls)
        try:
            bound = socket.create_server(self._address, family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            remedy = f"Stop what holds it, or change [{self._name}] in the config."
            self._report("port_busy", f"The {self._name} can't listen on {host}:{number}: {error.strerror}", remedy)
            return
        with _Port(fileno=bound.detach()) as port:
            self._fault = None
            log.info("The %s is at %s.", self._name, url_of(host, number, bool(tls)))
            while self._should_run():
                if select.select([port], [], [], _POLL_SECONDS)[0]:
                    from mgface_edge.web.server import serve

                    serve(self._make_app(), port, tls, self._should_run, self._note_failure)
                    return

    def _should_run(self) -> bool:
        return not self._stopped.is_set() and bool(self._wanted())

    def _note_failure(self) -> None:
        self._failed_at = time.monotonic()

    def _report(self, fault: str, cause: str, remedy: str) -> None:
        if fault == "failed":
            self._note_failure()
        if fault != self._fault:
            log.warning("%s. %s The door keeps working.", cause, remedy)
        self._fault = fault


def url_of(host: str, port: int, tls: bool) -> str:
    return f"http{'s' if tls else ''}://{f'[{host}]' if ':' in host else host}:{port}/"


def _tls_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise OSError(f"{certificate} and {key} are not a readable certificate and its key: {error.strerror}") from None
    return context
