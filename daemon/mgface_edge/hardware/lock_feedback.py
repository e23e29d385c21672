"""What `mgface-edge lock` tells the kiosk, so that the kiosk can say why a granted door stayed locked."""

import json
import logging
from collections.abc import Callable

from cachetools import LRUCache

from mgface_edge.audit.entries import Entry
from mgface_edge.audit.recorder import Recorder
from mgface_edge.hardware.settings import DoorSettings
from mgface_edge.mqtt.client import Message, MqttClient

log = logging.getLogger(__name__)

_STRAY = "Only the kiosk should be able to publish unlocks: check the broker's ACL."
REMEDIES = {
    "retained": _STRAY,
    "malformed": _STRAY,
    "bad_signature": "If the kiosk sent it, put what `mgface-edge lock-key` prints there in lock.public_key_file.",
    "other_door": "Give the kiosk and the lock the same door.name.",
    "repeated": "It has opened the door already.",
    "unknown_challenge": "If this goes on, check that the broker's ACL lets the kiosk read lock/challenge.",
    "expired": "If this goes on, check the network between the kiosk, the broker and the lock.",
    "relay_failed": "The lock's output says why.",
}


def result(unlock_id: str, outcome: str) -> str:
    """The payload of `lock/result`. `outcome` is `pulsed` or a key of REMEDIES."""
    return json.dumps({"id": unlock_id, "outcome": outcome})


class LockFeedback:
    """The answers are not signed, so they only explain: one is believed for each unlock, and opens nothing."""

    def __init__(self, door: DoorSettings, client: MqttClient, recorder: Recorder) -> None:
        self._door, self._recorder = door, recorder
        self._awaited: LRUCache[str, Callable[[str], object]] = LRUCache(16)
        self.status: str | None = None
        """None where no such lock has ever run."""
        self.refusing = False
        client.subscribe(door.topic("lock/status"), self._hear_status)
        client.subscribe(door.topic("lock/result"), self._hear_result)

    def expect(self, unlock_id: str, on_answer: Callable[[str], object]) -> bool:
        """Whether `on_answer` should be called before long."""
        self._awaited[unlock_id] = on_answer
        if self.status == "offline":
            on_answer("lock_offline")
        return self.status is not None

    def _hear_status(self, message: Message) -> None:
        self.status = {b"online": "online", b"offline": "offline"}.get(message.payload)

    def _hear_result(self, message: Message) -> None:
        try:
            answer = json.loads(message.payload)
            unlock_id, outcome = answer["id"], answer["outcome"]
            remedy = None if outcome == "pulsed" else REMEDIES[outcome]
            on_answer = self._awaited.pop(unlock_id)
        except (ValueError, LookupError, TypeError, RecursionError):
            return
        self.refusing = remedy is not None
        on_answer(outcome)
        if remedy:
            log.warning("The lock refused an unlock: %s. %s", outcome, remedy)
            self._recorder.record(Entry("lock", outcome, door=self._door.name, details={"id": unlock_id}))
