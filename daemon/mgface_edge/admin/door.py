"""The admin's side of the `door` commands: through the daemon if it runs, else straight to the home."""

import re
from contextlib import suppress
from datetime import datetime, time, tzinfo
from pathlib import Path
from typing import Any

from mgface_edge.app.modes import MAX_HOLD_OPEN_SECONDS, is_locked_down, save_lockdown
from mgface_edge.audit.entries import record_admin
from mgface_edge.clock import Moment, SiteClock
from mgface_edge.control import NotRunning, ask
from mgface_edge.errors import UsageError, UserError
from mgface_edge.events import Mode
from mgface_edge.home import make_home


def status(home: Path) -> dict[str, Any]:
    try:
        return ask(home, "status")
    except NotRunning:
        mode = Mode.LOCKDOWN if is_locked_down(home) else Mode.NORMAL
        return {"running": False, "mode": mode, "held_seconds": 0, "faults": []}


def set_mode(home: Path, mode: str, actor: str | None = None) -> dict[str, Any]:
    try:
        ask(home, "mode", mode=mode)
    except NotRunning:
        save_lockdown(home, mode == Mode.LOCKDOWN)
    except UserError:
        if mode == Mode.LOCKDOWN:  # a daemon that hangs must wake up locked down
            save_lockdown(home, True)
        raise
    record_admin(home, f"mode_{mode}", actor=actor)
    return status(home)


def hold_open(home: Path, until: str | None, minutes: float | None) -> dict[str, Any]:
    if minutes is not None and not 0 < minutes * 60 <= MAX_HOLD_OPEN_SECONDS:
        raise UsageError(f"Cannot hold the door open for {minutes:g} minutes", "Give more than 0, up to 1440.")
    if until is not None and not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", until, re.ASCII):
        raise UsageError(f"{until!r} is not a time of day", "Write it on the 24-hour clock, such as 17:30.")
    state = ask(home, "hold_open", until=until, minutes=minutes)
    record_admin(home, f"mode_{Mode.HOLD_OPEN}", seconds=round(state["held_seconds"]))
    return state


def seconds_until(until: str, moment: Moment, zone: tzinfo | None) -> float:
    """Today only: read as tomorrow, "5:30" for half past five would leave the door open all night."""
    if not moment.trusted:
        raise UserError("The clock is in doubt", "Use --minutes, or check it and run `mgface-edge door confirm-clock`.")
    local = moment.time.astimezone(zone)
    seconds = datetime.combine(local, time.fromisoformat(until.zfill(5)), zone).timestamp() - local.timestamp()
    if seconds <= 0:
        raise UserError(f"It is already {local:%H:%M} at the site", "Give a later time today, or use --minutes.")
    return seconds


def confirm_clock(home: Path) -> datetime:
    moment = SiteClock(make_home(home)).confirm()
    if not moment.trusted:
        raise UserError(f"The clock says {moment.time:%Y-%m-%d}, which can't be right", "Set it, and try again.")
    with suppress(NotRunning):
        ask(home, "confirm_clock")
    record_admin(home, "clock_confirmed")
    return moment.time.astimezone()
