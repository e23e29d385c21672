"""Who a photo or a refused face might be, worked out in the worker process against the daemon's own gallery."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mgface_edge.admin import worker
from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.admin.enrolment import analyzer_for
from mgface_edge.domain import FaceFeatures, Image, Match
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.store import Store

if TYPE_CHECKING:
    from mgface_edge.people.enrolment.faces import PhotoAnalyzer
    from mgface_edge.people.shortlist.result import Shortlist

Matching = Callable[[FaceFeatures], Match]


@action(Role.RECEPTION)
def prepare(admin: Admin, model_id: str) -> None:
    """Starts the worker while the admin picks a picture."""
    worker.prepare(partial(_warm_up, admin.home, model_id))


@action(Role.RECEPTION)
def make_shortlist(admin: Admin, picture: bytes | Image, model_id: str, match: Matching) -> "Shortlist":
    """`picture` is a photo's file, or an aligned face from the door. `match` searches the gallery of `model_id`."""
    result = worker.run(partial(_rank, admin.home, model_id, admin.config().matching, picture), match)
    if result.face:
        admin.audit("shortlist_shown", source="photo" if isinstance(picture, bytes) else "door")
    return result


def _rank(
    home: Path, model_id: str, settings: MatchingSettings, picture: bytes | Image, match: Matching
) -> "Shortlist":
    from mgface_edge.people.shortlist.shortlister import Shortlister

    bundle, analyzer = _models(home, model_id)
    shortlister = Shortlister(Store(home), bundle, analyzer, match, settings=settings)
    if isinstance(picture, bytes):
        return shortlister.of_photo(picture)
    return shortlister.of_face(picture, analyzer.encoder.encode(picture))


def _warm_up(home: Path, model_id: str) -> None:
    _models(home, model_id)


def _models(home: Path, model_id: str) -> tuple[Bundle, "PhotoAnalyzer"]:
    bundle, analyzer = analyzer_for(home)
    if bundle.model_id != model_id:
        raise UserError("The models have changed since the door started", "Restart it.")
    return bundle, analyzer
