"""Weighs the cues of one attempt. A face is live only on evidence that it is no picture and that it is here."""

import math
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean, median

from mgface_edge.domain import Floats
from mgface_edge.face.cues import Cues

# Measured on the scenes of docs/figures/anti-spoofing.md. Scores are log odds that the face is live.
MIN_SAMPLES = 3
_RECENT_SAMPLES = 5
_MAX_SAMPLES = 600
_DEPTH_SECONDS = 8.0
_EVEN_DEPTH_PX = 0.12  # flat prints reach 0.09 in grain; live faces 0.14 and more
_MAX_DEPTH_LOG_ODDS = 2.5  # real paper sometimes moves as much as a face
_SURE_NOT_PAPER = 2.0  # paper masks average -1.8 at most; live faces -0.9 at least, at night
_PROMPT_LOG_ODDS = 1.0
_PLAINLY_PAPER = -2.5
_PLAINLY_BORDERED = -4.0
_PLAINLY_BORDERED_ONCE = -10.0  # live frames go down to -5.6
_MISSING_DOORWAY = 0.12  # live people show 0.38 and more of it


class Verdict(Enum):
    LIVE = auto()
    DOUBT = auto()
    SPOOF = auto()


@dataclass(frozen=True, eq=False)
class Sample:
    at: float
    steady_since: float
    embedding: Floats
    cues: Cues


class Evidence:
    def __init__(self, same_face: float) -> None:
        self._same_face = same_face
        self._samples: deque[Sample] = deque(maxlen=_MAX_SAMPLES)

    def add(self, sample: Sample) -> None:
        self._samples.append(sample)

    def verdict(self, embedding: Floats, prompt_answered: bool = False) -> Verdict:
        """For the face with this embedding. Another's samples never count for it, and a plain print always against."""
        if any(sample.cues.border_score < _PLAINLY_BORDERED_ONCE for sample in self._samples):
            return Verdict.SPOOF
        samples = [sample for sample in self._samples if sample.embedding @ embedding >= self._same_face]
        if len(samples) < MIN_SAMPLES:
            return Verdict.DOUBT
        cues = [sample.cues for sample in samples]
        recent = [cue.surroundings for cue in cues[-_RECENT_SAMPLES:]]
        near, wide = _typical([seen.near for seen in recent]), _typical([seen.wide for seen in recent])
        border = _lowest_mean([cue.border_score for cue in cues])
        papers = [cue.paper_score for cue in cues if cue.paper_score is not None]
        paper = _lowest_mean(papers) if papers else _SURE_NOT_PAPER

        # Even at a quarter of the ring, or less if the room shows on both sides: pictures reach 0.17 beside a wall.
        here = 16 * (near or 0) + 5 * (wide or 0) - 4 if near is not None else -1
        shown = wide if near is None else near
        missing = here < 0 and shown is not None and shown < _MISSING_DOORWAY and not recent[-1].crowded
        if missing or border < _PLAINLY_BORDERED or paper < _PLAINLY_PAPER:
            return Verdict.SPOOF
        bonus = _PROMPT_LOG_ODDS if prompt_answered else 0
        no_paper = _depth_log_odds(samples) + min(paper + bonus - _SURE_NOT_PAPER, 0)
        # The more of the doorway shows round the head, the likelier a border is the room's own.
        no_screen = border + 0.5 + max(2.5 * (near or 0), bonus)
        return Verdict.LIVE if (here >= 0 or prompt_answered) and min(no_paper, no_screen) > 0 else Verdict.DOUBT


def _depth_log_odds(samples: list[Sample]) -> float:
    """From the second deepest sample since the face last jumped or changed, when it may have been swapped."""
    since = max(samples[-1].steady_since, samples[-1].at - _DEPTH_SECONDS)
    depths = sorted(sample.cues.depth_px for sample in samples if sample.at >= since and sample.cues.depth_px)
    if len(depths) < 2:
        return -math.inf
    return min(4 * math.log(depths[-2] / _EVEN_DEPTH_PX), _MAX_DEPTH_LOG_ODDS)


def _lowest_mean(scores: list[float]) -> float:
    """Of all and of the newest, so that a print gains nothing by waiting, nor by following a live face."""
    return min(fmean(scores), fmean(scores[-_RECENT_SAMPLES:]))


def _typical(shares: list[float | None]) -> float | None:
    known = [share for share in shares if share is not None]
    return median(known) if 2 * len(known) > len(shares) else None
