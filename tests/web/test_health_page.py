"""Health, alerts and tokens in the console: in Chromium, on a real daemon with anti-spoofing on."""

import httpx
import pytest
from playwright.sync_api import expect

from mgface_edge.admin import alerts, backup
from mgface_edge.faults import Fault
from mgface_edge.web.console import words
from mgface_edge.web.console.health import figures
from support.pages import PASSWORD, follow, notice, press
from support.people import put
from support.receivers import http_receiver
from support.scenes import room


@pytest.mark.usefixtures("shared")  # for the anti-spoofing models
def test_a_moved_camera_is_confirmed_an_alert_tested_a_token_made_and_the_backup_shown(site, page, tmp_path):
    put(site.home, "Someone")
    (tmp_path / "stick").mkdir()
    with http_receiver() as hook:
        (site.home / "config.toml").write_text(f'[[webhooks]]\nurl = "http://{hook.address}"\nsecret_file = "secret"')
        alerts.webhook_secrets(site.admin)
        backup.start_nightly_backups(site.admin, tmp_path / "stick", PASSWORD, keep=2)
        site.camera.show(room(0))
        site.start(admin=True, liveness__enabled=True)
        site.sign_in(page)
        follow(page, "Settings")
        press(page, "Send a test")
        expect(notice(page)).to_contain_text("A test was sent")
        assert "alert.test" in [post.json["type"] for post in hook.posts]
        hook.status = 500
        press(page, "Send a test")
        expect(notice(page)).to_contain_text("Webhook 1")

    page.get_by_text("New token").click()
    page.get_by_label("What it is for").fill("hr")
    press(page, "Make the token")
    bearer = {"Authorization": f"Bearer {page.locator('.secret').inner_text()}"}
    with httpx.Client(base_url=site.console, headers=bearer, trust_env=False, timeout=60) as api:
        assert api.get("/api/v1/people").status_code == 200
        press(page, "Remove hr")
        expect(notice(page)).to_contain_text("no longer works")
        assert api.get("/api/v1/people").status_code == 401

    follow(page, "Health")
    expect(page.get_by_text("The newest was made on")).to_be_visible()
    site.daemon.wait_output("Learned the doorway")
    site.camera.show(room(1))
    follow(page, "Check its view")
    expect(page.locator("img.look")).to_be_visible()
    press(page, "This view is right")
    expect(notice(page)).to_contain_text("learns its new view")
    assert Fault.CAMERA_MOVED not in site.faults()


def test_a_fault_takes_the_place_of_an_older_figure_and_is_said_in_plain_words():
    def camera(**health):
        return next(value for label, value, *_ in figures(health) if label == "Camera")

    assert camera(frames_per_second=15.0, faults=[]) == "15.0"
    assert camera(frames_per_second=15.0, faults=["camera_silent"]) == "No picture"
    assert camera(frames_per_second=0.0, faults=[]) == "Working"
    said = " ".join(f"{words.effect(fault)} {words.first_aid(fault)}" for fault in Fault)
    assert not any(word in said for word in ("daemon", "broker", "journal", "`"))
