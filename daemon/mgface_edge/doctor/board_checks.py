"""Checks of the board and the home."""

import grp
import os
import pwd
from contextlib import suppress
from datetime import datetime

from mgface_edge.admin.rules import rules_in_force
from mgface_edge.doctor.context import CheckContext, CheckWarning
from mgface_edge.errors import UserError
from mgface_edge.home import SERVICE_HOME, foreign_files


def clock(context: CheckContext) -> str:
    return f"{datetime.now().astimezone(rules_in_force(context.admin).zone):%Y-%m-%d %H:%M %Z}"


def disk(context: CheckContext) -> str:
    return f"{context.board.disk_free_mb} MB free"


def temperature(context: CheckContext) -> str:
    return "No sensor" if context.board.temperature_c is None else f"{context.board.temperature_c} C"


def power(_context: CheckContext) -> None:
    """Only a Pi can tell, and only when it is short."""


def permissions(context: CheckContext) -> str:
    home, camera = context.admin.home, context.config.camera
    for copy in home.parent.glob(f"{home.name}.before-upgrade*"):
        remedy = "No erasure reaches it. Unless install.sh is running now, run it again, which deletes the copy."
        raise UserError(f"An upgrade left a copy of the gallery in {copy}", remedy)
    status = home.stat()
    if status.st_mode & 0o077:
        raise UserError(f"Other users can look into {home}", f"Run `chmod 700 {home}`.")
    if names := [name for _, name in foreign_files(home)]:
        if home == SERVICE_HOME and os.geteuid() == 0:
            raise CheckWarning(f"{names[0]} was not the service's, and is now handed back. Restart the service.")
        remedy = f"Run `sudo chown -R {status.st_uid}:{status.st_gid} {home}`."
        raise UserError(f"{names[0]} in the home belongs to another user", remedy)
    with suppress(KeyError):  # a container may have no such user or group
        user = pwd.getpwuid(status.st_uid)
        outside = grp.getgrnam("video").gr_gid not in os.getgrouplist(user.pw_name, user.pw_gid)
        if outside and user.pw_uid and not (camera.is_file or camera.is_stream):
            raise CheckWarning(f"{user.pw_name} is not in the group video. Run `sudo adduser {user.pw_name} video`.")
    return "The home is its owner's alone"
