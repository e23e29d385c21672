"""What passes from the camera to the decision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mgface_edge.reasons import Reason

Image = NDArray[Any]
"""(height, width, 3) uint8, BGR."""
Floats = NDArray[Any]
Route = Literal["global", "patch"]


def unit(vectors: Floats) -> Floats:
    """Scale the last axis to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


@dataclass(frozen=True, eq=False)
class Frame:
    image: Image
    captured_at: float
    """Seconds on the monotonic clock."""


@dataclass(frozen=True, eq=False)
class Face:
    """In pixels. `box`: left, top, width, height. `landmarks` (5, 2): eyes, nose, mouth corners, image left first."""

    box: Floats
    landmarks: Floats
    confidence: float

    @property
    def centre(self) -> Floats:
        return self.box[:2] + self.box[2:] / 2

    @property
    def size_px(self) -> float:
        return float(np.sqrt(self.box[2] * self.box[3]))


@dataclass(frozen=True, eq=False)
class FaceFeatures:
    """One pass of the backbone over one face. `embedding` is a unit vector; the bundle decides what `patches` holds."""

    embedding: Floats
    patches: Floats
    mask_probability: float
    eyes_covered_probability: float
    embedding_norm: float
    """The raw embedding's length, which grows with how recognisable the face is."""
    nose_covered_probability: float = 1

    @property
    def masked(self) -> bool:
        return self.mask_probability >= 0.5

    @property
    def route(self) -> Route:
        return "patch" if self.masked else "global"

    @property
    def eyes_covered(self) -> bool:
        return self.eyes_covered_probability >= 0.5

    @property
    def covered(self) -> bool:
        """Too little shows: sunglasses or a hand as well as a mask."""
        return self.masked and self.eyes_covered

    @staticmethod
    def pool(views: Sequence["FaceFeatures"]) -> "FaceFeatures":
        """Several views of one face as one, the more recognisable ones counting for more."""
        weights = np.array([view.embedding_norm for view in views], np.float32)
        weights /= weights.sum()

        def mean(name: str) -> Floats:
            return np.tensordot(weights, np.array([getattr(view, name) for view in views], np.float32), 1)

        scalars = (float(mean(field.name)) for field in fields(FaceFeatures)[2:])
        return FaceFeatures(unit(mean("embedding")), mean("patches"), *scalars)


@dataclass(frozen=True, eq=False)
class Template:
    """One enrolled photo. `vector` is flat float32, and means something only under the model that made it."""

    person_id: str
    vector: Floats


@dataclass(frozen=True)
class Candidate:
    person_id: str
    score: float


@dataclass(frozen=True)
class Match:
    """What the gallery makes of one face."""

    route: Route
    masked: bool
    candidates: tuple[Candidate, ...]
    """The best ten people, best first."""
    false_accept_rate: float
    """How often one view of a stranger scores as high as the best candidate, in this gallery."""
    objection: Reason | None = None
    """Why no score could be enough."""
    pass_mark: Callable[[float], float] | None = field(default=None, compare=False, repr=False)
    """Gives the score that has a false accept rate."""

    def verdict(self, allowed_false_accept_rate: float) -> Reason:
        """GRANTED when the best candidate is recognised, else why not."""
        if self.objection is not None:
            return self.objection
        return Reason.GRANTED if self.false_accept_rate <= allowed_false_accept_rate else Reason.UNKNOWN
