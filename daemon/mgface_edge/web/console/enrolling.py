"""Adding a person, or another picture of one, from photos or at a door's camera."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from starlette.responses import JSONResponse, Response

from mgface_edge.admin import enrolment, people, worker
from mgface_edge.admin.enrolment import Photos
from mgface_edge.admin.uploads import Pending, Upload
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.details import Details, parse_details
from mgface_edge.people.enrolment.report import Report
from mgface_edge.people.person import Person, printable
from mgface_edge.web.console import forms, importing
from mgface_edge.web.console.request import AdminRequest, admin_route
from mgface_edge.web.rendering import data_url

_CREDENTIALS = ("badges", "pin")
_drafts = Pending[Upload](50, 900, "pictures")
"""Pictures that are not saved yet. Each is named by its place and its file's name."""
_captures: dict[str, dict[str, str | None]] = {}
"""By door: who is taking pictures there, the prompt, and the newest view."""


def show_form(request: AdminRequest) -> Response:
    return _page(request, "add")


def add(request: AdminRequest) -> Response:
    """Whatever goes wrong, the form comes back with its texts and its pictures."""
    draft, source, person = request.text("draft"), request.text("source"), _person(request)
    picked = request.texts("picked")
    try:
        if uploads := request.uploads("photos"):
            draft, picked = _keep(request, uploads)
            uploads.clear()  # the door has little memory
        details = _details(request)
        if source == "camera":
            if not person:
                enrolment.check_new_person(request.admin, details, with_face=True)
            # The camera takes whoever stands at the door, so the admin sees the pictures first.
            draft, picked = _keep(request, _take_pictures(request))
            return _page(request, "review", draft=draft, picked=picked)
        if source == "none" and not person:
            return _done(request, enrolment.add_person(request.admin, details), draft, [])
        files = _drafts.get(request.admin, draft).files if draft else None
        picked = [name for name in picked if files and name in files.spans]
        photos = [(name, files.read(name)) for name in picked if files]
        if not photos:
            raise UserError("No photo was chosen", "Choose one, or use a door's camera.")
        confirmed = request.text("vouched") == "yes"
        if person:
            report = enrolment.add_photos(request.admin, person.id, photos, confirmed, details)
        else:
            report = enrolment.add_person(request.admin, details, photos, confirmed)
    except UserError as error:
        return _page(request, "add", [error], draft, picked)
    problems = [UserError(f"{printable(s.file.name)}: {s.problem.cause}", s.problem.remedy) for s in report.skipped]
    if report.failed:
        doubted = [picked[int(skip.file.parent.name)] for skip in report.skipped if skip.can_confirm]
        return _page(request, "add", problems, draft, picked, doubted)
    return _done(request, report, draft, problems)


def discard(request: AdminRequest) -> Response:
    _drafts.drop(request.admin, request.text("draft"))
    return _page(request, "add")


def show_picture(request: AdminRequest) -> Response:
    files, name = _drafts.get(request.admin, request.path("draft")).files, request.text("name")
    if name not in files.spans:
        return Response(status_code=404)
    return Response(worker.run(partial(enrolment.thumbnail, files.read(name))), media_type="image/jpeg")


def watch_capture(request: AdminRequest) -> Response:
    """The camera is shown only to whoever is taking pictures with it."""
    own = (one for one in list(_captures.values()) if one["admin"] == request.admin.actor.name)
    return JSONResponse(next(own, {}))


def _person(request: AdminRequest) -> Person | None:
    return people.get_person(request.admin, who) if (who := request.text("person")) else None


def _details(request: AdminRequest) -> Details:
    credentials = {name: text for name in _CREDENTIALS if (text := request.text(name).strip())}
    details = forms.parse(forms.typed_details(request)) | parse_details(credentials)
    return {k: v for k, v in details.items() if k.startswith("consent")} if request.text("person") else details


def _keep(request: AdminRequest, photos: Photos) -> tuple[str, list[str]]:
    """In place of the form's earlier pictures."""
    upload = Upload(request.home)
    for place, (name, data) in enumerate(photos):
        upload.write(f"{place}/{name[-100:]}", data)
    _drafts.drop(request.admin, request.text("draft"))
    return _drafts.add(request.admin, upload), list(upload.files.spans)


def _take_pictures(request: AdminRequest) -> Photos:
    own_door = request.admin.config().door.name
    door = request.text("door") or own_door
    kiosk = request.console.kiosk if door == own_door else None
    capture: dict[str, str | None] = {"admin": request.admin.actor.name}
    if (other := _captures.setdefault(door, capture)) is not capture:
        raise UserError(f"{other['admin']} is taking pictures at that door", "Try again in half a minute.")

    def say(prompt: str | None) -> None:
        capture["prompt"] = prompt
        if kiosk:
            kiosk.state.prompt = prompt

    def show(jpeg: bytes) -> None:
        capture["view"] = data_url(jpeg)

    try:
        return enrolment.take_pictures(request.admin, door, say, show)
    finally:
        say(None)
        del _captures[door]


def _page(
    request: AdminRequest,
    template: str,
    problems: Sequence[UserError] = (),
    draft: str = "",
    picked: Sequence[str] = (),
    doubted: Sequence[str] = (),
) -> Response:
    kept: list[str] = []
    with suppress(UserError):
        kept = list(_drafts.get(request.admin, draft).files.spans)
    return request.page(
        template,
        400 if problems else 200,
        problems=problems,
        person=_person(request),
        texts=forms.typed_details(request) | {name: request.text(name) for name in (*_CREDENTIALS, "door")},
        groups=request.groups(),
        needs_consent=request.admin.config().enrolment.require_consent,
        **{"draft": draft if kept else "", "kept": kept, "picked": picked, "doubted": doubted},
    )


def _done(request: AdminRequest, report: Report, draft: str, problems: Sequence[UserError]) -> Response:
    _drafts.drop(request.admin, draft)
    (person,) = (*report.added, *report.updated, *report.unchanged)
    what = "Enrolled" if report.added else "Updated" if report.updated else "Nothing was new for"
    warnings = [f"Left out {problem.cause}." for problem in problems] + people.warnings_for(request.admin, person)
    notice = " ".join([f"{what} {person.name}.", *warnings])
    return request.done(notice, f"/people/{person.id}", "warn" if warnings else "good")


ROUTES = [
    admin_route("/people/new", show_form),
    admin_route("/people/new", add, "POST", uploads=True),
    admin_route("/people/new/discard", discard, "POST"),
    admin_route("/people/new/camera", watch_capture),
    admin_route("/people/new/pictures/{draft}", show_picture),
    *importing.ROUTES,
]
