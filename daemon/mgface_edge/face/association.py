"""Who is at the door: which approach each face belongs to. Position suggests it, and the face itself decides."""

from collections.abc import Callable

from mgface_edge.domain import FaceFeatures
from mgface_edge.face.approach import LOOKS_FOR_A_JUDGEMENT, OTHER_FACE, SAME_FACE, Approach
from mgface_edge.face.scene import Detection, Scene
from mgface_edge.face.tracker import GONE_SECONDS
from mgface_edge.reasons import Reason

_STANDING_SECONDS = 1.5  # someone far off or turned away who stands this long is told why nothing happens
_FLEETING_SECONDS = 0.3
_PASSING = (Reason.TOO_SMALL, Reason.TURNED_AWAY)


class TrackAssociator:
    def __init__(self, look_at: Callable[[Detection], FaceFeatures | Reason]) -> None:
        self.approaches: list[Approach] = []
        self._look_at = look_at
        self._scene = Scene(float("-inf"))
        self._watching_since = float("-inf")

    def see(self, scene: Scene, welcome_newcomers: bool) -> Approach | None:
        """The approach that this scene gave a new look to, if any."""
        if scene.at - self._scene.at >= GONE_SECONDS:
            self._watching_since = scene.at
        self._scene, looked_at = scene, None
        if scene.nearest and (welcome_newcomers or self._on_track(scene.nearest)):
            looked_at = self._examine(scene.nearest)
        for approach in self.approaches:
            if approach.track in scene.tracks:
                approach.seen_at = scene.at
                if scene.repeated and scene.at - approach.examined_at >= _wait_seconds(approach.flaw):
                    approach.wants_in, approach.flaw = True, approach.flaw or Reason.STALE_FRAME
        return looked_at

    def departed(self, at: float) -> list[Approach]:
        gone = [approach for approach in self.approaches if at - approach.seen_at >= GONE_SECONDS]
        self.approaches = [approach for approach in self.approaches if approach not in gone]
        return gone

    def hand_over(self, approach: Approach, detection: Detection) -> None:
        """The face is someone else's after all, however alike they look."""
        approach.track = None
        approach.looks.clear()
        self._begin(detection, detection.at)

    def _on_track(self, detection: Detection) -> Approach | None:
        return next((approach for approach in self.approaches if approach.track == detection.track), None)

    def _examine(self, detection: Detection) -> Approach | None:
        approach = self._on_track(detection) or self._begin(detection, detection.first_seen_at)
        if not approach.wants_a_look(detection):
            return None
        look = self._look_at(detection)
        if isinstance(look, Reason):
            approach.examined_at, approach.flaw = detection.at, look
            since = detection.standing_since if look in _PASSING else detection.steady_since
            approach.wants_in |= detection.at - since >= _wait_seconds(look)
            return None
        approach = self._owner(approach, detection, look)
        approach.examined_at = detection.at
        approach.add(detection, look)
        approach.wants_in |= (
            len(approach.looks) >= LOOKS_FOR_A_JUDGEMENT or detection.at - detection.steady_since >= _FLEETING_SECONDS
        )
        return approach

    def _owner(self, presumed: Approach, detection: Detection, look: FaceFeatures) -> Approach:
        closest = max(self.approaches, key=lambda approach: approach.likeness(look))
        if closest.likeness(look) >= SAME_FACE and (presumed is closest or presumed.likeness(look) < SAME_FACE):
            if presumed is not closest and self._has_returned(closest, detection):
                closest.track, closest.seen_at = None, closest.looked_at
                closest.looks.clear()
                return self._owner(presumed, detection, look)
            if presumed is not closest:
                presumed.track, closest.track = None, detection.track
                presumed.wants_in &= bool(presumed.looks)
            return closest
        # In doubt, someone let in is still the same person: a door must not open twice for a hand across a face.
        interrupted = detection.steady_since > presumed.looked_at
        needed = SAME_FACE if interrupted and not presumed.let_in else OTHER_FACE
        if not presumed.looks or presumed.likeness(look) >= needed:
            return presumed
        presumed.track = None
        return self._begin(detection, detection.steady_since if interrupted else detection.at)

    def _has_returned(self, earlier: Approach, detection: Detection) -> bool:
        """They came into view anew, so the face that kept their track meanwhile, and still has it, is another's."""
        return earlier.track in self._scene.tracks and detection.first_seen_at - earlier.looked_at >= GONE_SECONDS

    def _begin(self, detection: Detection, first_seen_at: float) -> Approach:
        self.approaches.append(Approach(detection.track, max(first_seen_at, self._watching_since), detection.at))
        return self.approaches[-1]


def _wait_seconds(flaw: Reason | None) -> float:
    """After which a face that can't be judged is owed a decision."""
    return _STANDING_SECONDS if flaw in _PASSING else _FLEETING_SECONDS
