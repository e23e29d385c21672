"""`evaluate`: its figures against the peer's protocols and the real commands, and its report."""

import json
import runpy
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

from mgface_convert.evaluation import door
from mgface_convert.evaluation.retrieval import retrieve, with_several
from mgface_convert.evaluation.shares import share
from mgface_convert.evaluation.sightings import AnalyzedPhoto, LabelledPhoto
from mgface_edge.domain import Candidate, FaceFeatures, unit
from support.people import EILEEN, GRACE, mirrored, opened, save
from support.refusals import refusal

MARKUP = "<img src=x onerror=alert(1)> {{ 7*7 }} $x$ [bold]"


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.text, self.addresses = "", []
        self.feed(file.read_text())

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attrs):
        self.addresses += [value for name, value in attrs if name in ("src", "href")]


@pytest.fixture
def staff(portraits, tmp_path):
    for name, portrait in portraits.items():
        save(portrait, tmp_path / "staff" / name / "1.jpg")
        save(mirrored(portrait), tmp_path / "staff" / name / "2.jpg")
    return tmp_path / "staff"


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.html"


def test_it_prints_a_table_writes_private_files_and_leaves_the_gallery_alone(cli, home, staff, report):
    before = set(home.iterdir())
    table = cli("evaluate", staff, "--report", report).stdout

    figures = json.loads(report.with_suffix(".json").read_text())
    assert "Strangers admitted" in table and "too few photos" in table
    assert (figures["enrolled"], figures["masks_drawn"], figures["retakes"]) == (2, True, [])
    for kind in ("bare", "masked"):
        assert figures[kind]["mask_head"]["percent"] == figures[kind]["retrieval"]["p_at_1"]["percent"] == 100
        assert figures[kind]["door"]["granted"]["percent"] == 100
        strangers = figures[kind]["door"]["strangers_admitted"]
        assert (strangers["percent"], strangers["out_of"]) == (0, 2) and strangers["high"] > 50
        assert figures[kind]["door"]["granted_at_1_in_100"] is None
    assert [file.stat().st_mode & 0o777 for file in (report, report.with_suffix(".json"))] == [0o600] * 2
    assert set(home.iterdir()) == before


def test_a_missed_face_or_a_refused_enrolment_is_a_member_not_granted(cli, home, staff, portraits, report):
    save(Image.new("RGB", (200, 200)), staff / GRACE / "3.jpg")
    (staff / GRACE / "4.jpg").write_text("not a photo")
    save(opened(portraits[EILEEN]).filter(ImageFilter.GaussianBlur(12)), staff / EILEEN / "1.jpg")

    figures = cli.json("evaluate", staff, "--report", report)

    assert figures["bare"]["door"]["member_reasons"] == {"granted": 1, "no_face": 1, "unreadable": 1, "unknown": 1}
    assert figures["bare"]["door"]["granted"]["percent"] == 25
    assert [Path(retake["file"]) for retake in figures["retakes"]] == [staff / EILEEN / "1.jpg"]


def test_one_face_under_two_names_is_a_look_alike_and_the_names_stay_text(cli, home, staff, report):
    shutil.copytree(staff / GRACE, staff / MARKUP)

    figures = cli.json("evaluate", staff, "--report", report)

    pair, page = figures["look_alikes"][0], Page(report)
    assert ({pair["name"], pair["resembles"]}, pair["admitted"]) == ({GRACE, MARKUP}, True)
    assert figures["bare"]["door"]["strangers_admitted"]["percent"] > 0
    assert "already enrolled" in figures["retakes"][0]["reason"]
    assert MARKUP in page.text
    assert {address.partition(";")[0] for address in page.addresses} == {"data:image/jpeg", "data:image/svg+xml"}


def test_with_one_photo_each_only_strangers_are_measured(cli, home, portraits, report, tmp_path):
    for name, portrait in portraits.items():
        save(portrait, tmp_path / "flat" / f"{name}.jpg")
    figures = cli.json("evaluate", tmp_path / "flat", "--report", report)["bare"]
    assert figures["door"]["strangers_admitted"]["out_of"] == 2
    assert figures["door"]["granted"] is figures["retrieval"]["p_at_1"] is None


