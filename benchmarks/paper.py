"""The MGFace paper's experiments on lfw_test and its masked twin, as Markdown.

python benchmarks/paper.py
python benchmarks/paper.py --backbone build/facenet.onnx --recipes build/facenet-paper

The first recipe must use the paper's formula. Its frozen backbone also serves the cosine and EMD baselines.
"""

import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
import ot
from face_sets import FaceSets, argument_parser, print_table

from mgface_convert.backbone_network import read_backbone
from mgface_convert.evaluation.evaluate import mask_head_accuracy
from mgface_convert.evaluation.retrieval import Ranker, matcher_ranker, retrieve, with_several
from mgface_convert.evaluation.sightings import AnalyzedPhoto
from mgface_edge.domain import FaceFeatures, Floats, unit
from mgface_edge.people.descriptors import Descriptors
from mgface_edge.people.settings import MatchingSettings

SETTINGS = MatchingSettings()
TOP_KS = (10, 20, 50, 100, 200, 500)
GRIDS = (2, 3, 4, 7, 8)
# The paper's default, and the cheapest fair grid for EMD, whose cost grows with the square of the patches.
EMD_GRID = 4
EMD_WEIGHT = 0.7
EMD_ON_EVERY = 5
METRICS = ("P@1", "RP", "MAP@R")


@dataclass(frozen=True)
class Trial:
    """One recipe's view of the photos."""

    name: str
    sets: FaceSets
    bare: Sequence[AnalyzedPhoto]
    masked: Sequence[AnalyzedPhoto]

    @staticmethod
    def of(sets: FaceSets, name: str) -> "Trial":
        photos = with_several(sets.lfw_photos)
        return Trial(name, sets, sets.lfw(photos), sets.lfw_masked(photos))

    @property
    def gallery(self) -> list[FaceFeatures]:
        return [one.features for one in self.bare if one.features]

    def ranker(self, top_k: int = SETTINGS.top_k) -> Ranker:
        return matcher_ranker(self.sets.bundle, self.bare, MatchingSettings(top_k=top_k))

    def measure(self, rank: Ranker, queries: Sequence[AnalyzedPhoto]) -> Floats:
        """The three metrics, and the ranker's mean CPU milliseconds."""
        seconds = []

        def timed(features: FaceFeatures, count: int) -> Floats:
            start = time.thread_time()
            rows = rank(features, count)
            seconds.append(time.thread_time() - start)
            return rows

        figures = astuple(retrieve(self.bare, queries, timed))
        return np.array([*(share[0] for share in figures), 1000 * np.mean(seconds)])

    def by_query_set(self, rank: Ranker, every: int = 1) -> dict[str, Floats]:
        bare, masked = (self.measure(rank, queries[::every]) for queries in (self.bare, self.masked))
        return {"bare": bare, "masked": masked, "mixed": (bare + masked) / 2}


def cells(figures: Floats) -> list[str]:
    return [*(f"{figure:.1f}" for figure in figures[:3]), f"{figures[3]:.2f}"]


