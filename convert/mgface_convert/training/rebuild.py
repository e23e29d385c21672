"""Rebuilds the shipped recipes: python -m mgface_convert.training.rebuild DATA --assets MODELS"""

import csv
from pathlib import Path
from typing import Annotated, cast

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
from mgface_convert.training.head_fit import fit_head
from mgface_convert.training.landmark_tuning import tune_landmarks
from mgface_convert.training.portraits import Accessory, Portrait, read_portraits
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
# The training photos that show sunglasses, heavy frames or a cap, model-labelled.
ACCESSORIES = Path(__file__).with_name("accessories.csv")
STAGES = ["landmarks", "tuning", "tuned", "frozen", "paper"]
LANDMARK_STEPS = 1500
BACKBONE_STEPS = 5000
# Levels each way for a weight's change. The backbone's 2.9 million changes must fit a small file.
LANDMARK_LEVELS = 127
BACKBONE_LEVELS = 15


def read_training_set(data: Path, detector: Detector) -> tuple[list[Portrait], list[Portrait]]:
    """The bare faces, and the faces in real masks. Of RMFRD, every second person is left for testing."""

    with ACCESSORIES.open() as file:
        accessories = {data / row["photo"]: cast(Accessory, row["accessory"]) for row in csv.DictReader(file)}

    def people(group: str, folders: list[Path]) -> list[Portrait]:
        photos = [(folder.name, photo) for folder in folders for photo in sorted(folder.iterdir())]
        return read_portraits(detector, group, photos, accessories)

    def nameless(kind: str) -> list[Portrait]:
        photos = [(photo.stem, photo) for photo in sorted((data / "real_masks" / kind).iterdir())]
        return read_portraits(detector, kind, photos, accessories)

    lfw, rmfrd, cfp = (sorted((data / name).iterdir()) for name in ("lfw_train", "rmfrd", "cfp"))
    return people("lfw", lfw) + people("rmfrd", rmfrd[::2]) + people("cfp", cfp) + nameless("bare"), nameless("masked")


def _for_tuning(bare: list[Portrait], masked: list[Portrait]) -> tuple[list[Portrait], list[Image]]:
    return [each for each in bare if not each.held_out], [each.picture for each in masked if not each.held_out]


def rebuild(
    data: Annotated[Path, typer.Argument(exists=True, help="Holds lfw_train/, rmfrd/, cfp/ and real_masks/.")],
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
    source = read_backbone(sface, SFACE)
    if "tuning" in stage:
        embedder = source.ending_in(source.outputs[:1])
        tuned = tune_backbone(embedder, *_for_tuning(bare, masked), BACKBONE_STEPS)
        tuning = difference(embedder, tuned, BACKBONE_LEVELS)
    else:
        tuning = Recipe.load("tuned").tuning

    paper = SFACE.model_copy(update={"reranker": "paper"})
    for name, spec, change in (("tuned", SFACE, tuning), ("frozen", SFACE, {}), ("paper", paper, {})):
        if name in stage or (change and "tuning" in stage):
            fit_recipe(yunet, sface, spec, change, bare, masked).save(SHIPPED / name)
    if "heads" in stage:
        head = fit_head(source, bare, masked)
        for name in ("frozen", "paper"):
            save_arrays(SHIPPED / name / "head.npz", head)


if __name__ == "__main__":
    typer.run(rebuild)
