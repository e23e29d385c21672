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
    person: Annotated[str | None, typer.Option(help="A name, a part of one, a staff id or an id.")] = None,
    since: Annotated[str | None, typer.Option(help='"2027-01-05 18:00", "tue 18:00-22:00", today or 2h.')] = None,
    until: Annotated[str | None, typer.Option(help="Written like --since.")] = None,
    reason: Annotated[list[str] | None, typer.Option(help="A code such as granted or spoof. May be repeated.")] = None,
    kind: Annotated[list[str] | None, typer.Option(help="decision, admin, alarm or lock. May be repeated.")] = None,
    door: Annotated[list[str] | None, typer.Option(help="A door's name. May be repeated.")] = None,
    let_in: Annotated[bool, typer.Option("--let-in", help="Only those for whom the door opened.")] = False,
    not_opened: Annotated[bool, typer.Option("--not-opened", help="Only grants whose unlock or lock failed.")] = False,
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

    Example: mgface-edge log --let-in --since "tue 18:00" --until "wed 06:00"
    """
    from mgface_edge.admin.context import Admin
    from mgface_edge.admin.log import LogFilter, read
    from mgface_edge.audit import report

    if as_csv and as_json:
        raise UsageError("--csv and --json can't both be given", "Choose one.")
    if let_in + not_opened + refused > 1:
        raise UsageError("No entry fits more than one of --let-in, --not-opened and --refused", "Choose one.")
    exporting = as_csv or as_json
    filters = LogFilter(
        person,
        since,
        until,
        doors=tuple(door or ()),
        reasons=tuple(reason or ()),
        kinds=tuple(kind or ()),
        outcome="let_in" if let_in else "not_opened" if not_opened else "refused" if refused else None,
    )
    most = limit or (None if exporting and not follow else LINES_SHOWN)
    rows, gaps = read(Admin.local(find_home(), config), filters, most, sys.stdout.flush if follow else None)
    write = report.write_csv if as_csv else report.write_json if as_json else report.write_lines
    try:
        count = write(rows, sys.stdout)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return
    except BrokenPipeError:  # Typer ends quietly
        raise
    except OSError as error:
        raise UserError(f"The output can't be written ({error.strerror})", "Send it where there is room.") from None
    for gap in gaps:
        typer.echo(gap, err=True)
    if not exporting and count == 0:
        typer.echo("No entries match these filters.", err=True)
    elif not exporting and not limit and count == LINES_SHOWN:
        typer.echo(f"These are the last {count}. For more, give --limit, --csv or --json.", err=True)
