"""The files that matter in a folder or on a stick."""

from dataclasses import dataclass, field
from pathlib import Path

from mgface_edge.errors import UserError

MAX_DEPTH = 16
MAX_FILES = 500_000
PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".hif", ".avif"}
PHOTO_SUFFIXES |= {".bmp", ".gif", ".tif", ".tiff"}
TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}
# Someone probably meant these as a photo, so they get a word where other files get none.
_WRAPPED_PHOTOS = {".pdf", ".doc", ".docx", ".zip", ".psd", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".jxl"}
_SYSTEM_FOLDERS = {"system volume information", "$recycle.bin", "recycler", "__macosx", "lost+found", "lost.dir"}
_SYSTEM_FOLDERS |= {"@eadir", "found.000"}


@dataclass(frozen=True)
class Listing:
    """In name order."""

    root: Path
    photos: list[Path] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    passed_over: dict[Path, UserError] = field(default_factory=dict)

    def add(self, file: Path) -> None:
        suffix = file.suffix.lower().strip()
        if suffix in PHOTO_SUFFIXES:
            self.photos.append(file)
        elif suffix in TABLE_SUFFIXES:
            self.tables.append(file)
        elif suffix in _WRAPPED_PHOTOS:
            self.passed_over[file] = UserError(
                f"A {suffix} file is not read", "If it holds a photo, save it as a JPEG."
            )


def list_files(root: Path, *, confined: bool = False) -> Listing:
    """Search `root`, leaving out hidden files and system folders. If `confined`, no link is followed out of it."""
    listing = Listing(root)
    try:
        if root.is_file():
            (listing.tables if root.suffix.lower() in TABLE_SUFFIXES else listing.photos).append(root)
        else:
            _walk(root, listing, (root.resolve(),), confined)
    except OSError as error:
        raise UserError(f"Cannot read {root}: {error.strerror}", "Give the path of a photo or a folder.") from error
    return listing


def _walk(folder: Path, listing: Listing, above: tuple[Path, ...], confined: bool) -> None:
    if len(above) > MAX_DEPTH:
        raise UserError(f"{listing.root} has folders more than {MAX_DEPTH} deep", "Name the folder with the photos.")
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.name.lower() in _SYSTEM_FOLDERS:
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
                _walk(path, listing, (*above, real), confined)
        except OSError as error:
            listing.passed_over[path] = UserError(f"It cannot be read: {error.strerror}", "Check its permissions.")
