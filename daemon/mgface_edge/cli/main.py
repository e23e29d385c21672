"""The `mgface-edge` command."""

import io
import os
import sys
from contextlib import ExitStack, suppress

import typer

from mgface_edge.cli import (
    alerts,
    daemon,
    demo,
    doctor,
    doors,
    enrol,
    lock,
    log,
    measure,
    models,
    people,
    readers,
    tokens,
    web,
)
from mgface_edge.errors import UserError
from mgface_edge.home import return_to_owner

app = typer.Typer(
    help="Offline face recognition for a door, with or without a mask.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (models, enrol, people, daemon, doctor, demo, lock, log, doors, readers, web, tokens, alerts, measure):
    app.add_typer(commands.app)


def main() -> None:
    # The matrices are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with ExitStack() as stack:
            with suppress(UserError):  # a command that needs the home says so itself
                stack.enter_context(doors.changes_sent())
            app()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    finally:
        return_to_owner()
