"""`shortlist`, and the `console` commands."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli import options as opt
from mgface_edge.errors import UsageError
from mgface_edge.home import find_home
from mgface_edge.people.person import printable

app = typer.Typer()
console = typer.Typer(help="Say who may use the admin console.", no_args_is_help=True)
app.add_typer(console, name="console")

Admin = Annotated[str, typer.Argument(help="What they sign in as, and what the log calls them.")]


@app.command()
def shortlist(
    paths: Annotated[list[Path], typer.Argument(help="Photos, or folders to search.")],
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write an HTML page, with the regions drawn on the faces.")
    ] = None,
    fusion: Annotated[Path | None, typer.Option(metavar="FILE", help="Rank by a fusion from `fit-fusion`.")] = None,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """List the ten likeliest enrolled people for each photo, with probabilities and grounds. It opens nothing.

    Example: mgface-edge shortlist visitor.jpg --report visitor.html
    """
    from mgface_edge.config import load_config
    from mgface_edge.files import write_private
    from mgface_edge.people.shortlist.shortlister import shortlist_photos

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report can't go to {report}", "Give --report a .html file.")
    any_read, for_report = False, []
    for file, result in shortlist_photos(find_home(), paths, load_config(config).matching, fusion):
        any_read |= result.was_read
        in_words = f"{printable(str(file))}: {result}"
        print(json.dumps({"file": str(file), **result.to_json()}) if as_json else in_words)
        if as_json and not result.was_read:
            print(in_words, file=sys.stderr)
        if report:
            for_report.append((str(file), result))
    if not any_read:
        raise typer.Exit(1)
    if report:
        from mgface_edge.web.rendering import render

        write_private(report, render("shortlist_report", shortlists=for_report).encode())
        typer.echo(printable(f"Wrote {report}. It holds names and faces."), err=True)


@console.command()
def add_admin(name: Admin, config: opt.ConfigFile = None) -> None:
    """Add an admin, or change their password. The first one turns the console on. A pipe may give the password.

    Example: mgface-edge console add-admin maria
    """
    from mgface_edge.config import load_config
    from mgface_edge.web.admins import check_name, set_admin
    from mgface_edge.web.listener import url_of

    name, settings = check_name(name), load_config(config).console
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.buffer.readline(4096).decode(errors="surrogateescape").rstrip("\r\n")
    set_admin(find_home(), name, password)
    url = url_of(str(settings.address), settings.port, bool(settings.cert_file))
    print(f"While the daemon runs, {name} can sign in at {url}")


@console.command()
def remove_admin(name: Admin) -> None:
    """Remove an admin, and end their sessions. Without any, the console is off.

    Example: mgface-edge console remove-admin maria
    """
    from mgface_edge.web import admins

    admins.remove_admin(find_home(), name)
    print(f"Removed {name}.{'' if admins.admin_names(find_home()) else ' No admin is left, so the console is off.'}")


@console.command("list")
def list_(as_json: opt.AsJson = False) -> None:
    """List the console's admins.

    Example: mgface-edge console list
    """
    from mgface_edge.web.admins import admin_names

    names = admin_names(find_home())
    nobody = "There is no admin, so the console is off. Add one with `mgface-edge console add-admin NAME`."
    print(json.dumps(names) if as_json else "\n".join(names) or nobody)
