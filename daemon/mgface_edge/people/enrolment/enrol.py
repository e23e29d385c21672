"""Carries out a plan. Each person is saved whole or not at all, and a second run changes nothing."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from mgface_edge.errors import UsageError, UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.files import file_lock
from mgface_edge.home import make_home
from mgface_edge.people.crops import pack_vector
from mgface_edge.people.enrolment.changes import Change, ChangeFinder
from mgface_edge.people.enrolment.checks import FaceChecks
from mgface_edge.people.enrolment.columns import ColumnMapping
from mgface_edge.people.enrolment.details import Applicant
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.filenames import name_key
from mgface_edge.people.enrolment.known import reembed_missing
from mgface_edge.people.enrolment.parallel import in_order
from mgface_edge.people.enrolment.photos import BadPhoto, digest_of
from mgface_edge.people.enrolment.plan import Plan
from mgface_edge.people.enrolment.report import Report, Skip
from mgface_edge.people.enrolment.settings import EnrolmentSettings
from mgface_edge.people.enrolment.validator import CheckedPhoto, EnrolmentValidator, ValidationResult
from mgface_edge.people.person import Person, printable, text_key
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.store import Store
from mgface_edge.people.template_cache import load_index

Audit = Callable[[str, list[str]], object]
"""Is told each action that was saved, with the ids of its people."""

SAVE_EVERY_SECONDS = 1.0
LARGE_CUT_PEOPLE, LARGE_CUT_SHARE = 3, 0.1


def enrol(
    home: Path,
    plan: Plan,
    settings: EnrolmentSettings,
    *,
    confirmed: Collection[str] = (),
    suspend: Collection[str] = (),
    dry_run: bool = False,
    wait: bool = True,
    on_photos: Callable[[int], object] = lambda _: None,
    audit: Audit = lambda *_: None,
) -> Report:
    """`confirmed` has the names or staff ids of those whose photos the admin accepts. `suspend` has people's ids."""
    accepted, store, report = _confirmed(plan, confirmed), Store(home), _empty_report(plan, dry_run)
    bundle = Bundle.open(home) if any(applicant.photos for applicant in plan.applicants) else None
    analyzer, model_id = bundle and PhotoAnalyzer(bundle), bundle.model_id if bundle else ""

    # Two enrolments at once would each add the same new person.
    with nullcontext(True) if dry_run else file_lock(make_home(home) / "enrol.lock", wait=wait) as alone:
        if not alone:
            raise UserError("An import is running", "Try again when it has finished.")
        finder, checks = ChangeFinder(plan, store), None
        if bundle and analyzer:
            reembed_missing(store, model_id, analyzer)
            newcomers = sum(len(one.photos) for one in plan.applicants if not finder.namesakes(one))
            checks = FaceChecks(bundle, load_index(store, model_id, with_covered=True), newcomers)
        ids = {person.id for one in plan.applicants if one.photos for person in finder.could_be(one)}
        with store.reading() as gallery:
            files = {(key, photo.digest) for key in ids for photo in gallery.photos(key)}
            templates = {key: [np.frombuffer(one, "<f4") for one in gallery.templates_of(key, model_id)] for key in ids}
            gone = [person for person_id in suspend if (person := gallery.intact_person(person_id))]
        validator = EnrolmentValidator(finder, checks, templates, files, settings.require_consent)

        def check(job: tuple[Applicant, Path]) -> CheckedPhoto:
            applicant, file = job
            assert analyzer
            try:
                data = plan.read(file)
                digest = digest_of(data)
                if validator.has_file(applicant, digest):
                    return CheckedPhoto(file, digest)
                return CheckedPhoto(file, digest, analyzer.likeness(data), erased=finder.was_erased(digest))
            except BadPhoto as problem:
                return CheckedPhoto(file, problem=problem)

        unsaved = [ValidationResult(Change(person, replace(person, suspended=True))) for person in gone]
        report.suspended += gone
        # Leavers first: their suspension must not wait for everyone's photos, or be lost with them.
        order = sorted(enumerate(plan.applicants), key=lambda pair: not pair[1].limits_only)
        saved_at = time.monotonic()
        with closing(in_order(check, ((one, file) for _, one in order for file in one.photos))) as checked:
            try:
                for place, applicant in order:
                    photos = list(islice(checked, len(applicant.photos)))
                    if photos:
                        on_photos(len(photos))
                    result = validator.validate(applicant, photos, place in accepted)
                    _note(report, plan, finder, applicant, result)
                    unsaved.append(result)
                    if not dry_run and time.monotonic() - saved_at > SAVE_EVERY_SECONDS:
                        batch, unsaved = unsaved, []
                        _save(store, batch, model_id, audit)
                        saved_at = time.monotonic()
            finally:
                if not dry_run:
                    _save(store, unsaved, model_id, audit)
        if not dry_run:
            plan.mapping.save(home)
    return _finished(report, finder)


def preview(home: Path, plan: Plan) -> Report:
    """What `enrol` would do if every photo were good. It reads none, so it is quick."""
    finder = ChangeFinder(plan, Store(home))
    validator, report = EnrolmentValidator(finder, None, {}), _empty_report(plan, dry_run=True)
    for applicant in plan.applicants:
        if applicant.photos:
            people = finder.could_be(applicant)
            try:
                result = ValidationResult(finder.change(applicant, people[0] if len(people) == 1 else None))
            except UserError as objection:
                result = ValidationResult(objection=objection)
        else:
            result = validator.validate(applicant, (), confirmed=False)
        _note(report, plan, finder, applicant, result)
    return _finished(report, finder)


