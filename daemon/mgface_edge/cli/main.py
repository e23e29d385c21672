"""The `mgface-edge` command."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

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
    spoof_test,
    tokens,
    web,
)
from mgface_edge.errors import UserError
from mgface_edge.home import return_to_owner

TASKS = {
    "Set up": ("demo", "convert", "run", "doctor"),
    "People": ("enroll", "people", "roster", "stick", "backup", "restore"),
    "Doors": ("door", "doors", "access", "log", "console"),
    "Locks, readers and other systems": ("lock", "lock-key", "readers", "panel", "tokens", "alerts"),
    "Check and measure": ("identify", "shortlist", "evaluate", "spoof-test", "bench", "fit", "fit-fusion"),
}


class _ByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl(_summaries(self, names))


class _WholeSummaries(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(_summaries(self, self.commands))


def _summaries(group: TyperGroup, names: Iterable[str]) -> list[tuple[str, str]]:
    """Each first sentence, which Click would cut at the terminal's width."""
    commands = ((name, group.commands.get(name)) for name in names)
    return [(name, command.get_short_help_str(1000)) for name, command in commands if command and not command.hidden]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mgface-edge {version('mgface-edge')}")
        raise typer.Exit


app = typer.Typer(
    cls=_ByTask, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for commands in (
    models,
    enrol,
    people,
    daemon,
    doctor,
    demo,
    lock,
    log,
    doors,
    readers,
    web,
    tokens,
    alerts,
    measure,
    spoof_test,
):
    app.add_typer(commands.app)
    for group in commands.app.registered_groups:
        group.cls = _WholeSummaries


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Offline access control for a door: faces with or without a mask, badges, PINs and passes."""


def main() -> None:
    # The matrices are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collections during the imports and at exit find nothing, and cost a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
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
