"""An admin's view of every door of a site, and actions at any one of them. A single door is a site of one."""

import base64
import logging
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from mgface_edge.admin import door as own_door
from mgface_edge.admin.context import Actor, Admin, Role, action
from mgface_edge.control import NotRunning
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.people.person import printable
from mgface_edge.replication.door_info import CONFIRM_SECONDS, Awaited
from mgface_edge.replication.door_info import DoorInfo as DoorInfo
from mgface_edge.replication.places import is_owner

if TYPE_CHECKING:
    from mgface_edge.replication.messages import DoorCommand

log = logging.getLogger(__name__)

_LIVE_WIDTH = 480
_VIEWING_SECONDS = 60
"""Pictures that one admin asks for less than this far apart are one viewing in the audit log."""
_viewed_at: dict[tuple[str, str], float] = {}


@dataclass(frozen=True)
class UnknownBadge:
    door: str
    badge: str
    time: datetime


@action(Role.VIEWER)
def list_doors(admin: Admin) -> list[DoorInfo]:
    """This door first. Only the owner knows the others."""
    status, others = own_door.status(admin), _listed(admin)
    if not (name := _own_name(admin, status)):
        return others
    activity = {}
    with suppress(NotRunning):
        activity = admin.ask("activity")["own"]
    own = DoorInfo(
        name,
        "online" if status["running"] else "offline",
        is_local=True,
        locks_site=bool(others),
        mode=status["mode"],
        held_seconds=status["held_seconds"],
        faults=tuple(status["faults"]),
        alarms=tuple(status["alarms"]),
        is_open=activity.get("is_open"),
        bell_seconds_ago=activity.get("bell_seconds_ago"),
        people=status.get("people"),
        changes_behind=0,
        has_policy=True,
    )
    return [own, *others]


@action(Role.RECEPTION)
def unlock(admin: Admin, door: str) -> str:
    """One pulse. Gives the lock's answer, or `sent`. Raises if the door stays locked."""
    return printable(_run_at(admin, door, "unlock") or "")[:40]


@action(Role.RECEPTION)
def hold_open(admin: Admin, door: str, until: str | None, minutes: float | None) -> None:
    _run_at(admin, door, "hold_open", until=until, minutes=minutes)


@action(Role.RECEPTION)
def set_mode(admin: Admin, door: str | None, mode: str) -> list[str]:
    """With no `door`, or the owner's own, it is for the whole site. Returns the doors that have not confirmed."""
    if door is not None and door != _own_name(admin, own_door.status(admin)):
        _run_at(admin, door, "set_mode", mode=mode)
        return []
    try:
        own_door.set_mode(admin, mode)
    except UserError as error:
        if mode != Mode.LOCKDOWN or not (doors := tell_doors(admin, "mode", lockdown=True)):
            raise
        if _lacking(doors, "mode") or not any(each.has_policy for each in doors):
            raise UserError(error.cause, f"{error.remedy} {not_confirmed(_lacking(doors, 'mode'))}") from None
        log.warning(
            "%s. The other doors are locked down all the same, and tell this one whenever it starts.", error.cause
        )
        return []
    return _lacking(tell_doors(admin, "mode", lockdown=mode == Mode.LOCKDOWN), "mode")


@action(Role.ADMIN)
def confirm_view(admin: Admin, door: str) -> None:
    _run_at(admin, door, "confirm_view")


@action(Role.VIEWER)
def unconfirmed(admin: Admin) -> list[str]:
    """Call after a revocation. It waits for the doors, and returns those that do not have it yet."""
    return _lacking(tell_doors(admin, "people"), "people")


def not_confirmed(doors: Collection[str]) -> str:
    """The sentence for what `unconfirmed` or `set_mode` returned. Empty for no door."""
    those = "That door goes on as before until it hears" if len(doors) == 1 else "They go on as before until they hear"
    return f"Not confirmed by {', '.join(doors)}. {those} from the owner." if doors else ""


@action(Role.RECEPTION)
def live_picture(admin: Admin, door: str) -> bytes:
    """A small JPEG of who is at the door now. It is never stored."""
    return _picture(admin, door, _LIVE_WIDTH)


@action(Role.ADMIN)
def camera_picture(admin: Admin, door: str) -> bytes:
    """The camera's next picture, as a full-size JPEG for enrolment."""
    return _picture(admin, door, 0)


@action(Role.ADMIN)
def unknown_badges(admin: Admin) -> list[UnknownBadge]:
    """Those that were shown at any door in the last 15 minutes, the newest first."""
    try:
        activity, now = admin.ask("activity"), datetime.now(UTC)
    except NotRunning:
        return []
    doors = activity["others"] | {_own_name(admin, own_door.status(admin)): activity["own"]}
    badges = (
        UnknownBadge(door, badge, now - timedelta(seconds=ago))
        for door, each in doors.items()
        for badge, ago in each["unknown_badges"].items()
    )
    return sorted(badges, key=lambda badge: badge.time, reverse=True)


