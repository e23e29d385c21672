"""Chooses the screen's one message. Pure: the state and the time are passed in."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from mgface_edge.events import Mode
from mgface_edge.face.authenticator import NearestFace
from mgface_edge.faults import Fault
from mgface_edge.people.enrolment.prompts import HINTS, PROMPTS
from mgface_edge.reasons import Reason
from mgface_edge.web.kiosk_state import FrameSnapshot, Result

Tone = Literal["idle", "hint", "go", "stop", "offline"]

SILENT_LOOP_SECONDS = 2.0
WELCOME_SECONDS = (2.0, 5.0)
"""A welcome lasts as long as the lock's pulse, within these bounds."""
NOT_RECOGNISED = (Reason.UNKNOWN, Reason.AMBIGUOUS, Reason.UNCLEAR_FACE)
BLIND = frozenset({Fault.CAMERA_SILENT, Fault.CAMERA_FROZEN})
_NO_PEOPLE = {Fault.GALLERY_UNREADABLE, Fault.ROSTER_MISSING, Fault.ROSTER_STALE, Fault.DOOR_REMOVED}
_DOWN = BLIND | _NO_PEOPLE | {Fault.BROKER_OFFLINE, Fault.LOCK_OFFLINE, Fault.RELAY_FAILED, Fault.PANEL_OFFLINE}

# By the key of each text: its tone, and its icon, so that colour is never the only sign.
STYLES: dict[str, tuple[Tone, str]] = {
    "idle": ("idle", "face"),
    "press_button": ("idle", "button"),
    "checking": ("idle", "wait"),
    "come_again": ("idle", "again"),
    "try_again": ("idle", "again"),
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
    "turn_left": ("hint", "left"),
    "turn_right": ("hint", "right"),
    "face_camera": ("hint", "eye"),
    "prompt_unanswered": ("stop", "again"),
    "show_badge": ("hint", "badge"),
    "show_pass": ("hint", "qr"),
    "enter_pin": ("hint", "keypad"),
    "not_accepted": ("stop", "question"),
    "other_credential": ("stop", "badge"),
    "not_recognised": ("stop", "question"),
    "wait": ("stop", "wait"),
    "not_allowed": ("stop", "no-entry"),
    "not_now": ("stop", "clock"),
    "not_opened": ("stop", "warning"),
    "lockdown": ("stop", "locked"),
    "offline": ("offline", "warning"),
}
_BY_REASON: dict[str, str] = {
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
    Reason.LOCKDOWN: "try_again",  # it has ended since
    Reason.LEFT_TOO_SOON: "look_here",
    Reason.PROMPT_UNANSWERED: "prompt_unanswered",
    Reason.TOO_MANY_PROMPTS: "wait",
    Reason.ONE_AT_A_TIME: "stand_alone",
    Reason.UNKNOWN_BADGE: "not_accepted",
    Reason.UNKNOWN_PASS: "not_accepted",
    Reason.WRONG_PIN: "not_accepted",
    Reason.TOO_MANY_PINS: "wait",
    Reason.SECOND_FACTOR_MISSING: "other_credential",
    Reason.CREDENTIAL_NOT_ACCEPTED: "other_credential",
}
_BY_PROMPT = dict(zip(PROMPTS, ("pose_straight", "pose_side", "pose_other_side"), strict=True)) | {
    HINTS[code].capitalize(): key
    for code, key in (*_BY_REASON.items(), ("masked", "lower_mask"), ("two_faces", "stand_alone"))
    if code in HINTS
}


@dataclass(frozen=True)
class Situation:
    snapshot: FrameSnapshot
    latest: Result | None = None
    theirs: Result | None = None
    """The decision about the face in view."""
    asked: str | None = None
    """The code of a prompt that still holds."""
    enrolment_prompt: str | None = None
    mode: str = Mode.NORMAL
    faults: Collection[str] = ()
    pulse_seconds: float = 3
    starts_with: str = "face"
    needs_mask: bool = False


def choose(situation: Situation, now: float) -> str:
    """The key of a text."""
    face, latest, theirs = situation.snapshot.face, situation.latest, situation.theirs
    if situation.mode == Mode.LOCKDOWN:
        return "lockdown"
    if now - situation.snapshot.at > SILENT_LOOP_SECONDS:
        return "offline"
    if situation.enrolment_prompt:
        return _BY_PROMPT.get(situation.enrolment_prompt, "look_here")
    if _DOWN.intersection(situation.faults):
        return "offline"
    if situation.mode == Mode.HOLD_OPEN:
        return "not_opened" if Fault.LOCK_REFUSED in situation.faults else "open"
    if situation.asked:
        return situation.asked if situation.asked in STYLES else "look_here"
    shown_seconds = min(max(situation.pulse_seconds, WELCOME_SECONDS[0]), WELCOME_SECONDS[1])
    if latest and now - latest.at < shown_seconds:
        # A face's result is not shown to the next in line, and its refusal leaves with it.
        without_face = latest.approach_id is None
        if without_face or (latest.unlock and (face is None or face.approach_id == latest.approach_id)):
            return _tell(latest) if latest.unlock else _BY_REASON.get(latest.reason, "not_allowed")
    if face is None or (situation.starts_with != "face" and not (face.wants_in or face.flaw)):
        return {"face": "idle", "button": "press_button", "badge": "show_badge"}[situation.starts_with]
    if theirs and theirs.unlock:
        return "come_again" if theirs.unlock == "sent" else _tell(theirs)
    return _advise(face, theirs.reason if theirs else None, situation.needs_mask)


def _tell(result: Result) -> str:
    sent = "open" if result.by_admin else "welcome"
    return {"sent": sent, "waiting": "checking", "panel_denied": "not_allowed"}.get(result.unlock or "", "not_opened")


def _advise(face: NearestFace, outcome: str | None, needs_mask: bool) -> str:
    if face.refusal is Reason.ONE_AT_A_TIME and not outcome:
        return "stand_alone"
    if face.flaw and not outcome:
        return "checking" if face.flaw is Reason.STALE_FRAME else _BY_REASON.get(face.flaw, "look_here")
    if (outcome or face.refusal) in (*NOT_RECOGNISED, Reason.SPOOF) and face.masked and not needs_mask:
        return "lower_mask"
    if not outcome and face.refusal in NOT_RECOGNISED:  # the next few seconds' pictures still count
        return "not_recognised" if face.answer_is_due else "look_here"
    if not outcome or (outcome == Reason.MASK_FORBIDDEN and not face.masked):
        return "checking"
    return _BY_REASON.get(outcome, "not_allowed")
