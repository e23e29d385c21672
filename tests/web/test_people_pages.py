"""People, their credentials and visitors in the console: in Chromium, on one real daemon."""

import json
import zipfile
from dataclasses import replace
from datetime import date, datetime, timedelta

import cv2
import numpy as np
from playwright.sync_api import expect

from mgface_edge.admin import people
from mgface_edge.audit.entries import Entry, append
from mgface_edge.people.person import Person, new_person_id
from support.cameras import EMPTY
from support.pages import DESKTOP, MARKUP, PHONE, alert, fits_the_width, follow, notice, press, set_admin, tab_to
from support.people import names, put


def enrolled(office, name, **details):
    return put(office.home, Person(new_person_id(), name, **details))[0].person


def stored(office, person):
    return people.get_person(office.admin, person.id)


def open_person(office, page, person):
    office.sign_in(page)
    page.goto(f"{office.console}/people/{person.id}")


def test_groups_are_picked_validity_takes_a_time_and_a_past_end_is_no_green_saved(office, page):
    enrolled(office, "Colleague", groups=frozenset({"Sales, North", "porters"}))
    person = enrolled(office, "Edited", groups=frozenset({"porters"}))
    open_person(office, page, person)
    expect(page.locator("#access")).to_contain_text("Can get in now")
    people.edit_person(office.admin, person.id, {"groups": frozenset({"porters", "added meanwhile"})})

    page.get_by_label("Sales, North").check()
    page.get_by_label("porters").uncheck()
    page.get_by_label("Time: until").fill("17:30")
    press(page, "Save")
    expect(alert(page)).to_contain_text("has a time but no day")
    page.get_by_label("Valid until").fill("2021-03-04")
    press(page, "Save")

    expect(notice(page)).to_contain_text("has passed")
    expect(notice(page)).to_have_class("banner warn")
    expect(page.locator("#access")).to_contain_text("Can't get in now: their access has ended")
    assert stored(office, person).groups == {"Sales, North", "added meanwhile"}
    assert stored(office, person).valid_until == datetime(2021, 3, 4, 17, 30)
    page.goto(f"{office.console}/people/attention")
    expect(page.locator("#expired li", has_text="Edited")).to_contain_text("Erased in")


def test_suspend_keeps_unsaved_edits_and_is_not_dropped_in_silence_once_signed_out(office, page):
    person = enrolled(office, "Suspended soon")
    open_person(office, page, person)
    page.context.clear_cookies()
    page.route("**/banners", lambda route: route.abort())  # or the page would notice by itself
    press(page, "Suspend")
    expect(alert(page)).to_contain_text("That was not done")
    office.type_password(page)
    expect(notice(page)).to_contain_text("was not done")
    assert page.url.endswith(person.id) and not stored(office, person).suspended

    page.get_by_label("Staff id").fill("S-17")
    press(page, "Suspend")
    expect(page.locator("#access")).to_contain_text("they are suspended")
    expect(page.get_by_label("Staff id")).to_have_value("S-17")
    expect(page.get_by_text("not saved yet")).to_be_visible()
    assert stored(office, person).staff_id is None
    press(page, "Save")
    expect(notice(page)).to_contain_text("Saved")
    assert (stored(office, person).staff_id, stored(office, person).suspended) == ("S-17", True)


def test_people_are_filtered_by_group_and_status_and_an_end_date_leaves_a_name_room_on_a_phone(office, page):
    ward = frozenset({"ward 3"})
    enrolled(office, "Wilhelmina Featherstonehaugh", groups=ward, valid_until=datetime(2099, 12, 28, 17, 30))
    enrolled(office, "Away", groups=ward, suspended=True)
    enrolled(office, "Gone", groups=ward, valid_until=date.today() - timedelta(days=3))
    page.set_viewport_size(PHONE)
    office.sign_in(page)
    follow(page, "People")
    follow(page, "Groups")
    page.locator("li", has_text="ward 3").get_by_role("link", name="3 people").click()
    listed = page.locator(".people li b")
    expect(listed).to_have_text(["Away", "Gone", "Wilhelmina Featherstonehaugh"])
    assert listed.last.bounding_box()["height"] < 50 and fits_the_width(page)
    for status, name in (("Suspended", "Away"), ("Expired", "Gone")):
        page.get_by_label("Status").select_option(status)
        press(page, "Search")
        expect(listed).to_have_text([name])


