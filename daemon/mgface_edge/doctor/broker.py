"""A short connection to the broker, with the door's login and under a name that does not displace the door."""

import os
import time

from mgface_edge.config import Config
from mgface_edge.errors import UserError
from mgface_edge.mqtt.client import MqttClient

_PATIENCE_SECONDS = 12  # for both versions of MQTT


def read_lock_status(config: Config) -> str | None:
    """What `mgface-edge lock` last said, if there is one. Raises UserError if the broker can't be used."""
    statuses: list[bytes] = []
    client = MqttClient(config.mqtt, f"mgface-{config.door.name}-doctor-{os.getpid()}", quiet=True)
    client.subscribe(config.door.topic("lock/status"), lambda message: statuses.append(message.payload))
    with client:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not client.trouble and time.monotonic() < deadline:
            if client.wait_connected(0.05) and client.is_alive():  # by then what is retained has come
                return statuses[-1].decode(errors="replace") if statuses else None
    raise client.trouble or UserError(f"The broker at {config.mqtt.broker} does not answer", "Check the network.")
