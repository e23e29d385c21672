"""What was revoked stays revoked through a damaged gallery, a restore across two histories and a failed upgrade."""

import shutil
import tempfile
import threading
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mgface_edge.admin import credentials, people
from mgface_edge.admin.backup import restore_backup
from mgface_edge.admin.context import Admin
from mgface_edge.people import passphrase_file
from mgface_edge.people.backup import back_up
from mgface_edge.people.person import Person, QrPass, new_person_id
from mgface_edge.people.restore import restore
from mgface_edge.people.revocations import entries_for_edit, restrict
from mgface_edge.people.store import Store
from support.people import PHRASE, everyone, names, put, synthetic

ANN = Person(
    "p_00000000000a", "Ann", frozenset("ab"), badges=("1:1", "1:2"), pin_hash="s$1", passes=(QrPass("q", "digest"),)
)
TIMES = st.sampled_from([None, date(2030, 1, 1), datetime(2030, 1, 1, 12), date(2030, 6, 1)])
EDITS = st.lists(
    st.fixed_dictionaries({"suspended": st.booleans()})
    | st.fixed_dictionaries({"valid_until": TIMES})
    | st.fixed_dictionaries({"groups": st.frozensets(st.sampled_from("abc"))})
    | st.fixed_dictionaries({"badges": st.lists(st.sampled_from(["1:1", "1:2", "7"]), unique=True).map(tuple)})
    | st.fixed_dictionaries({"pin_hash": st.sampled_from([None, "s$1", "s$2"])})
    | st.just({"passes": ()}),
    max_size=5,
)


@pytest.fixture(autouse=True, scope="module")
def cheap_passphrases():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(passphrase_file, "SCRYPT_N", 16)
        yield


def lose_gallery(home):
    for file in home.glob("gallery.*"):
        file.unlink()


@given(EDITS)
def test_the_entries_of_one_history_never_restrict_its_own_outcome(edits):
    person, entries = ANN, []
    for fields in edits:
        entries += entries_for_edit(person, fields, entries)
        person = replace(person, **fields)
    assert restrict(person, entries) == person


@settings(max_examples=30)
@given(EDITS, EDITS)
def test_a_restore_across_two_histories_undoes_nothing_that_either_revoked(ours, theirs):
    with tempfile.TemporaryDirectory() as folder:
        here, there = Path(folder, "here"), Path(folder, "there")
        put(here, ANN)
        shutil.copytree(here, there)
        for home, edits in ((here, ours), (there, theirs)):
            with Store(home).writing() as gallery:
                for fields in edits:
                    gallery.update(ANN.id, **fields)
        sides = [*Store(here).people(), *Store(there).people()]
        back_up(there, Path(folder, "b"), PHRASE)
        restore(here, Path(folder, "b"), PHRASE)
        (merged,) = Store(here).people()
    for side in sides:
        assert merged.suspended >= side.suspended
        assert not merged.groups & (ANN.groups - side.groups)
        assert not set(merged.badges) & (set(ANN.badges) - set(side.badges))
        assert merged.pin_hash != ANN.pin_hash or side.pin_hash == ANN.pin_hash
        assert len(merged.passes) <= len(side.passes)
    ends = [side.valid_until for side in sides if side.valid_until]
    assert merged.valid_until == min(
        ends, key=[datetime(2030, 1, 1, 12), date(2030, 1, 1), date(2030, 6, 1)].index, default=None
    )
    if not ours or not theirs:
        assert merged == sides[not ours]


def test_an_admins_word_after_a_restore_outlasts_the_same_restore(empty_home, tmp_path):
    put(empty_home, ANN)
    shutil.copytree(empty_home, other := tmp_path / "other")
    people.suspend_person(Admin.local(other), "Ann")
    back_up(other, tmp_path / "b", PHRASE)
    assert restore(empty_home, tmp_path / "b", PHRASE).people.restricted == {ANN.id}
    people.suspend_person(Admin.local(empty_home), "Ann", False)
    restore(empty_home, tmp_path / "b", PHRASE)
    assert Store(empty_home).people() == [ANN]


