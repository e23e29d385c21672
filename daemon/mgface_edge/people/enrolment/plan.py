"""Who is to be enrolled from which files, going by names and the roster alone."""

import errno
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.details import Details
from mgface_edge.people.enrolment.folder import PHOTO_SUFFIXES, Listing, list_files
from mgface_edge.people.enrolment.photos import BadPhoto, read_file
from mgface_edge.people.enrolment.report import Skip
from mgface_edge.people.enrolment.roster import Roster, Row, read_roster
from mgface_edge.people.enrolment.table import read_tables
from mgface_edge.people.person import clean_name, text_key

_NOT_A_PERSON = re.compile(r"((staff|employee) )?(photos?|pictures?|images?)|staff|people|fotos?|dcim|\d{3}[a-z]{5}")
_CAMERA_NAME = re.compile(r"(IMG|DSC[FN]?|PXL)[ -]?E?\d{4,}.*|(WhatsApp Image|Screenshot) \d.*")
_COPY_MARK = re.compile(r"( - Copy| copy)?( ?\(\d{1,2}\))?$")


def read_listed(file: Path) -> bytes:
    """One bad file is skipped, but a folder that has gone stops the run: the rest would all be skipped too."""
    try:
        return read_file(file)
    except BadPhoto as problem:
        failure = problem.__cause__
        if isinstance(failure, OSError) and failure.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO, errno.EIO):
            try:
                gone = not any(file.parent.iterdir())
            except OSError:
                gone = True
            if gone:
                raise UserError(
                    f"{file.parent} has gone: was the stick pulled out?",
                    "Plug it in and enrol again. Nobody is half enrolled, and those already done are kept.",
                ) from problem
        raise


@dataclass(frozen=True)
class Applicant:
    """One person to add or update. `person_id` is set when the admin has said who it is."""

    name: str
    photos: tuple[Path, ...]
    details: Details = field(default_factory=dict)
    row: int | None = None
    person_id: str | None = None
    photo_missing: bool = False
    """Their row names a photo that was not found."""


@dataclass(frozen=True)
class Plan:
    applicants: list[Applicant]
    skipped: list[Skip] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    roster: Path = Path()
    read: Callable[[Path], bytes] = read_listed

    def with_details(self, details: Details) -> "Plan":
        """Give these to everyone for whom the roster has no such column, or an empty cell."""

        def filled(own: Details) -> Details:
            return {**own, **{key: value for key, value in details.items() if not own.get(key)}}

        return replace(self, applicants=[replace(one, details=filled(one.details)) for one in self.applicants])


def plan_folder(
    path: Path,
    *,
    name: str | None = None,
    roster: Path | None = None,
    find_roster: bool = True,
    date_order: str = "unknown",
    confined: bool = False,
) -> Plan:
    """`path` is a photo, a folder, or a roster with its photos beside it. With `name`, all the photos are of them."""
    listing = list_files(path, confined=confined)
    if listing.tables == [path]:
        roster, listing = path, list_files(path.parent, confined=confined)
    if name is not None and listing.photos:
        return Plan([Applicant(clean_name(name), tuple(listing.photos))], _passed_over(listing))
    return plan_listing(listing, roster or (choose_roster(listing) if find_roster else None), date_order)


def choose_roster(listing: Listing) -> Path | None:
    tables = [file for file in listing.tables if file.stem.lower() == "roster"]
    tables = tables or [file for file in listing.tables if not _is_unrelated(file, listing)]
    if len(tables) > 1:
        raise UserError(
            f"There are several spreadsheets: {', '.join(map(str, tables[:5]))}",
            'Keep one called "roster", or choose with --roster FILE or --no-roster.',
        )
    return tables[0] if tables else None


def _is_unrelated(table: Path, listing: Listing) -> bool:
    """Only if it plainly is, since a roster passed over would enrol everyone without their limits."""
    try:
        cells = (cell for rows in read_tables(table, read_file(table)) for row in rows for cell in row)
        words = set().union(*map(_words, cells))
    except UserError:
        return False
    about_people = words & set().union(*map(_words, _labels(listing).values()))
    return not about_people and not any(word.endswith(("name", "names")) for word in words)


def plan_listing(
    listing: Listing, roster_file: Path | None, date_order: str, read: Callable[[Path], bytes] = read_listed
) -> Plan:
    plan = Plan([], _passed_over(listing), [], roster_file or Path(), read)
    labels = _labels(listing)
    if roster_file:
        try:
            data = read(roster_file)
        except BadPhoto as error:
            raise UserError(f"{roster_file}: {error.cause}", error.remedy) from error
        _follow_roster(plan, read_roster(roster_file, data, date_order), labels)
    else:
        plan.notes.extend(f"{table.name} was not used as a roster." for table in listing.tables)
        _follow_names(plan, labels)
    if not (plan.applicants or plan.skipped):
        raise UserError(f"There are no photos in {listing.root}", "Put in a Name.jpg, or a folder, for each person.")
    return plan


def _passed_over(listing: Listing) -> list[Skip]:
    return [Skip(file, problem) for file, problem in listing.passed_over.items()]


