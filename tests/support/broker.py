"""A real mosquitto on loopback, and a client that listens to it."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import paho.mqtt.client as mqtt

from support.waiting import PATIENCE_SECONDS, wait_for

MOSQUITTO = shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"]))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Mosquitto:
    """Keeps its port over restarts, and forgets what it retained. `config` replaces the open listener."""

    def __init__(self, folder: Path, config: str = "listener {port} 127.0.0.1\nallow_anonymous true\n"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config_path, self.log_path = folder / "mosquitto.conf", folder / "mosquitto.log"
        self.config_path.write_text(f"user {getpass.getuser()}\n" + config.replace("{port}", str(self.port)))
        self.process = None
        self.listeners = []

    def start(self):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen([MOSQUITTO, "-c", self.config_path], stdout=log, stderr=log)
        wait_for(self._accepts, "mosquitto to listen")

    def _accepts(self):
        assert self.process.poll() is None, self.log_path.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()

    def listen(self, topic="#", **login) -> "Listener":
        """A new client, already subscribed. Make another after a restart."""
        self.listeners.append(Listener(self.port, topic, **login))
        return self.listeners[-1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for listener in self.listeners:
            listener.close()
        self.stop()


@dataclass(frozen=True)
class Message:
    topic: str
    text: str
    qos: int
    retained: bool
    received_at: float

    @property
    def json(self):
        return json.loads(self.text)


class Listener:
    """Keeps all it hears. A `leaf` is the end of a topic: "unlock", "status", "alarm/held_open"."""

    def __init__(self, port, topic="#", username=None, password=None, ca_file=None):
        self.messages: list[Message] = []
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        if username:
            self.client.username_pw_set(username, password)
        if ca_file:
            self.client.tls_set(str(ca_file))
        self._acknowledged = threading.Semaphore(0)
        self.client.on_subscribe = self.client.on_unsubscribe = lambda *_: self._acknowledged.release()
        self.client.on_message = lambda _client, _data, m: self.messages.append(
            Message(m.topic, m.payload.decode(errors="replace"), m.qos, bool(m.retain), time.monotonic())
        )
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        self.client.subscribe(topic, qos=1)
        assert self._acknowledged.acquire(timeout=PATIENCE_SECONDS)

    def on(self, leaf) -> list[Message]:
        return [message for message in self.messages if f"/{message.topic}".endswith(f"/{leaf}")]

    def wait(self, leaf, count=1) -> list[Message]:
        """Every message on `leaf`, once there are at least `count`."""
        wait_for(lambda: len(self.on(leaf)) >= count, f"{count} message(s) on {leaf}")
        return self.on(leaf)

    def wait_latest(self, leaf, text):
        wait_for(lambda: [message.text for message in self.on(leaf)][-1:] == [text], f"{text} on {leaf}")

    def settle(self) -> "Listener":
        """Returns once all that the broker has so far has arrived. Call it before asserting that nothing came."""
        self.client.unsubscribe(f"settle/{uuid.uuid4()}")
        assert self._acknowledged.acquire(timeout=PATIENCE_SECONDS)
        return self

    def publish(self, topic, payload, retain=False):
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(PATIENCE_SECONDS)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
