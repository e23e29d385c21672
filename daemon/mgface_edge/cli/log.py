"""`log`."""

import sys
from typing import Annotated

import typer

from mgface_edge.cli.options import ConfigFile
from mgface_edge.errors import UsageError, UserError
from mgface_edge.home import find_home

app = typer.Typer()

LINES_SHOWN = 100


@app.command()
def log(
    person: Annotated[str | None, typer.Option(help="A name, a part of one, or an id.")] = None,
    since: Annotated[str | None, typer.Option(help='"2027-01-05 18:00", "tue 18:00", yesterday, 07:02 or 2h.')] = None,
    until: Annotated[str | None, typer.Option(help="Written like --since.")] = None,
    reason: Annotated[list[str] | None, typer.Option(help="A code such as granted or spoof. May be repeated.")] = None,
    kind: Annotated[list[str] | None, typer.Option(help="decision, admin, alarm or lock. May be repeated.")] = None,
    door: Annotated[list[str] | None, typer.Option(help="On the roster's owner: one door. May be repeated.")] = None,
    refused: Annotated[bool, typer.Option("--refused", help="Only refusals, whatever their reason.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, help=f"Only the last so many. Default: {LINES_SHOWN}; exports: all.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new entries.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="CSV, safe to open in a spreadsheet.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
    config: ConfigFile = None,
) -> None:
    """Show who came in, who was refused and why, alarms, and what admins did.

    Example: mgface-edge log --reason granted --since "tue 18:00" --until "wed 06:00"
    """
    from datetime import UTC, datetime
    from typing import get_args

    from mgface_edge.audit import entries, report
    from mgface_edge.audit.names import Names
    from mgface_edge.audit.times import parse_period
    from mgface_edge.config import load_config

    if as_csv and as_json:
        raise UsageError("--csv and --json can't both be given", "Choose one.")
    if unknown := set(kind or ()) - set(get_args(entries.Kind)):
        raise UsageError(f"{unknown.pop()!r} is no kind of entry", f"Choose from {', '.join(get_args(entries.Kind))}.")
    home, zone, exporting = find_home(), load_config(config).rules.zone, as_csv or as_json
    names = Names(home)
    query = entries.Query(
        *parse_period(since, until, datetime.now(UTC), zone),
        person_ids=() if person is None else names.find(person),
        reasons=tuple(reason or ()),
        kinds=tuple(kind or ()),
        doors=tuple(door or ()),
        refused=refused,
        limit=limit or (None if exporting and not follow else LINES_SHOWN),
    )
    found = report.follow(home, query, idle=sys.stdout.flush) if follow else entries.find(home, query)
    write = report.write_csv if as_csv else report.write_json if as_json else report.write_lines
    try:
        count = write((report.to_row(entry, names.get, zone) for entry in found), sys.stdout)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return
    except BrokenPipeError:  # Typer ends quietly
        raise
    except OSError as error:
        raise UserError(f"The output can't be written ({error.strerror})", "Send it where there is room.") from None
    if not exporting and count == 0:
        typer.echo("The log holds nothing that fits.", err=True)
    elif not exporting and not limit and count == LINES_SHOWN:
        typer.echo(f"These are the last {count}. For more, give --limit, --csv or --json.", err=True)
