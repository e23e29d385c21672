"""`mgface-edge log`, and the log's age and size limits."""

import csv
import io
import json
import stat
import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mgface_edge.admin import log
from mgface_edge.admin.context import Admin
from mgface_edge.audit.entries import Entry, Query, append, find, log_path, record_admin
from mgface_edge.audit.recorder import Recorder
from mgface_edge.audit.retention import purge_old
from mgface_edge.audit.settings import LogSettings
from mgface_edge.audit.times import parse_period
from mgface_edge.clock import Moment
from mgface_edge.errors import UsageError
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.store import Store
from mgface_edge.reasons import Reason
from support.kiosk import grant, open_door, refusal
from support.waiting import wait_for

PARIS = ZoneInfo("Europe/Paris")
IN_PARIS = {"MGFACE_RULES__TIME_ZONE": "Europe/Paris"}
THURSDAY_NOON = datetime(2026, 3, 26, 12, tzinfo=PARIS)
NIGHT_NURSE, DAY_NURSE, FORMULA = (Person(new_person_id(), name) for name in ("José O'Brien", "Day nurse", "=1+1"))


def at(day, hour, minute=0):
    return datetime(2026, 3, day, hour, minute, tzinfo=PARIS)


def decision(time, reason, person=None):
    details = {"masked": True, "score": 0.7, "unlock": "sent" if reason == "granted" else None}
    return Entry("decision", reason, time, "front", person and person.id, details=details)


@pytest.fixture
def week(empty_home):
    with Store(empty_home).writing() as gallery:
        for person in (NIGHT_NURSE, DAY_NURSE, FORMULA):
            gallery.put(PersonRecord(person, 1, ()))
    entries = [
        decision(at(24, 8), "granted", DAY_NURSE),
        decision(at(24, 22), "granted", NIGHT_NURSE),
        decision(at(24, 23), "unknown"),
        decision(at(25, 1), "granted", FORMULA),
        decision(at(25, 7, 2), "outside_schedule", DAY_NURSE),
        Entry("admin", "person_suspended", at(25, 9), person_id=FORMULA.id, actor="@root"),
    ]
    append(empty_home, entries)


def test_who_came_in_on_tuesday_night(cli, week):
    night = ("--since", "2026-03-24 18:00", "--until", "wed 06:00")
    rows = cli.json_lines("log", "--reason", "granted", *night, env=IN_PARIS)
    assert [(row["time"], row["name"]) for row in rows] == [
        ("2026-03-24T22:00:00.000+01:00", "José O'Brien"),
        ("2026-03-25T01:00:00.000+01:00", "=1+1"),
    ]


def test_why_was_she_refused_at_two_minutes_past_seven(cli, week):
    [line] = cli("log", "--person", "day", "--refused", env=IN_PARIS).stdout.splitlines()
    assert line.split()[:7] == ["2026-03-25", "07:02:00", "front", "refused:", "outside_schedule", "Day", "nurse"]


def test_a_spreadsheet_runs_nothing_from_the_csv(cli, week):
    rows = list(csv.DictReader(io.StringIO(cli("log", "--csv", "--limit", 2).stdout)))
    assert [(row["name"], row["actor"]) for row in rows] == [("Day nurse", ""), ("'=1+1", "'@root")]
    assert json.loads(rows[0]["details"])["masked"] is True


def test_an_erased_person_leaves_ids_and_no_name(cli, week, empty_home):
    cli("people", "erase", NIGHT_NURSE.id, "--yes")
    rows = cli.json_lines("log", "--person", NIGHT_NURSE.id)
    assert [(row["reason"], row["name"]) for row in rows] == [("granted", None), ("person_erased", None)]
    assert rows[1]["actor"]


