"""`people`, and how its changes reach the gallery that a running door holds."""

import json
import sqlite3
import struct
import zipfile
from contextlib import closing

import pytest

from mgface_edge.admin import people
from mgface_edge.admin.context import Admin
from mgface_edge.audit.entries import Query, find
from mgface_edge.people.directory import directory_of
from mgface_edge.people.enrolment.enrol import enrol
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.photos import read_photo
from mgface_edge.people.enrolment.plan import plan_folder
from mgface_edge.people.enrolment.settings import EnrolmentSettings
from mgface_edge.people.live import LiveGallery
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.settings import MatchingSettings
from support.people import EILEEN, GRACE, flip_bit, mirrored, names, put, save
from support.waiting import wait_for


def add(home, portraits, name):
    return enrol(home, plan_folder(portraits[name], name=name), EnrolmentSettings()).added[0]


@pytest.fixture
def who_is(bundle, portraits):
    looks = {name: PhotoAnalyzer(bundle).subject(read_photo(photo)).features for name, photo in portraits.items()}

    def recognise(gallery, name):
        match = gallery.match(looks[name])
        return gallery.person(match.candidates[0].person_id) if match.verdict(0.001) == "granted" else None

    return recognise


def test_edit_suspend_and_resume_are_shown_and_logged_by_id(cli, empty_home):
    (record,) = put(empty_home, "José O'Brien")
    cli(
        "people",
        "edit",
        "jose\u0301 o'brien",
        "--name",
        "[red]A/B #",
        "--groups",
        "b, a",
        "--valid-until",
        "2099-01-31",
    )
    cli("people", "suspend", "[red]A/B #")
    assert cli("people", "list").stdout.split("\n")[1].split("  ")[:3] == [record.person.id, "[red]A/B #", "a, b"]
    assert cli.json("people", "show", record.person.id)["suspended"]
    cli("people", "resume", record.person.id)
    cli("people", "edit", record.person.id, "--valid-until", "")
    assert cli.json("people", "list")[0].items() >= {"suspended": False, "valid_until": None}.items()
    logged = [(entry.reason, entry.person_id) for entry in find(empty_home, Query())]
    assert logged == [(f"person_{did}", record.person.id) for did in ("updated", "suspended", "resumed", "updated")]
    assert b"A/B" not in (empty_home / "log.db").read_bytes()


def test_nobody_is_changed_on_a_guess(cli, empty_home):
    put(empty_home, "1234", Person(new_person_id(), "Ann", staff_id="1234"), "Bo")
    assert "fits 2 people" in cli("people", "erase", "1234", "--yes", expect=1).stderr
    assert "Nobody is enrolled as" in cli("people", "erase", "", "--yes", expect=1).stderr
    assert "--yes" in cli("people", "erase", "Bo", expect=2).stderr
    assert "already has" in cli("people", "edit", "Bo", "--staff-id", "1234", expect=1).stderr
    assert "could be" in cli("people", "edit", "Bo", "--valid-until", "01/02/2030", expect=1).stderr
    assert names(empty_home) == ["1234", "Ann", "Bo"]


def test_an_export_holds_one_persons_data_and_nobody_elses(cli, empty_home, tmp_path):
    ann, bo = put(empty_home, "Ann", "Bo")
    for record in (ann, bo):
        people.suspend_person(Admin.local(empty_home), record.person.id)
    cli("people", "export", "Ann", tmp_path / "ann.zip")
    with zipfile.ZipFile(tmp_path / "ann.zip") as archive:
        assert json.loads(archive.read("person.json"))["name"] == "Ann"
        assert [row["person_id"] for row in json.loads(archive.read("log.json"))] == [ann.person.id]
        assert archive.read(f"faces/{ann.samples[0].photo.id}.jpg") == ann.samples[0].crop
        page = archive.read("your-data.html").decode()
        assert len(archive.namelist()) == 5 and "about Ann" in page and bo.person.id not in page


def test_a_second_look_is_added_only_if_it_is_the_same_person(cli, home, portraits, tmp_path):
    add(home, portraits, GRACE)
    assert "does not match" in cli("people", "add-look", GRACE, portraits[EILEEN], expect=1).stderr
    cli("people", "add-look", GRACE, save(mirrored(portraits[GRACE]), tmp_path / "glasses.jpg"))
    first, second = cli.json("people", "show", GRACE)["looks"]
    cli("people", "remove-look", GRACE, first["id"])
    assert "only look" in cli("people", "remove-look", GRACE, second["id"], expect=1).stderr


def test_a_running_gallery_follows_enrolment_suspension_and_erasure(home, bundle, portraits, who_is):
    with closing(LiveGallery(home, bundle, MatchingSettings())) as gallery:
        assert who_is(gallery, GRACE) is None
        grace = add(home, portraits, GRACE)
        add(home, portraits, EILEEN)
        wait_for(lambda: who_is(gallery, GRACE) == grace and who_is(gallery, EILEEN), "the new people")
        people.suspend_person(Admin.local(home), grace.id)
        wait_for(lambda: who_is(gallery, GRACE).suspended, "the suspension")
        people.erase_person(Admin.local(home), grace.id)
        wait_for(lambda: gallery.person(grace.id) is None, "the erasure")
        assert (who_is(gallery, GRACE), who_is(gallery, EILEEN).name, len(gallery)) == (None, EILEEN, 1)


def test_a_running_gallery_that_cannot_be_read_knows_nobody_until_it_is_mended(home, bundle, portraits, who_is):
    add(home, portraits, GRACE)
    with closing(LiveGallery(home, bundle, MatchingSettings())) as gallery:
        (home / "gallery.key").rename(home / "elsewhere")
        wait_for(lambda: gallery.fault, "the fault")
        assert who_is(gallery, GRACE) is None
        (home / "elsewhere").rename(home / "gallery.key")
        wait_for(lambda: not gallery.fault and who_is(gallery, GRACE), "the recovery")


def test_a_running_door_remakes_a_damaged_template_and_reports_a_damaged_record(home, bundle, portraits, who_is):
    grace = add(home, portraits, GRACE)
    flip_bit(home, "templates", "vector")
    with closing(LiveGallery(home, bundle, MatchingSettings())) as gallery:
        assert (who_is(gallery, GRACE), gallery.faults()) == (grace, [])
    add(home, portraits, EILEEN)
    flip_bit(home, "people", "record")
    directory_of(home).clear()
    with closing(LiveGallery(home, bundle, MatchingSettings())) as gallery:
        assert (who_is(gallery, GRACE), who_is(gallery, EILEEN).name) == (None, EILEEN)
        assert gallery.faults() == ["record_damaged"]
        people.erase_person(Admin.local(home), GRACE)
        wait_for(lambda: not gallery.faults(), "the fault to clear")


def test_a_photo_with_covered_eyes_is_listed_for_retaking(cli, empty_home):
    sample = FaceSample(Photo("", "shades.jpg"), b"", {"model": struct.pack("<f", -128)})
    put(empty_home, PersonRecord(Person(new_person_id(), "Ann"), 1, (sample,)), "Bo")
    _, row = cli("people", "list", "--status", "retake").stdout.splitlines()
    assert "Ann" in row and "retake it" in row


def test_a_door_on_a_new_model_knows_its_people_from_the_start(home, bundle, portraits, who_is):
    grace = add(home, portraits, GRACE)
    with closing(sqlite3.connect(home / "gallery.db")) as db, db:
        db.execute("UPDATE templates SET model_id = 'an older model', vector = x'00'")
    with closing(LiveGallery(home, bundle, MatchingSettings())) as gallery:
        assert who_is(gallery, GRACE) == grace
