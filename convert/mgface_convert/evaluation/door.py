"""The door protocol: enrol one photo a person, then search every other photo as a member and as a stranger."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mgface_convert.evaluation.retrieval import with_several
from mgface_convert.evaluation.shares import Share, resampled_share, share
from mgface_convert.evaluation.sightings import AnalyzedPhoto, LabelledPhoto
from mgface_edge.domain import Candidate, Floats, Template
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.enrolment.changes import ChangeFinder
from mgface_edge.people.enrolment.checks import FaceChecks
from mgface_edge.people.enrolment.faces import EncodedFace
from mgface_edge.people.enrolment.plan import Applicant, Plan
from mgface_edge.people.enrolment.validator import CheckedPhoto, EnrolmentValidator
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.reasons import Reason

MOST_ENROLLED = 1000
REFUSED = -1.0


@dataclass(frozen=True)
class TrialGallery:
    templates: Mapping[str, Sequence[Template]]
    """For everyone who was to be enrolled. One whose photos were refused has none, and is still a member."""
    refused: Mapping[LabelledPhoto, UserError]


@dataclass(frozen=True)
class Search:
    photo: LabelledPhoto
    best: Candidate | None
    evidence: float
    """Minus the decimal logarithm of a stranger's chance; REFUSED where no threshold would grant it."""
    reason: str
    """At the stranger rate in use."""

    @property
    def right(self) -> bool:
        return self.best is not None and self.best.person_id == self.photo.person

    @property
    def granted(self) -> bool:
        return self.reason == Reason.GRANTED


@dataclass(frozen=True)
class Searches:
    members: Sequence[Search]
    strangers: Sequence[Search]


@dataclass(frozen=True)
class DoorFigures:
    rank_1: Share | None
    granted_at_1_in_100: Share | None
    granted_at_1_in_1000: Share | None
    granted: Share | None
    """This and the rest are at the stranger rate in use, whose thresholds were fixed beforehand."""
    taken_for_another: Share | None
    strangers_admitted: Share | None
    member_reasons: dict[str, int]


def first_photos(bare: Sequence[LabelledPhoto], masked: Sequence[LabelledPhoto] = ()) -> list[LabelledPhoto]:
    """The photos to enrol: of all who have several, then of the rest in name order."""
    several = set(with_several(bare, masked))
    firsts = [own[0] for own in by_person(bare).values()]
    return sorted(firsts, key=lambda photo: photo not in several)[:MOST_ENROLLED]


def by_person(photos: Iterable[LabelledPhoto]) -> dict[str, list[LabelledPhoto]]:
    grouped = defaultdict(list)
    for photo in photos:
        grouped[photo.person].append(photo)
    return grouped


def enrol(bundle: Bundle, analyzed_photos: Sequence[AnalyzedPhoto]) -> TrialGallery:
    """By the rules of `enroll`, in memory."""
    seen = {one.photo: one for one in analyzed_photos}
    people = by_person(seen)
    applicants = [Applicant(person, tuple(photo.file for photo in own)) for person, own in people.items()]
    validator = EnrolmentValidator(ChangeFinder(Plan(applicants)), FaceChecks(bundle, None, len(analyzed_photos)), {})
    templates: dict[str, list[Template]] = {}
    refused: dict[LabelledPhoto, UserError] = {}
    for applicant in applicants:
        name = applicant.name
        result = validator.validate(applicant, [_checked(seen[photo]) for photo in people[name]], confirmed=False)
        templates[name] = [Template(name, one.face.template) for one in result.taken if one.face]
        refused |= {LabelledPhoto(name, file): problem for file, problem in result.refused.items()}
    return TrialGallery(templates, refused)


def _checked(analyzed: AnalyzedPhoto) -> CheckedPhoto:
    file = analyzed.photo.file
    if analyzed.unfit:
        return CheckedPhoto(file, problem=analyzed.unfit)
    assert analyzed.features and analyzed.template is not None
    return CheckedPhoto(file, str(file), EncodedFace(analyzed.features, analyzed.template, analyzed.jpeg))


