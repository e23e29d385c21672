"""A short visit to the broker, with the door's login and under a name that does not displace the door."""

import logging
import os
import queue
import time
from dataclasses import dataclass
from logging.handlers import QueueHandler

from mgface_edge.config import Config
from mgface_edge.errors import UserError
from mgface_edge.mqtt import client as link

_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Visit:
    trouble: UserError | None
    lock_status: str | None = None


def visit_broker(config: Config) -> Visit:
    complaints: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    link.log.addHandler(listener := QueueHandler(complaints))
    statuses: list[bytes] = []
    try:
        visitor = link.MqttClient(config.mqtt, f"mgface-{config.door.name}-doctor-{os.getpid()}")
        visitor.subscribe(config.door.topic("lock/status"), lambda message: statuses.append(message.payload))
        with visitor:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while complaints.empty() and time.monotonic() < deadline:
                if visitor.wait_connected(0.05) and visitor.is_alive():  # by then what is retained has come
                    return Visit(None, statuses[-1].decode(errors="replace") if statuses else None)
    except UserError as error:
        return Visit(error)
    finally:
        link.log.removeHandler(listener)
    if complaints.empty():
        return Visit(UserError(f"The broker at {config.mqtt.broker} does not answer", "Check it and the network."))
    complaint = complaints.get().getMessage().partition(" Nothing is sent")[0]
    cause, _, remedy = complaint.rpartition(". ")
    return Visit(UserError(cause, remedy))
