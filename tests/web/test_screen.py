"""The screen at the door: which message it chooses, and the page itself in Chromium."""

import json
import re
import signal
import socket
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from mgface_edge.face.authenticator import NearestFace
from mgface_edge.people.enrolment.prompts import HINTS, PROMPTS
from mgface_edge.reasons import Reason
from mgface_edge.web.kiosk_state import FrameSnapshot, Result
from mgface_edge.web.messages import STYLES, Situation, choose
from mgface_edge.web.rendering import render
from mgface_edge.web.settings import ScreenTexts
from support.pages import MARKUP, is_listening
from support.people import EILEEN, GRACE
from support.waiting import wait_for

NOW = 100.0
FACE, MASKED = NearestFace("a"), NearestFace("a", masked=True)
OPENED = Result(NOW - 1, "granted", "sent", "Grace", "a")
LONG_AGO = NOW - 60


def says(face=None, reason=None, **state):
    if reason:
        state["theirs"] = Result(NOW, reason, approach_id="a")
    elif face and (latest := state.get("latest")) and latest.approach_id == face.approach_id:
        state["theirs"] = latest
    return choose(Situation(FrameSnapshot(NOW, None, face), **state), NOW)


@pytest.mark.parametrize(
    ("message", "face", "state"),
    [
        ("idle", None, {}),
        ("press_button", None, {"starts_with": "button"}),
        ("show_badge", None, {"starts_with": "badge"}),
        ("checking", FACE, {}),
        ("come_closer", NearestFace(flaw=Reason.TOO_SMALL), {}),
        ("look_here", replace(FACE, refusal=Reason.UNKNOWN), {}),
        ("not_recognised", replace(FACE, refusal=Reason.UNKNOWN, answer_is_due=True), {}),
        ("lower_mask", replace(MASKED, refusal=Reason.UNKNOWN), {}),
        ("not_recognised", MASKED, {"reason": Reason.UNKNOWN, "needs_mask": True}),
        ("not_recognised", FACE, {"reason": Reason.UNKNOWN}),
        ("checking", FACE, {"reason": Reason.MASK_FORBIDDEN}),
        ("put_on_mask", FACE, {"asked": "put_on_mask"}),
        ("not_allowed", FACE, {"reason": Reason.SUSPENDED}),
        ("try_again", FACE, {"reason": Reason.LOCKDOWN}),
        ("welcome", FACE, {"latest": OPENED}),
        ("welcome", None, {"latest": OPENED}),
        ("checking", NearestFace("b"), {"latest": OPENED}),
        ("come_again", FACE, {"latest": replace(OPENED, at=NOW - 3.1)}),
        ("idle", None, {"latest": replace(OPENED, at=NOW - 5.1), "pulse_seconds": 30}),
        ("not_opened", FACE, {"latest": replace(OPENED, unlock="broker_offline")}),
        ("not_opened", FACE, {"latest": replace(OPENED, unlock="bad_signature", at=LONG_AGO)}),
        ("checking", FACE, {"latest": replace(OPENED, unlock="waiting")}),
        ("not_allowed", FACE, {"latest": replace(OPENED, unlock="panel_denied")}),
        ("not_accepted", FACE, {"latest": Result(NOW, Reason.UNKNOWN_BADGE)}),
        ("offline", FACE, {"latest": OPENED, "faults": ["lock_offline"]}),
        ("lockdown", FACE, {"latest": OPENED, "mode": "lockdown"}),
        ("open", FACE, {"reason": Reason.UNKNOWN, "latest": Result(NOW, "granted", "sent", by_admin=True)}),
        ("open", None, {"mode": "hold_open"}),
        ("idle", None, {"faults": ["log_full", "console_port_busy"]}),
    ],
)
def test_the_message_fits_the_moment(message, face, state):
    assert says(face, **state) == message


def test_a_main_loop_that_hangs_is_offline_and_not_welcome():
    assert choose(Situation(FrameSnapshot(NOW - 2.1, None, FACE), OPENED), NOW) == "offline"


@pytest.mark.parametrize("face", [FACE, MASKED])
def test_a_photo_of_a_member_is_told_what_a_stranger_is(face):
    assert says(face, Reason.SPOOF) == says(face, Reason.UNKNOWN)


