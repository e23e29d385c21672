"""The gallery on disk. No model is needed: the templates are synthetic."""

import random
import shutil
import sqlite3
import stat
import struct
import tempfile
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mgface_edge.admin import people
from mgface_edge.admin.context import Admin
from mgface_edge.errors import UserError
from mgface_edge.people.backup import back_up
from mgface_edge.people.person import Person, QrPass, new_person_id
from mgface_edge.people.restore import restore
from mgface_edge.people.store import Store
from support.people import PHRASE, everyone, flip_bit, home_bytes, names, put, stored_pieces, synthetic

FIXTURE = Path(__file__).parent / "fixtures/gallery-v1"
PEOPLE = st.builds(
    Person,
    id=st.builds(new_person_id),
    name=st.text(min_size=1),
    groups=st.frozensets(st.text(), max_size=3),
    valid_until=st.none() | st.dates() | st.datetimes(),
    pin_hash=st.none() | st.text(min_size=1),
    passes=st.lists(
        st.builds(QrPass, doors=st.none() | st.tuples(st.text()), valid_from=st.datetimes()), max_size=2
    ).map(tuple),
    suspended=st.booleans(),
    staff_id=st.none() | st.text(),
    consent_date=st.none() | st.dates(),
)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["add", "add", "rename", "erase"]), PEOPLE), max_size=8))
def test_the_store_holds_exactly_what_was_put_and_not_erased(steps):
    with tempfile.TemporaryDirectory() as folder:
        store, expected = Store(Path(folder)), {}
        for step, person in steps:
            oldest = next(iter(expected), None)
            with store.writing() as gallery:
                if step == "add" or oldest is None:
                    gallery.put(expected.setdefault(person.id, synthetic(person, photos=2)))
                elif step == "rename":
                    was = expected[oldest]
                    gallery.update(oldest, name=person.name)
                    expected[oldest] = replace(
                        was, person=replace(was.person, name=person.name), version=was.version + 1
                    )
                else:
                    gallery.erase(oldest)
                    del expected[oldest]
        assert everyone(store.home) == expected


@pytest.mark.parametrize("source", ["gallery", "backup"])
def test_the_first_format_still_opens(cli, empty_home, source):
    if source == "gallery":
        for name in ("gallery.db", "gallery.key"):
            shutil.copy(FIXTURE / name, empty_home)
    else:
        cli("restore", FIXTURE / "door.backup", input="example passphrase\n")
    jose, suspended = cli.json("people", "list")
    assert jose.items() >= {
        "id": "p_000000000001",
        "name": "Example José O'Brien",
        "groups": ["night", "nurses"],
        "valid_from": "2026-01-01",
        "valid_until": "2099-12-31",
        "staff_id": "007",
        "consent_date": "2025-12-24",
        "consent_reference": "form 1",
    }.items()  # fmt: skip
    assert suspended["suspended"]
    with Store(empty_home).reading() as gallery:
        assert dict(gallery.templates("synthetic"))[jose["id"]] == struct.pack("<4f", 1, 0, 0, 1)
        assert gallery.crop(jose["id"], f"{1:016x}").startswith(b"\xff\xd8")
        assert gallery.erasures.ids() == {"p_000000000003"}
        assert gallery.erasures.file_test()(f"{3:064x}")
        assert gallery.sticks.signers() == ["ab" * 32] and gallery.sticks.is_used("used")


def test_nothing_personal_is_readable_on_disk_and_only_the_owner_has_the_key(empty_home):
    (record,) = put(empty_home, "Readable Name")
    sample, on_disk = record.samples[0], home_bytes(empty_home)
    for secret in (
        b"Readable",
        sample.crop[:16],
        sample.templates["synthetic"][:16],
        sample.photo.digest.encode(),
    ):
        assert secret not in on_disk
    assert {stat.S_IMODE(file.stat().st_mode) for file in empty_home.iterdir()} == {0o600}


def test_erased_bytes_are_in_no_file_even_after_rows_have_moved(empty_home):
    rng = random.Random(1)
    records = put(empty_home, *(f"Person {number}" for number in range(150)))
    pieces = {one.person.id: stored_pieces(empty_home, one.person.id) for one in records}
    assert any(piece in home_bytes(empty_home) for piece in pieces[records[0].person.id])
    leavers = rng.sample(records, 100)
    with Store(empty_home).writing() as gallery:
        for leaver in leavers[1:]:
            gallery.erase(leaver.person.id)
    people.erase_person(Admin.local(empty_home), leavers[0].person.id)
    on_disk = home_bytes(empty_home)
    assert not [piece for leaver in leavers for piece in pieces[leaver.person.id] if piece in on_disk]
    assert len(names(empty_home)) == 50


def test_a_change_that_fails_halfway_leaves_nothing(empty_home):
    put(empty_home, "First")
    with pytest.raises(UserError, match="erased"), Store(empty_home).writing() as gallery:
        gallery.put(synthetic("Second"))
        gallery.update("p_000000000000", suspended=True)
    assert names(empty_home) == ["First"]


def test_an_erased_id_cannot_be_put_back(empty_home):
    (record,) = put(empty_home, "Leaver")
    people.erase_person(Admin.local(empty_home), record.person.id)
    with pytest.raises(UserError, match="has been erased"):
        put(empty_home, record)


