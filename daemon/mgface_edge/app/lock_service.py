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
from mgface_edge.hardware.contact import Contact, watch_contact
from mgface_edge.hardware.lock_feedback import REMEDIES, result
from mgface_edge.hardware.receiver import RefusedUnlock, Verifier
from mgface_edge.hardware.relay import Relay
from mgface_edge.hardware.settings import DoorSections
from mgface_edge.hardware.unlock import read_public_key
from mgface_edge.integrations.audit_log import AuditLog
from mgface_edge.integrations.mqtt_events import MqttEvents
from mgface_edge.mqtt.client import Message, MqttClient
from mgface_edge.tasks import every
from mgface_edge.throttle import Throttle

log = logging.getLogger(__name__)

CHALLENGE_SECONDS = 2.0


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
        Relay(lock.pin, lock.active_low, config.gpio.chip),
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
    bus = EventBus()
    with (
        recorder,
        relay,
        link,
        bus.subscribed("mqtt", MqttEvents(door, link)),
        bus.subscribed("audit", AuditLog(door.name, recorder)),
        watch_contact(contact, config, home, bus.publish),
        every(CHALLENGE_SECONDS, challenge),
    ):
        stop.wait()
