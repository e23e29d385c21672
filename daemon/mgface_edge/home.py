"""Where the device keeps its state."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from mgface_edge.errors import UserError

SERVICE_HOME = Path("/var/lib/mgface-edge")


def find_home() -> Path:
    """Where the service is installed, every command means its home: a lockdown must not land in some other one."""
    if named := os.environ.get("MGFACE_HOME") or os.environ.get("STATE_DIRECTORY"):
        return Path(named)
    if not SERVICE_HOME.is_dir():
        return user_data_path("mgface-edge")
    if not os.access(SERVICE_HOME, os.R_OK | os.X_OK):
        raise UserError(
            f"The door's files in {SERVICE_HOME} belong to its service",
            "Run this with sudo, or name a home of your own in MGFACE_HOME.",
        )
    return SERVICE_HOME


def make_home(home: Path) -> Path:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def foreign_files(home: Path) -> Iterator[tuple[int, str]]:
    """What lies in the home and is not its owner's: an open folder, and a name in it. Links are not followed."""
    owner = home.stat().st_uid
    for _, folders, files, folder in os.fwalk(home.resolve()):
        for name in (*folders, *files):
            with suppress(FileNotFoundError):
                if os.stat(name, dir_fd=folder, follow_symlinks=False).st_uid != owner:
                    yield folder, name


def return_to_owner() -> None:
    """After a command under sudo, leave nothing in the service's home that the service can't use."""
    if os.geteuid() == 0 and SERVICE_HOME.is_dir() and find_home() == SERVICE_HOME:
        owner = SERVICE_HOME.stat()
        for folder, name in foreign_files(SERVICE_HOME):
            with suppress(OSError):  # it has gone, or the disk is read-only, which `doctor` reports
                os.chown(name, owner.st_uid, owner.st_gid, dir_fd=folder, follow_symlinks=False)
