"""TLS to a network camera. OpenCV's builds of FFmpeg differ: some check no certificate, and none can pin one."""

import select
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mgface_edge.errors import UsageError, UserError
from mgface_edge.tasks import running

_TIMEOUT_SECONDS = 5


@contextmanager
def tls_tunnel(host: str, port: int, certificate_file: Path | None) -> Iterator[int]:
    """A port on loopback that leads to the verified camera. Raises UserError, or OSError if it can't be reached."""
    first = [_connect(host, port, certificate_file)]

    def connect() -> ssl.SSLSocket:
        return first.pop() if first else _connect(host, port, certificate_file)

    def serve(stopped: threading.Event) -> None:
        while not stopped.is_set():  # HTTP connects again to log in
            with suppress(OSError, UserError), listener.accept()[0] as near, connect() as far:
                _relay(near, far)

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        running("camera TLS", serve, wake=lambda: listener.shutdown(socket.SHUT_RDWR)),
    ):
        yield listener.getsockname()[1]


def _connect(host: str, port: int, certificate_file: Path | None) -> ssl.SSLSocket:
    """The file holds a CA, or the camera's own certificate, whose name and dates then don't matter."""
    try:
        context = ssl.create_default_context(cafile=certificate_file)
        pinned = certificate_file.read_text(errors="replace") if certificate_file else ""
    except OSError:
        remedy = "Give a readable PEM file."
        raise UsageError(f"camera.certificate_file {certificate_file} holds no certificate", remedy) from None
    try:
        return _handshake(context, host, port)
    except ssl.SSLCertVerificationError as error:
        why = error.verify_message
    if pinned:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = _handshake(context, host, port)
        if "".join(ssl.DER_cert_to_PEM_cert(connection.getpeercert(True) or b"").split()) in "".join(pinned.split()):
            return connection
        connection.close()
    raise UserError(
        f"The camera at {host} has a certificate that can't be trusted ({why})",
        f"If that is its own, save it with `openssl s_client -connect {host}:{port} </dev/null | openssl x509 "
        ">camera.pem`, and name that file in camera.certificate_file.",
    )


def _handshake(context: ssl.SSLContext, host: str, port: int) -> ssl.SSLSocket:
    return context.wrap_socket(socket.create_connection((host, port), _TIMEOUT_SECONDS), server_hostname=host)


def _relay(near: socket.socket, far: ssl.SSLSocket) -> None:
    """Until either end closes."""
    near.settimeout(_TIMEOUT_SECONDS)
    while True:
        for source in [far] if far.pending() else select.select([near, far], [], [])[0]:
            far.setblocking(False)  # what arrived may be TLS's own, such as a session ticket
            try:
                data = source.recv(2**16)
            except ssl.SSLWantReadError:
                continue
            far.settimeout(_TIMEOUT_SECONDS)
            if not data:
                return
            (near if source is far else far).sendall(data)
