"""What a joined door knows of its site."""

from typing import ClassVar

from pydantic import AwareDatetime

from mgface_edge.people.store import JOINED_FILE
from mgface_edge.replication.messages import Head, Key
from mgface_edge.replication.saved import Saved
from mgface_edge.replication.token import Introduction


class Membership(Introduction, Saved):
    FILE: ClassVar[str] = JOINED_FILE
    IF_DAMAGED: ClassVar[str] = "Move it away, remove this door on the owner, and invite it again."

    private_key: Key
    roster_keys: tuple[Key, ...] = ()
    """Empty until the owner has let this door in."""
    shut_out: bool = False
    head: Head | None = None
    current_at: AwareDatetime | None = None
    """When the roster was last known to be the owner's newest."""
