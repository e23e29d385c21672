"""`spoof-test`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli import options as opt
from mgface_edge.cli.table import print_table
from mgface_edge.errors import UsageError
from mgface_edge.home import find_home

app = typer.Typer()


@app.command()
def spoof_test(
    folder: Annotated[Path, typer.Argument(help="A folder of videos for each kind: live, print, phone and so on.")],
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Measure anti-spoofing on your own recordings: attacks accepted (APCER) and live people refused (BPCER).

    Each video starts with 2 s of the empty doorway. Kinds named live or *_live are real people, and the rest are
    attacks. Every face counts as a member, so nobody need be enrolled. The door itself is not touched.

    Example: mgface-edge spoof-test recordings/
    """
    from rich.console import Console
    from rich.progress import track

    from mgface_edge.config import load_config
    from mgface_edge.face.bundle import Bundle
    from mgface_edge.face.spoof_test import Presentation, pictures_of, present, recordings_in, summarise
    from mgface_edge.people.person import printable

    if not (kinds := recordings_in(folder)):
        raise UsageError(f"{folder} has no folders of videos", "Lay them out as live/1.mp4, print/1.mp4 and so on.")
    bundle, intent, console = Bundle.open(find_home()), load_config(config).intent, Console(stderr=True)
    paths = [path for paths in kinds.values() for path in paths]
    results: dict[Path, Presentation] = {
        path: present(bundle, intent, pictures_of(path))
        for path in track(paths, "Playing", console=console, transient=True, disable=not console.is_terminal)
    }
    rows = [summarise(kind, {path: results[path] for path in paths}) for kind, paths in kinds.items()]
    if as_json:
        print(json.dumps(rows))
        return
    shown = [
        {
            "kind": printable(row["kind"]),
            "metric": row["metric"],
            "errors": f"{row['errors']} of {row['presentations']}",
            "percent_(95%_interval)": "{} ({} to {})".format(row["percent"], *row["interval"]),
            "prompted": str(row["prompted"]),
            "median_ms": row["median_ms"],
            "outcomes": [f"{count} {reason}" for reason, count in row["outcomes"].items()],
        }
        for row in rows
    ]
    print_table(shown, list(shown[0]))
    for row in rows:
        for path in row["wrong"]:
            print(f"{'Refused' if row['metric'] == 'BPCER' else 'ACCEPTED'}: {printable(path)}")
