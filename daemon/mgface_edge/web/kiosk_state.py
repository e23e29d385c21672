"""What the pages know of the door's main loop. The loop only leaves notes here, and never waits for a page."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mgface_edge.access.decision import Decision
from mgface_edge.domain import Frame, Image
from mgface_edge.face.align import align
from mgface_edge.face.approach import Approach
from mgface_edge.face.association import TrackAssociator
from mgface_edge.reasons import Reason
from mgface_edge.web.keepsakes import Keepsakes

NOT_RECOGNISED = (Reason.UNKNOWN, Reason.AMBIGUOUS, Reason.UNCLEAR_FACE)
_PRESENT_SECONDS = 0.7
_MOST_FACES_KEPT = 12


@dataclass(frozen=True)
class Caller:
    """The person nearest the camera."""

    outcome: Reason | None = None
    person_id: str | None = None
    flaw: Reason | None = None
    refusal: Reason | None = None
    """Why the door is still shut, once that is more than one unlucky look."""
    masked: bool = False
    wants_in: bool = True

    @staticmethod
    def of(approach: Approach) -> "Caller":
        attempt = approach.attempt
        refusal = attempt.refusal if attempt and (attempt.judgements > 1 or attempt.recognised) else None
        masked = bool(approach.newest and approach.newest.masked)
        return Caller(approach.outcome, approach.person_id, approach.flaw, refusal, masked, approach.wants_in)


@dataclass(frozen=True)
class Opening:
    """The last grant or admin's unlock. `at` is on the monotonic clock."""

    at: float
    opened: bool
    person_id: str | None = None
    name: str | None = None


@dataclass(frozen=True, eq=False)
class FrameSnapshot:
    at: float
    image: Image | None = None
    caller: Caller | None = None


@dataclass(frozen=True, eq=False)
class RefusedFace:
    decision: Decision
    crop: Image


class KioskState:
    def __init__(self, doorway: TrackAssociator, keep_refused_seconds: float) -> None:
        self.glimpse = FrameSnapshot(float("-inf"))
        self.opening: Opening | None = None
        self.prompt: str | None = None
        """What the console's enrolment at the camera is asking for."""
        self.refused = Keepsakes[RefusedFace](_MOST_FACES_KEPT, keep_refused_seconds)
        self._doorway = doorway
        self._approaches: list[Approach] = []

    def between(self, frames: Iterable[Frame | None]) -> Iterator[Frame | None]:
        """Passes the frames on, and notes what the door made of each."""
        for frame in frames:
            yield frame
            now, self._approaches = time.monotonic(), list(self._doorway.approaches)
            seen_at = frame.captured_at if frame else now
            present = (one for one in self._approaches if seen_at - one.seen_at < _PRESENT_SECONDS)
            nearest = max(present, key=lambda approach: approach.examined_at, default=None)
            image = frame.image if frame else self.glimpse.image
            self.glimpse = FrameSnapshot(now, image, Caller.of(nearest) if nearest else None)

    def note_unlock(self, opened: bool) -> None:
        """An admin's."""
        self.opening = Opening(time.monotonic(), opened)

    def note(self, decision: Decision, opened: bool) -> None:
        if decision.granted:
            self.opening = Opening(time.monotonic(), opened, decision.person_id, decision.name)
        elif self.refused.seconds and decision.reason in NOT_RECOGNISED:
            # Someone who gave up and left is no longer in the doorway, but was at the last frame.
            for approach in self._approaches:
                if approach.first_seen_at == decision.first_seen_at and approach.unchecked:
                    detection = max(approach.unchecked, key=lambda one: one.face.confidence)
                    self.refused.keep(decision.id, RefusedFace(decision, align(detection.frame.image, detection.face)))
                    return
