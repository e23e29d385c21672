"""What the helper process does with pictures, beside enrolment itself."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from mgface_edge.domain import FaceFeatures, Image, Match
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.photos import decode_photo
from mgface_edge.people.enrolment.plan import Plan
from mgface_edge.people.shortlist.result import Shortlist
from mgface_edge.people.shortlist.shortlister import Shortlister
from mgface_edge.people.store import Store
from mgface_edge.web.rendering import view_of


def load_models(home: Path, model_id: str) -> None:
    _models(home, model_id)


def make_shortlist(
    home: Path, model_id: str, picture: bytes | Image, match: Callable[[FaceFeatures], Match]
) -> Shortlist:
    """`picture` is a photo's file, or an aligned crop. `match` asks the daemon's own gallery."""
    bundle, studio = _models(home, model_id)
    shortlister = Shortlister(Store(home), bundle, studio, match)
    if isinstance(picture, bytes):
        return shortlister.of_photo(picture)
    return shortlister.of_face(picture, studio.encoder.encode(picture))


def previews(plan: Plan) -> list[str]:
    return [view_of(decode_photo(plan.read(file))[0]) for applicant in plan.applicants for file in applicant.photos]


@lru_cache(maxsize=1)
def _models(home: Path, model_id: str) -> tuple[Bundle, PhotoAnalyzer]:
    bundle = Bundle.open(home)
    if bundle.model_id != model_id:
        raise UserError("The models have changed since the daemon started", "Restart it.")
    return bundle, PhotoAnalyzer(bundle)
