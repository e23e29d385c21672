"""A site's topics on the broker. It has a connection of its own, so a roster in transit never delays an unlock."""

import secrets
import threading
from collections.abc import Collection
from functools import partial
from typing import Self

from mgface_edge.errors import UserError
from mgface_edge.hardware.settings import MqttSettings
from mgface_edge.mqtt.client import Message, MqttClient

MAX_MESSAGE_BYTES = 32_000_000
CONNECT_SECONDS = 3
FLUSH_SECONDS = 10


class Channel:
    """Holds only the newest message of each topic, so a flood can't fill the memory."""

    def __init__(self, settings: MqttSettings, *, quiet: bool = False) -> None:
        """A command is `quiet`, and learns of an outage from `require_broker`."""
        self.broker = settings.broker
        self._link = MqttClient(settings, f"mgface-sync{secrets.token_hex(6)}", quiet=quiet)
        self._watched: set[str] = set()
        self._mail: dict[str, bytes] = {}
        self._arrival = threading.Condition()

    def __enter__(self) -> Self:
        self._link.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._link.is_alive()
        self._link.__exit__()

    @property
    def session(self) -> int | None:
        """None while offline, and another number after each reconnect."""
        return self._link.connections if self._link.connected else None

    def require_broker(self, consequence: str) -> None:
        if not self._link.wait_connected(CONNECT_SECONDS):
            why = self._link.trouble or UserError(f"The broker at {self.broker} does not answer", "Check the network.")
            raise UserError(why.cause, f"{why.remedy} {consequence}")

    def watch(self, topics: Collection[str]) -> None:
        """These and no others. The broker sends what it retains on each that is new."""
        for topic in self._watched.difference(topics):
            self._link.unsubscribe(topic)
        for topic in topics:
            if topic not in self._watched:
                self._link.subscribe(topic, partial(self._keep, topic), MAX_MESSAGE_BYTES)
        self._watched = set(topics)

    def take(self, wait_seconds: float = 0) -> dict[str, bytes]:
        with self._arrival:
            self._arrival.wait_for(lambda: self._mail, wait_seconds)
            mail, self._mail = self._mail, {}
        return mail

    def fetch(self, topic: str) -> bytes | None:
        """What the broker retains on a topic that is not watched: empty for nothing, None if it did not answer."""
        found: list[bytes] = [b""]
        self._link.subscribe(topic, lambda message: found.append(message.payload), MAX_MESSAGE_BYTES)
        answered = self.flush()
        self._link.unsubscribe(topic)
        return found[-1] if answered else None

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        self._link.publish(topic, payload, qos=int(retain), retain=retain)

    def flush(self) -> bool:
        """True once the broker has had all that was sent on this connection."""
        return self._link.is_alive(FLUSH_SECONDS)

    def _keep(self, topic: str, message: Message) -> None:
        if message.payload:
            with self._arrival:
                self._mail[topic] = message.payload
                self._arrival.notify()
