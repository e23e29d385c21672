"""The test sets as a recipe's models see them, for accuracy.py and paper.py. What was seen is kept in build/."""

import argparse
import hashlib
import os
import pickle
import runpy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from mgface_convert.build import trial_bundle
from mgface_convert.evaluation.door import by_person, first_photos
from mgface_convert.evaluation.retrieval import with_several
from mgface_convert.evaluation.sightings import (
    AnalyzedPhoto,
    Disguise,
    LabelledPhoto,
    analyze,
    analyze_disguised,
    list_photos,
)
from mgface_convert.recipe import Recipe
from mgface_convert.sources import SOURCES, fetch
from mgface_edge.people.enrolment.faces import PhotoAnalyzer

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
# The code between a photo and its analyzed. A change to any of it, or to the models, makes what was kept stale.
SEEING = [
    *(f"daemon/mgface_edge/face/{name}.py" for name in ("align", "detector", "drawn_mask", "encoder", "quality")),
    "daemon/mgface_edge/people/calibration.py",
    "daemon/mgface_edge/people/descriptors.py",
    "daemon/mgface_edge/people/scoring.py",
    "daemon/mgface_edge/people/templates.py",
    "daemon/mgface_edge/people/enrolment/faces.py",
    "daemon/mgface_edge/domain.py",
    "convert/mgface_convert/evaluation/sightings.py",
    "convert/mgface_convert/training/occlusions.py",
]


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="holds data/, models/ and tools/")
    parser.add_argument("--backbone", type=Path, help="an ONNX file in place of SFace")
    parser.add_argument("--people", type=int, help="only so many people of each set, to try the script")
    return parser


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, as the docs have it."""
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join('' if cell is None else str(cell) for cell in row)} |", flush=True)


class FaceSets:
    def __init__(self, arguments: argparse.Namespace, recipe: str, int8: bool = True) -> None:
        threadpool_limits(1)
        self.shared, self.data, self._most = arguments.shared, arguments.shared / "data", arguments.people
        detector, sface = (fetch(SOURCES[name], self.shared / "models") for name in ("detector", "backbone"))
        self.recipe, self.backbone = Recipe.load(recipe), arguments.backbone or sface
        self.bundle = trial_bundle(detector, self.backbone, self.recipe, int8)
        self._analyzer = PhotoAnalyzer(self.bundle)
        code = [path.read_bytes() for pattern in SEEING for path in sorted(ROOT.glob(pattern))]
        self._stamp = hashlib.sha256(b"".join([*self.bundle.files.values(), *code])).hexdigest()
        self._kept = BUILD / "analyzed" / f"{Path(recipe).name}-{'int8' if int8 else 'float'}-{self._most or 'all'}"

    @cached_property
    def lfw_photos(self) -> list[LabelledPhoto]:
        return self._few(list_photos(self.data / "lfw_test"))

    def lfw(self, photos: list[LabelledPhoto] | None = None) -> list[AnalyzedPhoto]:
        gallery = {*first_photos(self.lfw_photos), *with_several(self.lfw_photos)}
        return self._see("lfw", photos or self.lfw_photos, gallery)

    def lfw_masked(self, photos: list[LabelledPhoto] | None = None) -> list[AnalyzedPhoto]:
        folder = BUILD / "lfw_test_masked"
        if not folder.is_dir():
            draft = folder.with_suffix(f".{os.getpid()}")
            runpy.run_path(str(self.shared / "tools/wear_masks.py"))["main"](self.data / "lfw_test", draft)
            draft.rename(folder)
        twins = [LabelledPhoto(one.person, folder.joinpath(*one.file.parts[-2:])) for one in photos or self.lfw_photos]
        return self._see("lfw_masked", twins, ())

    def mfr2(self, kind: str) -> list[AnalyzedPhoto]:
        photos = list_photos(self.data / "mfr2" / kind)
        return self._see(f"mfr2_{kind}", photos, first_photos(photos) if kind == "bare" else ())

    def rmfrd(self) -> list[AnalyzedPhoto]:
        """Every second person. The recipes were fitted on the others."""
        folders = sorted((self.data / "rmfrd").iterdir())[1::2]
        photos = self._few(
            [LabelledPhoto(folder.name, file) for folder in folders for file in sorted(folder.iterdir())]
        )
        return self._see("rmfrd", photos, photos)

    def utkface(self, group: str) -> list[AnalyzedPhoto]:
        """It has no identities, so each photo is a person. Every second one has a template."""
        photos = self._few(
            [LabelledPhoto(file.stem, file) for file in sorted((self.data / "utkface" / group).iterdir())]
        )
        return self._see(f"utkface_{group}", photos, photos[::2])

    def disguised(self, name: str, bare: Sequence[AnalyzedPhoto], disguise: Disguise) -> list[AnalyzedPhoto]:
        return self._keep(name, [one.photo for one in bare], lambda: analyze_disguised(self._analyzer, bare, disguise))

    def with_templates(self, photos: Sequence[AnalyzedPhoto]) -> list[AnalyzedPhoto]:
        crops = {one: cv2.imdecode(np.frombuffer(one.jpeg, np.uint8), cv2.IMREAD_COLOR) for one in photos if one.jpeg}
        return [replace(one, template=self._analyzer.maker.make(crops[one])) if one.jpeg else one for one in photos]

    def _few(self, photos: list[LabelledPhoto]) -> list[LabelledPhoto]:
        return [photo for own in list(by_person(photos).values())[: self._most] for photo in own]

    def _see(self, name: str, photos: list[LabelledPhoto], for_gallery: Iterable[LabelledPhoto]) -> list[AnalyzedPhoto]:
        return self._keep(name, photos, lambda: analyze(self._analyzer, photos, set(for_gallery)))

    def _keep(
        self, name: str, photos: list[LabelledPhoto], make: Callable[[], list[AnalyzedPhoto]]
    ) -> list[AnalyzedPhoto]:
        file = self._kept / f"{name}.pickle"
        if file.exists():
            stamp, seen = pickle.loads(file.read_bytes())
            by_photo = {one.photo: one for one in seen}
            if stamp == self._stamp and all(photo in by_photo for photo in photos):
                return [by_photo[photo] for photo in photos]
        seen = make()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps((self._stamp, seen)))
        return seen
