"""The mask gate, the two routes, and thresholds that follow from the stranger rate."""

import itertools
from dataclasses import replace
from functools import cached_property

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mgface_convert.training.occlusions import wear_mask
from mgface_convert.training.portraits import trim
from mgface_edge.domain import FaceFeatures, Template, unit
from mgface_edge.face.align import align
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.encoder import Encoder
from mgface_edge.people.descriptors import ROUTES, Descriptors
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.photos import read_photo
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.shortlist.regions import NOSE, RegionShare
from mgface_edge.people.templates import TemplateMaker, needs_retaking, pack
from mgface_edge.reasons import Reason
from support.people import EILEEN, GRACE

SETTINGS = MatchingSettings()
RATE = SETTINGS.stranger_rate


class Seen:
    """One photo as a template, and as a bare and a masked face. Each is made only if a test asks for it."""

    def __init__(self, name, path, bundle, detector, encoder):
        self.name, self._bundle, self._detector, self._encoder = name, bundle, detector, encoder
        self._portrait = self._crop(read_photo(path), 40)

    def _crop(self, image, margin_px=0):
        return align(image, main_face(self._detector.find_in_photo(image), image), margin_px)

    @cached_property
    def template(self):
        return Template(self.name, TemplateMaker(self._bundle, self._encoder).make(trim(self._portrait)))

    @cached_property
    def bare(self):
        return self._encoder.encode(trim(self._portrait))

    @cached_property
    def masked(self):
        return self._encoder.encode(self._crop(wear_mask(self._portrait, np.random.default_rng(len(self.name)))))


@pytest.fixture(scope="module")
def see(bundle):
    models = Detector(bundle), Encoder(bundle)
    return lambda name, path: Seen(name, path, bundle, *models)


@pytest.fixture(scope="module")
def grace(see, portraits):
    return see(GRACE, portraits[GRACE])


@pytest.fixture(scope="module")
def eileen(see, portraits):
    return see(EILEEN, portraits[EILEEN])


@pytest.fixture(scope="module")
def crowd(bundle, grace):
    """Templates of 300 random embeddings."""
    rng = np.random.default_rng(0)
    looks = [
        replace(grace.bare, embedding=unit(rng.normal(size=128)), patches=rng.normal(0, 0.3, grace.bare.patches.shape))
        for _ in range(300)
    ]
    return [Template(f"p{number}", pack(scoring_of(bundle), [features] * 4)) for number, features in enumerate(looks)]


@pytest.mark.parametrize("others", [0, 1, 98, 300])
@pytest.mark.parametrize(("kind", "route"), [("bare", "global"), ("masked", "patch")])
def test_the_member_is_granted_and_the_stranger_refused_on_each_route(
    bundle, grace, eileen, crowd, others, kind, route
):
    matcher = Matcher(bundle, [*crowd[:others], grace.template], SETTINGS)
    member, stranger = (matcher.match(getattr(seen, kind)) for seen in (grace, eileen))
    assert (member.route, member.candidates[0].person_id, member.verdict(RATE)) == (route, GRACE, Reason.GRANTED)
    assert (stranger.route, stranger.verdict(RATE)) == (route, Reason.UNKNOWN)
    assert len(stranger.candidates) == min(10, others + 1)


def test_an_empty_gallery_says_so(bundle, grace):
    assert Matcher(bundle, [], SETTINGS).match(grace.masked).verdict(1) == Reason.NOBODY_ENROLLED


def test_only_a_masked_face_is_scored_on_its_patches(bundle, grace, eileen):
    matcher = Matcher(bundle, [grace.template], SETTINGS)
    for features, changes in ((grace.bare, False), (grace.masked, True)):
        swapped = matcher.match(replace(features, patches=eileen.masked.patches))
        assert (swapped.candidates != matcher.match(features).candidates) == changes


def test_only_the_top_k_are_re_ranked(bundle, grace, crowd):
    matcher = Matcher(bundle, crowd, MatchingSettings(top_k=20))
    by_patches, by_embedding = (matcher.rank(grace.masked, route)[0].tolist() for route in ("patch", "global"))
    assert len(by_patches) == 20 and set(by_patches) == set(by_embedding) and by_patches != by_embedding


