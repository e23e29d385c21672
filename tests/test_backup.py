"""Backup and restore, and what kills and a full disk leave behind."""

import os
import random
import resource
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from mgface_edge import control
from mgface_edge.access.lockdown import is_locked_down, save_lockdown
from mgface_edge.admin import people
from mgface_edge.admin.backup import back_up_if_due, backup_status
from mgface_edge.admin.context import Admin
from mgface_edge.audit.entries import Query, find, record_admin
from mgface_edge.errors import UserError
from mgface_edge.people.backup import back_up
from mgface_edge.people.enrolment import signing
from mgface_edge.people.nightly import NightlyPlan, NightlyStatus
from mgface_edge.people.restore import restore
from mgface_edge.people.store import Store
from support.command import COMMAND
from support.people import GRACE, PHRASE, everyone, home_bytes, names, put


def test_a_new_card_becomes_the_same_door(cli, home, portraits, tmp_path):
    (home / "config.toml").write_text("[enrolment]\npurge_after_days = 7\n")
    cli("enroll", portraits[GRACE], "--name", GRACE, "--groups", "navy")
    (tmp_path / "phrase").write_text(f"\ufeff{PHRASE}\r\n")
    cli("backup", tmp_path / "door.backup", "--passphrase-file", tmp_path / "phrase")
    assert b"purge_after_days" not in (tmp_path / "door.backup").read_bytes()

    card = tmp_path / "new card"
    cli("restore", tmp_path / "door.backup", input=PHRASE, env={"MGFACE_HOME": card})
    assert everyone(card) == everyone(home)
    assert (card / "config.toml").read_text() == (home / "config.toml").read_text()
    assert [entry.reason for entry in find(card, Query())] == ["person_enrolled", "backup_restored"]
    assert cli.json_lines("identify", portraits[GRACE], env={"MGFACE_HOME": card})[0]["match"] == GRACE


def test_a_daemon_that_began_without_the_backups_rules_is_never_given_its_people(empty_home, tmp_path):
    put(empty_home, "Cleaner")
    (empty_home / "config.toml").write_text("[[rules.allow]]\ngroups = ['pharmacists']")
    back_up(empty_home, tmp_path / "b", PHRASE)
    (card := tmp_path / "card").mkdir()
    with control.sole_daemon(card), pytest.raises(UserError, match="systemctl stop"):
        restore(card, tmp_path / "b", PHRASE)
    assert names(card) == [] and not (card / "config.toml").exists()
    assert len(restore(card, tmp_path / "b", PHRASE).people.taken) == 1
    with control.sole_daemon(card):
        assert restore(card, tmp_path / "b", PHRASE).people.already_here == 1


def test_a_restore_undoes_nothing_that_happened_since(empty_home, tmp_path):
    leaver, suspended = put(empty_home, "Leaver", "Suspended")
    signing.pair(empty_home, "ab" * 32)
    (empty_home / "config.toml").write_text("# old")
    save_lockdown(empty_home, True)
    back_up(empty_home, tmp_path / "b", PHRASE)
    save_lockdown(empty_home, False)
    people.erase_person(Admin.local(empty_home), leaver.person.id)
    people.suspend_person(Admin.local(empty_home), suspended.person.id)
    signing.pair(empty_home, "ab" * 32, paired=False)
    put(empty_home, "Newcomer")
    (empty_home / "config.toml").write_text("# new")
    before = everyone(empty_home)

    restored = restore(empty_home, tmp_path / "b", PHRASE)
    assert (restored.people.still_erased, restored.files.left) == (1, ["config.toml", "lockdown"])
    assert everyone(empty_home) == before and not is_locked_down(empty_home)
    assert [(empty_home / folder / "config.toml").read_text() for folder in ("", "from-backup")] == ["# new", "# old"]
    with Store(empty_home).reading() as gallery:
        assert gallery.sticks.signers() == []


def test_a_card_whose_daemon_has_run_once_takes_the_backups_key_and_log(cli, empty_home, tmp_path):
    put(old := tmp_path / "old", "Member")
    for home in (old, empty_home):
        (home / "unlock.key").write_text(f"key of {home}")
        record_admin(home, "clock_confirmed" if home == old else "backup_made")
    back_up(old, tmp_path / "b", PHRASE)
    assert "Replaced: log.db, unlock.key" in cli("restore", tmp_path / "b", input=PHRASE).stdout
    assert (empty_home / "unlock.key").read_text() == f"key of {old}"
    assert (empty_home / "before-restore/unlock.key").read_text() == f"key of {empty_home}"
    assert [entry.reason for entry in find(empty_home, Query())] == ["clock_confirmed", "backup_restored"]


