"""Who may come in when, and what a wrong clock changes."""

import os
import uuid
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mgface_edge.access.policy import AccessPolicy
from mgface_edge.access.settings import DAYS, RulesSettings
from mgface_edge.admin.door import seconds_until
from mgface_edge.clock import Moment, SiteClock
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.people.person import Person

PARIS = "Europe/Paris"
NIGHTS = {"groups": ["Nurses"], "days": ["Friday", "sat"], "hours": "22:00-06:00"}
NOW = datetime(2030, 6, 5, 12, tzinfo=UTC)


def permit(person, masked, rules, mode, moment):
    policy = AccessPolicy("front", rules, lockdown=mode is Mode.LOCKDOWN)
    return (*policy.check(person, moment, masked).refusals, "granted")[0]


def ask(when, rules=None, trusted=True, **details):
    time = datetime.fromisoformat(when).astimezone(UTC)
    person = Person("p", "P", **{"groups": frozenset({"nurses"})} | details)
    settings = RulesSettings(time_zone=PARIS, **rules or {})
    return permit(person, False, settings, Mode.NORMAL, Moment(time, time, trusted))


@pytest.mark.parametrize(
    ("when", "reason"),
    [
        ("2030-06-07T05:00+02:00", "outside_schedule"),  # Friday morning belongs to Thursday night
        ("2030-06-07T21:59+02:00", "outside_schedule"),
        ("2030-06-07T22:00+02:00", "granted"),
        ("2030-06-09T05:59+02:00", "granted"),
        ("2030-06-09T06:00+02:00", "outside_schedule"),
        ("2030-06-09T23:00+02:00", "outside_schedule"),
        ("2030-03-31T03:59Z", "granted"),  # the clocks went forward that night
        ("2030-03-31T04:00Z", "outside_schedule"),
        ("2030-10-27T04:59Z", "granted"),  # and back
        ("2030-10-27T05:00Z", "outside_schedule"),
    ],
)
def test_a_night_shift_follows_the_sites_wall_clock(when, reason):
    assert ask(when, {"allow": [NIGHTS]}) == reason


def test_a_holiday_cancels_the_hours_that_start_on_it():
    rules = {"allow": [NIGHTS], "holidays": ["2030-06-08"]}
    assert ask("2030-06-08T03:00+02:00", rules) == "granted"
    assert ask("2030-06-09T03:00+02:00", rules) == "holiday"
    assert ask("2030-06-09T03:00+02:00", rules | {"allow": [NIGHTS | {"on_holidays": True}]}) == "granted"
    assert ask("2030-06-08T12:00+02:00", {"holidays": ["2030-06-08"]}) == "holiday"


def test_a_groups_name_matches_however_its_letters_were_typed():
    rules = {"allow": [{"groups": ["Infirmie\u0300res"]}]}
    assert ask("2030-06-07T23:00+02:00", rules, groups=frozenset({"infirmi\u00e8res"})) == "granted"


def test_once_a_rule_is_written_people_in_none_stay_out():
    assert ask("2030-06-07T23:00+02:00", {"allow": [NIGHTS]}, groups=frozenset()) == "group_not_allowed"
    assert ask("2030-06-07T23:00+02:00", {"allow": [NIGHTS, {}]}, groups=frozenset()) == "granted"


@pytest.mark.parametrize(
    ("when", "reason"),
    [
        ("2030-06-04T21:59Z", "not_yet_valid"),
        ("2030-06-04T22:00Z", "granted"),
        ("2030-06-05T21:59Z", "granted"),
        ("2030-06-05T22:00Z", "expired"),
    ],
)
def test_a_day_pass_lasts_the_sites_whole_day(when, reason):
    assert ask(when, valid_from=date(2030, 6, 5), valid_until=date(2030, 6, 5)) == reason


