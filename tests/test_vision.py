"""Finding, aligning and encoding a face, and refusing one that is too poor to judge."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest

from mgface_convert.training.occlusions import wear_mask, wear_sunglasses
from mgface_edge.domain import Face
from mgface_edge.face.align import align
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.encoder import Encoder
from mgface_edge.face.quality import find_flaw
from mgface_edge.people.enrolment.photos import read_photo
from mgface_edge.reasons import Reason
from support.people import EILEEN, GRACE


@pytest.fixture(scope="module")
def find(bundle):
    detector = Detector(bundle)
    return lambda image: main_face(detector.find_in_photo(image), image)


@pytest.fixture(scope="module")
def see(bundle, find):
    encoder = Encoder(bundle)
    return lambda image: encoder.encode(align(image, find(image)))


@pytest.fixture(scope="module", params=[GRACE, EILEEN])
def portrait(request, portraits, find):
    """An aligned face with a margin of 56 px."""
    photo = read_photo(portraits[request.param])
    return align(photo, find(photo), 56)


@pytest.mark.parametrize("scale", [0.7, 3, 12])
def test_size_does_not_change_who_it_is(portrait, see, scale):
    resized = cv2.resize(portrait, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    assert see(resized).embedding @ see(portrait).embedding > 0.9


def test_small_faces_in_a_wide_photo_are_all_found(bundle, portrait):
    photo = np.full((900, 1200, 3), 128, np.uint8)
    photo[300:524, 200:424] = portrait
    photo[300:460, 800:960] = cv2.resize(portrait, (160, 160))
    assert len(Detector(bundle).find_in_photo(photo)) == 2


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_photo_on_its_side_with_no_exif_is_the_same_person(portrait, see, quarters):
    assert see(np.rot90(portrait, quarters).copy()).embedding @ see(portrait).embedding > 0.9


def test_a_mask_hardly_moves_the_landmarks(portrait, find):
    rng = np.random.default_rng(0)
    moves = [find(wear_mask(portrait, rng)).landmarks - find(portrait).landmarks for _ in range(10)]
    assert np.linalg.norm(moves, axis=-1).mean() < 3


@pytest.mark.parametrize(
    ("worn", "masked", "nose_covered"),
    [("usual", True, True), ("high", True, True), ("under_nose", True, False), ("under_chin", False, None)],
)
def test_the_head_sees_how_a_mask_is_worn(portrait, see, worn, masked, nose_covered):
    features = see(wear_mask(portrait, np.random.default_rng(1), worn))
    assert (features.masked, features.covered) == (masked, False)
    assert nose_covered in (None, features.nose_covered_probability > 0.5)


def test_the_head_finds_real_sunglasses_and_leaves_other_eyes_alone(shared, see):
    with (Path(__file__).parent.parent / "benchmarks/sunglasses.csv").open() as file:
        worn = {shared / "data" / row["photo"]: row["accessory"] for row in csv.DictReader(file)}
    dark = [photo for photo in worn if worn[photo] == "sunglasses"]
    others = [photo for photo in sorted(shared.glob("data/lfw_test/*/*"))[::50] if photo not in worn]
    found, mistaken = (np.mean([see(read_photo(photo)).eyes_covered for photo in kind]) for kind in (dark, others))
    assert found > 0.8 and mistaken < 0.02


def test_covered_eyes_leave_too_little_only_with_a_mask(portrait, see):
    rng = np.random.default_rng(2)
    assert not see(portrait).masked
    assert not see(wear_sunglasses(portrait, rng)).covered
    assert see(wear_sunglasses(wear_mask(portrait, rng), rng)).covered


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda image: image, None),
        (lambda image: cv2.resize(image, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA), Reason.TOO_SMALL),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 4), Reason.BLURRED),
        (lambda image: image[:, 94:], Reason.CLIPPED),
        (lambda image: image[:140], Reason.CLIPPED),
    ],
)
def test_a_poor_picture_is_refused_with_its_reason(portrait, find, spoil, reason):
    image = spoil(portrait).copy()
    face = find(image)
    assert find_flaw(image, face, align(image, face)) == reason


def test_a_face_in_profile_or_in_the_dark_is_refused(portrait, find):
    face = find(portrait)
    landmarks = face.landmarks.copy()
    landmarks[2, 0] = landmarks[1, 0] + 8
    turned = Face(face.box, landmarks, face.confidence)
    assert find_flaw(portrait, turned, align(portrait, turned)) == Reason.TURNED_AWAY
    assert find_flaw(portrait // 20, face, align(portrait // 20, face)) == Reason.UNCLEAR_FACE


def test_what_is_no_face_never_passes_for_one(portraits, find):
    photos = [read_photo(path) for path in portraits.values()]
    clothes = [
        photo[top : top + 130, left : left + 130]
        for photo in photos
        for top in (350, 380)
        for left in range(0, 380, 60)
    ]
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    for image in [*clothes, noise, noise[:1, :1], noise[:2], np.zeros((480, 640, 3), np.uint8)]:
        face = find(image.copy())
        assert face is None or find_flaw(image, face, align(image, face))


@pytest.mark.parametrize(("central_px", "chosen"), [(70, 0), (40, 1)])
def test_the_main_face_is_the_central_one_unless_it_is_much_smaller(central_px, chosen):
    boxes = [(200 - central_px / 2, 200 - central_px / 2, central_px, central_px), (0, 0, 100, 100)]
    faces = [Face(np.array(box), np.zeros((5, 2)), 1) for box in boxes]
    assert main_face(faces, np.zeros((400, 400, 3))) is faces[chosen]
