"""The console, as an office manager uses it: in Chromium, on a real daemon."""

import csv
from datetime import date, timedelta

import cv2
from playwright.sync_api import expect

from support.cameras import standing
from support.pages import MARKUP, fits_the_width, in_a_mask, press
from support.people import EILEEN, GRACE, names, put


def test_a_person_is_added_let_in_edited_suspended_found_in_the_log_and_erased_on_a_phone(
    site, portraits, page, tmp_path
):
    site.start(admin=True)
    page.set_viewport_size({"width": 360, "height": 720})
    site.sign_in(page)
    alert, notice = page.locator("[role=alert]:visible"), page.locator(".banner[role=status]")

    page.get_by_role("link", name="People").click()
    page.get_by_role("link", name="Add a person").click()
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("New groups").fill("nurses, Réception")
    photos = page.locator("[type=file]")
    photos.set_input_files({"name": "<b>.jpg", "mimeType": "image/jpeg", "buffer": b"no photo"})
    press(page, "Enrol from photos")
    expect(alert).to_contain_text("<b>.jpg: The file is not a photo")
    expect(page.get_by_label("Name")).to_have_value(MARKUP)
    assert fits_the_width(page)
    photos.set_input_files(portraits[GRACE])
    press(page, "Enrol from photos")
    expect(notice).to_have_text(f"Enrolled {MARKUP}.")
    their_page = page.url

    page.get_by_role("link", name="Doors", exact=True).click()
    site.show(GRACE)
    expect(page.locator("#decisions tr", has_text=MARKUP)).to_contain_text("Let in")
    assert fits_the_width(page)
    site.show()

    page.goto(their_page)
    site.cli("people", "edit", MARKUP, "--staff-id", "7")
    page.get_by_label("Valid from").fill("2031-01-02")
    page.get_by_label("Valid until").fill("2031-01-01")
    press(page, "Save")
    expect(alert).to_contain_text("is after valid until")
    page.get_by_label("Valid from").fill("")
    page.get_by_label("Name").fill(f"={MARKUP}")
    press(page, "Save")
    expect(notice).to_contain_text("Saved")
    press(page, "Suspend")
    expect(notice).to_contain_text("Suspended")
    (saved,) = site.cli.json("people", "list")
    assert (saved["staff_id"], saved["valid_until"], saved["suspended"]) == ("7", "2031-01-01", True)

    put(site.home, *(f"Synthetic {number:02}" for number in range(30)))
    page.get_by_role("link", name="People").click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".people li")).to_have_count(6)
    page.get_by_role("searchbox").fill("reception o'brien")
    page.keyboard.press("Enter")
    expect(page.locator(".people li")).to_contain_text([MARKUP])
    expect(page.locator(".people li")).to_have_count(1)

    page.get_by_role("link", name="Log").click()
    page.goto(f"{page.url}?since=teatime")
    expect(alert).to_contain_text("'teatime' is not a time")
    page.get_by_label("Since", exact=True).fill(str(date.today() - timedelta(days=1)))
    page.get_by_label("Person").fill("O'Brien")
    page.get_by_label("Show").select_option("Let in")
    press(page, "Filter")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert fits_the_width(page)
    with page.expect_download() as download:
        press(page, "Export as CSV")
    _, row = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert f"'={MARKUP}" in row and "Let in" in row

    page.goto(their_page)
    page.get_by_role("link", name="Erase").click()
    press(page, "Erase for good")
    expect(notice).to_contain_text("Erased")
    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
    assert not any("Brien" in name for name in names(site.home))
    assert {one.actor for one in site.actions()} == {"maria (console)"}
    assert [one.reason for one in site.actions()] == [
        *("signed_in", "enrolment_refused", "person_enrolled", "person_updated", "person_suspended"),
        *("log_exported", "person_erased", "signed_out"),
    ]


def test_the_camera_enrols_only_after_the_admin_has_seen_the_pictures_and_a_doubt_can_be_overruled(
    site, portraits, page
):
    site.start(admin=True)
    site.sign_in(page)
    page.goto(f"{site.console}/people/new")
    page.get_by_label("Name").fill(GRACE)
    press(page, "Enrol from photos")
    expect(page.get_by_text("No photo was chosen")).to_be_visible()
    site.show(GRACE)
    press(page, "Take pictures")
    expect(page.locator(".pictures img")).to_have_count(3)
    assert names(site.home) == []
    press(page, "Yes, enrol")
    expect(page.get_by_text(f"Enrolled {GRACE}.")).to_be_visible()

    page.get_by_role("link", name="Add a picture").click()
    page.locator("[type=file]").set_input_files(portraits[EILEEN])
    press(page, "Enrol from photos")
    expect(page.locator("[role=alert]:visible")).to_contain_text("does not match")
    expect(page.locator("main")).not_to_contain_text("--")
    looks = site.cli.json("people", "list")[0]["looks"]
    press(page, "Yes, enrol it anyway")
    expect(page.locator(".pictures img")).to_have_count(looks + 1)
    page.get_by_role("button", name="Remove").last.click()
    expect(page.locator(".pictures img")).to_have_count(looks)


def test_a_refused_face_gets_a_shortlist_and_only_the_admin_opens_the_door(site, bundle, portraits, page, tmp_path):
    site.cli("enroll", portraits[GRACE], "--name", MARKUP)
    site.start(admin=True, console__keep_refused_seconds=600)
    site.sign_in(page)
    site.show(EILEEN)
    page.get_by_role("link", name="Who might it be?").click()
    expect(page.locator(".verdict h2")).to_have_text("Probably nobody enrolled")
    site.show()

    cv2.imwrite(str(masked := tmp_path / "masked.png"), in_a_mask(bundle, standing(portraits[GRACE])))
    page.get_by_role("link", name="Another face").click()
    page.locator("[type=file]").set_input_files(masked)
    press(page, "Make a shortlist")
    expect(page.locator(".verdict h2")).to_have_text(f"{MARKUP}, by a clear lead")
    assert page.locator(".region.strong").count() >= 1
    assert site.unlocks() == []

    press(page, f"Let {MARKUP} in")
    expect(page.get_by_text("You opened the door")).to_be_visible()
    assert len(site.unlocks()) == 1
    entry = site.actions()[-1]
    person_id = site.cli.json("people", "list")[0]["id"]
    assert (entry.reason, entry.actor, entry.person_id) == ("let_in", "maria (console)", person_id)

    press(page, "Lock down")
    expect(page.get_by_role("heading", name="Lockdown")).to_be_visible()
    assert site.cli.json("door", "status")["mode"] == "lockdown"
    press(page, "End lockdown")
    press(page, "Unlock front")
    expect(page.get_by_text("The unlock was sent")).to_be_visible()
    assert len(site.unlocks()) == 2

    page.get_by_role("link", name="Health").click()
    site.broker.stop()
    expect(page.get_by_text("Nobody can get in.")).to_be_visible()
    site.daemon.stop()
    expect(page.get_by_text("The door does not answer")).to_be_visible()
