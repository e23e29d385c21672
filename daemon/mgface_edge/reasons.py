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


# What the person in front of the camera can do about a poor picture.
ADVICE = {
    Reason.NO_FACE: "show your face to the camera",
    Reason.UNCLEAR_FACE: "face the camera in better light",
    Reason.TOO_SMALL: "come closer",
    Reason.CLIPPED: "move to the middle of the picture",
    Reason.BLURRED: "hold still",
    Reason.TURNED_AWAY: "look at the camera",
    Reason.COVERED: "uncover your eyes",
}