def test_every_reason_and_prompt_has_a_text_and_an_icon_and_no_refusal_looks_like_a_welcome():
    refusals = {says(FACE, reason) for reason in Reason}
    prompts = {says(enrolment_prompt=prompt) for prompt in (*PROMPTS, *map(str.capitalize, HINTS.values()))}
    assert refusals | prompts <= set(STYLES) == set(ScreenTexts.model_fields)
    assert "go" not in {STYLES[key][0] for key in refusals}
    page = render("screen", language="en", offline={"headline": "", "detail": ""}, run_id="")
    assert {icon for _, icon in STYLES.values()} <= set(re.findall(r'data-icon="([^"]+)"', page))


def fits(page):
    return page.evaluate(
        """[...document.querySelectorAll("h1, p")].map((text) => text.getBoundingClientRect()).every((box) =>
            box.left >= 0 && box.top >= 0 && box.right <= innerWidth && box.bottom <= innerHeight)"""
    )


def test_it_guides_welcomes_and_refuses_in_the_sites_words_and_outlives_the_daemon(site, portraits, page):
    site.cli("enroll", portraits[GRACE], "--name", MARKUP)
    far = "Treten Sie bitte näher an die <b>Türsprechanlagenkamera</b> heran"
    site.start(
        screen=True, screen__show_names=True, screen__texts=json.dumps({"come_closer": far}), door__pulse_seconds=5
    )
    page.goto(site.screen)
    headline = page.locator("h1")
    expect(headline).to_have_text("Look here to enter")
    expect(page.locator("#view")).to_have_css("transform", "matrix(-1, 0, 0, 1, 0, 0)")
    assert page.locator("a, form, input, button, iframe").count() == 0

    site.show(GRACE, height_px=115)
    expect(headline).to_have_text(far)
    assert fits(page) and page.locator(".icon:visible").count() == 1
    page.set_viewport_size({"width": 480, "height": 800})
    wait_for(lambda: fits(page), "the text to fit in portrait")

    site.show(GRACE)
    expect(page.locator("main")).to_have_text(f"Welcome {MARKUP}", use_inner_text=True)
    site.daemon.process.send_signal(signal.SIGSTOP)
    expect(headline).to_have_text("Door offline")
    expect(page.locator("#view")).to_be_hidden()
    site.daemon.kill()

    site.show(EILEEN)
    site.start(screen=True, screen__texts=json.dumps({"offline": "Porte hors service"}))
    expect(headline).to_have_text("Not recognised")
    site.show(GRACE)
    expect(page.locator("main")).to_have_text("Welcome", use_inner_text=True)
    state = httpx.get(f"{site.screen}/state", trust_env=False).json()
    assert set(state) == {"run", "message", "view"} and "Brien" not in str(state["message"])
    site.broker.stop()
    expect(headline).to_have_text("Porte hors service")
    assert site.daemon.stop() == 0 and "Traceback" not in site.daemon.output


def test_the_screen_gives_no_way_into_the_console(site, launch):
    site.start(screen=True, admin=True)
    with httpx.Client(base_url=site.screen, trust_env=False, timeout=60) as client:
        assert [client.get(path).status_code for path in ("/sign-in", "/people", "/static/console.js")] == [404] * 3
        assert client.post("/state").status_code == 405
        assert client.get("/state", headers={"Host": "clinic.example"}).status_code == 400

    unit = (Path(__file__).parents[2] / "systemd/mgface-edge-screen.service").read_text()
    rule = re.search(r'"(--host-resolver-rules=[^"]+)"', unit)[1].replace("${PORT}", str(site.screen_port))
    with launch(rule) as kiosk:
        tab = kiosk.new_page()
        tab.goto(site.console)
        assert tab.title() == "Door"


def test_a_busy_port_is_a_health_fault_and_the_door_still_opens(site, portraits):
    site.cli("enroll", portraits[GRACE])
    with socket.create_server(("127.0.0.1", site.screen_port)):
        site.start(screen=True)
        wait_for(lambda: any("screen_port_busy" in one.json["faults"] for one in site.heard.on("health")), "the fault")
        site.show(GRACE)
        assert site.heard.wait("unlock", 1)
    wait_for(lambda: "screen_port_busy" not in site.faults(), "the port to be taken")
    assert httpx.get(site.screen, trust_env=False, timeout=60).status_code == 200
    assert not is_listening(site.console_port)
