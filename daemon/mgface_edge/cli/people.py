"""`people`: listing, adding, changing and erasing."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from mgface_edge.cli import backup, credentials
from mgface_edge.cli import options as opt
from mgface_edge.cli.changes import called, local_admin, new_file, parsed_details
from mgface_edge.cli.enrol import add_look
from mgface_edge.cli.table import cell, print_table
from mgface_edge.errors import UsageError
from mgface_edge.home import find_home
from mgface_edge.people.person import Person, printable, read_validity, validity_text

app = typer.Typer()
commands = typer.Typer(
    help="List, add, change and erase people, and give them badges, PINs and passes.", no_args_is_help=True
)
app.add_typer(commands, name="people")
app.add_typer(backup.app)
commands.add_typer(credentials.app)

_COLUMNS = ("id", "name", "staff_id", "groups", "valid_from", "valid_until", "suspended", "consent_date", "looks")
Badges = Annotated[
    list[str] | None,
    typer.Option(
        "--badge", metavar="B", help="FACILITY:NUMBER or a number, in place of any badge they have. Repeatable."
    ),
]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]


@commands.command("list")
def list_(
    search: Annotated[str, typer.Argument(help="Words in their name, staff id or groups.")] = "",
    group: Annotated[str | None, typer.Option(help="Only this group.")] = None,
    status: Annotated[
        str | None, typer.Option(help="active, suspended, expired, not_yet_valid, no_face, retake or damaged.")
    ] = None,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """List people.

    Example: mgface-edge people list --status expired
    """
    from mgface_edge.admin.listing import list_page
    from mgface_edge.people.store import Store

    admin = local_admin(config)
    people = list_page(admin, search, group=group, status=status).people
    if as_json:
        print(json.dumps(people))
    elif people:
        rows = [_readable(person) | {"note": _note(person)} for person in people]
        print_table(rows, [column for column in (*_COLUMNS, "note") if any(row[column] for row in rows)])
    elif search or group or status:
        print("Nobody matches these filters.")
    else:
        source = (
            "People come from the roster's owner" if Store(admin.home).is_copy else "Start with `mgface-edge enroll`"
        )
        print(f"Nobody is enrolled in {admin.home}. {source}.")


@commands.command()
def show(who: opt.Who, config: opt.ConfigFile = None, as_json: opt.AsJson = False) -> None:
    """Show one person's details, credentials and looks.

    Example: mgface-edge people show "Grace Hopper"
    """
    from mgface_edge.admin.people import show_person

    details = show_person(local_admin(config), who)
    if as_json:
        print(json.dumps(details))
        return
    passes, looks = details.pop("passes"), details.pop("looks")
    for field, value in _readable(details).items():
        print(f"{field.replace('_', ' '):18} {cell(value)}")
    for one in passes:
        limits = [
            f"{key.replace('_', ' ')} {cell(value)}" for key, value in _readable(one).items() if value and key != "id"
        ]
        print(f"{'pass':18} {'  '.join([one['id'], *limits])}")
    for look in looks:
        retake = "; eyes covered, so not matched" if look["retake"] else ""
        print(f"{'look':18} {look['id']}  added {look['added']} from {look['source']}{retake}")


@commands.command()
def add(
    name: Annotated[str, typer.Argument(help="Their name.")],
    staff_id: opt.StaffId = None,
    groups: opt.Groups = None,
    valid_from: opt.ValidFrom = None,
    valid_until: opt.ValidUntil = None,
    badges: Badges = None,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Add a person with no face, who uses a badge, a PIN or a pass.

    Example: mgface-edge people add "Grace Hopper" --groups nurses --badge 12:3456
    """
    from mgface_edge.admin.people import add_person, warnings_for
    from mgface_edge.people.credentials import parse_badge

    admin = local_admin(config)
    texts = opt.given(name=name, staff_id=staff_id, groups=groups, valid_from=valid_from, valid_until=valid_until)
    details = parsed_details(admin, texts) | {"badges": tuple(dict.fromkeys(map(parse_badge, badges or [])))}
    person = add_person(admin, details)
    print(json.dumps({"id": person.id}) if as_json else f"Added {called(person)}.")
    for warning in warnings_for(admin, person, is_new=True):
        print(f"Warning: {warning}", file=sys.stderr)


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
    badges: Badges = None,
    config: opt.ConfigFile = None,
) -> None:
    """Change a person's details. An empty value ("") clears one.

    Example: mgface-edge people edit "Grace Hopper" --groups nurses --valid-until "2030-06-30 17:30"
    """
    from mgface_edge.admin.people import edit_person, get_person, warnings_for
    from mgface_edge.people.credentials import parse_badge

    texts = opt.given(name=name, staff_id=staff_id, groups=groups, valid_from=valid_from, valid_until=valid_until)
    texts |= opt.given(consent_date=consent_date, consent_reference=consent_reference)
    if not texts and not badges:
        raise UsageError("Nothing to change was given", "`mgface-edge people edit --help` lists the options.")
    admin = local_admin(config)
    details = parsed_details(admin, texts)
    if badges:
        details["badges"] = tuple(dict.fromkeys(map(parse_badge, filter(None, badges))))
    before = get_person(admin, who)
    person = edit_person(admin, before.id, details)
    revoked = [badge for badge in before.badges if badge not in person.badges]
    message = f"Updated {called(person)}." + (f" No longer valid: badge {', '.join(revoked)}." if revoked else "")
    print(message)
    for warning in warnings_for(admin, person):
        print(f"Warning: {warning}", file=sys.stderr)


