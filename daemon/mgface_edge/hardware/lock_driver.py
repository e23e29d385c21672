"""Drives the lock. An unlock goes out now, over a connection that has just answered, or never."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import cast

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from mgface_edge.errors import UserError
from mgface_edge.events import UnlockOutcome
from mgface_edge.faults import Fault
from mgface_edge.hardware.challenges import LatestChallenge
from mgface_edge.hardware.contact import Contact
from mgface_edge.hardware.lock_feedback import LockFeedback
from mgface_edge.hardware.presets import lock_command
from mgface_edge.hardware.relay import Relay
from mgface_edge.hardware.settings import DoorSections
from mgface_edge.hardware.unlock import Cause, Unlock, timestamp
from mgface_edge.mqtt.client import MqttClient


class LockDriver:
    """The controller calls it, one unlock at a time."""

    def __init__(
        self,
        config: DoorSections,
        key: Ed25519PrivateKey,
        client: MqttClient,
        relay: Relay | None,
        contact: Contact,
        feedback: LockFeedback,
    ) -> None:
        self._door, self._lock = config.door, config.lock
        self._key, self._client, self._relay, self._contact, self._feedback = key, client, relay, contact, feedback
        self._challenge = LatestChallenge(key.public_key())
        client.subscribe(
            self._door.topic("lock/challenge"), lambda message: self._challenge.hear(message, time.monotonic())
        )

    @property
    def ready(self) -> bool:
        return self._relay.working if self._relay else self._client.connected

    def faults(self) -> list[Fault]:
        found = {
            Fault.LOCK_OFFLINE: self._feedback.status == "offline" and self._lock.preset == "signed",
            Fault.LOCK_REFUSED: self._feedback.refusing,
            Fault.RELAY_FAILED: self._relay is not None and not self._relay.working,
        }
        return [fault for fault, present in found.items() if present]

    def check_can_hold_open(self) -> None:
        if not self._lock.takes_pulse_length:
            raise UserError(
                f"A {self._lock.preset} lock can't be told how long to stay open",
                "Hold it open from the lock's own app, or use a preset that sends the pulse length.",
            )

    def expect_answer(self, unlock_id: str, on_answer: Callable[[str], object]) -> bool:
        return self._feedback.expect(unlock_id, on_answer) and self._lock.preset == "signed"

    def open(self, cause: str, earned_at: float, unlock_id: str, seconds: float | None = None) -> UnlockOutcome:
        """`earned_at` is when the credential was shown or the command arrived, on the monotonic clock."""
        seconds = seconds or self._door.pulse_seconds
        deadline = earned_at + self._door.unlock_lifetime_seconds
        if not (self._relay or self._client.is_alive()):
            return "broker_offline"
        if time.monotonic() - earned_at > self._door.unlock_lifetime_seconds / 2:  # the rest is for the journey
            return "too_late"
        if self._relay and not self._relay.pulse(seconds, deadline):
            return "relay_failed"
        if (command := lock_command(self._lock, seconds)) and not self._client.publish(*command):
            return "broker_offline"
        if not self._relay and not self._publish(cause, unlock_id, seconds, deadline) and not command:
            return "broker_offline"
        self._contact.released(time.monotonic() + seconds)
        if self._relay and self._client.is_alive():  # a local relay waits for no broker
            self._publish(cause, unlock_id, seconds, deadline)
        return "sent"

    def _publish(self, cause: str, unlock_id: str, seconds: float, deadline: float) -> bool:
        challenge = self._challenge.current
        unlock = Unlock(
            id=unlock_id,
            door=self._door.name,
            cause=cast(Cause, cause),
            expires=timestamp(datetime.now(UTC) + timedelta(seconds=deadline - time.monotonic())),
            pulse_seconds=round(seconds, 3),
            challenge=challenge.text,
            challenge_ms=max(0, int((deadline - challenge.heard_at) * 1000)) if challenge.text else 0,
        )
        return self._client.publish(self._door.topic("unlock"), unlock.signed(self._key).model_dump_json())