def test_a_wrong_clock_keeps_out_only_those_whose_right_depends_on_it():
    epoch = "1970-01-02T23:00+01:00"
    assert ask(epoch, trusted=False, valid_until=date(2020, 1, 1)) == "clock_wrong"
    assert ask(epoch, {"allow": [NIGHTS]}, trusted=False) == "clock_wrong"
    assert ask(epoch, {"allow": [{"groups": ["nurses"]}]}, trusted=False) == "granted"
    assert ask(epoch, trusted=False) == "granted"


times = st.datetimes(datetime(2026, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC))
moments = st.builds(lambda time, trusted: Moment(time, time, trusted), times, st.booleans())
days = st.none() | times.map(datetime.date)
people = st.builds(
    Person, st.just("p"), st.just("P"), st.frozensets(st.sampled_from("gh")), days, days, suspended=st.booleans()
)
hours = st.lists(st.integers(0, 23), min_size=2, max_size=2, unique=True).map(lambda h: f"{h[0]}:00-{h[1]}:00")
allows = st.fixed_dictionaries(
    {"days": st.lists(st.sampled_from(DAYS), min_size=1, unique=True), "hours": hours},
    optional={"groups": st.just(["g"]), "on_holidays": st.booleans()},
)
sites = st.builds(
    lambda zone, allow: RulesSettings(time_zone=zone, allow=allow),
    st.sampled_from([PARIS, "America/St_Johns", "Australia/Lord_Howe"]),
    st.lists(allows, max_size=3),
)


@given(people, st.booleans(), sites, moments)
def test_lockdown_overrides_all_else(person, masked, rules, moment):
    assert permit(person, masked, rules, Mode.LOCKDOWN, moment) == "lockdown"


@given(st.booleans(), moments)
def test_with_no_rules_everyone_enrolled_may_enter(masked, moment):
    assert permit(Person("p", "P"), masked, RulesSettings(), Mode.NORMAL, moment) == "granted"


@given(allows, times)
def test_a_schedule_agrees_with_its_shifts_written_out(allow, time):
    start, end = (int(hour.split(":")[0]) for hour in allow["hours"].split("-"))
    local = time.astimezone(ZoneInfo(PARIS)).replace(tzinfo=None)
    midnights = [datetime.combine(local - timedelta(ago), datetime.min.time()) for ago in range(7)]
    starts = [day + timedelta(hours=start) for day in midnights if DAYS[day.weekday()] in allow["days"]]
    inside = any(begin <= local < begin + timedelta(hours=(end - start) % 24) for begin in starts)
    assert (ask(time.isoformat(), {"allow": [allow]}, groups=frozenset("g")) == "granted") == inside


class Board:
    """A board whose clock the test sets, and which it can reboot."""

    def __init__(self, folder):
        self.folder, self.time = folder, NOW
        self.reboot()

    def reboot(self):
        boot_id = self.folder / "proc/sys/kernel/random/boot_id"
        boot_id.parent.mkdir(parents=True, exist_ok=True)
        boot_id.write_text(f"{uuid.uuid4()}\n")
        self.uptime_seconds = 30.0
        self.clock = self.another_process()

    def another_process(self):
        return SiteClock(self.folder, lambda: self.time, self.folder, lambda: self.uptime_seconds)

    def at(self, time):
        """The clock steps."""
        self.time = time
        self.clock.remember()
        return self.clock.read()

    def after(self, wait):
        self.uptime_seconds += wait.total_seconds()
        return self.at(self.time + wait)

    def synchronise(self):
        marker = self.folder / "run/systemd/timesync/synchronized"
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        os.utime(marker, (self.time.timestamp(),) * 2)


@pytest.mark.parametrize("step", [timedelta(days=days) for days in (-22000, -1 / 24, 120, 4000)])
def test_a_clock_that_steps_far_is_doubted_over_a_reboot_and_until_it_is_right_again(tmp_path, step):
    board = Board(tmp_path)
    assert board.at(NOW).trusted
    assert not board.at(NOW + step).trusted
    board.reboot()
    assert not board.at(NOW + step).trusted
    assert board.at(NOW + timedelta(days=3)).trusted