def test_a_door_that_lost_only_its_gallery_keeps_its_newer_files(empty_home, tmp_path):
    put(empty_home, "Member")
    for name in ("unlock.key", "config.toml"):
        (empty_home / name).write_text("# old")
    back_up(empty_home, tmp_path / "b", PHRASE)
    (empty_home / "config.toml").write_text("# new")
    for file in empty_home.glob("gallery.*"):
        file.unlink()
    assert len(restore(empty_home, tmp_path / "b", PHRASE).people.taken) == 1
    assert (empty_home / "config.toml").read_text() == "# new"


def test_erasures_hold_across_galleries(tmp_path):
    old, new, third = (tmp_path / name for name in ("old", "new", "third"))
    first, _, _ = put(old, "Erased later", "Enrolled on both", "Erased on the new card")
    back_up(old, tmp_path / "monday", PHRASE)
    people.erase_person(Admin.local(old), first.person.id)
    back_up(old, tmp_path / "friday", PHRASE)
    _, afresh = put(new, "Enrolled on both", "Erased on the new card")
    people.erase_person(Admin.local(new), afresh.person.id)

    restore(new, tmp_path / "monday", PHRASE)
    assert names(new) == ["Enrolled on both", "Erased later"]
    assert restore(new, tmp_path / "friday", PHRASE).people.newly_erased == [first.person.id]
    restore(third, tmp_path / "friday", PHRASE)
    with Store(third).reading() as gallery:
        assert gallery.erasures.file_test()(first.samples[0].photo.digest)


def test_a_wrong_passphrase_or_a_damaged_file_changes_nothing(empty_home, tmp_path):
    put(tmp_path / "old", "Member")
    back_up(tmp_path / "old", file := tmp_path / "b", PHRASE)
    whole = file.read_bytes()
    for content, phrase, message in [
        (whole, "another phrase", "passphrase is wrong"),
        (whole[:-40], PHRASE, "damaged"),
        (whole[:25], PHRASE, "damaged"),
        (b"", PHRASE, "not a backup"),
        (whole.replace(b"backup 2", b"backup 9"), PHRASE, "newer"),
    ]:
        file.write_bytes(content)
        with pytest.raises(UserError, match=message):
            restore(empty_home, file, phrase)
        assert not list(empty_home.iterdir())


@pytest.mark.parametrize("disk", [{"f_flag": os.ST_RDONLY, "f_bfree": 9, "f_bavail": 9}, {"f_bfree": 0, "f_bavail": 0}])
def test_the_log_of_a_read_only_or_full_card_is_read_and_backed_up(empty_home, tmp_path, monkeypatch, disk):
    put(empty_home, "Ann")
    record_admin(empty_home, "door_invited")
    (empty_home / "log.db-shm").symlink_to("missing/folder")  # so that SQLite can't make it
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(**{"f_flag": 0, "f_blocks": 99} | disk))
    back_up(empty_home, tmp_path / "b", PHRASE)
    restore(tmp_path / "new", tmp_path / "b", PHRASE)
    for home in (empty_home, tmp_path / "new"):
        assert [entry.reason for entry in find(home, Query())] == ["door_invited"]


def test_a_broken_log_does_not_stop_a_backup(empty_home, tmp_path, caplog):
    put(empty_home, "Member")
    (empty_home / "log.db").write_bytes(b"damaged" * 1000)
    back_up(empty_home, tmp_path / "b", PHRASE)
    assert len(restore(tmp_path / "new", tmp_path / "b", PHRASE).people.taken) == 1 and "without it" in caplog.text


def test_a_backup_overwrites_only_a_backup_and_needs_a_real_passphrase(cli, empty_home, tmp_path):
    put(empty_home, "Member")
    (tmp_path / "thesis").write_text("years of work")
    assert "not a backup" in cli("backup", tmp_path / "thesis", input=PHRASE, expect=1).stderr
    assert "fewer than" in cli("backup", tmp_path / "b", input="short", expect=2).stderr
    assert "Cannot write" in cli("backup", tmp_path / "no/such/b", input=PHRASE, expect=1).stderr


