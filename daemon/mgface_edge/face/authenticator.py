"""Turns frames into face credentials: who it is, and whether they are really there. It knows nothing of the rules."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from mgface_edge.camera.feed import Repeat
from mgface_edge.credentials import FaceCredential, FaceLeft, FaceRequest
from mgface_edge.domain import FaceFeatures, Frame, Match
from mgface_edge.events import Alarm, Event
from mgface_edge.face.align import align
from mgface_edge.face.approach import SAME_FACE, Approach, Attempt, State
from mgface_edge.face.association import TrackAssociator
from mgface_edge.face.false_accept_budget import JUDGEMENTS, FalseAcceptBudget
from mgface_edge.face.scene import Detection, Scene
from mgface_edge.face.spoofs import Spoofs
from mgface_edge.face.tracker import Tracker
from mgface_edge.reasons import Reason

FRESH_SECONDS = 0.5
_PATIENCE_SECONDS = 3.0
_PRESENT_SECONDS = 0.7
_BLIND_SECONDS = 5.0  # a camera that stalls and comes back must not find the same person new
_PLAIN_SPOOF_SCORE = -6.0  # no bare live frame of NUAA scores under -3.5, and 95% of its prints score under -8
_ENOUGH_LIVENESS = 3.0  # the most that NUAA's bare live tuning clips all reach in three frames, of 1.5, 3 and 6

FaceEvent = FaceCredential | FaceLeft | Event


class Gallery(Protocol):
    def match(self, features: FaceFeatures, /) -> Match: ...


@dataclass(frozen=True)
class NearestFace:
    """For the screen."""

    approach_id: str = ""
    flaw: Reason | None = None
    refusal: Reason | None = None
    """Why it has not passed so far, once that is more than one unlucky picture."""
    masked: bool = False
    wants_in: bool = True


class FaceAuthenticator:
    """Only the main loop calls it."""

    def __init__(
        self,
        tracker: Tracker,
        analyze: Callable[[Detection], FaceFeatures | Reason],
        liveness: Callable[[Detection, bool], float] | None,
        gallery: Gallery,
        stranger_rate: float,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        """`liveness` is also told whether the face is masked. With none, every face counts as live."""
        self._tracker, self._liveness, self._gallery, self._now = tracker, liveness, gallery, now
        self.associator = TrackAssociator(analyze)
        self.budget = FalseAcceptBudget(stranger_rate)
        self.spoofs = Spoofs()
        self._seen_at = float("-inf")
        self._alarm: bool | None = None

    def process(self, frame: Frame | None, request: FaceRequest) -> Iterator[FaceEvent]:
        """`frame` is None for a moment without one."""
        if frame is None:
            self._seen_at = self._now()
            return self._see_off(self._now() - _BLIND_SECONDS)
        scene = self._tracker.hold(frame.captured_at) if isinstance(frame, Repeat) else self._tracker.follow(frame)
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
        if (alarm := self.spoofs.alarm(scene.at)) != self._alarm:
            self._alarm = alarm
            yield Alarm("spoofing", alarm)

    def close(self) -> Iterator[FaceEvent]:
        return self._see_off(float("inf"))

    @property
    def nearest(self) -> NearestFace | None:
        present = (one for one in self.associator.approaches if self._seen_at - one.seen_at < _PRESENT_SECONDS)
        if not (approach := max(present, key=lambda one: one.examined_at, default=None)):
            return None
        attempt = None if approach.outcome else approach.attempt
        refusal = attempt.refusal if attempt and (attempt.judgements > 1 or attempt.recognised) else None
        masked = bool(approach.looks) and all(features.masked for features in approach.looks)
        return NearestFace(approach.id, approach.flaw, refusal, masked, approach.wants_in)

    def _advance(self, approach: Approach, detection: Detection, request: FaceRequest) -> Iterator[FaceEvent]:
        if approach.person_id is None:
            self.budget.note_stranger(detection.at)
        if approach.outcome and self._is_another_member(approach):
            self.associator.hand_over(approach, detection)
        elif not request.wanted:
            approach.wants_in &= approach.attempt is not None
        elif approach.outcome and request.asked_at > approach.settled_at:
            approach.try_again(detection.at)
        elif approach.state is State.AUTHENTICATED:
            if self._is_still_there(approach):
                yield self._credential(approach)
        elif not approach.outcome and (reason := self._weigh(approach)):
            self._settle(approach, reason)
            yield self._credential(approach)

    def _weigh(self, approach: Approach) -> Reason | None:
        """The outcome, or None while more pictures could change it."""
        features = approach.pooled()
        if features is None:
            return None
        if approach.attempt is None:
            approach.attempt = Attempt(features.masked, self.budget.open_attempt(approach.looked_at))
            approach.attempts += 1
        attempt = approach.attempt
        if attempt.recognised is None and attempt.judgement_is_due(approach.looked_at):
            self._recognise(approach, attempt, features)
        if approach.person_id is None:
            return attempt.refusal if attempt.spent else None
        # One person can be taken for two, say as their mask comes off. The controller sees one approach.
        for earlier in self.associator.approaches:
            if earlier is not approach and earlier.person_id == approach.person_id:
                earlier.wants_in = False
                if earlier.let_in:
                    approach.id = earlier.id
                    return Reason.GRANTED
        reason = self._check_liveness(approach, attempt, approach.person_id)
        patient = approach.looked_at - attempt.judged_at < _PATIENCE_SECONDS
        if reason in (Reason.SPOOF, Reason.STALE_FRAME) and patient and not _plainly_spoofed(attempt.liveness):
            attempt.refusal = reason
            return None
        return reason

    def _recognise(self, approach: Approach, attempt: Attempt, features: FaceFeatures) -> None:
        attempt.match = self._gallery.match(features)
        verdict = attempt.match.verdict(attempt.allowance * JUDGEMENTS[attempt.judgements].share)
        attempt.judgements += 1
        attempt.judged_at = approach.looked_at
        if verdict is Reason.GRANTED:
            attempt.recognised, attempt.masked = features, features.masked
            approach.person_id = attempt.match.candidates[0].person_id
        else:
            attempt.refusal = verdict

    def _check_liveness(self, approach: Approach, attempt: Attempt, person_id: str) -> Reason:
        if self._liveness:
            if self.spoofs.must_wait(person_id, approach.looked_at):
                return Reason.TOO_MANY_SPOOFS
            while approach.unchecked:
                attempt.liveness.append(self._liveness(approach.unchecked.popleft(), attempt.masked))
            if not looks_live(attempt.liveness):
                return Reason.SPOOF
        return Reason.GRANTED if self._now() - approach.looked_at <= FRESH_SECONDS else Reason.STALE_FRAME

    def _is_still_there(self, approach: Approach) -> bool:
        recognised = approach.attempt.recognised if approach.attempt else None
        same = recognised and approach.newest and approach.newest.embedding @ recognised.embedding >= SAME_FACE
        return bool(same) and self._now() - approach.looked_at <= FRESH_SECONDS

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
                self._settle(approach, refusal or Reason.LEFT_TOO_SOON)
                yield self._credential(approach)
            if all(other.id != approach.id for other in self.associator.approaches):
                yield FaceLeft(approach.id)

    def _settle(self, approach: Approach, reason: Reason) -> None:
        approach.outcome, approach.settled_at = reason, self._now()
        if reason is Reason.SPOOF and approach.person_id:
            self.spoofs.note(approach.person_id, approach.seen_at)

    def _credential(self, approach: Approach) -> FaceCredential:
        match = approach.attempt.match if approach.attempt else None
        refusal = None if approach.outcome is Reason.GRANTED else approach.outcome
        best = max(approach.unchecked, key=lambda one: one.face.confidence, default=None) if refusal else None
        return FaceCredential(
            approach.id,
            approach.person_id,
            approach.first_seen_at,
            approach.seen_at,
            refusal,
            masked=match.masked if match else None,
            route=match.route if match else None,
            score=match.candidates[0].score if match and match.candidates else None,
            crop=partial(align, best.frame.image, best.face) if best else None,
        )


def looks_live(scores: Sequence[float]) -> bool:
    """Every score of an attempt counts, so a print gains nothing by waiting, and a thin margin needs a long run."""
    return sum(scores) >= _ENOUGH_LIVENESS and not _plainly_spoofed(scores)


def _plainly_spoofed(scores: Sequence[float]) -> bool:
    return any(score < _PLAIN_SPOOF_SCORE for score in scores)
