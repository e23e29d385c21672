"""The converted models in the home, and the manifest that vouches for them."""

import hashlib
import io
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mgface_edge.domain import Floats
from mgface_edge.errors import UserError

# Raise it when the code reads a bundle, or makes a template, in another way: every model id changes with it.
FORMAT = 1
FOLDER = "models"
MANIFEST = "manifest.json"
REQUIRED = ("backbone", "detector", "landmarks", "scoring", "mean_face")
REMEDY = "Run `mgface-edge convert`, or copy the models folder from a machine where it ran."


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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

    def has(self, name: str) -> bool:
        return name in self.files

    def arrays(self, name: str) -> dict[str, Floats]:
        with np.load(io.BytesIO(self.files[name])) as archive:
            return dict(archive)
