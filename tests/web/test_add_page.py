"""The Add page's guards, on a real daemon."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from mgface_edge.admin import people
from mgface_edge.people.credentials import pin_matches
from mgface_edge.people.store import Store
from support.pages import DESKTOP, PHONE, alert, fits_the_width, notice, press, set_admin
from support.people import EILEEN, GRACE, everyone, opened, save
from support.waiting import wait_for

CONFIG = "[enrolment]\nrequire_consent = true"
CONSENT = {"consent_date": "2026-03-01"}


@pytest.fixture(autouse=True)
def _nobody_afterwards(office):
    yield
    for person in Store(office.home).people():
        people.erase_person(office.admin, person.id)


@pytest.fixture
def photo(portraits, tmp_path):
    """A file that no other test has enrolled and erased."""
    return lambda name: save(opened(portraits[name]), tmp_path / f"{name}.jpg", comment=str(tmp_path))


@pytest.fixture
def add(office):
    client, csrf = office.client()

    def post(*photos, **fields):
        files = [("photos", (file.name, file.read_bytes())) for file in photos]
        return client.post("/people/new", data={"csrf": csrf} | fields, files=files or None, follow_redirects=True).text

    return post


def confirmation(text):
    form = text[text.index("Is this") :].partition("</form>")[0]
    return {name: html.unescape(value) for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', form)}


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_form_error_keeps_the_photo(office, page, photo, size):
    page.set_viewport_size(size)
    office.sign_in(page)
    page.goto(f"{office.console}/people/new")
    page.get_by_label("Name").fill(GRACE)
    press(page, "Take pictures")
    expect(page.get_by_label("Consent given on")).to_be_focused()
    page.get_by_label("Consent given on").fill("2026-03-01")
    page.get_by_label("Badge").fill("twelve")
    page.get_by_label("PIN").fill("0420")
    page.locator("[type=file]").set_input_files(photo(GRACE))
    press(page, "Enrol from photos")
    expect(alert(page)).to_contain_text("not a badge number")
    page.locator(".kept img").evaluate("image => image.decode()")
    assert fits_the_width(page)
    page.get_by_label("Badge").fill("12:3456")
    press(page, "Enrol from photos")
    expect(notice(page)).to_have_text(f"Enrolled {GRACE}.")
    (grace,) = everyone(office.home).values()
    assert (len(grace.samples), grace.person.badges, pin_matches(grace.person, "0420")) == (1, ("12:3456",), True)


def test_add_never_changes_an_existing_record(office, add, photo):
    assert "Enrolled" in add(photo(GRACE), name=GRACE, staff_id="007", groups="theatre", **CONSENT)
    before = everyone(office.home)
    for fields, told in [
        ({"name": "Newcomer", "staff_id": "7"}, "already has staff id 007"),
        ({"name": GRACE, "staff_id": "007"}, "already has staff id 007"),
        ({"name": GRACE}, "is already enrolled"),
    ]:
        assert told in add(photo(GRACE), groups="pharmacy", vouched="yes", **fields, **CONSENT)
    assert "do not show one person" in add(photo(GRACE), photo(EILEEN), name="Two", vouched="yes", **CONSENT)
    assert everyone(office.home) == before

    assert "Enrolled" in add(photo(EILEEN), name=GRACE, staff_id="8", **CONSENT)
    assert "Enrolled" in add(name="Badge Only", badges="5", source="none")
    assert len(everyone(office.home)) == 3 and everyone(office.home).items() >= before.items()


def test_three_confirmations_wait_and_erasing_their_person_breaks_nothing(office, add, photo):
    add(photo(GRACE), name=GRACE, **CONSENT)
    (grace,) = everyone(office.home)
    first, _, third = (confirmation(add(photo(EILEEN), person=grace)) for _ in range(3))
    assert f"Updated {GRACE}" in add(**first)
    people.erase_person(office.admin, grace)
    assert "Nobody is enrolled as" in add(**third)
    assert "Enrolled" in add(name="Next", badges="6", source="none")


def test_consent_is_asked_before_the_camera_and_the_camera_blocks_nobody_else(office, add, photo):
    assert "Fill in the consent date" in add(name=GRACE, source="camera")
    assert "camera_used" not in [entry.reason for entry in office.actions()]

    set_admin(office.home, "second")
    other, csrf = office.client("second")
    with ThreadPoolExecutor() as pool:
        taking = pool.submit(add, name=GRACE, source="camera", **CONSENT)
        wait_for(lambda: "camera_used" in [entry.reason for entry in office.actions()], "the camera")
        shortlist = other.post("/shortlist", data={"csrf": csrf}, files={"photo": ("a", photo(EILEEN).read_bytes())})
        assert "Nobody is enrolled" in shortlist.text and not taking.done()
        assert other.get("/people/new/camera").json() == {}
        office.show(GRACE)
        assert "Is each of these" in taking.result()
    office.show()
