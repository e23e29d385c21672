"""One door in the list of a site's doors. Every command may import this, so it loads nothing heavy."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

CONFIRM_SECONDS = 4.0
"""How long a command that revokes waits for the doors."""
Awaited = Literal["people", "mode"]


@dataclass(frozen=True)
class DoorInfo:
    """None is for what is not known."""

    name: str
    state: Literal["online", "offline", "invited"]
    is_local: bool = False
    locks_site: bool = False
    """It is the owner's own door, whose lockdown is the whole site's."""
    needs_upgrade: bool = False
    """It runs a release that takes no commands."""
    mode: str | None = None
    held_seconds: float = 0
    faults: tuple[str, ...] = ()
    alarms: tuple[str, ...] = ()
    """Those that are active."""
    is_open: bool | None = None
    bell_seconds_ago: float | None = None
    people: int | None = None
    changes_behind: int | None = None
    last_heard: datetime | None = None
    """For a door that is offline."""
    has_policy: bool = False
    """It has confirmed the owner's newest rules and lockdown."""

    def has_confirmed(self, awaited: Awaited) -> bool:
        """A door that has not joined lets nobody in, so it has nothing to confirm."""
        has_people = self.state == "online" and self.changes_behind == 0
        return self.state == "invited" or (self.has_policy if awaited == "mode" else has_people)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"last_heard": self.last_heard and self.last_heard.isoformat(timespec="seconds")}

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "DoorInfo":
        typed: dict[str, Any] = {name: tuple(fields[name]) for name in ("faults", "alarms")}
        typed["last_heard"] = fields["last_heard"] and datetime.fromisoformat(fields["last_heard"])
        return DoorInfo(**fields | typed)