@commands.command()
def suspend(who: opt.Who) -> None:
    """Refuse a person at every door, and keep their data.

    Example: mgface-edge people suspend "Grace Hopper"
    """
    from mgface_edge.admin.people import suspend_person

    print(f"Suspended {called(suspend_person(local_admin(), who))}.")


@commands.command()
def resume(who: opt.Who) -> None:
    """End a suspension.

    Example: mgface-edge people resume "Grace Hopper"
    """
    from mgface_edge.admin.people import suspend_person

    print(f"Resumed {called(suspend_person(local_admin(), who, False))}.")


commands.command()(add_look)


@commands.command()
def remove_look(
    who: opt.Who,
    look: Annotated[str, typer.Argument(help="Its id, from `people show`.")],
) -> None:
    """Remove one look of a person.

    Example: mgface-edge people remove-look "Grace Hopper" 3f9c0a17b2d4e856
    """
    from mgface_edge.admin.people import remove_sample

    print(f"Removed that look of {called(remove_sample(local_admin(), who, look))}.")


@commands.command()
def export(
    who: opt.Who,
    file: Annotated[Path | None, typer.Argument(help="Default: ID.zip.")] = None,
    config: opt.ConfigFile = None,
) -> None:
    """Write all that is held of a person to a ZIP file, unencrypted, to hand to them.

    Example: mgface-edge people export "Grace Hopper" her-data.zip
    """
    from mgface_edge.admin.people import export_person

    person = _find(who, even_damaged=True)
    file = file or Path(f"{person.id}.zip")
    with new_file(file) as archive:
        archive.write(export_person(local_admin(config), person.id))
    print(printable(f"Wrote the data of {called(person)} to {file}. It is not encrypted."))


@commands.command()
def erase(
    who: opt.Who,
    export_to: Annotated[Path | None, typer.Option("--export", help="First write their data to this ZIP file.")] = None,
    yes: Yes = False,
    config: opt.ConfigFile = None,
) -> None:
    """Erase a person's name, face and credentials for good.

    Example: mgface-edge people erase "Grace Hopper" --export her-data.zip --yes
    """
    from mgface_edge.admin.people import count_log_entries, erase_person

    admin, person = local_admin(config), _find(who, even_damaged=True)
    if entries := count_log_entries(admin, person.id):
        print(f"{entries} log {'entry' if entries == 1 else 'entries'} will lose the name {person.name}.", flush=True)
        if not (yes or export_to) and sys.stdin.isatty() and typer.confirm("Export them first?"):
            export_to = Path(typer.prompt("To which file", f"{person.id}.zip"))
    _confirm(yes, f"Erasing {called(person)}", "Add --yes to go ahead, and --export FILE to keep a copy.")
    if export_to:
        export(person.id, export_to, config)
    erase_person(admin, person.id)
    print(f"Erased {called(person)}. Backups that you made by hand still hold them: replace those.")


@commands.command()
def erase_face(who: opt.Who, yes: Yes = False) -> None:
    """Erase a person's face when they withdraw consent. Their badges, PIN and passes still work.

    Example: mgface-edge people erase-face "Grace Hopper" --yes
    """
    from mgface_edge.admin import people

    admin, person = local_admin(), _find(who)
    _confirm(yes, f"Erasing the face of {called(person)}", "Add --yes to go ahead.")
    person = people.erase_face(admin, person.id)
    other_way = "" if person.badges or person.passes else " They have no badge or pass to get in with."
    print(f"Erased the face of {called(person)}.{other_way}")


def _confirm(yes: bool, what: str, remedy: str) -> None:
    if not yes:
        if not sys.stdin.isatty():
            raise UsageError(f"{what} cannot be undone", remedy)
        typer.confirm(f"{what} cannot be undone. Go ahead?", abort=True)


def _readable(row: dict[str, Any]) -> dict[str, Any]:
    return row | {key: validity_text(read_validity(row[key])) for key in ("valid_from", "valid_until") if row[key]}


def _note(row: dict[str, object]) -> str:
    if row["status"] == "damaged":
        return "damaged record: restore it, or erase and enrol again"
    if row["purge_in_days"] is not None:
        return f"expired; will be erased in {row['purge_in_days']} days"
    return "photo has covered eyes: retake it" if row["retake"] else ""


def _find(who: str, even_damaged: bool = False) -> Person:
    from mgface_edge.admin.people import find_person

    return find_person(find_home(), who, even_damaged=even_damaged)