@pytest.mark.parametrize("command", ["enroll", "restore", "backup"])
def test_with_no_room_to_write_the_gallery_stays_whole(cli, home, portraits, tmp_path, command):
    put(tmp_path / "old", *(f"Person {number}" for number in range(40)))
    back_up(tmp_path / "old", tmp_path / "b", PHRASE)
    cli("enroll", portraits[GRACE], "--name", GRACE)
    before, backup, limit = everyone(home), (tmp_path / "b").read_bytes(), (home / "gallery.db").stat().st_size
    result = subprocess.run(
        [COMMAND, command, portraits["Eileen Collins"] if command == "enroll" else tmp_path / "b"],
        env=cli.env,
        input=PHRASE,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert result.returncode == 1 and "space" in result.stderr and "Traceback" not in result.stderr, result.stderr
    assert everyone(home) == before and (tmp_path / "b").read_bytes() == backup


BUSY_ADMIN = """
import itertools, sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from mgface_edge.admin import people
from mgface_edge.admin.context import Admin
from support.people import put, synthetic
for number in itertools.count():
    stayer, leaver = put(Path(sys.argv[1]), *(synthetic(f"{who} {number}", 3) for who in ("Stayer", "Leaver")))
    print("+", stayer.person.id, flush=True)
    people.erase_person(Admin.local(Path(sys.argv[1])), leaver.person.id)
    print("-", leaver.person.id, flush=True)
"""


def test_after_a_kill_every_confirmed_change_is_there(empty_home):
    rng, confirmed = random.Random(5), []
    for _ in range(10):
        command = [sys.executable, "-c", BUSY_ADMIN, empty_home]
        with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True) as admin:
            confirmed.append(admin.stdout.readline())
            time.sleep(rng.uniform(0, 0.08))
            admin.kill()
            confirmed += [line for line in admin.stdout if line.endswith("\n")]
        held = everyone(empty_home)
        assert all((person_id in held) == (sign == "+") for sign, person_id in map(str.split, confirmed))
        assert {len(record.samples) for record in held.values()} == {3}


def test_an_empty_gallery_does_not_replace_a_backup(empty_home, tmp_path):
    put(empty_home, "Member")
    back_up(empty_home, tmp_path / "b", PHRASE)
    good = (tmp_path / "b").read_bytes()
    (empty_home / "gallery.db").write_bytes(b"")
    with pytest.raises(UserError, match="damaged"):
        back_up(empty_home, tmp_path / "b", PHRASE)
    (empty_home / "gallery.db").unlink()
    put(empty_home)
    with pytest.raises(UserError, match="empty"):
        back_up(empty_home, tmp_path / "b", PHRASE)
    assert (tmp_path / "b").read_bytes() == good


def test_nightly_backups_keep_the_last_few_and_an_erasure_replaces_them(cli, empty_home, tmp_path):
    put(empty_home, "Leaver", "Stayer")
    (empty_home / "rules.json").write_text("{}")
    admin, folder, now = Admin.local(empty_home), tmp_path / "stick", datetime.now(UTC)
    cli("backup", folder, "--nightly", "--keep", 2, input=PHRASE)
    (folder / "mgface-abcdef-20200101-030000.backup").write_text("another door's")
    assert PHRASE.encode() not in home_bytes(empty_home)
    status, plan = NightlyStatus.load(empty_home), NightlyPlan.load(empty_home)
    assert [status.is_due(empty_home, status.made_at + timedelta(days)) for days in (0, 1, -1)] == [False, True, True]
    for days in (1, 2):
        plan.run(empty_home, now + timedelta(days))
    assert len(list(folder.iterdir())) == 3 and not (folder / status.newest).exists()

    people.erase_person(admin, "Leaver")
    assert NightlyStatus.load(empty_home).is_due(empty_home, now + timedelta(2))
    folder.rename(tmp_path / "unplugged")
    with pytest.raises(UserError):
        back_up_if_due(admin)
    assert "not at" in cli.json("backup", "--status")["error"]
    (tmp_path / "unplugged").rename(folder)
    back_up_if_due(admin)
    shown = backup_status(admin)
    assert shown["error"] is None and len(list(folder.iterdir())) == 2

    said = cli("restore", folder / shown["newest"], input=PHRASE, env={"MGFACE_HOME": tmp_path / "card"}).stdout
    assert names(tmp_path / "card") == ["Stayer"] and (tmp_path / "card/rules.json").exists()
    assert "less than 2 hours old" in said and "can get in again" in said
