"""Adding doors to a site and removing them, on its owner. Each works whether or not the daemon is running."""

import time

from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import file_lock
from mgface_edge.home import make_home
from mgface_edge.people.person import printable
from mgface_edge.people.store import Store
from mgface_edge.replication.checkpoints import SiteRevocations
from mgface_edge.replication.envelope import new_key, public_key
from mgface_edge.replication.messages import Policy
from mgface_edge.replication.places import REGISTRY_LOCK, is_owner
from mgface_edge.replication.registry import DoorRegistration, Registry, amend
from mgface_edge.replication.token import Token

MAX_DOORS = 1000


@action(Role.ADMIN)
def invite(admin: Admin, door: str, broker: str, hours: float, own_name: str, policy: Policy | None = None) -> Token:
    """The first invitation makes this home the owner. A new one for the same door ends the last.

    `policy` is for a site that has no rules yet, so that its doors work before the owner's daemon has ever run.
    """
    home = admin.home
    if Store(home).is_copy:
        raise UserError("This door has joined a site", "Invite doors on the site's owner.")
    if door == own_name:
        raise UsageError(
            f"This door is itself called {door}",
            "Give the new door another name, or set door.name in this one's config.",
        )
    with file_lock(make_home(home) / REGISTRY_LOCK, wait=True), Store(home).writing() as gallery:
        if not is_owner(home):
            Registry.create(broker, gallery.gallery_id).save(home)
    invited = DoorRegistration(secret=(secret := new_key()), expires=int(time.time() + hours * 3600))

    def add(registry: Registry) -> Registry:
        if door in registry.holders:
            raise UserError(
                f"{door} has joined already", f"To replace it, first run `mgface-edge doors remove {door}`."
            )
        if sum(each.invitation is not None for each in registry.doors.values()) >= MAX_DOORS:
            raise UserError(f"A site can have {MAX_DOORS} doors", "Remove one first.")
        if policy and not registry.policy.rules:
            registry = registry.replace(policy=policy.replace(lockdown=registry.policy.lockdown))
        # Once a door relies on this broker, a slip in a later invitation must not take the owner away from it.
        return registry.with_door(door, invited).replace(broker=registry.broker if registry.holders else broker)

    registry = amend(home, add)
    admin.audit("door_invited", door=door)
    return Token(
        door=door,
        broker=broker,
        owner_key=registry.owner_key,
        owner_public_key=public_key(registry.private_key),
        secret=secret,
        floor=registry.version(0),
        expires=invited.expires,
    )


@action(Role.ADMIN)
def remove(admin: Admin, door: str) -> None:
    """It can read nothing that is published from now on."""

    def shut_out(registry: Registry) -> Registry:
        if not (invitation := registry.doors.get(door, DoorRegistration()).invitation):
            raise UserError(f"No door is called {printable(door):.40}", "`mgface-edge doors list` shows them.")
        removed = registry.with_revocations(SiteRevocations(removed=frozenset([invitation])))
        return removed.replace(site_keys=(*registry.site_keys, new_key()))

    Registry.require(admin.home)
    amend(admin.home, shut_out)
    admin.audit("door_removed", door=door)
