"""`readers` and `panel`."""

from typing import Annotated

import typer

from mgface_edge.admin import readers as actions
from mgface_edge.admin.context import Admin
from mgface_edge.cli.options import ConfigFile
from mgface_edge.home import find_home

app = typer.Typer()
readers = typer.Typer(help="Set up badge readers.", no_args_is_help=True)
panel = typer.Typer(help="Set up the line to the building's access panel.", no_args_is_help=True)
app.add_typer(readers, name="readers")
app.add_typer(panel, name="panel")


@readers.command()
def install_key(
    number: Annotated[int | None, typer.Argument(help="Which [[readers]] entry, from 1, if there are several.")] = None,
    config: ConfigFile = None,
) -> None:
    """Make an OSDP key and install it in a new reader.

    Stop the daemon first. The key crosses the cable once under a key that everyone knows, so use a short cable.

    Example: mgface-edge readers install-key
    """
    installed = actions.install_reader_key(Admin.local(find_home(), config), number)
    typer.echo(f"Reader {installed} has the key, and its secure channel works.")


@panel.command()
def key(config: ConfigFile = None) -> None:
    """Print the OSDP key to enter at the panel. It is made if there is none.

    Example: mgface-edge panel key
    """
    typer.echo(actions.panel_key(Admin.local(find_home(), config)))


@panel.command()
def pair(
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How long to wait.")] = 120, config: ConfigFile = None
) -> None:
    """Let the panel set the OSDP key, as it would in a new reader.

    Stop the daemon first, then start pairing at the panel.

    Example: mgface-edge panel pair
    """
    actions.pair_panel(Admin.local(find_home(), config), seconds)
    typer.echo("The panel's key is saved. Start the daemon.")
