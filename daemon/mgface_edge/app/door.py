"""Wires the access controller to the lock, the broker and the audit log. It needs no camera."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from mgface_edge.access.attempts import People
from mgface_edge.access.controller import TICK_SECONDS, AccessController
from mgface_edge.access.used_passes import UsedPasses
from mgface_edge.admin.context import Actor
from mgface_edge.admin.mqtt_commands import obey_commands
from mgface_edge.admin.readers import describe_devices
from mgface_edge.app.requests import door_requests
from mgface_edge.app.site import Site
from mgface_edge.audit.recorder import Recorder
from mgface_edge.events import Alarm
from mgface_edge.hardware.contact import Contact
from mgface_edge.hardware.inputs import watch_inputs
from mgface_edge.hardware.lock_driver import LockDriver
from mgface_edge.hardware.lock_feedback import LockFeedback
from mgface_edge.hardware.open_broker import warn_of_open_broker
from mgface_edge.hardware.panel import open_panel
from mgface_edge.hardware.relay import Relay
from mgface_edge.hardware.unlock import load_signing_key
from mgface_edge.integrations.audit_log import AuditLog
from mgface_edge.integrations.home_assistant import offer_discovery
from mgface_edge.integrations.lock_board import hear_lock_board
from mgface_edge.integrations.mqtt_events import MqttEvents
from mgface_edge.mqtt.client import MqttClient
from mgface_edge.readers.service import open_readers
from mgface_edge.tasks import every


@dataclass(frozen=True)
class Door:
    controller: AccessController
    mqtt: MqttClient


@contextmanager
def open_door(site: Site, people: People, relay: Relay | None) -> Iterator[Door]:
    home, config, door, events = site.home, site.config, site.config.door, site.events
    mqtt = MqttClient(config.mqtt, f"mgface-{door.name}", door.topic("status"))
    recorder, contact = Recorder(home, config.log), Contact(config.doorway)
    with ExitStack() as stack:
        lock = None
        if config.drives_a_lock:
            lock = LockDriver(config, load_signing_key(home), mqtt, relay, contact, LockFeedback(door, mqtt, recorder))
        panel = stack.enter_context(open_panel(config.panel, config.gpio.chip))
        controller = AccessController(
            times=door,
            face_starts_with=config.intent.start,
            people=people,
            policy=site.policy,
            moment=site.clock.read,
            lockdown=site.lockdown,
            used_passes=UsedPasses(home),
            lock=lock,
            panel=panel,
            publish=events.publish,
        )
        site.requests.update(door_requests(site, controller, people))
        if config.home_assistant.discovery:
            offer_discovery(config, mqtt)
        stack.enter_context(recorder)
        stack.enter_context(obey_commands(site.admin(Actor("mqtt")), mqtt))
        hear_lock_board(config, mqtt, events.publish)
        stack.enter_context(mqtt)
        stack.enter_context(warn_of_open_broker(config, mqtt))
        audit = stack.enter_context(closing(AuditLog(door.name, recorder)))
        stack.enter_context(events.subscribed("audit log", audit))
        stack.enter_context(events.subscribed("mqtt", MqttEvents(door, mqtt)))
        stack.enter_context(events.subscribed("door list", site.sync.monitor.hear))
        stack.enter_context(watch_inputs(config, contact, relay, events.publish))
        stack.callback(controller.close)
        events.publish(Alarm("spoofing", False))
        controller.tick()
        stack.enter_context(every(TICK_SECONDS, controller.tick, "controller"))
        readers = stack.enter_context(open_readers(config.readers, config.gpio.chip, controller.handle))
        if config.readers:
            stack.enter_context(events.subscribed("reader lights", readers.on_event))
        site.requests["devices"] = lambda: describe_devices(readers, panel)
        for part in (mqtt, lock, panel, readers, recorder):
            if part is not None:
                site.watch_faults(part.faults)
        yield Door(controller, mqtt)
