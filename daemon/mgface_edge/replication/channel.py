"""A site's topics on the broker. It has a connection of its own, so people in transit never delay an unlock."""

import secrets
import threading
from collections import deque
from collections.abc import Collection
from functools import partial
from typing import Self

from mgface_edge.errors import UserError
from mgface_edge.mqtt.client import Message, MqttClient
from mgface_edge.mqtt.settings import MqttSettings

MAX_MESSAGE_BYTES = 8_000_000
"""An owner of protocol 1 does not split its pages."""
CONNECT_SECONDS = 3
FLUSH_SECONDS = 10
_MESSAGES_A_TOPIC = 4


class Channel:
    """Holds only the newest few messages of each topic, so a flood can't fill the memory."""

    def __init__(self, settings: MqttSettings, *, quiet: bool = False) -> None:
        """A command is `quiet`, and learns of an outage from `require_broker`."""
        self.broker = settings.broker
        self._client = MqttClient(
            settings, f"mgface-sync{secrets.token_hex(6)}", quiet=quiet, max_bytes=MAX_MESSAGE_BYTES
        )
        self._watched: set[str] = set()
        self._inbox: dict[str, deque[bytes]] = {}
        self._woken = False
        self._arrival = threading.Condition()

    def __enter__(self) -> Self:
        self._client.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._client.is_alive()
        self._client.__exit__()

    @property
    def session(self) -> int | None:
        """None while offline, and another number after each reconnect."""
        return self._client.connections if self._client.connected else None

    def require_broker(self, consequence: str) -> None:
        if not self._client.wait_connected(CONNECT_SECONDS):
            why = self._client.trouble or UserError(
                f"The broker at {self.broker} does not answer", "Check the network."
            )
            raise UserError(why.cause, f"{why.remedy} {consequence}")

    def watch(self, topics: Collection[str]) -> None:
        """These and no others. The broker sends what it retains on each that is new."""
        for topic in self._watched.difference(topics):
            self._client.unsubscribe(topic)
        for topic in topics:
            if topic not in self._watched:
                self._client.subscribe(topic, partial(self._keep, topic))
        self._watched = set(topics)

    def take(self, wait_seconds: float = 0) -> list[tuple[str, bytes]]:
        if not self._client.connected:
            self._client.wait_connected(wait_seconds)
            wait_seconds = 0
        with self._arrival:
            self._arrival.wait_for(lambda: self._inbox or self._woken, wait_seconds)
            inbox, self._inbox, self._woken = self._inbox, {}, False
        return [(topic, payload) for topic, payloads in inbox.items() for payload in payloads]

    def wake(self) -> None:
        """Ends the wait in `take`. Safe from any thread."""
        with self._arrival:
            self._woken = True
            self._arrival.notify()

    def fetch(self, topic: str) -> bytes | None:
        """What the broker retains on a topic that is not watched: empty for nothing, None if it did not answer."""
        found: list[bytes] = [b""]
        self._client.subscribe(topic, lambda message: found.append(message.payload))
        answered = self.flush()
        self._client.unsubscribe(topic)
        return found[-1] if answered else None

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        self._client.publish(topic, payload, qos=int(retain and bool(payload)), retain=retain)

    def flush(self) -> bool:
        """True once the broker has had all that was sent on this connection."""
        return self._client.is_alive(FLUSH_SECONDS)

    def _keep(self, topic: str, message: Message) -> None:
        if message.payload:
            with self._arrival:
                self._inbox.setdefault(topic, deque(maxlen=_MESSAGES_A_TOPIC)).append(message.payload)
                self._arrival.notify()
