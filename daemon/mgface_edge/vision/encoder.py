"""One pass of the backbone: an aligned crop in; embedding, patch features and "masked?" out."""

import cv2
import numpy as np

from mgface_edge.domain import Image, Look, unit
from mgface_edge.vision.bundle import Bundle
from mgface_edge.vision.runtime import Model


class Encoder:
    def __init__(self, bundle: Bundle, model: Model | None = None) -> None:
        """`model` is another build of the bundle's backbone."""
        self._model = model or Model(bundle.files["backbone"])

    def encode(self, crop: Image) -> Look:
        outputs = self._model.run(cv2.resize(crop, self._model.size))
        embedding, (masked, eyes_covered, nose_covered) = outputs[0].ravel(), outputs[2].ravel().tolist()
        strength = float(np.linalg.norm(embedding))
        return Look(unit(embedding), outputs[1][0], masked, eyes_covered, strength, nose_covered)
