"""Fine-tunes the detector's close look, so that a mask leaves the landmarks where the bare face has them."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from mgface_convert.lowering import lower
from mgface_convert.network import Network
from mgface_convert.training.augment import degrade, mirror, wear_anything
from mgface_convert.training.portraits import Portrait
from mgface_convert.training.torch_network import TorchNetwork, as_batch, train
from mgface_edge.domain import Face, Floats, Image
from mgface_edge.face.align import as_complex, as_points, warp
from mgface_edge.face.detector import NEAR_FACE_PX, NEAR_SIDE_PX, STRIDES_PX, Detector, main_face
from mgface_edge.face.runtime import Model

BATCH = 32
RATE = 0.004
MASKED_SHARE = 0.65
NON_FACE_SHARE = 0.08
MIRRORED_ORDER = [1, 0, 2, 4, 3]


def _mirrored(face: Face, side_px: int) -> Face:
    box = face.box.copy()
    box[0] = side_px - box[0] - box[2]
    return Face(box, (face.landmarks * [-1, 1] + [side_px - 1, 0])[MIRRORED_ORDER], face.confidence)


def _labelled(detector: Detector, picture: Image) -> list[tuple[Image, Face]]:
    """The picture and its mirror image, with the landmarks that the two agree on."""
    side, turned = len(picture), mirror(picture)
    face, twin = (main_face(detector.find_in_photo(each), each) for each in (picture, turned))
    if face is None or twin is None:
        return []
    face = Face(face.box, (face.landmarks + _mirrored(twin, side).landmarks) / 2, face.confidence)
    return [(picture, face), (turned, _mirrored(face, side))]


def _lesson(teacher: Model, labelled: tuple[Image, Face], real: Sequence[Image], rng: Generator) -> list[Floats]:
    """A window as `detect_near` cuts it, perhaps masked, then the cells that the bare window should give."""
    picture, face = labelled
    turn = NEAR_FACE_PX / face.size_px * np.exp(complex(rng.normal(0, 0.12), rng.normal(0, 0.15)))
    centre = complex(*face.centre) + complex(*rng.normal(0, 6, 2))
    if non_face := rng.random() < NON_FACE_SHARE:
        turn *= rng.uniform(1, 3) * np.exp(1j * rng.uniform(1.2, 2 * np.pi - 1.2))
        centre += complex(*rng.normal(0, 35, 2))
    shift = NEAR_SIDE_PX / 2 * (1 + 1j) - turn * centre
    worn = wear_anything(picture, rng, real) if not non_face and rng.random() < MASKED_SHARE else picture
    grids = [grid[0] for grid in teacher.run(warp(picture, turn, shift, NEAR_SIDE_PX))]
    landmarks = as_points(as_complex(face.landmarks) * turn + shift)
    for stride, grid in zip(STRIDES_PX, [] if non_face else grids, strict=False):
        cells = np.dstack(np.meshgrid(*[np.arange(len(grid))] * 2))[:, :, None]
        own = np.linalg.norm(stride * (cells[:, :, 0] + grid[..., 2:4]) - landmarks.mean(0), axis=-1) < NEAR_FACE_PX / 3
        grid[own, 6:] = (landmarks / stride - cells)[own].reshape(-1, 10)
    return [degrade(warp(worn, turn, shift, NEAR_SIDE_PX), rng), *grids]


def tune_landmarks(
    source: Network, detector: Detector, portraits: Sequence[Portrait], real_masks: Sequence[Image], steps: int
) -> Network:
    rng, teacher = np.random.default_rng(0), Model(lower(source))
    faces = [pair for portrait in portraits for pair in _labelled(detector, portrait.picture)]
    student = TorchNetwork(source, trained=lambda layer: True)

    def next_loss() -> torch.Tensor:
        lessons = [_lesson(teacher, faces[index], real_masks, rng) for index in rng.integers(len(faces), size=BATCH)]
        windows, *targets = (as_batch(list(maps)) for maps in zip(*lessons, strict=True))
        loss = torch.zeros(())
        for stride, cells, target in zip(STRIDES_PX, student(windows), targets, strict=True):
            sees_face = (target[:, :1] * target[:, 1:2]) ** 2
            loss += (sees_face * stride * (cells[:, 2:] - target[:, 2:]).abs()).sum() / 14
            weight = torch.cat([target[:, 1:2], torch.ones_like(sees_face)], 1)
            loss += functional.binary_cross_entropy(cells[:, :2], target[:, :2], weight, reduction="sum")
        return loss / BATCH

    train(student.parameters(), next_loss, steps, RATE, "Fine-tuning the landmarks")
    return source.replacing(student.trained_layers())
