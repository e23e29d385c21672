"""`convert`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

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
) -> None:
    """Build the int8 models that the door runs, and check them against their sources.

    Example: mgface-edge convert --assets ~/Downloads/models
    """
    with needing_extra("convert"):
        from mgface_convert import build

    home = find_home()
    converted = build.convert(home, assets, recipe, backbone)
    print(f"Model {converted.bundle.model_id} is ready in {home / 'models'}")
    if converted.no_liveness:
        print(f"It has no liveness models, so `run` will refuse it: {converted.no_liveness}", file=sys.stderr)
