"""The test unlock. It takes the daemon's own way to the lock, so it proves that way and obeys a lockdown."""

import time
from collections.abc import Iterator
from pathlib import Path

from mgface_edge import control
from mgface_edge.audit.entries import record_admin
from mgface_edge.doctor.finding import Finding
from mgface_edge.errors import UserError
from mgface_edge.faults import advice_for

_LOCK_ANSWER_SECONDS = 1
_NOT_SENT = {
    "lockdown": "The door is in lockdown. `mgface-edge door normal` ends it.",
    "observe_only": "The door only observes. Set rules.observe_only = false.",
    "too_late": "The broker answered too slowly. Check the network, and try again.",
}


def try_unlock(home: Path) -> Iterator[Finding]:
    try:
        outcome = control.ask(home, "test_unlock")["outcome"]
        record_admin(home, "test_unlock", unlock=outcome)
        time.sleep(_LOCK_ANSWER_SECONDS)
        refused = "lock_refused" in control.ask(home, "status")["faults"]
    except UserError as error:
        yield Finding("test unlock", "fault", str(error))
        return
    if outcome != "sent":
        yield Finding("test unlock", "fault", f"Not sent. {_NOT_SENT.get(outcome) or advice_for(outcome)}")
    elif refused:
        yield Finding("test unlock", "fault", advice_for("lock_refused"))
    else:
        yield Finding("test unlock", "ok", "Sent. If the door did not open, check the lock and its wiring")
