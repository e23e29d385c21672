"""Mask-gated matching: a bare face is decided on its embedding, a masked one re-ranked by its upper patches."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mgface_edge.domain import Candidate, FaceFeatures, Floats, Match, Route, Template
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.calibration import UNSEEN_TEMPLATES, UNSEEN_TEMPLATES_ONE_TO_ONE
from mgface_edge.people.index import TemplateIndex
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.reasons import Reason

CANDIDATES_SHOWN = 10
SURE_GATE = 0.9


class Matcher:
    """Safe to share between threads. It follows changes to its index. Templates that need retaking are left out."""

    def __init__(
        self, bundle: Bundle, templates: Sequence[Template] | TemplateIndex, settings: MatchingSettings
    ) -> None:
        self._scoring, self._limits, self._settings = scoring_of(bundle), bundle.limits, settings
        self.index = templates if isinstance(templates, TemplateIndex) else TemplateIndex(templates)

    def match(self, features: FaceFeatures) -> Match:
        """Identification: who of everyone this is."""
        with self.index.lock:
            if not self.index:
                return Match(features.route, features.masked, (), 1, Reason.NOBODY_ENROLLED)
            return self._gated(features, lambda route: self._identify(features, route))

    def verify(self, features: FaceFeatures, person_id: str) -> Match:
        """Verification: whether this is that person, whose badge was shown. They are the only candidate."""
        with self.index.lock:
            rows = self.index.rows_of(person_id)
            if not len(rows):
                return Match(features.route, features.masked, (), 1, Reason.UNKNOWN)
            return self._gated(features, lambda route: self._verify(features, route, person_id, rows))

    def rank(self, features: FaceFeatures, route: Route) -> tuple[Floats, Floats]:
        """The top k templates by embedding, in the order of their scores on `route`: rows and scores."""
        probe, cohort_offset = self._scoring.probe(features, "global")
        rows, similarities = self.index.nearest(probe, self._settings.top_k)
        if route == "global":
            scores = similarities - self.index.cohort_offsets(route, rows) - cohort_offset
        else:
            scores = self._scores(features, route, rows)
        order = np.argsort(-scores)
        return rows[order], scores[order]

    def _scores(self, features: FaceFeatures, route: Route, rows: Floats) -> Floats:
        probe, cohort_offset = self._scoring.probe(features, route)
        return self.index.similarities(route, rows, probe) - self.index.cohort_offsets(route, rows) - cohort_offset

    def _gated(self, features: FaceFeatures, on_route: Callable[[Route], Match]) -> Match:
        match = on_route(features.route)
        unknown = match.verdict(self._settings.stranger_rate) is Reason.UNKNOWN
        if features.covered or (unknown and features.eyes_covered):
            return replace(match, objection=Reason.COVERED)
        if 1 - SURE_GATE < features.mask_probability < SURE_GATE:
            # Either route may be the wrong one, so both must agree.
            other = on_route("global" if features.masked else "patch")
            agreed = other.candidates[0].person_id == match.candidates[0].person_id
            rate = max(match.false_accept_rate, other.false_accept_rate) if agreed else 1
            return replace(match, false_accept_rate=rate)
        return match

    def _best_people(self, features: FaceFeatures, route: Route) -> tuple[list[Candidate], float]:
        """Best first, and what each of their scores has lost to crowding."""
        rows, ranked = self.rank(features, route)
        best: dict[str, float] = {}
        for row, score in zip(rows.tolist(), ranked.tolist(), strict=True):
            best.setdefault(self.index.person_ids[row], score)
        scores, calibration = np.array(list(best.values())), self._scoring.calibrations.get(route)
        crowding = calibration.crowding(scores, len(self.index)) if calibration else 0
        return list(map(Candidate, best, (scores[:CANDIDATES_SHOWN] - crowding).tolist())), crowding

    def _identify(self, features: FaceFeatures, route: Route) -> Match:
        candidates, count = self._best_people(features, route)[0], len(self.index) + UNSEEN_TEMPLATES
        match = self._rated(features, route, candidates, count)
        if match.objection or len(candidates) < 2:
            return match
        rates = match.false_accept_rate, self._rated(features, route, candidates[1:], count).false_accept_rate
        recognised = sum(rate <= self._settings.stranger_rate for rate in rates)
        least_lead = (0, self._limits.lead_over_stranger, self._limits.lead_over_member)[recognised]
        ambiguous = candidates[0].score - candidates[1].score < least_lead
        return replace(match, objection=Reason.AMBIGUOUS) if ambiguous else match

    def _verify(self, features: FaceFeatures, route: Route, person_id: str, rows: Floats) -> Match:
        everyone, crowding = self._best_people(features, route)
        claimed = Candidate(person_id, float(self._scores(features, route, rows).max()) - crowding)
        match = self._rated(features, route, [claimed], len(rows) + UNSEEN_TEMPLATES_ONE_TO_ONE)
        # A colleague who looks a little like the badge's owner is still known to be someone else.
        best = self._rated(features, route, everyone, len(self.index) + UNSEEN_TEMPLATES)
        outscored = everyone[0].score - claimed.score >= self._limits.lead_over_member
        if outscored and best.verdict(self._settings.stranger_rate) is Reason.GRANTED:
            return replace(match, false_accept_rate=1)
        return match

    def _rated(self, features: FaceFeatures, route: Route, candidates: Sequence[Candidate], templates: int) -> Match:
        match = Match(route, features.masked, tuple(candidates), 1)
        calibration = self._scoring.calibrations.get(route)
        if not calibration:
            return replace(match, objection=Reason.UNCALIBRATED)
        match = replace(match, pass_mark=partial(calibration.pass_mark, templates=templates))
        if features.embedding_norm < calibration.least_strength:
            return replace(match, objection=Reason.UNCLEAR_FACE)
        return replace(match, false_accept_rate=calibration.false_accept_rate(candidates[0].score, templates))
