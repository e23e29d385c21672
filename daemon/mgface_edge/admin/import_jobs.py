"""What the worker process does for an import. The daemon never opens a zip, a spreadsheet or a photo itself."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import partial
from pathlib import Path

from mgface_edge.admin.enrolment import thumbnail
from mgface_edge.admin.uploads import UploadedFiles
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment import enrol
from mgface_edge.people.enrolment.archive import zipped_files
from mgface_edge.people.enrolment.columns import ColumnMapping
from mgface_edge.people.enrolment.details import Applicant
from mgface_edge.people.enrolment.folder import PHOTO_SUFFIXES, Listing, list_bundles
from mgface_edge.people.enrolment.plan import Plan, choose_roster, plan_listing, read_spreadsheet
from mgface_edge.people.enrolment.report import Report
from mgface_edge.people.enrolment.settings import EnrolmentSettings
from mgface_edge.people.enrolment.sheet import Sheet
from mgface_edge.people.person import Person, tidy

MAX_PEOPLE = 20_000
SAMPLES = 3
MAX_STATUSES = 30


@dataclass(frozen=True)
class Column:
    heading: str
    field: str | None
    samples: list[str]
    risky: bool
    """It could end someone's access, and is neither used nor dismissed."""


@dataclass(frozen=True)
class Preview:
    """It has a `report` once nothing is left to map, and else a `problem`."""

    mapping: ColumnMapping
    roster: str | None = None
    columns: list[Column] = field(default_factory=list)
    statuses: dict[str, str | None] = field(default_factory=dict)
    """Those that only an admin can settle, with the answer so far."""
    problem: UserError | None = None
    report: Report | None = None
    photos: int = 0
    unlisted: list[Person] = field(default_factory=list)
    """Those whom a sync suspends."""
    large_cut: str | None = None


@dataclass(frozen=True)
class Source:
    home: Path
    files: UploadedFiles
    roster: str | None
    given: ColumnMapping
    settings: EnrolmentSettings
    zone: tzinfo | None
    audit: enrol.Audit

    @property
    def mapping(self) -> ColumnMapping:
        return enrol.site_mapping(self.home, self.settings, self.given)

    def listing(self) -> Listing:
        names = [name for name in self.files.spans if not name.startswith(".")]
        has_photos = any(Path(name).suffix.lower() in PHOTO_SUFFIXES for name in names)
        zips = [name for name in names if name.lower().endswith(".zip") and not has_photos]
        loose = {name: partial(self.files.read, name) for name in names if name not in zips}
        listing = list_bundles(Path(), [loose, *(zipped_files(Path(name), self.files.open(name)) for name in zips)])

        def read(file: Path) -> bytes:
            return self.files.read(str(file)) if str(file).startswith(".") else listing.read(file)

        return replace(listing, read=read)

    def roster_in(self, listing: Listing) -> Path | None:
        return Path(self.roster) if self.roster else choose_roster(listing, self.mapping)

    def plan(self, listing: Listing, roster: Path | None) -> Plan:
        if not (listing.photos or roster):
            raise UserError("There are no photos and no spreadsheet among these files", "Start again with others.")
        plan = plan_listing(listing, roster, self.mapping, self.zone)
        if max(len(plan.applicants), len(listing.photos)) > MAX_PEOPLE:
            raise UserError(f"An import takes {MAX_PEOPLE:,} people or photos", "Split it, or use the command line.")
        return plan


def preview(source: Source, sync: bool) -> Preview:
    shown = Preview(source.mapping)
    try:
        listing = source.listing()
        if roster := source.roster_in(listing):
            shown = replace(shown, roster=roster.name)
            sheet = Sheet(roster, read_spreadsheet(listing, roster), shown.mapping)
            statuses = {**dict.fromkeys(list(sheet.unknown_statuses)[:MAX_STATUSES]), **sheet.mapped_statuses}
            shown = replace(shown, columns=[_column(sheet, n) for n in range(len(sheet.headings))], statuses=statuses)
        plan = source.plan(listing, roster)
        unlisted, large_cut = enrol.unlisted(source.home, plan) if sync and roster else ([], None)
        return replace(
            shown,
            report=enrol.preview(source.home, plan),
            photos=sum(len(applicant.photos) for applicant in plan.applicants),
            unlisted=unlisted,
            large_cut=large_cut.cause if large_cut else None,
        )
    except UserError as problem:
        return replace(shown, problem=problem)


def run(source: Source, suspend: Collection[str], on_photos: Callable[[int], object]) -> Report:
    listing = source.listing()
    plan = source.plan(listing, source.roster_in(listing))
    return enrol.enrol(source.home, plan, source.settings, suspend=suspend, on_photos=on_photos, audit=source.audit)


def retry(source: Source, applicant: Applicant, confirmed: bool) -> Report:
    listing = source.listing()
    plan = Plan([applicant], roster=source.roster_in(listing), read=listing.read, mapping=source.mapping)
    names = [applicant.name] * confirmed
    return enrol.enrol(source.home, plan, source.settings, confirmed=names, wait=False, audit=source.audit)


def picture(source: Source, file: Path) -> bytes:
    return thumbnail(source.listing().read(file))


def _column(sheet: Sheet, place: int) -> Column:
    heading, name = sheet.headings[place], sheet.field_at(place)
    samples = [text[:40] for text in dict.fromkeys(map(tidy, sheet.values(place))) if text][:SAMPLES]
    return Column(heading, name, ["••••"] if name == "pin" else samples, heading in sheet.risky_headings)
