"""Signed sticks, and finding a stick. A folder stands in for the stick, and a fake /sys for the USB bus."""

import shutil
import subprocess
import unicodedata
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from mgface_edge.admin import enrolment
from mgface_edge.admin.context import Admin
from mgface_edge.audit.entries import Query, find
from mgface_edge.cli.options import choose_stick
from mgface_edge.clock import Moment
from mgface_edge.errors import UsageError, UserError
from mgface_edge.people.enrolment import mounts, signing
from mgface_edge.people.enrolment.columns import ColumnMapping
from mgface_edge.people.enrolment.stick import sign_stick
from support.people import EILEEN, GRACE, names, save

SIGNED = datetime(2030, 5, 1, tzinfo=UTC)
NOW = Moment(SIGNED, SIGNED, True)


def enrol_stick(home, stick, now):
    return enrolment.enrol_stick(Admin.local(home), stick, now)


@pytest.fixture
def stick(portraits, tmp_path):
    save(portraits[GRACE], tmp_path / "stick/photos/Grace Hopper.jpg")
    (tmp_path / "stick/roster.csv").write_text(f"name,valid until\n{GRACE},2099-01-01\n")
    return tmp_path / "stick"


@pytest.fixture
def signed(stick, home, tmp_path):
    sign_stick(tmp_path / "admin", stick, SIGNED, 7, ColumnMapping(), None, True)
    signing.pair(home, signing.own_public_key(tmp_path / "admin"))
    return stick


def test_sign_pair_plug_in_and_read_the_report(cli, home, stick, portraits, tmp_path):
    (stick / "photos/Lost.jpg").write_text("not in the roster")
    printed = cli("stick", "sign", stick, env={"MGFACE_HOME": tmp_path / "admin"}).stdout
    assert "Lost.jpg" in printed and "not paired" in cli("stick", "enroll", stick, expect=1).stderr
    cli(*printed.split("mgface-edge ")[-1].split())
    save(portraits[EILEEN], stick / "photos/Grace Hopper/slipped in after signing.jpg")

    photo = (stick / f"photos/{GRACE}.jpg").rename(tmp_path / "away.jpg")
    assert GRACE not in cli("stick", "enroll", stick, env={"JOURNAL_STREAM": "8:1"}, expect=1).stderr
    assert GRACE in (stick / "mgface-refused.txt").read_text()
    photo.rename(stick / f"photos/{GRACE}.jpg")
    assert GRACE not in cli("stick", "enroll", stick).stdout
    assert [(one["name"], one["looks"]) for one in cli.json("people", "list")] == [(GRACE, 1)]
    report = (stick / "mgface-report.txt").read_text()
    assert "1 added" in report and "Skipped photos/Lost.jpg" in report
    assert not (stick / "mgface-refused.txt").exists()
    assert "already enrolled from" in cli("stick", "enroll", stick, expect=1).stderr
    assert (stick / "mgface-report.txt").read_text() == report


def link_off(file):
    file.rename(file.parents[2] / "outside.jpg")
    file.symlink_to(file.parents[2] / "outside.jpg")


def replace_in(file, old, new):
    file.write_bytes(file.read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("change", "now", "why"),
    [
        (lambda stick: replace_in(stick / "roster.csv", b"2099", b"2999"), NOW, "altered"),
        (lambda stick: replace_in(stick / "photos/Grace Hopper.jpg", b"JFIF", b"JFIX"), NOW, "altered"),
        (lambda stick: (stick / "roster.csv").unlink(), NOW, "altered"),
        (lambda stick: link_off(stick / "photos/Grace Hopper.jpg"), NOW, "altered"),
        (lambda stick: replace_in(stick / "mgface-stick.sig", b"2030-05-08", b"2031-05-08"), NOW, "bad_signature"),
        (lambda stick: (stick / "mgface-stick.sig").write_bytes(b"\xff" + b"[" * 100_000), NOW, "bad_signature"),
        (lambda stick: (stick / "mgface-stick.sig").unlink(), NOW, "unsigned"),
        (lambda stick: None, replace(NOW, time=SIGNED + timedelta(days=8)), "expired"),
        (lambda stick: None, replace(NOW, latest=SIGNED + timedelta(days=8)), "expired"),
        (lambda stick: None, replace(NOW, trusted=False), "clock"),
        (lambda stick: None, replace(NOW, time=SIGNED - timedelta(days=30)), "clock"),
    ],
)
def test_a_doubtful_stick_enrols_nobody_and_is_logged(home, signed, change, now, why):
    change(signed)
    with pytest.raises(UserError):
        enrol_stick(home, signed, now)
    assert names(home) == []
    assert [entry.details["why"] for entry in find(home, Query(reasons=("stick_refused",)))] == [why]
    assert (signed / "mgface-refused.txt").exists() == (why != "unsigned")


