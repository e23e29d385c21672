"""Hours and holidays in the console: in Chromium, on one real daemon."""

from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from mgface_edge.access.saved_rules import RULES_FILE
from mgface_edge.access.settings import DAYS, RulesSettings
from mgface_edge.admin import rules
from mgface_edge.errors import UserError
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.web.console.schedules import as_rules, parse_day, schedules_in, week_of
from support.pages import DESKTOP, MARKUP, PHONE, alert, fits_the_width, follow, notice, press, tab_to
from support.people import put

CONFIG = '[[rules.limit]]\ngroups = ["night"]\nhours = "22:00-06:00"\n'
A_MONDAY = date(2031, 7, 14)


@pytest.fixture(scope="module")
def staffed(office):
    groups = {MARKUP: "cleaners", "Nurse": "nurses", "Porter": "night"}
    put(office.home, *(Person(new_person_id(), name, frozenset({group})) for name, group in groups.items()))
    return office


@pytest.fixture
def hours(staffed, page):
    staffed.sign_in(page)
    follow(page, "Hours")
    yield staffed
    (staffed.home / RULES_FILE).unlink(missing_ok=True)
    staffed.admin.ask("reload_rules")


def refusals(site, name, hour):
    return rules.check_access(site.admin, name, at=datetime(*A_MONDAY.timetuple()[:3], hour)).refusals


def test_one_group_is_limited_by_dragging_and_nobody_else_is_touched(hours, page):
    page.set_viewport_size(DESKTOP)
    follow(page, "Add hours")
    (monday := page.locator(".editing svg").first).scroll_into_view_if_needed()
    width = monday.bounding_box()["width"]
    monday.drag_to(monday, source_position={"x": width / 4, "y": 9}, target_position={"x": width * 9 / 24, "y": 9})
    expect(page.get_by_role("textbox", name="Monday")).to_have_value("06:00-09:00")
    press(page, "Copy Monday to weekdays")
    press(page, "See who it affects")
    expect(alert(page)).to_contain_text("Say whom these hours are for")
    page.get_by_label("cleaners").check()
    press(page, "See who it affects")
    expect(page.locator(".loses bdi")).to_have_text([MARKUP])
    expect(page.locator(".gains")).to_have_count(0)
    press(page, "Go back")
    expect(page.get_by_role("textbox", name="Friday")).to_have_value("06:00-09:00")
    press(page, "See who it affects")
    assert refusals(hours, MARKUP, 12) == ()

    press(page, "Save")
    expect(notice(page)).to_have_text("Saved.")
    assert [refusals(hours, MARKUP, 7), refusals(hours, MARKUP, 12)] == [(), ("outside_schedule",)]
    assert refusals(hours, "Nurse", 12) == ()
    page.get_by_label("Group").select_option("cleaners")
    press(page, "Show")
    expect(page.locator("#outcome .day .quiet")).to_have_text(["06:00-09:00"] * 5 + ["No entry"] * 2)

    follow(page, "Edit")
    press(page, "Delete")
    expect(page.locator(".gains bdi")).to_have_text([MARKUP])
    press(page, "Save")
    expect(page.locator(".schedule")).to_have_count(1)
    assert refusals(hours, MARKUP, 12) == ()


def test_a_second_factor_is_set_by_keyboard_and_another_admins_change_is_shown_before_saving(hours, page):
    page.set_viewport_size(PHONE)
    tab_to(page, page.get_by_role("link", name="Add hours")).press("Enter")
    for box in ("nurses", "Face and badge"):
        tab_to(page, page.get_by_label(box, exact=True)).press("Space")
    tab_to(page, page.get_by_role("textbox", name="Monday")).type("9-5\n")
    expect(alert(page)).to_contain_text("would run through the night")
    assert fits_the_width(page)
    tab_to(page, page.get_by_role("textbox", name="Monday")).type("9-17\n")
    expect(page.locator(".loses bdi")).to_have_text(["Nurse"])

    rules.save(hours.admin, rules.parse_rules({"holidays": ["2031-01-01"]}))
    tab_to(page, page.get_by_role("button", name="Save")).press("Enter")
    expect(page.get_by_text("Someone else has changed the rules")).to_be_visible()
    tab_to(page, page.get_by_role("button", name="Save")).press("Enter")
    expect(page.locator(".schedule").first).to_contain_text("with face and badge")
    assert refusals(hours, "Nurse", 10) == ("credential_not_accepted",)
    assert rules.saved_rules(hours.admin).saved.holidays == (date(2031, 1, 1),)


def test_the_config_files_rules_are_read_only_until_moved_and_holidays_recur(hours, page):
    expect(page.locator(".schedule")).to_contain_text("22:00-06:00")
    expect(page.get_by_role("link", name="Edit")).to_have_count(0)
    press(page, "Move them into the console")
    expect(page.get_by_role("link", name="Edit")).to_have_count(1)
    assert [refusals(hours, "Porter", 23), refusals(hours, "Porter", 12)] == [(), ("outside_schedule",)]

    follow(page, "Holidays")
    page.get_by_label("Day", exact=True).fill("2020-07-14")
    page.get_by_label("Every year").check()
    press(page, "Add the day")
    expect(page.locator(".loses bdi")).to_have_count(3)
    press(page, "Save")
    press(page, "Remove 14 Jul, every year")
    assert refusals(hours, "Porter", 23) == ("holiday",)
    press(page, "Save")
    expect(page.locator("#holidays")).to_contain_text("No holiday")
    assert refusals(hours, "Porter", 23) == ()

    page.get_by_label("Country").select_option("France")
    press(page, "Add the calendar")
    press(page, "Save")
    expect(page.locator("#holidays")).to_contain_text("Public holidays of France")
    assert refusals(hours, "Porter", 23) == ("holiday",)


spans = st.tuples(st.integers(0, 23), st.integers(0, 24)).filter(lambda ends: ends[0] != ends[1])
a_rule = st.fixed_dictionaries(
    {
        "groups": st.sampled_from([["a"], ["b"], ["a", "b"]]),
        "days": st.lists(st.sampled_from(DAYS), min_size=1, unique=True),
        "hours": spans.map(lambda ends: "{}:00-{}:00".format(*ends)),
        "credentials": st.sampled_from([None, ["face+badge"]]),
    }
)


@given(allow=st.lists(a_rule, max_size=4), limit=st.lists(a_rule, max_size=2))
def test_rules_that_pass_through_the_grid_let_in_the_same_people(allow, limit):
    before = RulesSettings(allow=allow, limit=limit)
    after = RulesSettings(**as_rules(schedules_in(before)))
    assert all(week_of(before, groups, "front") == week_of(after, groups, "front") for groups in ("a", "b", ""))


@given(st.text("0123456789:.-, x", max_size=14))
def test_typed_hours_are_refused_or_read_the_same_again(text):
    try:
        read = parse_day(text, "mon")
    except UserError:
        return
    assert parse_day(", ".join(read), "mon") == read
