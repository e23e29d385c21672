"""Carrying out a plan. Each person lands whole or not at all, and running it again changes nothing."""

import fcntl
import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, nullcontext
from datetime import date
from itertools import islice
from pathlib import Path

from mgface_edge.audit.entries import record_admin
from mgface_edge.errors import UsageError
from mgface_edge.face.bundle import Bundle
from mgface_edge.files import cannot_write, give_to_folder_owner
from mgface_edge.people.crops import pack_vector
from mgface_edge.people.enrolment.checks import FaceChecks
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.known import read_known
from mgface_edge.people.enrolment.parallel import in_order
from mgface_edge.people.enrolment.photos import BadPhoto, digest_of
from mgface_edge.people.enrolment.plan import Applicant, Plan
from mgface_edge.people.enrolment.report import Report, Skip
from mgface_edge.people.enrolment.settings import EnrolmentSettings
from mgface_edge.people.enrolment.validator import EnrolmentValidator, Shot, ValidationResult
from mgface_edge.people.person import printable, text_key
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.store import Store

SAVE_EVERY_SECONDS = 1.0


def enrol(
    home: Path,
    plan: Plan,
    settings: EnrolmentSettings,
    *,
    confirmed: Collection[str] = (),
    dry_run: bool = False,
    on_photo: Callable[[], None] = lambda: None,
    actor: str | None = None,
) -> Report:
    """`confirmed` holds the names or staff ids of those whose photos the admin vouches for."""
    vouched_for = _confirmed(plan, confirmed)
    bundle, store = Bundle.open(home), Store(home)
    studio = PhotoAnalyzer(bundle)
    report = Report(dry_run, skipped=list(plan.skipped), notes=list(plan.notes))
    report.left_out += [skip.name for skip in plan.skipped if skip.name]

    with nullcontext() if dry_run else _alone(home):
        known = read_known(store, bundle.model_id, studio)
        with store.reading() as gallery:
            files, was_erased = gallery.enrolled_files(), gallery.erasures.file_test()
        names = {person.name for person in known.people.values()}
        newcomers = sum(len(applicant.photos) for applicant in plan.applicants if applicant.name not in names)
        checks = FaceChecks(bundle, known.all_templates(), newcomers)
        registrar = EnrolmentValidator(known, files, checks, plan.applicants, settings.require_consent)

        def shoot(job: tuple[Applicant, Path]) -> Shot:
            applicant, file = job
            try:
                data = plan.read(file)
                digest = digest_of(data)
                if registrar.has_file(applicant, digest):
                    return Shot(file, digest)
                return Shot(file, digest, studio.likeness(data), erased=was_erased(digest))
            except BadPhoto as problem:
                return Shot(file, problem=problem)
            finally:
                on_photo()

        jobs = ((applicant, file) for applicant in plan.applicants for file in applicant.photos)
        waiting: list[ValidationResult] = []
        saved_at = time.monotonic()
        with closing(in_order(shoot, jobs)) as shots:
            for place, applicant in enumerate(plan.applicants):
                ruling = registrar.rule(applicant, list(islice(shots, len(applicant.photos))), place in vouched_for)
                _note(report, plan, applicant, ruling)
                if ruling.is_new and registrar.could_be(applicant):
                    report.notes.append(f"{applicant.name} is added beside a namesake who has another face and no id.")
                if not dry_run and (ruling.taken or ruling.changes):
                    waiting.append(ruling)
                if waiting and (time.monotonic() - saved_at > SAVE_EVERY_SECONDS or place == len(plan.applicants) - 1):
                    _save(store, waiting, bundle.model_id, actor)
                    waiting, saved_at = [], time.monotonic()

    enrolled = {text_key(person.name) for person in known.people.values()}
    report.left_out = [name for name in dict.fromkeys(report.left_out) if text_key(name) not in enrolled]
    return report


def _confirmed(plan: Plan, names: Collection[str]) -> set[int]:
    places = set()
    for name in names:
        key = text_key(name.replace("_", " "))
        fitting = {
            place
            for place, one in enumerate(plan.applicants)
            if key in (text_key(text.replace("_", " ")) for text in (one.name, one.details.get("staff_id") or one.name))
        }
        if len(fitting) != 1:
            raise UsageError(
                f'--confirm "{printable(name)}" fits {len(fitting)} of the people to enrol',
                "Give one person's name as the summary shows it, or their id from the roster.",
            )
        places |= fitting
    return places


def _note(report: Report, plan: Plan, applicant: Applicant, ruling: ValidationResult) -> None:
    report.skipped += [Skip(file, problem, applicant.name) for file, problem in sorted(ruling.refused.items())]
    if ruling.objection and applicant.row is None:
        photos = [file for file in applicant.photos if file not in ruling.refused]
        report.skipped += [Skip(file, ruling.objection, applicant.name) for file in photos]
    elif ruling.objection and not any(skip.row == applicant.row for skip in plan.skipped):
        report.skipped.append(Skip(plan.roster, ruling.objection, applicant.name, applicant.row))

    report.notes += ruling.notes
    if ruling.person and (last_day := ruling.person.valid_until) and last_day < date.today():
        report.notes.append(f"{ruling.person.name} was valid until {last_day}, so is refused and will be purged.")

    if ruling.person is None:
        report.left_out.append(applicant.name)
    elif ruling.is_new:
        report.added.append(ruling.person)
    elif ruling.taken or ruling.changes:
        report.updated.append(ruling.person)
    elif not applicant.photos or len(ruling.refused) < len(applicant.photos):
        report.unchanged.append(ruling.person)


def _save(store: Store, rulings: list[ValidationResult], model_id: str, actor: str | None) -> None:
    added, updated = [], []
    with store.writing() as gallery:
        for ruling in rulings:
            assert ruling.person
            portraits = tuple(
                FaceSample(
                    Photo(shot.digest, printable(shot.file.name)), face.crop, {model_id: pack_vector(face.template)}
                )
                for shot in ruling.taken
                if (face := shot.likeness)
            )
            if ruling.is_new:
                gallery.put(PersonRecord(ruling.person, 1, portraits))
                added.append(ruling.person.id)
            else:
                gallery.update(ruling.person.id, *portraits, **ruling.changes)
                updated.append(ruling.person.id)
    for action, person_ids in (("person_enrolled", added), ("person_updated", updated)):
        if person_ids:
            record_admin(store.home, action, person_ids, actor)


@contextmanager
def _alone(home: Path) -> Iterator[None]:
    """Two enrolments at once would each add the same new person, so the second waits."""
    try:
        lock = os.open(home / "enrol.lock", os.O_RDONLY | os.O_CREAT, 0o600)
        give_to_folder_owner(home / "enrol.lock")
    except OSError as error:
        raise cannot_write(home, error) from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)
