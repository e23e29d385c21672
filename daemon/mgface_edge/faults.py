"""What the faults in `health` mean, and what to do about each."""

_JOURNAL = "`journalctl -u mgface-edge` says why."

ADVICE = {
    "camera_silent": "The camera gives no picture. Check its cable, and that no other program holds it.",
    "camera_frozen": "The camera repeats one picture. Unplug it and plug it in again.",
    "accelerator_failed": f"The accelerator failed its check, so the CPU does its work. {_JOURNAL}",
    "gallery_unreadable": f"The gallery can't be read, so everyone is refused. {_JOURNAL}",
    "broker_offline": f"The daemon has no broker. {_JOURNAL}",
    "certificate_expiring": "A certificate in mqtt.cert_file or mqtt.ca_file ends within 30 days, or has ended. "
    "Renew it, and restart the daemon.",
    "lock_offline": "`mgface-edge lock` has stopped or lost the broker. Check the board that it runs on.",
    "lock_refused": "The lock refused the last unlock. `mgface-edge log --kind lock` says why.",
    "relay_failed": f"The relay's pin can't be claimed. {_JOURNAL}",
    "roster_missing": "This door has no roster yet. Start the owner's daemon, and check that both use one broker.",
    "roster_stale": "This door can't get the owner's newest roster. Check the owner, its journal and the broker.",
    "owner_silent": "The door works on the roster that it has. Check the roster's owner and the broker.",
    "door_removed": "The roster's owner has removed this door. "
    "Invite it again there, or make it a single door: see docs/doors.md.",
    "sync_failed": f"The roster can't be kept in step. {_JOURNAL}",
    "screen_port_busy": "Another program holds the screen's port. Stop it, or change screen.port.",
    "console_port_busy": "Another program holds the console's port. Stop it, or change console.port.",
    "clock_wrong": "The clock is in doubt, so people with dates or a schedule are refused. "
    "Let it synchronise, or set it and run `mgface-edge door confirm-clock`.",
    "disk_low": "The disk is nearly full. Free some space, or lower log.max_megabytes.",
    "log_broken": "The log can't be written. Check the disk; if log.db is damaged, move it away.",
    "log_full": "The log drops its oldest entries early. Raise log.max_megabytes.",
    "too_hot": "The board is so hot that it slows down. Fit a heat sink or a fan, and keep it out of the sun.",
    "under_voltage": "The board gets too little power. Use its maker's supply, and give the lock another.",
    "home_unwritable": "The daemon can't write its files. If `sudo mgface-edge doctor` does not mend their owner, "
    "the card has turned read-only: replace it.",
}


def advice_for(fault: str) -> str:
    return ADVICE.get(fault, f"The daemon reports {fault}. {_JOURNAL}")
