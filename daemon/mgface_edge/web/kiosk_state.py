"""What the screen knows of the door. The main loop and the event bus write here, and never wait for a page."""

import time
from dataclasses import dataclass, replace

from mgface_edge import events
from mgface_edge.domain import Frame, Image
from mgface_edge.face.authenticator import NearestFace


@dataclass(frozen=True, eq=False)
class FrameSnapshot:
    at: float
    image: Image | None = None
    face: NearestFace | None = None


@dataclass(frozen=True)
class Result:
    """A decision or an admin's unlock, with what came of it. `at` is on the monotonic clock."""

    at: float
    reason: str
    unlock: str | None = None
    """`sent`, `waiting` for the panel, or why the door stayed locked."""
    name: str | None = None
    approach_id: str | None = None
    by_admin: bool = False
    id: str = ""


class KioskState:
    def __init__(self, waits_for_panel: bool = False) -> None:
        self.snapshot = FrameSnapshot(float("-inf"))
        self.latest: Result | None = None
        self.asked: tuple[events.Prompt, float] | None = None
        """The newest prompt, and when it ends."""
        self.prompt: str | None = None
        """What the console's enrolment at the camera is asking for."""
        self._waits_for_panel = waits_for_panel
        self._by_approach: dict[str | None, Result] = {}

    def note_frame(self, frame: Frame | None, face: NearestFace | None) -> None:
        self.snapshot = FrameSnapshot(time.monotonic(), frame.image if frame else self.snapshot.image, face)

    def result_of(self, face: NearestFace | None) -> Result | None:
        return self._by_approach.get(face.approach_id) if face else None

    def note_event(self, event: events.Event) -> None:
        now = time.monotonic()
        match event:
            case events.Prompt():
                self.asked = event, now + event.seconds
            case events.Decision():
                unlock: str | None = "waiting" if self._waits_for_panel and event.awaits_answer else event.unlock
                self._keep(Result(now, event.reason, unlock, event.name, event.approach_id, id=event.id))
                if self.asked and (self.asked[0].approach_id in (None, event.approach_id) or event.granted):
                    self.asked = None
            case events.AdminUnlock():
                self._keep(Result(now, "granted", event.unlock, by_admin=True, id=event.id))
            case events.LockAnswered() if self.latest and self.latest.id == event.id:
                unlock = "sent" if event.outcome in events.OPENED else event.outcome
                self._keep(replace(self.latest, at=now, unlock=unlock))

    def _keep(self, result: Result) -> None:
        self.latest = result
        self._by_approach = dict(list(self._by_approach.items())[-15:]) | {result.approach_id: result}
