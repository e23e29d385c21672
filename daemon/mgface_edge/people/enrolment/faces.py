"""Whose photo it is: the one face in it that counts."""

import threading
from dataclasses import dataclass

import numpy as np

from mgface_edge.domain import Face, FaceFeatures, Floats, Image
from mgface_edge.face.align import align
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.encoder import Encoder
from mgface_edge.face.quality import find_flaw
from mgface_edge.people.crops import pack_crop
from mgface_edge.people.enrolment.photos import WORKING_SIDE_PX, BadPhoto, decode_photo
from mgface_edge.people.templates import TemplateMaker
from mgface_edge.reasons import Reason

FULL_DETAIL_FACE_PX = 100
"""A face smaller than this in a shrunk photo is read again at twice the size."""
RIVAL_SIZE = 0.7
RIVAL_OFFSET = 0.33
"""Another face is as likely the subject if it is this large beside the main one, and the picture's centre lies this far
along the way from the main one to it."""

_FLAWS = {
    Reason.NO_FACE: ("No face was found", "Use a photo of the head and shoulders, facing the camera."),
    Reason.UNCLEAR_FACE: ("No clear face was found", "Retake it facing the camera, in better light."),
    Reason.TOO_SMALL: ("The face is too small", "Retake it from closer, or use the original rather than a thumbnail."),
    Reason.CLIPPED: ("The face is cut off by the edge", "Retake it with the whole face in the picture."),
    Reason.BLURRED: ("The face is blurred", "Retake it in better light, holding still."),
    Reason.TURNED_AWAY: ("The face is turned away", "Retake it looking at the camera."),
    Reason.COVERED: ("The eyes are covered", "Retake it without sunglasses."),
}


@dataclass(frozen=True, eq=False)
class Subject:
    face: Face
    crop: Image
    features: FaceFeatures
    flaw: Reason | None
    has_rival: bool


@dataclass(frozen=True, eq=False)
class EncodedFace:
    """A face that is fit to enrol. `crop` is a JPEG."""

    features: FaceFeatures
    template: Floats
    crop: bytes


class PhotoAnalyzer(threading.local):
    """Each thread that uses it gets models of its own."""

    def __init__(self, bundle: Bundle) -> None:
        self._detector = Detector(bundle)
        self.encoder = Encoder(bundle)
        self.maker = TemplateMaker(bundle, self.encoder)

    def subject_of_photo(self, data: bytes) -> Subject | None:
        image, shrunk = decode_photo(data)
        subject = self.subject(image)
        if shrunk and subject and subject.face.size_px < FULL_DETAIL_FACE_PX:
            return self.subject(decode_photo(data, 2 * WORKING_SIDE_PX)[0]) or subject
        return subject

    def subject(self, image: Image) -> Subject | None:
        faces = self._detector.find_in_photo(image)
        face = main_face(faces, image)
        if face is None:
            return None
        crop = align(image, face)
        has_rival = any(_rivals(other, face, image) for other in faces if other is not face)
        return Subject(face, crop, self.encoder.encode_still(crop), find_flaw(image, face, crop), has_rival)

    def likeness(self, data: bytes) -> EncodedFace:
        subject = fit_to_enrol(self.subject_of_photo(data))
        return EncodedFace(subject.features, self.maker.make(subject.crop), pack_crop(subject.crop))


def fit_to_enrol(subject: Subject | None) -> Subject:
    if subject is None:
        raise flawed(Reason.NO_FACE)
    if subject.has_rival:
        raise BadPhoto("two_faces", "Two faces are equally likely to be the subject", "Crop it to one person.")
    if subject.flaw:
        raise flawed(subject.flaw)
    if subject.features.masked:  # A template of a mask resembles everyone who wears one.
        raise BadPhoto("masked", "The face is masked", "Retake it without the mask; they can wear one at the door.")
    if subject.features.eyes_covered:
        raise flawed(Reason.COVERED)
    return subject


def flawed(flaw: Reason) -> BadPhoto:
    return BadPhoto(flaw.value, *_FLAWS[flaw])


def _rivals(other: Face, main: Face, image: Image) -> bool:
    centre = np.array(image.shape[1::-1]) / 2
    between = other.centre - main.centre
    offset = float((centre - main.centre) @ between) / max(float(between @ between), 1.0)
    return other.size_px >= RIVAL_SIZE * main.size_px and offset >= RIVAL_OFFSET
