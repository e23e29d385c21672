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
FAULTS = {
    "broker_offline": "The MQTT broker can't be reached. Check the network, and that the broker is running.",
    "lock_offline": "The lock's controller has stopped or lost the network. Check its power and its cable.",
    "lock_refused": "The lock refused the last unlock. The log says why, under Lock.",
    "relay_failed": "The lock's relay can't be driven. The daemon's journal says why.",
    "camera_silent": "The camera gives no picture. Check its cable.",
    "camera_frozen": "The camera's picture has frozen. Check its cable.",
    "gallery_unreadable": "The list of people can't be read, so nobody is let in. The daemon's journal says why.",
    "clock_wrong": "The clock is in doubt, so people with dates or hours are refused. Let it synchronise, or set it.",
    "log_broken": "The log can't be written. Check the disk.",
    "log_full": "The log is full, so old entries go early. Raise log.max_megabytes.",
    "disk_low": "The disk is nearly full. Free some space.",
    "too_hot": "The board is too hot, and slows down. Give it air or a heat sink.",
    "screen_port_busy": "Another program holds the screen's port. Stop it, or change screen.port.",
    "screen_failed": "The screen's page has failed. The daemon's journal says why.",
    "console_failed": "A page of this console has failed. The daemon's journal says why.",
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
