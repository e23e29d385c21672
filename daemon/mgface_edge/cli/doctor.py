"""`doctor`."""

import json
from dataclasses import asdict, replace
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
    """Check the camera, models, rules, broker, lock, readers and board, and say how to fix each. Exits 1 on a fault.

    Example: mgface-edge doctor --bundle support.json
    """
    from mgface_edge.admin.context import Admin
    from mgface_edge.config import load_config
    from mgface_edge.doctor.report import new_context, run_checks
    from mgface_edge.doctor.support_bundle import write_support_bundle

    home, settings = find_home(), load_config(config, overrides(source, broker))
    context, findings = new_context(replace(Admin.local(home), config=lambda: settings)), []
    for finding in run_checks(context, test_unlock=test_unlock):
        findings.append(finding)
        if not as_json:
            print(f"{'ok' if finding.status == 'ok' else finding.status.upper():8}{finding.check:12} {finding.text}")
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    if bundle:
        write_support_bundle(bundle, home, settings, findings, context.health)
        typer.echo(f"Wrote {bundle}. It is plain text, so you can read it before you send it.", err=True)
    if any(finding.status == "fault" for finding in findings):
        raise typer.Exit(1)
