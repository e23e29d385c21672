"""`enroll`, `identify` and `roster`."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mgface_edge.cli import options as opt
from mgface_edge.cli import stick
from mgface_edge.errors import UsageError
from mgface_edge.home import find_home
from mgface_edge.people.person import clean_name, printable

if TYPE_CHECKING:
    from mgface_edge.config import Config
    from mgface_edge.people.enrolment.plan import Plan

app = typer.Typer()
rosters = typer.Typer(help="The spreadsheet that gives people ids, groups and dates.", no_args_is_help=True)
app.add_typer(rosters, name="roster")
app.add_typer(stick.app, name="stick")


@app.command()
def enroll(
    path: Annotated[Path | None, typer.Argument(help="A photo, a folder or a roster. Default: the USB stick.")] = None,
    name: Annotated[str | None, typer.Option(help="Whom all the pictures show.")] = None,
    camera: opt.Camera = False,
    source: opt.Source = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    confirm: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Take this person's doubted photos. May be repeated.")
    ] = None,
    roster: opt.RosterFile = None,
    no_roster: opt.NoRoster = False,
    date_order: opt.DateOrder = None,
    staff_id: opt.StaffId = None,
    groups: opt.Groups = None,
    valid_from: opt.ValidFrom = None,
    valid_until: opt.ValidUntil = None,
    consent_date: opt.ConsentDate = None,
    consent_reference: opt.ConsentReference = None,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Enrol people from a photo, a folder of Name.jpg, a folder per person, a USB stick or the camera.

    Example: mgface-edge enroll staff-photos/ --dry-run
    """
    from mgface_edge.config import load_config
    from mgface_edge.people.enrolment.details import parse_details
    from mgface_edge.people.enrolment.mounts import is_on_stick
    from mgface_edge.people.enrolment.plan import plan_folder

    if camera and (path or name is None):
        raise UsageError("--camera takes a name and no path", 'Run `mgface-edge enroll --camera --name "Their Name"`.')
    if roster and (no_roster or name is not None):
        raise UsageError("--roster does not go with --name or --no-roster", "Leave one of them out.")
    settings = load_config(config, {"camera": opt.given(source=source)})
    order = date_order or settings.enrolment.date_order
    texts = opt.given(staff_id=staff_id, groups=groups, valid_from=valid_from, valid_until=valid_until)
    details = parse_details(texts | opt.given(consent_date=consent_date, consent_reference=consent_reference), order)

    if camera:
        plan = plan_from_camera(settings, clean_name(name or ""))
    else:
        path = path or opt.choose_stick()
        plan = plan_folder(
            path, name=name, roster=roster, find_roster=not no_roster, date_order=order, confined=is_on_stick(path)
        )
    if staff_id and len(plan.applicants) > 1:
        raise UsageError("--staff-id is for one person, and there are several", "Give their ids in a roster.")
    carry_out(plan.with_details(details), settings, confirm or [], dry_run, as_json)


@app.command()
def identify(
    paths: Annotated[list[Path], typer.Argument(help="Photos, or folders to search.")],
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Say who is in each photo, by the door's matcher. It checks no liveness and opens nothing.

    Example: mgface-edge identify visitor.jpg
    """
    from mgface_edge.config import load_config
    from mgface_edge.people.enrolment import identify

    any_read = False
    for result in identify.identify(find_home(), paths, load_config(config).matching):
        any_read |= result.was_read
        print(json.dumps(result.to_json()) if as_json else result)
        if as_json and not result.was_read:
            print(result, file=sys.stderr)
    if not any_read:
        raise typer.Exit(1)


@rosters.command()
def new(file: Annotated[Path, typer.Argument(help="Ending in .xlsx or .csv.")] = Path("roster.xlsx")) -> None:
    """Write a blank roster to fill in.

    Example: mgface-edge roster new /media/usb/roster.xlsx
    """
    from mgface_edge.people.enrolment.roster import write_blank_roster

    write_blank_roster(file)
    print(printable(f"Wrote {file}. Fill in a row for each person, and keep it with the photos."))


def plan_from_camera(settings: "Config", name: str) -> "Plan":
    from mgface_edge.people.enrolment.live_capture import sit_at_camera

    return sit_at_camera(find_home(), settings.camera, name, lambda prompt: typer.echo(prompt, err=True))


def carry_out(plan: "Plan", settings: "Config", confirmed: Sequence[str], dry_run: bool, as_json: bool) -> None:
    from mgface_edge.people.enrolment.enrol import enrol

    with _progress(sum(len(applicant.photos) for applicant in plan.applicants)) as advance:
        report = enrol(find_home(), plan, settings.enrolment, confirmed=confirmed, dry_run=dry_run, on_photo=advance)
    if as_json:
        print(json.dumps(report.to_json()))
    if report.failed or not as_json:
        print(report, file=sys.stderr if report.failed else sys.stdout)
    if report.failed:
        raise typer.Exit(1)


@contextmanager
def _progress(photos: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Reading photos", total=photos)
        yield lambda: bar.advance(task)
