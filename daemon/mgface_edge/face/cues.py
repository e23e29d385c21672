"""Measures the anti-spoofing cues of the nearest face. `evidence` weighs them."""

from dataclasses import dataclass

import numpy as np

from mgface_edge.domain import Face, Frame
from mgface_edge.face.doorway import Doorway, Surroundings
from mgface_edge.face.flatness import DepthFromMotion
from mgface_edge.face.scene import Detection, Scene
from mgface_edge.face.spoof_networks import SpoofNetworks


@dataclass(frozen=True)
class Cues:
    """Of one frame. None means that there was nothing to measure."""

    surroundings: Surroundings
    depth_px: float | None
    border_score: float
    paper_score: float | None
    turn: float
    """How far the head is turned to the person's own left, in eye distances."""
    masked: bool = False
    """Depth was measured round the eyes alone."""


class CueMeter:
    def __init__(self, networks: SpoofNetworks, doorway: Doorway) -> None:
        self.doorway = doorway
        self._networks = networks
        self._depth = DepthFromMotion()

    def watch(self, frame: Frame, scene: Scene) -> None:
        """Call for every frame, before `measure`."""
        self.doorway.watch(frame, scene)
        if scene.nearest:
            self._depth.watch(scene.nearest)
        elif not scene.repeated:
            self._depth.forget_before(scene.at)

    def forget_before(self, at: float) -> None:
        """The face may have been someone else's until then."""
        self._depth.forget_before(at)

    def measure(self, detection: Detection, masked: bool) -> Cues:
        image, face = detection.frame.image, detection.face
        return Cues(
            self.doorway.around(image, face, detection.others),
            self._depth.measure(detection, masked),
            self._networks.border_score(image, face),
            self._networks.paper_score(image, face),
            nose_parallax(face),
            masked,
        )


def nose_parallax(face: Face) -> float:
    """The nose's place along the line of the eyes, off the line from them to the mouth. No flat turn changes it."""
    left, right, nose, *mouth = face.landmarks
    eyes = (left + right) / 2
    axes = np.column_stack([right - left, np.mean(mouth, axis=0) - eyes])
    return float(np.linalg.lstsq(axes, nose - eyes, rcond=None)[0][0])