def unlisted(home: Path, plan: Plan, most: int | None = None) -> tuple[list[Person], UserError | None]:
    """Whom the roster does not list, and why suspending them all is refused, if it is."""
    if not plan.roster:
        raise UsageError("Only a roster can say who has left", "Give one, or leave out --sync.")
    finder = ChangeFinder(plan, Store(home))
    people, everyone = finder.unlisted(plan.applicants), len(finder.unlisted(()))
    if most is None:
        most = min(max(LARGE_CUT_PEOPLE, int(LARGE_CUT_SHARE * everyone)), everyone // 2)
    too_many = UserError(
        f"{plan.roster.name} leaves out {len(people)} of {everyone} people, so it may be the wrong file",
        f"Nothing was changed. If it is right, give --max-suspend {len(people)}.",
    )
    return sorted(people, key=lambda person: text_key(person.name)), too_many if len(people) > most else None


def site_mapping(home: Path, settings: EnrolmentSettings, given: ColumnMapping) -> ColumnMapping:
    """What is given now comes before the config, and that before what was saved."""
    configured = ColumnMapping(date_order=None if settings.date_order == "unknown" else settings.date_order)
    return ColumnMapping.load(home) | configured | given


def _confirmed(plan: Plan, names: Collection[str]) -> set[int]:
    places = set()
    for name in names:
        key = name_key(name)
        fitting = {
            place
            for place, one in enumerate(plan.applicants)
            if key in (name_key(one.name), name_key(one.staff_id or one.name))
        }
        if len(fitting) != 1:
            raise UsageError(
                f'--confirm "{printable(name)}" fits {len(fitting)} of the people to enrol',
                "Give one person's name as the summary shows it, or their id from the roster.",
            )
        places |= fitting
    return places


def _empty_report(plan: Plan, dry_run: bool) -> Report:
    return Report(dry_run, skipped=list(plan.skipped), notes=list(plan.notes))


def _note(report: Report, plan: Plan, finder: ChangeFinder, applicant: Applicant, result: ValidationResult) -> None:
    name, change = applicant.name, result.change
    report.skipped += [
        Skip(file, problem, name, applicant=applicant) for file, problem in sorted(result.refused.items())
    ]
    if result.objection and not applicant.row:
        photos = [file for file in applicant.photos if file not in result.refused]
        report.skipped += [Skip(file, result.objection, name, applicant=applicant) for file in photos]
    elif plan.roster:
        problems = [result.objection] if result.objection and not applicant.photo_missing else []
        problems += change.problems if change else []
        report.skipped += [Skip(plan.roster, problem, name, applicant.row, applicant) for problem in problems]

    if change is None:
        if applicant.limits_only and any(not person.suspended for person in finder.could_be(applicant)):
            why = "could be about several people" if applicant.leaver else "can't be read"
            report.notes.append(f"{name} keeps the access that they have: row {applicant.row} {why}.")
        elif applicant.leaver and (others := finder.unlisted_namesakes(applicant)):
            report.notes.append(
                f"{name} has left, says row {applicant.row}, but the {name} with staff id {others[0].staff_id} keeps "
                "their access. If that is the same person, suspend them."
            )
        elif applicant.leaver:
            report.leavers.append(name)
        elif name:
            report.left_out.append(name)
        return
    report.notes += change.notes
    if change.before is None:
        report.added.append(change.after)
        if not applicant.must_be_new and finder.could_be(applicant):
            report.notes.append(f"{name} is added beside a namesake who has another face and no id.")
    elif change.fields.get("suspended"):
        report.suspended.append(change.after)
    elif result.taken or change.fields:
        report.updated.append(change.after)
        report.previous[change.after.id] = change.before
    elif not applicant.photos or len(result.refused) < len(applicant.photos):
        report.unchanged.append(change.after)


def _finished(report: Report, finder: ChangeFinder) -> Report:
    enrolled = {text_key(person.name) for person in finder.people.values()}
    report.left_out = [name for name in dict.fromkeys(report.left_out) if text_key(name) not in enrolled]
    return report


def _save(store: Store, results: Sequence[ValidationResult], model_id: str, audit: Audit) -> None:
    changes = [(one.change, one.taken) for one in results if one.change]
    changes = [(change, taken) for change, taken in changes if taken or change.fields or not change.before]
    if not changes:
        return
    done = defaultdict(list)
    with store.writing() as gallery:
        for change, taken in changes:
            samples = tuple(
                FaceSample(
                    Photo(one.digest, printable(one.file.name)), face.crop, {model_id: pack_vector(face.template)}
                )
                for one in taken
                if (face := one.face)
            )
            if change.before is None:
                gallery.put(PersonRecord(change.after, 1, samples))
                done["person_enrolled"].append(change.after.id)
            elif gallery.intact_person(change.after.id):  # else they were erased meanwhile, and stay so
                gallery.update(change.after.id, *samples, **change.fields)
                done["person_suspended" if change.fields.get("suspended") else "person_updated"].append(change.after.id)
    for action, person_ids in done.items():
        audit(action, person_ids)
