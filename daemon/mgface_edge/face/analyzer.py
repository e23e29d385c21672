"""The models that a door runs on the nearest face."""

import logging
from pathlib import Path

import cv2

from mgface_edge.domain import FaceFeatures, Frame
from mgface_edge.errors import UserError
from mgface_edge.face.align import align
from mgface_edge.face.approach_settings import IntentSettings, LivenessSettings
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.cues import CueMeter
from mgface_edge.face.detector import Detector
from mgface_edge.face.doorway import Doorway
from mgface_edge.face.encoder import Encoder
from mgface_edge.face.quality import find_flaw
from mgface_edge.face.runtime import Model
from mgface_edge.face.scene import Detection
from mgface_edge.face.spoof_networks import PAPER_MODEL, SpoofNetworks, has_liveness
from mgface_edge.reasons import Reason

log = logging.getLogger(__name__)


class FaceAnalyzer:
    def __init__(
        self,
        bundle: Bundle,
        intent: IntentSettings,
        liveness: LivenessSettings,
        backbone: Model | None = None,
        home: Path | None = None,
    ) -> None:
        """The doorway is kept in `home`, if there is one."""
        if liveness.enabled and not has_liveness(bundle):
            raise UserError(
                "The models were converted without the two MiniFASNet files, so a photo would open the door",
                "Run `mgface-edge convert` again with them, or accept that risk with liveness.enabled = false.",
            )
        self.detector, self.limits = Detector(bundle), bundle.limits
        self._doorway = Doorway(home)
        self.cues = CueMeter(SpoofNetworks(bundle), self._doorway) if liveness.enabled else None
        """None where anti-spoofing is off."""
        self._bundle, self._encoder = bundle, Encoder(bundle, backbone)
        self._min_face_share = intent.min_face_percent / 100
        self._mirror = True

    @property
    def doorway_state(self) -> str:
        """`learning`, `known`, `plain`, `changed`, or `off` without anti-spoofing."""
        return self._doorway.state if self.cues else "off"

    def confirm_view(self) -> dict[str, str]:
        """Safe from any thread."""
        self._doorway.relearn()
        return {"doorway": self.doorway_state}

    def analyze(self, detection: Detection) -> FaceFeatures | Reason:
        """A face that is far off, turned away or badly seen is not encoded."""
        image, face = detection.frame.image, detection.face
        if face.size_px < self._min_face_share * min(image.shape[:2]):
            return Reason.TOO_SMALL
        crop = align(image, face)
        if flaw := find_flaw(image, face, crop):
            return flaw
        # A mirror image has errors of its own, so pooling the two evens them out at no cost.
        self._mirror = not self._mirror
        features = self._encoder.encode(cv2.flip(crop, 1) if self._mirror else crop)
        return Reason.COVERED if features.covered else features

    def warm_up(self, height: int, width: int) -> FaceFeatures:
        """A model's first run is its slowest, and the first person at the door should not pay for it."""
        image = self._bundle.mean_face(height, width)
        self.detector.detect(image)
        face = self.detector.find_in_photo(image)[0]
        if self.cues:
            self.cues.measure(Detection(Frame(image, 0), face, 0, 0, 0, 0), masked=False)
            if not self._bundle.has(PAPER_MODEL):
                log.warning("An earlier version made the models, so a paper mask can pass. Run `mgface-edge convert`.")
        return self._encoder.encode(align(image, face))
