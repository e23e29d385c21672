"""Fits all of a recipe that needs no PyTorch: head, activation ranges, re-ranker and thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from mgface_convert.backbone_network import read_backbone, with_heads
from mgface_convert.build import trial_bundle
from mgface_convert.quantise import measure_ranges
from mgface_convert.recipe import Arrays, BackboneSpec, Recipe, retune
from mgface_convert.training.augment import degrade, wear_anything
from mgface_convert.training.head_fit import fit_head
from mgface_convert.training.occlusions import wear_mask
from mgface_convert.training.portraits import Portrait, as_input, trim
from mgface_convert.training.scoring_fit import CalibrationSample, fit_scoring
from mgface_edge.domain import FaceFeatures, Image
from mgface_edge.face.align import align
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.drawn_mask import views_of
from mgface_edge.face.encoder import Encoder

RANGE_SAMPLES = 400


def fit_recipe(
    detector: Path,
    backbone: Path,
    spec: BackboneSpec,
    tuning: Arrays,
    bare: Sequence[Portrait],
    masked: Sequence[Portrait],
) -> Recipe:
    """`masked` are faces in real masks, and may be none."""
    recipe = fit_network(backbone, spec, tuning, bare, masked)
    samples = observe(trial_bundle(detector, backbone, recipe), bare, [portrait.picture for portrait in masked])
    return replace(recipe, scoring=fit_scoring(samples, projection=spec.reranker == "projection"))


def fit_network(
    backbone: Path, spec: BackboneSpec, tuning: Arrays, portraits: Sequence[Portrait], masked: Sequence[Portrait]
) -> Recipe:
    """A recipe that converts, but is not yet calibrated."""
    source, rng = read_backbone(backbone, spec), np.random.default_rng(0)
    recipe = Recipe(spec, tuning, fit_head(retune(source, tuning), portraits, masked), {}, {})
    real_masks = [portrait.picture for portrait in masked]
    chosen = [portraits[index].picture for index in rng.integers(len(portraits), size=RANGE_SAMPLES)]
    worn = [wear_anything(picture, rng, real_masks) for picture in chosen[::2]] + chosen[1::2] + [*real_masks[::20]]
    pictures = (as_input(degrade(trim(picture), rng), source) for picture in worn)
    return replace(recipe, ranges=measure_ranges(with_heads(source, recipe), pictures))


def observe(bundle: Bundle, portraits: Sequence[Portrait], real_masks: Sequence[Image]) -> list[CalibrationSample]:
    """Each portrait through the int8 path that the door runs, so that thresholds allow for its noise."""
    detector, encoder, rng = Detector(bundle), Encoder(bundle), np.random.default_rng(1)

    def masked(portrait: Portrait, worn: str) -> list[FaceFeatures]:
        picture = wear_mask(portrait.picture, rng, worn, real_masks)
        face = main_face(detector.find_in_photo(picture), picture)
        # The thresholds must hold for the best view that a stranger gets. The projections need no second pass.
        encode = encoder.encode_still if portrait.held_out else encoder.encode
        return [encode(align(picture, face))] if face else []

    return [
        CalibrationSample(
            portrait.person,
            portrait.group,
            portrait.held_out,
            [encoder.encode(view) for view in views_of(trim(portrait.picture))],
            masked(portrait, "usual"),
            [] if portrait.held_out else masked(portrait, "under_nose"),
            portrait.accessory,
        )
        for portrait in track(portraits, "Measuring the faces", console=Console(stderr=True))
    ]
