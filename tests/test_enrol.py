"""`enroll` and `identify`, through the command and the real models."""

import shutil
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace

import pytest

from mgface_edge.admin.context import Admin
from mgface_edge.admin.people import erase_face
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.enrol import enrol
from mgface_edge.people.enrolment.plan import Applicant, Plan, plan_folder, read_listed
from mgface_edge.people.enrolment.settings import EnrolmentSettings
from mgface_edge.people.store import Store
from support.people import EILEEN, GRACE, codes, everyone, home_bytes, mirrored, names, save, stored_pieces


@pytest.fixture
def staff(portraits, tmp_path):
    for name, portrait in portraits.items():
        save(portrait, tmp_path / "staff" / f"{name.replace(' ', '_')}.jpg")
    return tmp_path / "staff"


def take(home, path, **options):
    return enrol(home, plan_folder(path), EnrolmentSettings(), **options).to_json()


def test_enrol_then_identify_a_member_a_stranger_and_a_non_photo(cli, home, staff, portraits, tmp_path):
    assert cli.json_lines("identify", portraits[GRACE])[0]["reason"] == "nobody_enrolled"
    report = cli.json("enroll", staff / "Grace_Hopper.jpg")
    assert (report["enrolled"], report["skipped"]) == (1, [])
    (staff / "z.jpg").touch()
    again = save(mirrored(portraits[GRACE]), staff / "deep/er/again.png")

    stranger, _, member, broken = cli.json_lines("identify", staff)
    assert member.items() >= {"file": str(again), "masked": False, "route": "global", "match": GRACE}.items()
    assert (stranger["match"], stranger["reason"], stranger["masked"]) == (None, "unknown", False)
    assert [(one["name"], one["score"]) for one in stranger["candidates"]] == [(GRACE, stranger["score"])]
    assert stranger["score"] < stranger["pass_mark"] == member["pass_mark"] < member["score"]
    assert f"pass mark {member['pass_mark']:.2f}" in cli("identify", again).stdout
    assert (broken["match"], broken["reason"], broken["candidates"]) == (None, "unreadable", [])


def test_a_dry_run_and_a_second_run_change_nothing(cli, home, staff):
    assert "2 added" in cli("enroll", staff, "--dry-run").stdout
    assert home_bytes(home) == b""
    cli("enroll", staff)
    before = home_bytes(home)
    assert cli.json("enroll", staff).items() >= {"enrolled": 0, "unchanged": 2, "skipped": []}.items()
    assert home_bytes(home) == before


def test_a_changed_row_and_a_new_photo_update_that_person(home, staff, portraits):
    take(home, staff)
    ids = {record.person.name: key for key, record in everyone(home).items()}
    (staff / "roster.csv").write_text(f"id,name,groups\n1,{GRACE},navy\n2,{EILEEN},\n")
    assert take(home, staff)["updated"] == 2
    with Store(home).writing() as gallery:
        gallery.update(ids[GRACE], suspended=True)

    (staff / "roster.csv").write_text(f"id,name,photo,groups\n1,=1+1 A/B #,new.jpg,ward\n2,{EILEEN},,\n")
    save(mirrored(portraits[GRACE]), staff / "new.jpg")
    assert take(home, staff).items() >= {"added": 0, "updated": 1, "unchanged": 1}.items()
    grace = everyone(home)[ids[GRACE]]
    assert (grace.person.name, grace.person.groups, len(grace.samples)) == ("=1+1 A/B #", {"ward"}, 2)
    assert grace.person.suspended


@pytest.mark.parametrize(
    "roster", ["", "name,groups\nMaria Garcia,pharmacy\n", "id,name,groups\n1,Maria Garcia,pharmacy\n"]
)
def test_a_second_maria_garcia_inherits_nothing(home, portraits, tmp_path, roster):
    save(portraits[GRACE], tmp_path / "first/Maria Garcia.jpg")
    (tmp_path / "first/roster.csv").write_text("id,name,groups\n1,Maria Garcia,theatre\n")
    take(home, tmp_path / "first")
    before = everyone(home)
    save(portraits[EILEEN], tmp_path / "second/Maria Garcia.jpg")
    if roster:
        (tmp_path / "second/roster.csv").write_text(roster)
    assert codes(take(home, tmp_path / "second")) == {"Maria Garcia.jpg": "mismatch"}
    assert everyone(home) == before


