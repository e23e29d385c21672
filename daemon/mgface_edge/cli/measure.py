"""`evaluate`, `fit` and `fit-fusion`."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli import options as opt
from mgface_edge.cli.models import Assets
from mgface_edge.errors import UsageError, needing_extra
from mgface_edge.files import cannot_write
from mgface_edge.home import find_home
from mgface_edge.people.person import printable

app = typer.Typer()

People = Annotated[Path, typer.Argument(help="A folder of bare photos, or a Name.jpg, for each person.")]
Labelled = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Also fuse estimated attributes, fitted on photos named AGE_GENDER_GROUP_*."),
]


@app.command()
def evaluate(
    folder: People,
    masked: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The same people in masks. Default: masks are drawn.")
    ] = None,
    report: Annotated[
        Path, typer.Option(metavar="FILE", help="The HTML report. The JSON is written beside it.")
    ] = Path("evaluation.html"),
    firec: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also try FIREC's fusions, trained on these other people.")
    ] = None,
    attributes: Labelled = None,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Measure how many members get in and how many strangers do, on a folder of people. The gallery is not touched.

    Example: mgface-edge evaluate staff-photos/ --report staff.html
    """
    from rich.console import Console

    from mgface_edge.config import load_config
    from mgface_edge.face.bundle import Bundle

    with needing_extra("fit"):
        from mgface_convert.evaluation import table
        from mgface_convert.evaluation.evaluate import evaluate_folder
        from mgface_convert.evaluation.report import write_report

    if report.suffix.lower() not in (".html", ".htm") or not os.access(report.parent, os.W_OK):
        raise UsageError(f"The report can't go to {report}", "Give --report a .html file in a folder of your own.")
    if attributes and not firec:
        raise UsageError("Attributes are only ever part of a fusion", "Give --firec a folder of people to train on.")
    settings = load_config(config).matching
    evaluation = evaluate_folder(Bundle.open(find_home()), folder, masked, settings, firec, attributes)
    write_report(evaluation, report)
    if as_json:
        print(json.dumps(evaluation.to_json()))
        return
    print(table.summary(evaluation), end="\n\n")
    Console().print(table.for_terminal(evaluation))
    if evaluation.firec:
        Console().print("", *table.firec_for_terminal(evaluation.firec))
    print(f"\nLook-alike pairs: {len(evaluation.look_alikes)}. Photos to retake: {len(evaluation.retakes)}.")
    print(printable(f"Wrote {report} and {report.with_suffix('.json')}"))


@app.command()
def fit(
    folder: People,
    backbone: Annotated[Path, typer.Option(metavar="FILE", help="An ONNX face model.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the recipe.")],
    mean: Annotated[
        float, typer.Option(help="The model takes (pixel - mean) / deviation, of pixels 0 to 255.")
    ] = 127.5,
    deviation: Annotated[float, typer.Option(help="See --mean.")] = 127.5,
    rgb: Annotated[bool, typer.Option("--rgb/--bgr", help="The order of the model's colours.")] = True,
    size: Annotated[int | None, typer.Option(help="The side of its input. Default: the model's own, else 112.")] = None,
    patch_layer: Annotated[
        str | None, typer.Option(help="The tensor that re-ranks masked faces. Default: the last map of 3 rows or more.")
    ] = None,
    mask_layer: Annotated[
        str | None, typer.Option(help="The tensor that the mask head reads. Default: the last map of 8 rows or more.")
    ] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Re-rank by the paper's formula, not a projection.")] = False,
    real_masks: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Photos of anybody in real masks, for a better mask head.")
    ] = None,
    sunglasses: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Photos of anybody in real sunglasses, so that it finds them.")
    ] = None,
    assets: Assets = None,
) -> None:
    """Fit the mask head, the re-ranker and the thresholds for a face model of your own.

    Example: mgface-edge fit faces/ --backbone arcface.onnx --out arcface-recipe
    """
    with needing_extra("fit"):
        from mgface_convert.training.own_backbone import describe, fit_own

    def say(text: str) -> None:
        typer.echo(printable(text), err=True)

    if out.is_file() or not os.access(out if out.exists() else out.parent, os.W_OK):
        raise UsageError(f"The recipe can't go to {out}", "Give --out a folder of your own.")
    layers = {"patch_layer": patch_layer, "mask_layer": mask_layer, "reranker": "paper" if paper else "projection"}
    spec = describe(backbone, size_px=size, rgb=rgb, mean=mean, deviation=deviation, **layers)
    say(f"Patches come from {spec.patch_layer}, and the mask head reads {spec.mask_layer}")
    recipe = fit_own(backbone, spec, folder, real_masks, sunglasses, assets, say)
    try:
        recipe.save(out)
    except OSError as error:
        raise cannot_write(out, error) from error
    convert = shlex.join(["mgface-edge", "convert", "--backbone", str(backbone), "--recipe", str(out.absolute())])
    print(printable(f"Wrote the recipe. To use it: {convert}"))
    print("Then check its stranger rate on other people, with `mgface-edge evaluate`.")


@app.command()
def fit_fusion(
    folder: People,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the fusion.")],
    attributes: Labelled = None,
) -> None:
    """Train FIREC's stacked auto-encoder for `shortlist --fusion`. The door never uses it.

    Example: mgface-edge fit-fusion faces/ --out fusion.npz
    """
    from mgface_edge.face.bundle import Bundle

    with needing_extra("fit"):
        from mgface_convert.training import fusion_fit

    if out.is_dir() or not os.access(out.parent, os.W_OK):
        raise UsageError(f"The fusion can't go to {out}", "Give --out a file in a folder of your own.")
    bundle = Bundle.open(find_home())
    fusion_fit.fit_fusion(bundle, fusion_fit.read_training(bundle, folder, attributes)).save(out)
    print(printable(f"Wrote {out}. To use it: {shlex.join(['mgface-edge', 'shortlist', '--fusion', str(out)])} PHOTO"))
