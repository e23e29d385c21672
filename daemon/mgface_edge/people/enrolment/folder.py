"""Lists the photos and spreadsheets in a folder, on a stick or in a zip."""

import errno
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.archive import zipped_files
from mgface_edge.people.enrolment.photos import BadPhoto, read_file

MAX_DEPTH = 16
MAX_FILES = 500_000
MAX_WAYS_TO_A_FOLDER = 8
PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".hif", ".avif"}
PHOTO_SUFFIXES |= {".bmp", ".gif", ".tif", ".tiff"}
TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}
# Someone probably meant these as a photo, so they get a word where other files get none.
_WRAPPED_PHOTOS = {".pdf", ".doc", ".docx", ".psd", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".jxl"}
_SYSTEM_FOLDERS = {"system volume information", "$recycle.bin", "recycler", "__macosx", "lost+found", "lost.dir"}
_SYSTEM_FOLDERS |= {"@eadir", "found.000"}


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
class Listing:
    """In name order."""

    root: Path
    photos: list[Path] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    passed_over: dict[Path, UserError] = field(default_factory=dict)
    read: Callable[[Path], bytes] = read_listed

    def add(self, file: Path) -> None:
        suffix = file.suffix.lower().strip()
        if suffix in PHOTO_SUFFIXES:
            self.photos.append(file)
        elif suffix in TABLE_SUFFIXES:
            self.tables.append(file)
        elif suffix == ".zip":
            self.passed_over[file] = UserError("This zip is not opened", "Enrol from it by itself, or unpack it.")
        elif suffix in _WRAPPED_PHOTOS:
            self.passed_over[file] = UserError(
                f"A {suffix} file is not read", "If it holds a photo, save it as a JPEG."
            )


def list_files(root: Path, *, confined: bool = False) -> Listing:
    """Search `root`, leaving out hidden files and system folders. If `confined`, no link is followed out of it."""
    listing = Listing(root)
    try:
        if root.is_file():
            (listing.add if root.suffix.lower() in (*TABLE_SUFFIXES, ".zip") else listing.photos.append)(root)
        else:
            _walk(root, listing, (root.resolve(),), Counter(), confined)
    except OSError as error:
        raise UserError(f"Cannot read {root}: {error.strerror}", "Give the path of a photo or a folder.") from error
    return listing


def with_zips(listing: Listing) -> Listing:
    """Opens its zips, unless it has photos of its own: beside those, a zip may be an old copy."""
    zips = [file for file in listing.passed_over if file.suffix.lower() == ".zip" and file.is_file()]
    if listing.photos or not zips:
        return listing
    try:
        unpacked = list_bundles(listing.root, (zipped_files(file, file.open("rb", buffering=0)) for file in zips))
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}", "Check its permissions.") from error
    unpacked.tables.extend(listing.tables)
    unpacked.passed_over.update({file: why for file, why in listing.passed_over.items() if file not in zips})
    return unpacked


def list_bundles(root: Path, bundles: Iterable[Mapping[str, Callable[[], bytes]]]) -> Listing:
    """Files that are not on disk, as if in `root`. A folder that holds all of a bundle's photos is looked through."""
    readers: dict[Path, Callable[[], bytes]] = {}
    for bundle in bundles:
        named = (
            (tuple(part for part in name.replace("\\", "/").split("/") if part.strip(".")), name) for name in bundle
        )
        kept = [(parts, bundle[name]) for parts, name in named if parts and not any(map(_is_clutter, parts))]
        tops = {parts[:-1][:1] for parts, _ in kept if Path(parts[-1]).suffix.lower() in PHOTO_SUFFIXES}
        for parts, read in kept:
            file = root.joinpath(*(parts[1:] if tops == {parts[:1]} and parts[1:] else parts))
            if len(parts) > MAX_DEPTH:
                raise _too_deep(root)
            if file in readers:
                raise UserError(f"There are two files called {file}", "Rename or remove one.")
            readers[file] = read
    listing = Listing(root, read=lambda file: readers[file]() if file in readers else read_listed(file))
    for file in sorted(readers):
        listing.add(file)
    return listing


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FOLDERS


def _too_deep(root: Path) -> UserError:
    return UserError(f"{root} has folders more than {MAX_DEPTH} deep", "Name the folder with the photos.")


def _walk(folder: Path, listing: Listing, above: tuple[Path, ...], visits: Counter[Path], confined: bool) -> None:
    visits[above[-1]] += 1
    if visits[above[-1]] > MAX_WAYS_TO_A_FOLDER:
        raise UserError(
            f"In {listing.root}, links lead to {above[-1]} in more than {MAX_WAYS_TO_A_FOLDER} ways",
            "Remove the links, or name the folder with the photos.",
        )
    if len(above) > MAX_DEPTH:
        raise _too_deep(listing.root)
    for path in sorted(folder.iterdir()):
        if _is_clutter(path.name):
            continue
        if len(listing.photos) > MAX_FILES:
            raise UserError(f"{listing.root} holds more than {MAX_FILES:,} photos", "Split it into smaller folders.")
        try:
            if path.is_symlink() and not path.exists():
                listing.passed_over[path] = UserError("The link leads nowhere", "Put the file itself there.")
            elif confined and path.is_symlink() and not path.resolve().is_relative_to(above[0]):
                listing.passed_over[path] = UserError("The link leads off the stick", "Put the file itself there.")
            elif path.is_file():
                listing.add(path)
            elif path.is_dir() and (real := path.resolve()) not in above:
                _walk(path, listing, (*above, real), visits, confined)
        except OSError as error:
            listing.passed_over[path] = UserError(f"It cannot be read: {error.strerror}", "Check its permissions.")
