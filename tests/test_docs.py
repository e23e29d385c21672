"""The docs keep up with the product."""

import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer.main

from mgface_edge.cli.main import app
from mgface_edge.config import load_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def walk(command, name="mgface-edge"):
    yield name, command
    for word, below in getattr(command, "commands", {}).items():
        yield from walk(below, f"{name} {word}")


COMMANDS = {name: command for name, command in walk(typer.main.get_command(app)) if not command.hidden}


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_is_in_the_docs(name):
    assert COMMANDS[name].help
    assert [option.name for option in COMMANDS[name].params if not getattr(option, "help", None)] == []
    group, _, word = name.rpartition(" ")
    in_full, in_its_groups_table = rf"{name}(?![\w-])", rf"(?s){group} ….*`{word}[ `]"
    short = rf"`{name.removeprefix('mgface-edge ')}[ `]" if " " in group else in_full
    assert any(re.search(form, page.read_text()) for page in PAGES for form in (in_full, in_its_groups_table, short))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_commands_and_configs_are_real(page, tmp_path):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    for line in re.findall(r"\bmgface-edge [a-z][^|>\n]*", "".join(blocks(page, "sh|bash|console"))):
        words = shlex.split(line.rstrip("\\"), comments=True)
        name = max((name for name in COMMANDS if name.split() == words[: len(name.split())]), key=len)
        known = {flag for option in COMMANDS[name].params for flag in (*option.opts, *option.secondary_opts)}
        assert name != "mgface-edge", line
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= {*known, "--help"}, line
    for block in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(block)
        load_config(tmp_path / "example.toml")


@pytest.mark.parametrize("example", sorted((ROOT / "configs").glob("*.toml")), ids=lambda path: path.name)
def test_an_example_config_loads_and_keeps_liveness_on(example):
    assert load_config(example).liveness.enabled


def test_the_config_reference_is_current():
    made = subprocess.run([sys.executable, ROOT / "docs/config_reference.py"], capture_output=True, text=True)
    assert made.stdout == (ROOT / "docs/reference/config.md").read_text(), f"run `make docs`\n{made.stderr}"


def test_every_test_that_the_list_of_faults_names_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "tests/README.md").read_text()))
    written = re.findall(r"^def (test_\w+)", "".join(map(Path.read_text, ROOT.glob("tests/**/*.py"))), re.MULTILINE)
    assert named and named - set(written) == set()


def test_the_help_lists_every_command_under_a_task_with_its_whole_summary(cli):
    listed = " ".join(cli("--help").stdout.split())
    for name, command in COMMANDS.items():
        if name.count(" ") == 1:
            assert f"{name.split()[1]} {command.get_short_help_str(1000)}" in listed
    assert cli("--version").stdout == f"mgface-edge {version('mgface-edge')}\n"
