"""The models' opinion of one sighting."""

import numpy as np

from mgface_edge.access.settings import IntentSettings, LivenessSettings
from mgface_edge.domain import Face, FaceFeatures
from mgface_edge.errors import UserError
from mgface_edge.face.align import align
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector
from mgface_edge.face.encoder import Encoder
from mgface_edge.face.liveness import Liveness, has_liveness
from mgface_edge.face.quality import find_flaw
from mgface_edge.face.runtime import Model
from mgface_edge.face.scene import Detection
from mgface_edge.reasons import Reason


class FaceAnalyzer:
    def __init__(
        self, bundle: Bundle, intent: IntentSettings, liveness: LivenessSettings, backbone: Model | None = None
    ) -> None:
        if liveness.enabled and not has_liveness(bundle):
            raise UserError(
                "The models were converted without the two MiniFASNet files, so a photo would open the door",
                "Run `mgface-edge convert` again with them, or accept that risk with liveness.enabled = false.",
            )
        self.detector = Detector(bundle)
        self._encoder = Encoder(bundle, backbone)
        self._liveness = Liveness(bundle) if liveness.enabled else None
        self._min_face_share = intent.min_face_percent / 100

    def look_at(self, detection: Detection) -> FaceFeatures | Reason:
        """A face that is far off, turned away or badly seen is not encoded."""
        image, face = detection.frame.image, detection.face
        if face.size_px < self._min_face_share * min(image.shape[:2]):
            return Reason.TOO_SMALL
        crop = align(image, face)
        if flaw := find_flaw(image, face, crop):
            return flaw
        look = self._encoder.encode(crop)
        return Reason.COVERED if look.covered else look

    def liveness(self, detection: Detection, masked: bool) -> float:
        assert self._liveness
        return self._liveness.score(detection.frame.image, detection.face, masked)

    def warm_up(self, height: int, width: int) -> FaceFeatures:
        """A model's first run is its slowest, and the first person at the door should not pay for it."""
        image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
        landmarks = np.array([[30.0, 40], [70, 40], [50, 60], [35, 80], [65, 80]])
        face = Face(np.array([10.0, 10, 80, 90]), landmarks, 1)
        self.detector.detect(image)
        self.detector.detect_near(image, face)
        crop = align(image, face)
        find_flaw(image, face, crop)
        if self._liveness:
            self._liveness.score(image, face, masked=False)
        return self._encoder.encode(crop)
