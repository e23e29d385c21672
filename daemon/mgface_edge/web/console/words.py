"""The stable codes in an office manager's words. A code that is not listed is shown as it is, without underscores."""

import re

from mgface_edge.errors import UserError

CODES = {
    "granted": "Let in",
    "unknown": "Not recognised",
    "ambiguous": "Too like two people",
    "unclear_face": "Face unclear",
    "too_small": "Too far away",
    "clipped": "Face cut off",
    "covered": "Eyes covered",
    "spoof": "Looked like a photo or a screen",
    "stale_frame": "Recognised too slowly",
    "outside_schedule": "Outside their hours",
    "observe_only": "Only observing",
    "mode_lockdown": "Lockdown begun",
    "mode_normal": "Back to normal",
    "mode_hold_open": "Held open",
    "let_in": "Let in by an admin",
}
UNOPENED = {
    "lockdown": ("the door is in lockdown", "End the lockdown first."),
    "observe_only": ("this door is only observing", "Set rules.observe_only = false first."),
    "broker_offline": ("the MQTT broker can't be reached", "See Health."),
    "relay_failed": ("its relay can't be driven", "See Health."),
    "too_late": ("the broker answered too slowly", "Try again."),
}
# Remedies that are worded for the command line.
_REWORDED = {
    r"run it again with --confirm": "confirm it below",
    r"Give a different person an id of their own, [^.]*": "Give a different person a staff id of their own",
    r"Give their id in a roster .*": "Give their staff id, or add the photo on their own page.",
    r"Give the consent date .*": "Fill in the consent date.",
    r"Check the file's name, or rename them with `[^`]*`": "Check the name",
    r"`mgface-edge people list` shows": "People shows",
    r"`mgface-edge people show` lists them": "Reload the page",
    r" For a whole roster.*": "",
    r"--(since|until)": r"\1",
}


def label(code: str) -> str:
    return CODES.get(code) or code.replace("_", " ").capitalize()


def advice(error: UserError) -> str:
    text = str(error)
    for pattern, replacement in _REWORDED.items():
        text = re.sub(pattern, replacement, text)
    return text