@action(Role.VIEWER)
def log_gaps(admin: Admin, doors: Collection[str] = (), until: datetime | None = None) -> list[str]:
    """A sentence for each door whose entries a report of the log may lack. `doors` and `until` are its filters."""
    gaps = []
    for door in _listed(admin):
        if door.state != "offline" or (doors and door.name not in doors):
            continue
        if not door.last_heard:
            gaps.append(f"{door.name} has not been heard from, so its entries are missing.")
        elif until is None or door.last_heard < until:
            since = door.last_heard.astimezone(admin.config().rules.zone)
            gaps.append(f"{door.name} has been offline since {since:%F %R}, so its later entries are missing.")
    return gaps


def tell_doors(admin: Admin, awaited: Awaited | None = None, lockdown: bool | None = None) -> list[DoorInfo]:
    """Has the newest changes published, by the daemon or in its place. Returns the other doors as they are then."""
    if not is_owner(admin.home):
        return []
    from mgface_edge.replication.messages import Policy
    from mgface_edge.replication.overview import stored_doors
    from mgface_edge.replication.stand_in import stand_in

    deadline = time.monotonic() + CONFIRM_SECONDS
    try:
        while time.monotonic() < deadline:  # a daemon that is starting publishes before it answers
            with suppress(NotRunning):
                return list(map(DoorInfo.from_json, admin.ask("doors", awaited=awaited)["doors"]))
            config = admin.config()
            policy = Policy(rules=config.rules, max_stale_hours=config.sync.max_stale_hours)
            if (doors := stand_in(admin.home, config.mqtt, policy, awaited, lockdown)) is not None:
                return doors
            if not awaited:
                break
            time.sleep(0.2)
    except UserError as error:
        log.warning("The other doors were not reached. %s", error)
    return stored_doors(admin.home)


def run_command(admin_for: Callable[[Actor], Admin], command: "DoorCommand") -> str | None:
    """At a joined door: what the owner has signed, as that admin's own action here."""
    admin = admin_for(Actor(command.actor, Role(command.role)))
    return _run(admin, command.action, time.monotonic() - command.waited_seconds, **command.arguments)


def _run(admin: Admin, name: str, asked_at: float, **arguments: Any) -> str | None:
    match name:
        case "unlock":
            result = own_door.unlock(admin, asked_at=asked_at)
            return result.get("lock", result["unlock"])
        case "hold_open":
            own_door.hold_open(admin, **arguments)
        case "set_mode":
            if own_door.set_mode(admin, **arguments)["mode"] != arguments["mode"]:
                raise UserError("The whole site is in lockdown", "End that first.")
        case "confirm_view":
            own_door.confirm_view(admin)
        case "picture":
            return str(admin.ask("frame", **arguments)["jpeg"])
        case _:
            raise UserError("The door does not know this command", "Give it the same mgface-edge as its owner.")
    return None


def _run_at(admin: Admin, door: str, name: str, **arguments: Any) -> str | None:
    asked_at, actor = time.monotonic(), admin.actor
    actor.require(Role.RECEPTION, door)
    if door == admin.ask("status")["door"]:
        return _run(admin, name, asked_at, **arguments)
    info = next((each for each in _listed(admin) if each.name == door), None)
    if not info or info.state == "invited":
        raise UserError(f"No door is called {printable(door):.40}", "`mgface-edge doors list` on the owner shows them.")
    if info.state == "offline":
        raise own_door.StaysLocked(f"The door {door} is offline", "Nothing was done. Check its power and its network.")
    if info.needs_upgrade:
        raise own_door.StaysLocked(f"The door {door} runs an older mgface-edge, which takes no commands", "Upgrade it.")
    if arguments.get("mode") == Mode.NORMAL and info.mode == Mode.LOCKDOWN:
        actor.require(Role.ADMIN)
    command = {"action": name, "arguments": arguments, "actor": actor.name, "role": actor.role}
    value: str | None = admin.ask("ask_door", door=door, waited_seconds=time.monotonic() - asked_at, **command)["value"]
    return value


def _picture(admin: Admin, door: str, width: int) -> bytes:
    jpeg, viewer, now = _run_at(admin, door, "picture", jpeg_width=width), (admin.actor.name, door), time.monotonic()
    if viewer not in _viewed_at or now - _viewed_at[viewer] > _VIEWING_SECONDS:
        admin.audit("camera_viewed", door=door)
    _viewed_at[viewer] = now
    with suppress(ValueError):
        if (picture := base64.b64decode(jpeg or "")).startswith(b"\xff\xd8"):
            return picture
    raise UserError(f"The door {door} sent no picture", "Check its camera.")


def _listed(admin: Admin) -> list[DoorInfo]:
    if not is_owner(admin.home):
        return []
    try:
        return list(map(DoorInfo.from_json, admin.ask("doors")["doors"]))
    except NotRunning:
        from mgface_edge.replication.overview import stored_doors

        return stored_doors(admin.home)


def _own_name(admin: Admin, status: dict[str, Any]) -> str | None:
    """None at an owner that has no camera."""
    return status["door"] if status["running"] else admin.config().door.name


def _lacking(doors: list[DoorInfo], awaited: Awaited) -> list[str]:
    return [door.name for door in doors if not door.has_confirmed(awaited)]
