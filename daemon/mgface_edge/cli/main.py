"""The `mgface-edge` command."""

import io
import os
import sys

import typer

from mgface_edge.cli import daemon, door, enrol, measure, models, people
from mgface_edge.errors import UserError

app = typer.Typer(
    help="Offline face recognition for a door, with or without a mask.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (models, enrol, people, daemon, door, measure):
    app.add_typer(commands.app)


def main() -> None:
    # The matrices are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
