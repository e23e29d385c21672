"""States, faults and times in an office manager's words."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime, tzinfo
from typing import Any

from mgface_edge.admin.doors import DoorInfo
from mgface_edge.audit.wording import label
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.faults import Fault, advice_for, effect_of
from mgface_edge.web.messages import BLIND

__all__ = ["advice_for", "label"]

_CALL = "Call your installer."
_OPEN_BY_HAND = "Let people in with Unlock on the Doors page."
_USE_A_KEY = f"Let people in by hand or with a key. {_CALL}"
_FIRST_AID: dict[str, str] = {
    Fault.CAMERA_SILENT: f"Check that the camera is plugged in. {_OPEN_BY_HAND}",
    Fault.CAMERA_FROZEN: f"Unplug the camera, and plug it in again. {_OPEN_BY_HAND}",
    Fault.CAMERA_MOVED: f"Turn the camera back, or have an admin confirm its new view. {_OPEN_BY_HAND}",
    Fault.GALLERY_UNREADABLE: f"{_OPEN_BY_HAND} {_CALL}",
    Fault.BROKER_OFFLINE: f"Check that the network is up. {_USE_A_KEY}",
    Fault.LOCK_OFFLINE: f"Check that the lock has power. {_USE_A_KEY}",
    Fault.RELAY_FAILED: _USE_A_KEY,
    Fault.LOCK_REFUSED: "Try Unlock on the Doors page. If the door stays shut, call your installer.",
    Fault.READER_OFFLINE: f"Check that the reader's light is on. {_CALL}",
    Fault.OWNER_SILENT: "Check that the main door or computer has power and a network.",
    Fault.DOOR_OFFLINE: "Check that it has power and a network.",
    Fault.CLOCK_WRONG: f"{_OPEN_BY_HAND} {_CALL}",
    Fault.TOO_HOT: "Shade it from the sun, and keep its vents clear.",
    Fault.RECORD_DAMAGED: "People lists them under Needs attention. Erase them, and add them again.",
    Fault.BACKUP_FAILED: "Check that the backup stick is plugged in.",
}
# Remedies that are worded for the command line.
_REWORDED = {
    r"run it again with --confirm": "confirm it here",
    r"Give a different person an id of their own, [^.]*": "Give a different person a staff id of their own",
    r"Give their id in a roster .*": "Give their staff id, or add the photo on their own page.",
    r"Give the consent date .*": "Fill in the consent date.",
    r"Check the file's name, or rename them with `[^`]*`": "Check the name",
    r"(Map each|Say which( it is)?) with --.*|Give --date-order .*|Remove or rename one, or dismiss.*": "Choose below.",
    r"Or give its encoding, .*": "Or choose its encoding below.",
    r", or choose with --roster.*": ", or choose one below.",
    r", or give --name or a roster": ", or add a spreadsheet",
    r"; if each is named after a person, enrol their folder itself": "",
    r"`mgface-edge people list` shows": "People shows",
    r"`mgface-edge doors list` shows": "Doors shows",
    r"`mgface-edge console list` shows": "Settings shows",
    r"`mgface-edge people show` lists them": "Reload the page",
    r", with `mgface-edge door normal`": "",
    r"(use )--minutes": r"\1a length of time",
    r" \(--\w+\)": "",
    r" For a whole roster.*": "",
    r"there is no connection to the broker\. .*": "the network to its lock is down. See Health.",
    r"the broker answered too slowly": "the network was too slow",
    r"(Run `mgface-edge doctor`|Check the board that runs `mgface-edge lock`)\.": "See Health.",
}
STATUSES = {
    "active": "Active",
    "suspended": "Suspended",
    "expired": "Expired",
    "not_yet_valid": "Not started",
    "no_face": "No face",
    "retake": "Needs a new photo",
    "damaged": "Damaged",
}
ROLES = {
    "viewer": "sees doors, people and the log, and changes nothing",
    "reception": "also lets people in, makes visitors' passes and can start a lockdown",
    "admin": "does everything",
}


def advice(error: UserError) -> str:
    return reworded(str(error))


def reworded(text: str) -> str:
    for pattern, replacement in _REWORDED.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


def effect(fault: str, lock_needs_network: bool = False) -> str:
    if fault == Fault.BROKER_OFFLINE and lock_needs_network:
        return "Nobody can get in."
    return "It is offline, and gets no changes." if fault == Fault.DOOR_OFFLINE else effect_of(fault)


def credentials_down(faults: Collection[str], lock_needs_network: bool) -> set[str]:
    """The kinds of credential that open nothing at a door with these faults."""
    seen, read = {"face", "pass"}, {"badge", "pin"}
    if any(effect(fault, lock_needs_network) == Fault.LOCK_OFFLINE.effect for fault in faults):
        return seen | read
    return (set() if BLIND.isdisjoint(faults) else seen) | (read if Fault.READER_OFFLINE in faults else set())


def first_aid(fault: str) -> str:
    """What someone with no terminal can do about it."""
    return _FIRST_AID.get(fault, _CALL)


def door_state(door: DoorInfo) -> tuple[str, str]:
    """A tone and a few words."""
    if door.state != "online":
        return ("bad", "Offline") if door.state == "offline" else ("", "Invited")
    if door.mode == Mode.LOCKDOWN:
        return "bad", "Lockdown"
    if door.mode == Mode.HOLD_OPEN:
        return "warn", "Held open"
    if door.alarms:
        return "bad", "Alarm"
    return ("warn", "Fault") if set(door.faults) - {Fault.DOOR_OFFLINE} else ("good", "Working")


def site_state(status: Mapping[str, Any], doors: Sequence[DoorInfo], observing: bool) -> tuple[str, str, str, str]:
    """A tone, an icon, a headline and a sentence."""
    if status["mode"] == Mode.LOCKDOWN:
        if unconfirmed := [door.name for door in doors if lacks_lockdown(door)]:
            return "bad", "locked", "Lockdown", f"People may still get in at {some_of(unconfirmed)}."
        return "bad", "locked", "Lockdown", "Nobody is let in until an admin ends it."
    states = {door.name: door_state(door) for door in doors}
    troubled = [f"{name} ({text.lower()})" for name, (tone, text) in states.items() if tone in ("warn", "bad")]
    if len(doors) == 1 and doors[0].mode == Mode.HOLD_OPEN:
        return "warn", "unlocked", "Held open", "Anyone can walk in."
    if troubled or status["faults"]:
        where = f"See {some_of(troubled)}." if len(doors) > 1 and troubled else "See what is wrong below."
        return "warn", "warning", "Needs attention", where
    if observing:
        return "warn", "eye", "Only observing", "People are checked and logged, but no door is opened."
    if not status["people"]:
        return "good", "tick", "Working normally", "Nobody is enrolled yet."
    return "good", "tick", "Working normally", f"{count(status['people'], 'person is', 'people are')} enrolled."


def lacks_lockdown(door: DoorInfo) -> bool:
    return door.mode != Mode.LOCKDOWN and not door.has_confirmed("mode")


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def some_of(names: Sequence[str], most: int = 4) -> str:
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def moment(when: date | str, zone: tzinfo | None = None) -> str:
    """A day or a time, as it is or in ISO form: "4 Jan 2027, 17:30"."""
    if isinstance(when, str):
        when = datetime.fromisoformat(when) if len(when) > len("2027-01-04") else date.fromisoformat(when)
    if isinstance(when, datetime) and when.tzinfo:
        when = when.astimezone(zone)
    return f"{when.day} {when:%b %Y}" + (f", {when:%H:%M}" if isinstance(when, datetime) else "")


def period(first: date | None, last: date | None) -> str:
    ends = [f"{word} {moment(when)}" for word, when in (("from", first), ("until", last)) if when]
    return " ".join(ends) or "with no end"


def duration(seconds: float) -> str:
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return " ".join([count(hours, "hour")] * bool(hours) + [count(minutes, "minute")] * bool(minutes or not hours))


def ago(seconds: float) -> str:
    return "just now" if seconds < 60 else f"{count(int(seconds // 60), 'minute')} ago"


def credentials(entries: Sequence[str] | None) -> str:
    """The entries "face+badge" and "badge+pin" read as "face and badge, or badge and PIN"."""
    kinds = {"face": "face", "badge": "badge", "pass": "pass", "pin": "PIN"}
    ranks = sorted(sorted(map(list(kinds).index, entry.split("+"))) for entry in entries or ("face", "badge", "pass"))
    *others, last = (" and ".join([*kinds.values()][rank] for rank in entry) for entry in ranks)
    joint = ", or " if any(len(entry) > 1 for entry in ranks) else " or "
    return joint.join(filter(None, [", ".join(others), last]))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def spaced(class_name: str) -> str:
    """Gives "New Zealand" for "NewZealand"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", class_name)
