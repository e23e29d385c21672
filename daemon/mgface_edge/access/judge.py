"""Weighs an approach: who it is, whether they may come in, and whether they are really there."""

from collections.abc import Callable, Sequence
from typing import Protocol

from mgface_edge.domain import FaceFeatures, Match
from mgface_edge.face.approach import LET_IN, Approach, Attempt
from mgface_edge.face.false_accept_budget import JUDGEMENTS, FalseAcceptBudget
from mgface_edge.face.scene import Detection
from mgface_edge.face.spoofs import Spoofs
from mgface_edge.people.person import Person
from mgface_edge.reasons import Reason

FRESH_SECONDS = 0.5
_PATIENCE_SECONDS = 3.0
_PLAIN_SPOOF_SCORE = -6.0  # no bare live frame of NUAA scores under -3.5, and 95% of its prints score under -8
_ENOUGH_LIVENESS = 3.0  # the most that NUAA's bare live tuning clips all reach in three frames, of 1.5, 3 and 6
_MAY_PASS = (Reason.SPOOF, Reason.STALE_FRAME, Reason.MASK_REQUIRED, Reason.MASK_FORBIDDEN)


class Gallery(Protocol):
    def match(self, look: FaceFeatures) -> Match: ...
    def person(self, person_id: str, /) -> Person | None: ...


class Judge:
    def __init__(
        self,
        gallery: Gallery,
        stranger_rate: float,
        permit: Callable[[Person, bool], Reason],
        liveness: Callable[[Detection, bool], float] | None,
        now: Callable[[], float],
    ) -> None:
        """`permit` and `liveness` are also told whether the face is masked. With no `liveness`, all count as live."""
        self.gallery = gallery
        self.allowance = FalseAcceptBudget(stranger_rate)
        self.spoofs = Spoofs()
        self.permit = permit
        self._liveness = liveness
        self._now = now

    def weigh(self, approach: Approach) -> Reason | None:
        """Call after each new look. The outcome, or None while more looks could change it."""
        look = approach.pooled()
        if look is None:
            return None
        attempt = approach.attempt or self._open_attempt(approach, look)
        if attempt.recognised is None and attempt.judgement_is_due(approach.looked_at):
            self._recognise(approach, attempt, look)
        if approach.person_id is None:
            return attempt.refusal if attempt.spent else None
        reason = self._check(approach, attempt, approach.person_id)
        patient = approach.looked_at - attempt.judged_at < _PATIENCE_SECONDS
        if reason in _MAY_PASS and patient and not _plainly_spoofed(attempt.liveness):
            attempt.refusal = reason
            return None
        return reason

    def is_another_member(self, approach: Approach) -> bool:
        """Whether the next in line is a look-alike of someone recognised. They are then judged like anyone else."""
        if approach.person_id is None or approach.newest is None:
            return False
        match = self.gallery.match(approach.newest)
        recognised = match.verdict(self.allowance.stranger_rate) is Reason.GRANTED
        return recognised and match.candidates[0].person_id != approach.person_id

    def _open_attempt(self, approach: Approach, look: FaceFeatures) -> Attempt:
        approach.attempt = Attempt(look.masked, self.allowance.open_attempt(approach.looked_at))
        approach.attempts += 1
        return approach.attempt

    def _recognise(self, approach: Approach, attempt: Attempt, look: FaceFeatures) -> None:
        attempt.match = self.gallery.match(look)
        verdict = attempt.match.verdict(attempt.allowance * JUDGEMENTS[attempt.judgements].share)
        attempt.judgements += 1
        attempt.judged_at = approach.looked_at
        if verdict is Reason.GRANTED:
            attempt.recognised, attempt.masked = look, look.masked
            approach.person_id = attempt.match.candidates[0].person_id
        else:
            attempt.refusal = verdict

    def _check(self, approach: Approach, attempt: Attempt, person_id: str) -> Reason:
        person = self.gallery.person(person_id)
        if person is None:
            approach.person_id = None
            return Reason.UNKNOWN
        if (reason := self.permit(person, attempt.masked)) not in LET_IN:
            return reason
        if self._liveness:
            if self.spoofs.must_wait(person_id, approach.looked_at):
                return Reason.TOO_MANY_SPOOFS
            while approach.unchecked:
                attempt.liveness.append(self._liveness(approach.unchecked.popleft(), attempt.masked))
            if not looks_live(attempt.liveness):
                return Reason.SPOOF
        return reason if self._now() - approach.looked_at <= FRESH_SECONDS else Reason.STALE_FRAME


def looks_live(scores: Sequence[float]) -> bool:
    """Every score of an attempt counts, so a print gains nothing by waiting, and a thin margin needs a long run."""
    return sum(scores) >= _ENOUGH_LIVENESS and not _plainly_spoofed(scores)


def _plainly_spoofed(scores: Sequence[float]) -> bool:
    return any(score < _PLAIN_SPOOF_SCORE for score in scores)
