"""`doctor`."""

import json
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli import options as opt
from mgface_edge.cli.daemon import Broker, Source, overrides
from mgface_edge.home import find_home

app = typer.Typer()


@app.command()
def doctor(
    config: opt.ConfigFile = None,
    source: Source = None,
    broker: Broker = None,
    test_unlock: Annotated[bool, typer.Option("--test-unlock", help="Also open the door once, for real.")] = False,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a support bundle, with no faces, names or secrets.")
    ] = None,
    as_json: opt.AsJson = False,
) -> None:
    """Check the camera, models, broker, lock and board, and say how to mend each. Exits 1 on a fault.

    Example: mgface-edge doctor --bundle support.json
    """
    from mgface_edge.config import load_config
    from mgface_edge.doctor.examination import Examination
    from mgface_edge.doctor.support import write_support_bundle
    from mgface_edge.doctor.unlock import try_unlock

    home, settings = find_home(), load_config(config, overrides(source, broker))
    examination, findings = Examination(home, settings), []
    for finding in chain(examination.findings(), try_unlock(home) if test_unlock else ()):
        findings.append(finding)
        if not as_json:
            print(f"{'ok' if finding.status == 'ok' else finding.status.upper():8}{finding.check:13}{finding.text}")
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    if bundle:
        write_support_bundle(bundle, home, settings, findings, examination.health)
        typer.echo(f"Wrote {bundle}. It is plain text, so you can read it before you send it.", err=True)
    if any(finding.status == "fault" for finding in findings):
        raise typer.Exit(1)
