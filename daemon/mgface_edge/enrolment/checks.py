"""Is it the same person? Each limit is the matcher's chance that a stranger scores as high, so it fits any model."""

from collections.abc import Sequence

from mgface_edge.domain import Floats, Look, Template
from mgface_edge.enrolment.faces import Likeness
from mgface_edge.gallery.matcher import Matcher
from mgface_edge.gallery.settings import MatchingSettings
from mgface_edge.vision.bundle import Bundle

# benchmarks/enrolment_checks.py measures what these skip and what they let through.
SAME_FOLDER_CHANCE = 0.01
SAME_PERSON_CHANCE = 0.002
ALREADY_ENROLLED_CHANCE = 0.0002
MAX_SEEDS = 10


class FaceChecks:
    def __init__(self, bundle: Bundle, templates: Sequence[Template]) -> None:
        self._bundle = bundle
        self._settings = MatchingSettings()
        self._tiers: list[tuple[list[Template], Matcher]] = []
        self.add(templates)

    def add(self, templates: Sequence[Template]) -> None:
        """A matcher cannot grow, so keep a few of doubling sizes: each template is indexed only log n times."""
        merged = list(templates)
        while self._tiers and len(self._tiers[-1][0]) <= len(merged):
            merged = self._tiers.pop()[0] + merged
        if merged:
            self._tiers.append((merged, self._matcher(merged)))

    def someone_else(self, look: Look, person_id: str | None) -> str | None:
        """The id of another enrolled person whose face this is."""
        total = sum(len(templates) for templates, _ in self._tiers)
        for templates, matcher in self._tiers:
            match = matcher.match(look)
            sure = match.stranger_chance <= ALREADY_ENROLLED_CHANCE * len(templates) / total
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
            matcher = self._matcher([Template("", vector) for vector in vectors + [face.template for face in taken]])
            joining = [face for face in faces if matcher.match(face.look).stranger_chance <= chance]
            if not joining:
                break
            taken += joining
            faces = [face for face in faces if face not in joining]
        return taken

    def _matcher(self, templates: Sequence[Template]) -> Matcher:
        return Matcher(self._bundle, templates, self._settings)
