"""FIREC's measures of a shortlist. Each is worked out from the place of the right person, counted from 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom, wilcoxon

from mgface_convert.evaluation.retrieval import Ranker
from mgface_convert.evaluation.shares import Share, share
from mgface_convert.evaluation.sightings import AnalyzedPhoto
from mgface_edge.domain import Floats

LENGTHS = (1, 5, 10)
PAPERS_PEOPLE = 50


@dataclass(frozen=True, eq=False)
class Places:
    """One for each search among `people`. A face that was not found is past the end."""

    places: Floats
    whose: Sequence[str]
    people: int


@dataclass(frozen=True)
class Ranking:
    people: int
    hit_at_1: Share | None
    hit_at_5: Share | None
    hit_at_10: Share | None
    precision_at: dict[int, float]
    """In percent. One person is right, so it is Hit@N / N."""
    hit_at_10_among_50: Share | None
    mrr: Share | None
    mean_rank: float | None


def find_places(gallery: Sequence[AnalyzedPhoto], queries: Sequence[AnalyzedPhoto], rank: Ranker) -> Places:
    """`gallery` is one photo a person, in the rows that `rank` gives. Queries of other people are left out."""
    rows = {one.photo.person: row for row, one in enumerate(gallery)}
    spent = {one.photo.key for one in gallery}
    members = [one for one in queries if one.photo.person in rows and one.photo.key not in spent]

    def place(query: AnalyzedPhoto) -> int:
        if query.features is None:
            return len(rows) + 1
        for count in (1, len(rows)):  # the whole order is seldom needed
            if len(found := np.flatnonzero(rank(query.features, count) == rows[query.photo.person])):
                break
        return int(found[0]) + 1

    return Places(np.array([place(one) for one in members]), [one.photo.person for one in members], len(rows))


def measure(found: Places) -> Ranking:
    places, seen = found.places, found.places <= found.people
    hits = [share(seen & (places <= length), found.whose) for length in LENGTHS]
    among_50 = None
    if found.people >= PAPERS_PEOPLE:
        # Over every choice of the 49 others: the chance that fewer than ten of those who came ahead are among them.
        ahead = np.minimum(places, found.people) - 1
        among_50 = share(seen * hypergeom.cdf(9, found.people - 1, ahead, PAPERS_PEOPLE - 1), found.whose)
    return Ranking(
        found.people,
        hit_at_1=hits[0],
        hit_at_5=hits[1],
        hit_at_10=hits[2],
        precision_at={length: round(hit.percent / length, 3) for length, hit in zip(LENGTHS, hits, strict=True) if hit},
        hit_at_10_among_50=among_50,
        mrr=share(seen / places, found.whose),
        mean_rank=round(float(places.mean()), 2) if len(places) else None,
    )


def wilcoxon_p(one: Places, other: Places) -> float:
    """Two-sided, on each person's mean reciprocal rank: one person's searches are not independent."""
    person = np.unique(one.whose, return_inverse=True)[1].astype(int)
    differences = np.bincount(person, 1 / one.places - 1 / other.places) / np.bincount(person)
    return float(wilcoxon(differences).pvalue) if differences.any() else 1.0