def search(matcher: Matcher, analyzed: AnalyzedPhoto, settings: MatchingSettings) -> Search:
    if analyzed.features is None:
        return Search(analyzed.photo, None, REFUSED, analyzed.refusal or Reason.NO_FACE)
    match = matcher.match(analyzed.features)
    evidence = REFUSED if analyzed.refusal or match.objection else -np.log10(max(match.false_accept_rate, 1e-300))
    reason = analyzed.refusal or match.verdict(settings.stranger_rate)
    return Search(analyzed.photo, next(iter(match.candidates), None), float(evidence), reason)


def as_members(
    bundle: Bundle, gallery: TrialGallery, probes: Sequence[AnalyzedPhoto], settings: MatchingSettings
) -> list[Search]:
    matcher = _matcher(bundle, gallery, None, settings)
    return [search(matcher, probe, settings) for probe in probes if probe.photo.person in gallery.templates]


def as_strangers(
    bundle: Bundle, gallery: TrialGallery, probes: Sequence[AnalyzedPhoto], settings: MatchingSettings
) -> list[Search]:
    """Each with their own person taken out of the gallery."""
    without: dict[str | None, list[AnalyzedPhoto]] = defaultdict(list)
    for probe in probes:
        without[probe.photo.person if gallery.templates.get(probe.photo.person) else None].append(probe)
    searches = []
    for person, own in without.items():
        matcher = _matcher(bundle, gallery, person, settings)
        searches += [search(matcher, probe, settings) for probe in own]
    return searches


def search_all(
    bundle: Bundle, gallery: TrialGallery, probes: Sequence[AnalyzedPhoto], settings: MatchingSettings
) -> Searches:
    return Searches(as_members(bundle, gallery, probes, settings), as_strangers(bundle, gallery, probes, settings))


def _matcher(bundle: Bundle, gallery: TrialGallery, without: str | None, settings: MatchingSettings) -> Matcher:
    templates = [one for person, own in gallery.templates.items() if person != without for one in own]
    return Matcher(bundle, templates, settings)


def tally(searches: Searches) -> DoorFigures:
    members = searches.members
    people = [one.photo.person for one in members]
    reasons = Counter("taken_for_another" if one.granted and not one.right else str(one.reason) for one in members)
    return DoorFigures(
        share([one.right for one in members], people),
        granted_at(searches, 0.01),
        granted_at(searches, 0.001),
        share([one.granted and one.right for one in members], people),
        share([one.granted and not one.right for one in members], people),
        admitted(searches.strangers),
        dict(reasons.most_common()),
    )


def admitted(strangers: Sequence[Search]) -> Share | None:
    return share([one.granted for one in strangers], [one.photo.person for one in strangers])


def evidence_of(searches: Searches) -> tuple[Floats, Floats]:
    """Of members and of strangers. No threshold grants a member for whom someone else comes first."""
    members = [one.evidence if one.right else REFUSED for one in searches.members]
    return np.array(members), np.array([one.evidence for one in searches.strangers])


def clearing(members: Floats, strangers: Floats, stranger_rate: float) -> Floats:
    """Which members clear the threshold that this share of strangers clears."""
    return members > np.quantile(strangers, 1 - stranger_rate)


def granted_at(searches: Searches, stranger_rate: float) -> Share | None:
    """None if there are too few strangers to place that threshold. The interval allows for doubt in it."""
    if len(searches.strangers) * stranger_rate < 1:
        return None
    evidence, members = np.concatenate(evidence_of(searches)), len(searches.members)

    def outcomes(rows: Floats) -> Floats:
        return clearing(evidence[rows[rows < members]], evidence[rows[rows >= members]], stranger_rate)

    return resampled_share(outcomes, [one.photo.person for one in (*searches.members, *searches.strangers)])
