"""`mgface-edge demo` and the Makefile, as a new user meets them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent


def received(output, leaf):
    return [json.loads(line.split(maxsplit=1)[1]) for line in output.splitlines() if f"mgface/demo/{leaf} " in line]


def test_a_known_face_opens_a_stranger_does_not_and_the_site_hears_nothing(
    cli, assets, empty_home, broker, listener, tmp_path
):
    config = empty_home / "config.toml"
    config.write_text(f'[mqtt]\nbroker = "{broker.url}"\n[lock]\npreset = "tasmota"\ntopic = "strike"\n')
    (scratch := tmp_path / "scratch").mkdir()
    site = {"MGFACE_CONFIG": config, "MGFACE_RULES__OBSERVE_ONLY": "true", "STATE_DIRECTORY": empty_home}

    output = cli("demo", env=site | {"MGFACE_ASSETS": assets, "TMPDIR": scratch}).stdout

    decisions = received(output, "decision")
    assert [(each.get("name"), each["reason"]) for each in decisions] == [
        ("Grace Hopper", "granted"),
        (None, "unknown"),
        ("A visitor", "granted"),
    ]
    assert [unlock["id"] for unlock in received(output, "unlock")] == [decisions[0]["id"], decisions[2]["id"]]
    assert decisions[2]["credentials"] == ["pass"]
    assert "liveness is off" in output
    assert (listener.settle().messages, list(empty_home.iterdir()), list(scratch.iterdir())) == ([], [config], [])


def test_the_camera_demo_enrols_and_recognises_its_sitter_with_liveness_on(cli, assets, shared):
    clip = sorted((shared / "data/nuaa/live").iterdir())[0]
    output = cli("demo", "--camera", "--source", clip, "--assets", assets).stdout
    assert [decision["name"] for decision in received(output, "decision")] == ["You"]
    assert len(received(output, "unlock")) == 1


def test_a_photo_that_is_of_no_use_is_named(cli, assets, tmp_path):
    assert "missing.jpg" in cli("demo", tmp_path / "missing.jpg", "--assets", assets, expect=1).stderr
    Image.new("RGB", (300, 300), "grey").save(tmp_path / "wall.jpg")
    assert "wall.jpg shows no face" in cli("demo", tmp_path / "wall.jpg", "--assets", assets, expect=1).stderr


@pytest.mark.parametrize("target", ["demo", "test"])
def test_without_a_compiler_make_names_the_line_that_installs_it(tmp_path, target):
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    command = ["make", target, "CXX=no-such-compiler", f"PYTHON={sys.executable}"]
    result = subprocess.run(command, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    assert result.returncode != 0
    assert "sudo apt install build-essential python3-dev python3-venv" in result.stderr
    assert not (tmp_path / ".venv").exists()