def test_the_daemon_writes_no_name_into_a_file_that_only_its_owner_reads(broker, empty_home):
    with open_door(broker.url, door={"publish_names": True}) as door:
        door.announce(grant())
        door.announce(refusal(Reason.SPOOF))
    assert [entry.reason for entry in find(empty_home, Query())] == ["granted", "spoof"]
    assert b"Brien" not in log_path(empty_home).read_bytes()
    assert stat.S_IMODE(log_path(empty_home).stat().st_mode) == 0o600


def test_follow_prints_new_entries_even_in_a_new_log(cli, week, empty_home):
    following = cli.start("log", "--follow", "--kind", "admin")
    following.wait_output("person_suspended")
    append(empty_home, [decision(at(26, 8), "granted", DAY_NURSE)])
    record_admin(empty_home, "second")
    following.wait_output("second")
    log_path(empty_home).rename(empty_home / "old.db")
    record_admin(empty_home, "third")
    following.wait_output("third")
    assert len(following.output.splitlines()) == 3


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (("--since", "teatime"), 2, "tue 18:00"),
        (("--since", "2026-03-25", "--until", "2026-03-01"), 2, "earlier time"),
        (("--kind", "gossip"), 2, "decision, admin"),
        (("--csv", "--json"), 2, "Choose one"),
        (("--person", "x' OR 1=1 --"), 1, "people list"),
        (("--reason", "granted' OR 1=1 --"), 2, "is no reason"),
        (("--reason", "grant"), 2, "Try granted"),
        (("--door", "frnot"), 2, "front"),
        (("--reason", "spoof"), 0, "No entries match"),
    ],
)
def test_a_bad_question_gets_one_message(cli, week, arguments, code, told):
    result = cli("log", *arguments, expect=code)
    assert (result.stdout, told in result.stderr) == ("", True)


def test_asking_an_empty_home_creates_nothing(cli, empty_home):
    assert cli.json_lines("log") == []
    assert not list(empty_home.iterdir())


def test_a_broken_log_is_a_fault_that_harms_neither_door_nor_gallery(cli, week, broker, listener, empty_home):
    log_path(empty_home).write_bytes(b"what a power cut left" * 1000)
    assert "move it away" in cli("log", expect=1).stderr
    assert "not in the log" in cli("people", "erase", FORMULA.id, "--yes").stderr
    with open_door(broker.url) as door:
        assert door.announce(grant(id="while-broken"))
        wait_for(door.faults)
        door.report_health({})
        assert listener.wait("health")[0].json["faults"] == ["log_broken"]
        log_path(empty_home).unlink()
        door.announce(grant(id="mended"))
        wait_for(lambda: not door.faults())
    assert [row["details"]["id"] for row in cli.json_lines("log")] == ["while-broken", "mended"]
    assert len(cli.json("people", "list")) == 2


def test_a_full_log_drops_its_oldest_entries_and_says_so(empty_home):
    now = datetime.now(UTC)
    append(empty_home, (decision(now, "granted", DAY_NURSE) for _ in range(20_000)))
    with Recorder(empty_home, LogSettings(max_megabytes=1)) as recorder:
        recorder.record(Entry("alarm", "newest"))
    kept = list(find(empty_home, Query()))
    assert recorder.faults() == ["log_full"]
    assert (kept[0].number > 10_000, kept[-1].reason) == (True, "newest")
    assert 800_000 < log_path(empty_home).stat().st_size < 1_010_000


@pytest.mark.parametrize(
    ("ages_days", "trusted", "kept"),
    [
        ([100, 91, 89, 1], True, [89, 1]),
        ([100, 91], True, []),
        ([100, 91, 89, 1], False, [100, 91, 89, 1]),
        ([100, 5, 400, 20_000, 1], True, [5, 400, 20_000, 1]),
        ([20_000, 20_000, 1], True, [20_000, 20_000, 1]),
        ([20_000, -9000, 95, 1], True, [1]),
    ],
)
def test_old_entries_go_but_a_wrong_clock_purges_nothing(empty_home, ages_days, trusted, kept):
    append(empty_home, (decision(THURSDAY_NOON - timedelta(days=age), "unknown") for age in ages_days))
    purge_old(empty_home, LogSettings(), Moment(THURSDAY_NOON, THURSDAY_NOON, trusted))
    assert [round((THURSDAY_NOON - entry.time) / timedelta(days=1)) for entry in find(empty_home, Query())] == kept


