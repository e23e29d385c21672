"""Log entries in an office manager's words, for the console and its export."""

from collections.abc import Mapping
from typing import Any

from mgface_edge.audit.entries import Entry
from mgface_edge.reasons import Reason

LABELS = {
    "granted": "Let in",
    "unknown": "Not recognised",
    "ambiguous": "Too like two people",
    "unclear_face": "Face unclear",
    "too_small": "Too far away",
    "clipped": "Face cut off",
    "covered": "Eyes covered",
    "spoof": "Looked like a photo or a screen",
    "stale_frame": "Recognised too slowly",
    "prompt_unanswered": "Did not follow the prompt",
    "one_at_a_time": "More than one person",
    "wrong_pin": "Wrong PIN",
    "too_many_pins": "Too many wrong PINs",
    "outside_schedule": "Outside their hours",
    "observe_only": "Only observing",
    "mode_lockdown": "Lockdown begun",
    "mode_normal": "Back to normal",
    "mode_hold_open": "Held open",
    "let_in": "Let in by an admin",
    "unlock": "Unlocked by an admin",
    "bell_rang": "The bell rang",
    "exit_requested": "Exit button pressed",
    "pin_set": "PIN set",
    "pin_removed": "PIN removed",
    "look_removed": "Picture removed",
    "broker_offline": "The lock could not be reached",
    "too_late": "The unlock came too late",
    "no_answer": "The lock did not answer",
    "no_lock": "No lock is set up",
    "bad_signature": "The lock does not trust this door's key",
    "pulsed": "Opened",
}
_PLAIN_CODES = """
    admin_removed admin_set alerts_tested backup_made backup_restored badge_added badge_revoked camera_tamper
    camera_used camera_viewed clock_confirmed command_ignored door_invited door_joined door_removed enrolment_refused
    expired face_erased fire forced_open guessing held_open input_fault log_exported malformed nightly_backups_stopped
    other_door panel_key_shown panel_paired pass_made pass_withdrawn password_changed person_enrolled person_erased
    person_exported person_purged person_recovered person_resumed person_suspended person_updated reader_key_installed
    reader_tamper relay_failed repeated retained revocation_recovered rules_moved rules_reloaded rules_saved
    shortlist_shown sign_in_failed signed_in signed_out site_joined spoofing stick_enrolled stick_key_paired
    stick_key_unpaired stick_refused stick_signed tamper test_unlock token_added token_removed unknown_challenge
    view_confirmed webhook_secrets_shown
"""
CODES = frozenset([*Reason, *LABELS, *_PLAIN_CODES.split()])
"""Reasons that a search may ask for even if no entry has them."""
_SHOWN_ELSEWHERE = ("id", "unlock", "lock", "door", "active")


def label(code: str) -> str:
    return LABELS.get(code) or code.replace("_", " ").capitalize()


def failure_of(details: Mapping[str, Any]) -> str:
    """Why a `not_opened` entry's door stayed locked."""
    return str(details["lock" if details["unlock"] == "sent" else "unlock"])


def describe(entry: Entry) -> tuple[str, str, str]:
    """What happened; its tone, which is good, bad, warn or empty; and the details."""
    what, tone = label(entry.reason), ""
    if entry.outcome == "not_opened":
        what, tone = f"Not opened: {_in_sentence(label(failure_of(entry.details)))}", "bad"
    elif entry.outcome:
        tone = "good" if entry.outcome == "let_in" else "bad"
    elif entry.kind == "alarm":
        ended = entry.details.get("active") is False
        what, tone = f"Alarm{' ended' if ended else ''}: {_in_sentence(what)}", "" if ended else "warn"
    elif entry.kind == "lock" and entry.reason not in ("bell_rang", "exit_requested"):
        what = f"Lock: {_in_sentence(what)}"
    return what, tone, " ".join(f"{note}." for note in _notes(entry))


def _notes(entry: Entry) -> list[str]:
    if entry.kind == "decision":
        kinds = [str(kind).replace("pin", "PIN") for kind in entry.details.get("credentials") or ()]
        shown = [f"With {' and '.join(kinds)}"] if kinds and kinds != ["face"] else []
        return shown + ["Masked"] * bool(entry.details.get("masked"))
    return [
        f"{label(key)}: {_listed(value)}"
        for key, value in entry.details.items()
        if key not in _SHOWN_ELSEWHERE and value not in (None, [], {})
    ]


def _listed(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{amount} {name}" for name, amount in value.items()]
    return ", ".join(str(item).replace("_", " ") for item in value) if isinstance(value, list) else str(value)


def _in_sentence(text: str) -> str:
    return text[:1].lower() + text[1:]
