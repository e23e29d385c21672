"""Joins the source models and a recipe into the bundle that the daemon runs."""

import hashlib
import io
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mgface_convert.backbone_network import read_backbone, with_heads
from mgface_convert.checks import check_against_source, check_int8, sample_picture
from mgface_convert.detector_network import HEADS, read_detector
from mgface_convert.lowering import lower
from mgface_convert.network import Network
from mgface_convert.onnx_reader import read_onnx
from mgface_convert.quantise import quantise
from mgface_convert.recipe import DEFAULT, SHIPPED, Arrays, Recipe, load_arrays, mean_face, retune
from mgface_convert.sources import SOURCES, SourceModel, fetch
from mgface_convert.targets import build_targets, check_targets
from mgface_edge.errors import UsageError, UserError
from mgface_edge.face.bundle import FOLDER, FORMAT, MANIFEST, Bundle, sha256_of
from mgface_edge.face.spoof_networks import PAPER_MODEL
from mgface_edge.files import give_to_folder_owner, write_private
from mgface_edge.home import make_home

LIVENESS = ("liveness_v2", "liveness_v1se")
PIXELS = "NHWC float32, BGR, 0-255"
OWN_WORK = {"source": "mgface-edge's recipe", "licence": "Apache-2.0"}


@dataclass(frozen=True)
class Part:
    content: bytes
    suffix: str
    about: dict[str, str]
    """For the manifest: source, licence and preprocessing."""


@dataclass(frozen=True)
class Converted:
    bundle: Bundle
    no_liveness: UserError | None
    """Why the bundle has no liveness models, if it has none."""
    notes: tuple[str, ...] = ()
    """What each accelerator's compiler did."""


def convert(
    home: Path,
    assets: Path | None,
    recipe_name: str = DEFAULT,
    backbone: Path | None = None,
    int8: bool = True,
    targets: Collection[str] = (),
) -> Converted:
    """`backbone` takes the place of SFace, and needs a recipe that was fitted to it. `targets` add builds of it."""
    check_targets(targets)
    recipe = Recipe.load(recipe_name)
    parts = {**detector_parts(fetch(SOURCES["detector"], assets)), **_own_parts(recipe)}
    network, about = checked_backbone(backbone or fetch(SOURCES["backbone"], assets), recipe)
    parts["backbone"] = _cpu_part(network, about, recipe, int8)
    builds = build_targets(network, recipe.ranges, targets)
    parts |= {name: Part(build.content, ".tflite", about | build.about) for name, build in builds.items()}
    folder, no_liveness = make_home(home) / FOLDER, None
    try:
        parts |= {name: _liveness_part(SOURCES[name], assets) for name in LIVENESS}
        parts[PAPER_MODEL] = _paper_part(SOURCES["liveness_v2"], assets)
    except UserError as error:
        if any(folder.glob("liveness*")):
            raise
        no_liveness = error
    _install(folder, parts, {"format": FORMAT, "model_id": recipe.model_id, "recipe": Path(recipe_name).name})
    notes = tuple(build.about["compiled"] for build in builds.values() if "compiled" in build.about)
    return Converted(Bundle.open(home), no_liveness, notes)


def trial_bundle(detector: Path, backbone: Path, recipe: Recipe, int8: bool = True) -> Bundle:
    """A bundle in memory alone, for fitting and measuring."""
    parts = {**detector_parts(detector), **_own_parts(recipe), "backbone": backbone_part(backbone, recipe, int8)}
    return Bundle(recipe.model_id, {name: part.content for name, part in parts.items()})


def backbone_part(path: Path, recipe: Recipe, int8: bool) -> Part:
    return _cpu_part(*checked_backbone(path, recipe), recipe, int8)


def _cpu_part(network: Network, about: dict[str, str], recipe: Recipe, int8: bool) -> Part:
    content = quantise(network, recipe.ranges) if int8 else lower(network)
    if int8:
        check_int8(network, content)
    return Part(content, ".tflite", about | {"precision": "int8" if int8 else "float32"})


def checked_backbone(path: Path, recipe: Recipe) -> tuple[Network, dict[str, str]]:
    """With its heads, and what the manifest says of it."""
    spec = recipe.spec
    if not path.is_file() or sha256_of(path) != spec.sha256:
        raise UsageError(
            f"{path} is not the backbone that the recipe was fitted to",
            "Give --backbone and --recipe that belong together; `mgface-edge fit` makes a recipe for a backbone.",
        )
    source = read_backbone(path, spec)
    picture = sample_picture(source)[..., :: -1 if spec.rgb else 1]
    check_against_source(source, path, (), (picture - spec.mean) / spec.deviation)
    published = SOURCES["backbone"]
    origin = published if spec.sha256 == published.sha256 else SourceModel(path.name, "own", spec.sha256, "its owner's")
    about = _about(origin, f"{PIXELS}; the aligned face at {spec.size_px}x{spec.size_px}")
    return with_heads(source, recipe), about


def detector_parts(path: Path) -> dict[str, Part]:
    network = read_detector(path)
    check_against_source(network, path, HEADS[8] + HEADS[32], sample_picture(network))
    steadier = retune(network, load_arrays(SHIPPED / "landmarks.npz"))
    source = SOURCES["detector"]
    return {
        "detector": Part(lower(network), ".tflite", _about(source, f"{PIXELS}; padded to multiples of 32")),
        "landmarks": Part(lower(steadier), ".tflite", _about(source, f"{PIXELS}; one upright face, 128x128")),
    }


def _liveness_part(source: SourceModel, assets: Path | None) -> Part:
    path = fetch(source, assets)
    network = read_onnx(path, (80, 80))
    check_against_source(network, path, (), sample_picture(network))
    return Part(lower(network), ".tflite", _about(source, f"{PIXELS}; the face and its surroundings, 80x80"))


def _paper_part(source: SourceModel, assets: Path | None) -> Part:
    tuned = retune(read_onnx(fetch(source, assets), (80, 80)), load_arrays(SHIPPED / "paper_faces.npz"))
    return Part(lower(tuned), ".tflite", _about(source, f"{PIXELS}; the aligned face with a 40 px margin, 80x80"))


def _own_parts(recipe: Recipe) -> dict[str, Part]:
    def packed(arrays: Arrays) -> Part:
        np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
        return Part(content.getvalue(), ".npz", OWN_WORK)

    return {"scoring": packed(recipe.scoring), "mean_face": packed({"picture": mean_face()})}


def _about(source: SourceModel, preprocessing: str) -> dict[str, str]:
    origin = {"source": source.url, "source_sha256": source.sha256, "licence": source.licence}
    return origin | {"preprocessing": preprocessing}


def _install(folder: Path, parts: dict[str, Part], heading: dict[str, object]) -> None:
    """New files have new names, so the old bundle is whole until the manifest is replaced, in one step."""
    folder.mkdir(exist_ok=True)
    give_to_folder_owner(folder)
    files = {}
    for name, part in parts.items():
        sha256 = hashlib.sha256(part.content).hexdigest()
        files[name] = {"file": f"{name}-{sha256[:8]}{part.suffix}", "sha256": sha256, **part.about}
        write_private(folder / files[name]["file"], part.content)
    write_private(folder / MANIFEST, json.dumps(heading | {"files": files}, indent=2).encode())
    for old in {*folder.glob("backbone*-*.tflite"), *(old for name in parts for old in folder.glob(f"{name}-*"))}:
        if old.name not in {entry["file"] for entry in files.values()}:
            old.unlink()