def test_1970_is_never_believed(tmp_path):
    board = Board(tmp_path)
    assert not board.at(datetime(1970, 1, 1, tzinfo=UTC)).trusted
    assert not board.clock.confirm().trusted


def test_a_board_with_no_battery_clock_is_doubted_until_it_synchronises(tmp_path):
    (tmp_path / "run/systemd/timesync").mkdir(parents=True)
    board = Board(tmp_path)
    assert not board.at(NOW).trusted
    board.synchronise()
    assert board.after(timedelta(days=30)).trusted


def test_a_confirmation_holds_for_every_process_until_the_next_boot(tmp_path):
    (tmp_path / "run/systemd/timesync").mkdir(parents=True)
    board = Board(tmp_path)
    assert not board.at(NOW).trusted
    board.another_process().confirm()
    assert board.after(timedelta(days=200)).trusted
    assert board.another_process().read().trusted
    board.reboot()
    assert not board.clock.read().trusted


@pytest.mark.parametrize("jump", [timedelta(hours=1), timedelta(days=120)])
def test_a_jump_forward_is_doubted_by_every_process_and_leaves_no_mark_once_undone(tmp_path, jump):
    board = Board(tmp_path)
    board.at(NOW)
    board.time += jump
    assert board.another_process().read() == Moment(NOW + jump, NOW, False)
    assert not board.after(timedelta(days=1)).trusted
    assert board.at(board.time - jump) == Moment(board.time, board.time, True)
    board.reboot()
    assert board.at(board.time + jump).trusted


@pytest.mark.parametrize("witness", ["synchronise", "confirm"])
def test_a_jump_forward_is_believed_once_vouched_for(tmp_path, witness):
    board = Board(tmp_path)
    board.at(NOW)
    assert not board.at(NOW + timedelta(days=120)).trusted
    board.synchronise() if witness == "synchronise" else board.another_process().confirm()
    assert board.after(timedelta(minutes=1)).trusted
    assert board.after(timedelta(days=1)).trusted
    assert board.another_process().read().trusted


@pytest.mark.parametrize("remedy", ["synchronise", "confirm"])
def test_a_clock_that_ran_ahead_is_believed_again_once_put_right(tmp_path, remedy):
    board = Board(tmp_path)
    board.at(NOW + timedelta(days=20))
    assert not board.at(NOW).trusted
    board.synchronise() if remedy == "synchronise" else board.clock.confirm()
    assert board.at(NOW) == Moment(NOW, NOW, True)
    board.reboot()
    assert board.at(NOW + timedelta(hours=5)).trusted


@given(
    st.lists(
        st.timedeltas(timedelta(days=-30000), timedelta(days=400)) | st.timedeltas(-timedelta(minutes=3), timedelta(0))
    )
)
def test_whoever_has_expired_stays_out_however_the_clock_steps(tmp_path_factory, steps):
    midnight = datetime(2030, 6, 6, 0, 0, 30, tzinfo=UTC)
    board, person = Board(tmp_path_factory.mktemp("board")), Person("p", "P", valid_until=date(2030, 6, 5))
    for step in [timedelta(0), *steps]:
        reason = permit(person, False, RulesSettings(time_zone="UTC"), Mode.NORMAL, board.at(midnight + step))
        assert reason in ("expired", "clock_wrong")
        board.reboot()


def test_a_hold_open_ends_today_by_the_sites_clock():
    night = datetime.fromisoformat("2030-03-31T01:00+01:00")
    assert seconds_until("4:00", Moment(night, night, True), ZoneInfo(PARIS)) == 2 * 3600
    with pytest.raises(UserError, match="already 14:00"):
        seconds_until("5:30", Moment(NOW, NOW, True), ZoneInfo(PARIS))
    with pytest.raises(UserError, match="clock is in doubt"):
        seconds_until("17:30", Moment(NOW, NOW, False), ZoneInfo(PARIS))