@pytest.mark.parametrize("photo", ["useless.jpg", "missing.jpg", ""])
def test_a_reused_staff_id_revives_the_leaver_only_if_confirmed(home, staff, photo):
    (staff / "roster.csv").write_text(f"id,name,valid until\n1,{GRACE},2020-01-31\n")
    assert "will be purged" in take(home, staff)["notes"][0]
    before = everyone(home)
    (staff / "roster.csv").write_text(f"id,name,photo,valid until\n1,Newcomer,{photo},2099-01-01\n")
    (staff / "useless.jpg").touch()
    assert take(home, staff)["left_out"] == ["Newcomer"]
    assert everyone(home) == before
    take(home, staff, confirmed=["Newcomer"])
    assert names(home) == ["Newcomer"]


@pytest.mark.parametrize(("first_id", "second_id", "updated"), [("", "", 0), ("", "2", 0), ("1", "", 0), ("1", "1", 1)])
def test_a_row_whose_photo_is_missing_counts_only_if_id_and_name_agree(home, staff, first_id, second_id, updated):
    (staff / "roster.csv").write_text(f"id,name,groups\n{first_id},{GRACE},ward\n")
    take(home, staff)
    (staff / "roster.csv").write_text(f"id,name,photo,groups\n{second_id},{GRACE},missing.jpg,pharmacy\n")
    assert take(home, staff)["updated"] == updated
    assert [one.person.groups for one in everyone(home).values()] == [{"pharmacy" if updated else "ward"}]


def test_options_fill_empty_cells_and_an_empty_cell_lifts_no_limit(cli, home, staff):
    def limits():
        return {one["name"]: (one["valid_until"], one["consent_date"]) for one in cli.json("people", "list")}

    (staff / "roster.csv").write_text(f"name,valid until,consent date\n{GRACE},,\n{EILEEN},2098-01-01,\n")
    cli("enroll", staff, "--valid-until", "2099-01-01", "--consent-date", "2026-03-01")
    expected = {GRACE: ("2099-01-01", "2026-03-01"), EILEEN: ("2098-01-01", "2026-03-01")}
    assert limits() == expected
    cli("people", "edit", EILEEN, "--valid-until", "2097-01-01")
    kept, extended = take(home, staff)["notes"]
    assert "stays valid until 2099-01-01" in kept and "was valid until 2097-01-01" in extended
    assert limits() == expected


def test_namesakes_with_ids_are_two_people(cli, home, staff):
    (staff / "roster.csv").write_text("id,name,photo\n1,Maria Garcia,Grace_Hopper\n2,Maria Garcia,Eileen_Collins\n")
    assert cli.json("enroll", staff)["enrolled"] == 2
    assert "fits 2 people" in cli("people", "erase", "Maria Garcia", "--yes", expect=1).stderr
    cli("people", "erase", "2", "--yes")
    assert [person["staff_id"] for person in cli.json("people", "list")] == ["1"]


def test_the_wrong_person_in_a_folder_is_flagged_and_a_tie_is_not_guessed(home, portraits, tmp_path):
    folder = tmp_path / "people" / GRACE
    save(portraits[EILEEN], folder / "1.jpg")
    save(portraits[GRACE], folder / "2.jpg")
    assert codes(take(home, folder.parent)) == {"1.jpg": "mismatch", "2.jpg": "mismatch"}
    save(mirrored(portraits[GRACE]), folder / "3.jpg")
    for _ in range(2):
        assert codes(take(home, folder.parent)) == {"1.jpg": "mismatch"}
    assert [len(record.samples) for record in everyone(home).values()] == [2]


def test_a_face_enrolled_under_another_name_needs_confirming(cli, home, staff, portraits):
    save(mirrored(portraits[GRACE]), staff / "Twin.jpg")
    (skip,) = cli.json("enroll", staff)["skipped"]
    assert skip["code"] == "duplicate" and GRACE in skip["reason"]
    assert "fits 0" in cli("enroll", staff, "--confirm", "Nobody", expect=2).stderr
    cli("enroll", staff, "--confirm", "twin")
    assert names(home) == [EILEEN, GRACE, "Twin"]


