"""The small process that owns the relay's pin and times its pulses.

A pin can keep its level when its process is killed. So the process that might hang or be killed never holds it:
this one does, and switches off when the pulse ends or its standard input closes.
"""

import json
import os
import select
import signal
import struct
import sys
import time
from pathlib import Path
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.hardware.pins import claim_output

PULSE = struct.Struct("dd")
"""The latest time to start, on the machine's monotonic clock, and the length in seconds."""


def time_pulses(relay: Any) -> None:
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
                    off_at = time.monotonic() + seconds
            else:
                return


def main(pin: int, home: str, active_low: bool) -> None:
    """Prints one line of JSON: null once the relay is off and ready, else a cause and a remedy."""
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)  # the parent's end is the signal
    try:
        relay = claim_output(pin, Path(home), active_low)
    except UserError as error:
        print(json.dumps([error.cause, error.remedy]))
        return
    with relay:
        try:
            print("null", flush=True)
            time_pulses(relay)
        finally:
            relay.off()


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