def test_bad_input_gets_its_cause_and_no_report(cli, home, staff, portraits, report, tmp_path):
    def error(*arguments, expect=1):
        return refusal("evaluate", "--report", report, *arguments, expect=expect)

    visitors = save(portraits[GRACE], tmp_path / "visitors" / "Visitor.jpg").parent
    for name in portraits:
        blanks = save(Image.new("RGB", (50, 50)), tmp_path / "blanks" / f"{name}.png").parent
    assert "Cannot read" in cli("evaluate", tmp_path / "missing", "--report", report, expect=1).stderr
    assert "fewer than two people" in error(visitors)
    assert "No face was found" in error(blanks)
    assert "the same name in both" in error(staff, "--masked", visitors)
    assert "can't go to" in error(staff, "--report", tmp_path / "missing" / "report.html", expect=2)
    assert not report.exists()


def test_the_figures_are_those_of_enroll_and_identify(cli, home, shared, report, tmp_path):
    real = shared / "data/mfr2"
    firsts = [min(folder.iterdir()) for folder in (real / "bare").iterdir()]
    for photo in firsts:
        (tmp_path / "firsts" / photo.parent.name).mkdir(parents=True)
        shutil.copy(photo, tmp_path / "firsts" / photo.parent.name)
    cli("enroll", tmp_path / "firsts")
    lines = cli.json_lines("identify", real / "masked")

    figures = cli.json("evaluate", real / "bare", "--masked", real / "masked", "--report", report)["masked"]["door"]

    granted = [line["match"] == Path(line["file"]).parent.name for line in lines]
    assert 0 < sum(granted) < len(lines) == figures["granted"]["out_of"]
    assert figures["granted"]["percent"] == pytest.approx(100 * np.mean(granted), abs=0.01)


def test_the_protocols_give_the_peers_figures_on_the_same_vectors(shared):
    peer, rng = runpy.run_path(str(shared / "tools/opencv_peer.py")), np.random.default_rng(0)
    person = np.repeat(np.arange(1300), rng.choice([1, 1, 2, 5], 1300))
    bare = unit(rng.normal(size=(1300, 32))[person] + 0.6 * rng.normal(size=(len(person), 32)))
    masked = unit(bare + 0.1 * rng.normal(size=bare.shape))
    photos = [LabelledPhoto(f"{one:04}", Path(f"{row}.jpg")) for row, one in enumerate(person)]
    people, row_of = np.array([photo.person for photo in photos]), {photo: row for row, photo in enumerate(photos)}

    several = [row_of[photo] for photo in with_several(photos)]
    gallery = [AnalyzedPhoto(photos[row], None, None, template=bare[row]) for row in several]
    queries = [
        AnalyzedPhoto(photo, None, None, features=FaceFeatures(masked[row], bare[row], 1, 0, 1))
        for photo, row in row_of.items()
    ]
    ours = retrieve(gallery, queries, lambda features, count: np.argsort(-bare[several] @ features.embedding))
    wanted = peer["retrieval"](people, masked, bare)
    assert [one.percent for one in vars(ours).values()] == pytest.approx(list(wanted.values()), abs=0.01)

    _, firsts, counts = np.unique(people, return_index=True, return_counts=True)
    chosen = firsts[np.argsort(counts == 1, kind="stable")][:1000]
    assert [row_of[photo] for photo in door.first_photos(photos)] == chosen.tolist()
    rest = np.setdiff1d(np.arange(len(people)), chosen)

    def search(row, among):
        scores = bare[among] @ masked[row]
        return door.Search(photos[row], Candidate(people[among[scores.argmax()]], 0), scores.max(), "unknown")

    members = [search(row, chosen) for row in rest if people[row] in people[chosen]]
    figures = door.tally(door.Searches(members, [search(row, chosen[people[chosen] != people[row]]) for row in rest]))
    wanted = peer["door"](people[chosen], bare[chosen], people[rest], masked[rest])
    assert [one.percent for one in (figures.rank_1, figures.granted_at_1_in_100, figures.granted_at_1_in_1000)] == (
        pytest.approx(
            [wanted["rank 1"], *(wanted[f"granted at {rate} strangers"] for rate in ("1.0%", "0.1%"))], abs=0.01
        )
    )


def test_an_interval_is_never_empty_and_widens_when_failures_come_from_few_people():
    assert share([False] * 1000, range(1000)).high == pytest.approx(0.383, abs=0.001)
    hits = [False] * 100 + [True] * 900
    spread, bunched = share(hits, range(1000)), share(hits, np.arange(1000) // 50)
    assert bunched.low < spread.low - 5 and spread.low < 90 == spread.percent < spread.high < bunched.high
