"""The Import page: upload, map the columns, preview, confirm, watch, and mend."""

from collections.abc import Callable, Sequence
from functools import partial, wraps

from starlette.responses import JSONResponse, RedirectResponse, Response

from mgface_edge.admin import imports
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.columns import FIELDS, ColumnMapping
from mgface_edge.people.enrolment.folder import PHOTO_SUFFIXES, TABLE_SUFFIXES
from mgface_edge.people.person import Person, validity_text
from mgface_edge.web.console import words
from mgface_edge.web.console.request import AdminRequest, admin_route

FAILURES_A_PAGE = 25
ENCODINGS = {
    "windows-1252": "Western European (Excel's plain CSV)",
    "windows-1250": "Central European",
    "windows-1251": "Cyrillic",
    "windows-1254": "Turkish",
    "mac-roman": "Western European (old Mac)",
    "utf-16": "Unicode text (UTF-16)",
    "gb18030": "Chinese",
    "cp932": "Japanese",
}
_route = partial(admin_route, method="POST")


def _for_script(handler: Callable[[AdminRequest], dict[str, object]]) -> Callable[[AdminRequest], Response]:
    @wraps(handler)
    def answer(request: AdminRequest) -> Response:
        try:
            return JSONResponse(handler(request))
        except UserError as error:
            return JSONResponse({"problem": words.advice(error)}, 400)

    return answer


def show_start(request: AdminRequest) -> Response:
    suffixes = ",".join(sorted({*PHOTO_SUFFIXES, *TABLE_SUFFIXES, ".zip"}))
    return request.page("import", suffixes=suffixes, unfinished=imports.unfinished(request.admin))


@_for_script
def start(request: AdminRequest) -> dict[str, object]:
    return {"path": f"/people/import/{imports.start(request.admin, request.number('bytes'))}"}


@_for_script
def upload(request: AdminRequest) -> dict[str, object]:
    for _, piece in request.uploads("piece"):
        imports.upload(request.admin, request.path("id"), request.text("name"), piece, request.number("offset"))
    return {}


@_for_script
def progress(request: AdminRequest) -> dict[str, object]:
    status = imports.status(request.admin, request.path("id"))
    return {"state": status.state, "done": status.done, "total": status.total}


def show(request: AdminRequest, problems: Sequence[UserError] = ()) -> Response:
    status = imports.status(request.admin, request.path("id"))
    if status.state == "open":
        return _preview(request, ColumnMapping(), problems)
    skip = request.number("skip")
    # Those that can be mended here come first.
    failures = sorted(status.failures.items(), key=lambda pair: pair[1].applicant is None)
    return request.page(
        "import_result",
        400 if problems else 200,
        problems=problems,
        here=_here(request),
        status=status,
        failures=failures[skip : skip + FAILURES_A_PAGE],
        next_skip=skip + FAILURES_A_PAGE if len(failures) > skip + FAILURES_A_PAGE else None,
    )


def remap(request: AdminRequest) -> Response:
    """Only what the admin changed is their word: the rest is read afresh from next month's file."""
    for name, data in request.uploads("roster"):
        imports.replace_roster(request.admin, request.path("id"), name, data)
    columns = zip(request.texts("heading"), request.texts("was"), request.texts("field"), strict=False)
    statuses = zip(request.texts("status"), request.texts("meaning"), strict=False)
    mapping = ColumnMapping(
        {heading: field for heading, was, field in columns if field and field != was},
        {status: meaning for status, meaning in statuses if meaning},
        request.text("encoding") or None,
        request.text("date_order") or None,
    )
    return _preview(request, mapping)


def confirm(request: AdminRequest) -> Response:
    try:
        imports.confirm(request.admin, request.path("id"), request.number("max_suspend"))
    except UserError as error:
        return show(request, [error])
    return RedirectResponse(_here(request), 303)


def mend(request: AdminRequest) -> Response:
    photo = None if request.text("vouched") else next(iter(request.uploads("photo")), None)
    try:
        if not (photo or request.text("vouched")):
            raise UserError("No photo was chosen", "Choose one.")
        report = imports.mend(request.admin, request.path("id"), request.number("failure"), photo)
    except UserError as error:
        return show(request, [error])
    if report.skipped:
        return request.done(words.advice(report.skipped[0].problem), _here(request), "bad")
    names = ", ".join(person.name for person in (*report.added, *report.updated, *report.unchanged))
    return request.done(f"Enrolled {names}.", _here(request))


def show_photo(request: AdminRequest) -> Response:
    photo = imports.failed_photo(request.admin, request.path("id"), request.number("failure"))
    return Response(photo, media_type="image/jpeg")


def stop(request: AdminRequest) -> Response:
    imports.stop(request.admin, request.path("id"))
    return RedirectResponse(_here(request), 303)


def discard(request: AdminRequest) -> Response:
    imports.discard(request.admin, request.path("id"))
    return RedirectResponse("/people", 303)


def _here(request: AdminRequest) -> str:
    return f"/people/import/{request.path('id')}"


def _preview(request: AdminRequest, mapping: ColumnMapping, problems: Sequence[UserError] = ()) -> Response:
    sync = request.text("sync") == "yes"
    preview = imports.preview(request.admin, request.path("id"), mapping, sync)
    values = {"fields": FIELDS, "encodings": ENCODINGS, "differences": _differences, "here": _here(request)}
    problems = [*problems, *filter(None, [preview.problem])]
    return request.page("import_preview", preview=preview, sync=sync, problems=problems, **values)


def _differences(before: Person, after: Person) -> str:
    def shown(person: Person) -> dict[str, str]:
        dates = {name: getattr(person, name) for name in ("valid_from", "valid_until", "consent_date")}
        texts = {"name": person.name, "staff_id": person.staff_id, "groups": "; ".join(sorted(person.groups))}
        texts |= {name: when and validity_text(when) for name, when in dates.items()}
        return {name: text or "none" for name, text in (texts | {"consent_form": person.consent_reference}).items()}

    old, new = shown(before), shown(after)
    changes = [f"{words.label(name)}: {old[name]} → {new[name]}." for name in old if old[name] != new[name]]
    changes += ["New badge."] * (before.badges != after.badges) + ["New PIN."] * (before.pin_hash != after.pin_hash)
    return " ".join(changes)


ROUTES = [
    admin_route("/people/import", show_start),
    _route("/people/import", start),
    admin_route("/people/import/{id}", show),
    _route("/people/import/{id}", remap, uploads=True),
    _route("/people/import/{id}/files", upload, uploads=True),
    _route("/people/import/{id}/confirm", confirm),
    admin_route("/people/import/{id}/progress", progress),
    admin_route("/people/import/{id}/photo", show_photo),
    _route("/people/import/{id}/mend", mend, uploads=True),
    _route("/people/import/{id}/stop", stop),
    _route("/people/import/{id}/discard", discard),
]
