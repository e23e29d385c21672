"""Compares faces at enrolment. Each limit is a calibrated false accept rate, so it fits any model."""

from collections.abc import Sequence

from mgface_edge.domain import FaceFeatures, Floats, Template
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.enrolment.faces import EncodedFace
from mgface_edge.people.index import TemplateIndex
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.settings import MatchingSettings

# Against one person a match counts as if against eleven. benchmarks/enrolment_checks.py measures what these skip and
# what they let through.
SAME_PERSON_RATE = 0.002
"""Different people at one webcam (NUAA) reach 0.003, and a chain of such matches would join them all."""
CHOSEN_PERSON_RATE = 0.03
"""For a picture that an admin adds to a person of their choosing, often because the door has trouble with that look."""
RENAMED_RATE = 1e-6
"""For a new name under an old staff id, which may have been given to someone else."""
NOT_UNLIKE_RATE = 0.8
ALREADY_ENROLLED_RATE = 0.001
POOR = 0.7
"""A share of the clearest photo's embedding norm. Photos from one webcam stay above it."""
MAX_SEEDS = 10


class FaceChecks:
    def __init__(self, bundle: Bundle, enrolled: TemplateIndex | None = None, newcomers: int = 0) -> None:
        """`newcomers` photos count from the start, so that a second run holds each to the limit of the first."""
        self._bundle, self._index = bundle, enrolled or TemplateIndex(with_covered=True)
        self._final_size = len(self._index) + newcomers
        self._everyone = Matcher(bundle, self._index, MatchingSettings())

    def add(self, templates: Sequence[Template]) -> None:
        self._index.add(templates)

    def someone_else(self, features: FaceFeatures, person_id: str | None, tries: int) -> str | None:
        """The id of another enrolled person whose face this is. Each of an applicant's photos is another try."""
        if not (size := len(self._index)):
            return None
        match = self._everyone.match(features)
        sure = match.false_accept_rate <= ALREADY_ENROLLED_RATE * size / max(self._final_size, size) / tries
        return match.candidates[0].person_id if sure and match.candidates[0].person_id != person_id else None

    def same_person(
        self, own: Sequence[Floats], faces: Sequence[EncodedFace], rate: float = SAME_PERSON_RATE
    ) -> list[EncodedFace]:
        """Those faces that match an enrolled person's templates."""
        return self._gather(list(own), faces, rate) if own else []

    def majority(self, faces: Sequence[EncodedFace]) -> list[EncodedFace]:
        """The faces of the one person who is in most of them, or none."""
        best: list[EncodedFace] = []
        for seed in faces[:MAX_SEEDS]:
            best = max(best, self._grown([seed], faces, SAME_PERSON_RATE), key=len)
            if 2 * len(best) > len(faces):
                return best
        # Among poor photos few are sure to agree. Those few will do, if most of the rest are at least not unlike them.
        if len(best) > 1:
            return best if 2 * len(self._grown(best, faces, NOT_UNLIKE_RATE)) > len(faces) else []
        # So will one photo, if most of the rest are much poorer and resemble it.
        clearest = sorted(faces, key=lambda face: face.features.embedding_norm)[-1:]
        poor = [face for face in faces if face.features.embedding_norm < POOR * clearest[0].features.embedding_norm]
        return clearest if 2 * len(self._grown(clearest, poor, CHOSEN_PERSON_RATE)) > len(faces) else []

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
        return Matcher(self._bundle, TemplateIndex(templates, with_covered=True), MatchingSettings())
