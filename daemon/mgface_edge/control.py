"""The owner-only Unix socket through which commands reach a running daemon: a line of JSON each way."""

import base64
import inspect
import json
import logging
import os
import socket
import socketserver
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.files import file_lock
from mgface_edge.tasks import running

Handler = Callable[..., dict[str, Any]]

_TIMEOUT_SECONDS = 10
_MAX_REQUEST_BYTES = 65_536


class NotRunning(UserError):
    def __init__(self, home: Path) -> None:
        super().__init__(f"No daemon is running in {home}", "Start it with `mgface-edge run`.")


def ask(home: Path, command: str, **arguments: Any) -> dict[str, Any]:
    """The daemon's answer. Raises NotRunning, or the UserError that the daemon met."""
    try:
        with _address(home) as address, socket.socket(socket.AF_UNIX) as link:
            link.settimeout(_TIMEOUT_SECONDS)
            try:
                link.connect(address)
            except (FileNotFoundError, ConnectionRefusedError):
                link.connect(_fileless_address(home))
                if not _is_trusted(link, home):
                    raise
            link.sendall(_line({"command": command, "arguments": arguments}))
            answer: dict[str, Any] = json.loads(link.makefile("rb").readline())
    except (FileNotFoundError, ConnectionRefusedError):
        raise NotRunning(home) from None
    except PermissionError:
        raise UserError(f"{home} belongs to another user", "Run this as the daemon's user, or with sudo.") from None
    except (OSError, ValueError) as error:
        raise UserError(f"The daemon did not answer ({error})", "Look at its journal, and restart it.") from None
    if "error" in answer:
        raise UserError(*answer["error"])
    return answer


def fetch_picture(home: Path) -> bytes:
    """The next picture of the daemon's camera, as a PNG."""
    return base64.b64decode(ask(home, "frame")["png"])


@contextmanager
def sole_daemon(home: Path) -> Iterator[None]:
    """Two daemons in one home would each open the door. The kernel drops the claim however the process ends."""
    with file_lock(home, wait=False) as held:
        if not held:
            raise UserError(
                f"A daemon is already running in {home}", "Stop it first, or give this one another MGFACE_HOME."
            )
        yield


@contextmanager
def serve(home: Path, handlers: Mapping[str, Handler]) -> Iterator[None]:
    """Answer each request on a thread of its own. Call inside `sole_daemon`."""

    class Connection(socketserver.StreamRequestHandler):
        timeout = _TIMEOUT_SECONDS

        def handle(self) -> None:
            if not _is_trusted(self.connection, home):
                return
            try:
                answer = _answer(handlers, self.rfile.readline(_MAX_REQUEST_BYTES))
            except UserError as error:
                answer = {"error": [error.cause, error.remedy]}
            except Exception as error:
                logging.getLogger(__name__).exception("A request failed")
                answer = {"error": [f"The daemon failed at this request ({error!r})", "Its journal has the details."]}
            with suppress(OSError):  # the command was interrupted
                self.wfile.write(_line(answer))

    with (
        _address(home) as address,
        socketserver.ThreadingUnixStreamServer(address, Connection, bind_and_activate=False) as server,
    ):
        server.daemon_threads = True
        try:
            Path(address).unlink(missing_ok=True)
            server.server_bind()
            Path(address).chmod(0o600)
        except OSError:  # A door whose disk is full or read-only must still hear of a lockdown.
            server.socket.bind(_fileless_address(home))
        server.server_activate()
        try:
            with running("control", lambda _: server.serve_forever(0.2), wake=server.shutdown):
                yield
        finally:
            with suppress(OSError):
                Path(address).unlink()


def _fileless_address(home: Path) -> str:
    folder = home.stat()
    return f"\0mgface-edge/{folder.st_dev}/{folder.st_ino}"


def _is_trusted(link: socket.socket, home: Path) -> bool:
    """An address without a file has no permissions, so each end checks who the other is."""
    _, user, _ = struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return user in (0, os.geteuid(), home.stat().st_uid)


def _answer(handlers: Mapping[str, Handler], line: bytes) -> dict[str, Any]:
    try:
        request = json.loads(line)
        handler, arguments = handlers[request["command"]], request["arguments"]
        inspect.signature(handler).bind(**arguments)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UserError("The daemon does not know this request", "Restart it after an upgrade.") from None
    return handler(**arguments)


def _line(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


@contextmanager
def _opened(home: Path) -> Iterator[int]:
    folder = os.open(home, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield folder
    finally:
        os.close(folder)


@contextmanager
def _address(home: Path) -> Iterator[str]:
    """A socket's address holds 107 bytes and a home's path may be longer, so name the home by a descriptor."""
    with _opened(home) as folder:
        yield f"/proc/self/fd/{folder}/control.sock"
