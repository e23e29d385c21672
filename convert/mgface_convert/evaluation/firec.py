"""FIREC's experiments: the fusion trained on bare, masked and mixed faces, and with each choice of features."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np

from mgface_convert.evaluation.ranking import Places, Ranking, find_places, measure, wilcoxon_p
from mgface_convert.evaluation.retrieval import Ranker, matcher_ranker
from mgface_convert.evaluation.sightings import AnalyzedPhoto
from mgface_convert.training.attribute_heads import ATTRIBUTES
from mgface_convert.training.fusion_fit import Training, features, fit_layers
from mgface_edge.domain import unit
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.shortlist.fusion import encode

COLUMNS = ("Hit@1", "Hit@5", "Hit@10", "P@5", "P@10", "MRR", "Mean rank", "Hit@10 of 50", "p")
MATCHER = "The door's matcher (the default)"


@dataclass(frozen=True)
class Variant:
    trained_on: Literal["bare", "masked", "mixed"] | None
    """None leaves the auto-encoder out: the joined features are compared as they are."""
    patches: bool = True
    attributes: tuple[str, ...] = ()

    def __str__(self) -> str:
        joined = " + ".join(["global", *["patch + mask"] * self.patches, *self.attributes])
        return f"{f'Trained on {self.trained_on}' if self.trained_on else 'No auto-encoder'}: {joined}"


BASE = Variant("mixed")


@dataclass(frozen=True)
class Trial:
    ranking: Ranking
    p: float
    """Wilcoxon's, against BASE."""

    def cells(self) -> list[str]:
        ranking = self.ranking
        hits = [hit and hit.percent for hit in (ranking.hit_at_1, ranking.hit_at_5, ranking.hit_at_10)]
        precisions = [ranking.precision_at.get(length) for length in (5, 10)]
        among_50 = ranking.hit_at_10_among_50 and ranking.hit_at_10_among_50.percent
        figures = [*hits, *precisions, ranking.mrr and ranking.mrr.percent, ranking.mean_rank, among_50]
        p = "<0.001" if self.p < 0.001 else f"{self.p:.3f}"
        return [*("" if figure is None else f"{figure:.2f}" for figure in figures), p]


@dataclass(frozen=True)
class Experiment:
    trials: dict[str, dict[str, Trial]]
    """By the kind of face searched, then by the variant's name."""
    head_checks: dict[str, dict[str, float]] | None

    def rows(self, kind: str) -> list[list[str]]:
        return [[name, *trial.cells()] for name, trial in self.trials[kind].items()]

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "p_against": str(BASE)}


def variants(with_attributes: bool) -> Iterator[Variant]:
    yield from (Variant(None, patches=False), Variant(None), Variant("bare"), Variant("masked"), BASE)
    yield Variant("mixed", patches=False)
    if with_attributes:
        for count in range(1, len(ATTRIBUTES) + 1):
            yield from (Variant("mixed", attributes=chosen) for chosen in combinations(ATTRIBUTES, count))
        yield Variant(None, attributes=ATTRIBUTES)


def experiment(
    bundle: Bundle,
    training: Training,
    gallery: Sequence[AnalyzedPhoto],
    queries: dict[str, Sequence[AnalyzedPhoto]],
    settings: MatchingSettings,
) -> Experiment:
    """`gallery` is one photo a person, each with a template. `queries` is by the kind of face."""
    sets = {"bare": training.bare, "masked": training.masked, "mixed": [*training.bare, *training.masked]}
    everyone = [one for analyzed_photos in (gallery, *queries.values()) for one in analyzed_photos if one.features]

    def ranker(variant: Variant) -> Ranker:
        heads = [training.heads.layers[name] for name in variant.attributes] if training.heads else []
        layers = fit_layers(bundle, sets[variant.trained_on], heads, variant.patches) if variant.trained_on else []
        signatures = unit(encode(layers, features(bundle, everyone, heads, variant.patches)))
        by_look = dict(zip((one.features for one in everyone), signatures, strict=True))
        return lambda look, count: np.argsort(-(signatures[: len(gallery)] @ by_look[look]))

    def places(rank: Ranker) -> dict[str, Places]:
        return {kind: find_places(gallery, analyzed_photos, rank) for kind, analyzed_photos in queries.items()}

    found = {MATCHER: places(matcher_ranker(bundle, gallery, settings))}
    found |= {str(variant): places(ranker(variant)) for variant in variants(training.heads is not None)}
    trials = {
        kind: {
            name: Trial(measure(own[kind]), wilcoxon_p(own[kind], found[str(BASE)][kind]))
            for name, own in found.items()
        }
        for kind in queries
    }
    return Experiment(trials, training.heads.checks if training.heads else None)
