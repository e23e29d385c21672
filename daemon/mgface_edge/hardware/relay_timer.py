"""The small process that owns the relay's pin and times its pulses.

A pin can keep its level when its process is killed. So the process that might hang or be killed never holds it:
this one does, and switches off when the pulse ends or its standard input closes. In case both are killed, it leaves
its arguments in systemd's runtime directory, and the unit's ExecStopPost runs it once more, without any.
"""

import json
import os
import select
import signal
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.hardware.pins import OutputPin

PULSE = struct.Struct("dd")
"""The latest time to start, on the machine's monotonic clock, and the length in seconds."""
_WIRING_FILE = "relay.json"


def time_pulses(relay: OutputPin) -> None:
    off_at: float | None = None
    with os.fdopen(sys.stdin.fileno(), "rb", buffering=0) as requests:
        while True:
            remaining = None if off_at is None else max(0.0, off_at - time.monotonic())
            if remaining == 0 or not select.select([requests], [], [], remaining)[0]:
                relay.off()
                off_at = None
            elif request := requests.read(PULSE.size):
                deadline, seconds = PULSE.unpack(request)
                if time.monotonic() <= deadline:
                    relay.on()
                    off_at = max(off_at or 0, time.monotonic() + seconds)
            else:
                return


def serve(wiring: str) -> None:
    """Prints one line of JSON: null once the relay is off and ready, else a cause and a remedy."""
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGABRT})  # it ends with its parent
    signal.signal(signal.SIGABRT, lambda *_: sys.exit(1))  # systemd's watchdog aborts every process of the unit
    try:
        relay = OutputPin(**json.loads(wiring))
    except UserError as error:
        print(json.dumps([error.cause, error.remedy]))
        return
    with relay:
        try:
            if folder := os.environ.get("RUNTIME_DIRECTORY"):
                with suppress(OSError):  # the restart claims the pin too
                    Path(folder, _WIRING_FILE).write_text(wiring)
            print("null", flush=True)
            time_pulses(relay)
        finally:
            relay.off()


def switch_off() -> None:
    """Reads no config, which may have been changed or broken since the pin was claimed."""
    with suppress(FileNotFoundError):
        OutputPin(**json.loads(Path(os.environ["RUNTIME_DIRECTORY"], _WIRING_FILE).read_text())).close()


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(sys.argv[1])
    else:
        switch_off()
