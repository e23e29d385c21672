"""`mgface-edge lock`: pulses the relay for each genuine, fresh unlock."""

import logging
import threading
import time
from pathlib import Path

from mgface_edge.audit.entries import Entry
from mgface_edge.audit.recorder import Recorder
from mgface_edge.audit.settings import LogSettings
from mgface_edge.errors import UsageError
from mgface_edge.events import EventBus
from mgface_edge.hardware.challenges import CHALLENGE_SECONDS, first_sequence
from mgface_edge.hardware.contact import Contact
from mgface_edge.hardware.inputs import watch_inputs
from mgface_edge.hardware.lock_feedback import REMEDIES, result
from mgface_edge.hardware.receiver import RefusedUnlock, Verifier
from mgface_edge.hardware.relay import Relay
from mgface_edge.hardware.settings import DoorSections, DoorSettings
from mgface_edge.hardware.unlock import read_public_key
from mgface_edge.integrations.audit_log import AuditLog
from mgface_edge.integrations.mqtt_events import MqttEvents
from mgface_edge.mqtt.client import Message, MqttClient
from mgface_edge.tasks import every
from mgface_edge.throttle import Throttle

log = logging.getLogger(__name__)


class LockService:
    """Answers the kiosk. Its handlers run on the MQTT thread."""

    def __init__(
        self,
        door: DoorSettings,
        verifier: Verifier,
        relay: Relay,
        contact: Contact,
        client: MqttClient,
        recorder: Recorder,
    ) -> None:
        self._door, self._verifier, self._relay, self._contact = door, verifier, relay, contact
        self._client, self._recorder = client, recorder
        self._challenging = threading.Lock()
        self._greetings, self._complaints = Throttle(10, 10), Throttle(20, 60)
        client.subscribe(door.topic("unlock"), self._obey)
        client.subscribe(door.topic("status"), self._greet)

    def challenge(self) -> None:
        with self._challenging:
            self._client.publish(self._door.topic("lock/challenge"), self._verifier.new_challenge(time.monotonic()))

    def _greet(self, status: Message) -> None:
        """The kiosk's status also arrives, retained, whenever this side connects."""
        if status.payload == b"online" and self._greetings.allows():
            self.challenge()

    def _obey(self, message: Message) -> None:
        try:
            unlock, deadline = self._verifier.accept(message, time.monotonic())
        except RefusedUnlock as why:
            if self._complaints.allows():
                log.warning("An unlock was refused: %s. %s", why, REMEDIES[str(why)])
                self._recorder.record(Entry("lock", str(why), door=self._door.name))
                if why.unlock_id:
                    self._client.publish(self._door.topic("lock/result"), result(why.unlock_id, str(why)))
            return
        outcome = "pulsed" if self._relay.pulse(unlock.pulse_seconds, deadline) else "relay_failed"
        self._contact.released(time.monotonic() + unlock.pulse_seconds)
        if unlock.cause != "hold_open":
            self._client.publish(self._door.topic("lock/result"), result(unlock.id, outcome))
            log.info("Unlock %s: %s", unlock.id, outcome)
            details = {"id": unlock.id, "cause": unlock.cause}
            self._recorder.record(Entry("lock", outcome, door=self._door.name, details=details))


def run_lock(config: DoorSections, log_settings: LogSettings, home: Path, stop: threading.Event) -> None:
    door, lock = config.door, config.lock
    if lock.preset != "signed" or lock.pin is None or lock.public_key_file is None:
        raise UsageError(
            "The lock needs its relay's pin and the kiosk's key",
            "Set lock.pin and lock.public_key_file, and leave out lock.preset. configs/lock.toml is an example.",
        )
    with Relay(lock.pin, lock.active_low, config.gpio.chip) as relay:  # first: a crash may have left it on
        verifier = Verifier(door.name, read_public_key(lock.public_key_file), first_sequence(home))
        client = MqttClient(config.mqtt, f"mgface-lock/{door.name}", door.topic("lock/status"))
        contact, recorder, bus = Contact(config.doorway), Recorder(home, log_settings), EventBus()
        service = LockService(door, verifier, relay, contact, client, recorder)
        with (
            recorder,
            client,
            bus.subscribed("mqtt", MqttEvents(door, client)),
            bus.subscribed("audit log", AuditLog(door.name, recorder)),
            watch_inputs(config, contact, relay, bus.publish),
            every(CHALLENGE_SECONDS, service.challenge, "challenges"),
        ):
            stop.wait()
