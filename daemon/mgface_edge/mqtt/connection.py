"""One connection to the broker. It is never reused, so nothing that it left unsent can go out late on the next."""

import socket
import ssl
import struct
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import read_small_text
from mgface_edge.mqtt.settings import MqttSettings

# The kernel gives up on data that the broker has not taken for this long, instead of delivering it minutes later.
STALL_LIMIT_MS = 3000
_ANSWER_SECONDS = 5.0
_MQTT5_ANSWER_SECONDS = 1.5  # some 3.1.1 brokers, such as amqtt, never answer it
_HEADER_BYTES = 1024  # more than any topic of ours, with its packet's header
_READ_BYTES = 2**18
_MAX_PASSWORD_LENGTH = 4096
_UNSUPPORTED_VERSION, _RECEIVE_MAXIMUM_EXCEEDED = 0x84, 0x93


class BrokerLogin:
    """Reads the password and the certificates once, at start, so that a bad file stops the command."""

    def __init__(self, settings: MqttSettings) -> None:
        self.settings = settings
        self.password = _read_password(settings.password_file) if settings.password_file else None
        self.tls = _tls_context(settings) if settings.tls else None

    def trouble(self, cause: str, remedy: str) -> UserError:
        return UserError(f"The broker at {self.settings.broker} {cause}", remedy)


class _BoundedClient(mqtt.Client):
    """An MQTT 3.1.1 broker can't be told a size limit, so the rest of an oversize packet is dropped as it arrives."""

    max_packet_bytes = bytes_received = 0

    def _sock_recv(self, bufsize: int) -> bytes:
        del self._in_packet["packet"][self.max_packet_bytes :]
        data = super()._sock_recv(min(bufsize, _READ_BYTES))
        self.bytes_received += len(data)
        return data

    def loop_forever(self, *arguments: Any, **options: Any) -> Any:
        """Drops the callbacks at the end: in a reference cycle, its sockets would wait for the garbage collector."""
        try:
            return super().loop_forever(*arguments, **options)
        finally:
            self.on_socket_open = self.on_connect = self.on_connect_fail = None
            self.on_disconnect = self.on_unsubscribe = self.on_message = None


