"""The daemon's part in a site. At a single door it opens no connection, and only waits to become an owner."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol, Self

from mgface_edge.access.policy import OwnerPolicy
from mgface_edge.access.settings import RulesSettings
from mgface_edge.errors import UsageError, UserError
from mgface_edge.hardware.settings import DoorSettings, MqttSettings
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.door_status import OFFLINE_SECONDS
from mgface_edge.replication.follower import Follower
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import Policy
from mgface_edge.replication.owner import Owner
from mgface_edge.replication.places import SITE_LOCKDOWN_FILE, holding, is_owner
from mgface_edge.replication.registry import DoorRegistration, Registry
from mgface_edge.replication.rules import owner_policy_of
from mgface_edge.replication.settings import SyncSettings

log = logging.getLogger(__name__)

CATCH_UP_SECONDS = 2
FIRST_ROSTER_SECONDS = 20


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
    """`config` gives the one in force; `load_config` reads it anew, for the broker that a first invitation names."""

    def __init__(
        self,
        home: Path,
        config: Callable[[], Sections],
        load_config: Callable[[], Sections],
        locked_down: Callable[[], bool],
        door_faults: Callable[[], Iterable[str]] | None = None,
    ) -> None:
        self._home, self._config, self._load_config, self._locked_down = home, config, load_config, locked_down
        self._door_faults = door_faults or self.faults
        """What a joined door tells the owner is wrong with it."""
        self._follower: Follower | None = None
        self._owner: Owner | None = None
        self._error: str | None = None
        self._stopped = threading.Event()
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
                self._follower = Follower(self._home, channel, membership, self._reported_faults)
                self._attempt(self._follower.replica.refresh)
                stack.callback(self._attempt, self._follower.close)
            else:
                self._check_people_are_own()
                self._check_name_is_own()
            thread = threading.Thread(target=self._run, name="sync", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._stopped.set)
            self._stack, self._entered_at = stack.pop_all(), time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def follows(self) -> bool:
        return self._follower is not None

    def wait_caught_up(self, give_up: Callable[[], bool]) -> None:
        """So that a door which was switched off hears of a suspension before it sees a face."""
        while (follower := self._follower) and not (follower.is_caught_up or follower.membership.shut_out or give_up()):
            if time.monotonic() - self._entered_at > (CATCH_UP_SECONDS if follower.is_whole else FIRST_ROSTER_SECONDS):
                if not follower.is_whole:
                    log.warning("Everyone is refused until the roster has come. Check that its owner's daemon runs.")
                return
            time.sleep(0.02)

    def owner_policy(self) -> OwnerPolicy | None:
        """None unless this door has joined a site."""
        follower = self._follower
        return owner_policy_of(follower.membership, stale=bool(self._doubt(follower))) if follower else None

    def faults(self) -> list[str]:
        if not (follower := self._follower):
            return ["sync_failed"] if self._error or (self._owner and self._owner.delivery.is_failing) else []
        away = min(follower.stale_seconds, time.monotonic() - self._entered_at) > OFFLINE_SECONDS
        fault = self._doubt(follower) or ("owner_silent" if away else None)
        if fault == "sync_failed":  # which at the owner stops nobody, so say what it means here
            return [fault, "roster_stale"]
        return [fault] if fault else []

    def _check_people_are_own(self) -> None:
        """A copy that follows nobody would admit the whole site under no rules, and never hear of an erasure."""
        with Store(self._home).reading() as gallery:
            if gallery.copied:
                raise UserError(
                    "The gallery is a copy of a site's roster, but this door has no place in that site",
                    "Join again with a new token. To make it a single door, move gallery.db away.",
                )
        (self._home / SITE_LOCKDOWN_FILE).unlink(missing_ok=True)

    def _check_name_is_own(self) -> None:
        """Two doors of one name share their topics, so each would open the other's lock."""
        name = self._config().door.name
        if (registry := Registry.load(self._home)) and registry.seats.get(name, DoorRegistration()).secret:
            raise UsageError(f"Another door of this site is called {name}", "Set another door.name in the config.")

    def _doubt(self, follower: Follower) -> str | None:
        """Why this door's roster can't be relied on."""
        head = follower.membership.head
        if follower.membership.shut_out:
            return "door_removed"
        if self._error:  # a door that can't take in an erasure must not go on admitting people
            return "sync_failed"
        if not (head and follower.is_whole):
            return "roster_missing"
        limits = filter(None, (head.policy.max_stale_hours, self._config().sync.max_stale_hours))
        too_old = any(follower.stale_seconds > hours * 3600 for hours in limits)
        return "roster_stale" if too_old or follower.is_stuck else None

    def _reported_faults(self) -> list[str]:
        return [*self._door_faults(), *["lockdown"] * self._locked_down()]

    def _run(self) -> None:
        while not self._stopped.is_set():
            if self._follower:
                self._attempt(self._follower.step)
            else:
                if is_owner(self._home):
                    self._attempt(self._own)
                self._stopped.wait(POLL_SECONDS)

    def _own(self) -> None:
        """Until the daemon stops, or an invitation names another broker."""
        with holding(self._home, "owner", wait=False) as held:
            if not held:
                return
            with Channel(self._load_config().mqtt) as channel:
                owner = self._owner = Owner(self._home, channel, self._policy)
                broker = owner.registry.broker
                while not self._stopped.is_set() and owner.registry.broker == broker and is_owner(self._home):
                    self._attempt(owner.step)
                with suppress(UserError):
                    owner.step()
                    owner.close()

    def _policy(self, _: Policy) -> Policy:
        config = self._config()
        return Policy(lockdown=self._locked_down(), rules=config.rules, max_stale_hours=config.sync.max_stale_hours)

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # it would end the thread, and the door would go on with a roster that never changes
            if repr(error) != self._error:
                log.error("The roster is not being shared. %s", error, exc_info=not isinstance(error, UserError))
            self._error = repr(error)
            self._stopped.wait(POLL_SECONDS)
        else:
            self._error = None
