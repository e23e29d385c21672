"""The site's side of a decision: its rules, its mode and its clock."""

import logging
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from mgface_edge.app.modes import ModeSwitch
from mgface_edge.audit.entries import record_admin
from mgface_edge.clock import SiteClock
from mgface_edge.config import Config
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.people.person import Person
from mgface_edge.reasons import Reason
from mgface_edge.replication.replicator import Replicator

log = logging.getLogger(__name__)


class Site:
    def __init__(self, home: Path, load_config: Callable[[], Config]) -> None:
        self.home = home
        self.config = load_config()
        self.clock = SiteClock(home)
        self.switch = ModeSwitch(home)
        self._load_config = load_config
        self.sync = Replicator(home, lambda: self.config, load_config, lambda: self.switch.mode is Mode.LOCKDOWN)

    def now(self) -> datetime:
        return self.clock.read().time

    def permit(self, person: Person, masked: bool) -> Reason:
        return self.sync.permit(person, masked, self.switch.mode, self.clock.read())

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
        if waiting := [f"[{name}]" for name, section in new if section != getattr(self.config, name)]:
            log.warning("The changes to %s need a restart.", ", ".join(waiting))
