"""The one owner of the MQTT connection. It reconnects by itself, and drops what is published while it is offline."""

import logging
import socket
import ssl
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Self

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from mgface_edge.errors import UsageError, UserError
from mgface_edge.mqtt.settings import MqttSettings

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 4096
ROUND_TRIP_SECONDS = 1.0
# The kernel gives up on data that the broker has not taken for this long, instead of delivering it minutes later.
STALL_LIMIT_MS = 3000


@dataclass(frozen=True)
class Message:
    payload: bytes
    retained: bool


class MqttClient:
    """Subscriptions outlive a reconnect. Handlers run on the network thread, so they must not call `is_alive`."""

    def __init__(
        self, settings: MqttSettings, client_id: str, status_topic: str | None = None, *, quiet: bool = False
    ) -> None:
        self._quiet = quiet
        self._settings = settings
        self._status_topic = status_topic
        self._client = self._make_client(client_id)
        self._topics: set[str] = set()
        self._retained: dict[str, str] = {}
        self._restoring = threading.Lock()
        self._connected = threading.Event()
        self._probing = threading.Lock()
        self._answered = threading.Condition()
        self._answered_ids: deque[int] = deque(maxlen=64)
        self.trouble: UserError | None = None
        """Why it is offline."""
        self._closing = False
        self.connections = 0
        """How many there have been. What was sent on an earlier one may be lost."""

    def __enter__(self) -> Self:
        self._client.connect_async(*self._settings.address, keepalive=self._settings.keepalive_seconds)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        if self._status_topic:  # the last will only speaks for a link that is lost
            self.publish(self._status_topic, "offline", qos=1, retain=True)
            self.is_alive()
        self._client.disconnect()
        self._client.loop_stop()

    @property
    def connected(self) -> bool:
        return self._connected.is_set()

    def wait_connected(self, timeout_seconds: float | None) -> bool:
        return self._connected.wait(timeout_seconds)

    def subscribe(self, topic: str, handler: Callable[[Message], object], max_bytes: int = MAX_MESSAGE_BYTES) -> None:
        """At QoS 0 on a clean session, so that the broker keeps nothing for later."""

        def deliver(_client: mqtt.Client, _data: None, message: mqtt.MQTTMessage) -> None:
            if len(message.payload) > max_bytes:
                return
            try:
                handler(Message(bytes(message.payload), bool(message.retain)))
            except Exception:  # it would end the network thread
                log.exception("A message on %s could not be handled", topic)

        self._client.message_callback_add(topic, deliver)
        with self._restoring:
            self._topics.add(topic)
            if self.connected:
                self._client.subscribe(topic)

    def unsubscribe(self, topic: str) -> None:
        with self._restoring:
            self._topics.discard(topic)
            if self.connected:
                self._client.unsubscribe(topic)
        self._client.message_callback_remove(topic)

    def publish(self, topic: str, payload: str | bytes, qos: int = 0, retain: bool = False) -> bool:
        """False when it was dropped."""
        return self.connected and self._client.publish(topic, payload, qos, retain).rc == mqtt.MQTT_ERR_SUCCESS

    def retain(self, topic: str, payload: str) -> None:
        """Publish a state now, and again after every reconnect: a restarted broker may have forgotten it."""
        with self._restoring:
            self._retained[topic] = payload
            self.publish(topic, payload, qos=1, retain=True)

    def is_alive(self, timeout_seconds: float = ROUND_TRIP_SECONDS) -> bool:
        """One round trip to the broker. Leaving a topic that we never joined needs no rights and disturbs nobody."""
        with self._probing, self._answered:
            if not self.connected:
                return False
            self._answered_ids.clear()
            _, asked_id = self._client.unsubscribe("mgface/probe")
            self._answered.wait_for(lambda: asked_id in self._answered_ids or not self.connected, timeout_seconds)
            return asked_id in self._answered_ids

    def _make_client(self, client_id: str) -> mqtt.Client:
        settings = self._settings
        client = mqtt.Client(CallbackAPIVersion.VERSION2, client_id=client_id, clean_session=True)
        if settings.username:
            password = _read_password(settings.password_file) if settings.password_file else None
            client.username_pw_set(settings.username, password)
        if settings.tls:
            client.tls_set_context(_tls_context(settings))
        if self._status_topic:
            client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 3)
        client.max_inflight_messages_set(0)
        client.on_socket_open = _tune_socket
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_unsubscribe = self._on_unsubscribe
        return client

    def _on_connect(self, client: mqtt.Client, _data: None, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._complain(f"refused the login ({reason})", "Check mqtt.username and mqtt.password_file.")
            return
        client.drop_out_messages()  # paho would send again whatever the last connection left unacknowledged
        with self._restoring:
            for topic in self._topics:
                client.subscribe(topic)
            for topic, payload in self._retained.items():
                client.publish(topic, payload, qos=1, retain=True)
            if self._status_topic and not self._closing:
                client.publish(self._status_topic, "online", qos=1, retain=True)
            self.connections += 1
            self._connected.set()
        self.trouble = None
        log.info("Connected to the broker at %s", self._settings.broker)

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this from its `except` block, and passes nothing on
        if isinstance(error, ssl.SSLCertVerificationError):
            self._complain(
                f"has a certificate that can't be trusted ({error.verify_message})",
                "Set mqtt.ca_file to its CA, use the host name in its certificate, and check this machine's clock.",
            )
        else:
            self._complain(f"can't be reached ({error})", "Check that it is running, and check mqtt.broker.")

    def _on_disconnect(self, *_: Any) -> None:
        was_connected = self.connected
        self._connected.clear()
        with self._answered:
            self._answered.notify_all()
        if was_connected:
            self._complain("was lost", "Check it and the network, and that no other door has this door.name.")
        else:
            self._complain("hung up", "Check the port, whether it needs mqtts://, and the client certificate.")

    def _on_unsubscribe(self, _client: mqtt.Client, _data: None, answered_id: int, *_: Any) -> None:
        with self._answered:
            self._answered_ids.append(answered_id)
            self._answered.notify_all()

    def _complain(self, cause: str, remedy: str) -> None:
        """Once an outage."""
        if not (self.trouble or self._closing):
            self.trouble = UserError(f"The broker at {self._settings.broker} {cause}", remedy)
            if not self._quiet:
                log.warning("%s Nothing is sent until it answers; trying again.", self.trouble)


def _tune_socket(_client: mqtt.Client, _data: None, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(AttributeError):  # Linux only
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALL_LIMIT_MS)


def _read_password(path: Path) -> str:
    try:
        with path.open(encoding="utf-8") as file:
            password = file.readline(MAX_MESSAGE_BYTES).rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not text"
        raise UsageError(f"mqtt.password_file {path} can't be read ({cause})", "Check its path and owner.") from None
    if not password:
        raise UsageError(f"mqtt.password_file {path} is empty", "Put the password on its first line.")
    return password


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    def refuse_passphrase() -> NoReturn:
        raise OSError("the key is encrypted")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # verifies the chain and the host name
    loading = f"mqtt.ca_file {settings.ca_file}"
    try:
        if settings.ca_file:
            context.load_verify_locations(settings.ca_file)
        else:
            context.load_default_certs()
        loading = f"mqtt.cert_file {settings.cert_file} or its key"
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, refuse_passphrase)
    except OSError as error:
        raise UsageError(f"{loading} can't be used ({error})", "Give a readable, unencrypted PEM file.") from None
    return context
