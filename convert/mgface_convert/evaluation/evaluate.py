"""Both protocols on one folder of people, bare and masked."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mgface_convert.evaluation import door
from mgface_convert.evaluation.door import DoorFigures, Searches
from mgface_convert.evaluation.findings import LookAlike, Retake, find_look_alikes, find_retakes
from mgface_convert.evaluation.firec import Experiment, experiment
from mgface_convert.evaluation.ranking import Ranking, find_places, measure
from mgface_convert.evaluation.retrieval import Retrieval, matcher_ranker, retrieve, with_several
from mgface_convert.evaluation.shares import Share, share
from mgface_convert.evaluation.sightings import AnalyzedPhoto, analyze, analyze_disguised, list_photos
from mgface_convert.training.fusion_fit import Training, read_training
from mgface_convert.training.occlusions import wear_mask
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.settings import MatchingSettings

LAYOUT = "Give a folder that holds a folder of photos, or a Name.jpg, for each person."


@dataclass(frozen=True)
class Faces:
    bare: Sequence[AnalyzedPhoto]
    masked: Sequence[AnalyzedPhoto]
    masks_drawn: bool

    def listed(self) -> list[AnalyzedPhoto]:
        """Whom a shortlist ranks: the door's members by their first photos, even those that enrolment would refuse."""
        firsts = set(door.first_photos([one.photo for one in self.bare], [one.photo for one in self.masked]))
        return [one for one in self.bare if one.photo in firsts and one.template is not None]


@dataclass(frozen=True)
class FaceKindResult:
    """For bare or for masked faces."""

    retrieval: Retrieval
    door: DoorFigures
    mask_head: Share | None
    searches: Searches
    shortlist: Ranking


@dataclass(frozen=True)
class Evaluation:
    model_id: str
    settings: MatchingSettings
    faces: Faces
    gallery: door.TrialGallery
    results: dict[str, FaceKindResult]
    look_alikes: list[LookAlike]
    retakes: list[Retake]
    firec: Experiment | None = None

    def to_json(self) -> dict[str, Any]:
        figures = {
            kind: {
                "retrieval": asdict(result.retrieval),
                "door": asdict(result.door),
                "shortlist": asdict(result.shortlist),
                "mask_head": result.mask_head and asdict(result.mask_head),
            }
            for kind, result in self.results.items()
        }
        return {
            "model_id": self.model_id,
            "one_stranger_in": self.settings.one_stranger_in,
            "people": len({one.photo.person for one in self.faces.bare}),
            "photos": len(self.faces.bare),
            "members": len(self.gallery.templates),
            "enrolled": sum(map(bool, self.gallery.templates.values())),
            "masks_drawn": self.faces.masks_drawn,
            **figures,
            "look_alikes": [pair.to_json() for pair in self.look_alikes],
            "retakes": [retake.to_json() for retake in self.retakes],
            "firec": self.firec and self.firec.to_json(),
        }


def read_faces(bundle: Bundle, folder: Path, masked_folder: Path | None) -> Faces:
    """Without `masked_folder`, a mask is drawn on each photo."""
    photos, twins = list_photos(folder), list_photos(masked_folder) if masked_folder else []
    people = {photo.person for photo in photos}
    if len(people) < 2:
        raise UserError(f"{folder} holds photos of fewer than two people", LAYOUT)
    if masked_folder and people.isdisjoint(photo.person for photo in twins):
        raise UserError(f"Nobody in {masked_folder} is in {folder}", "Give each person the same name in both.")
    analyzer = PhotoAnalyzer(bundle)
    bare = analyze(analyzer, photos, {*door.first_photos(photos, twins), *with_several(photos, twins)})
    if not any(one.features for one in bare):
        raise UserError(f"No face was found in any photo of {folder}", LAYOUT)
    return Faces(bare, analyze(analyzer, twins) if twins else analyze_disguised(analyzer, bare, wear_mask), not twins)


def evaluate_folder(
    bundle: Bundle,
    folder: Path,
    masked_folder: Path | None,
    settings: MatchingSettings,
    firec_folder: Path | None = None,
    labelled_folder: Path | None = None,
) -> Evaluation:
    """With `firec_folder`, also FIREC's experiments: fusions trained on it, and heads on `labelled_folder`."""
    if not scoring_of(bundle).calibrations:
        remedy = "Make its recipe with `mgface-edge fit`, and convert again."
        raise UserError("The models in use have no thresholds, so they open no door", remedy)
    if firec_folder is None:
        return evaluate(bundle, read_faces(bundle, folder, masked_folder), settings)
    tested, trained = ({photo.person for photo in list_photos(each)} for each in (folder, firec_folder))
    if both := tested & trained:
        raise UserError(f"{min(both)} is in both {folder} and {firec_folder}", "Train on other people than you test.")
    training = read_training(bundle, firec_folder, labelled_folder)
    faces = read_faces(bundle, folder, masked_folder)
    return replace(evaluate(bundle, faces, settings), firec=try_firec(bundle, training, faces, settings))


def try_firec(bundle: Bundle, training: Training, faces: Faces, settings: MatchingSettings) -> Experiment:
    return experiment(bundle, training, faces.listed(), {"bare": faces.bare, "masked": faces.masked}, settings)


def evaluate(bundle: Bundle, faces: Faces, settings: MatchingSettings) -> Evaluation:
    seen = {one.photo: one for one in faces.bare}
    photos, twins = list(seen), [one.photo for one in faces.masked]
    enrolled = {photo.person: seen[photo] for photo in door.first_photos(photos, twins)}
    gallery = door.enrol(bundle, list(enrolled.values()))
    collection = [seen[photo] for photo in with_several(photos, twins)]
    rank = matcher_ranker(bundle, collection, settings)
    spent = {one.photo.key for one in enrolled.values()}
    listed = faces.listed()
    rank_people = matcher_ranker(bundle, listed, settings)

    results = {}
    for kind, analyzed_photos in (("bare", faces.bare), ("masked", faces.masked)):
        if others := [one for one in analyzed_photos if one.photo.key not in spent]:
            searches = door.search_all(bundle, gallery, others, settings)
        else:
            # With one photo each there are no members to try, but everyone is a stranger to the rest.
            searches = Searches([], door.as_strangers(bundle, gallery, analyzed_photos, settings))
        head = mask_head_accuracy(analyzed_photos, masked=kind == "masked")
        shortlist = measure(find_places(listed, analyzed_photos, rank_people))
        results[kind] = FaceKindResult(
            retrieve(collection, analyzed_photos, rank), door.tally(searches), head, searches, shortlist
        )

    among_members = door.as_strangers(bundle, gallery, list(enrolled.values()), settings)
    look_alikes = find_look_alikes(
        enrolled,
        (faces.bare, [*among_members, *results["bare"].searches.strangers]),
        (faces.masked, results["masked"].searches.strangers),
    )
    retakes = find_retakes(enrolled, gallery, results["bare"].searches.members)
    return Evaluation(bundle.model_id, settings, faces, gallery, results, look_alikes, retakes)


def mask_head_accuracy(analyzed_photos: Sequence[AnalyzedPhoto], masked: bool) -> Share | None:
    """A face that was not found counts as a wrong answer."""
    right = [one.features is not None and one.features.masked == masked for one in analyzed_photos]
    return share(right, [one.photo.person for one in analyzed_photos])
