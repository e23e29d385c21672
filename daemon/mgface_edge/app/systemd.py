"""Tells systemd that the daemon is ready and alive."""

import contextlib
import os
import socket


def is_supervised() -> bool:
    return bool(os.environ.get("NOTIFY_SOCKET"))


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        # If systemd can't be told, its watchdog restarts the daemon, which is the remedy.
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
