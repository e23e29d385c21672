"""Home Assistant's device discovery: one retained message that describes the door's topics."""

import json
from importlib.metadata import version
from typing import Any, get_args

from mgface_edge.hardware.settings import Command, DoorSections
from mgface_edge.mqtt.client import Message, MqttClient
from mgface_edge.throttle import Throttle

COMMAND_LIFETIME_SECONDS = 5
BUTTONS = {"unlock": "Unlock", "lockdown": "Lockdown", "normal": "Back to normal"}
# A key of `health`: its name, its unit, its device class.
GAUGES = {
    "frames_per_second": ("Frame rate", "fps", None),
    "frame_age_ms": ("Frame age", "ms", "duration"),
    "latency_ms": ("Time to decide", "ms", "duration"),
    "temperature_c": ("Temperature", "°C", "temperature"),
    "disk_free_mb": ("Free disk", "MB", "data_size"),
}


def offer_discovery(config: DoorSections, link: MqttClient) -> None:
    """Now, after each reconnect, and whenever Home Assistant starts."""
    prefix = config.home_assistant.prefix
    topic, payload = f"{prefix}/device/mgface_{config.door.name}/config", json.dumps(describe(config))
    births = Throttle(5, 10)

    def on_birth(message: Message) -> None:
        if message.payload == b"online" and births.allows():
            link.retain(topic, payload)

    link.retain(topic, payload)
    link.subscribe(f"{prefix}/status", on_birth)


def describe(config: DoorSections) -> dict[str, Any]:
    device_id = f"mgface_{config.door.name}"
    components = {key: entity | {"unique_id": f"{device_id}_{key}"} for key, entity in _entities(config).items()}
    withdrawn = {command: {"platform": "button"} for command in get_args(Command)}  # a bare platform removes it
    return {
        "device": {"identifiers": [device_id], "name": f"Door {config.door.name}", "model": "mgface-edge"},
        "origin": {"name": "mgface-edge", "sw_version": version("mgface-edge")},
        "availability_topic": config.door.topic("status"),
        "components": withdrawn | components,
    }


def _entities(config: DoorSections) -> dict[str, dict[str, Any]]:
    def entity(platform: str, name: str, leaf: str, **options: Any) -> dict[str, Any]:
        given = {key: value for key, value in options.items() if value is not None}
        return {"platform": platform, "name": name, "state_topic": config.door.topic(leaf), **given}

    def wired(name: str, leaf: str, pin: str = "contact_pin", **options: str) -> dict[str, Any]:
        """An input may be on the lock's board, which the kiosk can't know: there the user enables these."""
        here = dict(config.doorway).get(pin) is not None
        return entity("binary_sensor", name, leaf, enabled_by_default=here, **options)

    entities = {
        "decision": entity(
            "event",
            "Decision",
            "decision",
            event_types=["granted", "refused"],
            value_template="{{ dict(value_json, event_type='granted' if value_json.granted else 'refused') | tojson }}",
        ),
        "mode": entity("sensor", "Mode", "mode", device_class="enum", options=["normal", "lockdown", "hold_open"]),
        "contact": wired("Door", "contact", device_class="door", payload_on="open", payload_off="closed"),
        "forced_open": wired("Forced open", "alarm/forced_open", device_class="tamper"),
        "held_open": wired("Held open", "alarm/held_open", device_class="problem"),
        "spoofing": entity("binary_sensor", "Spoofing", "alarm/spoofing", device_class="tamper"),
        "camera_tamper": entity("binary_sensor", "Camera tamper", "alarm/camera_tamper", device_class="tamper"),
        "guessing": entity("binary_sensor", "Badge or PIN guessing", "alarm/guessing", device_class="tamper"),
        "tamper": wired("Tamper switch", "alarm/tamper", "tamper_pin", device_class="tamper"),
        "fire": wired("Fire alarm", "alarm/fire", "fire_pin", device_class="smoke"),
        "bell": entity(
            "event",
            "Bell",
            "bell",
            device_class="doorbell",
            event_types=["ring"],
            value_template="{{ {'event_type': 'ring'} | tojson }}",
        ),
        "fault": entity(
            "binary_sensor",
            "Fault",
            "health",
            device_class="problem",
            value_template="{{ 'ON' if value_json.faults else 'OFF' }}",
            json_attributes_topic=config.door.topic("health"),
            json_attributes_template="{{ {'faults': value_json.faults} | tojson }}",
        ),
    }
    for key, (name, unit, device_class) in GAUGES.items():
        entities[key] = entity(
            "sensor",
            name,
            "health",
            value_template=f"{{{{ value_json.get('{key}') }}}}",
            unit_of_measurement=unit,
            device_class=device_class,
            state_class="measurement",
            entity_category="diagnostic",
        )
    expires = f"{{{{ (utcnow() + timedelta(seconds={COMMAND_LIFETIME_SECONDS})).isoformat() }}}}"
    for command in sorted(config.remote.commands):
        entities[command] = {
            "platform": "button",
            "name": BUTTONS[command],
            "command_topic": config.door.topic("command"),
            "command_template": json.dumps({"command": command, "expires": expires}),
        }
    return entities
