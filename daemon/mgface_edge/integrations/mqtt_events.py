"""Publishes the door's events and states under `mgface/<door>/`."""

import json
from datetime import UTC, datetime
from typing import Any

from mgface_edge import events
from mgface_edge.hardware.settings import DoorSettings
from mgface_edge.hardware.unlock import timestamp
from mgface_edge.mqtt.client import MqttClient


def facts_of(decision: events.Decision) -> dict[str, Any]:
    """What the message and the audit log both say."""
    return {
        "id": decision.id,
        "credentials": list(decision.credentials),
        "masked": decision.masked,
        "route": decision.route,
        "score": None if decision.score is None else round(float(decision.score), 4),
        "pass_mark": decision.pass_mark and round(decision.pass_mark, 4),
        "latency_ms": decision.latency_ms,
        "unlock": decision.unlock,
    }


class MqttEvents:
    def __init__(self, door: DoorSettings, client: MqttClient) -> None:
        self._door, self._client = door, client

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Decision():
                message = {"granted": event.granted, "reason": event.reason, "person_id": event.person_id}
                named = {"name": event.name} if self._door.publish_names and event.granted else {}
                self._send("decision", event.time, **message, **named, **facts_of(event))
            case events.Prompt():
                self._send("prompt", prompt=event.code, seconds=round(event.seconds, 1))
            case events.BellRang(relayed=False):
                self._send("bell")
            case events.ModeChanged():
                self._retain("mode", event.mode)
            case events.Alarm(relayed=False):
                self._retain(f"alarm/{event.name}", "ON" if event.active else "OFF")
            case events.ContactChanged():
                self._retain("contact", "open" if event.is_open else "closed")
            case events.HealthReported():
                self._retain("health", json.dumps(event.health))

    def _send(self, leaf: str, time: datetime | None = None, **fields: Any) -> None:
        message = {"time": timestamp(time or datetime.now(UTC)), "door": self._door.name, **fields}
        self._client.publish(self._door.topic(leaf), json.dumps(message), qos=1)

    def _retain(self, leaf: str, state: str) -> None:
        self._client.retain(self._door.topic(leaf), state)
