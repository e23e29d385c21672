"""Alarms: retained as ON or OFF under `alarm/`, and noted in the log."""

import logging

from mgface_edge.audit.entries import Entry
from mgface_edge.audit.recorder import Recorder
from mgface_edge.hardware.settings import DoorSettings
from mgface_edge.mqtt.client import MqttClient

log = logging.getLogger(__name__)


class Alarms:
    def __init__(self, door: DoorSettings, link: MqttClient, recorder: Recorder) -> None:
        self._door, self._link, self._recorder = door, link, recorder
        self._states: dict[str, bool] = {}

    def set(self, name: str, active: bool) -> None:
        was_active = self._states.get(name)
        if active == was_active:
            return
        self._states[name] = active
        self._link.retain(self._door.topic(f"alarm/{name}"), "ON" if active else "OFF")
        if active:
            log.warning("Alarm: %s", name)
        if active or was_active:
            self._recorder.record(Entry("alarm", name, door=self._door.name, details={"active": active}))
