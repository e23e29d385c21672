"""`shortlist`, and FIREC's fusion and measures."""

import json
import stat

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from mgface_convert.evaluation.ranking import Places, measure, wilcoxon_p
from mgface_convert.training.auto_encoder import train_stack
from mgface_edge.domain import Template, unit
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.person import Person
from mgface_edge.people.shortlist.fusion import encode
from mgface_edge.people.shortlist.odds import ODDS
from mgface_edge.people.shortlist.regions import LEFT_EYE, RIGHT_EYE, explain
from mgface_edge.people.shortlist.result import Shortlist, Suggestion
from support.cameras import EMPTY, standing
from support.pages import MARKUP, in_a_mask
from support.people import EILEEN, GRACE, home_bytes
from support.refusals import refusal


def written(picture, file):
    cv2.imwrite(str(file), picture)
    return file


def test_a_masked_member_leads_a_stranger_is_nobody_and_bad_files_are_named(
    cli, home, bundle, portraits, tmp_path, page
):
    assert "Nobody is enrolled" in cli("shortlist", portraits[GRACE]).stdout
    cli("enroll", portraits[GRACE], "--name", MARKUP)
    masked = written(in_a_mask(bundle, standing(portraits[GRACE])), tmp_path / "masked.png")
    (broken := tmp_path / "broken.jpg").write_text("no photo")
    files, report = [masked, portraits[EILEEN], written(EMPTY, tmp_path / "wall.png"), broken], tmp_path / "list.html"
    before = home_bytes(home)

    member, stranger, wall, unread = lines = cli.json_lines("shortlist", *files, "--report", report)

    assert [line["file"] for line in lines] == list(map(str, files))
    (first,) = member["candidates"]
    assert (member["masked"], member["lead"], first["name"]) == (True, "clear", MARKUP)
    assert first["probability"] + member["nobody_probability"] == pytest.approx(1, abs=1e-3)
    assert [one["region"] for one in first["regions"] if one["agreement"] == "hidden"] == ["nose", "mouth"]
    assert stranger["summary"] == "Probably nobody enrolled" and stranger["candidates"][0]["probability"] < 0.1
    assert wall["candidates"] == unread["candidates"] == []
    assert "No face" in wall["problem"] and "not a photo" in unread["problem"]
    assert home_bytes(home) == before
    cli("shortlist", broken, expect=1)
    assert "fit-fusion" in cli("shortlist", masked, "--fusion", broken, expect=1).stderr

    assert stat.S_IMODE(report.stat().st_mode) == 0o600
    page.goto(report.as_uri())
    expect(page.locator("h3").first).to_have_text(f"1. {MARKUP}")
    expect(page.locator(".region.strong").first).to_be_visible()


@pytest.mark.parametrize("region", [LEFT_EYE, RIGHT_EYE], ids=lambda region: region.name)
def test_an_eye_from_someone_else_no_longer_speaks_for_the_face_it_is_in(bundle, portraits, region):
    analyzer = PhotoAnalyzer(bundle)
    crops = {name: analyzer.subject_of_photo(file.read_bytes()).crop for name, file in portraits.items()}
    people = {name: [Template(name, analyzer.maker.make(crop))] for name, crop in crops.items()}
    box = np.s_[region.top : region.top + region.height, region.left : region.left + region.width]
    patched = crops[GRACE].copy()
    patched[box] = crops[EILEEN][box]

    def shares(crop):
        found = explain(bundle, analyzer.encoder, crop, analyzer.encoder.encode(crop), people)
        return {name: next(one.share for one in own if one.region == region) for name, own in found.items()}

    whole, swapped = shares(crops[GRACE]), shares(patched)
    assert swapped[GRACE] < whole[GRACE] / 2


def test_look_alikes_share_the_probability_and_a_larger_gallery_needs_more_evidence():
    def lead(rarities, templates):
        given = ODDS.probabilities(np.array(rarities), templates)
        people = (Suggestion(Person("", name), 0, one, (), b"") for name, one in zip("AB", given, strict=True))
        return Shortlist(tuple(people), b"face").headline

    assert lead([25, 5], 200) == "A, by a clear lead"
    assert lead([25, 24.8], 200) == "A close call between A and B"
    assert "A" in lead([9, 2], 5) and lead([9, 2], 10_000) == "Probably nobody enrolled"


