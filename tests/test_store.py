"""The gallery on disk. No model is needed: the templates are synthetic."""

import random
import shutil
import sqlite3
import stat
import struct
import tempfile
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mgface_edge.admin import people
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.settings import EnrolmentSettings
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.store import Store
from support.people import everyone, home_bytes, names, put, stored_pieces, synthetic

FIXTURE = Path(__file__).parent / "fixtures/gallery-v1"
PEOPLE = st.builds(
    Person,
    id=st.builds(new_person_id),
    name=st.text(min_size=1),
    groups=st.frozensets(st.text(), max_size=3),
    valid_until=st.none() | st.dates(),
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
    (dossier,) = put(empty_home, "Readable Name")
    portrait, on_disk = dossier.portraits[0], home_bytes(empty_home)
    for secret in (
        b"Readable",
        portrait.crop[:16],
        portrait.templates["synthetic"][:16],
        portrait.photo.digest.encode(),
    ):
        assert secret not in on_disk
    assert {stat.S_IMODE(file.stat().st_mode) for file in empty_home.iterdir()} == {0o600}


def test_erased_bytes_are_in_no_file_even_after_rows_have_moved(empty_home):
    rng = random.Random(1)
    dossiers = put(empty_home, *(f"Person {number}" for number in range(150)))
    pieces = {one.person.id: stored_pieces(empty_home, one.person.id) for one in dossiers}
    assert any(piece in home_bytes(empty_home) for piece in pieces[dossiers[0].person.id])
    leavers = rng.sample(dossiers, 100)
    with Store(empty_home).writing() as gallery:
        for leaver in leavers[1:]:
            gallery.erase(leaver.person.id)
    people.erase(empty_home, leavers[0].person)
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
    (dossier,) = put(empty_home, "Leaver")
    people.erase(empty_home, dossier.person)
    with pytest.raises(UserError, match="has been erased"):
        put(empty_home, dossier)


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
    ],
    ids=["lost key", "short key", "another key", "not a database"],
)
def test_a_broken_gallery_is_explained_and_not_written_to(empty_home, file, content, message):
    put(empty_home, "Member")
    (empty_home / file).write_bytes(content) if content else (empty_home / file).unlink()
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


def test_expired_people_are_purged_after_the_stated_time_and_no_sooner(empty_home):
    leaver = Person(new_person_id(), "Leaver", valid_until=date(2030, 1, 31))
    put(empty_home, leaver, "Stayer")
    thirty_days = EnrolmentSettings(purge_after_days=30)
    assert people.purge_expired(empty_home, thirty_days, date(2030, 3, 2)) == []
    assert people.purge_expired(empty_home, thirty_days, date(2030, 3, 3)) == [leaver.id]
    assert names(empty_home) == ["Stayer"]
