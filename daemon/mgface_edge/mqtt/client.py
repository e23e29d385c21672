"""The one owner of the MQTT connection. It reconnects by itself, and drops what is published while it is offline."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from mgface_edge.errors import UserError
from mgface_edge.faults import Fault
from mgface_edge.mqtt.connection import BrokerConnection, BrokerLogin
from mgface_edge.mqtt.settings import MqttSettings
from mgface_edge.tasks import running
from mgface_edge.throttle import Throttle

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 4096
ROUND_TRIP_SECONDS = 1.0
_RETRY_SECONDS = 1.0
# Shares of mqtt.keepalive_seconds: by default a hung broker is noticed within 7 s.
_PROBE_EVERY, _PROBE_FOR = 0.2, 0.5


@dataclass(frozen=True)
class Message:
    payload: bytes
    retained: bool


class MqttClient:
    """Speaks MQTT 5, or 3.1.1 to a broker that does not. Subscriptions outlive a reconnect.

    Handlers run on the network thread, so they must not call `is_alive`. A message over `max_bytes` is never held in
    memory. A client with a `status_topic` is a door's: it keeps that topic true, and gives up on a hung broker quickly.
    """

    def __init__(
        self,
        settings: MqttSettings,
        client_id: str,
        status_topic: str | None = None,
        *,
        quiet: bool = False,
        max_bytes: int = MAX_MESSAGE_BYTES,
    ) -> None:
        self._login, self._client_id, self._status_topic = BrokerLogin(settings), client_id, status_topic
        self._quiet, self._max_bytes = quiet, max_bytes
        self._handlers: dict[str, Callable[[Message], object]] = {}
        self._retained: dict[str, str] = {}
        self._connection: BrokerConnection | None = None
        self._restoring = threading.Lock()
        self._connected = threading.Event()
        self._closing = False
        self._oversize_warnings = Throttle(1, 60)
        self._stack = ExitStack()
        self.trouble: UserError | None = None
        """Why it is offline."""
        self.connections = 0
        """How many there have been. What was sent on an earlier one may be lost."""

    def __enter__(self) -> Self:
        self._stack.enter_context(running("broker", self._stay_connected, self._leave))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def connected(self) -> bool:
        return self._live is not None

    def faults(self) -> list[Fault]:
        """A client that was closed on purpose has none."""
        return [] if self.connected or self._closing else [Fault.BROKER_OFFLINE]

    def wait_connected(self, timeout_seconds: float | None) -> bool:
        return self._connected.wait(timeout_seconds)

    def subscribe(self, topic: str, handler: Callable[[Message], object]) -> None:
        """One handler for one whole topic, at QoS 0 on a clean session, so that the broker keeps nothing for later."""
        with self._restoring:
            self._handlers[topic] = handler
            if connection := self._live:
                connection.paho.subscribe(topic)

    def unsubscribe(self, topic: str) -> None:
        with self._restoring:
            self._handlers.pop(topic, None)
            if connection := self._live:
                connection.paho.unsubscribe(topic)

    def publish(self, topic: str, payload: str | bytes, qos: int = 0, retain: bool = False) -> bool:
        """False when it was dropped."""
        connection = self._live
        return connection is not None and not connection.paho.publish(topic, payload, qos, retain).rc

    def retain(self, topic: str, payload: str) -> None:
        """Publish a state now, and again after every reconnect: a restarted broker may have forgotten it."""
        with self._restoring:
            self._retained[topic] = payload
            self.publish(topic, payload, qos=1, retain=True)

    def is_alive(self, timeout_seconds: float = ROUND_TRIP_SECONDS) -> bool:
        """One round trip to the broker."""
        connection = self._live
        return connection is not None and connection.round_trip(timeout_seconds)

    @property
    def _live(self) -> BrokerConnection | None:
        connection = self._connection
        return connection if connection and self._connected.is_set() and not connection.ended else None

    def _stay_connected(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            for mqtt5 in (True, False):
                connection = BrokerConnection(
                    self._login, self._client_id, self._status_topic, self._max_bytes, mqtt5=mqtt5
                )
                with self._restoring:
                    if self._closing:
                        return
                    self._connection = connection
                try:
                    connection.open(self._deliver)
                    self._restore(connection)
                    self._watch(connection)
                except UserError as trouble:
                    if not (mqtt5 and connection.wrong_version):
                        self._complain(trouble)
                        break
                finally:
                    self._connected.clear()
                    connection.abort()
            stopped.wait(_RETRY_SECONDS)

    def _restore(self, connection: BrokerConnection) -> None:
        with self._restoring:
            if self._closing:
                return
            for topic in self._handlers:
                connection.paho.subscribe(topic)
            status = {self._status_topic: "online"} if self._status_topic else {}
            for topic, payload in (self._retained | status).items():
                connection.paho.publish(topic, payload, qos=1, retain=True)
            self.connections += 1
            self._connected.set()
        self.trouble = None
        log.info("Connected to the broker at %s", self._login.settings.broker)

    def _watch(self, connection: BrokerConnection) -> None:
        """Raises UserError when the connection is over."""
        keepalive = self._login.settings.keepalive_seconds
        while not connection.wait_ended(_PROBE_EVERY * keepalive if self._status_topic else None):
            received = connection.paho.bytes_received
            connection.round_trip(_PROBE_FOR * keepalive)
            if connection.paho.bytes_received == received and not connection.ended:
                raise self._login.trouble("has stopped answering", "Restart it, and check the network.")
        raise self._login.trouble("was lost", "Check it and the network, and that no other door has this door.name.")

    def _leave(self) -> None:
        with self._restoring:
            self._closing = True
        if self._status_topic:  # the last will only speaks for a connection that is lost
            self.publish(self._status_topic, "offline", qos=1, retain=True)
            self.is_alive()
        if self._connection:
            self._connection.leave()

    def _deliver(self, topic: str, payload: bytes, retained: bool) -> None:
        with self._restoring:  # a handler may answer a retained message, so it waits until publishing works
            handler = self._handlers.get(topic)
        if not handler:
            return
        if len(payload) > self._max_bytes:
            if self._oversize_warnings.allows():
                log.warning("A message on %s was ignored: it is over the limit of %d bytes.", topic, self._max_bytes)
            return
        try:
            handler(Message(payload, retained))
        except Exception:  # it would end the network thread
            log.exception("A message on %s could not be handled", topic)

    def _complain(self, trouble: UserError) -> None:
        """Once an outage."""
        if not (self.trouble or self._closing):
            self.trouble = trouble.with_traceback(None)
            if not self._quiet:
                log.warning("%s Nothing is sent until it answers; trying again.", trouble)
