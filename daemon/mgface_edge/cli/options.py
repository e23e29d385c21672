"""Options and prompts that the commands about people share."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.errors import UsageError, UserError


class Order(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ConfigFile = Annotated[Path | None, typer.Option(help="A TOML file. Default: config.toml in the home, if any.")]
Who = Annotated[str, typer.Argument(metavar="NAME_OR_ID", help="A name, an id or a staff id.")]
StaffId = Annotated[str | None, typer.Option(help="The site's own number for the person.")]
Groups = Annotated[str | None, typer.Option(help='Such as "nurses, night".')]
ValidFrom = Annotated[str | None, typer.Option(metavar="DATE", help="The first valid day.")]
ValidUntil = Annotated[str | None, typer.Option(metavar="DATE", help="The last valid day.")]
ConsentDate = Annotated[str | None, typer.Option(metavar="DATE", help="When consent was given.")]
ConsentReference = Annotated[str | None, typer.Option(help="Where the signed form is kept.")]
RosterFile = Annotated[Path | None, typer.Option(help="A CSV or XLSX file. Default: the one among the photos.")]
NoRoster = Annotated[bool, typer.Option("--no-roster", help="Go by the names of files and folders alone.")]
DateOrder = Annotated[Order | None, typer.Option(help="How the roster writes 01/02/2027.")]
Camera = Annotated[bool, typer.Option("--camera", help="Take the pictures with the door's camera.")]
Source = Annotated[str | None, typer.Option(help="With --camera and no daemon running: which camera.")]


def given(**options: str | None) -> dict[str, str]:
    return {name: text for name, text in options.items() if text is not None}


def choose_stick() -> Path:
    from mgface_edge.people.enrolment.mounts import mounted_sticks

    sticks = mounted_sticks()
    if not sticks:
        raise UserError("No USB stick is mounted", "Plug one in and mount it, or give the path of a folder.")
    if len(sticks) == 1:
        typer.echo(f"Using the stick at {sticks[0]}", err=True)
        return sticks[0]
    if not sys.stdin.isatty():
        raise UsageError(f"Several sticks are mounted: {', '.join(map(str, sticks))}", "Give the path of one.")
    choices = {str(number): stick for number, stick in enumerate(sticks, 1)}
    menu = "".join(f"{number}  {stick}\n" for number, stick in choices.items())
    while (answer := typer.prompt(f"{menu}Which stick", err=True).strip()) not in choices:
        pass
    return choices[answer]
