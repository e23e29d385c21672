"""`enroll`, `identify` and `roster`."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mgface_edge.admin.context import Admin
from mgface_edge.cli import options as opt
from mgface_edge.cli import stick
from mgface_edge.errors import UsageError, UserError
from mgface_edge.home import find_home
from mgface_edge.people.person import clean_name, printable

if TYPE_CHECKING:
    from mgface_edge.people.enrolment.plan import Plan

app = typer.Typer()
rosters = typer.Typer(help="The spreadsheet that gives people ids, groups and dates.", no_args_is_help=True)
app.add_typer(rosters, name="roster")
app.add_typer(stick.app, name="stick")


@app.command()
def enroll(
    path: Annotated[Path | None, typer.Argument(help="A photo, folder, zip or roster. Default: the stick.")] = None,
    name: Annotated[str | None, typer.Option(help="Whom all the pictures show.")] = None,
    camera: opt.Camera = False,
    source: opt.Source = None,
    door: opt.AtDoor = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    confirm: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Take this person's doubted photos. May be repeated.")
    ] = None,
    roster: opt.RosterFile = None,
    no_roster: opt.NoRoster = False,
    sync: Annotated[bool, typer.Option("--sync", help="Suspend everyone whom the roster does not list.")] = False,
    max_suspend: Annotated[int | None, typer.Option(min=0, help="Let --sync suspend up to this many.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Let --sync go ahead without asking.")] = False,
    columns: opt.Map = None,
    ignore: opt.Ignore = None,
    status: opt.Status = None,
    encoding: opt.Encoding = None,
    date_order: opt.DateOrder = None,
    staff_id: opt.StaffId = None,
    badge: Annotated[str | None, typer.Option(help="FACILITY:NUMBER, or the plain number that a reader gives.")] = None,
    groups: opt.Groups = None,
    valid_from: opt.ValidFrom = None,
    valid_until: opt.ValidUntil = None,
    consent_date: opt.ConsentDate = None,
    consent_reference: opt.ConsentReference = None,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Enrol people from a photo, a folder, a zip, a roster, a USB stick or the camera.

    Example: mgface-edge enroll staff-photos/ --roster hr-export.csv --sync --dry-run
    """
    from mgface_edge.admin.enrolment import plan_path
    from mgface_edge.people.enrolment.details import parse_details

    if camera and (path or name is None):
        raise UsageError("--camera takes a name and no path", 'Run `mgface-edge enroll --camera --name "Their Name"`.')
    if roster and (no_roster or name is not None):
        raise UsageError("--roster does not go with --name or --no-roster", "Leave one of them out.")
    admin = Admin.local(find_home(), config)
    settings = admin.config()
    texts = opt.given(staff_id=staff_id, groups=groups, valid_from=valid_from, valid_until=valid_until, badges=badge)
    texts |= opt.given(consent_date=consent_date, consent_reference=consent_reference)
    details = parse_details(texts, date_order or settings.enrolment.date_order, settings.rules.zone)

    if camera:
        if settings.enrolment.require_consent and not details.get("consent_date"):
            raise UserError("This site requires a record of consent", "Give --consent-date.")
        plan = _plan_from_camera(admin, config, clean_name(name or ""), source, door)
    else:
        mapping = opt.column_mapping(columns, ignore, status, encoding, date_order)
        plan = plan_path(admin, path or opt.choose_stick(), mapping, name, roster, not no_roster)
    if (staff_id or badge) and len(plan.applicants) > 1:
        raise UsageError("--staff-id and --badge are for one person, and there are several", "Give them in a roster.")
    suspend = _to_suspend(admin, plan, max_suspend, ask=not (yes or dry_run)) if sync else []
    _carry_out(admin, plan.with_details(details), confirm or [], as_json, suspend, dry_run)


def add_look(
    who: opt.Who,
    path: Annotated[Path | None, typer.Argument(help="A photo, or a folder of them.")] = None,
    camera: opt.Camera = False,
    source: opt.Source = None,
    door: opt.AtDoor = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="Take it even if the face is doubted.")] = False,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Add another picture of a person: with glasses, say, or a beard.

    Example: mgface-edge people add-look "Grace Hopper" glasses.jpg
    """
    from mgface_edge.admin.enrolment import plan_path
    from mgface_edge.admin.people import get_person
    from mgface_edge.people.enrolment.columns import ColumnMapping

    if camera == (path is not None):
        raise UsageError("A picture comes from a photo or from the camera", "Give either a path or --camera.")
    admin = Admin.local(find_home(), config)
    person = get_person(admin, who)
    if path:
        plan = plan_path(admin, path, ColumnMapping(), person.name, None, False)
    else:
        plan = _plan_from_camera(admin, config, person.name, source, door)
    if plan.roster:
        raise UsageError(f"{path} is not a photo", "Give a photo, or a folder of them.")
    plan = replace(plan, applicants=[replace(applicant, person_id=person.id) for applicant in plan.applicants])
    _carry_out(admin, plan, [person.name] * confirm, as_json)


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
    from mgface_edge.people.enrolment.table import write_blank_roster

    write_blank_roster(file)
    print(printable(f"Wrote {file}. Fill in a row for each person, and keep it with the photos."))


def _plan_from_camera(admin: Admin, config: Path | None, name: str, source: str | None, door: str | None) -> "Plan":
    from mgface_edge.admin.enrolment import take_pictures_here
    from mgface_edge.config import load_config
    from mgface_edge.people.enrolment.plan import Applicant, Plan

    camera = load_config(config, {"camera": opt.given(source=source)}).camera
    pictures = take_pictures_here(admin, camera, door, lambda prompt: typer.echo(prompt, err=True))
    return Plan.in_memory(Applicant(name), {Path(name): data for name, data in pictures})


def _to_suspend(admin: Admin, plan: "Plan", most: int | None, ask: bool) -> list[str]:
    from mgface_edge.people.enrolment.enrol import unlisted

    people, large_cut = unlisted(admin.home, plan, most)
    for person in people:
        typer.echo(printable(f"Not in the roster: {person.name} ({person.staff_id or person.id})"), err=True)
    if large_cut:
        raise large_cut
    if people and ask and sys.stdin.isatty():
        typer.confirm(f"Suspend these {len(people)}?", abort=True, err=True)
    return [person.id for person in people]


def _carry_out(
    admin: Admin,
    plan: "Plan",
    confirmed: Sequence[str],
    as_json: bool,
    suspend: Sequence[str] = (),
    dry_run: bool = False,
) -> None:
    from mgface_edge.admin.enrolment import enrol_plan

    with _progress(sum(len(applicant.photos) for applicant in plan.applicants)) as advance:
        report = enrol_plan(admin, plan, confirmed, suspend, dry_run, advance)
    if as_json:
        print(json.dumps(report.to_json()))
    if report.failed or not as_json:
        print(report, file=sys.stderr if report.failed else sys.stdout)
    if report.failed:
        raise typer.Exit(1)


@contextmanager
def _progress(photos: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Reading photos", total=photos)
        yield lambda done: bar.advance(task, done)