def test_someone_who_often_needs_a_second_try_is_listed(office, page):
    person = enrolled(office, "Tries twice")
    missed = Entry("decision", "unknown", door="front")
    append(
        office.home, [missed, replace(missed, reason="granted", person_id=person.id, details={"unlock": "sent"})] * 3
    )
    office.sign_in(page)
    follow(page, "People")
    follow(page, "Needs attention")
    expect(page.locator("#second-tries li")).to_contain_text(["3 of 3 entries"])
    follow(page, "Tries twice")
    expect(page.locator("#history")).to_contain_text("On a second try: 3")


def test_a_badge_and_a_pin_outlast_withdrawn_consent_and_erasing_offers_the_export(office, page):
    holder, person = enrolled(office, "Holder", badges=("1:1",)), enrolled(office, "Declines")
    append(office.home, [Entry("decision", "outside_schedule", door="front", person_id=person.id)] * 2)
    page.set_viewport_size(DESKTOP)
    open_person(office, page, person)
    expect(page.locator("#history")).to_contain_text("Outside their hours: 2")
    for badge in (holder.badges[0], "12:3456"):
        page.get_by_label("Badge number").fill(badge)
        press(page, "Add badge")
        expect(alert(page) if badge == "1:1" else page.locator("#badges b")).to_be_visible()
    page.get_by_label("New PIN").fill("482913")
    press(page, "Set PIN")
    press(page, "Withdraw consent")
    expect(page.get_by_text("No face is kept")).to_be_visible()
    expect(page.locator("#access")).to_contain_text("Can get in now")
    assert stored(office, person).badges == ("12:3456",) and stored(office, person).pin_hash
    press(page, "Revoke 12:3456")
    expect(page.locator("#access")).to_contain_text("Can't get in now")

    follow(page, "Erase")
    expect(page.get_by_text("6 log entries will lose their name")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Export their data")
    assert json.loads(zipfile.ZipFile(download.value.path()).read("person.json"))["name"] == "Declines"
    press(page, "Erase for good")
    expect(notice(page)).to_contain_text("Erased Declines")
    assert "Declines" not in names(office.home)


def test_reception_makes_a_pass_by_keyboard_alone_and_a_picture_of_it_opens_the_door(office, page):
    set_admin(office.home, "desk", role="reception", doors=["front"])
    office.sign_in(page, "desk")
    tab_to(page, page.get_by_role("link", name="Visitors")).press("Enter")
    tab_to(page, page.get_by_label("Name")).type(MARKUP)
    tab_to(page, page.get_by_role("button", name="Make the pass")).press("Enter")
    expect(page.locator(".pass h1")).to_have_text(MARKUP)

    page.emulate_media(media="print")
    expect(page.get_by_role("navigation")).to_be_hidden()
    code = cv2.imdecode(np.frombuffer(page.locator(".pass img").screenshot(), np.uint8), cv2.IMREAD_COLOR)
    page.emulate_media(media="screen")
    (held_up := EMPTY.copy())[100:380, 180:460] = cv2.resize(code, (280, 280))
    office.camera.show(held_up)
    assert office.heard.wait("decision")[0].json["credentials"] == ["pass"] and office.heard.wait("unlock")
    office.show()

    tab_to(page, page.get_by_role("link", name="Done")).press("Enter")
    tab_to(page, page.get_by_role("button", name=f"Withdraw the pass of {MARKUP}")).press("Enter")
    expect(notice(page)).to_contain_text("opens nothing now")
    assert people.get_person(office.admin, MARKUP).passes == ()
