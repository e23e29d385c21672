"""The evidence about one person's visit to the door. It is dropped when they leave."""

import uuid
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto

from mgface_edge.domain import FaceFeatures, Match
from mgface_edge.face.false_accept_budget import JUDGEMENTS
from mgface_edge.face.scene import Detection
from mgface_edge.reasons import Reason

# Cosines between looks from one camera. In the NUAA and Intel clips, bare or masked, 99% of the pairs of different
# people were under 0.37, and in all but three clips of one person every pair was over 0.5.
SAME_FACE = 0.45
OTHER_FACE = 0.35

LOOKS_FOR_A_JUDGEMENT = 3
_LOOKS_POOLED = 5
_LOOK_SECONDS = 0.1
_RECHECK_SECONDS = 0.5
_MOST_ATTEMPTS = 3
_SURE_OF_MASK = 0.8


class State(Enum):
    WATCHING = auto()
    """Too few good pictures yet."""
    RECOGNISING = auto()
    CHECKING_LIVENESS = auto()
    AUTHENTICATED = auto()
    """Recognised and live. The controller is told so at each new picture."""
    ADMITTED = auto()
    REFUSED = auto()


@dataclass(eq=False)
class Attempt:
    """One round of judgements, all with the mask on or all with it off."""

    masked: bool
    allowance: float = 0.0
    judgements: int = 0
    judged_at: float = float("-inf")
    match: Match | None = None
    recognised: FaceFeatures | None = None
    """The pooled look that `match` recognised. Only faces like it count towards liveness."""
    liveness: list[float] = field(default_factory=list)
    refusal: Reason = Reason.LEFT_TOO_SOON
    """Why the door is still shut."""

    def judgement_is_due(self, at: float) -> bool:
        return not self.spent and at - self.judged_at >= JUDGEMENTS[self.judgements].after_seconds

    @property
    def spent(self) -> bool:
        return self.judgements == len(JUDGEMENTS)


@dataclass(eq=False)
class Approach:
    track: int | None
    first_seen_at: float
    seen_at: float
    looks: deque[FaceFeatures] = field(default_factory=lambda: deque(maxlen=_LOOKS_POOLED))
    unchecked: deque[Detection] = field(default_factory=lambda: deque(maxlen=LOOKS_FOR_A_JUDGEMENT))
    """The very faces behind the newest looks, until their liveness is measured."""
    newest: FaceFeatures | None = None
    examined_at: float = float("-inf")
    looked_at: float = float("-inf")
    flaw: Reason | None = None
    wants_in: bool = False
    """False for someone who is only passing by."""
    attempt: Attempt | None = None
    attempts: int = 0
    person_id: str | None = None
    outcome: Reason | None = None
    """GRANTED once it is authenticated, or why it was refused."""
    settled_at: float = float("-inf")
    let_in: bool = False
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def state(self) -> State:
        if self.let_in:
            return State.ADMITTED
        if self.outcome:
            return State.AUTHENTICATED if self.outcome is Reason.GRANTED else State.REFUSED
        if self.person_id:
            return State.CHECKING_LIVENESS
        return State.RECOGNISING if self.attempt else State.WATCHING

    def wants_a_look(self, detection: Detection) -> bool:
        """Every frame at first; then a few a second; once decided, only to notice a change of person."""
        # Someone recognised is waiting on liveness alone, which another frame or two mostly settles.
        at_once = _LOOKS_POOLED if self.person_id else LOOKS_FOR_A_JUDGEMENT
        if detection.steady_since > self.examined_at or (not self.outcome and len(self.looks) < at_once):
            return True
        changing = self.attempt and self.newest and self.newest.masked != self.attempt.masked and not self.let_in
        return detection.at - self.examined_at >= (_RECHECK_SECONDS if self.outcome and not changing else _LOOK_SECONDS)

    def likeness(self, look: FaceFeatures) -> float:
        return max((float(look.embedding @ mine.embedding) for mine in self.looks), default=-1.0)

    def add(self, detection: Detection, look: FaceFeatures) -> None:
        """Looks are pooled only with looks of plainly the same face."""
        self.newest, self.looked_at, self.flaw = look, detection.at, None
        if not all(look.embedding @ mine.embedding >= SAME_FACE for mine in self.looks):
            if self.outcome and self.likeness(look) < SAME_FACE:
                return
            self.looks.clear()
            self.unchecked.clear()
        self.looks.append(look)
        self.unchecked.append(detection)
        recognised = self.attempt.recognised if self.attempt and not self.outcome else None
        if self.attempt and recognised and look.embedding @ recognised.embedding < SAME_FACE:
            self.attempt.recognised = self.person_id = None
            self.attempt.liveness = [score for score in self.attempt.liveness if score < 0]
        if self._changed_mask() and self.attempts < _MOST_ATTEMPTS:
            self.try_again(detection.at)

    def pooled(self) -> FaceFeatures | None:
        return FaceFeatures.pool(self.looks) if len(self.looks) >= LOOKS_FOR_A_JUDGEMENT else None

    def try_again(self, at: float) -> None:
        """Someone refused has lowered their mask, put one on, or pressed the button again."""
        if self.let_in:
            return
        if self.outcome:
            self.first_seen_at = at
        self.attempt = self.outcome = self.person_id = None
        while len(self.looks) > LOOKS_FOR_A_JUDGEMENT:
            self.looks.popleft()

    def _changed_mask(self) -> bool:
        if self.attempt is None or len(self.looks) < LOOKS_FOR_A_JUDGEMENT:
            return False
        newest = [look.mask_probability for look in self.looks][-LOOKS_FOR_A_JUDGEMENT:]
        return max(newest) <= 1 - _SURE_OF_MASK if self.attempt.masked else min(newest) >= _SURE_OF_MASK
