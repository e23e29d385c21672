"""An import from the console or the API: upload, preview, confirm, and then mend each failure."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Literal, TypeVar

from mgface_edge.admin import doors, import_jobs
from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.admin.enrolment import audit_from_worker
from mgface_edge.admin.import_jobs import Preview, Source
from mgface_edge.admin.uploads import Pending, Upload, check_room
from mgface_edge.admin.worker import WorkerProcess
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.columns import ColumnMapping
from mgface_edge.people.enrolment.report import Report, Skip
from mgface_edge.tasks import running

Result = TypeVar("Result")


@dataclass(frozen=True)
class ImportStatus:
    state: Literal["open", "running", "done", "failed"] = "open"
    done: int = 0
    total: int = 0
    """Photos."""
    report: Report | None = None
    problem: str | None = None
    failures: dict[int, Skip] = field(default_factory=dict)
    """The report's skips, by a number that `mend` takes."""


@dataclass
class _Import:
    upload: Upload
    status: ImportStatus = field(default_factory=ImportStatus)
    roster: str | None = None
    mapping: ColumnMapping = field(default_factory=ColumnMapping)
    shown: Preview | None = None
    """What `confirm` agrees to."""
    stopping: bool = False
    task: ExitStack = field(default_factory=ExitStack)


_imports = Pending[_Import](8, 3600, "imports")
_worker = WorkerProcess()
"""Apart from the shared one, which an import would hold for minutes."""
_running = threading.Lock()
_numbers = count(1)


@action(Role.ADMIN)
def start(admin: Admin, size_bytes: int = 0) -> str:
    check_room(admin.home, size_bytes)
    return _imports.add(admin, _Import(Upload(admin.home)))


@action(Role.ADMIN)
def upload(admin: Admin, import_id: str, name: str, data: bytes, offset: int = 0) -> None:
    """A photo, a zip or a spreadsheet, in pieces if it is large. `name` may hold folders."""
    _reopened(admin, import_id).upload.write(name, data, offset)


@action(Role.ADMIN)
def replace_roster(admin: Admin, import_id: str, name: str, data: bytes) -> None:
    one = _reopened(admin, import_id)
    one.roster = _add_unlisted(one, name, data)


@action(Role.ADMIN)
def preview(admin: Admin, import_id: str, mapping: ColumnMapping | None = None, sync: bool = False) -> Preview:
    """`mapping` adds to what was given before."""
    one = _reopened(admin, import_id)
    one.mapping |= mapping or ColumnMapping()
    one.shown = _run(partial(import_jobs.preview, _source(admin, one), sync))
    return one.shown


@action(Role.ADMIN)
def confirm(admin: Admin, import_id: str, max_suspend: int = 0) -> None:
    """Starts what the last preview showed. A suspiciously large cut needs its size in `max_suspend`."""
    one = _imports.get(admin, import_id)
    shown = one.shown
    if not (shown and shown.report):
        raise UserError("This import has no preview to confirm", "Look at the preview first.")
    if shown.large_cut and max_suspend < len(shown.unlisted):
        raise UserError(shown.large_cut, "If that is right, say so, and confirm again.")
    if not _running.acquire(blocking=False):
        raise _busy()
    one.shown, one.stopping, one.status = None, False, ImportStatus("running", total=shown.photos)

    def advance(photos: int) -> None:
        _imports.get(admin, import_id)  # It does not expire while it runs.
        if one.stopping:
            raise UserError("The import was stopped", "Those who were done are kept.")
        one.status = replace(one.status, done=one.status.done + photos)

    def work(_: object) -> None:
        if one.status.state != "running":  # the task is run again after a failure
            return
        end = replace(one.status, state="failed", problem="The import broke off. Those who were done are kept.")
        try:
            job = partial(import_jobs.run, _source(admin, one), [person.id for person in shown.unlisted])
            report = _worker.run(job, advance)
            if (report.suspended or report.updated) and (behind := doors.unconfirmed(admin)):
                report.notes.append(doors.not_confirmed(behind))
            end = _with_report(replace(end, state="done", problem=None), report)
        except UserError as error:
            end = replace(end, problem=str(error))
        finally:
            _running.release()
            one.status = end

    one.task.enter_context(running("import", work))


