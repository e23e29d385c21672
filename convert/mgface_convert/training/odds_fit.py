"""Fits the two numbers that turn a shortlist's scores into probabilities."""

import numpy as np
from scipy.optimize import minimize

from mgface_convert.recipe import Arrays
from mgface_edge.domain import Floats
from mgface_edge.people.matcher import CANDIDATES_SHOWN
from mgface_edge.people.shortlist.odds import ODDS, Odds

GALLERY_SIZES = (10, 50, 1000)
FEWEST_SEARCHES = 200


def fit_odds(rarities: Floats, person: Floats, group: Floats, asking: Floats) -> Arrays:
    """`rarities` is (asking, photos). Each is searched among people's first photos, with and without its own person's.

    The cohort behind them must lack these people, as it lacks a site's: otherwise the odds come out too sure.
    """
    firsts = np.unique(person, return_index=True)[1]
    # One group only, since people of different groups are too easily told apart.
    firsts = firsts[group[firsts] == np.bincount(group[firsts]).argmax()]
    rows = np.flatnonzero(~np.isin(asking, firsts) & np.isin(person[asking], person[firsts]))
    if len(rows) < FEWEST_SEARCHES:
        return {}
    table, own = rarities[np.ix_(rows, firsts)], np.searchsorted(person[firsts], person[asking[rows], None])
    places = np.random.default_rng(0).random(table.shape)
    np.put_along_axis(places, own, 2, axis=1)
    others = np.take_along_axis(table, places.argsort()[:, :-1], axis=1)
    right = np.take_along_axis(table, own, axis=1)
    sizes = [min(size, others.shape[1]) for size in GALLERY_SIZES]
    best_others = [np.sort(others[:, :size])[:, -CANDIDATES_SHOWN:] for size in sizes]

    def loss(numbers: Floats) -> float:
        odds, total = Odds(*numbers), 0.0
        for size, best in zip(sizes, best_others, strict=True):
            # A person who is enrolled but not listed counts as nobody.
            listed = odds.probabilities(np.c_[right, best[:, 1:]], size)
            enrolled = np.where(right[:, 0] > best[:, 0], listed[:, 0], 1 - listed.sum(1))
            total -= np.log(np.r_[enrolled, 1 - odds.probabilities(best, size).sum(1)] + 1e-12).mean()
        return total

    return {"odds": minimize(loss, [ODDS.slope, ODDS.offset], method="Nelder-Mead").x}
