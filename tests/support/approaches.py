"""The real decision logic on made-up faces and a made-up clock."""

import random
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from mgface_edge.domain import Candidate, FaceFeatures, Frame, Match, unit
from mgface_edge.face.authenticator import FaceAuthenticator
from mgface_edge.face.bundle import Limits
from mgface_edge.face.challenge import Challenges
from mgface_edge.face.cues import Cues
from mgface_edge.face.doorway import Surroundings
from mgface_edge.face.scene import Detection, Scene
from mgface_edge.people.person import Person
from mgface_edge.reasons import Reason
from support.controller import Rig

STRANGER_RATE = 1e-3
MEMBERS = ("a", "b", "c")
EVERYONE = (*MEMBERS, "x", "y", "z")


@dataclass(frozen=True)
class Visitor:
    """What the models would say of a face. Different people's embeddings are at right angles, unless `like` is set."""

    who: str
    liveness: float = 5.0
    """The networks' log odds."""
    doorway: float | None = 0.8
    room: float | None = None
    """How much of the doorway shows further from the head, if that differs."""
    depth_px: float = 0.4
    turn: float = 0.0
    masked: bool = False
    false_accept_rate: float | None = None
    flaw: Reason | None = None
    like: tuple[str, float] | None = None
    walking: bool = False
    confidence: float = 1.0
    size_px: float = 100.0

    def features(self) -> FaceFeatures:
        axes = dict(zip(EVERYONE, np.eye(len(EVERYONE)), strict=True))
        other, cosine = self.like or (self.who, 0)
        embedding = unit(np.sqrt(1 - cosine**2) * axes[self.who] + cosine * axes[other])
        usual = 1e-9 if self.who in MEMBERS else 0.5
        # The patches carry the gallery's answer, so that pooling blends it as it would blend a real one.
        patches = np.r_[np.log(self.false_accept_rate or usual), axes[self.who]]
        return FaceFeatures(embedding, patches, float(self.masked), 0.0, 1.0)


@dataclass(frozen=True)
class _Ticket(Match):
    spent: list = field(default_factory=list)

    def verdict(self, allowed_false_accept_rate):
        self.spent.append(allowed_false_accept_rate)
        return super().verdict(allowed_false_accept_rate)


class Entrance(Rig):
    def __init__(self, rules=None, needs_button=False, liveness=True, fps=30):
        super().__init__([Person(who, who.upper()) for who in MEMBERS], rules, "button" if needs_button else "face")
        self.lag_seconds, self.fps = 0.0, fps
        self.spent, self.encoded, self.checked_live = [], [], []
        self.verified = []
        cues = SimpleNamespace(measure=self._measure, forget_before=lambda at: None, doorway=SimpleNamespace(state=""))
        analyzer = SimpleNamespace(
            detector=None, analyze=self._analyze, cues=(liveness and cues) or None, limits=Limits()
        )
        self.face = FaceAuthenticator(analyzer, self, STRANGER_RATE, self._face_now)
        self.face.challenges = Challenges(random.Random(0))
        self._seen, self._in_view = {}, frozenset()

    def show(self, visitor, seconds, track=0, behind=(), cut=True, beside=()):
        """`behind`: the tracks of other faces in view. Without `cut`, the tracker notices no change."""
        visitor = Visitor(visitor) if isinstance(visitor, str) else visitor
        began = self.now
        for _ in range(max(1, round(seconds * self.fps))):
            first_seen_at, seen_at, steady_since = self._seen.get(track, (self.now, self.now, self.now))
            first_seen_at = first_seen_at if self.now - seen_at < 1.5 else self.now
            steady_since = began if cut else steady_since
            self._seen[track] = (first_seen_at, self.now, steady_since)
            standing_since = self.now if visitor.walking else steady_since
            times = first_seen_at, steady_since, standing_since
            detection = Detection(Frame(None, self.now), visitor, track, *times, tuple(map(Visitor, beside)))
            self._attend(Scene(self.now, frozenset({track, *behind}), detection))
        return self

    def nobody(self, seconds=2.0):
        for _ in range(round(seconds * self.fps)):
            self._attend(Scene(self.now))
        return self

    def freeze(self, seconds):
        """The camera repeats its last frame."""
        for _ in range(round(seconds * self.fps)):
            self._attend(Scene(self.now, self._in_view, repeated=True))
        return self

    def outcomes(self):
        """Once everyone has left."""
        self._pass_on(self.face.close())
        self.controller.close()
        return [(decision.person_id, decision.reason) for decision in self.decisions]

    def granted(self):
        return [decision.person_id for decision in self.decisions if decision.granted]

    def match(self, features):
        nearest = EVERYONE[int(features.patches[1:].argmax())]
        best = Candidate(nearest if nearest in MEMBERS else "a", 0.5)
        route = "patch" if features.masked else "global"
        return _Ticket(route, features.masked, (best,), float(np.exp(features.patches[0])), spent=self.spent)

    def verify(self, features, person_id):
        self.verified.append(person_id)
        match = self.match(features)
        if match.candidates[0].person_id == person_id:
            return match
        return _Ticket(match.route, match.masked, (Candidate(person_id, 0.0),), 0.5, spent=self.spent)

    def no_frame(self):
        """The decisions that a moment without a frame brings."""
        before = len(self.decisions)
        self._pass_on(self.face.process(None, self.controller.face_request))
        return self.decisions[before:]

    def _face_now(self):
        return self.now + self.lag_seconds

    def _pass_on(self, events):
        for event in events:
            self.controller.handle(event)

    def _attend(self, scene):
        self._in_view = scene.tracks
        for track in scene.tracks & self._seen.keys():
            first_seen_at, _, steady_since = self._seen[track]
            self._seen[track] = (first_seen_at, self.now, steady_since)
        self._pass_on(self.face.process_scene(scene, self.controller.face_request))
        self.controller.tick()
        self.now += 1 / self.fps

    def _analyze(self, detection):
        self.encoded.append(detection.face)
        return detection.face.flaw or detection.face.features()

    def _measure(self, detection, masked):
        self.checked_live.append((detection.face, masked))
        face = detection.face
        seen = Surroundings(face.doorway, face.room or face.doorway, bool(detection.others))
        return Cues(seen, face.depth_px, face.liveness, face.liveness, face.turn)