@pytest.mark.parametrize(("last_seen_days_ago", "kept"), [(0, 0), (3000, 1), (-3, 1)])
def test_the_daemon_purges_only_by_a_clock_that_agrees_with_its_memory(empty_home, last_seen_days_ago, kept):
    now = datetime.now(UTC)
    (empty_home / "clock").write_text((now - timedelta(days=last_seen_days_ago)).isoformat())
    append(empty_home, [decision(now - timedelta(days=91), "unknown")])
    with Recorder(empty_home, LogSettings()):
        pass
    assert len(list(find(empty_home, Query()))) == kept


@pytest.mark.parametrize(
    ("since", "until", "start", "end"),
    [
        ("tue 18:00", "wed 6:00", at(24, 18), at(25, 6)),
        ("Tuesday 18:00", "06:00", at(24, 18), at(25, 6)),
        ("thu 18:00", "fri", at(19, 18), at(21, 0)),
        ("yesterday 18:00-22:00", None, at(25, 18), at(25, 22)),
        ("tue 22:00 - 6:00", None, at(24, 22), at(25, 6)),
        ("2026-03-24T12:00-05:00", None, at(24, 18), None),
        ("07:02", None, at(26, 7, 2), None),
        ("22:00", None, at(25, 22), None),
        ("yesterday", "yesterday", at(25, 0), at(26, 0)),
        ("today", None, at(26, 0), None),
        ("2h", "30m", at(26, 10), at(26, 11, 30)),
        (None, "2026-03-29", None, datetime(2026, 3, 29, 22, tzinfo=UTC)),
        ("2026-03-24T18:00:00Z", None, at(24, 19), None),
    ],
)
def test_times_are_read_as_people_mean_them(since, until, start, end):
    assert parse_period(since, until, THURSDAY_NOON, PARIS) == (start, end)


@given(
    st.text()
    | st.from_regex(r"(\d{4}-\d\d-\d\d|mon|today|\d{1,6}[mhd])?[ T]?(\d\d?:\d\d(Z|\+\d\d:\d\d)?)?", fullmatch=True)
)
def test_any_text_is_a_time_or_one_message(text):
    try:
        _, end = parse_period(None, text, THURSDAY_NOON, PARIS)
    except UsageError as error:
        assert "is not a time" in error.cause
    else:
        assert end.tzinfo


WORDS = st.sampled_from(["granted", "it's", '"; DROP TABLE entries', "%", "é"])


@given(st.lists(st.tuples(st.integers(0, 9), WORDS, WORDS)), st.integers(0, 9), WORDS, st.none() | st.integers(1, 3))
def test_a_query_finds_what_a_plain_filter_finds(written, hour, person_id, limit):
    with tempfile.TemporaryDirectory() as folder:
        append(Path(folder), (Entry("admin", why, at(24, when), person_id=who) for when, why, who in written))
        found = list(find(Path(folder), Query(since=at(24, hour), person_ids=(person_id,), limit=limit)))
    expected = [(at(24, when), why) for when, why, who in written if when >= hour and who == person_id]
    assert [(entry.time, entry.reason) for entry in found] == expected[-(limit or 0) :]


def attempt(minute, second, reason, person=None, door="front", kind="decision", **details):
    time = at(24, 18, minute) + timedelta(seconds=second)
    return Entry(kind, reason, time, door, person and person.id, details=details)


