"""A recipe: the small fitted weights that turn a published backbone into the door's."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import numpy as np
from pydantic import Field, ValidationError

from mgface_convert.network import Network
from mgface_edge.domain import Floats, Image
from mgface_edge.errors import UsageError, UserError
from mgface_edge.face.bundle import FORMAT
from mgface_edge.section import Section

SHIPPED = Path(__file__).parent / "recipes"
DEFAULT = "tuned"
Arrays = dict[str, Floats]


class BackboneSpec(Section):
    sha256: str = Field(description="Of the ONNX file that the recipe was fitted to.")
    size_px: int = Field(ge=32, le=512, description="The side of the model's input.")
    rgb: bool = Field(description="Whether the model takes RGB rather than BGR.")
    mean: float = Field(description="The model takes (pixel - mean) / deviation, where a pixel is 0 to 255.")
    deviation: float = Field(gt=0)
    patch_layer: str = Field(description="The tensor whose upper rows re-rank masked faces.")
    mask_layer: str = Field(description="The tensor that the mask head reads.")
    reranker: Literal["projection", "paper"] = Field(description="A learned projection, or the mean patch cosine.")


@dataclass(frozen=True)
class Recipe:
    spec: BackboneSpec
    tuning: Arrays
    """The fine-tuned backbone, as a difference from its source. Empty for a frozen one."""
    head: Arrays
    ranges: Arrays
    scoring: Arrays
    """Empty until thresholds are fitted, and then the bundle opens no door."""

    PARTS = ("tuning", "head", "ranges", "scoring")

    @staticmethod
    def load(name_or_folder: str | Path) -> "Recipe":
        names = sorted(path.parent.name for path in SHIPPED.glob("*/backbone.json"))
        folder = SHIPPED / name_or_folder if name_or_folder in names else Path(name_or_folder)
        if not (folder / "backbone.json").is_file():
            remedy = f"Name one of {', '.join(names)}, or a folder that `mgface-edge fit` wrote."
            raise UsageError(f"There is no recipe {name_or_folder}", remedy)
        try:
            spec = BackboneSpec.model_validate_json((folder / "backbone.json").read_bytes())
            return Recipe(spec, *(load_arrays(folder / f"{part}.npz") for part in Recipe.PARTS))
        except (OSError, ValueError, EOFError, BadZipFile, ValidationError) as error:
            raise UserError(f"The recipe in {folder} is damaged ({error})", "Fit or copy it again.") from error

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "backbone.json").write_text(self.spec.model_dump_json(indent=2) + "\n")
        for part in self.PARTS:
            save_arrays(folder / f"{part}.npz", getattr(self, part))

    @property
    def model_id(self) -> str:
        """Covers all that gives a template its meaning. The int8 and float builds of a recipe share it."""
        digest = hashlib.sha256(f"{FORMAT}{self.spec.model_dump_json()}".encode())
        for arrays in (self.tuning, self.head, self.scoring):
            for name in sorted(arrays):
                digest.update(arrays[name].tobytes())
        return digest.hexdigest()[:16]


def load_arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


def save_arrays(path: Path, arrays: Arrays) -> None:
    np.savez_compressed(path, allow_pickle=False, **arrays)


def mean_face() -> Image:
    """The average of the training portraits: something face-like to check a model on."""
    return load_arrays(SHIPPED / "mean_face.npz")["picture"]


def difference(source: Network, tuned: Network, steps: int) -> Arrays:
    """What `retune` needs. Each output channel's change is rounded to one of `steps` levels each way."""
    arrays = {}
    for before, after in zip(source.layers, tuned.layers, strict=True):
        if not np.array_equal(before.weights, after.weights):
            change = (after.weights - before.weights).reshape(len(before.weights), -1)
            step = np.maximum(abs(change).max(1, keepdims=True), 1e-12) / steps
            arrays[f"{before.output}:steps"] = np.round(change / step).astype(np.int8)
            arrays[f"{before.output}:step"] = step
            arrays[f"{before.output}:bias"] = after.bias - before.bias
    return arrays


def retune(source: Network, tuning: Arrays) -> Network:
    tuned = []
    for layer in source.layers:
        if f"{layer.output}:steps" in tuning:
            steps, step, bias = (tuning[f"{layer.output}:{part}"] for part in ("steps", "step", "bias"))
            weights = layer.weights + (steps * step).reshape(layer.weights.shape)
            tuned.append(replace(layer, weights=weights, bias=layer.bias + bias))
    return source.replacing(tuned)
