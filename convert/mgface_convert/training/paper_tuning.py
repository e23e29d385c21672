"""Fine-tunes MiniFASNetV2 to find paper that is worn as a face, and writes recipes/paper_faces.npz.

python -m mgface_convert.training.paper_tuning ../shared      about half an hour of one core

MSU, Georgia Tech, MFR2, the Intel clips and HELD_OUT are not trained on, so that they can judge it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
import typer
from numpy.random import Generator

from mgface_convert.build import detector_parts
from mgface_convert.onnx_reader import read_onnx
from mgface_convert.recipe import SHIPPED, difference, save_arrays
from mgface_convert.sources import SOURCES, fetch
from mgface_convert.training.occlusions import wear_mask
from mgface_convert.training.paper_faces import beside_a_frame, filmed, on_a_phone, printed, worn
from mgface_convert.training.torch_network import TorchNetwork, as_batch, train
from mgface_edge.domain import Image
from mgface_edge.face.align import align
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.spoof_networks import PAPER_MARGIN_PX
from mgface_edge.face.spoof_test import pictures_of

HELD_OUT = ("0008", "0012", "0013", "0015")  # of NUAA
ROUNDS = ((2500, 3e-3), (3800, 4e-3))  # steps, learning rate
BATCH = 16
LEVELS = 31
SIDE_PX = 80


@dataclass(frozen=True)
class TrainingFaces:
    webcam: list[Image]
    prints: list[Image]
    photos: list[Image]
    masked: list[Image]

    def draw(self, live: bool, rng: Generator) -> Image:
        def one_of(portraits: list[Image]) -> Image:
            return portraits[rng.integers(len(portraits))]

        def person() -> Image:
            return one_of((self.webcam, self.photos, self.masked)[rng.choice(3, p=[0.3, 0.55, 0.15])])

        picture = person()
        match None if live else rng.choice(["held", "worn", "simulated", "phone"], p=[0.08, 0.34, 0.44, 0.14]):
            case "held":
                picture = one_of(self.prints)
            case "worn":
                picture = worn(one_of(self.prints), picture, rng)
            case "simulated":
                picture = worn(printed(person(), rng), picture, rng)
            case "phone":
                picture = on_a_phone(printed(picture, rng), one_of(self.photos), rng)
        if rng.random() < 0.25:
            picture = wear_mask(picture, rng, real=self.masked)
        if rng.random() < 0.2:
            picture = beside_a_frame(picture, rng)
        picture = cv2.resize(filmed(picture, rng), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        return picture[:, ::-1] if rng.random() < 0.5 else picture


def read_faces(data: Path, detector: Detector) -> TrainingFaces:
    def portraits(images: Iterable[Image | None]) -> list[Image]:
        found = ((image, main_face(detector.find_in_photo(image), image)) for image in images if image is not None)
        return [align(image, face, PAPER_MARGIN_PX) for image, face in found if face]

    def frames(kind: str, step: int) -> Iterator[Image]:
        for clip in sorted((data / "nuaa" / kind).iterdir()):
            if clip.name[:4] not in HELD_OUT:
                yield from (image for _, image in islice(pictures_of(clip), 0, None, step))

    photos = [path for person in sorted((data / "lfw_train").iterdir()) for path in sorted(person.iterdir())[:2]]
    masked = sorted((data / "real_masks/masked").iterdir())[::2]
    stills = (portraits(cv2.imread(str(path)) for path in paths) for paths in (photos, masked))
    return TrainingFaces(portraits(frames("live", 1)), portraits(frames("print", 2)), *stills)


def tune(shared: Path) -> None:
    parts = detector_parts(fetch(SOURCES["detector"], shared / "models"))
    faces = read_faces(shared / "data", Detector(Bundle("", {name: part.content for name, part in parts.items()})))
    source = read_onnx(fetch(SOURCES["liveness_v2"], shared / "models"), (SIDE_PX, SIDE_PX))
    network, rng, live = TorchNetwork(source, lambda _: True), np.random.default_rng(0), [True, False] * (BATCH // 2)

    def next_loss() -> torch.Tensor:
        logits = network(as_batch([faces.draw(each, rng) for each in live]))[0].flatten(1)
        wanted = 0.005 + 0.99 * torch.tensor(live)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits[:, 1] - logits[:, 0], wanted)

    rounds = []
    for steps, rate in ROUNDS:
        train(network.parameters(), next_loss, steps, rate, "Paper faces")
        rounds.append(network.trained_layers())
    # The mean of the two does better on new people than either.
    mean = [
        replace(first, weights=(first.weights + second.weights) / 2, bias=(first.bias + second.bias) / 2)
        for first, second in zip(*rounds, strict=True)
    ]
    save_arrays(SHIPPED / "paper_faces.npz", difference(source, source.replacing(mean), LEVELS))


if __name__ == "__main__":
    typer.run(tune)
