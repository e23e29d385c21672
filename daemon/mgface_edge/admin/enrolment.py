"""Adding people and their pictures: from a folder or a stick in this process, from uploads in the worker."""

import itertools
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath

import cv2

from mgface_edge.admin import credentials, doors, people
from mgface_edge.admin.context import Actor, Admin, Role, action
from mgface_edge.audit.entries import record_admin
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.clock import Moment
from mgface_edge.control import NotRunning
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.enrolment import enrol, signing, stick
from mgface_edge.people.enrolment.changes import ChangeFinder
from mgface_edge.people.enrolment.columns import ColumnMapping
from mgface_edge.people.enrolment.details import Applicant, Details
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.live_capture import capture, head_turn
from mgface_edge.people.enrolment.mounts import is_on_stick
from mgface_edge.people.enrolment.photos import decode_photo
from mgface_edge.people.enrolment.plan import Plan, plan_folder
from mgface_edge.people.enrolment.report import Report
from mgface_edge.people.person import clean_name
from mgface_edge.people.store import Store

Photos = Sequence[tuple[str, bytes]]
"""File names and contents."""
THUMBNAIL_PX = 320


@action(Role.ADMIN)
def plan_path(
    admin: Admin, path: Path, mapping: ColumnMapping, name: str | None, roster: Path | None, find_roster: bool
) -> Plan:
    config = admin.config()
    return plan_folder(
        path,
        name=name,
        roster=roster,
        find_roster=find_roster,
        mapping=enrol.site_mapping(admin.home, config.enrolment, mapping),
        zone=config.rules.zone,
        confined=is_on_stick(path),
    )


@action(Role.ADMIN)
def enrol_plan(
    admin: Admin,
    plan: Plan,
    confirmed: Collection[str] = (),
    suspend: Collection[str] = (),
    dry_run: bool = False,
    on_photos: Callable[[int], object] = lambda _: None,
) -> Report:
    """In this process, so not for the daemon."""
    return enrol.enrol(
        admin.home,
        plan,
        admin.config().enrolment,
        confirmed=confirmed,
        suspend=suspend,
        dry_run=dry_run,
        on_photos=on_photos,
        audit=admin.audit,
    )


@action(Role.ADMIN)
def check_new_person(admin: Admin, details: Details, with_face: bool) -> None:
    """Raises what `add_person` would for these details, before anyone stands at a camera."""
    applicant = _newcomer(details)
    if with_face and admin.config().enrolment.require_consent and not details.get("consent_date"):
        raise UserError("This site keeps a face only with a record of consent", "Fill in the consent date.")
    finder = ChangeFinder(Plan([applicant]), Store(admin.home))
    finder.require_new(applicant)
    for problem in finder.change(applicant, None).problems:
        raise problem


@action(Role.ADMIN)
def add_person(admin: Admin, details: Details, photos: Photos = (), confirmed: bool = False) -> Report:
    """`details` are from `parse_details`. It never changes an existing record."""
    check_new_person(admin, details, bool(photos))
    if photos:
        return _enrol_in_worker(admin, _newcomer(details), photos, confirmed)
    person = people.add_person(admin, {key: value for key, value in details.items() if key != "pin"})
    return Report(added=[credentials.set_pin(admin, person.id, details["pin"]) if "pin" in details else person])


@action(Role.ADMIN)
def add_photos(
    admin: Admin, who: str, photos: Photos, confirmed: bool = False, details: Details | None = None
) -> Report:
    """`details` may give the consent for someone's first picture."""
    person = people.get_person(admin, who)
    return _enrol_in_worker(admin, Applicant(person.name, (), details or {}, person_id=person.id), photos, confirmed)


@action(Role.ADMIN)
def take_pictures(
    admin: Admin,
    door: str | None = None,
    say: Callable[[str], None] = lambda _: None,
    show: Callable[[bytes], None] = lambda _: None,
) -> Photos:
    """At a running door, by default this one. Each frame is a job of its own, so other admins' jobs run between.

    `show` is given a small JPEG of each.
    """
    from mgface_edge.admin import worker

    def measure(picture: bytes) -> float:
        return worker.run(partial(_head_turn, admin.home, picture), show)

    door = door or _own_door(admin)
    admin.audit("camera_used", door=door)
    return capture((doors.camera_picture(admin, door) for _ in itertools.count()), measure, say)


