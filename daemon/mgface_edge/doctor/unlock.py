"""The test unlock. It takes the daemon's own way to the lock, so it proves that way and obeys a lockdown."""

from collections.abc import Iterator
from pathlib import Path

from mgface_edge.admin.context import Admin
from mgface_edge.admin.door import unlock
from mgface_edge.doctor.finding import Finding
from mgface_edge.errors import UserError


def try_unlock(home: Path) -> Iterator[Finding]:
    try:
        unlock(Admin.local(home), "test_unlock")
    except UserError as error:
        yield Finding("test unlock", "fault", str(error))
    else:
        yield Finding("test unlock", "ok", "Sent. If the door did not open, check the lock and its wiring")
