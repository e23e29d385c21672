"""The door as the daemon sees it: hand it a decision, and the lock, the broker and the log all hear of it."""

import json
import logging
import math
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from mgface_edge.access.decision import Decision
from mgface_edge.audit.entries import Entry
from mgface_edge.audit.recorder import Recorder
from mgface_edge.audit.settings import LogSettings
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.hardware.alarms import Alarms
from mgface_edge.hardware.contact import Contact, watch_contact
from mgface_edge.hardware.lock_driver import LockDriver, Outcome
from mgface_edge.hardware.lock_feedback import LockFeedback
from mgface_edge.hardware.relay import Relay
from mgface_edge.hardware.settings import Command, DoorSections
from mgface_edge.hardware.unlock import Cause, load_signing_key, timestamp
from mgface_edge.integrations.home_assistant import offer_discovery
from mgface_edge.mqtt.client import Message, MqttClient
from mgface_edge.mqtt.commands import Commands, IgnoredCommand
from mgface_edge.tasks import every
from mgface_edge.throttle import Throttle

log = logging.getLogger(__name__)

HOLD_PULSE_SECONDS = 5.0
"""A door is held open by overlapping pulses of this length, so it closes by itself if the daemon dies."""
HOLD_RENEW_SECONDS = 2.0


class Door:
    def __init__(
        self,
        config: DoorSections,
        log_settings: LogSettings,
        home: Path,
        on_mode: Callable[[Mode], object] = lambda mode: None,
        observe_only: Callable[[], bool] = lambda: False,
    ) -> None:
        """`on_mode` is called from a worker thread when a remote command asks for a mode. `observe_only` is asked
        before every unlock, since a reload can change it.
        """
        self._config, self._door, self._home, self._on_mode = config, config.door, home, on_mode
        self._recorder = Recorder(home, log_settings)
        self._link = MqttClient(config.mqtt, f"mgface-{self._door.name}", self._door.topic("status"))
        self._alarms = Alarms(self._door, self._link, self._recorder)
        self._news = LockFeedback(self._door, self._link, self._recorder)
        self._contact = Contact(config.doorway)
        lock = config.lock
        self._relay = Relay(lock.pin, lock.active_low, home) if lock.preset == "gpio" and lock.pin is not None else None
        self._opener = LockDriver(config, load_signing_key(home), self._link, self._relay, self._contact, observe_only)
        self._commands, self._obeying = Commands(config.remote), ThreadPoolExecutor(1, "command")
        self._ignored = Throttle(10, 60)
        self._hold_until = self._renew_at = -math.inf

    def __enter__(self) -> Self:
        if self._config.remote.commands:
            self._link.subscribe(self._door.topic("command"), self._hear_command)
        if self._config.home_assistant.discovery:
            offer_discovery(self._config, self._link)
        self._alarms.set("spoofing", False)
        with ExitStack() as stack:
            stack.enter_context(self._recorder)
            if self._relay:
                stack.enter_context(self._relay)
            stack.enter_context(watch_contact(self._contact, self._config, self._home, self._link, self._alarms))
            stack.enter_context(self._obeying)
            stack.enter_context(self._link)
            stack.enter_context(every(0.1, self._keep_open))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def wait_connected(self, timeout_seconds: float | None) -> bool:
        return self._link.wait_connected(timeout_seconds)

    def announce(self, decision: Decision) -> bool:
        """Unlock if it is a grant, then publish and log it. True if an unlock went out."""
        outcome = self._open("face", decision.frame_captured_at, decision.id) if decision.granted else None
        facts = {
            "id": decision.id,
            "masked": decision.masked,
            "route": decision.route,
            "score": None if decision.score is None else round(float(decision.score), 4),
            "latency_ms": round((time.monotonic() - decision.first_seen_at) * 1000),
            "unlock": outcome,
        }
        message = {
            "id": decision.id,
            "time": timestamp(decision.time),
            "door": self._door.name,
            "granted": decision.granted,
            "reason": decision.reason,
            "person_id": decision.person_id,
            **({"name": decision.name} if self._door.publish_names and decision.granted else {}),
        }
        self._link.publish(self._door.topic("decision"), json.dumps(message | facts), qos=1)
        self._recorder.record(
            Entry("decision", decision.reason, decision.time, self._door.name, decision.person_id, details=facts)
        )
        if outcome not in (None, "sent"):
            log.warning("%s was granted, but the door stays locked: %s", decision.person_id, outcome)
        return outcome == "sent"

    def open_for_admin(self) -> Outcome:
        """One pulse. The caller logs who asked."""
        return self._open("remote", time.monotonic(), uuid.uuid4().hex)

    def report_health(self, health: Mapping[str, Any]) -> None:
        faults = [*health.get("faults", ()), *self.faults()]
        self._link.retain(self._door.topic("health"), json.dumps({**health, "faults": faults}))

    def faults(self) -> list[str]:
        found = {
            "broker_offline": not self._link.connected,
            "lock_offline": self._news.offline and self._config.lock.preset == "signed",
            "lock_refused": self._news.refusing,
            "relay_failed": self._relay is not None and not self._relay.working,
        }
        return [*(fault for fault, present in found.items() if present), *self._recorder.faults()]

    def set_alarm(self, name: str, active: bool) -> None:
        self._alarms.set(name, active)

    def set_mode(self, mode: Mode, seconds: float | None = None) -> None:
        """`seconds` is how long to hold the door open."""
        if mode == Mode.HOLD_OPEN:
            self.check_can_hold_open()
        self._hold_until = time.monotonic() + seconds if mode == Mode.HOLD_OPEN and seconds else -math.inf
        self._renew_at = -math.inf
        self._opener.set_lockdown(mode == Mode.LOCKDOWN)
        self._link.retain(self._door.topic("mode"), mode)

    def check_can_hold_open(self) -> None:
        if not self._config.lock.takes_pulse_length:
            raise UserError(
                f"A {self._config.lock.preset} lock can't be told how long to stay open",
                "Hold it open from the lock's own app, or use a preset that sends the pulse length.",
            )

    def _open(self, cause: Cause, earned_at: float, unlock_id: str) -> Outcome:
        self._news.expect(unlock_id)
        return self._opener.open(cause, earned_at, unlock_id)

    def _keep_open(self) -> None:
        now = time.monotonic()
        seconds = min(self._hold_until - now, HOLD_PULSE_SECONDS)
        if seconds >= 0.2 and now >= self._renew_at and self._opener.open("hold_open", now, seconds=seconds) == "sent":
            self._renew_at = now + HOLD_RENEW_SECONDS

    def _hear_command(self, message: Message) -> None:
        try:
            command = self._commands.accept(message, datetime.now(UTC))
        except IgnoredCommand as why:
            if self._ignored.allows():
                log.warning("A remote command was ignored: %s", why)
                self._note_remote("command_ignored", why=str(why))
        else:
            self._obeying.submit(self._obey, command, time.monotonic())

    def _obey(self, command: Command, heard_at: float) -> None:
        if command == "unlock":
            self._note_remote(command, unlock=self._open("remote", heard_at, uuid.uuid4().hex))
            return
        try:
            self._on_mode(Mode(command))
        except UserError as error:
            log.error("%s", error)
        self._note_remote(command)

    def _note_remote(self, action: str, **details: str) -> None:
        self._recorder.record(Entry("admin", action, door=self._door.name, actor="mqtt", details=details))
