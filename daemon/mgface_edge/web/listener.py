"""Holds a page's port as a task. The web libraries load at the first visit, and no fault of a page reaches the door."""

import logging
import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from mgface_edge.faults import Fault
from mgface_edge.tasks import FAILURE_SHOWN_SECONDS, running

if TYPE_CHECKING:
    from starlette.types import ASGIApp

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 2.0
_MOST_CONNECTIONS = 64


class _Port(socket.socket):
    """Idle visitors must not use up the daemon's file descriptors, so the oldest make way."""

    connections: tuple[socket.socket, ...] = ()

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        self.connections = (*(other for other in self.connections if other.fileno() >= 0), connection)
        for oldest in self.connections[:-_MOST_CONNECTIONS]:
            with suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        return connection, address


class Listener(ExitStack):
    def __init__(
        self,
        name: Literal["screen", "console"],
        address: tuple[str, int],
        make_app: Callable[[], "ASGIApp"],
        wanted: Callable[[], object],
        tls: tuple[Path, Path] | None = None,
    ) -> None:
        """The port is held while `wanted()` is true. `tls` is a certificate and its key."""
        super().__init__()
        self._name, self._address, self._make_app, self._wanted, self._tls = name, address, make_app, wanted, tls
        self._fault: str | None = None
        self._failed_at = float("-inf")
        self._woken, self._listening = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        self.enter_context(running(self._name, self._keep_listening, self._woken.set))
        return self

    def open_now(self) -> dict[str, Any]:
        """A request: it is wanted from now on, and whoever asks may connect as soon as they have the answer."""
        self._woken.set()
        return {"listening": self._listening.wait(_RETRY_SECONDS)}

    def faults(self) -> list[Fault]:
        fault = self._fault or ("failed" if time.monotonic() - self._failed_at < FAILURE_SHOWN_SECONDS else None)
        return [Fault[f"{self._name}_{fault}".upper()]] if fault else []

    def _keep_listening(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                if self._wanted():
                    self._listen(stopped)
                else:
                    self._fault = None
            except Exception as error:  # it has a fault of its own, which says that the door still works
                self._report("failed", f"The {self._name} is down ({error})", "Correct that; it is tried again.")
            self._listening.clear()
            if not stopped.is_set():
                self._woken.wait(_RETRY_SECONDS)
            self._woken.clear()

    def _listen(self, stopped: threading.Event) -> None:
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
            self._listening.set()
            log.info("The %s is at %s.", self._name, url_of(host, number, bool(tls)))
            while not stopped.is_set() and self._wanted():
                if select.select([port], [], [], _POLL_SECONDS)[0]:
                    from mgface_edge.web.server import serve

                    serve(self._make_app(), port, tls, stopped, self._wanted, self._note_failure)
                    return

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
