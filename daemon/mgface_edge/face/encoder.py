"""One pass of the backbone: an aligned crop in; embedding, patch features and "masked?" out."""

import cv2
import numpy as np

from mgface_edge.domain import FaceFeatures, Image, unit
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.runtime import Model


class Encoder:
    def __init__(self, bundle: Bundle, model: Model | None = None) -> None:
        """`model` is another build of the bundle's backbone."""
        self._model = model or Model(bundle.files["backbone"])
        self._weak_norm = bundle.limits.weak_norm

    def encode_still(self, crop: Image) -> FaceFeatures:
        """A photo has no next frame to pool with, so a masked or unclear face is pooled with its mirror image."""
        features = self.encode(crop)
        if features.masked or features.embedding_norm < self._weak_norm:
            return FaceFeatures.pool([features, self.encode(cv2.flip(crop, 1))])
        return features

    def encode(self, crop: Image) -> FaceFeatures:
        outputs = self._model.run(cv2.resize(crop, self._model.size))
        embedding, (masked, eyes_covered, nose_covered) = outputs[0].ravel(), outputs[2].ravel().tolist()
        embedding_norm = float(np.linalg.norm(embedding))
        return FaceFeatures(unit(embedding), outputs[1][0], masked, eyes_covered, embedding_norm, nose_covered)
