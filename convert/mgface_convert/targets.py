"""Further builds of the backbone: in float, all in int8, and compiled for an accelerator."""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from mgface_convert.checks import check_int8
from mgface_convert.lowering import Ranges, lower
from mgface_convert.network import Network
from mgface_convert.quantise import quantise
from mgface_edge.errors import UsageError, UserError

ETHOS_U = ("ethos-u65-256", "ethos-u65-512", "ethos-u85-256", "ethos-u85-512", "ethos-u85-1024", "ethos-u85-2048")
TARGETS = ("float", "npu", "edgetpu", *ETHOS_U)
EDGETPU_COMPILER = "edgetpu_compiler"


@dataclass(frozen=True)
class Build:
    content: bytes
    about: dict[str, str]


def check_targets(targets: Collection[str]) -> None:
    """Before the slow work."""
    if unknown := sorted(set(targets) - set(TARGETS)):
        raise UsageError(f"There is no target {unknown[0]}", f"Name one of {', '.join(TARGETS)}.")
    ethos_u = set(targets).intersection(ETHOS_U)
    if len(ethos_u) > 1:
        raise UsageError("A bundle holds one Ethos-U build", "Name the one that the board has.")
    if ethos_u and not importlib.util.find_spec("ethosu"):
        raise UserError("Vela, which compiles for Ethos-U, is not installed", "Run: pip install '.[ethos-u]'")
    if "edgetpu" in targets and not shutil.which(EDGETPU_COMPILER):
        raise UserError(
            f"{EDGETPU_COMPILER} is not installed",
            "It exists for x86-64 only: install it there from coral.ai, convert there, and copy the models folder.",
        )


def build_targets(network: Network, ranges: Ranges, targets: Collection[str]) -> dict[str, Build]:
    """By their names in the bundle. A compiled build comes with its input, against which the daemon checks it."""
    builds = {}
    if "float" in targets:
        builds["backbone_float"] = Build(lower(network), {"precision": "float32"})
    if accelerators := set(targets) - {"float"}:
        plain = quantise(network, ranges, all_int8=True)
        check_int8(network, plain)
        about = {"precision": "all int8", "preprocessing": "NHWC int8, BGR, pixel - 128; the aligned face"}
        builds["backbone_npu"] = Build(plain, about)
        for target in sorted(accelerators - {"npu"}):
            if target == "edgetpu":
                name, content = "backbone_edgetpu", _compile([EDGETPU_COMPILER, "--out_dir", "."], plain, "edgetpu")
            else:
                vela = [sys.executable, "-m", "ethosu.vela", "--accelerator-config", target, "--output-dir", "."]
                name, content = "backbone_ethos_u", _compile(vela, plain, "vela")
            builds[name] = Build(content, about | {"compiled": _share_mapped(target, plain, content)})
    return builds


def _compile(command: Sequence[str], model: bytes, suffix: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "backbone.tflite").write_bytes(model)
        run = subprocess.run([*command, "backbone.tflite"], cwd=folder, capture_output=True, errors="replace")
        compiled = Path(folder, f"backbone_{suffix}.tflite")
        if run.returncode or not compiled.is_file():
            last_words = " ".join((run.stderr or run.stdout).split())[-300:]
            remedy = "Update the compiler, or leave out --target. The models in use were kept."
            raise UserError(f"The {suffix} compiler failed ({last_words})", remedy)
        return compiled.read_bytes()


def _share_mapped(target: str, plain: bytes, compiled: bytes) -> str:
    """A compiler folds what it maps into custom operators, and leaves the rest as it was."""
    total = _builtin_operators(plain)
    mapped = total - _builtin_operators(compiled)
    if mapped <= 0:
        raise UserError(f"The compiler left all of the backbone off the {target}", "Update it, or leave out --target.")
    return f"{target}: {mapped} of {total} operators ({mapped / total:.0%}) run on the accelerator"


def _builtin_operators(content: bytes) -> int:
    model = schema.Model.GetRootAs(content)
    graph = model.Subgraphs(0)
    codes = [model.OperatorCodes(graph.Operators(number).OpcodeIndex()) for number in range(graph.OperatorsLength())]
    return sum(code.CustomCode() is None for code in codes)
