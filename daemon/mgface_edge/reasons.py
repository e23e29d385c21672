"""The stable codes that say why a door did or did not open."""

from enum import StrEnum


class Reason(StrEnum):
    GRANTED = "granted"

    NO_FACE = "no_face"
    UNCLEAR_FACE = "unclear_face"
    TOO_SMALL = "too_small"
    CLIPPED = "clipped"
    BLURRED = "blurred"
    TURNED_AWAY = "turned_away"
    COVERED = "covered"

    NOBODY_ENROLLED = "nobody_enrolled"
    UNCALIBRATED = "uncalibrated"
    UNKNOWN = "unknown"
    AMBIGUOUS = "ambiguous"

    SPOOF = "spoof"
    TOO_MANY_SPOOFS = "too_many_spoofs"
    LEFT_TOO_SOON = "left_too_soon"
    STALE_FRAME = "stale_frame"
    PROMPT_UNANSWERED = "prompt_unanswered"
    TOO_MANY_PROMPTS = "too_many_prompts"
    ONE_AT_A_TIME = "one_at_a_time"

    UNKNOWN_BADGE = "unknown_badge"
    UNKNOWN_PASS = "unknown_pass"
    PASS_NOT_VALID = "pass_not_valid"
    PASS_USED = "pass_used"
    WRONG_PIN = "wrong_pin"
    TOO_MANY_PINS = "too_many_pins"
    SECOND_FACTOR_MISSING = "second_factor_missing"
    CREDENTIAL_NOT_ACCEPTED = "credential_not_accepted"
    NO_CARD_NUMBER = "no_card_number"

    LOCKDOWN = "lockdown"
    ROSTER_STALE = "roster_stale"
    SUSPENDED = "suspended"
    CLOCK_WRONG = "clock_wrong"
    NOT_YET_VALID = "not_yet_valid"
    EXPIRED = "expired"
    GROUP_NOT_ALLOWED = "group_not_allowed"
    OUTSIDE_SCHEDULE = "outside_schedule"
    HOLIDAY = "holiday"
    MASK_REQUIRED = "mask_required"
    MASK_FORBIDDEN = "mask_forbidden"
    OBSERVE_ONLY = "observe_only"


# What the person in front of the camera can do about a poor picture.
ADVICE = {
    Reason.NO_FACE: "show your face to the camera",
    Reason.UNCLEAR_FACE: "face the camera in better light",
    Reason.TOO_SMALL: "come closer",
    Reason.CLIPPED: "move to the middle of the picture",
    Reason.BLURRED: "hold still",
    Reason.TURNED_AWAY: "look at the camera",
    Reason.COVERED: "uncover your eyes",
    Reason.LEFT_TOO_SOON: "look at the camera a moment longer",
    Reason.MASK_REQUIRED: "put on a mask",
    Reason.MASK_FORBIDDEN: "lower your mask",
}
