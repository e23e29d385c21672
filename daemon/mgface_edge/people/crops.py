"""Between the store's bytes and arrays, and from stored crops to a new model's templates."""

from collections.abc import Sequence

import cv2
import numpy as np

from mgface_edge.domain import Floats, Image, Template
from mgface_edge.people.store import Reader, Store
from mgface_edge.people.templates import TemplateMaker

REEMBED_BATCH = 16
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 97, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


def pack_crop(crop: Image) -> bytes:
    return cv2.imencode(".jpg", crop, _JPEG)[1].tobytes()


def pack_vector(vector: Floats) -> bytes:
    return vector.astype("<f4").tobytes()


def load_templates(gallery: Reader, model_id: str, since: int = 0) -> dict[str, list[Template]]:
    """By person id."""
    templates: dict[str, list[Template]] = {}
    for person_id, vector in gallery.templates(model_id, since):
        templates.setdefault(person_id, []).append(Template(person_id, np.frombuffer(vector, "<f4")))
    return templates


def reembed(store: Store, maker: TemplateMaker, model_id: str, photos: Sequence[tuple[str, str]]) -> None:
    """Give these photos (person id, photo id) a template from this model, in one transaction."""
    with store.reading() as gallery:
        crops = {ids: gallery.crop(*ids) for ids in photos}
    images = {ids: cv2.imdecode(np.frombuffer(crop, np.uint8), cv2.IMREAD_COLOR) for ids, crop in crops.items() if crop}
    vectors = {ids: pack_vector(maker.make(image)) for ids, image in images.items() if image is not None}
    with store.writing() as gallery:
        for (person_id, photo_id), vector in vectors.items():
            gallery.add_template(person_id, photo_id, model_id, vector)