def _labels(listing: Listing) -> dict[Path, str]:
    """What each photo's place calls it: the topmost folder with photos that is named like a person, else the file."""
    holders = {photo.parent for photo in listing.photos}
    labels = {}
    for photo in listing.photos:
        folders = photo.parents[: max(len(photo.parts) - len(listing.root.parts) - 1, 0)]
        own = [f for f in folders if f in holders and not _NOT_A_PERSON.fullmatch(_key(f.name))]
        labels[photo] = (own[-1].name if own else _bare_name(photo.name)).replace("_", " ")
    return labels


def _bare_name(file_name: str) -> str:
    """Without `.jpg`, and without the second `.jpg` that Windows hides."""
    file = Path(Path(file_name).stem)
    return file.stem if file.suffix.lower() in PHOTO_SUFFIXES else file.name


def _key(text: str) -> str:
    return text_key(text.replace("_", " "))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", _key(text)))


def _follow_names(plan: Plan, labels: dict[Path, str]) -> None:
    photos: dict[str, list[Path]] = defaultdict(list)
    names: dict[str, str] = {}
    for photo, label in labels.items():
        try:
            name = clean_name(_COPY_MARK.sub("", label))
            if _CAMERA_NAME.fullmatch(name):
                raise BadPhoto(
                    "no_name", "The file has a camera's name, not a person's", "Rename it, or give --name or a roster."
                )
        except UserError as problem:
            plan.skipped.append(Skip(photo, problem))
        else:
            names.setdefault(text_key(name), name)
            photos[text_key(name)].append(photo)
    plan.applicants.extend(Applicant(names[key], tuple(own)) for key, own in photos.items())
    for one in plan.applicants:
        called = [_bare_name(photo.name).replace("_", " ") for photo in one.photos]
        if all(
            text.istitle() and not re.search(r"\d", text) and not _words(text) & _words(one.name) for text in called
        ):
            plan.notes.append(
                f'"{one.name}" is taken as one person, after the folder that holds {one.photos[0].name}. '
                "If it is a group's folder, erase that person and move its photos up beside the others."
            )


def _follow_roster(plan: Plan, roster: Roster, labels: dict[Path, str]) -> None:
    plan.skipped.extend(roster.skipped)
    if roster.unused_headings:
        plan.notes.append(f"Columns of {roster.file.name} that were not used: {', '.join(roster.unused_headings)}")
    index = _PhotoIndex(labels)
    found: dict[int, list[Path]] = {}
    for row in roster.rows:
        try:
            found[row.number] = index.named(row.photo) if row.photo else index.called(row)
        except UserError as problem:
            found[row.number] = []
            if row.details is not None:
                plan.skipped.append(Skip(roster.file, problem, row.name, row.number))

    claims = Counter(photo for photos in found.values() for photo in photos)
    for row in roster.rows:
        photos = found[row.number]
        if row.details is None:
            continue
        if shared := [photo for photo in photos if claims[photo] > 1]:
            clash = UserError(f"{shared[0].name} fits another row too", 'Name each row\'s own file under "photo".')
            plan.skipped.append(Skip(roster.file, clash, row.name, row.number))
        else:
            missing = bool(row.photo and not photos)
            plan.applicants.append(Applicant(row.name, tuple(photos), row.details, row.number, photo_missing=missing))
    unlisted = BadPhoto(
        "not_in_roster", f"No row of {roster.file.name} has this photo", "Add a row, or name it in one."
    )
    plan.skipped.extend(Skip(photo, unlisted) for photo in labels if photo not in claims)


class _PhotoIndex:
    """Finds a row's photos among those listed, so a cell can never reach any other file."""

    def __init__(self, labels: dict[Path, str]) -> None:
        self._by_label: dict[str, list[Path]] = defaultdict(list)
        self._by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for photo, label in labels.items():
            self._by_label[_key(_COPY_MARK.sub("", label))].append(photo)
            parts = tuple(map(text_key, photo.parts))
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(photo)
            self._by_ending[(text_key(_bare_name(photo.name)),)].append(photo)

    def called(self, row: Row) -> list[Path]:
        return self._by_label.get(_key(row.staff_id)) or self._by_label.get(_key(row.name), [])

    def named(self, cell: str) -> list[Path]:
        photos = self._find(cell)
        if not photos:
            for part in filter(str.strip, re.split(r"[;,|\n]", cell)):
                if not (found := self._find(part)):
                    raise UserError(f'There is no photo "{part.strip()[:200]}"', "Add the file, or correct the cell.")
                photos += found
        return list(dict.fromkeys(photos))

    def _find(self, text: str) -> list[Path]:
        """By as much of the path's end as fits, since HR's paths start on HR's computer; else a person's folder."""
        parts = tuple(map(text_key, PureWindowsPath(text.strip()).parts[-20:]))
        for start in range(len(parts)):
            if photos := list(dict.fromkeys(self._by_ending.get(parts[start:], []))):
                if len({photo.parent for photo in photos}) > 1:
                    raise UserError(f'Several photos are called "{text.strip()}"', "Write its folder too.")
                return photos
        return list(self._by_label.get(_key(parts[-1]), [])) if parts else []
