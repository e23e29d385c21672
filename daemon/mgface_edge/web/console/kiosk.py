"""What the console has of this machine's own camera. It is loaded before any visit, so it imports no web library."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from cachetools import TTLCache

from mgface_edge.domain import FaceFeatures, Image, Match
from mgface_edge.events import Decision, Event
from mgface_edge.reasons import Reason
from mgface_edge.web.kiosk_state import KioskState

_NOT_RECOGNISED = (Reason.UNKNOWN, Reason.AMBIGUOUS, Reason.UNCLEAR_FACE)
_MOST_FACES_KEPT = 12


@dataclass(frozen=True)
class LocalKiosk:
    state: KioskState
    match: Callable[[FaceFeatures], Match]
    model_id: str


@dataclass(frozen=True, eq=False)
class RefusedFace:
    time: datetime
    crop: Image


class RefusedFaces:
    """Unrecognised faces, in memory for a few seconds so that a shortlist can be made. Safe from any thread."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._faces: TTLCache[str, RefusedFace] = TTLCache(_MOST_FACES_KEPT, seconds)
        self._lock = threading.Lock()

    def hear(self, event: Event) -> None:
        if isinstance(event, Decision) and event.reason in _NOT_RECOGNISED and event.crop:
            face = RefusedFace(event.time, event.crop())
            with self._lock:
                self._faces[event.id] = face

    def expire(self) -> None:
        """The cache frees a face only when it is touched, so call this often."""
        with self._lock:
            self._faces.expire()

    def by_decision(self) -> dict[str, RefusedFace]:
        """Newest first."""
        with self._lock, self._faces.timer:
            return dict(reversed(list(self._faces.items())))
