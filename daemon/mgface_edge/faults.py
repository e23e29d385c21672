"""The faults in `health`: what each means for the door, and the installer's remedy."""

from enum import StrEnum
from typing import Self

_JOURNAL = "`journalctl -u mgface-edge` says why."
_NOBODY = "Nobody can get in."
_NO_FACES = "Nobody can get in by face."
_WORKS = "The door still works."


class Fault(StrEnum):
    effect: str
    remedy: str

    def __new__(cls, code: str, effect: str, remedy: str) -> Self:
        fault = str.__new__(cls, code)
        fault._value_, fault.effect, fault.remedy = code, effect, remedy
        return fault

    CAMERA_SILENT = (
        "camera_silent",
        _NO_FACES,
        "The camera gives no picture. Check its cable, and that no other program holds it.",
    )
    CAMERA_FROZEN = "camera_frozen", _NO_FACES, "The camera repeats one picture. Unplug it and plug it in again."
    ACCELERATOR_FAILED = (
        "accelerator_failed",
        _WORKS,
        f"The accelerator failed its check, so the CPU does its work. {_JOURNAL}",
    )
    GALLERY_UNREADABLE = "gallery_unreadable", _NOBODY, f"The gallery can't be read, so everyone is refused. {_JOURNAL}"
    BROKER_OFFLINE = "broker_offline", "A lock on the network can't be opened.", f"The daemon has no broker. {_JOURNAL}"
    CERTIFICATE_EXPIRING = (
        "certificate_expiring",
        "The door stops working when its certificate ends.",
        "A certificate in mqtt.cert_file or mqtt.ca_file ends within 30 days, or has ended. "
        "Renew it, and restart the daemon.",
    )
    LOCK_OFFLINE = (
        "lock_offline",
        _NOBODY,
        "`mgface-edge lock` has stopped or lost the broker. Check the board that it runs on.",
    )
    LOCK_REFUSED = (
        "lock_refused",
        "The door did not open the last time.",
        "The lock refused the last unlock. `mgface-edge log --kind lock` says why.",
    )
    RELAY_FAILED = "relay_failed", _NOBODY, f"The relay's pin can't be claimed. {_JOURNAL}"
    READER_OFFLINE = (
        "reader_offline",
        "Badges and PINs don't work at this door.",
        "A reader does not answer. Check its cable, power, address and key; `mgface-edge doctor` names it.",
    )
    READER_NOISE = (
        "reader_noise",
        "A badge may need a second try.",
        "A reader's data arrives damaged. Check its card format, cable, shield and ground.",
    )
    PANEL_OFFLINE = (
        "panel_offline",
        "The building's panel does not hear who is at the door.",
        "The panel does not poll this door. Check the cable, and the address, speed and key at both ends.",
    )
    ROSTER_MISSING = (
        "roster_missing",
        _NOBODY,
        "This door has no copy of the site's people yet. Start the owner's daemon, and check that both use one broker.",
    )
    ROSTER_STALE = (
        "roster_stale",
        _NOBODY,
        "This door can't get the owner's newest people and rules. Check the owner, its journal and the broker.",
    )
    OWNER_SILENT = (
        "owner_silent",
        "The door works, but hears of no changes.",
        "The door works on the people and rules that it has. Check the owner and the broker.",
    )
    DOOR_REMOVED = (
        "door_removed",
        _NOBODY,
        "The owner has removed this door. Invite it again there, or make it a single door: see docs/operate/doors.md.",
    )
    DOOR_OFFLINE = (
        "door_offline",
        "Another door is not heard from, and hears of no changes.",
        "`mgface-edge doors list` names it. Check its power and its network.",
    )
    SYNC_FAILED = "sync_failed", "Changes don't pass between the doors.", f"The doors can't be kept in step. {_JOURNAL}"
    SCREEN_PORT_BUSY = (
        "screen_port_busy",
        "The door works, but its screen is blank.",
        "Another program holds the screen's port. Stop it, or change screen.port.",
    )
    CONSOLE_PORT_BUSY = (
        "console_port_busy",
        _WORKS,
        "Another program holds the console's port. Stop it, or change console.port.",
    )
    SCREEN_FAILED = "screen_failed", "The door works, but its screen is blank.", f"The screen is down. {_JOURNAL}"
    CONSOLE_FAILED = "console_failed", _WORKS, f"The console is down. {_JOURNAL}"
    CLOCK_WRONG = (
        "clock_wrong",
        "People with dates or set hours can't get in.",
        "The clock is in doubt, so people with dates or a schedule are refused. "
        "Let it synchronise, or set it and run `mgface-edge door confirm-clock`.",
    )
    DISK_LOW = "disk_low", _WORKS, "The disk is nearly full. Free some space, or lower log.max_megabytes."
    LOG_BROKEN = (
        "log_broken",
        "The door works, but who comes in is not recorded.",
        "The log can't be written. Check the disk; if log.db is damaged, move it away.",
    )
    LOG_FULL = "log_full", _WORKS, "The log drops its oldest entries early. Raise log.max_megabytes."
    TOO_HOT = (
        "too_hot",
        "The door may be slow.",
        "The board is so hot that it slows down. Fit a heat sink or a fan, and keep it out of the sun.",
    )
    UNDER_VOLTAGE = (
        "under_voltage",
        "The door may be slow, or restart.",
        "The board gets too little power. Use its maker's supply, and give the lock another.",
    )
    HOME_UNWRITABLE = (
        "home_unwritable",
        "The door works, but changes can't be saved.",
        "The daemon can't write its files. If `sudo mgface-edge doctor` does not mend their owner, "
        "the card has turned read-only: replace it.",
    )
    RECORD_DAMAGED = (
        "record_damaged",
        "One or more people can't get in.",
        "A person's record is damaged, and set aside. `mgface-edge doctor` names them: enrol them again, or restore.",
    )
    BACKUP_FAILED = "backup_failed", "The door works, but has no recent backup.", f"The backup failed. {_JOURNAL}"
    ALERTS_FAILED = (
        "alerts_failed",
        "The door works, but its alerts may reach nobody.",
        "An alert can't be delivered, and is tried again. `mgface-edge alerts test` says why.",
    )
    CAMERA_MOVED = (
        "camera_moved",
        "Everyone is asked to turn their head.",
        "The camera's view has changed. Uncover it or aim it again; "
        "if the new view is right, run `mgface-edge door confirm-view`.",
    )
    TASK_FAILED = (
        "task_failed",
        "A part of the door, such as an alarm, may not be working.",
        f"A background task failed and was started again; `failed_tasks` in health names it. {_JOURNAL}",
    )


_BY_CODE = {fault.value: fault for fault in Fault}


def advice_for(code: str) -> str:
    """A code may come from a door that runs another version."""
    return _BY_CODE[code].remedy if code in _BY_CODE else f"The daemon reports {code}. {_JOURNAL}"


def effect_of(code: str) -> str:
    return _BY_CODE[code].effect if code in _BY_CODE else "The door reports a fault."
