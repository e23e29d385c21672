"""Fits a recipe to a user's ONNX face model, from a folder of faces."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mgface_convert.backbone_network import read_backbone
from mgface_convert.build import detector_parts
from mgface_convert.checks import check_against_source, sample_picture
from mgface_convert.evaluation.sightings import LabelledPhoto, list_photos
from mgface_convert.onnx_graph import load_model, picture_input
from mgface_convert.onnx_reader import read_onnx
from mgface_convert.recipe import BackboneSpec, Recipe
from mgface_convert.sources import SOURCES, fetch
from mgface_convert.training.fit import fit_recipe
from mgface_convert.training.portraits import Portrait, read_portraits
from mgface_edge.errors import UsageError, UserError
from mgface_edge.face.align import CROP_PX
from mgface_edge.face.bundle import Bundle, sha256_of
from mgface_edge.face.detector import Detector
from mgface_edge.people.enrolment.folder import list_files
from mgface_edge.people.enrolment.photos import BadPhoto, read_photo

# A quarter are held out as strangers, so this many give 10,000 comparisons: the least that shows a tail.
FEWEST_PEOPLE = 200
# The default layers are the last maps with this many rows. Masks show best before the map is made of identity alone.
LEAST_ROWS = {"patch_layer": 3, "mask_layer": 8}


def describe(backbone: Path, **given: Any) -> BackboneSpec:
    """`given` are the spec's fields. The size and the layers are taken from the model where they are None."""
    fixed_px = picture_input(load_model(backbone).graph)[1]
    size_px = given["size_px"] = given["size_px"] or fixed_px or CROP_PX
    if fixed_px not in (None, size_px):
        raise UsageError(f"{backbone.name} takes pictures of {fixed_px} pixels, not {size_px}", "Leave out --size.")
    network = read_onnx(backbone, (size_px, size_px))
    shapes = network.shapes()
    for field, rows in LEAST_ROWS.items():
        maps = [layer.output for layer in network.layers if shapes[layer.output][0] >= rows]
        if not (given[field] or maps):
            raise UsageError(f"{backbone.name} has no map of {rows} rows", "Give --patch-layer and --mask-layer.")
        given[field] = given[field] or maps[-1]
    try:
        spec = BackboneSpec(sha256=sha256_of(backbone), **given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"{fault['loc'][0]} is {fault['input']}", f"{fault['msg']}.") from error
    # Now, rather than after the minutes that the head takes.
    source = read_backbone(backbone, spec)
    picture = sample_picture(source)[..., :: -1 if spec.rgb else 1]
    check_against_source(source, backbone, (), (picture - spec.mean) / spec.deviation)
    return spec


def fit_own(
    backbone: Path,
    spec: BackboneSpec,
    folder: Path,
    real_masks: Path | None,
    sunglasses: Path | None,
    assets: Path | None,
    say: Callable[[str], None],
) -> Recipe:
    photos = list_photos(folder)
    _require_enough({photo.person for photo in photos}, f"{folder} holds photos of")
    yunet = fetch(SOURCES["detector"], assets)
    detector = Detector(Bundle("", {name: part.content for name, part in detector_parts(yunet).items()}))
    portraits = _read(detector, photos, say)
    people = {portrait.person for portrait in portraits}
    _require_enough(people, f"In {folder}, a face was found for")
    in_masks = _read_wearers(detector, real_masks, "masks", say)
    in_sunglasses = _read_wearers(detector, sunglasses, "sunglasses", say)
    say(f"Fitting on {len(portraits):,} photos of {len(people):,} people, and {len(in_masks):,} real masks")
    portraits += [replace(one, group="sunglasses", held_out=False, accessory="sunglasses") for one in in_sunglasses]
    return fit_recipe(yunet, backbone, spec, {}, portraits, in_masks)


def _read_wearers(detector: Detector, folder: Path | None, worn: str, say: Callable[[str], None]) -> list[Portrait]:
    if folder is None:
        return []
    if portraits := _read(detector, [LabelledPhoto(file.stem, file) for file in list_files(folder).photos], say):
        return portraits
    raise UserError(f"No face was found in {folder}", f"Give a folder of photos of people in {worn}.")


def _read(detector: Detector, photos: Sequence[LabelledPhoto], say: Callable[[str], None]) -> list[Portrait]:
    readable = []
    for photo in photos:
        try:
            read_photo(photo.file)
            readable.append((photo.person, photo.file))
        except BadPhoto as problem:
            say(f"Skipped {photo.file}: {problem}")
    return read_portraits(detector, "own", readable)


def _require_enough(people: set[str], finding: str) -> None:
    if len(people) < FEWEST_PEOPLE:
        raise UserError(
            f"{finding} {len(people)} people, too few to set thresholds that keep strangers out",
            f"Give at least {FEWEST_PEOPLE}, and better 1,000 or more. They need not be the door's members.",
        )