def test_an_erased_person_is_gone_refused_and_not_brought_back_by_the_old_stick(cli, home, staff, portraits):
    cli("enroll", staff)
    grace = cli.json("people", "show", GRACE)["id"]
    pieces = stored_pieces(home, grace)
    cli("people", "erase", GRACE, "--yes")

    on_disk = home_bytes(home)
    assert pieces and not [piece for piece in [*pieces, b"Grace", b"Hopper"] if piece in on_disk]
    assert cli.json_lines("identify", portraits[GRACE])[0]["match"] is None
    (staff / "Grace_Hopper.jpg").rename(staff / "Renamed.jpg")
    assert codes(take(home, staff)) == {"Renamed.jpg": "erased"}
    assert take(home, staff, confirmed=["Renamed"])["added"] == 1
    assert cli.json_lines("identify", portraits[GRACE])[0]["match"] == "Renamed"


def test_a_site_can_require_consent(cli, home, staff):
    (home / "config.toml").write_text("[enrolment]\nrequire_consent = true\n")
    (staff / "roster.csv").write_text(f"name,consent date,consent reference\n{GRACE},2026-03-01,form 7\n{EILEEN},,\n")
    assert codes(cli.json("enroll", staff)) == {"Eileen_Collins.jpg": "no_consent"}
    (grace,) = cli.json("people", "list")
    assert (grace["consent_date"], grace["consent_reference"]) == ("2026-03-01", "form 7")


def test_templates_of_another_model_are_made_again_from_the_crops(cli, home, staff, portraits):
    take(home, staff)
    with closing(sqlite3.connect(home / "gallery.db")) as db, db:
        db.execute("UPDATE templates SET model_id = 'an older model', vector = x'00'")
    assert [line["match"] for line in cli.json_lines("identify", *portraits.values())] == list(portraits)


def test_a_stick_pulled_out_halfway_leaves_nobody_half_enrolled(home, portraits, tmp_path):
    stick = tmp_path / "stick"
    for name, portrait in portraits.items():
        for quality in (70, 80, 90):
            save(portrait, stick / name / f"{quality}.jpg", quality=quality)
    shutil.copytree(stick, tmp_path / "again")

    def read(file):
        if file == stick / GRACE / "90.jpg":
            (stick / GRACE).rename(tmp_path / "gone")
        return read_listed(file)

    with pytest.raises(UserError, match="pulled out"):
        enrol(home, replace(plan_folder(stick), read=read), EnrolmentSettings())
    assert GRACE not in names(home)
    take(home, tmp_path / "again")
    assert [len(record.samples) for record in everyone(home).values()] == [3, 3]


def test_two_enrolments_at_once_add_each_person_once(cli, home, staff):
    assert [running.wait() for running in (cli.start("enroll", staff), cli.start("enroll", staff))] == [0, 0]
    assert names(home) == [EILEEN, GRACE]


def test_missing_things_each_get_a_message(cli, staff, tmp_path):
    assert "mgface-edge convert" in cli("enroll", staff, expect=1).stderr
    assert "No such file" in cli("enroll", tmp_path / "nowhere", expect=1).stderr
    (tmp_path / "bare").mkdir()
    assert "no photos" in cli("identify", tmp_path / "bare", expect=1).stderr


def test_photos_in_real_masks_are_not_enrolled_but_identify_as_masked(cli, home, shared, tmp_path):
    masked = sorted((shared / "data/real_masks/masked").iterdir())[::40]
    (tmp_path / "in").mkdir()
    for number, photo in enumerate(masked):
        shutil.copy(photo, tmp_path / f"in/Person {number}{photo.suffix}")
    assert "masked" in codes(cli.json("enroll", tmp_path / "in", expect=1)).values()
    assert names(home) == []
    assert {line["route"] for line in cli.json_lines("identify", *masked) if line["masked"]} == {"patch"}


