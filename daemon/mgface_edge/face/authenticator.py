"""Turns frames into face credentials: who it is, and whether they are really there. It knows nothing of the rules."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from mgface_edge.camera.feed import Repeat
from mgface_edge.credentials import FaceCredential, FaceLeft, FaceRequest
from mgface_edge.domain import FaceFeatures, Floats, Frame, Match
from mgface_edge.events import Alarm, Event
from mgface_edge.face.align import align
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.approach import Approach, Attempt, State
from mgface_edge.face.association import TrackAssociator
from mgface_edge.face.challenge import Challenges
from mgface_edge.face.evidence import Sample
from mgface_edge.face.false_accept_budget import JUDGEMENTS, FalseAcceptBudget
from mgface_edge.face.liveness_check import LivenessCheck
from mgface_edge.face.quality import LEAST_CONFIDENCE
from mgface_edge.face.scene import Detection, Scene
from mgface_edge.face.spoofs import Spoofs
from mgface_edge.face.tracker import Tracker
from mgface_edge.reasons import Reason

FRESH_SECONDS = 0.5
_STALE_SECONDS = 3.0
_PRESENT_SECONDS = 0.7
_BLIND_SECONDS = 5.0  # a camera that stalls and comes back must not find the same person new
_COMPANION_SIZE = 0.5  # of the nearest face: a smaller one is only in the background
_CROWDED_SECONDS = 1.0
_CROWD_MAY_EXPLAIN = (Reason.UNKNOWN, Reason.LEFT_TOO_SOON, Reason.PROMPT_UNANSWERED, Reason.TOO_MANY_PROMPTS)

FaceEvent = FaceCredential | FaceLeft | Event


class Gallery(Protocol):
    def match(self, features: FaceFeatures, /) -> Match: ...
    def verify(self, features: FaceFeatures, person_id: str, /) -> Match: ...


@dataclass(frozen=True)
class NearestFace:
    """For the screen. Until a face is known to be live, nothing here depends on whose it is."""

    approach_id: str = ""
    flaw: Reason | None = None
    refusal: Reason | None = None
    """Why it has not passed so far, once that is more than one unlucky picture."""
    masked: bool = False
    wants_in: bool = True
    box: Floats | None = field(default=None, compare=False)
    answer_is_due: bool = False
    """Time to show `refusal` as the answer, so that a stranger hears it when a picture's holder would."""


