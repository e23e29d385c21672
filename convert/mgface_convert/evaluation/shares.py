"""A measured share and its 95% confidence interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mgface_edge.domain import Floats

RESAMPLES = 400
Z_95 = 1.96


@dataclass(frozen=True)
class Share:
    """In percent, of `out_of` searches."""

    percent: float
    low: float
    high: float
    out_of: int

    def __str__(self) -> str:
        digits = 2 if self.percent < 1 else 1
        return f"{self.percent:.{digits}f} ({self.low:.{digits}f} to {self.high:.{digits}f})"


def share(values: Sequence[float] | Floats, people: Sequence[str] | Floats) -> Share | None:
    """The mean of `values`, which are from 0 to 1. `people` says whose search each is."""
    return resampled_share(np.asarray(values, float).__getitem__, people)


def resampled_share(outcomes: Callable[[Floats], Floats], people: Sequence[str] | Floats) -> Share | None:
    """`outcomes` is given rows of searches, and may set a threshold on them first. None if it gives nothing.

    One person's searches tend to fail together, so whole people are resampled. That sees no doubt in a share of
    0 or 100, so Wilson's interval is taken wherever it is wider.
    """
    rows = np.arange(len(people))
    if not len(rows) or not (count := len(measured := outcomes(rows))):
        return None
    names, person = np.unique(people, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    resampled = (outcomes(np.repeat(rows, times[person])) for times in draws)
    low, high = np.quantile([values.mean() for values in resampled if len(values)], [0.025, 0.975])
    mean, pull = float(measured.mean()), Z_95**2 / count
    middle = (mean + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    bounds = np.clip([mean, min(low, middle - reach), max(high, middle + reach)], 0, 1)
    percent, low, high = np.round(100 * bounds, 3).tolist()
    return Share(percent, low, high, count)
