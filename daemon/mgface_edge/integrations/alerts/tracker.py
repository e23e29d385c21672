"""Decides when an alert is raised and when it is cleared."""

import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from mgface_edge.faults import Fault, advice_for, effect_of
from mgface_edge.hardware.unlock import timestamp

OFFLINE = Fault.DOOR_OFFLINE.value
_ALARMS = {
    "forced_open": "The door was forced open.",
    "held_open": "The door is being held open.",
    "spoofing": "Someone keeps showing the camera a photo or a screen.",
    "guessing": "Someone keeps trying unknown badges or wrong PINs.",
    "tamper": "The door's case has been opened.",
    "reader_tamper": "A badge reader has been tampered with.",
    "camera_tamper": "The camera has been covered or turned.",
    "fire": "The fire alarm has released the lock.",
}


class Condition(NamedTuple):
    door: str
    kind: Literal["alarm", "fault"]
    code: str

    @property
    def text(self) -> str:
        if self.kind == "alarm":
            return _ALARMS.get(self.code, f"The door raises the alarm {self.code}.")
        if self.code == OFFLINE:
            return "The door is offline, and hears of no changes. Check its power and its network."
        return f"{effect_of(self.code)} {advice_for(self.code)}"


def _now() -> str:
    return timestamp(datetime.now(UTC))


def local_time(time: str) -> str:
    """For people, in the board's time zone."""
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S %Z}"


@dataclass(frozen=True)
class AlertNotice:
    type: Literal["alert.raised", "alert.cleared", "alert.test"]
    door: str
    code: str
    text: str
    time: str = field(default_factory=_now)
    id: str = field(default_factory=lambda: f"msg_{uuid.uuid4().hex}")

    @property
    def title(self) -> str:
        what = self.code.replace("_", " ")
        return f"Cleared at {self.door}: {what}" if self.type == "alert.cleared" else f"Alert at {self.door}: {what}"


def conditions_of(door: str, alarms: Iterable[str], faults: Iterable[str]) -> set[Condition]:
    """Each offline door has an alert of its own, and one misread card wakes nobody."""
    loud = (str(code) for code in faults if code not in (Fault.DOOR_OFFLINE, Fault.READER_NOISE))
    return {*(Condition(door, "alarm", name) for name in alarms), *(Condition(door, "fault", code) for code in loud)}


class AlertTracker:
    """A change must last `delay_seconds`, except a new alarm, so a state that flaps makes no flood."""

    def __init__(self, delay_seconds: float, active: Mapping[Condition, str]) -> None:
        self.active = dict(active)
        """When each was raised."""
        self._delay_seconds = delay_seconds
        self._changed_at: dict[Condition, float] = {}

    def update(self, present: Collection[Condition], now: float) -> Iterator[AlertNotice]:
        """Nothing is known of an offline door, so its other alerts stay as they are."""
        offline = {condition.door for condition in present if condition.code == OFFLINE}
        changed = {one for one in self.active.keys() ^ set(present) if one.door not in offline or one.code == OFFLINE}
        self._changed_at = {condition: self._changed_at.get(condition, now) for condition in sorted(changed)}
        for condition, since in list(self._changed_at.items()):
            is_new = condition not in self.active
            if now - since < self._delay_seconds and not (is_new and condition.kind == "alarm"):
                continue
            del self._changed_at[condition]
            if is_new:
                self.active[condition] = _now()
                yield AlertNotice("alert.raised", condition.door, condition.code, condition.text)
            else:
                text = f"The alert that was raised at {local_time(self.active.pop(condition))} has cleared."
                yield AlertNotice("alert.cleared", condition.door, condition.code, text)
