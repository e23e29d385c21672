"""Brings the alarms and the bell of a separate lock board to the kiosk's events, for its log, alerts and console."""

from collections.abc import Callable
from functools import partial

from mgface_edge.events import Alarm, BellRang, Event
from mgface_edge.hardware.settings import DoorSections
from mgface_edge.mqtt.client import Message, MqttClient
from mgface_edge.throttle import Throttle

_PIN_OF_ALARM = {"forced_open": "contact_pin", "held_open": "contact_pin", "fire": "fire_pin", "tamper": "tamper_pin"}


def hear_lock_board(config: DoorSections, client: MqttClient, publish: Callable[[Event], object]) -> None:
    """The messages are not signed, so they only inform. An input that is wired to the kiosk is not listened for."""
    wired, rings = dict(config.doorway), Throttle(10, 60)

    def hear_alarm(name: str, message: Message) -> None:
        publish(Alarm(name, message.payload == b"ON", relayed=True))

    def hear_bell(message: Message) -> None:
        if not message.retained and rings.allows():
            publish(BellRang(relayed=True))

    for name, pin in _PIN_OF_ALARM.items():
        if wired.get(pin) is None:
            client.subscribe(config.door.topic(f"alarm/{name}"), partial(hear_alarm, name))
    if not config.doorway.pins:
        client.subscribe(config.door.topic("alarm/input_fault"), partial(hear_alarm, "input_fault"))
    if wired.get("bell_pin") is None:
        client.subscribe(config.door.topic("bell"), hear_bell)
