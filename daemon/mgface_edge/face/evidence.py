"""Weighs the cues of one attempt. A face is live only on evidence that it is no picture and that it is here."""

import math
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean, median

import numpy as np

from mgface_edge.domain import Floats
from mgface_edge.face.cues import Cues

# Measured on the scenes of docs/figures/anti-spoofing.md. Scores are log odds that the face is live.
MIN_SAMPLES = 3
_RECENT_SAMPLES = 5
_MAX_SAMPLES = 600
_RUN_SECONDS = 8.0
# So many samples must be this deep. Cut-outs reach 0.105 twice and 0.069 four times, if bent, jerked or masked.
_ENOUGH_DEPTH_PX = ((2, 0.12), (4, 0.09))
# An attempt's median is about 0.04 for filmed paper and 0.2 for live faces, and half of each above a mask.
_USUAL_DEPTH_PX, _USUAL_MASKED_DEPTH_PX = 0.12, 0.06
_NOT_PAPER = 1.0  # paper masks average -0.2 at most
_PAPER_LUCK = 7.0  # over the root of the number of samples: three of a paper mask reach 2.1
_NO_PAPER_MODEL = 3.0  # with which depth alone must clear a face
_PROMPT_LOG_ODDS = 1.5
# By the share of the doorway round the head: the more shows, the likelier a border is the room's own.
_BORDER_ALLOWANCE = ((0.0, 0.15, 0.35, 0.8), (-5.0, -1.5, 0.0, 2.5))
_PLAINLY_PAPER = -2.5
_PLAINLY_BORDERED = -4.0
_PLAINLY_BORDERED_ONCE = -10.0  # live frames go down to -5.6
_MISSING_DOORWAY = 0.12  # live people show 0.28 and more of it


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


@dataclass(frozen=True)
class _Summary:
    """Of several samples' cues."""

    near: float | None
    wide: float | None
    border: float
    paper: float

    @staticmethod
    def of(samples: list[Sample]) -> "_Summary":
        recent = [sample.cues.surroundings for sample in samples[-_RECENT_SAMPLES:]]
        papers = [sample.cues.paper_score for sample in samples if sample.cues.paper_score is not None]
        return _Summary(
            _typical([seen.near for seen in recent]),
            _typical([seen.wide for seen in recent]),
            _lowest_mean([sample.cues.border_score for sample in samples]),
            _lowest_mean(papers or [_NO_PAPER_MODEL]),
        )

    @property
    def doorway_shows(self) -> bool:
        """In a quarter of the ring, or less if the room shows on both sides: pictures reach 0.17 beside a wall."""
        return self.near is not None and 16 * self.near + 5 * (self.wide or 0) >= 4

    @property
    def doorway_is_missing(self) -> bool:
        shown = self.wide if self.near is None else self.near
        return not self.doorway_shows and shown is not None and shown < _MISSING_DOORWAY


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
        whole = _Summary.of(samples)
        missing = whole.doorway_is_missing and not samples[-1].cues.surroundings.crowded
        if missing or whole.border < _PLAINLY_BORDERED or whole.paper < _PLAINLY_PAPER:
            return Verdict.SPOOF
        # A face that jumped or changed may have been swapped, so what came before can count only against it.
        since = max(samples[-1].steady_since, samples[-1].at - _RUN_SECONDS)
        run = [sample for sample in samples if sample.at >= since]
        if len(run) < MIN_SAMPLES or not _has_depth(run):
            return Verdict.DOUBT
        latest, bonus = _Summary.of(run), _PROMPT_LOG_ODDS * prompt_answered
        no_paper = min(whole.paper, latest.paper) + min(map(_depth_log_odds, (samples, run))) + bonus - _NOT_PAPER
        allowance = 0 if latest.near is None else float(np.interp(latest.near, *_BORDER_ALLOWANCE))
        no_screen = min(whole.border, latest.border) + (max(allowance, bonus) if prompt_answered else allowance)
        no_picture = no_paper > _PAPER_LUCK / math.sqrt(len(samples)) and no_screen > 0
        return Verdict.LIVE if no_picture and (latest.doorway_shows or prompt_answered) else Verdict.DOUBT


def _depths_px(samples: list[Sample]) -> list[float]:
    return [sample.cues.depth_px for sample in samples if sample.cues.depth_px is not None]


def _has_depth(samples: list[Sample]) -> bool:
    """A blink is enough."""
    return any(sum(depth > least for depth in _depths_px(samples)) >= count for count, least in _ENOUGH_DEPTH_PX)


def _depth_log_odds(samples: list[Sample]) -> float:
    """Glossy paper can seem deep for a moment, but seldom for long. A face that keeps still loses little."""
    usual_px = _USUAL_MASKED_DEPTH_PX if samples[-1].cues.masked else _USUAL_DEPTH_PX
    return min(max(2.5 * math.log(median(_depths_px(samples)) / usual_px + 1e-9), -1), 2)


def _lowest_mean(scores: list[float]) -> float:
    """Of all and of the newest, so that a print gains nothing by waiting, nor by following a live face."""
    return min(fmean(scores), fmean(scores[-_RECENT_SAMPLES:]))


def _typical(shares: list[float | None]) -> float | None:
    known = [share for share in shares if share is not None]
    return median(known) if 2 * len(known) > len(shares) else None