def test_the_papers_formula_is_the_mean_cosine_of_the_upper_four_rows():
    maps = np.random.default_rng(0).normal(size=(2, 7, 7, 16))
    probe, photo = (FaceFeatures(np.ones(4), patches, 1, 0, 1) for patches in maps)
    score = Descriptors({}).of_probe(probe, "patch") @ Descriptors({}).of_photo([photo], [], "patch")
    assert score == pytest.approx((unit(maps[0, :4]) * unit(maps[1, :4])).sum(-1).mean())


def test_an_unsure_gate_needs_both_routes_to_agree(bundle, grace, eileen):
    matcher = Matcher(bundle, [grace.template, eileen.template], SETTINGS)
    split = replace(grace.bare, patches=eileen.masked.patches * 10)
    assert matcher.match(split).verdict(RATE) == Reason.GRANTED
    for probability in (0.3, 0.7):
        assert matcher.match(replace(grace.masked, mask_probability=probability)).verdict(RATE) == Reason.GRANTED
        assert matcher.match(replace(split, mask_probability=probability)).verdict(RATE) == Reason.UNKNOWN


def test_two_people_who_match_alike_are_ambiguous_but_two_photos_of_one_are_not(bundle, grace):
    for second, verdict in (("twin", Reason.AMBIGUOUS), (GRACE, Reason.GRANTED)):
        matcher = Matcher(bundle, [grace.template, replace(grace.template, person_id=second)], SETTINGS)
        assert matcher.match(grace.bare).verdict(RATE) == verdict


def test_sunglasses_alone_are_judged_and_named_if_that_fails(bundle, grace, eileen):
    matcher = Matcher(bundle, [grace.template], SETTINGS)
    looks = [replace(seen.bare, eyes_covered_probability=0.9) for seen in (grace, eileen)]
    assert [matcher.match(features).verdict(RATE) for features in looks] == [Reason.GRANTED, Reason.COVERED]


@pytest.mark.parametrize("kind", ["bare", "masked"])
def test_verification_asks_about_one_person_only(bundle, grace, eileen, crowd, kind):
    matcher = Matcher(bundle, [*crowd, grace.template, eileen.template], SETTINGS)
    features = getattr(grace, kind)
    own = matcher.verify(features, GRACE)
    assert ([one.person_id for one in own.candidates], own.verdict(RATE)) == ([GRACE], Reason.GRANTED)
    assert own.false_accept_rate < matcher.match(features).false_accept_rate / 50
    assert {matcher.verify(features, other).verdict(RATE) for other in (EILEEN, "p0", "no face")} == {Reason.UNKNOWN}


def test_a_badge_tells_twins_apart_but_is_no_use_to_a_member_who_only_resembles_its_owner(bundle, grace, eileen):
    def resembling(share):
        mixed = unit(share * grace.bare.embedding + (1 - share) * eileen.bare.embedding)
        return Template("owner", pack(scoring_of(bundle), [replace(grace.bare, embedding=mixed)] * 4))

    def verdict(*templates):
        return Matcher(bundle, templates, SETTINGS).verify(grace.bare, "owner").verdict(RATE)

    assert verdict(resembling(1), grace.template) == verdict(resembling(0.4)) == Reason.GRANTED
    assert verdict(resembling(0.4), grace.template) == Reason.UNKNOWN


def test_a_template_of_a_photo_in_sunglasses_is_not_matched(bundle, grace, eileen):
    vector = pack(scoring_of(bundle), [replace(grace.bare, eyes_covered_probability=0.9)] * 4)
    assert needs_retaking(vector) and not needs_retaking(grace.template.vector)
    matcher = Matcher(bundle, [Template(GRACE, vector), eileen.template], SETTINGS)
    assert [one.person_id for one in matcher.match(grace.bare).candidates] == [EILEEN]
    assert matcher.verify(grace.bare, GRACE).verdict(RATE) == Reason.UNKNOWN


