"""`people`, `backup` and `restore`."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli import backup
from mgface_edge.cli import options as opt
from mgface_edge.cli.enrol import carry_out, plan_from_camera
from mgface_edge.cli.table import cell, print_table
from mgface_edge.errors import UsageError
from mgface_edge.home import find_home
from mgface_edge.people.person import Person, printable

app = typer.Typer()
commands = typer.Typer(help="List, change and erase those who are enrolled.", no_args_is_help=True)
app.add_typer(commands, name="people")
app.add_typer(backup.app)

_COLUMNS = ("id", "name", "staff_id", "groups", "valid_from", "valid_until", "suspended", "consent_date", "looks")


@commands.command("list")
def list_(as_json: opt.AsJson = False) -> None:
    """List everyone who is enrolled.

    Example: mgface-edge people list
    """
    from mgface_edge.admin.people import list_people
    from mgface_edge.people.store import Store

    people = list_people(home := find_home())
    if as_json:
        print(json.dumps(people))
    elif not people:
        source = "People come from the roster's owner" if Store(home).is_copy else "Start with `mgface-edge enroll`"
        print(f"Nobody is enrolled in {home}. {source}.")
    else:
        print_table(people, [column for column in _COLUMNS if any(person[column] for person in people)])


@commands.command()
def show(who: opt.Who, as_json: opt.AsJson = False) -> None:
    """Show one person's details and looks.

    Example: mgface-edge people show "Grace Hopper"
    """
    from mgface_edge.admin.people import describe

    details = describe(find_home(), _find(who))
    if as_json:
        print(json.dumps(details))
        return
    looks = details.pop("looks")
    for field, value in details.items():
        print(f"{field.replace('_', ' '):18} {cell(value)}")
    for look in looks:
        print(f"{'look':18} {look['id']}  added {look['added']} from {look['source']}")


@commands.command()
def edit(
    who: opt.Who,
    name: Annotated[str | None, typer.Option(help="Their new name.")] = None,
    staff_id: opt.StaffId = None,
    groups: opt.Groups = None,
    valid_from: opt.ValidFrom = None,
    valid_until: opt.ValidUntil = None,
    consent_date: opt.ConsentDate = None,
    consent_reference: opt.ConsentReference = None,
) -> None:
    """Change a person's details. An empty value ("") clears one.

    Example: mgface-edge people edit "Grace Hopper" --groups nurses --valid-until 2030-06-30
    """
    from mgface_edge.admin import people
    from mgface_edge.people.enrolment.details import parse_details

    texts = opt.given(name=name, staff_id=staff_id, groups=groups, valid_from=valid_from, valid_until=valid_until)
    texts |= opt.given(consent_date=consent_date, consent_reference=consent_reference)
    if not texts:
        raise UsageError("Nothing to change was given", "`mgface-edge people edit --help` lists the options.")
    print(f"Updated {_called(people.edit(find_home(), _find(who), dict(parse_details(texts))))}.")


@commands.command()
def suspend(who: opt.Who) -> None:
    """Refuse a person at the door, and keep their data.

    Example: mgface-edge people suspend "Grace Hopper"
    """
    from mgface_edge.admin.people import set_suspended

    set_suspended(find_home(), person := _find(who), True)
    print(f"Suspended {_called(person)}.")


@commands.command()
def resume(who: opt.Who) -> None:
    """End a suspension.

    Example: mgface-edge people resume "Grace Hopper"
    """
    from mgface_edge.admin.people import set_suspended

    set_suspended(find_home(), person := _find(who), False)
    print(f"Resumed {_called(person)}.")


@commands.command()
def add_look(
    who: opt.Who,
    path: Annotated[Path | None, typer.Argument(help="A photo, or a folder of them.")] = None,
    camera: opt.Camera = False,
    source: opt.Source = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="Take it even if the face is doubted.")] = False,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Add another look of a person: with glasses, say, or a beard.

    Example: mgface-edge people add-look "Grace Hopper" glasses.jpg
    """
    from mgface_edge.config import load_config
    from mgface_edge.people.enrolment.plan import plan_folder

    if camera == (path is not None):
        raise UsageError("A look comes from a photo or from the camera", "Give either a path or --camera.")
    person, settings = _find(who), load_config(config, {"camera": opt.given(source=source)})
    plan = plan_folder(path, name=person.name) if path else plan_from_camera(settings, person.name)
    plan = replace(plan, applicants=[replace(applicant, person_id=person.id) for applicant in plan.applicants])
    carry_out(plan, settings, [person.name] if confirm else [], False, as_json)


@commands.command()
def remove_look(who: opt.Who, look: Annotated[str, typer.Argument(help="Its id, from `people show`.")]) -> None:
    """Remove one look of a person.

    Example: mgface-edge people remove-look "Grace Hopper" 3f9c0a17b2d4e856
    """
    from mgface_edge.admin import people

    people.remove_look(find_home(), person := _find(who), look)
    print(f"Removed that look of {_called(person)}.")


@commands.command()
def export(who: opt.Who, file: Annotated[Path | None, typer.Argument(help="Default: ID.zip.")] = None) -> None:
    """Write all that is held of a person to a ZIP file, unencrypted, to hand to them.

    Example: mgface-edge people export "Grace Hopper" her-data.zip
    """
    from mgface_edge.admin import people

    person = _find(who)
    people.export(find_home(), person, file := file or Path(f"{person.id}.zip"))
    print(printable(f"Wrote the data of {_called(person)} to {file}. It is not encrypted."))


@commands.command()
def erase(who: opt.Who, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Erase a person's name, face and templates for good.

    Example: mgface-edge people erase "Grace Hopper" --yes
    """
    from mgface_edge.admin import people

    person = _find(who)
    if not yes:
        if not sys.stdin.isatty():
            raise UsageError(f"Erasing {_called(person)} cannot be undone", "Add --yes to go ahead.")
        typer.confirm(f"Erase {_called(person)} for good?", abort=True)
    people.erase(find_home(), person)
    print(f"Erased {_called(person)}. Backups made before now still hold them: replace those.")


def _find(who: str) -> Person:
    from mgface_edge.admin.people import find_person

    return find_person(find_home(), who)


def _called(person: Person) -> str:
    return f"{person.name} ({person.id})"
