"""The doors, accounts and roles in the console: in Chromium, on one real daemon."""

import pytest
from playwright.sync_api import expect

from mgface_edge.admin import door
from mgface_edge.audit.entries import log_path
from mgface_edge.web.console.routes import ROUTES
from support.pages import (
    DESKTOP,
    PASSWORD,
    PHONE,
    alert,
    fits_the_width,
    follow,
    notice,
    path_of,
    press,
    set_admin,
    tab_to,
)
from support.people import put
from support.waiting import wait_for


@pytest.fixture
def front(office):
    yield office
    door.set_mode(office.admin, "normal")


def mode(site):
    return door.status(site.admin)["mode"]


def test_a_double_tap_locks_down_and_no_green_notice_outlasts_another_admins_change(front, page):
    page.set_viewport_size(PHONE)
    front.sign_in(page)
    button = page.get_by_role("button", name="Lock down").bounding_box()
    spot = button["x"] + button["width"] / 2, button["y"] + button["height"] / 2
    page.mouse.click(*spot)
    expect(page.get_by_role("heading", name="Lockdown")).to_be_visible()
    assert page.evaluate("([x, y]) => document.elementFromPoint(x, y).closest('button').disabled", spot)
    page.mouse.click(*spot)
    assert mode(front) == "lockdown"

    press(page, "End lockdown")
    press(page, "Unlock front")
    expect(notice(page)).to_contain_text("The unlock was sent")
    door.set_mode(front.admin, "lockdown")
    expect(page.get_by_role("heading", name="Lockdown")).to_be_visible()
    expect(page.locator(".good")).to_have_count(0)


def test_a_door_is_looked_at_and_held_open_by_keyboard_alone(front, page):
    front.sign_in(page)
    tab_to(page, page.get_by_role("link", name="More for front")).press("Enter")
    tab_to(page, page.get_by_role("link", name="Live look")).press("Enter")
    expect(page.locator("img.look")).to_be_visible()
    tab_to(page, page.get_by_role("button", name="Hold open")).press("Enter")
    expect(page.locator("#state")).to_contain_text("Anyone can walk in for 5 minutes more")
    tab_to(page, page.get_by_role("button", name="End hold-open")).press("Enter")
    wait_for(lambda: mode(front) == "normal", "the hold-open to end")


def test_an_old_page_neither_holds_the_door_open_again_nor_ends_a_lockdown(front):
    client, csrf = front.client()
    form = {"csrf": csrf, "ticket": "1", "door": "front", "minutes": "5"}
    for path, then in (("/hold-open", "hold_open"), ("/end-hold-open", "normal"), ("/hold-open", "normal")):
        client.post(path, data=form)
        assert mode(front) == then
    door.set_mode(front.admin, "lockdown")
    client.post("/end-hold-open", data=form)
    assert mode(front) == "lockdown"


def test_a_persons_page_allows_for_a_dead_camera(front):
    (record,) = put(front.home, "Face only")
    client, _ = front.client()
    assert "Can get in now" in client.get(f"/people/{record.person.id}").text
    front.camera.fail("unplugged")
    wait_for(lambda: "the door has a fault" in client.get(f"/people/{record.person.id}").text, "the fault")
    front.camera.fail("")
    wait_for(lambda: not front.faults(), "the camera")


def test_a_damaged_log_leaves_lock_down_and_suspend(site, page):
    (record,) = put(site.home, "Someone")
    site.start(admin=True)
    for file in site.home.glob(f"{log_path(site.home).name}*"):
        file.write_bytes(b"not a database" * 400)
    site.sign_in(page)
    expect(page.locator("#decisions")).to_contain_text("The log can't be read")
    press(page, "Lock down")
    expect(page.get_by_role("heading", name="Lockdown")).to_be_visible()
    page.goto(f"{site.console}/people/{record.person.id}")
    press(page, "Suspend")
    expect(notice(page)).to_contain_text("Suspended")


def test_an_admin_makes_a_reception_account_whose_doors_and_role_change_at_once(front, page):
    front.sign_in(page)
    follow(page, "Settings")
    follow(page, "Add an account")
    page.get_by_label("Name").fill("Sam")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("radio", name="Reception").check()
    press(page, "Save")
    expect(page.locator("#accounts")).to_contain_text("Reception at no door")
    sam, csrf = front.client("sam")
    assert sam.post("/unlock", data={"csrf": csrf, "ticket": "1", "door": "front"}).status_code == 403
    assert sam.get("/doors/front/look").status_code == 403
    assert sam.post("/end-hold-open", data={"csrf": csrf, "door": "front"}).status_code == 403
    visitor = {"csrf": csrf, "ticket": "2", "name": "V", "doors": "front", "valid_until": "2099-01-01"}
    assert "may not do that at the door front" in sam.post("/visitors", data=visitor).text

    follow(page, "Edit sam")
    page.get_by_label("front").check()
    press(page, "Save")
    expect(page.locator("#accounts")).to_contain_text("Reception at front")
    assert sam.post("/unlock", data={"csrf": csrf, "ticket": "3", "door": "front"}).status_code == 303
    change = {"csrf": csrf, "password": "another long password"}
    assert sam.post("/settings/password", data=change | {"old": "wrong"}).status_code == 400
    assert sam.post("/settings/password", data=change | {"old": PASSWORD}).headers["location"] == "/settings"

    follow(page, "Edit maria")
    page.get_by_role("radio", name="Viewer").check()
    press(page, "Save")
    expect(alert(page)).to_contain_text("your own account")
    follow(page, "Cancel")
    follow(page, "Edit sam")
    assert sam.get("/").status_code == 200
    press(page, "Remove")
    expect(notice(page)).to_have_text("Removed sam.")
    assert sam.get("/").headers["location"] == "/sign-in"


@pytest.mark.parametrize(
    ("role", "allowed"),
    [("viewer", ()), ("reception", ("/unlock", "/mode", "/hold-open", "/end-hold-open", "/visitors", "/shortlist"))],
)
def test_only_an_admin_changes_people_rules_or_settings_or_exports(front, role, allowed):
    (record,) = put(front.home, f"Seen by {role}")
    set_admin(front.home, role, role=role)
    client, csrf = front.client(role)
    for route in ROUTES:
        path = path_of(route, record.person.id)
        if "POST" in route.methods and not path.startswith(("/sign-", "/settings/password", *allowed)):
            assert client.post(path, data={"csrf": csrf}).status_code == 403, path
    assert "Suspend" not in client.get(f"/people/{record.person.id}").text
    door.set_mode(front.admin, "lockdown")
    assert client.post("/mode", data={"csrf": csrf, "mode": "normal"}).status_code == 403
    assert "End lockdown" not in client.get("/").text


def test_every_page_fits_a_phone_and_a_desktop_and_names_its_controls(front, page):
    (record,) = put(front.home, "W" * 200)
    front.sign_in(page)
    paths = {route.path for route in ROUTES if "GET" in route.methods and "{" not in route.path}
    unnamed = """[...document.querySelectorAll('input:not([type=hidden]), select, button, a')]
        .filter(one => !(one.ariaLabel || one.labels?.length || one.textContent.trim())).map(one => one.outerHTML)"""
    for path in [*sorted(paths), "/doors/front", f"/people/{record.person.id}", f"/people/{record.person.id}/erase"]:
        assert page.goto(front.console + path).status in (200, 400), path
        assert page.evaluate(unnamed) == [], path
        for size in (PHONE, DESKTOP):
            page.set_viewport_size(size)
            assert fits_the_width(page), (path, size)
