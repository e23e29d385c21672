"""Chooses the screen's one message. Pure: the state and the time are passed in."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from mgface_edge.events import Mode
from mgface_edge.people.enrolment.prompts import HINTS, PROMPTS
from mgface_edge.reasons import Reason
from mgface_edge.web.kiosk_state import NOT_RECOGNISED, Caller, FrameSnapshot, Opening

Tone = Literal["idle", "hint", "go", "stop", "offline"]

SILENT_LOOP_SECONDS = 2.0
WELCOME_SECONDS = (2.0, 5.0)
"""A welcome lasts as long as the lock's pulse, within these bounds."""
BLIND = frozenset({"camera_silent", "camera_frozen"})
_NO_ROSTER = {"gallery_unreadable", "roster_missing", "roster_stale", "door_removed"}
_DOWN = BLIND | _NO_ROSTER | {"broker_offline", "lock_offline", "relay_failed"}

# By the key of each text: its tone, and its icon, so that colour is never the only sign.
LOOKS: dict[str, tuple[Tone, str]] = {
    "idle": ("idle", "face"),
    "press_button": ("idle", "button"),
    "checking": ("idle", "wait"),
    "come_again": ("idle", "again"),
    "observing": ("idle", "eye"),
    "welcome": ("go", "tick"),
    "open": ("go", "unlocked"),
    "come_closer": ("hint", "closer"),
    "centre": ("hint", "centre"),
    "hold_still": ("hint", "pause"),
    "look_here": ("hint", "eye"),
    "uncover_eyes": ("hint", "eye"),
    "lower_mask": ("hint", "mask-down"),
    "put_on_mask": ("hint", "mask"),
    "pose_straight": ("hint", "camera"),
    "pose_side": ("hint", "camera"),
    "pose_other_side": ("hint", "camera"),
    "stand_alone": ("hint", "people"),
    "not_recognised": ("stop", "question"),
    "wait": ("stop", "wait"),
    "not_allowed": ("stop", "no-entry"),
    "not_now": ("stop", "clock"),
    "not_opened": ("stop", "warning"),
    "lockdown": ("stop", "locked"),
    "offline": ("offline", "warning"),
}
_BY_REASON = {
    Reason.NO_FACE: "look_here",
    Reason.UNCLEAR_FACE: "look_here",
    Reason.TURNED_AWAY: "look_here",
    Reason.TOO_SMALL: "come_closer",
    Reason.CLIPPED: "centre",
    Reason.BLURRED: "hold_still",
    Reason.COVERED: "uncover_eyes",
    Reason.MASK_REQUIRED: "put_on_mask",
    Reason.MASK_FORBIDDEN: "lower_mask",
    Reason.NOBODY_ENROLLED: "not_recognised",
    Reason.UNCALIBRATED: "not_recognised",
    Reason.UNKNOWN: "not_recognised",
    Reason.AMBIGUOUS: "not_recognised",
    Reason.SPOOF: "not_recognised",  # anything else would say that the photo shows a member
    Reason.TOO_MANY_SPOOFS: "wait",
    Reason.STALE_FRAME: "not_opened",
    Reason.ROSTER_STALE: "offline",
    Reason.CLOCK_WRONG: "offline",
    Reason.OUTSIDE_SCHEDULE: "not_now",
    Reason.HOLIDAY: "not_now",
    Reason.OBSERVE_ONLY: "observing",
    Reason.GRANTED: "come_again",
    Reason.LOCKDOWN: "come_again",  # it has ended since
}
_BY_PROMPT = dict(zip(PROMPTS, ("pose_straight", "pose_side", "pose_other_side"), strict=True)) | {
    HINTS[code].capitalize(): key
    for code, key in (*_BY_REASON.items(), ("masked", "lower_mask"), ("two_faces", "stand_alone"))
    if code in HINTS
}


@dataclass(frozen=True)
class Situation:
    glimpse: FrameSnapshot
    opening: Opening | None = None
    prompt: str | None = None
    mode: str = Mode.NORMAL
    faults: Collection[str] = ()
    pulse_seconds: float = 3
    needs_button: bool = False
    needs_mask: bool = False


def choose(situation: Situation, now: float) -> str:
    """The key of a text."""
    caller, opening = situation.glimpse.caller, situation.opening
    if situation.mode == Mode.LOCKDOWN:
        return "lockdown"
    if now - situation.glimpse.at > SILENT_LOOP_SECONDS:
        return "offline"
    if situation.prompt:
        return _BY_PROMPT.get(situation.prompt, "look_here")
    if _DOWN.intersection(situation.faults):
        return "offline"
    failed = "lock_refused" in situation.faults
    if situation.mode == Mode.HOLD_OPEN:
        return "not_opened" if failed else "open"
    if opening:
        fresh = now - opening.at < min(max(situation.pulse_seconds, WELCOME_SECONDS[0]), WELCOME_SECONDS[1])
        theirs = caller is not None and caller.outcome is Reason.GRANTED and caller.person_id == opening.person_id
        if theirs or (fresh and (caller is None or opening.person_id is None)):
            if failed or not opening.opened:
                return "not_opened"
            if fresh:
                return "welcome" if opening.person_id else "open"
    if caller is None or (situation.needs_button and not caller.wants_in and not caller.flaw):
        return "press_button" if situation.needs_button else "idle"
    return _advise(caller, situation.needs_mask)


def _advise(caller: Caller, needs_mask: bool) -> str:
    if caller.flaw and not caller.outcome:
        return "checking" if caller.flaw is Reason.STALE_FRAME else _BY_REASON.get(caller.flaw, "look_here")
    reason = caller.outcome or caller.refusal
    if reason in (*NOT_RECOGNISED, Reason.SPOOF) and caller.masked and not needs_mask:
        return "lower_mask"
    if caller.outcome:
        return _BY_REASON.get(caller.outcome, "not_allowed")
    return _BY_REASON[reason] if reason in (Reason.MASK_REQUIRED, Reason.MASK_FORBIDDEN) else "checking"
