"""What the worker process does for a shortlist."""

from collections.abc import Callable
from pathlib import Path

from mgface_edge.admin.enrolment import analyzer_for
from mgface_edge.domain import FaceFeatures, Image, Match
from mgface_edge.errors import UserError
from mgface_edge.people.shortlist.result import Shortlist
from mgface_edge.people.shortlist.shortlister import Shortlister
from mgface_edge.people.store import Store


def load_models(home: Path, model_id: str) -> None:
    if analyzer_for(home)[0].model_id != model_id:
        raise UserError("The models have changed since the door started", "Restart it.")


def make_shortlist(
    home: Path, model_id: str, picture: bytes | Image, match: Callable[[FaceFeatures], Match]
) -> Shortlist:
    """`picture` is a photo's file, or an aligned crop. `match` asks the daemon's own gallery."""
    load_models(home, model_id)
    bundle, analyzer = analyzer_for(home)
    shortlister = Shortlister(Store(home), bundle, analyzer, match)
    if isinstance(picture, bytes):
        return shortlister.of_photo(picture)
    return shortlister.of_face(picture, analyzer.encoder.encode(picture))
