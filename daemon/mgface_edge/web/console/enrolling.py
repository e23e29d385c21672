"""Adding a person, or another look of one, by photo or at the door's camera."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

from starlette.responses import JSONResponse, Response

from mgface_edge.admin.people import find_person
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.details import parse_details
from mgface_edge.people.enrolment.enrol import enrol
from mgface_edge.people.enrolment.live_capture import sit_at_camera
from mgface_edge.people.enrolment.photos import BadPhoto
from mgface_edge.people.enrolment.plan import Applicant, Plan
from mgface_edge.people.enrolment.report import Skip
from mgface_edge.people.person import Person, clean_name, printable
from mgface_edge.web.console.jobs import previews
from mgface_edge.web.console.people import FIELDS, typed_details
from mgface_edge.web.console.request import DRAFT_SECONDS, AdminRequest, admin_route
from mgface_edge.web.rendering import view_of

_DOUBTS = ("mismatch", "duplicate", "erased")
"""What an admin may overrule."""


def show_form(visit: AdminRequest, problems: Sequence[UserError] = (), doubted: Plan | None = None) -> Response:
    draft, pictures = _draft(visit, doubted) if doubted else (None, [])
    texts = dict.fromkeys(FIELDS, "") | typed_details(visit)
    values = {"person": _known(visit), "texts": texts, "draft": draft, "pictures": pictures}
    return visit.page("add", 400 if problems else 200, problems=problems, **values)


def add(visit: AdminRequest) -> Response:
    person = _known(visit)
    try:
        name = person.name if person else clean_name(visit.text("name"))
        details = parse_details({key: text for key, text in typed_details(visit).items() if text.strip()})
        at_camera = visit.text("source") == "camera"
        plan = _from_camera(visit, name) if at_camera else _from_uploads(visit, name)
        applicant = replace(plan.applicants[0], details=details, person_id=person.id if person else None)
        plan = replace(plan, applicants=[applicant])
        if not at_camera:
            return _carry_out(visit, plan, vouched=False)
    except UserError as error:
        return show_form(visit, [error])
    # The camera takes whoever stands at the door, so the admin sees the pictures first.
    draft, pictures = _draft(visit, plan)
    texts = typed_details(visit)
    return visit.page("review", name=name, person=person, texts=texts, draft=draft, pictures=pictures)


def add_draft(visit: AdminRequest) -> Response:
    plan = visit.console.drafts.by_key().get(key := visit.text("draft"))
    if visit.text("discard"):
        visit.console.drafts.drop(key)
        return show_form(visit)
    try:
        if plan is None:
            raise UserError(
                f"Pictures wait {DRAFT_SECONDS // 60} minutes at most, and these are gone", "Add them again."
            )
        response = _carry_out(visit, plan, vouched=visit.text("vouched") == "yes")
    except UserError as error:
        return show_form(visit, [error])
    visit.console.drafts.drop(key)
    return response


def watch_sitting(visit: AdminRequest) -> Response:
    """The camera is shown only while a sitting is on."""
    doorstep = visit.controls.view.doorstep
    prompt, image = doorstep.prompt, doorstep.glimpse.image
    return JSONResponse({"prompt": prompt, "view": view_of(image) if prompt and image is not None else None})


def _known(visit: AdminRequest) -> Person | None:
    return find_person(visit.home, who) if (who := visit.text("person")) else None


def _from_uploads(visit: AdminRequest, name: str) -> Plan:
    files: dict[Path, bytes] = {}
    for place, (file_name, content) in enumerate(visit.uploads("photos")):
        files[Path(str(place), PureWindowsPath(file_name).name[-100:])] = content  # a phone calls them all image.jpg
    if not files:
        raise UserError("No photo was chosen", "Choose one, or use the door's camera.")
    return Plan([Applicant(name, tuple(files))], read=files.__getitem__)


def _from_camera(visit: AdminRequest, name: str) -> Plan:
    doorstep = visit.controls.view.doorstep

    def say(prompt: str | None) -> None:
        doorstep.prompt = prompt

    visit.record("camera_used")
    try:
        return visit.console.helper.run(partial(sit_at_camera, visit.home, visit.controls.camera, name), say)
    finally:
        say(None)


def _draft(visit: AdminRequest, plan: Plan) -> tuple[str, list[str]]:
    """Keeps the plan. Its key, and its pictures to show."""
    visit.console.drafts.keep(key := secrets.token_urlsafe(), plan)
    return key, visit.console.helper.run(partial(previews, plan))


def _carry_out(visit: AdminRequest, plan: Plan, vouched: bool) -> Response:
    (applicant,) = plan.applicants
    confirmed = [applicant.name] if vouched else []
    job = partial(enrol, visit.home, plan, visit.controls.enrolment, confirmed=confirmed, actor=visit.session.actor)
    report = visit.console.helper.run(job)
    problems = [_about_its_file(skip) for skip in report.skipped]
    doubted = tuple(s.file for s in report.skipped if isinstance(s.problem, BadPhoto) and s.problem.code in _DOUBTS)
    if report.failed:
        visit.record("enrolment_refused", applicant.person_id)
        again = replace(plan, applicants=[replace(applicant, photos=doubted)]) if doubted else None
        return show_form(visit, problems, again)
    (person,) = (*report.added, *report.updated, *report.unchanged)
    what = "Enrolled" if report.added else "Updated" if report.updated else "Nothing was new for"
    left_out = "".join(f" Left out {problem.cause}." for problem in problems)
    return visit.done(f"{what} {person.name}.{left_out}", f"/people/{person.id}")


def _about_its_file(skip: Skip) -> UserError:
    return UserError(f"{printable(skip.file.name)}: {skip.problem.cause}", skip.problem.remedy)


ROUTES = [
    admin_route("/people/new", show_form),
    admin_route("/people/new", add, "POST", uploads=True),
    admin_route("/people/new/draft", add_draft, "POST"),
    admin_route("/people/new/sitting", watch_sitting),
]