def test_the_measures_are_the_papers():
    found = Places(np.array([1, 2, 10, 11, 51]), list("abcde"), 50)  # the last face was not found
    ranking = measure(found)
    assert [hit.percent for hit in (ranking.hit_at_1, ranking.hit_at_5, ranking.hit_at_10)] == [20, 40, 60]
    assert ranking.hit_at_10_among_50.percent == 60 and ranking.precision_at == {1: 20, 5: 8, 10: 6}
    assert ranking.mrr.percent == pytest.approx(100 * (1 + 1 / 2 + 1 / 10 + 1 / 11) / 5, abs=0.001)
    assert ranking.mean_rank == 15
    worse = Places(found.places + 1, found.whose, 50)
    assert (wilcoxon_p(found, found), wilcoxon_p(found, worse)) == (1, pytest.approx(2 / 2**5))


def test_the_auto_encoder_learns_what_tells_people_apart_and_that_holds_for_new_people():
    rng = np.random.default_rng(0)

    def photos(people, each):
        own = np.repeat(rng.normal(0, 0.08, (people, 100)), each, axis=0)
        return np.hstack([own, rng.normal(0, 0.3, (len(own), 40))], dtype=np.float32)

    def first_is_right(signatures):
        return np.mean((unit(signatures[::2]) @ unit(signatures[1::2]).T).argmax(1) == np.arange(len(signatures) / 2))

    layers, new = train_stack(photos(400, 16), np.repeat(np.arange(400), 16)), photos(200, 2)
    assert len(layers) == 4 and encode(layers, new).shape == (400, 128)
    assert first_is_right(encode(layers, new)) > first_is_right(new) + 0.2


def linked(folder, files):
    for file in files:
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / file.parent.name / file.name).write_bytes(file.read_bytes())
    return folder


def test_a_fusion_with_attributes_is_fitted_evaluated_and_used_on_people_it_never_saw(cli, home, shared, tmp_path):
    data = shared / "data"
    train = linked(tmp_path / "train", [min(own.iterdir()) for own in sorted((data / "lfw_train").iterdir())[:105]])
    labelled = linked(tmp_path / "labelled", sorted((data / "utkface").glob("*/*"))[::50])
    albums = [own for folder in sorted((data / "lfw_test").iterdir()) if len(own := sorted(folder.iterdir())) > 3][:12]
    test = linked(tmp_path / "test", [file for own in albums for file in own[:2]])
    report, fusion = tmp_path / "report.html", tmp_path / "fusion.npz"
    assert "is in both" in refusal("evaluate", test, "--firec", test, "--report", report)
    assert "holds no labels" in refusal("fit-fusion", train, "--attributes", test, "--out", fusion)

    table = cli("evaluate", test, "--firec", train, "--attributes", labelled, "--report", report).stdout
    figures = json.loads(report.with_suffix(".json").read_text())
    trials = figures["firec"]["trials"]["bare"]
    assert "Trained on mixed: global + patch + mask + age + gender + race" in trials and len(trials) == 15
    assert all(trial["ranking"]["hit_at_5"]["percent"] > 80 and 0 < trial["p"] <= 1 for trial in trials.values())
    assert figures["bare"]["shortlist"]["hit_at_10"]["percent"] == 100
    assert "FIREC, masked faces" in table and "FIREC" in report.read_text()

    cli("fit-fusion", train, "--attributes", labelled, "--out", fusion)
    cli("enroll", linked(tmp_path / "staff", [own[0] for own in albums]))
    for options in ([], ["--fusion", fusion]):
        lines = cli.json_lines("shortlist", *(own[1] for own in albums), *options)
        wanted = [own[1].parent.name.replace("_", " ") for own in albums]
        assert sum(line["candidates"][0]["name"] == name for line, name in zip(lines, wanted, strict=True)) >= 10
        assert {len(line["candidates"]) for line in lines} == {10}
        assert not any(word in json.dumps(lines) for word in ('"race"', '"gender"', '"age"'))
