"""Hours and holidays. Every change first shows who would gain and lose access."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from starlette.responses import Response

from mgface_edge.access.saved_rules import EDITABLE, joined
from mgface_edge.access.settings import DAYS, public_holidays
from mgface_edge.admin import rules
from mgface_edge.admin.context import Role
from mgface_edge.errors import UserError
from mgface_edge.people.store import Store
from mgface_edge.web.console import words
from mgface_edge.web.console.request import AdminRequest, admin_route
from mgface_edge.web.console.schedules import Schedule, as_rules, parse_day, schedules_in, week_of

_CREDENTIALS = ("face", "badge", "pass", "face+badge", "face+pin", "badge+pin", "face+pass", "pin")
_HOLIDAY_KEYS = ("holidays", "yearly_holidays", "holiday_calendars")
_OFFICE_WEEK = (("08:00-18:00",),) * 5 + ((),) * 2


def show_hours(request: AdminRequest) -> Response:
    book = rules.saved_rules(request.admin)
    in_force = joined(book.from_file, book.saved)
    doors = [door.name for door in request.doors]
    group, door = request.text("group"), request.text("door") or next(iter(doors), "")
    return request.page(
        "rules",
        book=book,
        saved=schedules_in(book.saved),
        from_file=schedules_in(book.from_file),
        is_joined=Store(request.home).is_copy,
        open_to_all=not in_force.allow,
        warnings=rules.warnings_in_force(request.admin),
        groups=request.groups(),
        doors=doors,
        group=group,
        door=door,
        week=week_of(in_force, filter(None, [group]), door),
    )


def show_schedule(request: AdminRequest) -> Response:
    book = rules.saved_rules(request.admin)
    # While no rule allows anyone, everyone may enter, so a first `allow` would shut out all the rest.
    kind: Any = "allow" if book.saved.allow or book.from_file.allow else "limit"
    new = Schedule(kind, tuple(request.texts("group")) or None, week=_OFFICE_WEEK)
    schedule = _edited(request, schedules_in(book.saved)) or new
    return _form(request, schedule, [", ".join(day) for day in schedule.week])


def change_schedule(request: AdminRequest) -> Response:
    book = rules.saved_rules(request.admin)
    schedules = schedules_in(book.saved)
    old = _edited(request, schedules)
    if request.text("delete"):
        return _propose(request, book, as_rules(one for one in schedules if one != old))
    typed, hours = _typed_schedule(request), [request.text(day) for day in DAYS]
    if request.text("back"):
        return _form(request, typed, hours)
    try:
        new = replace(typed, week=tuple(map(parse_day, hours, DAYS)))
        _check(request, new)
        return _propose(request, book, as_rules([new if one == old else one for one in schedules] + [new] * (not old)))
    except UserError as error:
        return _form(request, typed, hours, error)


def show_holidays(request: AdminRequest, problem: UserError | None = None) -> Response:
    import holidays

    book, today = rules.saved_rules(request.admin), request.now().date()
    public = {
        day
        for calendar in joined(book.from_file, book.saved).holiday_calendars
        for year in (today.year, today.year + 1)
        for day in public_holidays(calendar, year)
        if 0 <= (day - today).days < 365
    }
    countries = {entry[1]: words.spaced(entry[0]) for entry in holidays.registry.COUNTRIES.values()}
    values = {"public": sorted(public), "countries": countries, "problems": [problem] * bool(problem)}
    return request.page("holidays", 400 if problem else 200, book=book, **values)


def change_holidays(request: AdminRequest) -> Response:
    book = rules.saved_rules(request.admin)
    lists = {key: [str(entry) for entry in getattr(book.saved, key)] for key in _HOLIDAY_KEYS}
    if request.text("back"):
        return show_holidays(request)
    if removed := request.text("remove"):
        lists = {key: [entry for entry in entries if entry != removed] for key, entries in lists.items()}
    elif country := request.text("country"):
        lists["holiday_calendars"].append("-".join(filter(None, [country, request.text("region").strip().upper()])))
    elif request.text("yearly"):
        lists["yearly_holidays"].append(request.text("day")[len("2027-") :])
    else:
        lists["holidays"].append(request.text("day"))
    try:
        return _propose(request, book, {key: sorted(set(entries)) for key, entries in lists.items()}, "/rules/holidays")
    except UserError as error:
        return show_holidays(request, error)


def move(request: AdminRequest) -> Response:
    rules.move_config_rules(request.admin)
    return request.done("The config file's rules are now the console's. Nobody's access has changed.", "/rules")


def _propose(request: AdminRequest, book: rules.RuleBook, changes: Mapping[str, Any], then: str = "/rules") -> Response:
    """The preview sends the same form again, with the version of the rules that it was made from."""
    proposed = rules.parse_rules(book.saved.model_dump(include=set(EDITABLE)) | dict(changes))
    if request.text("version") == book.version:
        warnings = rules.save(request.admin, proposed, book.version)
        return request.revoked("Saved.", then, "warn" if warnings else "good")
    access_changes, warnings = rules.preview(request.admin, proposed)
    if request.text("version"):
        warnings = ["Someone else has changed the rules meanwhile, so look at this again.", *warnings]
    alike: dict[tuple[tuple[str, ...], ...], rules.AccessChange] = {}
    for change in access_changes:
        key = tuple(tuple(person.id for person in people) for people in (change.gains, change.loses))
        alike[key] = replace(change, doors=(alike[key].doors if key in alike else ()) + change.doors)
    fields = [(name, value) for name, value in request.form.multi_items() if name not in ("version", "csrf")]
    values = {"changes": alike.values(), "warnings": warnings, "fields": fields, "version": book.version}
    return request.page("rules_preview", deleting=bool(request.text("delete")), **values)


def _edited(request: AdminRequest, schedules: Sequence[Schedule]) -> Schedule | None:
    found = next((schedule for schedule in schedules if schedule.id == request.text("id")), None)
    if request.text("id") and not found:
        raise UserError("Those hours have been changed or deleted meanwhile", "Open them again from Hours.")
    return found


def _typed_schedule(request: AdminRequest) -> Schedule:
    groups, doors, credentials = (tuple(request.texts(name)) or None for name in ("groups", "doors", "credentials"))
    kind: Any = "limit" if request.text("kind") == "limit" else "allow"
    return Schedule(kind, groups, doors, credentials, bool(request.text("on_holidays")))


def _check(request: AdminRequest, schedule: Schedule) -> None:
    """A box that was forgotten must not stand for everyone."""
    if bool(schedule.groups) == bool(request.text("everyone")):
        raise UserError("Say whom these hours are for", "Tick either Everyone or some groups.")
    if schedule.kind == "limit" and not schedule.groups:
        raise UserError("A limit is for some groups, not for everyone", "Tick the groups, or choose Let in.")
    if not any(schedule.week):
        raise UserError("No day has any hours", "Give some, such as 08:00-18:00.")


def _form(request: AdminRequest, schedule: Schedule, hours: list[str], problem: UserError | None = None) -> Response:
    posted = request.request.method == "POST"
    offered = dict.fromkeys([*_CREDENTIALS, *(schedule.credentials or ())])
    return request.page(
        "schedule",
        400 if problem else 200,
        problems=[problem] * bool(problem),
        id=request.text("id"),
        schedule=schedule,
        everyone=bool(request.text("everyone") if posted else request.text("id") and not schedule.groups),
        hours=hours,
        groups=sorted({*request.groups(), *(schedule.groups or ())}, key=str.casefold),
        doors=list(dict.fromkeys([*(door.name for door in request.doors), *(schedule.doors or ())])),
        credentials={entry: words.sentence(words.credentials([entry])) for entry in offered},
    )


ROUTES = [
    admin_route("/rules", show_hours, role=Role.VIEWER),
    admin_route("/rules/schedule", show_schedule),
    admin_route("/rules/schedule", change_schedule, "POST"),
    admin_route("/rules/holidays", show_holidays, role=Role.VIEWER),
    admin_route("/rules/holidays", change_holidays, "POST"),
    admin_route("/rules/move", move, "POST"),
]
