"""What every part of a running daemon shares, whether or not it has a camera."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from mgface_edge import control, tasks
from mgface_edge.access.lockdown import Lockdown
from mgface_edge.access.policy import AccessPolicy
from mgface_edge.admin.context import Actor, Admin
from mgface_edge.admin.doors import run_command
from mgface_edge.admin.rules import rule_warnings
from mgface_edge.app.signals import Signals
from mgface_edge.audit.entries import record_admin
from mgface_edge.clock import SiteClock
from mgface_edge.config import Config
from mgface_edge.errors import UserError
from mgface_edge.events import EventBus
from mgface_edge.faults import Fault
from mgface_edge.replication.replicator import Replicator

log = logging.getLogger(__name__)


class Site:
    def __init__(self, home: Path, load_config: Callable[[], Config]) -> None:
        self.home = home
        self.config = load_config()
        self.clock = SiteClock(home)
        self.lockdown = Lockdown(home)
        self.events = EventBus()
        self._load_config = load_config
        self.sync = Replicator(
            home, lambda: self.config, load_config, self.lockdown, self.ask, partial(run_command, self.admin)
        )
        self._fault_sources: list[Callable[[], Iterable[str | None]]] = [self._own_faults, self.sync.faults]
        self.requests: dict[str, control.Handler] = {"reload_rules": self._reload_rules, **self.sync.requests}
        """What admin actions may ask of this daemon. Each part adds its own."""

    def policy(self) -> AccessPolicy:
        config = self.config
        return AccessPolicy(config.door.name, config.rules, self.sync.owner_policy(), self.lockdown.is_on())

    def admin(self, actor: Actor) -> Admin:
        return Admin(self.home, actor, lambda: self.config, self.ask)

    def ask(self, request: str, **arguments: Any) -> dict[str, Any]:
        if request not in self.requests:
            raise control.NotRunning(self.home)
        return self.requests[request](**arguments)

    def watch_faults(self, source: Callable[[], Iterable[str | None]]) -> None:
        self._fault_sources.append(source)

    def faults(self) -> list[str]:
        return list(dict.fromkeys(fault for source in self._fault_sources for fault in source() if fault))

    def maintain(self, signals: Signals) -> None:
        """Call twice a second."""
        self.clock.remember()
        if signals.reload:
            signals.reload = False
            self.reload()

    def reload(self) -> None:
        """New rules hold at once. The other sections own a device or a connection, and wait for a restart."""
        try:
            new = self._load_config()
        except UserError as error:
            log.error("The old config stays. %s", error)
            return
        self.config = self.config.model_copy(update={"rules": new.rules})
        record_admin(self.home, "rules_reloaded")
        log.info("Reloaded: %s.", f"{len(new.rules.allow)} rules" if new.rules.allow else "everyone enrolled may enter")
        self.warn_of_idle_rules()
        if waiting := [f"[{name}]" for name, section in new if section != getattr(self.config, name)]:
            log.warning("The changes to %s need a restart.", ", ".join(waiting))

    def warn_of_idle_rules(self) -> None:
        try:
            for warning in rule_warnings(self.home, self.config):
                log.warning("%s", warning)
        except UserError as error:
            log.warning("The rules were not checked. %s", error)

    def _reload_rules(self) -> dict[str, Any]:
        self.config = self.config.model_copy(update={"rules": self._load_config().rules})
        return {}

    def _own_faults(self) -> list[str | None]:
        return [
            None if self.clock.read().trusted else Fault.CLOCK_WRONG,
            Fault.TASK_FAILED if tasks.failing() else None,
        ]
