"""Mask-gated matching: a bare face is decided on its embedding, a masked one re-ranked by its upper patches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mgface_edge.domain import Candidate, FaceFeatures, Floats, Match, Route, Template
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.index import Index
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.templates import unpack
from mgface_edge.reasons import Reason

CANDIDATES_SHOWN = 10
SURE_GATE = 0.9
# The far tail rests on few pairs: held-out training people passed it up to 1.3 times as often as it says.
TAIL_MARGIN = 1.5
# The lead in score that the best person needs, when none, one or both of the best two would be recognised.
LEAST_LEAD = (0, 0.02, 0.08)


class Matcher:
    """Never changes, and is safe to share between threads. A changed gallery gets a new one."""

    def __init__(self, bundle: Bundle, templates: Sequence[Template], settings: MatchingSettings) -> None:
        self._scoring, self._settings = scoring_of(bundle), settings
        self._people = [template.person_id for template in templates]
        if templates:
            self._columns = unpack(np.stack([template.vector for template in templates]))
            self.index = Index(self._columns["global"].descriptors)

    def match(self, look: FaceFeatures) -> Match:
        route: Route = "patch" if look.masked else "global"
        if not self._people:
            return Match(route, look.masked, (), 1, Reason.NOBODY_ENROLLED)
        match = self._by_route(look, route)
        unknown = match.verdict(self._settings.stranger_rate) is Reason.UNKNOWN
        if look.covered or (unknown and look.eyes_covered_probability >= 0.5):
            return replace(match, objection=Reason.COVERED)
        if 1 - SURE_GATE < look.mask_probability < SURE_GATE:
            # Either route may be the wrong one, so both must agree.
            other = self._by_route(look, "global" if look.masked else "patch")
            agreed = other.candidates[0].person_id == match.candidates[0].person_id
            return replace(
                match, false_accept_rate=max(match.false_accept_rate, other.false_accept_rate) if agreed else 1
            )
        return match

    def rank(self, look: FaceFeatures, route: Route) -> tuple[Floats, Floats]:
        """The top k templates by embedding, in the order of their scores on `route`: rows and scores."""
        probe, cohort_offset = self._scoring.probe(look, "global")
        rows = self.index.nearest(probe, self._settings.top_k)
        if route == "patch":
            probe, cohort_offset = self._scoring.probe(look, route)
        column = self._columns[route]
        scores = column.descriptors[rows] @ probe - column.cohort_offsets[rows] - cohort_offset
        order = np.argsort(-scores)
        return rows[order], scores[order]

    def _by_route(self, look: FaceFeatures, route: Route) -> Match:
        rows, ranked = self.rank(look, route)
        best: dict[str, float] = {}
        for row, score in zip(rows.tolist(), ranked.tolist(), strict=True):
            best.setdefault(self._people[row], score)
        scores, count = np.array(list(best.values())), len(self._people)
        calibration = self._scoring.calibrations.get(route)
        if calibration:
            scores -= calibration.crowding(scores, count)
        candidates = tuple(map(Candidate, best, scores[:CANDIDATES_SHOWN].tolist()))
        if not calibration:
            return Match(route, look.masked, candidates, 1, Reason.UNCALIBRATED)
        if look.embedding_norm < calibration.least_strength:
            return Match(route, look.masked, candidates, 1, Reason.UNCLEAR_FACE)
        chances = [min(1, TAIL_MARGIN * calibration.false_accept_rate(score, count)) for score in scores[:2]]
        recognised = sum(chance <= self._settings.stranger_rate for chance in chances)
        ambiguous = len(scores) > 1 and scores[0] - scores[1] < LEAST_LEAD[recognised]
        return Match(route, look.masked, candidates, chances[0], Reason.AMBIGUOUS if ambiguous else None)
