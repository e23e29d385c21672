"""The paper's protocol: rank every bare photo for each query, with the query's own source photo left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mgface_convert.evaluation.shares import Share, share
from mgface_convert.evaluation.sightings import AnalyzedPhoto, LabelledPhoto
from mgface_edge.domain import FaceFeatures, Floats, Template
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.index import TemplateIndex
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.settings import MatchingSettings

Ranker = Callable[[FaceFeatures, int], Floats]
"""Rows of the gallery, best first: at least as many as asked for, if there are so many."""


@dataclass(frozen=True)
class Retrieval:
    p_at_1: Share | None
    r_precision: Share | None
    map_at_r: Share | None


def with_several(bare: Sequence[LabelledPhoto], masked: Sequence[LabelledPhoto] = ()) -> list[LabelledPhoto]:
    """The bare photos of those who have more than one photo. A masked twin is not another photo."""
    counts = Counter(person for person, _ in {photo.key for photo in (*bare, *masked)})
    return [photo for photo in bare if counts[photo.person] > 1]


def matcher_ranker(bundle: Bundle, gallery: Sequence[AnalyzedPhoto], settings: MatchingSettings) -> Ranker:
    """The top k in the order of the route that the mask head chose, then the rest by their embeddings."""
    templates = [Template(one.photo.person, one.template) for one in gallery if one.template is not None]
    # The query's own photo would take up one of the k places.
    top, whole = (
        Matcher(bundle, TemplateIndex(templates, with_covered=True), settings.model_copy(update={"top_k": count}))
        for count in (settings.top_k + 1, len(templates))
    )
    top.index.build_graph()

    def rank(features: FaceFeatures, count: int) -> Floats:
        rows = top.rank(features, features.route)[0]
        if count <= len(rows):
            return rows
        rest = whole.rank(features, "global")[0]
        return np.r_[rows, rest[~np.isin(rest, rows)]]

    return rank


def retrieve(gallery: Sequence[AnalyzedPhoto], queries: Sequence[AnalyzedPhoto], rank: Ranker) -> Retrieval:
    """`rank` knows those of `gallery` that have a template. The others still count as photos to be found."""
    ranked = [one.photo for one in gallery if one.template is not None]
    keys = {one.photo.key for one in gallery}
    counts = Counter(person for person, _ in keys)
    people, figures = [], []
    for query in queries:
        person, key = query.photo.person, query.photo.key
        if not (relevant := counts[person] - (key in keys)):
            continue
        rows = rank(query.features, relevant + 1)[: relevant + 1] if query.features and ranked else ()
        right = [ranked[row].person == person for row in rows if ranked[row].key != key]
        hits = np.array(right + [False] * relevant)[:relevant]
        people.append(person)
        figures.append((hits[0], hits.mean(), (hits * hits.cumsum() / np.arange(1, relevant + 1)).mean()))
    return Retrieval(*(share(column, people) for column in np.reshape(figures, (-1, 3)).T))
