"""What a joined door knows of its site."""

from typing import ClassVar

from pydantic import AwareDatetime, Field

from mgface_edge.people.store import JOINED_FILE
from mgface_edge.replication.checkpoints import SiteRevocations, open_checkpoint
from mgface_edge.replication.messages import Head, Key, Policy
from mgface_edge.replication.saved import Saved
from mgface_edge.replication.token import Introduction


class Membership(Introduction, Saved):
    FILE: ClassVar[str] = JOINED_FILE
    IF_DAMAGED: ClassVar[str] = "Move it away, remove this door on the owner, and invite it again."

    private_key: Key
    site_keys: tuple[Key, ...] = Field((), alias="roster_keys")
    """Empty until the owner has let this door in."""
    removed: bool = Field(False, alias="shut_out")
    head: Head | None = None
    checkpoints: tuple[str, ...] = ()
    """The head's, and any earlier one with a lockdown or a removal that the owner seems to have lost."""
    current_at: AwareDatetime | None = None
    """When the copy was last known to be the owner's newest."""

    @property
    def policy(self) -> Policy | None:
        """The owner's newest. A lockdown lasts until an owner that knew of it has ended it."""
        if not self.head:
            return None
        policy = self.head.full_policy or self.head.policy
        heard = (open_checkpoint(self.owner_key, signed).revocations for signed in self.checkpoints)
        lost = self.head.checkpoint and not policy.lockdown and SiteRevocations().merged(*heard).lockdowns
        return policy.replace(lockdown=True) if lost else policy
