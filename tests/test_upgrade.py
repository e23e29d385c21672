"""What c214174 stored opens whole, and the gallery goes back to its format when an upgrade fails."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import pytest

from mgface_edge.access.lockdown import is_locked_down
from mgface_edge.admin import people
from mgface_edge.admin.backup import restore_backup
from mgface_edge.admin.context import Admin
from mgface_edge.audit.entries import Query, find
from mgface_edge.people.cipher import Cipher
from mgface_edge.people.database import stored_format
from mgface_edge.people.person import Person
from mgface_edge.people.store import Store
from support.people import GRACE, everyone, flip_bit, names

FIXTURE = Path(__file__).parent / "fixtures/gallery-v2"
FIXTURE_PHRASE = "example passphrase"
GRACE_ID, SUSPENDED_ID, ERASED_ID = (f"p_{number:012x}" for number in (1, 2, 3))


@pytest.fixture
def old_home(empty_home):
    return shutil.copytree(FIXTURE / "home", empty_home, dirs_exist_ok=True)


@pytest.mark.parametrize("source", ["home", "backup"])
def test_a_released_home_or_backup_opens_whole(cli, home, portraits, source):
    if source == "home":
        shutil.copytree(FIXTURE / "home", home, dirs_exist_ok=True)
    else:
        restore_backup(Admin.local(home), FIXTURE / "door.backup", FIXTURE_PHRASE)
    groups, dates = frozenset(["navy", "night"]), (date(2026, 1, 1), date(2099, 12, 31))
    assert set(Store(home).people()) == {
        Person(GRACE_ID, GRACE, groups, *dates, False, "007", date(2025, 12, 24), "form 1"),
        Person(SUSPENDED_ID, "Example Suspended", suspended=True),
    }
    with Store(home).reading() as gallery:
        assert gallery.erasures.ids() == {ERASED_ID} and gallery.erasures.file_test()(f"{3:064x}")
        assert [person.id for person in gallery.named("007")] == [GRACE_ID]
        assert [entry.kind for entry in gallery.revocations.in_force(SUSPENDED_ID)] == ["suspended"]
    assert is_locked_down(home) and Admin.local(home).config().rules.allow
    assert [entry.reason for entry in find(home, Query())][:2] == ["person_suspended", "person_erased"]
    assert cli.json_lines("identify", portraits[GRACE])[0]["match"] == GRACE


def test_a_damaged_record_does_not_stop_the_migration(old_home):
    flip_bit(old_home, "people", "record")
    assert (names(old_home), Store(old_home).damaged_people()) == (["Example Suspended"], {GRACE_ID: None})


def test_a_released_backup_undoes_no_later_change(old_home):
    admin = Admin.local(old_home)
    people.suspend_person(admin, SUSPENDED_ID, False)
    people.edit_person(admin, GRACE, {"valid_until": None, "groups": frozenset(["navy"])})
    before = Store(old_home).people()
    restore_backup(admin, FIXTURE / "door.backup", FIXTURE_PHRASE)
    assert set(Store(old_home).people()) == set(before)


def test_a_rollback_keeps_the_changes_made_since_the_upgrade(cli, old_home):
    admin, samples = Admin.local(old_home), everyone(old_home)[GRACE_ID].samples
    people.erase_person(admin, SUSPENDED_ID)
    changes = {"valid_until": datetime(2099, 1, 4, 12), "groups": frozenset(["navy"]), "badges": ("5",)}
    people.edit_person(admin, GRACE, changes | {"suspended": True})
    cli("downgrade", FIXTURE / "home")

    assert stored_format(old_home) == 2
    with closing(sqlite3.connect(old_home / "gallery.db")) as db:
        ((_, _, _, sealed),) = db.execute("SELECT * FROM people")
    record = json.loads(Cipher.from_file(old_home / "gallery.key").open(sealed, f"person {GRACE_ID}"))
    assert (record["suspended"], record["valid_until"], "badges" in record) == (True, "2099-01-03", False)

    assert everyone(old_home)[GRACE_ID].samples == samples
    with Store(old_home).reading() as gallery:
        assert gallery.erasures.ids() == {SUSPENDED_ID, ERASED_ID}
        assert ("group", "night") in [(one.kind, one.value) for one in gallery.revocations.in_force(GRACE_ID)]
