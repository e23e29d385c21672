"""Fine-tunes the backbone on mixed bare and masked faces, to give the embedding of the clean, bare face."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from mgface_convert.backbone_network import row_shares
from mgface_convert.network import Network
from mgface_convert.quantise import measure_ranges, quantise
from mgface_convert.training.augment import degrade, invent_person, mirror, misalign, wear_anything
from mgface_convert.training.occlusions import wear_mask
from mgface_convert.training.portraits import Portrait, trim
from mgface_convert.training.regression import ridge
from mgface_convert.training.torch_network import TorchNetwork, as_batch, train
from mgface_edge.domain import Floats, Image
from mgface_edge.face.align import CROP_PX
from mgface_edge.face.runtime import Model

# The layers up to here see only small regions and are the slowest to train, so they stay as they are.
LAST_FROZEN = "conv_7_dw_relu"
BATCH = 32
RATE = 0.002
MASKED_SHARE = 0.7
INVENTED_SHARE = 0.7
BARE_WEIGHT = 2
MASKED_EMBEDDING_WEIGHT = 0.3
UPPER_ROWS = 4
SLACK_PX = 8
LOOK_ALIKE_POSES = 60


class Lessons:
    """Endless pairs of a worn, often masked crop and the source network's embedding of the clean face."""

    def __init__(self, teacher: Model, portraits: Sequence[Portrait], real_masks: Sequence[Image]) -> None:
        self._teacher, self._rng = teacher, np.random.default_rng(0)
        self._real_masks = [trim(picture, SLACK_PX) for picture in real_masks]
        self._pictures = [
            turn(trim(portrait.picture, SLACK_PX)) for portrait in portraits for turn in (np.copy, mirror)
        ]
        people = np.repeat([portrait.person for portrait in portraits], 2)
        _, person, photos = np.unique(people, return_inverse=True, return_counts=True)
        own = np.array([self._embed(picture) for picture in self._pictures])
        means = np.array([own[person == index].mean(0) for index in range(len(photos))])
        self._targets = (np.repeat((own[::2] + own[1::2]) / 2, 2, axis=0) + means[person]) / 2
        self._chances = photos[person] ** -0.7 / (photos[person] ** -0.7).sum()
        self.typical_square = float((own**2).sum(1).mean())
        # Faces of one pose and light blend without ghosts.
        thumbnails = np.array(
            [cv2.resize(trim(p), (12, 12), interpolation=cv2.INTER_AREA).mean(2) for p in self._pictures]
        )
        thumbnails = thumbnails.reshape(len(people), -1)
        thumbnails -= thumbnails.mean(1, keepdims=True)
        likeness = np.where(
            person[:, None] == person, -np.inf, thumbnails @ thumbnails.T / np.linalg.norm(thumbnails, axis=1)
        )
        self._partners = np.argsort(-likeness, axis=1)[:, :LOOK_ALIKE_POSES].copy()

    def _embed(self, picture: Image) -> Floats:
        return self._teacher.run(trim(picture))[0].ravel()

    def draw(self) -> tuple[Image, Floats, bool]:
        rng = self._rng
        index = rng.choice(len(self._pictures), p=self._chances)
        picture, target = self._pictures[index], self._targets[index]
        if rng.random() < INVENTED_SHARE:
            picture = invent_person(picture, self._pictures[rng.choice(self._partners[index])], rng)
            target = self._embed(picture)
        masked = rng.random() < MASKED_SHARE
        if masked:
            picture = wear_anything(picture, rng, self._real_masks)
        return degrade(misalign(picture, rng, 0.8 if masked else 0.4, CROP_PX), rng), target, masked


def tune_backbone(source: Network, portraits: Sequence[Portrait], real_masks: Sequence[Image], steps: int) -> Network:
    """The last, dense layer stays too: it holds two thirds of the weights, which would not fit a recipe."""
    rng = np.random.default_rng(0)
    samples = [portraits[index].picture for index in rng.integers(len(portraits), size=200)]
    ranges = measure_ranges(source, [trim(picture) for picture in samples + [wear_mask(p, rng) for p in samples[:100]]])
    lessons = Lessons(Model(quantise(source, ranges)), portraits, real_masks)
    stem = source.ending_in([LAST_FROZEN])
    frozen = Model(quantise(stem, ranges))
    shared = source.ending_in(["head/embedding", "head/patches"], row_shares(source.layers[-1]))
    rest = replace(shared, input=LAST_FROZEN, layers=shared.layers[len(stem.layers) :])
    student = TorchNetwork(rest, trained=lambda layer: not layer.output.startswith("head/"))
    forward = torch.compile(student)
    upper = UPPER_ROWS * len(source.layers[-1].bias)

    def next_batch() -> tuple[torch.Tensor, ...]:
        crops, targets, masked = zip(*(lessons.draw() for _ in range(BATCH)), strict=True)
        with torch.autocast("cpu", torch.bfloat16):
            embeddings, patches = forward(as_batch([frozen.run(crop)[0][0] for crop in crops]).bfloat16())
        return (
            embeddings.flatten(1),
            torch.cat([patches[:, :upper], embeddings], 1).flatten(1),
            torch.tensor(np.stack(targets)),
            torch.tensor(masked),
        )

    # Masked faces are matched through a projection, so they need not bend the embedding that bare faces use.
    _, patches, targets, masked = map(
        torch.cat, zip(*([part.detach() for part in next_batch()] for _ in range(120)), strict=True)
    )
    weights, bias = ridge(patches[masked].numpy(), targets[masked].numpy(), 0.1)
    projection = torch.nn.Parameter(torch.tensor(weights)), torch.nn.Parameter(torch.tensor(bias))

    def next_loss() -> torch.Tensor:
        embeddings, patches, targets, masked = next_batch()
        # Squared error, unlike cosine, leaves an unsure embedding short, and pooling uses that.
        whole = (embeddings - targets).square().sum(1) * torch.where(masked, MASKED_EMBEDDING_WEIGHT, BARE_WEIGHT)
        projected = (patches @ projection[0] + projection[1] - targets).square().sum(1) * masked
        return (whole + projected).mean() / lessons.typical_square

    train([*student.parameters(), *projection], next_loss, steps, RATE, "Fine-tuning the backbone")
    return source.replacing(student.trained_layers())
