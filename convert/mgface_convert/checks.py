"""Checks converted models against their sources, before a bundle is put to use."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from mgface_convert.lowering import lower
from mgface_convert.network import Network
from mgface_convert.onnx_graph import reference_evaluator
from mgface_convert.recipe import mean_face
from mgface_edge.domain import Floats, Image, unit
from mgface_edge.errors import UserError
from mgface_edge.face.runtime import Model

LEAST_FLOAT_COSINE = 0.9999
# The mean face is bland, so its int8 embedding is noisier than a real one's; a broken model gives about 0.
LEAST_INT8_COSINE = 0.95


def sample_picture(network: Network) -> Image:
    return cv2.resize(mean_face()[40:-40, 40:-40], network.input_shape[1::-1])


def check_against_source(network: Network, path: Path, tensors: Sequence[str], source_input: Floats) -> None:
    """ONNX's own evaluator must give the same `tensors`. `source_input` is the sample as the source takes it."""
    evaluator = reference_evaluator(path)
    feed = {evaluator.input_names[0]: source_input.transpose(2, 0, 1)[None].astype(np.float32)}
    expected = evaluator.run(list(tensors) or evaluator.output_names[:1], feed)
    outputs = network.ending_in(tensors or network.outputs[:1])
    for wanted, got in zip(expected, Model(lower(outputs)).run(sample_picture(network)), strict=True):
        _require(f"The conversion of {path.name}", np.asarray(wanted), got.transpose(0, 3, 1, 2), LEAST_FLOAT_COSINE)


def check_int8(network: Network, quantised: bytes) -> None:
    picture = sample_picture(network)
    wanted, got = (Model(content).run(picture)[0] for content in (lower(network), quantised))
    _require("The int8 backbone", wanted, got, LEAST_INT8_COSINE)


def _require(what: str, wanted: Floats, got: Floats, least_cosine: float) -> None:
    cosine = float(unit(wanted.ravel()) @ unit(got.ravel())) if wanted.size == got.size else 0
    if not cosine >= least_cosine:
        raise UserError(
            f"{what} does not give its source's results (cosine {cosine:.4f}), so the models in use were kept",
            "Check that the recipe belongs to this model, or reinstall mgface-edge and ai-edge-litert.",
        )
