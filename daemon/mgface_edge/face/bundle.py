"""The converted models in the home, and the manifest that vouches for them."""

import hashlib
import io
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from mgface_edge.domain import Floats, Image
from mgface_edge.errors import UserError
from mgface_edge.face.align import CROP_PX

# Raise it when the code reads a bundle, or makes a template, in another way: every model id changes with it.
FORMAT = 1
FOLDER = "models"
MANIFEST = "manifest.json"
REQUIRED = ("backbone", "detector", "landmarks", "scoring", "mean_face")
REMEDY = "Run `mgface-edge convert`, or copy the models folder from a machine where it ran."


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Limits:
    """Thresholds that depend on the backbone, so `fit` refits them. The defaults are SFace's, for older bundles."""

    same_face: float = 0.45
    """The cosine of two embeddings from one camera from which they are plainly one face."""
    other_face: float = 0.35
    """The cosine below which they are plainly two."""
    lead_over_stranger: float = 0.02
    """The lead in score that the best person needs over a runner-up who would not be recognised."""
    lead_over_member: float = 0.08
    """The same over one who would."""
    weak_norm: float = 0
    """The embedding norm below which a bare still photo is worth a second pass, mirrored."""


@dataclass(frozen=True, eq=False)
class Bundle:
    """Held in memory, so that the bytes that were checked are the ones that run, whatever `convert` does meanwhile."""

    model_id: str
    """Templates can be compared only if their bundles agree in this."""
    files: dict[str, bytes] = field(repr=False)

    @staticmethod
    def open(home: Path) -> "Bundle":
        folder = home / FOLDER
        try:
            if not folder.is_dir():
                raise UserError(f"There are no models in {folder}", REMEDY)
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["format"] != FORMAT:
                raise UserError(f"The models in {folder} were made by another version of mgface-edge", REMEDY)
            files = {}
            for name in {*REQUIRED, *manifest["files"]}:
                entry = manifest["files"][name]
                files[name] = (folder / entry["file"]).read_bytes()
                if hashlib.sha256(files[name]).hexdigest() != entry["sha256"]:
                    raise UserError(f"The model {folder / entry['file']} is corrupt: its checksum is wrong", REMEDY)
            return Bundle(manifest["model_id"], files)
        except PermissionError as error:
            raise UserError(f"The models in {folder} are not yours to read", "Run this as their owner.") from error
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"The models in {folder} are incomplete or corrupt ({error})", REMEDY) from error

    @cached_property
    def limits(self) -> Limits:
        with np.load(io.BytesIO(self.files["scoring"])) as fitted:
            return Limits(**{name: float(fitted[name]) for name in asdict(Limits()) if name in fitted})

    def mean_face(self, height: int = CROP_PX, width: int = CROP_PX) -> Image:
        """The training people's average face, to warm up, time or check a model on. By default an aligned crop."""
        portrait = self.arrays("mean_face")["picture"]
        if (height, width) == (CROP_PX, CROP_PX):
            margin = (len(portrait) - CROP_PX) // 2
            return np.ascontiguousarray(portrait[margin:-margin, margin:-margin])
        side = min(height, width)
        top, left = (height - side) // 2, (width - side) // 2
        margins = top, height - side - top, left, width - side - left
        return cv2.copyMakeBorder(cv2.resize(portrait, (side, side)), *margins, cv2.BORDER_REPLICATE)

    def has(self, name: str) -> bool:
        return name in self.files

    def arrays(self, name: str) -> dict[str, Floats]:
        with np.load(io.BytesIO(self.files[name])) as archive:
            return dict(archive)
