"""Builds for accelerators, delegates that fail, and the older runtime. Vela is real; the delegates are fakes."""

import itertools
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from mgface_convert.targets import _builtin_operators
from mgface_edge.face.align import align
from mgface_edge.face.backbone import choose_backbone
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.encoder import Encoder
from mgface_edge.face.runtime import Model, tflite
from mgface_edge.face.settings import AcceleratorSettings
from mgface_edge.people.enrolment.photos import read_photo
from support.cameras import PiScene
from support.command import Cli

# TFLite's plugin interface. A delegate that prepares nothing leaves every operator to the runtime's own kernels.
DELEGATE = """
#include <signal.h>
static int prepare(void *context, void *delegate) { %s; }
static struct { void *data; int (*prepare)(void *, void *); void *rest[16]; } delegate = {0, prepare};
void *tflite_plugin_create_delegate(char **keys, char **values, long count, void *report) { return %s; }
void tflite_plugin_destroy_delegate(void *delegate) {}
"""
BEHAVIOURS = {
    "works": ("return 0", "&delegate"),
    "no device": ("return 0", "0"),
    "refuses": ("return 1", "&delegate"),
    "segfaults": ("return raise(SIGSEGV)", "&delegate"),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory, assets):
    cli = Cli(tmp_path_factory.mktemp("targets") / "home")
    output = cli("convert", "--assets", assets, "--target", "float", "--target", "ethos-u65-256").stdout
    return cli.home, Bundle.open(cli.home), output


def library(folder, behaviour):
    file = folder / "libfake.so"
    source = DELEGATE % BEHAVIOURS[behaviour]
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", file], input=source, text=True, check=True)
    return file


def test_vela_maps_all_of_a_backbone_that_has_no_float_in_it(built):
    _, bundle, output = built
    assert "(100%)" in output and _builtin_operators(bundle.files["backbone_ethos_u"]) == 0
    tensors = tflite.Interpreter(model_content=bundle.files["backbone_npu"]).get_tensor_details()
    assert {tensor["dtype"] for tensor in tensors} == {np.int8, np.int32}


def test_every_build_sees_one_face_under_one_model_id(built, bundle, portraits):
    assert built[1].model_id == bundle.model_id
    for photo, build in itertools.product(map(read_photo, portraits.values()), ("backbone_float", "backbone_npu")):
        crop = align(photo, main_face(Detector(bundle).find_in_photo(photo), photo))
        usual, other = Encoder(bundle).encode(crop), Encoder(bundle, Model(built[1].files[build])).encode(crop)
        assert usual.embedding @ other.embedding > 0.97 and usual.masked == other.masked


@pytest.mark.parametrize(("seconds", "faster"), [((1, 2), "int8"), ((2, 1), "float")])
def test_the_faster_of_int8_and_float_is_used(built, seconds, faster):
    ticks = itertools.accumulate([seconds[0]] * 8 + [seconds[1]] * 8)
    assert choose_backbone(built[1], AcceleratorSettings(), lambda: next(ticks)).name == faster


def test_a_delegate_that_agrees_with_the_cpu_is_used(built, tmp_path):
    chosen = choose_backbone(built[1], AcceleratorSettings(delegate="vx", library_file=library(tmp_path, "works")))
    assert (chosen.name, chosen.trouble) == ("vx", None)
    assert Encoder(built[1], chosen.model).encode(np.zeros((112, 112, 3), np.uint8)).embedding.shape == (128,)


@pytest.mark.parametrize("behaviour", ["no device", "refuses", None])
def test_a_delegate_that_cannot_start_leaves_the_work_to_the_cpu(built, tmp_path, behaviour):
    file = library(tmp_path, behaviour) if behaviour else tmp_path / "missing.so"
    chosen = choose_backbone(built[1], AcceleratorSettings(delegate="teflon", library_file=file))
    assert chosen.name in ("int8", "float") and "failed" in str(chosen.trouble)


def test_wrong_results_or_a_missing_build_leave_the_work_to_the_cpu(built, tmp_path):
    settings, plain = AcceleratorSettings(delegate="edgetpu", library_file=library(tmp_path, "works")), built[1]
    assert "--target edgetpu" in str(choose_backbone(plain, settings).trouble)
    damaged, middle = bytearray(plain.files["backbone_npu"]), len(plain.files["backbone_npu"]) // 4
    damaged[middle : middle + 3_000_000] = bytes(3_000_000)  # within the last dense layer's weights
    wrong = replace(plain, files=plain.files | {"backbone_edgetpu": bytes(damaged)})
    assert "wrong results" in str(choose_backbone(wrong, settings).trouble)


def test_a_delegate_that_segfaults_leaves_a_working_door_that_says_so(cli, built, broker, listener, tmp_path):
    shutil.copytree(built[0] / "models", cli.home / "models")
    env = PiScene(tmp_path).env | {"MGFACE_ACCELERATOR__DELEGATE": "vx", "MGFACE_MQTT__BROKER": broker.url}
    env["MGFACE_ACCELERATOR__LIBRARY_FILE"] = library(tmp_path, "segfaults")
    cli.start("run", env=env).wait_output("crashed")
    health = listener.wait("health")[0].json
    assert "accelerator_failed" in health["faults"] and health["backbone"] in ("int8", "float")


def test_the_edge_tpu_compiler_is_called_where_it_is_installed(cli, home, built, assets, tmp_path):
    convert, env = ("convert", "--assets", assets, "--target", "edgetpu"), {"PATH": tmp_path}
    assert "x86-64 only" in cli(*convert, env=env, expect=1).stderr
    (compiled,) = built[0].glob("models/backbone_ethos_u-*")  # stands in: one custom operator, as the real one gives
    compiler = tmp_path / "edgetpu_compiler"
    compiler.write_text(f'#!/bin/sh\n[ -s "$3" ] && /bin/cp "{compiled}" "$2/${{3%.tflite}}_edgetpu.tflite"\n')
    compiler.chmod(0o755)
    assert "edgetpu: " in cli(*convert, env=env).stdout
    assert Bundle.open(home).files["backbone_edgetpu"] == compiled.read_bytes()


def test_an_unknown_target_is_bad_usage(cli):
    assert "ethos-u65-256" in cli("convert", "--target", "gpu", expect=2).stderr


def test_tflite_runtime_on_numpy_1_knows_those_whom_litert_enrolled(cli, home, portraits, older_libraries, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ai_edge_litert'] = None")
    env = {"PYTHONPATH": f"{tmp_path}:{older_libraries}"}
    versions = "import numpy; from mgface_edge.face.runtime import RUNTIME; print(RUNTIME, numpy.__version__)"
    assert subprocess.check_output([sys.executable, "-c", versions], env=env).startswith(b"tflite_runtime 1.")
    cli("enroll", portraits["Grace Hopper"])
    cli("enroll", portraits["Eileen Collins"], env=env)
    new, old = (cli.json_lines("identify", *portraits.values(), env=each) for each in ({}, env))
    assert [line["match"] for line in old] == [line["match"] for line in new] and all(line["match"] for line in old)
    assert [line["score"] for line in old] == pytest.approx([line["score"] for line in new], abs=0.02)
