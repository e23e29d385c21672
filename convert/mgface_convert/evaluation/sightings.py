"""What the door's own models make of each photo of a folder."""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from rich.console import Console
from rich.progress import track

from mgface_convert.training.portraits import MARGIN_PX
from mgface_edge.domain import Face, FaceFeatures, Floats, Image
from mgface_edge.face.align import affine_matrix, align, similarity
from mgface_edge.people.crops import pack_crop
from mgface_edge.people.enrolment.faces import PhotoAnalyzer, Subject, fit_to_enrol
from mgface_edge.people.enrolment.parallel import in_order
from mgface_edge.people.enrolment.photos import BadPhoto, decode_photo, read_file
from mgface_edge.people.enrolment.plan import plan_folder
from mgface_edge.reasons import Reason

Disguise = Callable[[Image, Generator], Image]
"""Draws on an aligned portrait."""


@dataclass(frozen=True)
class LabelledPhoto:
    person: str
    file: Path

    @property
    def key(self) -> tuple[str, str]:
        """A photo shares it with its masked twin."""
        return self.person, self.file.stem


@dataclass(frozen=True, eq=False)
class AnalyzedPhoto:
    """`face` and `look` are there whenever a face was found."""

    photo: LabelledPhoto
    refusal: str | None
    """Why the door would not judge it."""
    unfit: BadPhoto | None
    """Why enrolment would not take it."""
    face: Face | None = None
    features: FaceFeatures | None = None
    jpeg: bytes = b""
    template: Floats | None = None


def list_photos(folder: Path) -> list[LabelledPhoto]:
    """Each photo that `enroll` would read, under the name that it would give, in name order."""
    applicants = plan_folder(folder, find_roster=False).applicants
    return [LabelledPhoto(applicant.name, file) for applicant in applicants for file in applicant.photos]


def analyze(
    analyzer: PhotoAnalyzer, photos: Sequence[LabelledPhoto], for_gallery: Collection[LabelledPhoto] = ()
) -> list[AnalyzedPhoto]:
    """Those in `for_gallery` also get a template, which costs several passes."""
    wanted = set(for_gallery)

    def see_one(photo: LabelledPhoto) -> AnalyzedPhoto:
        try:
            subject = analyzer.subject_of_photo(read_file(photo.file))
        except BadPhoto as problem:
            return AnalyzedPhoto(photo, problem.code, problem)
        return _analyzed(photo, subject, analyzer.maker.make(subject.crop) if subject and photo in wanted else None)

    return _with_progress("Reading photos", see_one, photos)


def analyze_disguised(
    analyzer: PhotoAnalyzer, bare: Sequence[AnalyzedPhoto], disguise: Disguise
) -> list[AnalyzedPhoto]:
    """The same photos, drawn on and searched for a face anew. A photo gets the same drawing on every run."""

    def see_one(analyzed: AnalyzedPhoto) -> AnalyzedPhoto:
        if analyzed.face is None:
            return analyzed
        image, shrunk = decode_photo(read_file(analyzed.photo.file))
        # A shrunk photo's face may have been measured at another size.
        subject = analyzer.subject(image) if shrunk else None
        rng = np.random.default_rng(zlib.crc32(ascii(analyzed.photo.key).encode()))
        drawn = draw_on(image, subject.face if subject else analyzed.face, disguise, rng)
        return _analyzed(analyzed.photo, analyzer.subject(drawn), None)

    return _with_progress("Drawing on photos", see_one, bare)


def draw_on(image: Image, face: Face, disguise: Disguise, rng: Generator) -> Image:
    """The drawing goes back onto the photo, so that the face keeps its size, tilt and surroundings."""
    portrait = align(image, face, MARGIN_PX)
    drawn = disguise(portrait, rng)
    turn, shift = similarity(face)
    matrix = affine_matrix(turn, shift + MARGIN_PX * (1 + 1j))
    cloth, cover = (
        cv2.warpAffine(layer, matrix, image.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        for layer in (drawn, (drawn != portrait).any(2).astype(np.float32))
    )
    return cv2.blendLinear(cloth, image, cover, 1 - cover)


def _analyzed(photo: LabelledPhoto, subject: Subject | None, template: Floats | None) -> AnalyzedPhoto:
    try:
        fit_to_enrol(subject)
        unfit = None
    except BadPhoto as problem:
        unfit = problem.with_traceback(None)
    if subject is None:
        return AnalyzedPhoto(photo, Reason.NO_FACE, unfit)
    return AnalyzedPhoto(photo, subject.flaw, unfit, subject.face, subject.features, pack_crop(subject.crop), template)


def _with_progress(
    label: str, work: Callable[..., AnalyzedPhoto], items: Sequence[LabelledPhoto | AnalyzedPhoto]
) -> list[AnalyzedPhoto]:
    console = Console(stderr=True)
    analyzed_photos = in_order(work, items)
    return list(
        track(analyzed_photos, label, len(items), console=console, transient=True, disable=not console.is_terminal)
    )
