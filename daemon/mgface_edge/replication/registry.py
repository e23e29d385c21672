"""What the owner knows of its site: its keys, its doors and the policy that it last gave them."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Self

from mgface_edge.errors import UserError
from mgface_edge.replication.envelope import fingerprint, new_key, verifying_key
from mgface_edge.replication.messages import Key, Policy, Record, Version
from mgface_edge.replication.places import REGISTRY_FILE, holding
from mgface_edge.replication.saved import Saved


class DoorRegistration(Record):
    """One door's name. It is invited, then held; with no secret it is shut, and stays listed so that it hears so."""

    secret: Key | None = None
    expires: int = 0
    holder: Key | None = None

    @property
    def invitation(self) -> str | None:
        return self.secret and fingerprint(self.secret)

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
    roster_keys: tuple[Key, ...]
    """The last seals all that is new. A page that has not changed stays under an earlier one."""
    gallery_id: str
    era: int
    edition: int = 0
    policy: Policy = Policy()
    seats: dict[str, DoorRegistration] = {}  # noqa: RUF012 - pydantic copies it

    @classmethod
    def found(cls, broker: str, gallery_id: str) -> Self:
        signing_key = new_key()
        return cls(
            broker=broker,
            signing_key=signing_key,
            owner_key=verifying_key(signing_key),
            private_key=new_key(),
            roster_keys=(new_key(),),
            gallery_id=gallery_id,
            era=1,
        )

    @classmethod
    def require(cls, home: Path) -> Self:
        if registry := cls.load(home):
            return registry
        raise UserError(f"{home} owns no roster with other doors", "Run this where `mgface-edge doors invite` was run.")

    def order(self, revision: int) -> Version:
        return Version(self.era, self.edition, revision)

    def with_seat(self, door: str, seat: DoorRegistration) -> Self:
        return self.replace(seats=self.seats | {door: seat})

    def in_new_era(self, gallery_id: str, later_than: int = 0) -> Self:
        """By the clock if it can, so that two restores of one backup do not begin the same era."""
        era = max(self.era + 1, later_than + 1, int(time.time()))
        return self.replace(gallery_id=gallery_id, era=era, roster_keys=(new_key(),))


def amend(home: Path, change: Callable[[Registry], Registry]) -> Registry:
    """Commands and the daemon both change the registry, so `change` is given the newest, under a lock."""
    with holding(home, "doors", wait=True):
        before = Registry.require(home)
        after = change(before)
        return before if after == before else after.replace(edition=before.edition + 1).save(home)