def test_a_face_that_shows_too_little_is_refused_whatever_it_scores(bundle, grace):
    matcher = Matcher(bundle, [grace.template], SETTINGS)
    assert matcher.match(replace(grace.masked, eyes_covered_probability=0.9)).verdict(1) == Reason.COVERED
    assert matcher.match(replace(grace.bare, embedding_norm=3)).verdict(1) == Reason.UNCLEAR_FACE


@given(st.sampled_from(ROUTES), st.floats(-1, 1), st.floats(0, 1), st.integers(1, 10**6), st.integers(0, 10**6))
def test_a_lower_score_or_a_larger_gallery_never_looks_safer(bundle, route, score, less, templates, more):
    chance = scoring_of(bundle).calibrations[route].false_accept_rate
    assert 0 < chance(score, templates) <= chance(score - less, templates + more) <= 1


@given(st.sampled_from(ROUTES), st.integers(100, 10**7), st.integers(1, 10**5))
def test_the_pass_mark_has_the_rate_that_was_asked_for(bundle, route, one_in, templates):
    calibration = scoring_of(bundle).calibrations[route]
    mark = calibration.pass_mark(1 / one_in, templates)
    assert calibration.false_accept_rate(mark, templates) == pytest.approx(1 / one_in, rel=0.01)


def test_a_gallery_of_look_alikes_raises_the_bar(bundle):
    calibration = scoring_of(bundle).calibrations["global"]
    usual = np.interp(-np.log(np.arange(1, 12) / 200), -calibration.log_chances, calibration.scores)
    assert calibration.crowding(usual, 200) == 0
    assert calibration.crowding(usual + 0.1, 200) > 0.05


@pytest.mark.parametrize(("probability", "said"), [(0.9, "strong"), (0.2, "some"), (0.005, "none")])
def test_a_region_agrees_no_more_strongly_than_its_person_is_likely(probability, said):
    assert RegionShare(NOSE, 0.1, probability).agreement == said
    assert RegionShare(NOSE, -0.1, probability).agreement == "differs"


@pytest.fixture(scope="module")
def lfw(shared, see):
    """The first two photos of 400 test people."""
    folders = [sorted(folder.iterdir()) for folder in sorted((shared / "data/lfw_test").iterdir())]
    return [[see(photo.parent.name, photo) for photo in photos[:2]] for photos in folders if len(photos) > 1][:400]


@pytest.mark.parametrize("enrolled", [1, 2, 200])
def test_real_strangers_stay_out_and_real_members_get_in(bundle, lfw, enrolled):
    members, strangers = lfw[:enrolled], list(itertools.chain(*lfw[200:]))
    matcher = Matcher(bundle, [first.template for first, _ in members], SETTINGS)
    for kind, least_share in (("bare", 0.92), ("masked", 0.75)):
        admitted = sum(matcher.match(getattr(seen, kind)).verdict(RATE) == Reason.GRANTED for seen in strangers)
        # At 1 in 1,000, more than 2 of these 400 would happen less than once in a hundred times.
        assert admitted <= 2
        if enrolled == 200:
            matches = [(seen.name, matcher.match(getattr(seen, kind))) for _, seen in members]
            granted = [
                match.verdict(RATE) == Reason.GRANTED and match.candidates[0].person_id == name
                for name, match in matches
            ]
            assert np.mean(granted) >= least_share


def test_east_asian_strangers_stay_out_too(bundle, shared):
    """RMFRD's test people, each against the first photos of the others. Plain cosine admits them ten times as often."""
    analyzer, folders = PhotoAnalyzer(bundle), sorted((shared / "data/rmfrd").iterdir())[1::2]
    people = [
        list(filter(None, (analyzer.subject(read_photo(photo)) for photo in sorted(folder.iterdir()))))
        for folder in folders
    ]
    templates = [Template(str(number), analyzer.maker.make(seen[0].crop)) for number, seen in enumerate(people)]
    verdicts = []
    for number, seen in enumerate(people):
        matcher = Matcher(bundle, templates[:number] + templates[number + 1 :], SETTINGS)
        verdicts += [matcher.match(subject.features).verdict(RATE) for subject in seen[1:]]
    assert len(verdicts) > 250 and verdicts.count(Reason.GRANTED) <= 2
