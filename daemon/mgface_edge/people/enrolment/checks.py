"""Compares faces at enrolment. Each limit is a calibrated false accept rate, so it fits any model."""

from collections.abc import Sequence

from mgface_edge.domain import FaceFeatures, Floats, Template
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.enrolment.faces import EncodedFace
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.templates import even_if_covered

# Against one person a match counts as if against eleven, so a wrong face passes about a tenth as often as these say.
# benchmarks/enrolment_checks.py measures what these skip and what they let through.
SAME_FOLDER_RATE = 0.15
NOT_UNLIKE_RATE = 0.8
SAME_PERSON_RATE = 0.03
ALREADY_ENROLLED_RATE = 0.001
RENAMED_RATE = 1e-6
"""For a new name under an old staff id, which may have been given to someone else."""
MAX_SEEDS = 10


class FaceChecks:
    def __init__(self, bundle: Bundle, templates: Sequence[Template], newcomers: int = 0) -> None:
        """`newcomers` photos count from the start, so that a second run holds each to the limit of the first."""
        self._bundle, self._final_size = bundle, len(templates) + newcomers
        self._tiers: list[tuple[list[Template], Matcher]] = []
        self.add(templates)

    def add(self, templates: Sequence[Template]) -> None:
        """A matcher cannot grow, so keep a few of doubling sizes: each template is indexed only log n times."""
        merged = list(templates)
        while self._tiers and len(self._tiers[-1][0]) <= len(merged):
            merged = self._tiers.pop()[0] + merged
        if merged:
            self._tiers.append((merged, self._matcher(merged)))

    def someone_else(self, features: FaceFeatures, person_id: str | None, tries: int) -> str | None:
        """The id of another enrolled person whose face this is. Each of an applicant's photos is another try."""
        total = max(self._final_size, sum(len(templates) for templates, _ in self._tiers))
        for templates, matcher in self._tiers:
            match = matcher.match(features)
            sure = match.false_accept_rate <= ALREADY_ENROLLED_RATE * len(templates) / total / tries
            if sure and match.candidates[0].person_id != person_id:
                return match.candidates[0].person_id
        return None

    def same_person(
        self, own: Sequence[Template], faces: Sequence[EncodedFace], renamed: bool = False
    ) -> list[EncodedFace]:
        """Those faces that match an enrolled person's templates."""
        rate = RENAMED_RATE if renamed else SAME_PERSON_RATE
        return self._gather([template.vector for template in own], faces, rate) if own else []

    def majority(self, faces: Sequence[EncodedFace]) -> list[EncodedFace]:
        """The faces of the one person who is in most of them, or none."""
        best: list[EncodedFace] = []
        for seed in faces[:MAX_SEEDS]:
            best = max(best, self._grown([seed], faces, SAME_FOLDER_RATE), key=len)
            if 2 * len(best) > len(faces):
                return best
        # Among poor photos few are sure to agree. Those few will do, if most of the rest are at least not unlike them.
        return best if len(best) > 1 and 2 * len(self._grown(best, faces, NOT_UNLIKE_RATE)) > len(faces) else []

    def _grown(self, group: list[EncodedFace], faces: Sequence[EncodedFace], rate: float) -> list[EncodedFace]:
        others = [face for face in faces if face not in group]
        return group + self._gather([face.template for face in group], others, rate)

    def _gather(self, vectors: list[Floats], faces: Sequence[EncodedFace], rate: float) -> list[EncodedFace]:
        """A face that matches joins the group, and may then vouch for one in a harder pose."""
        taken: list[EncodedFace] = []
        while faces:
            matcher = self._matcher([Template("", vector) for vector in vectors + [face.template for face in taken]])
            joining = [face for face in faces if matcher.match(face.features).false_accept_rate <= rate]
            if not joining:
                break
            taken += joining
            faces = [face for face in faces if face not in joining]
        return taken

    def _matcher(self, templates: Sequence[Template]) -> Matcher:
        return Matcher(self._bundle, [even_if_covered(template) for template in templates], MatchingSettings())
