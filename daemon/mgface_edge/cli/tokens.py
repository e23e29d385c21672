"""The `tokens` commands."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from mgface_edge.admin import tokens as actions
from mgface_edge.admin.context import Admin, Role
from mgface_edge.cli.options import AsJson
from mgface_edge.cli.table import print_table
from mgface_edge.home import find_home

app = typer.Typer()
tokens = typer.Typer(help="Say which programs may use the HTTP API.", no_args_is_help=True)
app.add_typer(tokens, name="tokens")

Name = Annotated[str, typer.Argument(help="What the audit log calls the program.")]


@tokens.command()
def add(
    name: Name,
    role: Annotated[Role, typer.Option(help="What it may do.")],
    doors: Annotated[
        list[str] | None, typer.Option("--door", help="A door that reception may open. Repeat it. Unset: every door.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a token and show it, once. The first one turns the API on.

    Example: mgface-edge tokens add hr-system --role admin
    """
    secret = actions.add_token(Admin.local(find_home()), name, role, doors or None)
    print(json.dumps({"token": secret}) if as_json else secret)
    if not as_json:
        typer.echo("Copy it now: it is not shown again. Send it as `Authorization: Bearer TOKEN`.", err=True)


@tokens.command()
def remove(name: Name) -> None:
    """Remove a token. It stops working at once.

    Example: mgface-edge tokens remove hr-system
    """
    actions.remove_token(Admin.local(find_home()), name)
    print(f"Removed {name}.")


@tokens.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the tokens, without their secrets.

    Example: mgface-edge tokens list
    """
    found = actions.list_tokens(Admin.local(find_home()))
    if as_json:
        print(json.dumps([asdict(token) for token in found]))
    elif found:
        rows = [asdict(token) | {"doors": "all" if token.doors is None else list(token.doors)} for token in found]
        print_table(rows, ["name", "role", "doors", "created"])
    else:
        print("There is no token, so the API is off. Make one with `mgface-edge tokens add NAME --role ROLE`.")
