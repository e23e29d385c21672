"""`mgface-edge lock`: the secure side of the door. It trusts neither the broker nor any wall clock."""

import logging
import secrets
import threading
import time
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from mgface_edge.audit.entries import Entry
from mgface_edge.audit.recorder import Recorder
from mgface_edge.audit.settings import LogSettings
from mgface_edge.errors import UsageError
from mgface_edge.hardware.alarms import Alarms
from mgface_edge.hardware.contact import Contact, watch_contact
from mgface_edge.hardware.lock_feedback import REMEDIES, result
from mgface_edge.hardware.relay import Relay
from mgface_edge.hardware.settings import DoorSections
from mgface_edge.hardware.unlock import Unlock, read_public_key
from mgface_edge.mqtt.client import Message, MqttClient
from mgface_edge.tasks import every
from mgface_edge.throttle import Throttle

log = logging.getLogger(__name__)

CHALLENGE_SECONDS = 2.0
MEMORY_SECONDS = 60.0
"""How long challenges and ids are kept: longer than any unlock lives."""


class RefusedUnlock(Exception):
    def __init__(self, why: str, unlock_id: str | None = None) -> None:
        """`why` is a key of REMEDIES."""
        super().__init__(why)
        self.unlock_id = unlock_id


class Verifier:
    """Pure: times are passed in, from the monotonic clock. A new one accepts nothing that was made before it."""

    def __init__(self, door: str, key: Ed25519PublicKey) -> None:
        self._door, self._key = door, key
        self._challenges: dict[str, float] = {}
        self._used: dict[str, float] = {}

    def new_challenge(self, now: float) -> str:
        challenge = secrets.token_hex(16)
        self._challenges = _recent(self._challenges, now) | {challenge: now}
        return challenge

    def accept(self, message: Message, now: float) -> tuple[Unlock, float]:
        """The unlock, and the time by which its pulse must start."""
        if message.retained:
            raise RefusedUnlock("retained")
        try:
            unlock = Unlock.model_validate_json(message.payload)
        except ValidationError:
            raise RefusedUnlock("malformed") from None
        if not unlock.is_signed_by(self._key):
            raise RefusedUnlock("bad_signature", unlock.id)
        if unlock.door != self._door:
            raise RefusedUnlock("other_door", unlock.id)
        if unlock.id in self._used:
            raise RefusedUnlock("repeated")
        if (made_at := _recent(self._challenges, now).get(unlock.challenge or "")) is None:
            raise RefusedUnlock("unknown_challenge", unlock.id)
        deadline = made_at + unlock.challenge_ms / 1000
        if now > deadline:
            raise RefusedUnlock("expired", unlock.id)
        self._used = _recent(self._used, now) | {unlock.id: now}
        return unlock, deadline


def _recent(times: dict[str, float], now: float) -> dict[str, float]:
    return {key: at for key, at in times.items() if now - at <= MEMORY_SECONDS}


def run_lock(config: DoorSections, log_settings: LogSettings, home: Path, stop: threading.Event) -> None:
    door, lock = config.door, config.lock
    if lock.preset != "signed" or lock.pin is None or lock.public_key_file is None:
        raise UsageError(
            "The lock needs its relay's pin and the kiosk's key",
            "Set lock.pin and lock.public_key_file, and leave out lock.preset. configs/lock.toml is an example.",
        )
    verifier = Verifier(door.name, read_public_key(lock.public_key_file))
    link = MqttClient(config.mqtt, f"mgface-lock/{door.name}", door.topic("lock/status"))
    relay, contact, recorder = (
        Relay(lock.pin, lock.active_low, home),
        Contact(config.doorway),
        Recorder(home, log_settings),
    )
    challenging, greetings, complaints = threading.Lock(), Throttle(10, 10), Throttle(20, 60)

    def challenge() -> None:
        with challenging:
            link.publish(door.topic("lock/challenge"), verifier.new_challenge(time.monotonic()))

    def greet(status: Message) -> None:
        """The kiosk's status also arrives, retained, whenever this side connects."""
        if status.payload == b"online" and greetings.allows():
            challenge()

    def obey(message: Message) -> None:
        try:
            unlock, deadline = verifier.accept(message, time.monotonic())
        except RefusedUnlock as why:
            if complaints.allows():
                log.warning("An unlock was refused: %s. %s", why, REMEDIES[str(why)])
                recorder.record(Entry("lock", str(why), door=door.name))
                if why.unlock_id:
                    link.publish(door.topic("lock/result"), result(why.unlock_id, str(why)))
            return
        outcome = "pulsed" if relay.pulse(unlock.pulse_seconds, deadline) else "relay_failed"
        contact.released(time.monotonic() + unlock.pulse_seconds)
        if unlock.cause != "hold_open":
            link.publish(door.topic("lock/result"), result(unlock.id, outcome))
            log.info("Unlock %s: %s", unlock.id, outcome)
            recorder.record(Entry("lock", outcome, door=door.name, details={"id": unlock.id, "cause": unlock.cause}))

    link.subscribe(door.topic("unlock"), obey)
    link.subscribe(door.topic("status"), greet)
    watching = watch_contact(contact, config, home, link, Alarms(door, link, recorder))
    with recorder, relay, watching, link, every(CHALLENGE_SECONDS, challenge):
        stop.wait()
