"""Fits FIREC's heads for age, gender and race on a folder that the user has labelled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from mgface_convert.evaluation.sightings import AnalyzedPhoto, LabelledPhoto
from mgface_convert.training.regression import ridge
from mgface_edge.domain import Floats
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.folder import list_files
from mgface_edge.people.shortlist.fusion import DenseLayer, estimate, head_inputs

ATTRIBUTES = ("age", "gender", "race")
YEARS_A_UNIT = 50
FEWEST_PHOTOS = 20
_LABELS = re.compile(r"(\d{1,3})_([^_]+)_([^_]+)(?:_.*)?", re.ASCII)
_LAYOUT = (
    f"Give {FEWEST_PHOTOS} photos or more, named AGE_GENDER_GROUP_anything.jpg, with two genders and groups at least."
)


@dataclass(frozen=True)
class Heads:
    layers: dict[str, DenseLayer]
    checks: dict[str, dict[str, float]]
    """Fitted on four photos in five and tried on the rest, bare and masked: years of error, or percent right."""


def list_labelled(folder: Path) -> list[LabelledPhoto]:
    files = list_files(folder).photos
    if unlabelled := next((file for file in files if not _LABELS.fullmatch(file.stem)), None):
        raise UserError(f"The name of {unlabelled} holds no labels", _LAYOUT)
    return [LabelledPhoto(file.stem, file) for file in files]


def fit_heads(bare: Sequence[AnalyzedPhoto], masked: Sequence[AnalyzedPhoto]) -> Heads:
    """`masked` are the same photos, in the same order."""
    found = [
        (row, kind, one) for kind, seen in enumerate((bare, masked)) for row, one in enumerate(seen) if one.features
    ]
    labels = np.array([one.photo.file.stem.split("_")[:3] for *_, one in found]).reshape(-1, 3)
    tried = np.array([row % 5 == 4 for row, *_ in found], bool)
    if len(found) < 2 * FEWEST_PHOTOS or any(len(set(column[~tried])) < 2 for column in labels.T):
        raise UserError("The labelled folder has too few faces, or too few kinds", _LAYOUT)
    inputs = head_inputs([one.features for *_, one in found if one.features])
    kinds = np.array([kind for _, kind, _ in found])

    layers, checks = {}, {}
    for name, column in zip(ATTRIBUTES, labels.T, strict=True):
        if name == "age":
            years = column.astype(np.float32)
            weights, bias = ridge(inputs[~tried], years[~tried] / YEARS_A_UNIT, 0.3)
            layers[name] = DenseLayer(weights[:, None], bias[None])
            figures = abs(YEARS_A_UNIT * estimate(layers[name], inputs)[:, 0] - years)
        else:
            layers[name], classes = _classifier(inputs[~tried], column[~tried])
            figures = 100.0 * (classes[estimate(layers[name], inputs).argmax(1)] == column)
        checks[name] = {
            kind: round(float(figures[tried & (kinds == number)].mean()), 1)
            for number, kind in enumerate(("bare", "masked"))
        }
    return Heads(layers, checks)


def _classifier(inputs: Floats, labels: Floats) -> tuple[DenseLayer, Floats]:
    model = LogisticRegression(C=10, max_iter=300).fit(inputs, labels)
    weights, bias = model.coef_.T, model.intercept_
    if len(model.classes_) == 2:  # then it gives only the second's odds
        weights, bias = np.hstack([np.zeros_like(weights), weights]), np.r_[0, bias]
    return DenseLayer(weights.astype(np.float32), bias.astype(np.float32)), model.classes_
