"""Rebuilds the shipped recipes: python -m mgface_convert.training.rebuild DATA --assets MODELS"""

from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
import typer

from mgface_convert.backbone_network import read_backbone
from mgface_convert.build import detector_parts
from mgface_convert.detector_network import read_detector
from mgface_convert.lowering import lower
from mgface_convert.recipe import SHIPPED, BackboneSpec, Recipe, difference, save_arrays
from mgface_convert.sources import SOURCES, fetch
from mgface_convert.training.backbone_tuning import tune_backbone
from mgface_convert.training.fit import fit_recipe
from mgface_convert.training.landmark_tuning import tune_landmarks
from mgface_convert.training.portraits import Portrait, read_portraits
from mgface_edge.domain import Image
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector

SFACE = BackboneSpec(
    sha256=SOURCES["backbone"].sha256,
    size_px=112,
    rgb=True,
    mean=0,
    deviation=1,
    patch_layer="bn1",
    mask_layer="conv_9_relu",
    reranker="projection",
)
STAGES = ["landmarks", "tuning", "tuned", "frozen", "paper"]
LANDMARK_STEPS = 1500
BACKBONE_STEPS = 5000
# Levels each way for a weight's change. The backbone's 2.9 million changes must fit a small file.
LANDMARK_LEVELS = 127
BACKBONE_LEVELS = 15


def read_training_set(data: Path, detector: Detector) -> tuple[list[Portrait], list[Portrait]]:
    """The bare faces, and the faces in real masks. Of RMFRD, every second person is left for testing."""

    def people(group: str, folders: list[Path]) -> list[Portrait]:
        photos = [(folder.name, photo) for folder in folders for photo in sorted(folder.iterdir())]
        return read_portraits(detector, group, photos)

    def nameless(kind: str) -> list[Portrait]:
        photos = [(photo.stem, photo) for photo in sorted((data / "real_masks" / kind).iterdir())]
        return read_portraits(detector, kind, photos)

    lfw, rmfrd = (sorted((data / name).iterdir()) for name in ("lfw_train", "rmfrd"))
    return people("lfw", lfw) + people("rmfrd", rmfrd[::2]) + nameless("bare"), nameless("masked")


def _for_tuning(bare: list[Portrait], masked: list[Portrait]) -> tuple[list[Portrait], list[Image]]:
    return [each for each in bare if not each.held_out], [each.picture for each in masked if not each.held_out]


def rebuild(
    data: Annotated[Path, typer.Argument(exists=True, help="Holds lfw_train/, rmfrd/ and real_masks/.")],
    assets: Annotated[Path | None, typer.Option(envvar="MGFACE_ASSETS")] = None,
    stage: Annotated[list[str], typer.Option(help="Redo only these; the others' shipped results are used.")] = STAGES,
) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    yunet, sface = (fetch(SOURCES[name], assets) for name in ("detector", "backbone"))
    if "landmarks" in stage:
        source = read_detector(yunet)
        detector = Detector(Bundle("", dict.fromkeys(("detector", "landmarks"), lower(source))))
        bare, masked = read_training_set(data, detector)
        mean = np.mean([portrait.picture for portrait in bare if portrait.group == "lfw"], axis=0)
        save_arrays(SHIPPED / "mean_face.npz", {"picture": mean.astype(np.uint8)})
        tuned = tune_landmarks(source, detector, *_for_tuning(bare, masked), LANDMARK_STEPS)
        save_arrays(SHIPPED / "landmarks.npz", difference(source, tuned, LANDMARK_LEVELS))

    detector = Detector(Bundle("", {name: part.content for name, part in detector_parts(yunet).items()}))
    bare, masked = read_training_set(data, detector)
    if "tuning" in stage:
        source = read_backbone(sface, SFACE)
        source = source.ending_in(source.outputs[:1])
        tuning = difference(source, tune_backbone(source, *_for_tuning(bare, masked), BACKBONE_STEPS), BACKBONE_LEVELS)
    else:
        tuning = Recipe.load("tuned").tuning

    paper = SFACE.model_copy(update={"reranker": "paper"})
    real_masks = [portrait.picture for portrait in masked]
    for name, spec, change in (("tuned", SFACE, tuning), ("frozen", SFACE, {}), ("paper", paper, {})):
        if name in stage or (change and "tuning" in stage):
            fit_recipe(yunet, sface, spec, change, bare, real_masks).save(SHIPPED / name)


if __name__ == "__main__":
    typer.run(rebuild)
