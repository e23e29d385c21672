"""The log's page and its export, in Chromium on a real daemon."""

import csv
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from mgface_edge.audit.entries import Entry, append
from mgface_edge.people.person import Person, new_person_id
from support.pages import DESKTOP, MARKUP, PHONE, fits_the_width, follow, press
from support.people import put

CONFIG = '[rules]\ntime_zone = "UTC"'
EVENING = (datetime.now(UTC) - timedelta(days=2)).replace(hour=18, minute=0, second=0, microsecond=0)
JOSE, FORMULA = Person(new_person_id(), "José Núñez", staff_id="0042"), Person(new_person_id(), f"={MARKUP}")


@pytest.fixture(scope="module", autouse=True)
def _evening(office):
    put(office.home, JOSE, FORMULA)
    entries = [
        *[("decision", "unknown", "front", None, None, {"masked": True, "credentials": ["face"]})] * 50,
        ("decision", "granted", "pharmacy", JOSE.id, None, {"unlock": "sent", "credentials": ["badge", "pin"]}),
        ("decision", "granted", "pharmacy", JOSE.id, None, {"unlock": "sent", "lock": "bad_signature"}),
        ("admin", "let_in", "pharmacy", FORMULA.id, "maria (console)", {"unlock": "sent"}),
        ("alarm", "forced_open", "front", None, None, {"active": True}),
        ("decision", "granted", "front", JOSE.id, None, {"unlock": "sent", "lock": "pulsed"}),
    ]
    times = (EVENING + timedelta(minutes=minute) for minute in range(len(entries)))
    append(office.home, (Entry(*one[:2], time, *one[2:]) for time, one in zip(times, entries, strict=True)))


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_filters_and_the_export_agree_with_the_page(office, page, size):
    page.set_viewport_size(size)
    office.sign_in(page)
    follow(page, "Log")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    assert fits_the_width(page)
    follow(page, "Older")
    expect(page.get_by_role("link", name="Newest")).to_be_visible()

    page.get_by_label("Door").select_option("pharmacy")
    page.get_by_label("Show").select_option("Let in")
    press(page, "Filter")
    expect(rows.locator(".tag.good")).to_have_text(["Let in by an admin", "Let in"])
    page.get_by_label("Show").select_option("Not opened")
    press(page, "Filter")
    expect(rows.locator(".tag.bad")).to_have_text(["Not opened: the lock does not trust this door's key"])

    page.get_by_label("Show").select_option("Everything")
    page.get_by_label("Door").select_option("Every door")
    page.get_by_label("Person").fill("nunez jose")
    for end, time in (("Since", "18:51"), ("Until", "")):
        page.get_by_label(end, exact=True).fill(str(EVENING.date()))
        page.get_by_label(f"Time: {end}").fill(time)
    with page.expect_download() as download:
        press(page, "Export as CSV")
    press(page, "Filter")
    exported = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    expect(rows.locator(".tag")).to_have_text([row["what"] for row in exported])
    assert [(row["time"][11:], row["door"], row["name"], row["staff_id"], row["outcome"]) for row in exported] == [
        ("18:54:00", "front", JOSE.name, "0042", "let_in"),
        ("18:51:00", "pharmacy", JOSE.name, "0042", "not_opened"),
    ]
    assert fits_the_width(page)


def test_a_filter_that_can_match_nothing_is_no_all_clear(office):
    client, csrf = office.client()
    for query, told in (
        ("door=pharmcy", "is no door"),
        ("person=zed", "Nobody"),
        ("since=2099-01-01", "in the future"),
    ):
        assert told in client.get(f"/log?{query}").text
    assert f"'={MARKUP}" in client.post("/log/export", data={"csrf": csrf, "show": "granted"}).text
