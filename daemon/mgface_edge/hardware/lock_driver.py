"""The only way to the lock. An unlock goes out now, over a link that has just answered, or never."""

import re
import threading
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from mgface_edge.hardware.contact import Contact
from mgface_edge.hardware.presets import lock_command
from mgface_edge.hardware.relay import Relay
from mgface_edge.hardware.settings import DoorSections
from mgface_edge.hardware.unlock import Cause, Unlock, timestamp
from mgface_edge.mqtt.client import Message, MqttClient

Outcome = Literal["sent", "too_late", "broker_offline", "relay_failed", "lockdown", "observe_only"]


class LockDriver:
    def __init__(
        self,
        config: DoorSections,
        key: Ed25519PrivateKey,
        link: MqttClient,
        relay: Relay | None,
        contact: Contact,
        observe_only: Callable[[], bool],
    ) -> None:
        self._door, self._lock = config.door, config.lock
        self._key, self._link, self._relay, self._contact = key, link, relay, contact
        self._challenge: tuple[str, float] | None = None
        self._locked_down, self._observe_only = False, observe_only
        self._sending = threading.Lock()
        link.subscribe(self._door.topic("lock/challenge"), self._hear_challenge)

    def set_lockdown(self, locked_down: bool) -> None:
        """Once this has returned with True, nothing more goes out."""
        with self._sending:
            self._locked_down = locked_down

    def open(self, cause: Cause, earned_at: float, unlock_id: str = "", seconds: float | None = None) -> Outcome:
        """`earned_at` is when the frame was captured or the command arrived, on the monotonic clock."""
        seconds = seconds or self._door.pulse_seconds
        deadline = earned_at + self._door.unlock_lifetime_seconds
        alive = self._relay is not None or self._link.is_alive()
        with self._sending:
            if self._locked_down:
                return "lockdown"
            if self._observe_only():
                return "observe_only"
            if not alive:
                return "broker_offline"
            if time.monotonic() - earned_at > self._door.unlock_lifetime_seconds / 2:  # the rest is for the journey
                return "too_late"
            if self._relay and not self._relay.pulse(seconds, deadline):
                return "relay_failed"
            if (command := lock_command(self._lock, seconds)) and not self._link.publish(*command):
                return "broker_offline"
            if not self._relay and not self._publish(cause, unlock_id, seconds, deadline) and not command:
                return "broker_offline"
            self._contact.released(time.monotonic() + seconds)
        if self._relay and self._link.is_alive():  # a local relay waits for no broker
            self._publish(cause, unlock_id, seconds, deadline)
        return "sent"

    def _publish(self, cause: Cause, unlock_id: str, seconds: float, deadline: float) -> bool:
        challenge, heard_at = self._challenge or (None, deadline)
        unlock = Unlock(
            id=unlock_id or uuid.uuid4().hex,
            door=self._door.name,
            cause=cause,
            expires=timestamp(datetime.now(UTC) + timedelta(seconds=deadline - time.monotonic())),
            pulse_seconds=round(seconds, 3),
            challenge=challenge,
            challenge_ms=max(0, int((deadline - heard_at) * 1000)),
        )
        return self._link.publish(self._door.topic("unlock"), unlock.signed(self._key).model_dump_json())

    def _hear_challenge(self, message: Message) -> None:
        """It is heard after it was made, so the deadline that the lock works out is early, never late."""
        if not message.retained and re.fullmatch(rb"[0-9a-f]{32}", message.payload):
            self._challenge = (message.payload.decode(), time.monotonic())
