"""The evidence about one person at the door. It is dropped when they leave."""

import math
import uuid
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from mgface_edge.domain import FaceFeatures, Match
from mgface_edge.face.false_accept_budget import JUDGEMENTS
from mgface_edge.face.liveness_check import LivenessCheck
from mgface_edge.face.scene import Detection
from mgface_edge.reasons import Reason

MIN_PICTURES = 3
_PICTURES_POOLED = 5
_ENCODE_SECONDS = 0.09  # just under a frame of a 10 fps camera
_RECHECK_SECONDS = 0.5
_MAX_ATTEMPTS = 3
_SURE_OF_MASK = 0.8
_SURER_AFTER_A_JUMP = 0.15  # cosine: five pictures running of a live face keep 0.55 in grain, and mostly 0.7


class State(Enum):
    WATCHING = auto()
    """Too few good pictures yet."""
    RECOGNISING = auto()
    CHECKING_LIVENESS = auto()
    PROMPTING = auto()
    AUTHENTICATED = auto()
    """Recognised and live. The controller is told so at each new picture."""
    ADMITTED = auto()
    REFUSED = auto()


class Picture(NamedTuple):
    detection: Detection
    features: FaceFeatures


@dataclass(eq=False)
class Attempt:
    """One round of comparisons with the gallery, all with the mask on or all with it off."""

    allowance: float
    liveness: LivenessCheck | None
    judgements: int = 0
    judged_at: float = -math.inf
    match: Match | None = None
    pass_mark: float | None = None
    recognised: FaceFeatures | None = None
    """The pooled features that `match` recognised."""
    masked: bool = False
    stale_since: float = math.inf
    mismatch: Reason = Reason.LEFT_TOO_SOON
    """Why the gallery has not recognised the face."""

    def judgement_is_due(self, at: float) -> bool:
        return not self.spent and at - self.judged_at >= JUDGEMENTS[self.judgements].after_seconds

    @property
    def spent(self) -> bool:
        return self.judgements == len(JUDGEMENTS)

    @property
    def unproven(self) -> Reason | None:
        """Why the face is not known to be live."""
        return self.liveness.refusal if self.liveness else None

    @property
    def refusal(self) -> Reason:
        """Why the door is still shut. Liveness comes first, so that it never tells whose picture is shown."""
        if self.recognised and self.stale_since < math.inf:
            return self.unproven or Reason.STALE_FRAME
        was_live = self.liveness and self.liveness.live_at > -math.inf
        if was_live and not self.recognised and self.unproven is Reason.LEFT_TOO_SOON:
            return self.mismatch  # a stranger who moved sharply as they left
        return self.unproven or self.mismatch


@dataclass(eq=False)
class Approach:
    same_face: float
    """The cosine from which two embeddings are plainly one face."""
    track: int | None
    first_seen_at: float
    seen_at: float
    pictures: deque[Picture] = field(default_factory=lambda: deque(maxlen=_PICTURES_POOLED))
    """The newest, all plainly of one face."""
    newest: FaceFeatures | None = None
    examined_at: float = -math.inf
    encoded_at: float = -math.inf
    changed_at: float = -math.inf
    """When the face last turned into another."""
    crowded_at: float = -math.inf
    flaw: Reason | None = None
    wants_in: bool = False
    """False for someone who is only passing by."""
    attempt: Attempt | None = None
    attempts: int = 0
    person_id: str | None = None
    outcome: Reason | None = None
    """GRANTED once it is authenticated, or why it was refused."""
    settled_at: float = -math.inf
    let_in: bool = False
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def state(self) -> State:
        if self.let_in:
            return State.ADMITTED
        if self.outcome:
            return State.AUTHENTICATED if self.outcome is Reason.GRANTED else State.REFUSED
        if not self.attempt:
            return State.WATCHING
        if self.attempt.unproven:
            return State.PROMPTING if self.attempt.unproven is Reason.PROMPT_UNANSWERED else State.CHECKING_LIVENESS
        return State.RECOGNISING

    def needs_encoding(self, detection: Detection) -> bool:
        """Every frame at first; then ten a second; once decided, only enough to notice a change of person."""
        if detection.steady_since > self.examined_at or (not self.outcome and len(self.pictures) < _PICTURES_POOLED):
            return True
        decided = self.outcome and not self._may_try_again()
        return detection.at - self.examined_at >= (_RECHECK_SECONDS if decided else _ENCODE_SECONDS)

    def similarity(self, features: FaceFeatures) -> float:
        return max(self._similarities(features), default=-1.0)

    def add(self, detection: Detection, features: FaceFeatures) -> None:
        # After a jump, a look-alike may have taken the place of a member's picture.
        needed = self.same_face + _SURER_AFTER_A_JUMP * (detection.steady_since > self.encoded_at)
        self.newest, self.encoded_at, self.flaw = features, detection.at, None
        if min(self._similarities(features), default=1) < needed:
            if self.outcome and self.similarity(features) < self.same_face:
                return
            self.pictures.clear()
            self.changed_at = detection.at
        self.pictures.append(Picture(detection, features))
        attempt = self.attempt
        if attempt and attempt.recognised and not self.outcome and not _alike(features, attempt.recognised, needed):
            attempt.recognised = self.person_id = None
        if self._changed_mask() and self.attempts < _MAX_ATTEMPTS:
            self.try_again(detection.at)

    def shows_recognised_face(self) -> bool:
        recognised = self.attempt.recognised if self.attempt else None
        return bool(recognised and self.newest and _alike(self.newest, recognised, self.same_face))

    def pooled(self) -> FaceFeatures | None:
        enough = len(self.pictures) >= MIN_PICTURES
        return FaceFeatures.pool([picture.features for picture in self.pictures]) if enough else None

    def try_again(self, at: float) -> None:
        """Someone refused has lowered their mask, put one on, pressed the button again or shown a badge."""
        if self.let_in:
            return
        if self.outcome:
            self.first_seen_at = at
        self.attempt = self.outcome = self.person_id = None
        while len(self.pictures) > MIN_PICTURES:
            self.pictures.popleft()

    def _similarities(self, features: FaceFeatures) -> list[float]:
        return [float(features.embedding @ picture.features.embedding) for picture in self.pictures]

    def _may_try_again(self) -> bool:
        """The newest picture suggests that the mask has gone on or come off."""
        changed = self.attempt and self.newest and self.newest.masked != self.attempt.masked
        return bool(changed) and not self.let_in and self.attempts < _MAX_ATTEMPTS

    def _changed_mask(self) -> bool:
        if self.attempt is None or len(self.pictures) < MIN_PICTURES:
            return False
        newest = [picture.features.mask_probability for picture in self.pictures][-MIN_PICTURES:]
        return max(newest) <= 1 - _SURE_OF_MASK if self.attempt.masked else min(newest) >= _SURE_OF_MASK


def _alike(one: FaceFeatures, other: FaceFeatures, cosine: float) -> bool:
    return bool(one.embedding @ other.embedding >= cosine)
