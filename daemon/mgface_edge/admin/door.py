"""An admin's actions on this door: through the daemon if it runs, else straight to the home."""

import re
from contextlib import suppress
from datetime import datetime, time, tzinfo
from typing import Any

from mgface_edge.access.lockdown import is_locked_down, save_lockdown
from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.clock import Moment, SiteClock
from mgface_edge.control import NotRunning
from mgface_edge.errors import UsageError, UserError
from mgface_edge.events import OPENED, Mode
from mgface_edge.home import make_home
from mgface_edge.reasons import Reason

_MOST_MINUTES = 24 * 60
_STAYS_LOCKED = {
    "lockdown": ("it is in lockdown", "End the lockdown first."),
    "observe_only": ("it only observes", "Set rules.observe_only = false."),
    "too_late": ("the broker answered too slowly", "Check the network, and try again."),
    "broker_offline": ("there is no connection to the broker", "Check the broker and the network."),
    "relay_failed": ("the relay does not work", "Run `mgface-edge doctor`."),
    "no_lock": ("its lock is the panel's", "Open it from the panel."),
    "lock_offline": ("the lock is offline", "Check the board that runs `mgface-edge lock`."),
    "no_answer": ("the lock did not answer", "Check the board that runs `mgface-edge lock`."),
}


@action(Role.VIEWER)
def status(admin: Admin) -> dict[str, Any]:
    try:
        return admin.ask("status")
    except NotRunning:
        mode = Mode.LOCKDOWN if is_locked_down(admin.home) else Mode.NORMAL
        return {"running": False, "mode": mode, "held_seconds": 0, "faults": [], "alarms": []}


@action(Role.VIEWER)
def health(admin: Admin) -> dict[str, Any]:
    return admin.ask("health")


@action(Role.RECEPTION)
def set_mode(admin: Admin, mode: str, logged_as: str | None = None) -> dict[str, Any]:
    """`lockdown` or `normal`. Reception may start a lockdown and end a hold-open, but only an admin ends a lockdown."""
    if mode not in (Mode.LOCKDOWN, Mode.NORMAL):
        raise UsageError(f"{mode!r:.40} is not a mode", "Choose lockdown or normal.")
    if mode == Mode.NORMAL:
        before = status(admin)
        admin.actor.require(Role.ADMIN if before["mode"] == Mode.LOCKDOWN else Role.RECEPTION, before.get("door"))
    try:
        admin.ask("mode", mode=mode)
    except NotRunning:
        save_lockdown(admin.home, mode == Mode.LOCKDOWN)
    except UserError:
        if mode == Mode.LOCKDOWN:  # a daemon that hangs must wake up locked down
            save_lockdown(admin.home, True)
        raise
    state = status(admin)
    admin.audit(logged_as or f"mode_{mode}", door=state.get("door") or _configured_name(admin))
    return state


@action(Role.RECEPTION)
def hold_open(admin: Admin, until: str | None, minutes: float | None) -> dict[str, Any]:
    if (until is None) == (minutes is None):
        raise UsageError("A hold-open needs one end", "Give either a time today (--until) or a length (--minutes).")
    if minutes is not None and not 0 < minutes <= _MOST_MINUTES:
        raise UsageError(f"Cannot hold the door open for {minutes:g} minutes", "Give more than 0, up to 1440.")
    if until is not None and not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", until, re.ASCII):
        raise UsageError(f"{until!r:.40} is not a time of day", "Write it on the 24-hour clock, such as 17:30.")
    door = _own_door(admin)
    state = admin.ask("hold_open", until=until, minutes=minutes)
    admin.audit(f"mode_{Mode.HOLD_OPEN}", door=door, seconds=round(state["held_seconds"]))
    return state


@action(Role.RECEPTION)
def unlock(
    admin: Admin, logged_as: str = "unlock", person_id: str | None = None, asked_at: float | None = None
) -> dict[str, str]:
    """One pulse. Gives `unlock`, and `lock` where the lock answers. Raises if the door stays locked."""
    door = _own_door(admin)
    result = admin.ask("unlock", asked_at=asked_at)
    admin.audit(logged_as, person_id, door=door, **result)
    if (failure := result.get("lock", result["unlock"])) not in ("sent", *OPENED):
        refused = (f"the lock refused ({failure})", "`mgface-edge log --kind lock` says why.")
        cause, remedy = _STAYS_LOCKED.get(failure, refused)
        raise StaysLocked(f"The door stays locked: {cause}", remedy)
    return result


class StaysLocked(UserError):
    pass


@action(Role.RECEPTION)
def let_in(admin: Admin, who: str) -> dict[str, str]:
    """For someone whom the admin recognises. The rules still hold, but for the mask policy and credentials."""
    from mgface_edge.admin.rules import WHY_NOT, check_access

    door = _own_door(admin)
    check = check_access(admin, who)
    refusals = (refusal for refusal in check.refusals if refusal is not Reason.CREDENTIAL_NOT_ACCEPTED)
    if refusal := next(refusals, None):
        admin.audit("let_in", check.person.id, door=door, unlock=refusal)
        raise StaysLocked(f"The door stays locked for {check.person.name}: {WHY_NOT[refusal]}", "Change that first.")
    return unlock(admin, "let_in", check.person.id)


@action(Role.RECEPTION)
def press_button(admin: Admin) -> None:
    _own_door(admin)
    admin.ask("button")


@action(Role.ADMIN)
def confirm_clock(admin: Admin) -> datetime:
    moment = SiteClock(make_home(admin.home)).confirm()
    if not moment.trusted:
        raise UserError(f"The clock says {moment.time:%Y-%m-%d}, which can't be right", "Set it, and try again.")
    with suppress(NotRunning):
        admin.ask("confirm_clock")
    admin.audit("clock_confirmed")
    return moment.time.astimezone()


@action(Role.ADMIN)
def confirm_view(admin: Admin) -> None:
    """The camera was moved on purpose: the doorway is learned again."""
    try:
        admin.ask("confirm_view")
    except NotRunning:
        from mgface_edge.face.doorway import Doorway

        Doorway(admin.home).relearn()
    admin.audit("view_confirmed", door=_configured_name(admin))


def seconds_until(until: str, moment: Moment, zone: tzinfo | None) -> float:
    """Today only: read as tomorrow, "5:30" for half past five would leave the door open all night."""
    if not moment.trusted:
        raise UserError("The clock is in doubt", "Use --minutes, or check it and run `mgface-edge door confirm-clock`.")
    local = moment.time.astimezone(zone)
    seconds = datetime.combine(local, time.fromisoformat(until.zfill(5)), zone).timestamp() - local.timestamp()
    if seconds <= 0:
        raise UserError(f"It is already {local:%H:%M} at the site", "Give a later time today, or use --minutes.")
    return seconds


def _own_door(admin: Admin) -> str:
    """The running door's name, if this actor may open it."""
    door: str = admin.ask("status")["door"]
    admin.actor.require(Role.RECEPTION, door)
    return door


def _configured_name(admin: Admin) -> str | None:
    with suppress(UserError):  # a bad config must not stand in the way of a lockdown
        return admin.config().door.name
    return None
