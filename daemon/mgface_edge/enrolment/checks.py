"""Is it the same person? Each limit is a calibrated chance that a stranger scores as high, so it fits any model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from mgface_edge.domain import Floats, Look, Template
from mgface_edge.enrolment.faces import Likeness
from mgface_edge.gallery.matcher import Matcher
from mgface_edge.gallery.scoring import scoring_of
from mgface_edge.gallery.settings import MatchingSettings
from mgface_edge.gallery.templates import unpack
from mgface_edge.vision.bundle import Bundle

# benchmarks/enrolment_checks.py measures what these skip and what they let through.
SAME_FOLDER_CHANCE = 0.07
SAME_PERSON_CHANCE = 0.02
ALREADY_ENROLLED_CHANCE = 0.001
MAX_SEEDS = 10


class FaceChecks:
    def __init__(self, bundle: Bundle, templates: Sequence[Template]) -> None:
        self._bundle = bundle
        self._tiers: list[tuple[list[Template], Matcher]] = []
        self.add(templates)

    def add(self, templates: Sequence[Template]) -> None:
        """A matcher cannot grow, so keep a few of doubling sizes: each template is indexed only log n times."""
        merged = list(templates)
        while self._tiers and len(self._tiers[-1][0]) <= len(merged):
            merged = self._tiers.pop()[0] + merged
        if merged:
            self._tiers.append((merged, Matcher(self._bundle, merged, MatchingSettings())))

    def someone_else(self, look: Look, person_id: str | None, tries: int) -> str | None:
        """The id of another enrolled person whose face this is. Each of an applicant's photos is another try."""
        total = sum(len(templates) for templates, _ in self._tiers)
        for templates, matcher in self._tiers:
            match = matcher.match(look)
            sure = match.stranger_chance <= ALREADY_ENROLLED_CHANCE * len(templates) / total / tries
            if sure and match.candidates[0].person_id != person_id:
                return match.candidates[0].person_id
        return None

    def same_person(self, own: Sequence[Template], faces: Sequence[Likeness]) -> list[Likeness]:
        """Those faces that match an enrolled person's templates."""
        return self._gather([template.vector for template in own], faces, SAME_PERSON_CHANCE) if own else []

    def majority(self, faces: Sequence[Likeness]) -> list[Likeness]:
        """The faces of the one person who is in most of them, or none."""
        for seed in faces[:MAX_SEEDS]:
            others = [face for face in faces if face is not seed]
            group = {seed, *self._gather([seed.template], others, SAME_FOLDER_CHANCE)}
            if 2 * len(group) > len(faces):
                return [face for face in faces if face in group]
        return []

    def _gather(self, vectors: list[Floats], faces: Sequence[Likeness], chance: float) -> list[Likeness]:
        """A face that matches joins the group, and may then vouch for one in a harder pose."""
        taken: list[Likeness] = []
        while faces:
            chances = self._stranger_chances(faces, vectors + [face.template for face in taken])
            if chances.min() > chance:
                break
            taken += compress(faces, chances <= chance)
            faces = list(compress(faces, chances > chance))
        return taken

    def _stranger_chances(self, faces: Sequence[Likeness], vectors: list[Floats]) -> Floats:
        """Against one person. The door's extra caution about faces that resemble many others is left out: it is there
        for a search among thousands, and would turn away most honest photos of such people."""
        calibration = scoring_of(self._bundle).calibrations.get("global")
        if calibration is None:
            return np.ones(len(faces))
        plain = replace(calibration, knee=calibration.knee * [1, 0])
        new, own = (unpack(np.stack(side))["global"].descriptors for side in ([f.template for f in faces], vectors))
        scores = (new @ own.T - plain.handicap(own)).max(axis=1) - plain.handicap(new)
        return np.array([plain.stranger_chance(score, len(own)) for score in scores])
