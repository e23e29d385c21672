"""Photos, imports and shortlists. Their 6 MB of libraries load at first use."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from mgface_edge.admin import people
from mgface_edge.errors import UserError
from mgface_edge.web.api.common import Caller, Payload, Text, Upload, Who

if TYPE_CHECKING:
    from mgface_edge.people.enrolment.report import Report

router = APIRouter()

Confirmed = Annotated[bool, Query(description="Take a picture that was refused for want of an admin's word.")]


class ImportOptions(Payload):
    columns: dict[Text, Text] = Field({}, description="From a heading to a field, or `ignore`.")
    statuses: dict[Text, Literal["active", "suspended"]] = Field({})
    encoding: Text | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    sync: bool = Field(False, description="Suspend those whom the roster does not list.")


class ImportId(BaseModel):
    id: str


class ImportPreview(BaseModel):
    columns: list[dict[str, Any]]
    statuses: dict[str, str | None]
    problem: str | None = Field(description="What is left to map. Until then there is no report.")
    report: dict[str, Any] | None
    unlisted: list[str] = Field(description="The ids of those whom a sync suspends.")
    large_cut: str | None = Field(description="If set, confirming needs `max_suspend`.")


class ImportProgress(BaseModel):
    state: Literal["open", "running", "done", "failed"]
    done: int
    total: int
    problem: str | None
    report: dict[str, Any] | None


def _taken(report: "Report") -> dict[str, Any]:
    if report.failed and report.skipped:
        skip = report.skipped[0]
        remedy = "If it is right, send it again with confirmed=true." if skip.can_confirm else skip.problem.remedy
        raise UserError(skip.problem.cause, remedy)
    return report.to_json()


@router.post("/people/{id}/photos")
def add_photo(admin: Caller, who: Who, photo: Upload, confirmed: Confirmed = False) -> dict[str, Any]:
    """The body is the photo's file. The answer is as from `enroll --json`."""
    from mgface_edge.admin import enrolment

    return _taken(enrolment.add_photos(admin, who, [("photo", photo)], confirmed))


@router.post("/people/{id}/capture")
def capture_photos(admin: Caller, who: Who, door: Text | None = None, confirmed: Confirmed = False) -> dict[str, Any]:
    """Takes their pictures with a door's camera."""
    from mgface_edge.admin import enrolment

    person = people.get_person(admin, who)
    return _taken(enrolment.add_photos(admin, person.id, enrolment.take_pictures(admin, door), confirmed))


@router.post("/imports", status_code=201)
def start_import(admin: Caller) -> ImportId:
    """Then upload its files, preview it and confirm it."""
    from mgface_edge.admin import imports

    return ImportId(id=imports.start(admin))


@router.put("/imports/{import_id}/files", status_code=204)
def upload_file(
    admin: Caller, import_id: str, name: Text, piece: Upload, offset: Annotated[int, Query(ge=0, le=2**40)] = 0
) -> None:
    """A photo, a zip or a spreadsheet. A large one comes in pieces, in order."""
    from mgface_edge.admin import imports

    imports.upload(admin, import_id, name, piece, offset)


@router.post("/imports/{import_id}/preview")
def preview_import(admin: Caller, import_id: str, options: ImportOptions) -> ImportPreview:
    from mgface_edge.admin import imports
    from mgface_edge.people.enrolment.columns import ColumnMapping

    shown = imports.preview(admin, import_id, ColumnMapping(**options.model_dump(exclude={"sync"})), options.sync)
    return ImportPreview(
        columns=list(map(asdict, shown.columns)),
        statuses=shown.statuses,
        problem=str(shown.problem) if shown.problem else None,
        report=shown.report.to_json() if shown.report else None,
        unlisted=[person.id for person in shown.unlisted],
        large_cut=shown.large_cut,
    )


@router.post("/imports/{import_id}/confirm", status_code=204)
def confirm_import(admin: Caller, import_id: str, max_suspend: Annotated[int, Query(ge=0)] = 0) -> None:
    """Starts what the last preview showed."""
    from mgface_edge.admin import imports

    imports.confirm(admin, import_id, max_suspend)


@router.get("/imports/{import_id}")
def import_progress(admin: Caller, import_id: str) -> ImportProgress:
    from mgface_edge.admin import imports

    now = imports.status(admin, import_id)
    report = now.report.to_json() if now.report else None
    return ImportProgress(state=now.state, done=now.done, total=now.total, problem=now.problem, report=report)


@router.delete("/imports/{import_id}", status_code=204)
def discard_import(admin: Caller, import_id: str) -> None:
    from mgface_edge.admin import imports

    imports.discard(admin, import_id)


@router.post("/shortlist")
def make_shortlist(admin: Caller, request: Request, photo: Upload) -> dict[str, Any]:
    """The likeliest people for a photo, as `shortlist --json` gives them. It opens nothing."""
    from mgface_edge.admin import shortlist

    if (kiosk := request.app.state.kiosk) is None:
        raise UserError("This board has no camera, and so no models", "Ask a door.")
    return shortlist.make_shortlist(admin, photo, kiosk.model_id, kiosk.match).to_json()
