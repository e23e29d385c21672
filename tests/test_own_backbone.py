"""`fit`, and `convert` with a backbone or a recipe of one's own."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from mgface_convert.backbone_network import read_backbone, with_heads
from mgface_convert.quantise import measure_ranges
from mgface_convert.recipe import Recipe
from mgface_convert.training.own_backbone import FEWEST_PEOPLE, describe
from mgface_edge.domain import unit
from mgface_edge.face.bundle import Bundle, Limits
from mgface_edge.face.drawn_mask import views_of
from mgface_edge.face.encoder import Encoder
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.store import Store
from support.cameras import standing, swaying, write_video
from support.onnx_models import iresnet18, run_with_onnx_runtime, small_backbone
from support.people import EILEEN, GRACE, mirrored, save
from support.refusals import refusal


@pytest.fixture
def backbone(tmp_path):
    return small_backbone(tmp_path / "small.onnx")


@pytest.fixture
def fit(cli, assets, tmp_path):
    def run(folder, backbone, *options, expect=0):
        arguments = ("--backbone", backbone, "--out", tmp_path / "recipe", "--assets", assets, *options)
        return cli("fit", folder, *arguments, expect=expect)

    return run


def test_an_iresnet_of_arcfaces_shape_converts_to_what_onnx_runtime_gives(cli, assets, bundle, portraits, tmp_path):
    path = iresnet18(tmp_path / "iresnet.onnx")
    given = {"size_px": None, "patch_layer": "bn2", "mask_layer": None, "reranker": "projection"}
    spec = describe(path, rgb=True, mean=127.5, deviation=127.5, **given)
    source = read_backbone(path, spec)
    rows, _, channels = source.shapes()[spec.mask_layer]
    recipe = Recipe(spec, {}, {"weights": np.full((3, rows, 1, channels), 1e-3), "bias": np.zeros(3)}, {}, {})
    crops = [PhotoAnalyzer(bundle).subject_of_photo(photo.read_bytes()).crop for photo in portraits.values()]
    ranges = measure_ranges(with_heads(source, recipe), [view for crop in crops for view in views_of(crop)])
    replace(recipe, ranges=ranges).save(tmp_path / "recipe")

    cli("convert", "--assets", assets, "--backbone", path, "--recipe", tmp_path / "recipe")

    encoder = Encoder(Bundle.open(cli.home))
    ours = np.array([encoder.encode(crop).embedding for crop in crops])
    theirs = unit(np.concatenate([run_with_onnx_runtime(path, crop[..., ::-1] / 127.5 - 1) for crop in crops]))
    cosines = ours @ theirs.T
    assert cosines.diagonal().min() > 0.99 > 0.95 > cosines[0, 1]


def test_an_uncalibrated_bundle_ranks_a_member_first_and_opens_no_door(cli, home, assets, broker, portraits, tmp_path):
    cli("enroll", portraits[GRACE], "--name", GRACE)
    replace(Recipe.load("tuned"), scoring={}).save(tmp_path / "recipe")
    cli("convert", "--assets", assets, "--recipe", tmp_path / "recipe")
    video = write_video(tmp_path / "member.avi", swaying(standing(portraits[GRACE]), 20))
    heard = broker.listen()

    (line,) = cli.json_lines("identify", portraits[GRACE])
    cli("run", "--source", video, "--broker", broker.url, env={"MGFACE_LIVENESS__ENABLED": "false"})

    assert (line["candidates"][0]["name"], line["match"], line["reason"]) == (GRACE, None, "uncalibrated")
    assert [(one.json["granted"], one.json["reason"]) for one in heard.settle().on("decision")] == [
        (False, "uncalibrated")
    ]
    assert heard.on("unlock") == []
    assert "no thresholds" in refusal("evaluate", tmp_path, "--report", tmp_path / "report.html")


def test_a_new_bundle_knows_the_members_from_their_stored_crops(cli, home, bundle, assets, portraits, tmp_path):
    photo = save(portraits[GRACE], tmp_path / f"{GRACE}.jpg")
    cli("enroll", photo)
    photo.unlink()
    recipe = Recipe.load("tuned")
    replace(recipe, spec=recipe.spec.model_copy(update={"rgb": False})).save(tmp_path / "recipe")
    cli("convert", "--assets", assets, "--recipe", tmp_path / "recipe")
    new_id = Bundle.open(home).model_id
    with Store(home).reading() as gallery:
        assert new_id != bundle.model_id and len(gallery.photos_lacking(new_id)) == 1

    lines = cli.json_lines("identify", save(mirrored(portraits[GRACE]), tmp_path / "again.jpg"), portraits[EILEEN])

    assert [line["match"] for line in lines] == [GRACE, None]
    with Store(home).reading() as gallery:
        assert not gallery.photos_lacking(new_id)


def test_a_backbone_without_its_recipe_leaves_the_models_in_use(cli, home, bundle, assets, backbone):
    assert "mgface-edge fit" in cli("convert", "--assets", assets, "--backbone", backbone, expect=2).stderr
    assert Bundle.open(home).model_id == bundle.model_id


def test_fit_names_what_is_wrong_before_it_starts(backbone, assets, portraits, tmp_path):
    faces = save(portraits[GRACE], tmp_path / "faces" / f"{GRACE}.jpg").parent

    def error(model, *options, expect=1):
        arguments = ("--backbone", model, "--out", tmp_path / "recipe", "--assets", assets, *options)
        return refusal("fit", faces, *arguments, expect=expect)

    assert "The operator Elu" in error(small_backbone(tmp_path / "elu.onnx", "Elu"))
    assert "can't be read as ONNX" in error(portraits[GRACE])
    assert "no tensor named 'conv5'" in error(backbone, "--patch-layer", "conv5")
    assert "56 pixels, not 112" in error(backbone, "--size", 112, expect=2)
    assert "greater than 0" in error(backbone, "--deviation", 0, expect=2)
    assert f"Give at least {FEWEST_PEOPLE}" in error(backbone)
    assert not (tmp_path / "recipe").exists()


def test_people_without_a_face_do_not_count_towards_enough(fit, backbone, tmp_path):
    (faces := tmp_path / "faces").mkdir()
    for number in range(FEWEST_PEOPLE):
        cv2.imwrite(str(faces / f"blank {number}.png"), np.zeros((8, 8, 3), np.uint8))
    (faces / "blank 0.png").write_text("not a photo")
    stderr = fit(faces, backbone, expect=1).stderr
    assert "Skipped" in stderr and "a face was found for 0 people" in stderr


def test_a_fitted_backbone_that_knows_nothing_of_faces_keeps_strangers_out(
    cli, fit, assets, backbone, shared, tmp_path
):
    people = sorted((shared / "data/lfw_train").iterdir())
    for name, chosen in (("fitting", people[: FEWEST_PEOPLE + 10]), ("others", people[-100:])):
        (tmp_path / name).mkdir()
        for person in chosen:
            (tmp_path / name / person.name).symlink_to(person)

    fit(tmp_path / "fitting", backbone)
    cli("convert", "--assets", assets, "--backbone", backbone, "--recipe", tmp_path / "recipe")
    figures = cli.json("evaluate", tmp_path / "others", "--report", tmp_path / "report.html")

    assert figures["model_id"] == Recipe.load(tmp_path / "recipe").model_id
    assert figures["enrolled"] > 50
    limits = Bundle.open(cli.home).limits
    assert Limits().same_face + 0.1 < limits.other_face < limits.same_face  # its strangers look alike to it
    for kind in ("bare", "masked"):
        assert figures[kind]["mask_head"]["percent"] > 80
        assert figures[kind]["door"]["strangers_admitted"]["low"] <= 0.1
