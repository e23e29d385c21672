"""Decides who is to be enrolled from which files, by names and the roster alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.columns import ColumnMapping
from mgface_edge.people.enrolment.details import Applicant, Details
from mgface_edge.people.enrolment.filenames import PhotoIndex, labels_of, name_from, stem_of, words_of
from mgface_edge.people.enrolment.folder import Listing, list_files, read_listed, with_zips
from mgface_edge.people.enrolment.photos import BadPhoto
from mgface_edge.people.enrolment.report import Skip
from mgface_edge.people.enrolment.roster import Roster, read_roster
from mgface_edge.people.enrolment.table import read_tables
from mgface_edge.people.person import clean_name, text_key


@dataclass(frozen=True)
class Plan:
    applicants: list[Applicant]
    skipped: list[Skip] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    roster: Path | None = None
    read: Callable[[Path], bytes] = read_listed
    mapping: ColumnMapping = field(default_factory=ColumnMapping)

    @staticmethod
    def in_memory(applicant: Applicant, photos: Mapping[Path, bytes]) -> "Plan":
        return Plan([replace(applicant, photos=tuple(photos))], read=photos.__getitem__)

    def with_details(self, details: Details) -> "Plan":
        """Gives these to everyone for whom the roster has no such column, or an empty cell."""

        def filled(own: Details) -> Details:
            return {**own, **{key: value for key, value in details.items() if not own.get(key)}}

        applicants = [one if one.faulty else replace(one, details=filled(one.details)) for one in self.applicants]
        return replace(self, applicants=applicants)


def plan_folder(
    path: Path,
    *,
    name: str | None = None,
    roster: Path | None = None,
    find_roster: bool = True,
    mapping: ColumnMapping | None = None,
    zone: tzinfo | None = None,
    confined: bool = False,
) -> Plan:
    """`path` is a photo, a folder, a zip, or a roster beside its photos. With `name`, all the photos are of them."""
    listing = list_files(path, confined=confined)
    if listing.tables == [path]:
        roster, listing = path, list_files(path.parent, confined=confined)
    listing, mapping = with_zips(listing), mapping or ColumnMapping()
    if name is not None and listing.photos:
        return Plan([Applicant(clean_name(name), tuple(listing.photos))], _passed_over(listing), read=listing.read)
    return plan_listing(listing, roster or (choose_roster(listing, mapping) if find_roster else None), mapping, zone)


def choose_roster(listing: Listing, mapping: ColumnMapping) -> Path | None:
    tables = [file for file in listing.tables if file.stem.lower() == "roster"]
    tables = tables or [file for file in listing.tables if not _is_unrelated(file, listing, mapping)]
    if len(tables) > 1:
        raise UserError(
            f"There are several spreadsheets: {', '.join(map(str, tables[:5]))}",
            'Keep one called "roster", or choose with --roster FILE or --no-roster.',
        )
    return tables[0] if tables else None


def read_spreadsheet(listing: Listing, file: Path) -> bytes:
    try:
        return listing.read(file)
    except BadPhoto as error:
        raise UserError(f"{file}: {error.cause}", error.remedy) from error


def plan_listing(listing: Listing, roster: Path | None, mapping: ColumnMapping, zone: tzinfo | None = None) -> Plan:
    plan, labels = Plan([], _passed_over(listing), [], roster, listing.read), labels_of(listing)
    if roster:
        _follow_roster(plan, read_roster(roster, read_spreadsheet(listing, roster), mapping, zone), labels)
        departments = tuple({name for one in plan.applicants if (name := one.details.get("department"))})
        plan = replace(plan, mapping=mapping | ColumnMapping(departments=departments))
    else:
        plan.notes.extend(f"{table.name} was not used as a roster." for table in listing.tables)
        _follow_names(plan, labels)
    if roster and not (plan.applicants or plan.skipped):
        raise UserError(f"{roster} has headings, but no rows", "Give it a row for each person.")
    if not (plan.applicants or plan.skipped):
        raise UserError(f"There are no photos in {listing.root}", "Put in a Name.jpg, or a folder, for each person.")
    return plan


def _is_unrelated(table: Path, listing: Listing, mapping: ColumnMapping) -> bool:
    """Only if it plainly is, since a roster passed over would enrol everyone without their limits."""
    if len(listing.tables) == 1 and not listing.photos:
        return False
    try:
        tables = read_tables(table, listing.read(table), mapping.encoding)
    except UserError:
        return False
    words = set().union(*map(words_of, {cell for rows in tables for row in rows for cell in row}))
    about_people = words & set().union(*map(words_of, labels_of(listing).values()))
    return not about_people and not any(word.endswith(("name", "names")) for word in words)


def _passed_over(listing: Listing) -> list[Skip]:
    return [Skip(file, problem) for file, problem in listing.passed_over.items()]


def _follow_names(plan: Plan, labels: dict[Path, str]) -> None:
    photos: dict[str, list[Path]] = defaultdict(list)
    names: dict[str, str] = {}
    for photo, label in labels.items():
        try:
            name = name_from(label)
        except UserError as problem:
            plan.skipped.append(Skip(photo, problem))
        else:
            names.setdefault(text_key(name), name)
            photos[text_key(name)].append(photo)
    plan.applicants.extend(Applicant(names[key], tuple(own)) for key, own in photos.items())
    for one in plan.applicants:
        stems = [stem_of(photo).replace("_", " ") for photo in one.photos]
        if all(
            text.istitle() and not re.search(r"\d", text) and not words_of(text) & words_of(one.name) for text in stems
        ):
            plan.notes.append(
                f'"{one.name}" is taken as one person, after the folder that holds {one.photos[0].name}. '
                "If it is a group's folder, erase that person and move its photos up beside the others."
            )


def _follow_roster(plan: Plan, roster: Roster, labels: dict[Path, str]) -> None:
    plan.skipped.extend(roster.skipped)
    if roster.unused_headings:
        plan.notes.append(f"Columns of {roster.file.name} that were not used: {', '.join(roster.unused_headings)}")
    index, rows = PhotoIndex(labels), {row.row or 0: row for row in roster.rows}
    found: dict[int, list[Path]] = {}
    for number, row in rows.items():
        try:
            found[number] = index.named(cell) if (cell := roster.photo_cells[number]) else index.called(row)
        except UserError as problem:
            found[number] = []
            if not row.limits_only:
                plan.skipped.append(Skip(roster.file, problem, row.name, number, replace(row, photo_missing=True)))
    exact = {photo for photos in found.values() for photo in photos}
    for number, row in rows.items():
        if not (found[number] or roster.photo_cells[number]):
            found[number] = [photo for photo in index.called_like(row) if photo not in exact]

    claims = Counter(photo for photos in found.values() for photo in photos)
    for number, row in rows.items():
        photos = found[number]
        if not row.limits_only and (shared := [photo for photo in photos if claims[photo] > 1]):
            clash = UserError(f"{shared[0].name} fits another row too", 'Name each row\'s own file under "photo".')
            plan.skipped.append(Skip(roster.file, clash, row.name, number, replace(row, photo_missing=True)))
            row = replace(row, faulty=True)
        elif not row.limits_only:
            row = replace(row, photos=tuple(photos), photo_missing=bool(roster.photo_cells[number] and not photos))
        plan.applicants.append(row)

    unlisted = [photo for photo in labels if photo not in claims]
    no_row = BadPhoto("not_in_roster", f"No row of {roster.file.name} has this photo", "Add a row, or name it in one.")
    plan.skipped.extend(Skip(photo, no_row) for photo in unlisted)
    lacking = [row for number, row in rows.items() if not (found[number] or row.limits_only)]
    if lacking and 2 * len(unlisted) > len(labels):
        example = " or ".join(f'"{text}.jpg"' for text in (lacking[0].name, lacking[0].staff_id) if text)
        plan.notes.append(
            f'Most photos, such as "{unlisted[0].name}", are not named after a row. '
            f'Name each after its person, as in {example}, or give the file names in a "photo" column.'
        )
