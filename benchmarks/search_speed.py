"""Search and re-rank in large galleries: HNSW's time, and how often it decides as an exact scan would.

usage: search_speed.py SHARED [PEOPLE...]      with a converted home in $MGFACE_HOME; prints a JSON line a size

People are drawn from a Gaussian mixture fitted to real ones (a template, with another photo of that person bare and
masked), so they cluster, and resemble their own probes, as real people do.
"""

import json
import os
import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from sklearn.cluster import KMeans

from mgface_convert.training.fit import observe
from mgface_convert.training.portraits import read_portraits
from mgface_edge.domain import FaceFeatures, Floats, Template, unit
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector
from mgface_edge.home import find_home
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.templates import pack, unpack

CLUSTERS = 20
PROBES = 1000
SETTINGS = MatchingSettings()


def real_people(bundle: Bundle, shared: Path) -> tuple[Floats, dict[str, list[FaceFeatures]]]:
    folders = [sorted(folder.iterdir())[:2] for folder in sorted((shared / "data/lfw_test").iterdir())]
    photos = [(photo.parent.name, photo) for pair in folders if len(pair) == 2 for photo in pair]
    samples = observe(bundle, read_portraits(Detector(bundle), "lfw", photos), ())
    pairs = [(a, b) for a in samples for b in samples if a is not b and a.person == b.person and b.masked]
    looks = {"bare": [b.views[0] for _, b in pairs], "masked": [b.masked[0] for _, b in pairs]}
    return np.array([pack(scoring_of(bundle), a.views) for a, _ in pairs]), looks


def measure(bundle: Bundle, real: Floats, real_looks: dict[str, list[FaceFeatures]], people: int) -> dict[str, object]:
    rng = np.random.default_rng(0)
    labels = KMeans(CLUSTERS, random_state=0).fit_predict(unpack(real)["global"].descriptors)
    cluster = labels[rng.integers(len(real), size=people + PROBES)]
    mixes = rng.standard_normal((people + PROBES, len(real)), np.float32) / len(real) ** 0.5

    def draw(values: Floats, rows: slice) -> Floats:
        means = np.array([values[labels == label].mean(0) for label in range(CLUSTERS)])
        return (means[cluster[rows]] + mixes[rows] @ (values - means[labels])).astype(np.float32)

    vectors = draw(real, slice(people))
    vectors[:, 0] = abs(real[0, 0])
    for column in unpack(vectors).values():
        column.descriptors[:] = unit(column.descriptors)
    templates = [Template(str(number), vector) for number, vector in enumerate(vectors)]
    exact = Matcher(bundle, templates, SETTINGS)
    began = time.perf_counter()
    quick = Matcher(bundle, templates, SETTINGS)
    quick.index.build_graph()
    figures: dict[str, object] = {"people": people, "index_build_s": round(time.perf_counter() - began, 1)}
    for kind, looks in real_looks.items():
        members_then_strangers = slice(people - PROBES, people + PROBES)
        embeddings = unit(draw(np.array([features.embedding for features in looks]), members_then_strangers))
        patches = draw(
            np.array([features.patches.ravel() / features.embedding_norm for features in looks]), members_then_strangers
        )
        typical = FaceFeatures.pool(looks)
        probes = [
            replace(typical, embedding=embedding, patches=typical.embedding_norm * own.reshape(typical.patches.shape))
            for embedding, own in zip(embeddings, patches, strict=True)
        ]
        (ours, ours_ms), (theirs, exact_ms) = (decide(matcher, probes) for matcher in (quick, exact))
        figures[kind] = {
            "ms": ours_ms,
            "exact_scan_ms": exact_ms,
            "same_decision_percent": round(100 * np.mean([a == b for a, b in zip(ours, theirs, strict=True)]), 2),
            "members_granted_percent": round(100 * np.mean([who is not None for who in ours[:PROBES]]), 1),
        }
    return figures


def decide(matcher: Matcher, probes: list[FaceFeatures]) -> tuple[list[str | None], float]:
    granted, times = [], []
    for probe in probes:
        began = time.perf_counter()
        match = matcher.match(probe)
        times.append(time.perf_counter() - began)
        granted.append(match.candidates[0].person_id if match.verdict(SETTINGS.stranger_rate) == "granted" else None)
    return granted, round(1000 * statistics.median(times), 2)


if __name__ == "__main__":
    bundle = Bundle.open(find_home())
    real, real_looks = real_people(bundle, Path(sys.argv[1])) if sys.argv[1:] else sys.exit(__doc__)
    for people in map(int, sys.argv[2:] or (1000, 10_000, 100_000)):
        print(json.dumps(measure(bundle, real, real_looks, people)), flush=True)
