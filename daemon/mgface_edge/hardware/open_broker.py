"""The warning about a lock that anyone on the network can open."""

import logging
import threading
from contextlib import AbstractContextManager

from mgface_edge.hardware.settings import DoorSections
from mgface_edge.mqtt.client import MqttClient
from mgface_edge.mqtt.exposure import is_open_to_the_network
from mgface_edge.tasks import running

log = logging.getLogger(__name__)


def open_broker_warning(config: DoorSections) -> str | None:
    if config.lock.preset in ("signed", "gpio") or not is_open_to_the_network(config.mqtt):
        return None
    return (
        f"The broker takes anonymous clients from the network, and a {config.lock.preset} lock checks no signature, "
        "so anyone there may open the door. Give the broker logins and an ACL: see configs/mosquitto."
    )


def warn_of_open_broker(config: DoorSections, client: MqttClient) -> AbstractContextManager[None]:
    """Checks once, in the background, when the broker first answers."""

    def check(stopped: threading.Event) -> None:
        while not client.wait_connected(0.2):
            if stopped.is_set():
                return
        if warning := open_broker_warning(config):
            log.warning("%s", warning)

    return running("open broker check", check)