def on_grid(patches: Floats, side: int) -> Floats:
    """Adaptive average pooling of (rows, columns, length) to (side, side, length)."""
    size, cell = len(patches), np.arange(side)[:, None]
    inside = (np.arange(size) >= cell * size // side) & (np.arange(size) < -(-(cell + 1) * size // side))
    pooling = (inside / inside.sum(1, keepdims=True)).astype(np.float32)
    return (np.kron(pooling, pooling) @ patches.reshape(size * size, -1)).reshape(side, side, -1)


def cosine_ranker(gallery: Sequence[FaceFeatures]) -> Ranker:
    embeddings = np.array([features.embedding for features in gallery])

    def rank(features: FaceFeatures, count: int) -> Floats:
        distances = -(embeddings @ features.embedding)
        rows = np.argpartition(distances, min(count, len(distances) - 1))[:count]
        return rows[np.argsort(distances[rows])]

    return rank


def emd_ranker(gallery: Sequence[FaceFeatures]) -> Ranker:
    """DeepFace-EMD with its APC weights, on every query: a patch weighs what it shares with the other face's mean."""

    def patches_and_mean(features: FaceFeatures) -> tuple[Floats, Floats]:
        patches = on_grid(features.patches, min(EMD_GRID, len(features.patches))).reshape(
            -1, features.patches.shape[-1]
        )
        return unit(patches), unit(patches.mean(0))

    def weights(likeness: Floats) -> Floats:
        positive = np.maximum(likeness, 0).astype(float) + 1e-9
        return positive / positive.sum(-1, keepdims=True)

    first_stage, embeddings = cosine_ranker(gallery), np.array([features.embedding for features in gallery])
    all_patches, means = map(np.array, zip(*map(patches_and_mean, gallery), strict=True))

    def rank(features: FaceFeatures, count: int) -> Floats:
        rows = first_stage(features, SETTINGS.top_k + 1)
        (own, own_mean), theirs = patches_and_mean(features), all_patches[rows]
        problems = zip(weights(theirs @ own_mean), weights(means[rows] @ own.T), 1.0 - theirs @ own.T, strict=True)
        moved = np.array([(ot.emd(*problem, center_dual=False) * problem[2]).sum() for problem in problems])
        return rows[np.argsort(EMD_WEIGHT * moved - (1 - EMD_WEIGHT) * embeddings[rows] @ features.embedding)]

    return rank


def formula_ranker(trial: Trial, side: int) -> Ranker:
    """The paper recipe's order, had its patches been pooled to another grid. All pairs are scored at once."""

    def described(looks: Sequence[FaceFeatures]) -> Floats:
        pooled = (replace(features, patches=on_grid(features.patches, side)) for features in looks)
        return np.array([Descriptors({}).of_probe(features, "patch") for features in pooled])

    queries, unchanged = [one.features for one in trial.masked if one.features], trial.ranker()
    scores = dict(zip(queries, described(queries) @ described(trial.gallery).T, strict=True))

    def rank(features: FaceFeatures, count: int) -> Floats:
        rows = unchanged(replace(features, mask_probability=0), count)
        return rows[np.argsort(-scores[features][rows])] if features.masked else rows

    return rank


def compare(title: str, methods: dict[str, tuple[Trial, Ranker]], every: int = 1) -> list[float]:
    """Prints the table. Returns each method's milliseconds for a mixed query."""
    results = {label: trial.by_query_set(rank, every) for label, (trial, rank) in methods.items()}
    rows = (
        [label if queries == "bare" else "", queries, *cells(figures)]
        for label, by_query_set in results.items()
        for queries, figures in by_query_set.items()
    )
    print_table(title, ("Method", "Queries", *METRICS, "ms a query"), rows)
    return [by_query_set["mixed"][3] for by_query_set in results.values()]


def head_row(trial: Trial) -> list[object]:
    recipe = trial.sets.recipe
    layers = read_backbone(trial.sets.backbone, recipe.spec).layers
    return [
        trial.name,
        f"{sum(layer.weights.size + layer.bias.size for layer in layers):,}",
        f"{sum(values.size for values in recipe.head.values()):,}",
        mask_head_accuracy(trial.bare, masked=False),
        mask_head_accuracy(trial.masked, masked=True),
        mask_head_accuracy(trial.sets.mfr2("masked"), masked=True),
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--recipes", nargs="+", default=["paper", "frozen", "tuned"], help="names or folders")
    arguments = parser.parse_args()
    trials = [Trial.of(FaceSets(arguments, recipe), Path(recipe).name) for recipe in arguments.recipes]
    paper = trials[0]
    if paper.sets.recipe.spec.reranker != "paper":
        parser.error(f"the recipe {paper.name} does not use the paper's formula")

    methods = {"Cosine": (paper, cosine_ranker(paper.gallery))}
    methods |= {f"Recipe `{trial.name}`": (trial, trial.ranker()) for trial in trials}
    compare(f"All {len(paper.bare):,} photos", methods)
    title = f"Against EMD, with every {EMD_ON_EVERY}th photo as a query ({len(paper.bare[::EMD_ON_EVERY])})"
    *_, ours_ms, emd_ms = compare(title, methods | {"EMD": (paper, emd_ranker(paper.gallery))}, EMD_ON_EVERY)
    print(f"\nOn mixed queries, `{trials[-1].name}` is {emd_ms / ours_ms:.0f} times as fast as EMD.")

    swept = {trial.name: trial for trial in (paper, trials[-1])}
    print_table(
        "Candidates re-ranked, masked queries",
        ("k", *(f"`{name}`: {column}" for name in swept for column in ("P@1", "ms"))),
        (
            [k, *(cell for one in swept.values() for cell in cells(one.measure(one.ranker(k), one.masked))[::3])]
            for k in TOP_KS
        ),
    )
    sides = [side for side in GRIDS if side <= len(paper.gallery[0].patches)]
    print_table(
        "Grid size of the paper's formula, masked queries",
        ("Grid", *METRICS),
        ([f"{side}x{side}", *cells(paper.measure(formula_ranker(paper, side), paper.masked))[:3]] for side in sides),
    )
    columns = ("Recipe", "Backbone's parameters", "Head's", "Right, bare", "masked", "real masks")
    print_table("The mask head", columns, map(head_row, trials))


if __name__ == "__main__":
    main()
