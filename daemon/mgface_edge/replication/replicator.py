"""The daemon's part in a site. At a single door it opens no connection, and only waits to become an owner."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Protocol, Self

from mgface_edge.access.lockdown import SITE_LOCKDOWN_FILE, Lockdown
from mgface_edge.access.policy import OwnerPolicy
from mgface_edge.access.settings import RulesSettings
from mgface_edge.control import Handler, NotRunning
from mgface_edge.errors import UsageError, UserError
from mgface_edge.faults import Fault
from mgface_edge.files import file_lock
from mgface_edge.hardware.settings import DoorSettings
from mgface_edge.mqtt.settings import MqttSettings
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.door_info import CONFIRM_SECONDS, Awaited, DoorInfo
from mgface_edge.replication.door_status import OFFLINE_SECONDS
from mgface_edge.replication.follower import Follower, LocalDoor
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import DoorActivity, DoorCommand, Policy
from mgface_edge.replication.monitor import DoorMonitor
from mgface_edge.replication.overview import stored_doors
from mgface_edge.replication.owner import Owner
from mgface_edge.replication.places import OWNER_LOCK, STAND_IN_LOCK, is_owner
from mgface_edge.replication.registry import DoorRegistration, Registry
from mgface_edge.replication.rules import owner_policy_of
from mgface_edge.replication.settings import SyncSettings
from mgface_edge.tasks import running

log = logging.getLogger(__name__)

CATCH_UP_SECONDS = 2
FIRST_COPY_SECONDS = 20


class Sections(Protocol):
    @property
    def door(self) -> DoorSettings: ...
    @property
    def mqtt(self) -> MqttSettings: ...
    @property
    def rules(self) -> RulesSettings: ...
    @property
    def sync(self) -> SyncSettings: ...


class Replicator:
    def __init__(
        self,
        home: Path,
        config: Callable[[], Sections],
        load_config: Callable[[], Sections],
        lockdown: Lockdown,
        ask: Callable[[str], dict[str, Any]],
        run_command: Callable[[DoorCommand], str | None] | None = None,
    ) -> None:
        """`config` gives the one in force; `load_config` reads it anew, for the broker that an invitation names."""
        self._home, self._config, self._load_config = home, config, load_config
        self._lockdown, self._ask, self._run_command = lockdown, ask, run_command
        self.monitor = DoorMonitor()
        self.requests: dict[str, Handler] = {
            "doors": self._doors,
            "activity": self._activity,
            "ask_door": self._ask_door,
        }
        """What admin actions may ask of it."""
        self._follower: Follower | None = None
        self._owner: Owner | None = None
        self._error: str | None = None
        self._entered_at = -math.inf

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if membership := Membership.load(self._home):
                config = self._config()
                if config.door.name != membership.door:
                    raise UsageError(
                        f"This door joined as {membership.door}, but door.name is {config.door.name}",
                        "Remove door.name from the config.",
                    )
                channel = stack.enter_context(Channel(config.mqtt))
                self._follower = Follower(self._home, channel, membership, LocalDoor(self._state, self._run_command))
                self._attempt(self._follower.open)
                stack.callback(self._attempt, self._follower.close)
            elif registry := Registry.load(self._home):
                self._check_name_is_own(registry)
            else:
                self._check_people_are_own()
            stack.enter_context(running("sync", self._run))
            self._stack, self._entered_at = stack.pop_all(), time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def follows(self) -> bool:
        return self._follower is not None

    def wait_caught_up(self, give_up: Callable[[], bool]) -> None:
        """So that a door which was switched off, or an owner that was restored, hears of a suspension first."""
        while not give_up() and time.monotonic() - self._entered_at < self._seconds_to_wait():
            time.sleep(0.02)
        if self._follower and self._doubt(self._follower) is Fault.ROSTER_MISSING:
            log.warning("Everyone is refused until the site's people have come. Check that the owner's daemon runs.")

    def owner_policy(self) -> OwnerPolicy | None:
        """None unless this door has joined a site."""
        follower = self._follower
        return owner_policy_of(follower.membership, stale=bool(self._doubt(follower))) if follower else None

    def faults(self) -> list[Fault]:
        has_had_time = time.monotonic() - self._entered_at > OFFLINE_SECONDS
        if follower := self._follower:
            doubt = self._doubt(follower)
            found = {
                Fault.SYNC_FAILED: doubt is Fault.SYNC_FAILED,  # at the owner it stops nobody, so say what it does here
                Fault.ROSTER_STALE if doubt in (None, Fault.SYNC_FAILED) else doubt: doubt is not None,
                Fault.OWNER_SILENT: not doubt and has_had_time and follower.stale_seconds > OFFLINE_SECONDS,
            }
        else:
            owner = self._owner
            holders = owner.registry.holders.values() if owner and has_had_time else ()
            found = {
                Fault.SYNC_FAILED: bool(self._error or (owner and owner.delivery.is_failing)),
                Fault.DOOR_OFFLINE: bool(owner and not all(map(owner.table.is_online, holders))),
            }
        return [fault for fault, present in found.items() if fault and present]

    def _seconds_to_wait(self) -> float:
        if follower := self._follower:
            if follower.is_caught_up or follower.membership.removed:
                return 0
            return CATCH_UP_SECONDS if follower.is_complete else FIRST_COPY_SECONDS
        if not is_owner(self._home) or (self._owner and not self._owner.is_recovering):
            return 0
        return FIRST_COPY_SECONDS if self._owner and self._owner.is_connected and not self._error else CATCH_UP_SECONDS

    def _check_people_are_own(self) -> None:
        """A copy that follows nobody would admit the whole site under no rules, and never hear of an erasure."""
        with Store(self._home).reading() as gallery:
            if gallery.copied:
                raise UserError(
                    "The gallery is a copy of a site's people, but this door has no place in that site",
                    "Join again with a new token. To make it a single door, move gallery.db away.",
                )
        with suppress(OSError):
            (self._home / SITE_LOCKDOWN_FILE).unlink()

    def _check_name_is_own(self, registry: Registry) -> None:
        """Two doors of one name share their topics, so each would open the other's lock."""
        name = self._config().door.name
        if registry.doors.get(name, DoorRegistration()).invitation:
            raise UsageError(f"Another door of this site is called {name}", "Set another door.name in the config.")

    def _doubt(self, follower: Follower) -> Fault | None:
        """Why this door's copy can't be relied on."""
        policy = follower.membership.policy
        if follower.membership.removed:
            return Fault.DOOR_REMOVED
        if self._error:  # a door that can't take in an erasure must not go on admitting people
            return Fault.SYNC_FAILED
        if not (policy and follower.is_complete):
            return Fault.ROSTER_MISSING
        limits = filter(None, (policy.max_stale_hours, self._config().sync.max_stale_hours))
        too_old = any(follower.stale_seconds > hours * 3600 for hours in limits)
        return Fault.ROSTER_STALE if too_old or follower.is_stuck else None

    def _status(self) -> dict[str, Any]:
        try:
            return self._ask("status")
        except NotRunning:  # it is still starting
            return {"faults": self.faults()}

    def _state(self) -> tuple[list[str], DoorActivity]:
        status, policy = self._status(), self.owner_policy()
        locked_down = self._lockdown.is_on() or bool(policy and policy.lockdown)
        return [*status["faults"], *["lockdown"] * locked_down], self.monitor.activity(status)

    def _doors(self, awaited: Awaited | None = None) -> dict[str, Any]:
        """With `awaited`, once each door that is online has confirmed the newest change, or has had its time."""
        deadline, first = time.monotonic() + CONFIRM_SECONDS, self._owner.wake() if self._owner else 0

        def listed() -> tuple[list[DoorInfo], bool]:
            owner = self._owner
            if not owner or (awaited and owner.steps < first + 2):  # a whole step, begun after the change
                return stored_doors(self._home), False
            doors = owner.doors()
            waits = owner.is_connected and time.monotonic() - owner.connected_at < CONFIRM_SECONDS
            pending = (door for door in doors if awaited and not door.has_confirmed(awaited))
            return doors, not any(waits or door.state == "online" for door in pending)

        while not (found := listed())[1] and awaited and time.monotonic() < deadline:
            time.sleep(0.05)
        return {"doors": [door.to_json() for door in found[0]]}

    def _activity(self) -> dict[str, Any]:
        """This door's, and by name that of each other door that is online."""
        holders = self._owner.registry.holders if self._owner else {}
        others = {name: self._owner and self._owner.table.activity(holder) for name, holder in holders.items()}
        own = self.monitor.activity(self._status()).model_dump()
        return {"own": own, "others": {name: each.model_dump() for name, each in others.items() if each}}

    def _ask_door(self, door: str, **command: Any) -> dict[str, Any]:
        if not self._owner:
            raise NotRunning(self._home)
        return {"value": self._owner.commands.ask(door, DoorCommand(**command))}

    def _run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            if self._follower and self._attempt(self._follower.step):
                continue
            if not self._follower and is_owner(self._home):
                self._attempt(lambda: self._own(stopped))
            stopped.wait(POLL_SECONDS)

    def _own(self, stopped: threading.Event) -> None:
        """Until the daemon stops, or an invitation names another broker."""
        with suppress(UserError), file_lock(self._home / STAND_IN_LOCK, wait=False):
            pass  # made now, so that a command can send a lockdown even after the card has turned read-only
        with file_lock(self._home / OWNER_LOCK, wait=False) as held:
            if not held:
                return
            with Channel(self._load_config().mqtt) as channel:
                owner = self._owner = Owner(self._home, channel, self._policy, self._lock_down)
                broker = owner.registry.broker
                while not stopped.is_set() and owner.registry.broker == broker and is_owner(self._home):
                    if not self._attempt(owner.step):
                        stopped.wait(POLL_SECONDS / 5)
                with suppress(UserError):
                    owner.step()
                owner.close()

    def _policy(self, _: Policy) -> Policy:
        config = self._config()
        return Policy(lockdown=self._lockdown.is_on(), rules=config.rules, max_stale_hours=config.sync.max_stale_hours)

    def _lock_down(self) -> None:
        with suppress(UserError):  # it holds unsaved
            self._lockdown.set(True)

    def _attempt(self, work: Callable[[], None]) -> bool:
        """A failure lasts until the next success, since a joined door refuses everyone for just that long."""
        try:
            work()
        except Exception as error:
            if repr(error) != self._error:
                log.error("The doors are not kept in step. %s", error, exc_info=not isinstance(error, UserError))
            self._error = repr(error)
            return False
        self._error = None
        return True
