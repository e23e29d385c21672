"""The daemon's work for a moment, so that a suspension or a lockdown reaches the doors while it is down too."""

import time
from contextlib import suppress
from pathlib import Path

from mgface_edge.access.lockdown import Lockdown
from mgface_edge.errors import UserError
from mgface_edge.files import file_lock
from mgface_edge.mqtt.settings import MqttSettings
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.door_info import CONFIRM_SECONDS, Awaited, DoorInfo
from mgface_edge.replication.messages import Policy
from mgface_edge.replication.owner import Owner
from mgface_edge.replication.places import OWNER_LOCK, STAND_IN_LOCK


def stand_in(
    home: Path, mqtt: MqttSettings, first_policy: Policy, awaited: Awaited | None = None, lockdown: bool | None = None
) -> list[DoorInfo] | None:
    """Publishes all that is new, and waits for the doors to confirm what is `awaited`. None if a daemon does that.

    `first_policy` is for a site that has no rules yet. `lockdown` is what an admin has just ordered, saved or not.
    """
    own = Lockdown(home)

    def policy(published: Policy) -> Policy:
        locked_down = own.is_on() if lockdown is None else lockdown
        return (published if published.rules else first_policy).replace(lockdown=locked_down)

    def lock_down() -> None:
        with suppress(UserError):  # it holds unsaved
            if lockdown is not False:
                own.set(True)

    with file_lock(home / STAND_IN_LOCK, wait=True), file_lock(home / OWNER_LOCK, wait=False) as held:
        if not held:
            return None
        with Channel(mqtt, quiet=True) as channel:
            owner = Owner(home, channel, policy, lock_down)
            try:
                channel.require_broker("They hear once the daemon here is connected.")
                _serve(owner, channel, awaited)
                if not channel.flush():
                    raise UserError(f"The broker at {mqtt.broker} was lost", "Start the daemon: it keeps trying.")
                return owner.doors()
            finally:
                owner.close()


def _serve(owner: Owner, channel: Channel, awaited: Awaited | None) -> None:
    deadline = None
    while channel.session:
        try:
            owner.step()
        except UserError:
            if awaited != "mode":  # which needs no gallery
                raise
        else:
            if not owner.has_published:
                continue
        deadline = deadline or time.monotonic() + CONFIRM_SECONDS
        if not awaited or time.monotonic() > deadline or all(door.has_confirmed(awaited) for door in owner.doors()):
            return
