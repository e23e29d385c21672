"""`convert` and `bench`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli import options as opt
from mgface_edge.errors import needing_extra
from mgface_edge.home import find_home

app = typer.Typer()

Assets = Annotated[
    Path | None,
    typer.Option(envvar="MGFACE_ASSETS", metavar="DIR", help="Take the source models from here, not their publishers."),
]


@app.command()
def convert(
    assets: Assets = None,
    recipe: Annotated[
        str, typer.Option(help="tuned; frozen; paper (frozen, with the paper's formula); or a folder that `fit` wrote.")
    ] = "tuned",
    backbone: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An ONNX face model of your own, in place of SFace.")
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(help="Add a build: float (32-bit ARM), npu (VX, Teflon), edgetpu, or one such as ethos-u65-256."),
    ] = None,
) -> None:
    """Build the int8 models that the door runs, and check them against their sources.

    Example: mgface-edge convert --assets ~/Downloads/models
    """
    with needing_extra("convert"):
        from mgface_convert import build

    home = find_home()
    converted = build.convert(home, assets, recipe, backbone, targets=target or ())
    for note in converted.notes:
        print(note)
    print(f"Model {converted.bundle.model_id} is ready in {home / 'models'}")
    if converted.no_liveness:
        print(f"It has no liveness models, so `run` will refuse it: {converted.no_liveness}", file=sys.stderr)


@app.command()
def bench(
    people: Annotated[int, typer.Option(min=1, max=100_000, help="The size of the made-up gallery.")] = 1000,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Time each stage of a 640x480 frame on this board, on one core. It needs no camera and no photos.

    Example: mgface-edge bench --people 200
    """
    from mgface_edge.app.bench import time_stages
    from mgface_edge.config import load_config
    from mgface_edge.face.bundle import Bundle

    timings = time_stages(Bundle.open(find_home()), people, load_config(config).matching)
    if as_json:
        print(json.dumps([asdict(timing) for timing in timings]))
        return
    print(f"{'Milliseconds':24}{'median':>9}{'worst':>9}")
    for timing in timings:
        print(f"{timing.stage:24}{timing.median_ms:9.2f}{timing.worst_ms:9.2f}")
