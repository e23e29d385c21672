"""What an admin can act on: people who look alike, and enrolment photos that should be retaken."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mgface_convert.evaluation.door import Search, TrialGallery
from mgface_convert.evaluation.sightings import AnalyzedPhoto
from mgface_edge.errors import UserError
from mgface_edge.reasons import Reason

PAIRS_SHOWN = 20
# A pair is worth showing if fewer than one stranger in ten would score as high.
LEAST_EVIDENCE = 1


@dataclass(frozen=True)
class LookAlike:
    """`probe`, searched as a stranger, came nearest to `enrolled`."""

    probe: AnalyzedPhoto
    enrolled: AnalyzedPhoto
    score: float
    admitted: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.probe.photo.person,
            "file": str(self.probe.photo.file),
            "masked": bool(self.probe.features and self.probe.features.masked),
            "resembles": self.enrolled.photo.person,
            "score": round(self.score, 4),
            "admitted": self.admitted,
        }


@dataclass(frozen=True)
class Retake:
    enrolled: AnalyzedPhoto
    problem: UserError

    def to_json(self) -> dict[str, str]:
        return {"name": self.enrolled.photo.person, "file": str(self.enrolled.photo.file), "reason": str(self.problem)}


def find_look_alikes(
    enrolled: Mapping[str, AnalyzedPhoto], *trials: tuple[Sequence[AnalyzedPhoto], Sequence[Search]]
) -> list[LookAlike]:
    """The closest search of each pair of people, closest first. A trial is photos and their searches as strangers."""
    close = []
    for analyzed_photos, searches in trials:
        seen = {one.photo: one for one in analyzed_photos}
        close += [(search, seen[search.photo]) for search in searches if search.evidence >= LEAST_EVIDENCE]
    pairs: dict[frozenset[str], LookAlike] = {}
    for search, probe in sorted(close, key=lambda found: -found[0].evidence):
        assert search.best
        pair = LookAlike(probe, enrolled[search.best.person_id], search.best.score, search.granted)
        pairs.setdefault(frozenset((probe.photo.person, search.best.person_id)), pair)
    return list(pairs.values())[:PAIRS_SHOWN]


def find_retakes(
    enrolled: Mapping[str, AnalyzedPhoto], gallery: TrialGallery, bare_members: Sequence[Search]
) -> list[Retake]:
    """Photos that enrolment refused, then those that fail most of their person's other sound photos."""
    retakes = [Retake(enrolled[photo.person], problem) for photo, problem in gallery.refused.items()]
    judged = [one for one in bare_members if one.reason in (Reason.GRANTED, Reason.UNKNOWN, Reason.AMBIGUOUS)]
    tries = Counter(one.photo.person for one in judged)
    failures = Counter(one.photo.person for one in judged if not (one.granted and one.right))
    for person, count in failures.most_common():
        if 2 * count > tries[person] and gallery.templates[person]:
            cause = f"{count} of their {tries[person]} other clear photos did not match it"
            retakes.append(Retake(enrolled[person], UserError(cause, "Check that it is them, and retake it.")))
    return retakes
