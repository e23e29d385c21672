"""Works out whose a photo is from its file's and folder's names."""

import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.details import Applicant
from mgface_edge.people.enrolment.folder import PHOTO_SUFFIXES, Listing
from mgface_edge.people.enrolment.photos import BadPhoto
from mgface_edge.people.person import clean_name, id_key, search_key, text_key

_NOT_A_PERSON = re.compile(r"((staff|employee) )?(photos?|pictures?|images?)|staff|people|fotos?|dcim|\d{3}[a-z]{5}")
_CAMERA_NAME = re.compile(r"(IMG|DSC[FN]?|PXL)[ -]?E?\d{4,}.*|(WhatsApp Image|Screenshot) \d.*")
_COPY_MARK = re.compile(r"( - Copy| copy)?( ?\(\d{1,2}\))?$")


def labels_of(listing: Listing) -> dict[Path, str]:
    """What each photo's place calls it: the topmost folder with photos that is named like a person, else the file."""
    holders = {photo.parent for photo in listing.photos}
    labels = {}
    for photo in listing.photos:
        folders = photo.parents[: max(len(photo.parts) - len(listing.root.parts) - 1, 0)]
        own = [f for f in folders if f in holders and not _NOT_A_PERSON.fullmatch(name_key(f.name))]
        labels[photo] = _COPY_MARK.sub("", own[-1].name if own else stem_of(photo)).replace("_", " ")
    return labels


def name_from(label: str) -> str:
    name = clean_name(label)
    if _CAMERA_NAME.fullmatch(name):
        raise BadPhoto(
            "no_name", "The file has a camera's name, not a person's", "Rename it, or give --name or a roster."
        )
    return name


def stem_of(photo: Path) -> str:
    """Without `.jpg`, and without the second `.jpg` that Windows hides."""
    file = Path(photo.stem)
    return file.stem if file.suffix.lower() in PHOTO_SUFFIXES else file.name


def name_key(text: str) -> str:
    return text_key(text.replace("_", " "))


def words_of(text: str) -> frozenset[str]:
    """Without accents, apostrophes or a number's leading zeros."""
    return frozenset(map(id_key, re.findall(r"[^\W_]+", search_key(text).replace("'", ""))))


def word_keys(row: Applicant) -> list[frozenset[str]]:
    """The words of `00101_Last_First`, `101` and `Last, First`: the surest first."""
    name, number = words_of(row.name), words_of(id_key(row.staff_id))
    return [key for key in (name | number, number, name) if key]


class PhotoIndex:
    """Finds a row's photos among those listed, so a cell can never reach any other file."""

    def __init__(self, labels: dict[Path, str]) -> None:
        self._by_label: dict[str, list[Path]] = defaultdict(list)
        self._by_words: dict[frozenset[str], list[Path]] = defaultdict(list)
        self._by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for photo, label in labels.items():
            self._by_label[name_key(label)].append(photo)
            self._by_words[words_of(label)].append(photo)
            # In a department's folder the file has the name. In a person's, 1.jpg is not staff number 1.
            if len(own := words_of(_COPY_MARK.sub("", stem_of(photo)))) > 1 and own != words_of(label):
                self._by_words[own].append(photo)
            parts = tuple(map(text_key, photo.parts))
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(photo)
            self._by_ending[(text_key(stem_of(photo)),)].append(photo)

    def called(self, row: Applicant) -> list[Path]:
        """Exactly after the row's id or name."""
        return self._by_label.get(name_key(row.staff_id)) or self._by_label.get(name_key(row.name), [])

    def called_like(self, row: Applicant) -> list[Path]:
        """With the same words in any order."""
        return next(filter(None, map(self._by_words.get, word_keys(row))), [])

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
        return list(self._by_label.get(name_key(parts[-1]), [])) if parts else []