def test_honest_photos_with_bystanders_are_seldom_skipped(home, shared, tmp_path):
    (tmp_path / "in").mkdir()
    in_sunglasses = ("Andre_Bucher", "Angie_Martinez", "Anil_Ramsook")
    for folder in [one for one in sorted((shared / "data/lfw_train").iterdir()) if one.name not in in_sunglasses][:100]:
        (tmp_path / "in" / folder.name).symlink_to(folder)
    report = take(home, tmp_path / "in")
    assert report["enrolled"] >= 98
    assert len(report["skipped"]) <= 0.02 * len(list((tmp_path / "in").glob("*/*.jpg")))


@pytest.mark.parametrize("zipped_as", ["{}", "Staff 2027/{}", "Export\\{}"])
def test_a_zip_enrols_like_its_folder(home, staff, tmp_path, zipped_as):
    with zipfile.ZipFile(tmp_path / "staff.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(staff / "Grace_Hopper.jpg", zipped_as.format("0007_Hopper_Grace.jpg"))
        archive.write(staff / "Eileen_Collins.jpg", zipped_as.format("Collins, Eileen.jpg"))
        archive.writestr("__MACOSX/._Collins, Eileen.jpg", "x")
        archive.writestr(zipped_as.format("hr.csv"), f"id,name\n7,{GRACE}\n8,{EILEEN}\n")
    assert take(home, tmp_path / "staff.zip").items() >= {"added": 2, "skipped": []}.items()


def test_a_yes_never_makes_one_person_of_two_faces(home, portraits, tmp_path):
    for number, portrait in enumerate(portraits.values()):
        save(portrait, tmp_path / f"people/Ann Lee/{number}.jpg")
    assert set(codes(take(home, tmp_path / "people", confirmed=["Ann Lee"])).values()) == {"several_people"}
    assert names(home) == []


def test_people_at_one_webcam_neither_become_one_person_nor_take_over_each_others_ids(home, shared, tmp_path):
    photos = list({file.name.split("_")[0]: file for file in sorted((shared / "data/nuaa/enrol").iterdir())}.values())
    everyone_as_one = Plan([Applicant("Ann Lee", tuple(photos))])
    assert enrol(home, everyone_as_one, EnrolmentSettings()).failed
    holders = [Applicant(f"Holder {n}", (photo,), {"staff_id": str(n)}) for n, photo in enumerate(photos)]
    enrol(home, Plan(holders), EnrolmentSettings(), confirmed=[one.name for one in holders])
    before = everyone(home)
    for shift in (1, 2, 3):
        rows = [
            Applicant(f"New {n}", (photo,), {"staff_id": str(n), "name": f"New {n}"})
            for n, photo in enumerate(photos[shift:] + photos[:shift])
        ]
        assert enrol(home, Plan(rows), EnrolmentSettings()).failed
    assert everyone(home) == before


def test_a_face_whose_consent_was_withdrawn_comes_back_only_on_a_yes(home, staff, portraits):
    (staff / "roster.csv").write_text(f"id,name,badge\n1,{GRACE},12:34\n")
    take(home, staff)
    erase_face(Admin.local(home), GRACE)
    save(mirrored(portraits[GRACE]), staff / "Grace_Hopper.jpg")
    assert codes(take(home, staff))["Grace_Hopper.jpg"] == "erased"
    assert [(len(one.samples), one.person.badges) for one in everyone(home).values()] == [(0, ("12:34",))]
    assert take(home, staff, confirmed=[GRACE])["updated"] == 1


def test_a_leavers_end_date_holds_though_their_photo_is_doubted(home, staff, portraits):
    (staff / "roster.csv").write_text(f"id,name\n1,{GRACE}\n")
    take(home, staff)
    save(portraits[EILEEN], staff / "Grace_Hopper.jpg")
    (staff / "roster.csv").write_text(f"id,name,groups,valid until\n1,{GRACE},pharmacy,2098-01-01\n")
    assert codes(take(home, staff))["Grace_Hopper.jpg"] == "mismatch"
    (grace,) = everyone(home).values()
    assert (str(grace.person.valid_until), grace.person.groups, len(grace.samples)) == ("2098-01-01", set(), 1)