def test_an_unpaired_key_is_no_longer_taken(home, signed, tmp_path):
    signing.pair(home, signing.own_public_key(tmp_path / "admin"), paired=False)
    with pytest.raises(UserError, match="not paired"):
        enrol_stick(home, signed, NOW)


def test_a_stick_is_used_only_once_its_enrolment_has_finished(home, signed):
    (home / "models").rename(home / "away")
    with pytest.raises(UserError, match="convert"):
        enrol_stick(home, signed, NOW)
    (home / "away").rename(home / "models")
    assert len(enrol_stick(home, signed, NOW).added) == 1


def test_a_stick_that_takes_no_report_still_enrols(home, signed, caplog):
    (signed / "mgface-report.txt").mkdir()
    enrol_stick(home, signed, NOW)
    assert names(home) == [GRACE] and "read-only" in caplog.text


def test_links_off_the_stick_are_neither_signed_nor_written_through(home, stick, portraits, tmp_path):
    (stick / "photos/Outside.png").symlink_to(portraits[EILEEN])
    (tmp_path / "precious").write_text("kept")
    (stick / "mgface-report.txt").symlink_to(tmp_path / "precious")
    manifest, plan = sign_stick(home, stick, SIGNED, 7, ColumnMapping(), None, True)
    assert sorted(manifest.files) == ["photos/Grace Hopper.jpg", "roster.csv"]
    assert "leads off the stick" in str(plan.skipped[0])
    signing.pair(home, signing.own_public_key(home))
    enrol_stick(home, stick, NOW)
    assert (tmp_path / "precious").read_text() == "kept"


def test_sticks_are_found_but_not_the_disk_that_the_board_started_from(tmp_path, monkeypatch):
    table = {"sda1": "/boot/firmware", "sda2": "/", "sda3": "/data", "sdb1": "/mnt/stick", "nvme0n1p1": "/srv"}
    (tmp_path / "class/block").mkdir(parents=True)
    for device in table:
        folder = tmp_path / "devices" / ("usb2/2-1" if device.startswith("sd") else "pci") / device[:-1] / device
        folder.mkdir(parents=True)
        (folder / "partition").touch()
        (tmp_path / "class/block" / device).symlink_to(folder)
    mounted = [SimpleNamespace(device=f"/dev/{device}", mountpoint=at) for device, at in table.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda: mounted)
    assert mounts.mounted_sticks(tmp_path) == [Path("/mnt/stick")]


def test_one_stick_is_taken_and_several_are_listed(monkeypatch):
    mounted = []
    monkeypatch.setattr("psutil.disk_partitions", lambda: mounted)
    with pytest.raises(UserError, match="No USB stick"):
        choose_stick()
    mounted.append(SimpleNamespace(device="/dev/sdy1", mountpoint="/media/pi/HR"))
    assert choose_stick() == Path("/media/pi/HR")
    mounted.append(SimpleNamespace(device="/dev/sdz1", mountpoint="/media/pi/MUSIC"))
    with pytest.raises(UsageError, match="/media/pi/HR, /media/pi/MUSIC"):
        choose_stick()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_unit_that_the_udev_rule_starts_is_valid(tmp_path):
    systemd = Path(__file__).parent.parent / "systemd"
    assert "mgface-edge-stick@%k.service" in (systemd / "99-mgface-edge-stick.rules").read_text()
    unit = tmp_path / "mgface-edge-stick@sda1.service"
    text = (systemd / "mgface-edge-stick@.service").read_text()
    unit.write_text(text.replace("/opt/mgface-edge/bin/mgface-edge", "/bin/true"))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert checked.returncode == 0 and unit.name not in checked.stderr, checked.stderr


@pytest.mark.parametrize(("signed_as", "mounted_as"), [("NFC", "NFC"), ("NFD", "NFC")])
def test_an_accented_name_and_a_mapped_column_reach_the_door(home, stick, tmp_path, signed_as, mounted_as):
    photo = stick / unicodedata.normalize(signed_as, "photos/José Núñez.jpg")
    (stick / "photos/Grace Hopper.jpg").rename(photo)
    (stick / "roster.csv").write_bytes("name;Austritt\nJosé Núñez;2099-01-01\n".encode("cp1252"))
    mapping = ColumnMapping({"Austritt": "valid until"}, encoding="windows-1252")
    sign_stick(tmp_path / "admin", stick, SIGNED, 7, mapping, None, True)
    signing.pair(home, signing.own_public_key(tmp_path / "admin"))
    photo.rename(unicodedata.normalize(mounted_as, str(photo)))
    (jose,) = enrol_stick(home, stick, NOW).added
    assert (jose.name, str(jose.valid_until)) == ("José Núñez", "2099-01-01")