def test_a_template_moved_to_another_person_does_not_open(empty_home):
    member, _ = put(empty_home, "Member", "Other")
    with closing(sqlite3.connect(empty_home / "gallery.db")) as db, db:
        db.execute("UPDATE photos SET person_id = ?", (member.person.id,))
    with Store(empty_home).reading() as gallery:
        assert list(gallery.templates("synthetic")) == [(member.person.id, member.samples[0].templates["synthetic"])]
        assert len(gallery.damaged_photos) == 1


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("gallery.key", None, "Cannot read the gallery's key"),
        ("gallery.key", b"short", "key .* is damaged"),
        ("gallery.key", bytes(32), "does not open with the key"),
        ("gallery.db", b"not a database" * 100, "is damaged"),
        ("gallery.db", b"", "is damaged"),
    ],
    ids=["lost key", "short key", "another key", "not a database", "empty file"],
)
def test_a_broken_gallery_is_explained_and_not_written_to(empty_home, file, content, message):
    put(empty_home, "Member")
    (empty_home / file).write_bytes(content) if content is not None else (empty_home / file).unlink()
    before = home_bytes(empty_home)
    with pytest.raises(UserError, match=message):
        put(empty_home, "Another")
    assert home_bytes(empty_home) == before


def test_a_gallery_from_a_newer_release_is_refused(cli, empty_home):
    put(empty_home, "Member")
    with closing(sqlite3.connect(empty_home / "gallery.db")) as db:
        db.execute("PRAGMA user_version = 999")
    assert "Upgrade" in cli("people", "list", expect=1).stderr


def test_listing_an_empty_home_creates_nothing(cli, empty_home):
    assert cli.json("people", "list") == []
    assert not list(empty_home.iterdir())


def test_in_a_large_gallery_an_erasure_leaves_no_key_and_rewrites_little(empty_home):
    records = put(empty_home, *(f"Person {number}" for number in range(600)))
    load = "SELECT secret FROM secrets WHERE secret != zeroblob(32)"
    with closing(sqlite3.connect(empty_home / "gallery.db")) as db:
        secrets = set(db.execute(load))
        with Store(empty_home).writing() as gallery:
            for leaver in random.Random(2).sample(records[1:], 200):
                gallery.erase(leaver.person.id)
                gallery.put(synthetic(f"After {leaver.person.name}"))
        before = (empty_home / "gallery.db").read_bytes()
        people.erase_person(Admin.local(empty_home), records[0].person.id)
        gone = secrets - set(db.execute(load))
    on_disk, after = home_bytes(empty_home), (empty_home / "gallery.db").read_bytes()
    assert len(gone) == 2 * 201 and not [secret for (secret,) in gone if secret in on_disk]
    assert sum(before[at : at + 4096] != after[at : at + 4096] for at in range(0, len(after), 4096)) < 50


@pytest.mark.parametrize(
    ("table", "column"), [("people", "record"), ("photos", "record"), ("crops", "jpeg"), ("templates", "vector")]
)
def test_a_flipped_bit_costs_one_person_who_is_named_and_can_be_restored_or_erased(empty_home, tmp_path, table, column):
    ann, bo = put(empty_home, "Ann", "Bo")
    back_up(empty_home, tmp_path / "b", PHRASE)
    flip_bit(empty_home, table, column)
    assert Store(empty_home).damaged_people() == {ann.person.id: "Ann"}
    assert everyone(empty_home)[bo.person.id] == bo

    done = back_up(empty_home, tmp_path / "b", PHRASE)
    assert done.damaged == {ann.person.id: "Ann"}
    shutil.copytree(empty_home, other := tmp_path / "other")
    people.erase_person(Admin.local(other), "Ann")
    assert (names(other), Store(other).damaged_people()) == (["Bo"], {})

    people.suspend_person(Admin.local(empty_home), "Ann")
    restore(empty_home, done.kept, PHRASE)
    mended = everyone(empty_home)[ann.person.id]
    assert mended.samples == ann.samples and mended.person.suspended and not Store(empty_home).damaged_people()


def test_a_damaged_record_is_listed_and_explained(cli, empty_home):
    put(empty_home, "Ann", "Bo")
    flip_bit(empty_home, "people", "record")
    assert [(row["name"], row["status"]) for row in cli.json("people", "list")] == [
        ("Ann", "damaged"),
        ("Bo", "active"),
    ]
    assert "The record of Ann" in cli("people", "resume", "Ann", expect=1).stderr


def test_the_purge_counts_running_time_from_when_the_expiry_was_seen(empty_home):
    leaver = Person(new_person_id(), "Leaver", valid_until=date(2030, 1, 31))
    mistyped = Person(new_person_id(), "Mistyped", valid_until=date(2020, 6, 30))
    put(empty_home, leaver, mistyped, "Stayer")
    (empty_home / "config.toml").write_text("[enrolment]\npurge_after_days = 30\n")
    admin = Admin.local(empty_home)

    def run(until, days):
        return people.erase_expired(admin, datetime(*until, 12, tzinfo=UTC), days * 86400)

    assert run((2030, 7, 1), 0.04) == []  # the clock is months ahead
    assert run((2030, 1, 20), 10) == []
    assert people.show_person(admin, "Mistyped")["purge_in_days"] == 20
    people.edit_person(admin, "Mistyped", {"valid_until": date(2021, 6, 30)})
    assert run((2030, 2, 1), 12) == []
    assert run((2030, 3, 2), 29) == []
    assert set(run((2030, 3, 3), 1)) == {leaver.id, mistyped.id}
    assert names(empty_home) == ["Stayer"]
