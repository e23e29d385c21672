"""`shortlist`, and the `console` commands."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from mgface_edge.cli import options as opt
from mgface_edge.errors import UsageError
from mgface_edge.home import find_home
from mgface_edge.people.person import printable

app = typer.Typer()
console = typer.Typer(help="Say who may use the admin console.", no_args_is_help=True)
app.add_typer(console, name="console")

AccountName = Annotated[str, typer.Argument(help="What they sign in as, and what the log calls them.")]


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
def add_admin(
    name: AccountName,
    role: Annotated[
        Literal["viewer", "reception", "admin"] | None,
        typer.Option(help="What they may do. A new account is an admin's, and an old one keeps its role."),
    ] = None,
    doors: Annotated[
        list[str] | None, typer.Option("--door", help="A door that reception may open. Repeat it. Unset: every door.")
    ] = None,
    config: opt.ConfigFile = None,
) -> None:
    """Add an account, or change its password. The first one turns the console on. A pipe may give the password.

    Example: mgface-edge console add-admin maria
    """
    from mgface_edge.admin.accounts import check_name, set_account
    from mgface_edge.admin.context import Admin, Role
    from mgface_edge.web.listener import url_of

    admin = Admin.local(find_home(), config)
    name, settings = check_name(name), admin.config().console
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.buffer.readline(4096).decode(errors="surrogateescape").rstrip("\r\n")
    account = set_account(admin, name, password, Role(role) if role else None, doors or None)
    url = url_of(str(settings.address), settings.port, bool(settings.cert_file))
    print(f"While the daemon runs, {name} can sign in as {account.role} at {url}")


@console.command()
def remove_admin(name: AccountName) -> None:
    """Remove an account, and end its sessions. Without any, the console is off.

    Example: mgface-edge console remove-admin maria
    """
    from mgface_edge.admin.accounts import account_names, remove_account
    from mgface_edge.admin.context import Admin

    remove_account(Admin.local(find_home()), name)
    print(f"Removed {name}.{'' if account_names(find_home()) else ' No account is left, so the console is off.'}")


@console.command("list")
def list_(as_json: opt.AsJson = False) -> None:
    """List the console's accounts, with the role of each that is no admin's.

    Example: mgface-edge console list
    """
    from mgface_edge.admin.accounts import list_accounts
    from mgface_edge.admin.context import Admin, Role

    accounts = list_accounts(Admin.local(find_home()))
    if as_json:
        print(json.dumps([account.name for account in accounts]))
        return
    for account in accounts:
        doors = "" if account.doors is None else f" at {', '.join(account.doors) or 'no door'}"
        print(account.name if account.role is Role.ADMIN else printable(f"{account.name} ({account.role}{doors})"))
    if not accounts:
        print("There is no admin, so the console is off. Add one with `mgface-edge console add-admin NAME`.")
