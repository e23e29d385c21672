"""A site from the console of an owner with no camera. Its back door is a real daemon with an OSDP reader."""

import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect

from mgface_edge.admin import door
from support.command import Cli
from support.osdp_devices import FarReader
from support.pages import ADMIN, ConsoleRig, follow, is_listening, notice, press, set_admin
from support.people import put
from support.waiting import wait_for


@pytest.fixture
def reader(tmp_path):
    with FarReader(tmp_path) as connected:
        yield connected


@pytest.fixture
def back(site, reader, converted_home, portraits, tmp_path):
    token = site.cli.json("doors", "invite", "back", "--broker", site.broker.url)["token"]
    set_admin(site.home, ADMIN)
    site.daemon = site.cli.start("doors", "serve", env={"MGFACE_CONSOLE__PORT": site.console_port})
    shutil.copytree(converted_home, tmp_path / "back/home")
    (tmp_path / "back/home/config.toml").write_text(reader.toml("[[readers]]"))
    with closing(Cli(tmp_path / "back/home")) as cli:
        cli("doors", "join", token)
        joined = ConsoleRig(cli, site.broker, portraits, tmp_path / "back")
        joined.start()
        wait_for(lambda: is_listening(site.console_port) and not joined.faults(), "the site")
        yield joined


def test_another_door_is_answered_opened_locked_down_and_missed(site, back, reader, page):
    (record,) = put(site.home, "New starter")
    site.sign_in(page)
    card = page.locator(".doors li")
    expect(card).to_contain_text(["Working"])
    follow(page, "People")
    site.heard.publish("mgface/back/bell", "{}")
    follow(page, "See who it is")
    expect(page.locator("img.look")).to_be_visible()
    press(page, "Unlock back")
    expect(notice(page)).to_contain_text("The unlock was sent to back")
    assert len([one for one in site.heard.settle().messages if one.topic == "mgface/back/unlock"]) == 1

    reader.show("12:34567")
    expect(page.locator("#decisions")).to_contain_text("Unknown badge")
    page.goto(f"{site.console}/people/{record.person.id}")
    press(page, "Give 12:34567")
    expect(page.locator("#badges b")).to_have_text("12:34567")

    door.set_mode(back.admin, "lockdown")
    expect(page.locator("#banners")).to_contain_text("in lockdown")
    page.reload()
    expect(page.locator("#access")).to_contain_text("Can't get in now: the door is in lockdown")
    door.set_mode(back.admin, "normal")

    follow(page, "Doors")
    press(page, "Lock down all")
    expect(page.get_by_text("Nobody is let in until")).to_be_visible()
    assert door.status(back.admin)["mode"] == "lockdown"
    press(page, "End lockdown")
    expect(card).to_contain_text("Working")

    back.daemon.kill()
    expect(card).to_contain_text("Offline")
    press(page, "Lock down all")
    expect(notice(page)).to_contain_text("Not confirmed by back")
    expect(page.get_by_text("People may still get in at back")).to_be_visible()
    page.goto(f"{site.console}/people/{record.person.id}")
    press(page, "Suspend")
    expect(notice(page)).to_contain_text("Not confirmed by back")
    follow(page, "Health")
    expect(page.locator("#health .banner")).to_contain_text(["back: "])
    assert "Traceback" not in site.daemon.output