def test_a_grant_whose_lock_failed_is_not_opened_in_the_filters_the_lines_and_the_csv(cli, week, empty_home):
    entries = [
        attempt(1, 0, "granted", DAY_NURSE, "pharmacy", unlock="sent", lock="pulsed"),
        attempt(2, 0, "granted", DAY_NURSE, "pharmacy", unlock="sent", lock="bad_signature"),
        attempt(3, 0, "granted", DAY_NURSE, "pharmacy", unlock="broker_offline"),
        attempt(4, 0, "let_in", NIGHT_NURSE, "pharmacy", "admin", unlock="sent"),
        attempt(5, 0, "test_unlock", None, "pharmacy", "admin", unlock="sent"),
    ]
    append(empty_home, entries)
    for outcome in ("let_in", "not_opened", "refused"):
        everything = find(empty_home, Query())
        assert list(find(empty_home, Query(outcome=outcome))) == [one for one in everything if one.outcome == outcome]
    evening = ("--door", "Pharmacy", "--since", "2026-03-24 18:00-22:00")
    rows = csv.DictReader(io.StringIO(cli("log", *evening, "--csv", env=IN_PARIS).stdout))
    assert [row["outcome"] for row in rows] == ["let_in", "not_opened", "not_opened", "let_in", ""]
    result = cli("log", "--not-opened", *evening, env=IN_PARIS)
    assert [line.split()[6] for line in result.stdout.splitlines()] == ["bad_signature", "broker_offline"]
    assert "deleted after 90 days" in result.stderr


def test_second_tries_are_worked_out_from_the_log_and_nothing_is_stored(week, empty_home):
    for minute in range(4):
        refused = attempt(minute, 0, "unknown", credentials=["face"])
        elsewhere = attempt(minute, 2, "granted", DAY_NURSE, "back", unlock="sent")
        append(empty_home, [refused, elsewhere, attempt(minute, 5, "granted", NIGHT_NURSE, unlock="sent")])
        bad_badge = attempt(minute, 30, "unknown_badge", credentials=["badge"])
        append(empty_home, [bad_badge, attempt(minute, 35, "granted", DAY_NURSE, unlock="sent")])
    admin, before = Admin.local(empty_home), list(find(empty_home, Query()))
    assert [(one.name, one.second_tries, one.let_in) for one in log.second_tries(admin)] == [(NIGHT_NURSE.name, 4, 5)]
    history = log.person_history(admin, DAY_NURSE.id)
    assert (history.let_in, history.second_tries, history.refusals) == (9, 0, {"outside_schedule": 1})
    assert list(find(empty_home, Query())) == before


@given(st.data())
def test_every_mix_of_filters_finds_what_a_plain_filter_finds(data):
    choices = {
        "kind": ["decision", "admin"],
        "reason": ["granted", "spoof", "x"],
        "door": ["a", "b"],
        "person_id": "pq",
    }
    columns = {name: st.sampled_from(values) for name, values in choices.items()}
    details = st.sampled_from([{}, {"unlock": "sent"}, {"unlock": "sent", "lock": "expired"}])
    entries = data.draw(
        st.lists(st.builds(Entry, **columns, details=details, time=st.integers(0, 3).map(partial(at, 24))))
    )
    entries = [replace(one, kind="decision") if one.reason == "granted" else one for one in entries]
    wanted = {name: tuple(data.draw(st.lists(values, max_size=2))) for name, values in columns.items()}
    outcome = data.draw(st.sampled_from([None, "let_in", "not_opened"]))
    query = Query(at(24, 1), at(24, 3), outcome=outcome, **{f"{name}s": values for name, values in wanted.items()})
    with tempfile.TemporaryDirectory() as folder:
        append(Path(folder), entries)
        assert [entry.number for entry in find(Path(folder), query)] == [
            number
            for number, entry in enumerate(entries, 1)
            if all(getattr(entry, name) in values for name, values in wanted.items() if values)
            if query.since <= entry.time < query.until and outcome in (None, entry.outcome)
        ]