class BrokerConnection:
    def __init__(
        self, login: BrokerLogin, client_id: str, will_topic: str | None, max_bytes: int, *, mqtt5: bool
    ) -> None:
        self._login, self._mqtt5 = login, mqtt5
        self._changed = threading.Condition()
        self._answered_ids: deque[int] = deque(maxlen=64)
        self._accepted = False
        self._refusal: UserError | None = None
        self.peer = "", 0
        """The address that the broker's name led to."""
        self.ended = False
        self.wrong_version = False
        """The broker's silence or refusal may mean that it wants the other version of MQTT."""
        protocol = mqtt.MQTTv5 if mqtt5 else mqtt.MQTTv311
        self.paho = _BoundedClient(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        self.paho.max_packet_bytes = max_bytes + _HEADER_BYTES
        self.paho.username_pw_set(login.settings.username, login.password)
        if login.tls:
            self.paho.tls_set_context(login.tls)
        if will_topic:
            self.paho.will_set(will_topic, "offline", qos=1, retain=True)
        self.paho.max_inflight_messages_set(0)
        self.paho.on_connect = self._on_connect
        self.paho.on_connect_fail = self._on_connect_fail
        self.paho.on_disconnect = self._on_disconnect
        self.paho.on_unsubscribe = self._on_unsubscribe

    def open(self, on_message: Callable[[str, bytes, bool], None]) -> None:
        """Starts a clean session. Raises UserError."""
        options: dict[str, Any] = {}
        if self._mqtt5:
            limits = Properties(PacketTypes.CONNECT)
            limits.MaximumPacketSize = self.paho.max_packet_bytes
            options = {"clean_start": True, "properties": limits}
        self.paho.on_message = lambda _client, _data, new: on_message(new.topic, bytes(new.payload), bool(new.retain))
        self.paho.on_socket_open = self._on_socket_open
        self.paho.connect_async(*self._login.settings.address, self._login.settings.keepalive_seconds, **options)
        self.paho.loop_start()
        with self._changed:
            self._changed.wait_for(lambda: self.peer[1] or self.ended)  # paho and the resolver time this out
            patience = _MQTT5_ANSWER_SECONDS if self._mqtt5 else _ANSWER_SECONDS
            self._changed.wait_for(lambda: self._accepted or self.ended, patience)
            if self._refusal:
                raise UserError(*self._refusal.args)  # a copy, whose traceback does not hold this connection
            if not self._accepted:
                self.wrong_version = True
                if self.ended:
                    remedy = "Check the port, whether it needs mqtts://, and the client certificate."
                    raise self._login.trouble("hung up", remedy)
                raise self._login.trouble("does not answer", "Check it and the network.")

    def round_trip(self, timeout_seconds: float) -> bool:
        """Leaving a topic that we never joined needs no rights and disturbs nobody."""
        _, asked_id = self.paho.unsubscribe("mgface/probe")
        with self._changed:
            self._changed.wait_for(lambda: asked_id in self._answered_ids or self.ended, timeout_seconds)
            return asked_id in self._answered_ids

    def wait_ended(self, timeout_seconds: float | None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self.ended, timeout_seconds)

    def leave(self) -> None:
        """Says goodbye, so that the broker discards the last will."""
        if self._accepted:
            self.paho.disconnect()
            self.wait_ended(1)
        self.abort()

    def abort(self) -> None:
        """Also discards what the kernel has not sent yet."""
        if isinstance(tcp := self.paho.socket(), socket.socket):
            with suppress(OSError):
                tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                socket.socket.shutdown(tcp, socket.SHUT_RDWR)  # TLS's own would go on in plain text
        self._end()

    def _on_socket_open(self, _client: mqtt.Client, _data: None, tcp: Any) -> None:
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(AttributeError):  # Linux only
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALL_LIMIT_MS)
        with self._changed:
            self.peer = tcp.getpeername()[:2]
            self._changed.notify_all()
        if self.ended:
            self.abort()

    def _on_connect(self, _client: mqtt.Client, _data: None, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure and reason.value != _UNSUPPORTED_VERSION:
            remedy = "Check mqtt.username and mqtt.password_file."
            self._refusal = self._login.trouble(f"refused the login ({reason})", remedy)
        with self._changed:
            self._accepted = not reason.is_failure
            self.ended |= reason.is_failure
            self._changed.notify_all()

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this from its `except` block, and passes nothing on
        if isinstance(error, ssl.SSLCertVerificationError):
            self._refusal = self._login.trouble(
                f"has a certificate that can't be trusted ({error.verify_message})",
                "Set mqtt.ca_file to its CA, use the host name in its certificate, and check this machine's clock.",
            )
        else:
            remedy = "Check that it is running, and check mqtt.broker."
            self._refusal = self._login.trouble(f"can't be reached ({error})", remedy)
        self.paho.disconnect()  # or paho would try again
        self._end()

    def _on_disconnect(self, _client: mqtt.Client, _data: None, _flags: Any, reason: Any, _properties: Any) -> None:
        self.wrong_version |= reason.value == _RECEIVE_MAXIMUM_EXCEEDED  # 3.1.1 has no such limit
        self._end()

    def _on_unsubscribe(self, _client: mqtt.Client, _data: None, answered_id: int, *_: Any) -> None:
        with self._changed:
            self._answered_ids.append(answered_id)
            self._changed.notify_all()

    def _end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()


def _read_password(path: Path) -> str:
    password = read_small_text(path, "Check mqtt.password_file and its owner.").partition("\n")[0][
        :_MAX_PASSWORD_LENGTH
    ]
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
