"""`convert`: from the source models to a bundle that can be trusted."""

import functools
import hashlib
import http.server
import io
import json
import shutil
import subprocess
import sys
import threading
from dataclasses import astuple, replace

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from mgface_convert.build import trial_bundle
from mgface_convert.recipe import SHIPPED, Recipe
from mgface_convert.sources import SOURCES, download
from mgface_edge.errors import UserError
from mgface_edge.face.align import align
from mgface_edge.face.bundle import Limits
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.encoder import Encoder
from mgface_edge.people.enrolment.photos import read_photo
from support.people import EILEEN, GRACE


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def publisher(assets):
    """The detector's source, served on loopback."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=assets)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield replace(SOURCES["detector"], publisher=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_the_manifest_vouches_for_every_file(converted_home):
    folder = converted_home / "models"
    files = json.loads((folder / "manifest.json").read_text())["files"]
    assert {entry["file"] for entry in files.values()} == set(contents(folder)) - {"manifest.json"}
    for entry in files.values():
        assert entry["sha256"] == hashlib.sha256((folder / entry["file"]).read_bytes()).hexdigest()
        assert entry["source"] and entry["licence"] in ("Apache-2.0", "MIT")
        assert "BGR" in entry["preprocessing"] if entry["file"].endswith(".tflite") else "preprocessing" not in entry


def test_the_backbone_is_int8_and_runs_as_one_xnnpack_partition(bundle):
    interpreter = Interpreter(model_content=bundle.files["backbone"])
    interpreter.allocate_tensors()
    operators = interpreter._get_ops_details()
    types = {tensor["index"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
    _first, _narrow, *pointwise = [op for op in operators if op["op_name"] == "CONV_2D"]
    assert {types[index] for op in pointwise for index in op["inputs"][:2]} == {np.int8}
    assert sum(op["op_name"] == "QUANTIZE" for op in operators) <= len(pointwise)
    (partition,) = [op for op in operators if op["op_name"] == "DELEGATE"]
    assert set(partition["outputs"]) == {output["index"] for output in interpreter.get_output_details()}


def test_int8_and_float_give_one_embedding_under_one_model_id(assets, bundle, portraits):
    exact = trial_bundle(
        *(assets / SOURCES[name].file for name in ("detector", "backbone")), Recipe.load("tuned"), False
    )
    assert exact.model_id == bundle.model_id
    for photo in map(read_photo, portraits.values()):
        crop = align(photo, main_face(Detector(bundle).find_in_photo(photo), photo))
        assert Encoder(exact).encode(crop).embedding @ Encoder(bundle).encode(crop).embedding > 0.985


@pytest.mark.parametrize("recipe", ["frozen", "paper"])
def test_another_recipe_replaces_the_bundle_and_still_knows_the_enrolled(cli, home, assets, bundle, portraits, recipe):
    cli("enroll", shutil.copy(portraits[GRACE], home.parent / "Grace.jpg"))
    assert bundle.model_id not in cli("convert", "--assets", assets, "--recipe", recipe).stdout
    assert len(list((home / "models").glob("backbone*"))) == 1
    assert [line["match"] for line in cli.json_lines("identify", portraits[GRACE], portraits[EILEEN])] == [
        "Grace",
        None,
    ]


def test_a_photo_in_sunglasses_that_older_models_enrolled_stops_matching(
    cli, home, assets, converted_home, shared, tmp_path
):
    photo = shared / "data/lfw_test/Michelangelo_Antonioni/Michelangelo_Antonioni_0001.jpg"
    assert "sunglasses" in str(cli("enroll", photo, "--name", "Shades", expect=1))
    recipe = Recipe.load("tuned")
    blind = recipe.head | {"bias": recipe.head["bias"] - [0, 100, 0]}
    replace(recipe, head=blind).save(tmp_path / "older")
    cli("convert", "--assets", assets, "--recipe", tmp_path / "older")
    cli("enroll", photo, "--name", "Shades")
    assert [line["match"] for line in cli.json_lines("identify", photo)] == ["Shades"]

    shutil.copytree(converted_home / "models", home / "models", dirs_exist_ok=True)

    assert [line["match"] for line in cli.json_lines("identify", photo)] == [None]
    assert "Shades" in cli("people", "list", "--status", "retake").stdout


def test_a_recipe_from_before_limits_were_fitted_has_sfaces(bundle):
    fitted = Recipe.load("tuned").scoring
    np.savez(older := io.BytesIO(), **{name: values for name, values in fitted.items() if values.ndim})
    assert replace(bundle, files={"scoring": older.getvalue()}).limits == Limits(0.45, 0.35, 0.02, 0.08, 0)
    assert astuple(bundle.limits)[:4] == pytest.approx(astuple(Limits())[:4], rel=0.05) and bundle.limits != Limits()


@pytest.mark.parametrize(("damage", "cause"), [("missing", "is not in"), ("cut", "is corrupt")])
def test_a_bad_source_is_named_and_the_working_bundle_stays(cli, home, assets, tmp_path, damage, cause):
    before, folder = contents(home / "models"), tmp_path / "assets"
    folder.mkdir()
    shutil.copy(assets / SOURCES["detector"].file, folder)
    if damage == "cut":
        (folder / SOURCES["backbone"].file).write_bytes((assets / SOURCES["backbone"].file).read_bytes()[:9999])
    message = cli("convert", "--assets", folder, expect=1).stderr
    assert cause in message and SOURCES["backbone"].url in message
    assert contents(home / "models") == before


def test_a_conversion_that_fails_its_check_replaces_nothing(cli, home, assets, tmp_path):
    before, recipe = contents(home / "models"), Recipe.load("frozen")
    replace(recipe, ranges={name: values / 20 for name, values in recipe.ranges.items()}).save(tmp_path / "wrong")
    message = cli("convert", "--assets", assets, "--recipe", tmp_path / "wrong", expect=1).stderr
    assert "does not give its source's results" in message
    assert contents(home / "models") == before


def test_a_bundle_never_loses_its_liveness_models(cli, home, shared, tmp_path):
    before = contents(home / "models")
    for name in ("detector", "backbone"):
        shutil.copy(shared / "models" / SOURCES[name].file, tmp_path)
    assert "MiniFASNetV2.onnx is not in" in cli("convert", "--assets", tmp_path, expect=1).stderr
    assert contents(home / "models") == before


def test_an_unknown_recipe_is_bad_usage(cli, assets):
    assert "frozen, paper, tuned" in cli("convert", "--assets", assets, "--recipe", "best", expect=2).stderr


@pytest.mark.parametrize("victim", ["backbone*", "scoring*", "manifest.json"])
@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_damaged_bundle_gets_one_message_with_the_remedy(cli, home, portraits, victim, damage):
    (file,) = (home / "models").glob(victim)
    file.unlink() if damage == "missing" else file.write_bytes(file.read_bytes()[:-9])
    (message,) = cli("identify", portraits[GRACE], expect=1).stderr.splitlines()
    assert "corrupt" in message and "mgface-edge convert" in message


def test_a_download_is_checked_shown_and_kept(publisher, assets, tmp_path, capsys):
    assert download(publisher, tmp_path).read_bytes() == (assets / publisher.file).read_bytes()
    assert "100%" in capsys.readouterr().err
    assert download(replace(publisher, publisher=publisher.publisher + "/gone"), tmp_path).is_file()


@pytest.mark.parametrize(("change", "cause"), [({"sha256": "0" * 64}, "SHA-256"), ({"file": "other.onnx"}, "404")])
def test_a_wrong_or_missing_download_leaves_no_file(publisher, tmp_path, change, cause):
    with pytest.raises(UserError, match=f"{cause}.*--assets"):
        download(replace(publisher, **change), tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_converting_imports_no_training_library():
    code = "import sys, mgface_convert.build; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "onnx" in loaded and not {"torch", "tensorflow", "sklearn", "scipy"} & set(loaded)


def test_the_fine_tuned_backbone_ships_in_under_5_mb():
    assert 100_000 < (SHIPPED / "tuned" / "tuning.npz").stat().st_size < 5_000_000
