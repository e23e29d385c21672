"""FIREC's signature: face features, joined by estimated attributes if any, through a stacked auto-encoder.

Only a shortlist that asks for it uses it. Estimates and signatures last one call: none is stored or shown.
"""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import cv2
import numpy as np

from mgface_edge.domain import Candidate, FaceFeatures, Floats, Match, unit
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.files import write_private
from mgface_edge.people.calibration import Calibration
from mgface_edge.people.descriptors import Descriptors
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.parallel import in_order
from mgface_edge.people.matcher import CANDIDATES_SHOWN
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.store import Store
from mgface_edge.reasons import Reason

# Beside the two descriptors, each of length 1.
MASK_WEIGHT = 0.1
# The best of 0, 0.1, 0.25 and 0.5 on held-out training people, by 0.1 in masked MRR.
ATTRIBUTE_WEIGHT = 0.25


@dataclass(frozen=True, eq=False)
class DenseLayer:
    weights: Floats
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.weights + self.bias


def head_inputs(looks: Sequence[FaceFeatures]) -> Floats:
    return np.array([np.r_[look.embedding, unit(look.patches.ravel())] for look in looks], np.float32)


def estimate(head: DenseLayer, inputs: Floats) -> Floats:
    """A head with one output gives a number; with several, a mixture of classes."""
    outputs = head(inputs)
    if outputs.shape[1] == 1:
        return outputs
    odds = np.exp(outputs - outputs.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def features_of(
    looks: Sequence[FaceFeatures], descriptors: Descriptors, heads: Sequence[DenseLayer], patches: bool
) -> Floats:
    """(looks, features): the global descriptor; with `patches`, the patch one and the mask head; then attributes."""
    parts = [np.array([descriptors.of_probe(look, "global") for look in looks])]
    if patches:
        parts.append(np.array([descriptors.of_probe(look, "patch" if look.masked else "global") for look in looks]))
        parts.append(MASK_WEIGHT * np.array([[look.mask_probability, look.nose_covered_probability] for look in looks]))
    parts += [ATTRIBUTE_WEIGHT * estimate(head, head_inputs(looks)) for head in heads]
    return np.hstack(parts, dtype=np.float32)


def encode(layers: Sequence[DenseLayer], features: Floats) -> Floats:
    for layer in layers:
        features = np.tanh(layer(features))
    return features


@dataclass(frozen=True, eq=False)
class Fusion:
    bundle: Bundle
    heads: Sequence[DenseLayer]
    layers: Sequence[DenseLayer]
    calibration: Calibration

    def signatures(self, looks: Sequence[FaceFeatures]) -> Floats:
        descriptors = scoring_of(self.bundle).descriptors
        return unit(encode(self.layers, features_of(looks, descriptors, self.heads, patches=True)))

    def save(self, file: Path) -> None:
        arrays = {"model_id": np.array(self.bundle.model_id), **asdict(self.calibration)}
        for kind, layers in (("head", self.heads), ("layer", self.layers)):
            for number, layer in enumerate(layers):
                arrays |= {f"{kind}{number}:weights": layer.weights, f"{kind}{number}:bias": layer.bias}
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
        write_private(file, buffer.getvalue())

    @staticmethod
    def load(file: Path, bundle: Bundle) -> "Fusion":
        remedy = "Make one with `mgface-edge fit-fusion`."
        try:
            with np.load(file) as saved:
                if str(saved["model_id"]) != bundle.model_id:
                    raise UserError(f"The fusion {file} was fitted to other models", remedy)
                heads, layers = (
                    [
                        DenseLayer(saved[name], saved[name.replace("weights", "bias")])
                        for name in saved
                        if name.startswith(kind) and name.endswith("weights")
                    ]
                    for kind in ("head", "layer")
                )
                return Fusion(bundle, heads, layers, Calibration(*(saved[one.name] for one in fields(Calibration))))
        except OSError as error:
            raise UserError(f"Cannot read the fusion {file}: {error.strerror}", remedy) from error
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{file} is not a fusion", remedy) from error


@dataclass(frozen=True, eq=False)
class FusedGallery:
    """Ranks by the cosine of signatures. Its matches carry an objection, so that none could open a door."""

    fusion: Fusion
    people: Sequence[str]
    signatures: Floats

    @staticmethod
    def of(fusion: Fusion, store: Store, analyzer: PhotoAnalyzer) -> "FusedGallery":
        """From the stored faces, so that enrolling someone needs no training."""
        with store.reading() as gallery:
            records = map(gallery.record, gallery.people())
            crops = [(record.person.id, sample.crop) for record in records for sample in record.samples]

        def sign(crop: bytes) -> Floats:
            image = cv2.imdecode(np.frombuffer(crop, np.uint8), cv2.IMREAD_COLOR)
            assert image is not None
            return fusion.signatures([analyzer.encoder.encode(image)])[0]

        signatures = list(in_order(sign, (crop for _, crop in crops)))
        return FusedGallery(fusion, [person_id for person_id, _ in crops], np.array(signatures))

    def match(self, look: FaceFeatures) -> Match:
        best: dict[str, float] = {}
        if self.people:
            scores = self.signatures @ self.fusion.signatures([look])[0]
            for row in np.argsort(-scores).tolist():
                best.setdefault(self.people[row], float(scores[row]))
        candidates = tuple(map(Candidate, best, best.values()))[:CANDIDATES_SHOWN]
        objection = Reason.COVERED if look.covered else Reason.UNCALIBRATED
        return Match("global", look.masked, candidates, 1, objection)
