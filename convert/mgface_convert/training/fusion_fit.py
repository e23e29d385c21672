"""Fits a FIREC fusion on a folder of people who need not be enrolled."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mgface_convert.evaluation.sightings import AnalyzedPhoto, LabelledPhoto, analyze, analyze_disguised, list_photos
from mgface_convert.training.attribute_heads import Heads, fit_heads, list_labelled
from mgface_convert.training.auto_encoder import train_stack
from mgface_convert.training.occlusions import wear_mask
from mgface_convert.training.scoring_fit import fit_tail
from mgface_edge.domain import Floats
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.calibration import Calibration
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.shortlist.fusion import DenseLayer, Fusion, features_of

FEWEST_PEOPLE = 100
HELD_OUT_ONE_IN = 4
_MOST_FOR_THE_TAIL = 3000


@dataclass(frozen=True)
class Training:
    bare: Sequence[AnalyzedPhoto]
    masked: Sequence[AnalyzedPhoto]
    heads: Heads | None = None


def read_training(bundle: Bundle, folder: Path, labelled_folder: Path | None) -> Training:
    photos, labelled = list_photos(folder), list_labelled(labelled_folder) if labelled_folder else []
    _check_enough(photos, folder)
    analyzer = PhotoAnalyzer(bundle)

    def both(photos: Sequence[LabelledPhoto]) -> tuple[list[AnalyzedPhoto], list[AnalyzedPhoto]]:
        return (bare := analyze(analyzer, photos)), analyze_disguised(analyzer, bare, wear_mask)

    heads = fit_heads(*both(labelled)) if labelled_folder else None
    training = Training(*both(photos), heads)
    _check_enough([one.photo for one in training.masked if one.features], folder)
    return training


def features(
    bundle: Bundle, analyzed_photos: Sequence[AnalyzedPhoto], heads: Sequence[DenseLayer], patches: bool
) -> Floats:
    """Of those whose face was found."""
    return features_of(
        [one.features for one in analyzed_photos if one.features], scoring_of(bundle).descriptors, heads, patches
    )


def fit_layers(
    bundle: Bundle, analyzed_photos: Sequence[AnalyzedPhoto], heads: Sequence[DenseLayer], patches: bool
) -> list[DenseLayer]:
    people = [one.photo.person for one in analyzed_photos if one.features]
    return train_stack(features(bundle, analyzed_photos, heads, patches), people)


def fit_fusion(bundle: Bundle, training: Training) -> Fusion:
    """On bare and masked faces mixed. Some people are held out, to see what strangers score."""
    mixed = [one for one in (*training.bare, *training.masked) if one.features]
    by_chance = sorted({one.photo.person for one in mixed}, key=lambda name: zlib.crc32(ascii(name).encode()))
    held_out = set(by_chance[::HELD_OUT_ONE_IN])
    heads = list(training.heads.layers.values()) if training.heads else []
    layers = fit_layers(bundle, [one for one in mixed if one.photo.person not in held_out], heads, patches=True)
    fusion = Fusion(bundle, heads, layers, Calibration(*[np.zeros(0)] * 5))

    strangers = sorted((one for one in mixed if one.photo.person in held_out), key=lambda one: one.photo.person)
    strangers = strangers[:_MOST_FOR_THE_TAIL]
    looks = [one.features for one in strangers if one.features]
    person, bare = np.array([one.photo.person for one in strangers]), np.array([not look.masked for look in looks])
    signatures = fusion.signatures(looks)
    tail = fit_tail((signatures @ signatures[bare].T)[person[:, None] != person[bare]])
    return replace(fusion, calibration=replace(fusion.calibration, **tail))


def _check_enough(photos: Sequence[LabelledPhoto], folder: Path) -> None:
    if (count := len({photo.person for photo in photos})) < FEWEST_PEOPLE:
        raise UserError(
            f"{folder} shows the faces of {count} people, and a fusion needs {FEWEST_PEOPLE}",
            "Give a folder that holds a folder of bare photos for each of many people.",
        )
