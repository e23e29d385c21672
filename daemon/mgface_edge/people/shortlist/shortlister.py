"""Makes shortlists, for the command and the console alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mgface_edge.domain import FaceFeatures, Image, Match, Template
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.calibration import UNSEEN_TEMPLATES
from mgface_edge.people.crops import pack_crop
from mgface_edge.people.enrolment.faces import PhotoAnalyzer, flawed
from mgface_edge.people.enrolment.identify import photos_in
from mgface_edge.people.enrolment.known import reembed_missing
from mgface_edge.people.enrolment.parallel import in_order
from mgface_edge.people.enrolment.photos import BadPhoto, read_file
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.shortlist.fusion import FusedGallery, Fusion
from mgface_edge.people.shortlist.odds import ODDS, odds_of, rarity
from mgface_edge.people.shortlist.regions import explain
from mgface_edge.people.shortlist.result import Shortlist, Suggestion
from mgface_edge.people.store import Store
from mgface_edge.people.template_cache import load_index
from mgface_edge.reasons import Reason


@dataclass(frozen=True)
class Shortlister:
    store: Store
    bundle: Bundle
    analyzer: PhotoAnalyzer
    match: Callable[[FaceFeatures], Match]
    fusion: Fusion | None = None
    """Set if `match` gives its scores."""
    settings: MatchingSettings | None = None
    """The door's, if the shortlist is to give its pass mark."""

    def of_photo(self, data: bytes) -> Shortlist:
        try:
            subject = self.analyzer.subject_of_photo(data)
        except BadPhoto as problem:
            return Shortlist(problem=problem)
        if subject is None:
            return Shortlist(problem=flawed(Reason.NO_FACE))
        if subject.has_rival:
            rival = UserError("Another face is as likely to be the subject", "Crop the photo to one person.")
            return self.of_face(subject.crop, subject.features, rival)
        return self.of_face(subject.crop, subject.features, flawed(subject.flaw) if subject.flaw else None)

    def of_face(self, crop: Image, features: FaceFeatures, problem: UserError | None = None) -> Shortlist:
        match = self.match(features)
        calibration = self.fusion.calibration if self.fusion else scoring_of(self.bundle).calibrations.get(match.route)
        if calibration is None:
            raise UserError("The models in use have no thresholds", "Make a recipe with `mgface-edge fit`.")
        if match.objection in (Reason.COVERED, Reason.UNCLEAR_FACE):
            problem = problem or flawed(match.objection)

        with self.store.reading() as gallery:
            templates = sum(gallery.photo_counts().values())
            people = (gallery.person(candidate.person_id) for candidate in match.candidates)
            records = {person.id: gallery.record(person) for person in people if person}
        model_id = self.bundle.model_id
        theirs = {
            person_id: [
                Template(person_id, np.frombuffer(sample.templates[model_id], "<f4"))
                for sample in record.samples
                if model_id in sample.templates
            ]
            for person_id, record in records.items()
        }
        # A daemon's gallery may still hold someone who was erased a moment ago.
        scores = {one.person_id: one.score for one in match.candidates if theirs.get(one.person_id)}
        findings = explain(self.bundle, self.analyzer.encoder, crop, features, {key: theirs[key] for key in scores})
        odds = ODDS if self.fusion else odds_of(self.bundle, match.route)
        probabilities = odds.probabilities(rarity(calibration, np.array(list(scores.values()))), templates)
        suggestions = tuple(
            Suggestion(
                records[key].person,
                score,
                probability,
                tuple(replace(finding, probability=probability) for finding in findings[key]),
                records[key].samples[0].crop,
            )
            for (key, score), probability in zip(scores.items(), probabilities.tolist(), strict=True)
        )
        door = None if self.fusion else self.settings
        pass_mark = calibration.pass_mark(door.stranger_rate, templates + UNSEEN_TEMPLATES) if door else None
        return Shortlist(suggestions, pack_crop(crop), features.masked, problem, pass_mark)


def shortlist_photos(
    home: Path, paths: Sequence[Path], settings: MatchingSettings, fusion_file: Path | None = None
) -> Iterator[tuple[Path, Shortlist]]:
    photos = photos_in(paths)
    bundle, store = Bundle.open(home), Store(home)
    fusion = Fusion.load(fusion_file, bundle) if fusion_file else None
    analyzer = PhotoAnalyzer(bundle)
    reembed_missing(store, bundle.model_id, analyzer)
    gallery = (
        FusedGallery.of(fusion, store, analyzer)
        if fusion
        else Matcher(bundle, load_index(store, bundle.model_id), settings)
    )
    shortlister = Shortlister(store, bundle, analyzer, gallery.match, fusion, settings)

    def shortlist_one(file: Path) -> tuple[Path, Shortlist]:
        try:
            return file, shortlister.of_photo(read_file(file))
        except BadPhoto as problem:
            return file, Shortlist(problem=problem)

    return in_order(shortlist_one, photos)