@action(Role.ADMIN)
def take_pictures_here(admin: Admin, camera: CameraSettings, door: str | None, say: Callable[[str], None]) -> Photos:
    """For the command line: through the daemon if it runs, since it holds the camera."""

    def pictures() -> Generator[bytes | None, None, None]:
        try:
            while True:
                yield doors.camera_picture(admin, door or _own_door(admin))
        except NotRunning:
            if door:
                raise
        from mgface_edge.camera.feed import open_feed

        with open_feed(camera) as feed:
            yield from (cv2.imencode(".png", frame.image)[1].tobytes() if frame else None for frame in feed)

    measure = partial(head_turn, PhotoAnalyzer(Bundle.open(admin.home)))
    with closing(pictures()) as source:
        return capture(source, measure, say)


@action(Role.ADMIN)
def sign_stick(
    admin: Admin, path: Path, days: int, mapping: ColumnMapping, roster: Path | None, find_roster: bool
) -> tuple[signing.Manifest, Plan]:
    mapping = ColumnMapping.load(admin.home) | mapping
    manifest, plan = stick.sign_stick(admin.home, path, datetime.now(UTC), days, mapping, roster, find_roster)
    admin.audit("stick_signed", stick=manifest.id, files=len(manifest.files))
    return manifest, plan


@action(Role.ADMIN)
def pair_stick_key(admin: Admin, key: str, paired: bool) -> None:
    signing.pair(admin.home, key, paired)
    admin.audit("stick_key_paired" if paired else "stick_key_unpaired", key=key.strip().lower()[:16])


@action(Role.ADMIN)
def enrol_stick(admin: Admin, path: Path, now: Moment) -> Report:
    config, admin = admin.config(), replace(admin, actor=Actor("stick"))
    try:
        manifest, report = stick.enrol_stick(admin.home, path, config.enrolment, now, config.rules.zone, admin.audit)
    except UserError as error:
        admin.audit("stick_refused", why=error.code if isinstance(error, signing.StickRefused) else "failed")
        raise
    admin.audit("stick_enrolled", stick=manifest.id, people=report.counts())
    return report


def audit_from_worker(admin: Admin) -> enrol.Audit:
    """Like `admin.audit`, but it pickles."""
    return partial(record_admin, admin.home, actor=admin.actor.name)


def thumbnail(photo: bytes) -> bytes:
    """A small JPEG. Run it in a worker."""
    return cv2.imencode(".jpg", decode_photo(photo, THUMBNAIL_PX)[0])[1].tobytes()


def analyzer_for(home: Path) -> tuple[Bundle, PhotoAnalyzer]:
    """Kept from one of a worker's jobs to the next."""
    return _analyzer(home, Bundle.open(home).model_id)


@lru_cache(maxsize=1)
def _analyzer(home: Path, model_id: str) -> tuple[Bundle, PhotoAnalyzer]:
    return (bundle := Bundle.open(home)), PhotoAnalyzer(bundle)


def _head_turn(home: Path, picture: bytes, show: Callable[[bytes], None]) -> float:
    show(thumbnail(picture))
    return head_turn(analyzer_for(home)[1], picture)


def _own_door(admin: Admin) -> str:
    if not (door := admin.ask("status")["door"]):
        raise UserError("This computer has no camera", "Choose a door.")
    return door


def _newcomer(details: Details) -> Applicant:
    return Applicant(clean_name(details.get("name") or ""), (), details, must_be_new=True)


def _enrol_in_worker(admin: Admin, applicant: Applicant, photos: Photos, confirmed: bool) -> Report:
    """In the report, a photo's folder is its place in `photos`: a phone calls them all image.jpg."""
    from mgface_edge.admin import worker

    if not photos:
        raise UserError("No photo was chosen", "Choose one, or use a door's camera.")
    files = {
        Path(str(place), PureWindowsPath(name).name[-100:] or "photo"): data
        for place, (name, data) in enumerate(photos)
    }
    job = partial(enrol.enrol, admin.home, Plan.in_memory(applicant, files), admin.config().enrolment, wait=False)
    report = worker.run(partial(job, confirmed=[applicant.name] * confirmed, audit=audit_from_worker(admin)))
    if report.failed:
        admin.audit("enrolment_refused", applicant.person_id)
    return report
