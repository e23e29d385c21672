"""What an admin does on the roster's owner. Each works whether or not its daemon is running."""

import time
from collections.abc import Callable
from pathlib import Path

from mgface_edge.access.settings import RulesSettings
from mgface_edge.audit.entries import record_admin
from mgface_edge.errors import UsageError, UserError
from mgface_edge.hardware.settings import MqttSettings
from mgface_edge.people.person import printable
from mgface_edge.people.store import Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.envelope import new_key, public_key
from mgface_edge.replication.owner import Owner
from mgface_edge.replication.places import holding, is_owner
from mgface_edge.replication.registry import DoorRegistration, Registry, amend
from mgface_edge.replication.token import Token

MAX_DOORS = 1000


def invite(home: Path, door: str, broker: str, hours: float, own_name: str) -> Token:
    """The first invitation makes this home the owner. A new one for the same door ends the last."""
    if Store(home).is_copy:
        raise UserError("This door has joined another's roster", "Invite doors on the roster's owner.")
    if door == own_name:
        raise UsageError(
            f"This door is itself called {door}",
            "Give the new door another name, or set door.name in this one's config.",
        )
    with holding(home, "doors", wait=True), Store(home).writing() as gallery:
        if not is_owner(home):
            Registry.found(broker, gallery.gallery_id).save(home)
    secret, expires = new_key(), int(time.time() + hours * 3600)

    def add(registry: Registry) -> Registry:
        joined = {name for name, seat in registry.seats.items() if seat.holder}
        if door in joined:
            raise UserError(
                f"{door} has joined already", f"To replace it, first run `mgface-edge doors remove {door}`."
            )
        if sum(seat.secret is not None for seat in registry.seats.values()) >= MAX_DOORS:
            raise UserError(f"A roster can have {MAX_DOORS} doors", "Remove one first.")
        # Once a door relies on this broker, a slip in a later invitation must not take the owner away from it.
        return registry.with_seat(door, DoorRegistration(secret=secret, expires=expires)).replace(
            broker=registry.broker if joined else broker
        )

    registry = amend(home, add)
    record_admin(home, "door_invited", door=door)
    return Token(
        door=door,
        broker=broker,
        owner_key=registry.owner_key,
        owner_public_key=public_key(registry.private_key),
        secret=secret,
        floor=registry.order(0),
        expires=expires,
    )


def remove(home: Path, door: str) -> None:
    """It can read nothing that is published from now on."""

    def shut(registry: Registry) -> Registry:
        if not registry.seats.get(door, DoorRegistration()).secret:
            raise UserError(f"No door is called {printable(door):.40}", "`mgface-edge doors list` shows them.")
        return registry.with_seat(door, DoorRegistration()).replace(roster_keys=(*registry.roster_keys, new_key()))

    Registry.require(home)
    amend(home, shut)
    record_admin(home, "door_removed", door=door)


def offer_rules(home: Path, rules: RulesSettings, max_stale_hours: float | None) -> None:
    """So that doors can work before the owner's daemon has ever run. Rules that the site has already stay."""

    def fill(registry: Registry) -> Registry:
        policy = registry.policy
        return (
            registry
            if policy.rules
            else registry.replace(policy=policy.replace(rules=rules, max_stale_hours=max_stale_hours))
        )

    amend(home, fill)


def stand_in(home: Path, mqtt: MqttSettings, locked_down: Callable[[], bool], listen_seconds: float = 0) -> None:
    """Do the daemon's work for a moment, unless it is running: publish all that is new, and hear the doors."""
    with holding(home, "stand-in", wait=True), holding(home, "owner", wait=False) as held:
        if not held:
            return
        with Channel(mqtt, quiet=True) as channel:
            owner = Owner(home, channel, lambda policy: policy.replace(lockdown=locked_down()))
            try:
                channel.require_broker("They hear once the daemon here is connected.")
                until = time.monotonic() + listen_seconds
                while channel.session and (time.monotonic() < until or not owner.has_published):
                    owner.step()
                if not channel.flush():
                    raise UserError(f"The broker at {mqtt.broker} was lost", "Start the daemon: it keeps trying.")
            finally:
                owner.close()
