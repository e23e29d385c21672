"""What an admin has told the door to do for everybody."""

from enum import StrEnum


class Mode(StrEnum):
    NORMAL = "normal"
    LOCKDOWN = "lockdown"
    HOLD_OPEN = "hold_open"
