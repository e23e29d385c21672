"""Options and prompts that the commands about people share."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mgface_edge.errors import UsageError, UserError

if TYPE_CHECKING:
    from mgface_edge.people.enrolment.columns import ColumnMapping


class Order(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ConfigFile = Annotated[Path | None, typer.Option(help="A TOML file. Default: config.toml in the home, if any.")]
Who = Annotated[str, typer.Argument(metavar="NAME_OR_ID", help="A name, an id or a staff id.")]
StaffId = Annotated[str | None, typer.Option(help="The site's own number for the person.")]
Groups = Annotated[str | None, typer.Option(help='Such as "nurses, night".')]
ValidFrom = Annotated[str | None, typer.Option(metavar="DATE", help='The first valid day, or "2027-01-04 08:00".')]
ValidUntil = Annotated[str | None, typer.Option(metavar="DATE", help='The last valid day, or "2027-01-04 17:30".')]
ConsentDate = Annotated[str | None, typer.Option(metavar="DATE", help="When consent was given.")]
ConsentReference = Annotated[str | None, typer.Option(help="Where the signed form is kept.")]
RosterFile = Annotated[Path | None, typer.Option(help="A CSV or XLSX file. Default: the one among the photos.")]
NoRoster = Annotated[bool, typer.Option("--no-roster", help="Go by the names of files and folders alone.")]
DateOrder = Annotated[Order | None, typer.Option(help="How the roster writes 01/02/2027.")]
Map = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="HEADING=FIELD", help='What a column holds, such as "Austritt=valid until". Saved.'),
]
Ignore = Annotated[list[str] | None, typer.Option(metavar="HEADING", help="A column to leave unused. Saved.")]
Status = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE=WORD", help='Whether a status is active or suspended: "On leave=active". Saved.'),
]
Encoding = Annotated[str | None, typer.Option(help="Of a CSV that is not UTF-8, such as windows-1252. Saved.")]
AtDoor = Annotated[str | None, typer.Option("--door", help="With --camera: another door's camera.")]
Camera = Annotated[bool, typer.Option("--camera", help="Take the pictures with the door's camera.")]
Source = Annotated[str | None, typer.Option(help="With --camera and no daemon running: which camera.")]


def given(**options: str | None) -> dict[str, str]:
    return {name: text for name, text in options.items() if text is not None}


def column_mapping(
    columns: list[str] | None,
    ignore: list[str] | None,
    statuses: list[str] | None,
    encoding: str | None,
    order: str | None,
) -> "ColumnMapping":
    from mgface_edge.people.enrolment.columns import IGNORE, ColumnMapping

    def pairs(texts: list[str] | None) -> dict[str, str]:
        split = (text.rpartition("=") for text in texts or ())
        return {left: " ".join(right.lower().replace("_", " ").replace("-", " ").split()) for left, _, right in split}

    mapped, meanings = pairs(columns) | dict.fromkeys(ignore or (), IGNORE), pairs(statuses)
    if "" in mapped or "" in meanings:
        raise UsageError("A heading or a status is missing", 'Write it like --map "Austritt=valid until".')
    return ColumnMapping(mapped, meanings, encoding, order and str(order))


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
