"""Which approach each face belongs to. Position suggests it, and the embedding decides."""

from collections.abc import Callable

from mgface_edge.domain import FaceFeatures
from mgface_edge.face.approach import MIN_PICTURES, Approach
from mgface_edge.face.bundle import Limits
from mgface_edge.face.scene import Detection, Scene
from mgface_edge.face.tracker import GONE_SECONDS
from mgface_edge.reasons import Reason

_STANDING_SECONDS = 1.5  # someone far off or turned away who stands this long is told why nothing happens
_FLEETING_SECONDS = 0.3
_PASSING = (Reason.TOO_SMALL, Reason.TURNED_AWAY)


class TrackAssociator:
    def __init__(self, analyze: Callable[[Detection], FaceFeatures | Reason], limits: Limits) -> None:
        self.approaches: list[Approach] = []
        self._analyze = analyze
        self._limits = limits
        self._scene = Scene(float("-inf"))
        self._watching_since = float("-inf")

    def see(self, scene: Scene, welcome_newcomers: bool) -> Approach | None:
        """The approach that this scene gave a new picture to, if any."""
        if scene.at - self._scene.at >= GONE_SECONDS:
            self._watching_since = scene.at
        self._scene, encoded = scene, None
        if scene.nearest and (welcome_newcomers or self._on_track(scene.nearest)):
            encoded = self._examine(scene.nearest)
        for approach in self.approaches:
            if approach.track in scene.poster_tracks:
                approach.track, approach.wants_in = None, False
            elif approach.track in scene.tracks:
                approach.seen_at = scene.at
                if scene.repeated and scene.at - approach.examined_at >= _wait_seconds(approach.flaw):
                    approach.wants_in, approach.flaw = True, approach.flaw or Reason.STALE_FRAME
        return encoded

    def departed(self, at: float) -> list[Approach]:
        gone = [approach for approach in self.approaches if at - approach.seen_at >= GONE_SECONDS]
        self.approaches = [approach for approach in self.approaches if approach not in gone]
        return gone

    def hand_over(self, approach: Approach, detection: Detection) -> None:
        """The face is someone else's after all, however alike the two are."""
        approach.track = None
        approach.pictures.clear()
        self._begin(detection, detection.at)

    def _on_track(self, detection: Detection) -> Approach | None:
        return next((approach for approach in self.approaches if approach.track == detection.track), None)

    def _examine(self, detection: Detection) -> Approach | None:
        approach = self._on_track(detection) or self._begin(detection, detection.first_seen_at)
        if not approach.needs_encoding(detection):
            return None
        features = self._analyze(detection)
        if isinstance(features, Reason):
            approach.examined_at, approach.flaw = detection.at, features
            since = detection.standing_since if features in _PASSING else detection.steady_since
            approach.wants_in |= detection.at - since >= _wait_seconds(features)
            return None
        approach = self._owner(approach, detection, features)
        approach.examined_at = detection.at
        approach.add(detection, features)
        approach.wants_in |= (
            len(approach.pictures) >= MIN_PICTURES or detection.at - detection.steady_since >= _FLEETING_SECONDS
        )
        return approach

    def _owner(self, presumed: Approach, detection: Detection, features: FaceFeatures) -> Approach:
        same_face = self._limits.same_face
        closest = max(self.approaches, key=lambda approach: approach.similarity(features))
        if closest.similarity(features) >= same_face and (
            presumed is closest or presumed.similarity(features) < same_face
        ):
            if presumed is not closest and self._has_returned(closest, detection):
                closest.track, closest.seen_at = None, closest.encoded_at
                closest.pictures.clear()
                return self._owner(presumed, detection, features)
            if presumed is not closest:
                presumed.track, closest.track = None, detection.track
                presumed.wants_in &= bool(presumed.pictures)
            return closest
        # In doubt, someone let in is still the same person: a door must not open twice for a hand across a face.
        interrupted = detection.steady_since > presumed.encoded_at
        needed = same_face if interrupted and not presumed.let_in else self._limits.other_face
        if not presumed.pictures or presumed.similarity(features) >= needed:
            return presumed
        presumed.track = None
        return self._begin(detection, detection.steady_since if interrupted else detection.at)

    def _has_returned(self, earlier: Approach, detection: Detection) -> bool:
        """True if this person left and came back while someone else took over their track."""
        return earlier.track in self._scene.tracks and detection.first_seen_at - earlier.encoded_at >= GONE_SECONDS

    def _begin(self, detection: Detection, first_seen_at: float) -> Approach:
        first_seen_at = max(first_seen_at, self._watching_since)
        self.approaches.append(Approach(self._limits.same_face, detection.track, first_seen_at, detection.at))
        return self.approaches[-1]


def _wait_seconds(flaw: Reason | None) -> float:
    """After which a face that can't be judged is owed a decision."""
    return _STANDING_SECONDS if flaw in _PASSING else _FLEETING_SECONDS
