"""What the owner knows of its site: its keys, its doors and the policy that it last gave them."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field

from mgface_edge.errors import UserError
from mgface_edge.files import file_lock
from mgface_edge.replication.checkpoints import SiteRevocations
from mgface_edge.replication.envelope import fingerprint, new_key, verifying_key
from mgface_edge.replication.messages import PROTOCOL, Key, Policy, Record, Version, topic_of
from mgface_edge.replication.places import REGISTRY_FILE, REGISTRY_LOCK
from mgface_edge.replication.saved import Saved


class DoorRegistration(Record):
    """One door's name. It is invited, then held. With no invitation it is removed, and stays listed to be told so."""

    secret: Key | None = None
    expires: int = 0
    holder: Key | None = None
    recovered_invitation: str | None = None
    """For a door that joined after the owner's backup was made, whose secret is lost."""

    @property
    def invitation(self) -> str | None:
        return fingerprint(self.secret) if self.secret else self.recovered_invitation

    @property
    def is_open(self) -> bool:
        return self.secret is not None and self.holder is None and time.time() < self.expires

    @property
    def has_expired(self) -> bool:
        return self.secret is not None and self.holder is None and not self.is_open


class Registry(Saved):
    FILE: ClassVar[str] = REGISTRY_FILE
    IF_DAMAGED: ClassVar[str] = "Move it away, then run `mgface-edge restore`, or invite every door again."

    broker: str
    signing_key: Key
    private_key: Key
    owner_key: Key
    site_keys: tuple[Key, ...] = Field(alias="roster_keys")
    """The last seals all that is new. A page that has not changed stays under an earlier one."""
    gallery_id: str
    epoch: int = Field(alias="era")
    protocol: int = 1
    """That of this epoch's pages."""
    policy_revision: int = Field(0, alias="edition")
    policy: Policy = Policy()
    doors: dict[str, DoorRegistration] = Field({}, alias="seats")
    revocations: SiteRevocations = SiteRevocations()
    to_hand_back: frozenset[str] = frozenset()
    """The doors that may hold revocations which this owner has lost."""

    @classmethod
    def create(cls, broker: str, gallery_id: str) -> Self:
        signing_key = new_key()
        return cls(
            broker=broker,
            signing_key=signing_key,
            owner_key=verifying_key(signing_key),
            private_key=new_key(),
            site_keys=(new_key(),),
            gallery_id=gallery_id,
            epoch=1,
            protocol=PROTOCOL,
        )

    @classmethod
    def require(cls, home: Path) -> Self:
        if registry := cls.load(home):
            return registry
        raise UserError(f"{home} is not the owner of other doors", "Run this where `mgface-edge doors invite` was run.")

    @property
    def holders(self) -> dict[str, str]:
        """The public key of each door that has joined."""
        return {name: door.holder for name, door in self.doors.items() if door.holder}

    def version(self, revision: int) -> Version:
        return Version(self.epoch, self.policy_revision, revision)

    def topic(self, *leaf: str | int) -> str:
        return topic_of(self.owner_key, *leaf)

    def with_door(self, name: str, door: DoorRegistration) -> Self:
        return self.replace(doors=self.doors | {name: door})

    def with_revocations(self, more: SiteRevocations) -> Self:
        merged = self.revocations.merged(more)
        doors = {
            name: DoorRegistration() if door.invitation in merged.removed else door for name, door in self.doors.items()
        }
        return self.replace(revocations=merged, doors=doors)

    def with_policy(self, policy: Policy, lockdown_id: str) -> Self:
        """`lockdown_id` names the lockdown if this begins one."""
        in_force = self.revocations.lockdowns
        change = (
            SiteRevocations(lockdowns=in_force or {lockdown_id}) if policy.lockdown else SiteRevocations(ended=in_force)
        )
        return self.replace(policy=policy, revocations=self.revocations.merged(change))

    def in_epoch(self, epoch: int, gallery_id: str, key: str) -> Self:
        return self.replace(
            epoch=epoch,
            gallery_id=gallery_id,
            site_keys=(key,),
            protocol=PROTOCOL,
            to_hand_back=frozenset(self.holders),
        )


Amendment = Callable[[Registry], Registry]


def amend(home: Path, *changes: Amendment) -> Registry:
    """Commands and the daemon both change the registry, so the changes are made to the newest, under a lock."""
    with file_lock(home / REGISTRY_LOCK, wait=True):
        before = Registry.require(home)
        after = _amended(before, changes)
        return before if after == before else after.save(home)


def _amended(registry: Registry, changes: tuple[Amendment, ...]) -> Registry:
    for change in changes:
        if (changed := change(registry)) != registry:
            registry = changed.replace(policy_revision=changed.policy_revision + 1)
    return registry


class LiveRegistry:
    """The registry of a running owner. A change that can't be saved holds in memory: a lockdown must not wait."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self.unsaved: tuple[Amendment, ...] = ()
        self.current = Registry.require(home)

    def refresh(self) -> None:
        if self.unsaved:
            with suppress(UserError):
                amend(self._home, *self.unsaved)
                self.unsaved = ()
        self.current = _amended(Registry.require(self._home), self.unsaved)

    def amend(self, change: Amendment) -> None:
        """`change` may be called many times, and must do the same each time."""
        if change(self.current) != self.current:
            self.unsaved += (change,)
            self.refresh()