@action(Role.ADMIN)
def status(admin: Admin, import_id: str) -> ImportStatus:
    return _imports.get(admin, import_id).status


@action(Role.ADMIN)
def unfinished(admin: Admin) -> dict[str, ImportStatus]:
    return {key: one.status for key, one in _imports.of(admin).items()}


@action(Role.ADMIN)
def failed_photo(admin: Admin, import_id: str, failure: int) -> bytes:
    """A small JPEG."""
    one, skip = _failure(admin, import_id, failure)
    return _run(partial(import_jobs.picture, _source(admin, one), skip.file))


@action(Role.ADMIN)
def mend(admin: Admin, import_id: str, failure: int, photo: tuple[str, bytes] | None = None) -> Report:
    """Tries that person again with another photo, or else on the admin's word that the doubted one is theirs."""
    one, skip = _failure(admin, import_id, failure)
    whole, applicant = one.status.report, skip.applicant
    if not (whole and applicant and (photo or skip.can_confirm)):
        raise UserError("That can't be mended here", skip.problem.remedy)
    files = [Path(_add_unlisted(one, *photo))] if photo else [] if skip.row else [skip.file]
    applicant = replace(applicant, photos=tuple(files), photo_missing=False)
    report = _run(partial(import_jobs.retry, _source(admin, one), applicant, not photo))
    merged = replace(
        whole,
        added=whole.added + report.added,
        updated=whole.updated + report.updated,
        left_out=[name for name in whole.left_out if name != applicant.name or report.failed],
        skipped=[*report.skipped, *(other for other in whole.skipped if other is not skip)],
    )
    one.status = _with_report(one.status, merged)
    return report


@action(Role.ADMIN)
def stop(admin: Admin, import_id: str) -> None:
    one = _imports.get(admin, import_id)
    one.stopping = True
    one.task.close()


@action(Role.ADMIN)
def discard(admin: Admin, import_id: str) -> None:
    stop(admin, import_id)
    _imports.drop(admin, import_id)


def _reopened(admin: Admin, import_id: str) -> _Import:
    one = _imports.get(admin, import_id)
    if one.status.state == "running":
        raise _busy()
    one.status, one.shown = ImportStatus(), None
    return one


def _source(admin: Admin, one: _Import) -> Source:
    config = admin.config()
    return Source(
        admin.home,
        one.upload.files,
        one.roster,
        one.mapping,
        config.enrolment,
        config.rules.zone,
        audit_from_worker(admin),
    )


def _add_unlisted(one: _Import, name: str, data: bytes) -> str:
    """In a hidden folder, so that it is not taken for one of the photos."""
    one.upload.write(path := f".{next(_numbers)}/{PureWindowsPath(name).name[-100:] or 'file'}", data)
    return path


def _failure(admin: Admin, import_id: str, failure: int) -> tuple[_Import, Skip]:
    one = _imports.get(admin, import_id)
    if not (skip := one.status.failures.get(failure)):
        raise UserError("That has been mended already", "Reload the page.")
    return one, skip


def _with_report(before: ImportStatus, report: Report) -> ImportStatus:
    """A failure keeps its number, so a page that is out of date can't mend another."""
    numbers = {id(skip): number for number, skip in before.failures.items()}
    failures = {numbers.get(id(skip)) or next(_numbers): skip for skip in report.skipped}
    return replace(before, report=report, failures=failures)


def _run(job: Callable[[], Result]) -> Result:
    if _running.locked():
        raise _busy()
    return _worker.run(job)


def _busy() -> UserError:
    return UserError("An import is running", "Try again when it has finished.")