class FaceAuthenticator:
    """Only the main loop calls it."""

    def __init__(
        self, analyzer: FaceAnalyzer, gallery: Gallery, stranger_rate: float, now: Callable[[], float] = time.monotonic
    ) -> None:
        self._cues, self._limits, self._gallery, self._now = analyzer.cues, analyzer.limits, gallery, now
        self._tracker = Tracker(analyzer.detector, ignore_posters=self._cues is not None)
        self.associator = TrackAssociator(analyzer.analyze, analyzer.limits)
        self.budget = FalseAcceptBudget(stranger_rate)
        self.challenges = Challenges()
        self.spoofs = Spoofs()
        self._seen_at = -math.inf
        self._box: Floats | None = None
        self._alarms: dict[str, bool] = {}

    def process(self, frame: Frame | None, request: FaceRequest) -> Iterator[FaceEvent]:
        """`frame` is None for a moment without one."""
        if frame is None:
            self._seen_at = self._now()
            return self._see_off(self._now() - _BLIND_SECONDS)
        scene = self._tracker.hold(frame.captured_at) if isinstance(frame, Repeat) else self._tracker.follow(frame)
        if not scene.repeated:
            self._box = scene.nearest.face.box if scene.nearest else None
        if self._cues:
            self._cues.watch(frame, scene)
        return self.process_scene(scene, request)

    def process_scene(self, scene: Scene, request: FaceRequest) -> Iterator[FaceEvent]:
        self._seen_at = scene.at
        for admitted in self.associator.approaches:
            if admitted.id in request.admitted and admitted.state is State.AUTHENTICATED:
                admitted.let_in = True
                self.budget.note_grant()
        approach = self.associator.see(scene, welcome_newcomers=request.wanted)
        if approach and scene.nearest:
            yield from self._advance(approach, scene.nearest, request)
        yield from self._see_off(scene.at)
        tampered = bool(self._cues and self._cues.doorway.state == "changed")
        for name, active in (("spoofing", self.spoofs.alarm(scene.at)), ("camera_tamper", tampered)):
            if self._alarms.get(name) != active:
                self._alarms[name] = active
                yield Alarm(name, active)

    def close(self) -> Iterator[FaceEvent]:
        return self._see_off(math.inf)

    @property
    def nearest(self) -> NearestFace | None:
        present = (one for one in self.associator.approaches if self._seen_at - one.seen_at < _PRESENT_SECONDS)
        if not (approach := max(present, key=lambda one: one.examined_at, default=None)):
            return None
        attempt, refusal = approach.attempt, None
        if attempt and approach.state is State.RECOGNISING and (attempt.judgements > 1 or attempt.recognised):
            refusal = _allowing_for_a_crowd(approach, attempt.refusal)
        masked = bool(approach.pictures) and all(picture.features.masked for picture in approach.pictures)
        due = bool(refusal and attempt and attempt.liveness and attempt.liveness.answer_is_due)
        return NearestFace(approach.id, approach.flaw, refusal, masked, approach.wants_in, self._box, due)

    def _advance(self, approach: Approach, detection: Detection, request: FaceRequest) -> Iterator[FaceEvent]:
        if approach.person_id is None:
            self.budget.note_stranger(detection.at)
        companions = (other for other in detection.others if other.size_px >= _COMPANION_SIZE * detection.face.size_px)
        if any(other.confidence >= LEAST_CONFIDENCE for other in companions):
            approach.crowded_at = detection.at
        if approach.outcome and not request.claimed_person_id and self._is_another_member(approach):
            self.associator.hand_over(approach, detection)
        elif not request.wanted:
            approach.wants_in &= approach.attempt is not None
        elif approach.outcome and request.asked_at > approach.settled_at:
            approach.try_again(detection.at)
        elif approach.state is State.AUTHENTICATED:
            if approach.shows_recognised_face() and self._is_fresh(approach) and self._is_still_live(approach):
                yield self._credential(approach)
        elif not approach.outcome and (features := approach.pooled()):
            attempt = self._attempt(approach, features, request)
            if reason := self._weigh(approach, attempt, features):
                yield self._settle(approach, reason)
            elif attempt.liveness and (prompt := attempt.liveness.take_prompt()):
                yield replace(prompt, approach_id=approach.id)

    def _attempt(self, approach: Approach, features: FaceFeatures, request: FaceRequest) -> Attempt:
        """The approach's attempt, compared with the gallery if that is due."""
        attempt, claimed, at = approach.attempt, request.claimed_person_id, approach.encoded_at
        if attempt is None:
            liveness = LivenessCheck(self.challenges, self._limits.same_face) if self._cues else None
            attempt = approach.attempt = Attempt(self.budget.open_attempt(at), liveness, masked=features.masked)
            approach.attempts += 1
        if attempt.recognised is None and attempt.judgement_is_due(at):
            attempt.match = self._gallery.verify(features, claimed) if claimed else self._gallery.match(features)
            rate = attempt.allowance * JUDGEMENTS[attempt.judgements].share
            verdict = attempt.match.verdict(rate)
            attempt.pass_mark = attempt.match.pass_mark(rate) if attempt.match.pass_mark else None
            attempt.judgements, attempt.judged_at = attempt.judgements + 1, at
            if verdict is Reason.GRANTED:
                attempt.recognised, attempt.masked = features, features.masked
                approach.person_id = attempt.match.candidates[0].person_id
            else:
                attempt.mismatch = verdict
        return attempt

    def _weigh(self, approach: Approach, attempt: Attempt, features: FaceFeatures) -> Reason | None:
        """The outcome, or None while more pictures could change it."""
        # One person can be taken for two, say as their mask comes off. The controller sees one approach.
        for earlier in self.associator.approaches:
            if earlier is not approach and approach.person_id and earlier.person_id == approach.person_id:
                earlier.wants_in = False
                if earlier.let_in:
                    approach.id = earlier.id
                    return Reason.GRANTED
        liveness = self._check_liveness(approach, attempt, attempt.recognised or features)
        if liveness is not Reason.GRANTED:
            return liveness
        if approach.person_id is None:
            return attempt.mismatch if attempt.spent else None
        if self.spoofs.must_wait(approach.person_id, approach.encoded_at):
            return Reason.TOO_MANY_SPOOFS
        if self._is_fresh(approach):
            return Reason.GRANTED
        attempt.stale_since = min(attempt.stale_since, approach.encoded_at)
        return Reason.STALE_FRAME if approach.encoded_at - attempt.stale_since >= _STALE_SECONDS else None

    def _check_liveness(self, approach: Approach, attempt: Attempt, face: FaceFeatures) -> Reason | None:
        if not attempt.liveness:
            return Reason.GRANTED
        self._measure(approach, attempt)
        return attempt.liveness.settle(face.embedding)

    def _is_still_live(self, approach: Approach) -> bool:
        """A face that has jumped or changed since it passed may have been swapped for its picture."""
        attempt, steady_since = approach.attempt, approach.pictures[-1].detection.steady_since
        if not (attempt and attempt.liveness and attempt.recognised) or steady_since <= attempt.liveness.live_at:
            return True
        self._measure(approach, attempt)
        return attempt.liveness.is_live(attempt.recognised.embedding)

    def _measure(self, approach: Approach, attempt: Attempt) -> None:
        assert self._cues and attempt.liveness
        self._cues.forget_before(approach.changed_at)
        for detection, features in approach.pictures:
            if detection.at > attempt.liveness.checked_until:
                cues = self._cues.measure(detection, features.masked or attempt.masked)
                since = max(detection.steady_since, approach.changed_at)
                attempt.liveness.add(Sample(detection.at, since, features.embedding, cues))

    def _is_fresh(self, approach: Approach) -> bool:
        return self._now() - approach.encoded_at <= FRESH_SECONDS

    def _is_another_member(self, approach: Approach) -> bool:
        """Whether the next in line is a look-alike of someone recognised. They are then judged like anyone else."""
        if approach.person_id is None or approach.newest is None:
            return False
        match = self._gallery.match(approach.newest)
        recognised = match.verdict(self.budget.stranger_rate) is Reason.GRANTED
        return recognised and match.candidates[0].person_id != approach.person_id

    def _see_off(self, at: float) -> Iterator[FaceEvent]:
        for approach in self.associator.departed(at):
            if approach.wants_in and not approach.outcome:
                refusal = approach.attempt.refusal if approach.attempt else approach.flaw
                yield self._settle(approach, refusal or Reason.LEFT_TOO_SOON)
            if all(other.id != approach.id for other in self.associator.approaches):
                yield FaceLeft(approach.id)

    def _settle(self, approach: Approach, reason: Reason) -> FaceCredential:
        approach.outcome, approach.settled_at = _allowing_for_a_crowd(approach, reason), self._now()
        if reason is Reason.SPOOF:
            self.spoofs.note(approach.person_id, approach.seen_at)
        return self._credential(approach)

    def _credential(self, approach: Approach) -> FaceCredential:
        match = approach.attempt.match if approach.attempt else None
        refusal = None if approach.outcome is Reason.GRANTED else approach.outcome
        detections = [picture.detection for picture in approach.pictures if refusal]
        best = max(detections, key=lambda one: one.face.confidence, default=None)
        return FaceCredential(
            approach.id,
            approach.person_id,
            approach.first_seen_at,
            approach.seen_at,
            refusal,
            masked=match.masked if match else None,
            route=match.route if match else None,
            score=match.candidates[0].score if match and match.candidates else None,
            pass_mark=approach.attempt.pass_mark if approach.attempt else None,
            crop=partial(align, best.frame.image, best.face) if best else None,
        )


def _allowing_for_a_crowd(approach: Approach, reason: Reason) -> Reason:
    """Only the nearest face is judged, so whoever stands behind it is told what to do, member or not."""
    crowded = approach.encoded_at - approach.crowded_at < _CROWDED_SECONDS
    return Reason.ONE_AT_A_TIME if crowded and reason in _CROWD_MAY_EXPLAIN else reason