def test_a_badge_that_two_histories_gave_to_two_people_is_neithers(empty_home, tmp_path):
    put(empty_home, "Bo", "Cy")
    shutil.copytree(empty_home, other := tmp_path / "other")
    credentials.add_badge(Admin.local(empty_home), "Bo", "5")
    credentials.add_badge(Admin.local(other), "Cy", "5")
    back_up(other, tmp_path / "b", PHRASE)
    assert len(restore(empty_home, tmp_path / "b", PHRASE).people.restricted) == 2
    assert [person.badges for person in Store(empty_home).people()] == [(), ()]


def test_the_cure_for_a_damaged_gallery_brings_back_nothing_that_was_revoked(empty_home, tmp_path):
    _, leaver, _, faceless, stayer = put(empty_home, ANN, "Leaver", "Suspended", "Faceless", "Stayer")
    back_up(empty_home, tmp_path / "b", PHRASE)
    admin = Admin.local(empty_home)
    people.erase_person(admin, "Leaver")
    people.suspend_person(admin, "Suspended")
    people.erase_face(admin, "Faceless")
    people.edit_person(admin, "Ann", {"groups": frozenset("a"), "valid_until": datetime(2030, 1, 1, 12)})
    credentials.revoke_badge(admin, "Ann", "1:1")
    credentials.withdraw_pass(admin, "Ann", "q")
    credentials.set_pin(admin, "Ann", None)
    before = everyone(empty_home)
    lose_gallery(empty_home)

    assert restore_backup(admin, tmp_path / "b", PHRASE).people.still_erased == 1
    assert [(one.person, one.samples) for one in map(everyone(empty_home).get, before)] == [
        (one.person, one.samples) for one in before.values()
    ]
    assert "Leaver" not in names(empty_home)
    with Store(empty_home).reading() as gallery:
        was_erased = gallery.erasures.file_test()
    assert [was_erased(one.samples[0].photo.digest) for one in (leaver, faceless, stayer)] == [True, True, False]


@pytest.mark.parametrize("lost", ["key", "folder"])
def test_without_the_spare_copy_the_cure_still_keeps_erasures_and_suspensions(empty_home, tmp_path, lost):
    put(empty_home, "Leaver", "Suspended", "Stayer")
    back_up(empty_home, tmp_path / "b", PHRASE)
    admin = Admin.local(empty_home)
    people.erase_person(admin, "Leaver")
    people.suspend_person(admin, "Suspended")
    lose_gallery(empty_home)
    (empty_home / "revocations/key").unlink() if lost == "key" else shutil.rmtree(empty_home / "revocations")
    restore_backup(admin, tmp_path / "b", PHRASE)
    assert {one.name: one.suspended for one in Store(empty_home).people()} == {"Suspended": True, "Stayer": False}


def test_someone_enrolled_afresh_is_suspended_if_the_backup_says_so(empty_home, tmp_path):
    put(tmp_path / "old", Person(new_person_id(), "Ann Old", staff_id="7", suspended=True))
    back_up(tmp_path / "old", tmp_path / "b", PHRASE)
    put(empty_home, Person(new_person_id(), "Ann New", staff_id="7"))
    restore(empty_home, tmp_path / "b", PHRASE)
    assert [(one.name, one.suspended) for one in Store(empty_home).people()] == [("Ann New", True)]


def test_a_backup_that_stalls_blocks_no_suspension_and_then_holds_it(empty_home, tmp_path, monkeypatch):
    put(empty_home, *(synthetic(f"Person {number}") for number in range(150)))
    stalled, go_on, write = threading.Event(), threading.Event(), passphrase_file._Encrypting.write

    def stalling(stream, data):
        if len(data) > 1000:
            stalled.set()
            go_on.wait(120)
        return write(stream, data)

    monkeypatch.setattr(passphrase_file._Encrypting, "write", stalling)
    (backup := threading.Thread(target=back_up, args=(empty_home, tmp_path / "b", PHRASE))).start()
    try:
        assert stalled.wait(120)
        with Store(empty_home).writing(wait_seconds=0) as gallery:
            gallery.update(gallery.named("Person 0")[0].id, suspended=True)
            gallery.erase(gallery.named("Person 1")[0].id)
    finally:
        go_on.set()
        backup.join()
    restore(tmp_path / "card", tmp_path / "b", PHRASE)
    assert everyone(tmp_path / "card") == everyone(empty_home)
