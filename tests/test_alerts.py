"""When alerts are raised and cleared, and how they are delivered."""

import os
import shutil
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import pytest
from standardwebhooks import Webhook

from mgface_edge.integrations.alerts.outbox import AlertOutbox
from mgface_edge.integrations.alerts.receivers import WebhookReceiver
from mgface_edge.integrations.alerts.settings import WebhookSettings
from mgface_edge.integrations.alerts.tracker import OFFLINE, AlertTracker, Condition, conditions_of
from mgface_edge.tasks import running
from support.cameras import PiScene
from support.command import Cli
from support.receivers import http_receiver
from support.waiting import wait_for

FORCED, DISK = Condition("back", "alarm", "forced_open"), Condition("back", "fault", "disk_low")
BACK_OFFLINE = Condition("back", "fault", OFFLINE)


def notices(*steps):
    tracker = AlertTracker(30, {})
    return [(at, one.type, one.code) for at, present in steps for one in tracker.update(present, at)]


def test_an_alarm_goes_at_once_and_a_fault_must_last():
    assert notices((0, {FORCED, DISK}), (1, {DISK}), (29, {DISK}), (30, {DISK}), (31, {DISK})) == [
        (0, "alert.raised", "forced_open"),
        (30, "alert.raised", "disk_low"),
        (31, "alert.cleared", "forced_open"),
    ]


def test_a_flapping_state_makes_no_flood():
    flapping = [(at, {FORCED, DISK} if at % 20 else set()) for at in range(10, 1000, 10)]
    assert notices(*flapping) == [(10, "alert.raised", "forced_open")]


def test_an_alarm_does_not_clear_because_its_door_went_silent():
    assert notices((0, {FORCED}), (1, {BACK_OFFLINE}), (100, {BACK_OFFLINE}), (101, {FORCED}), (200, {FORCED})) == [
        (0, "alert.raised", "forced_open"),
        (100, "alert.raised", OFFLINE),
        (200, "alert.cleared", OFFLINE),
    ]


def test_a_misread_card_wakes_nobody():
    assert conditions_of("back", ["forced_open"], ["reader_noise", "disk_low"]) == {FORCED, DISK}


@contextmanager
def delivering(home, *servers):
    webhooks = [
        WebhookReceiver(1, WebhookSettings(url=f"http://{server.address}/in?a=b", secret_file=home / "secret"))
        for server in servers
    ]
    verify, outbox = Webhook(webhooks[0].secret()).verify, AlertOutbox(home, webhooks, 0)
    with ExitStack() as stack:
        for webhook in webhooks:
            stack.enter_context(running(webhook.name, partial(outbox.deliver, webhook), outbox.wake))
        yield outbox, verify


def test_a_webhook_is_signed_and_retried_in_order_across_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr("mgface_edge.integrations.alerts.outbox.FIRST_RETRY_SECONDS", 0.05)
    with http_receiver() as server:
        server.status = 503
        with delivering(tmp_path, server) as (outbox, _):
            outbox.update({FORCED})
            wait_for(lambda: len(server.posts) > 1 and "503" in str(outbox.problems))
        server.status = 200
        with delivering(tmp_path, server) as (outbox, verify):
            outbox.update({FORCED})
            outbox.update(set())
            wait_for(lambda: server.posts[-1].json["type"] == "alert.cleared")
    taken = [verify(post.body, post.headers) for post in server.posts if post.status == 200]
    assert [(one["type"], one["data"]["code"]) for one in taken] == [
        ("alert.raised", "forced_open"),
        ("alert.cleared", "forced_open"),
    ]
    assert len({post.headers["webhook-id"] for post in server.posts}) == 2
    assert (server.posts[0].path, outbox.problems) == ("/in?a=b", {})


def test_a_receiver_that_hangs_delays_no_other(tmp_path):
    with http_receiver() as hanging, http_receiver() as live, delivering(tmp_path, hanging, live) as (outbox, _):
        hanging.may_answer.clear()
        outbox.update({FORCED})
        outbox.update({FORCED, DISK})
        wait_for(lambda: len(live.posts) == 2 and hanging.posts)
        assert len(hanging.posts) == 1
        hanging.may_answer.set()


def test_the_test_command_reaches_webhooks_and_apprise(cli):
    with http_receiver() as hook, http_receiver() as chat:
        config = f'[alerts]\napprise_file = "urls"\n[[webhooks]]\nurl = "http://{hook.address}"\nsecret_file = "secret"'
        (cli.home / "config.toml").write_text(config)
        (cli.home / "urls").write_text(f"\ufeff# chat\r\njson://user:hunter2@{chat.address}/\r\nnonsense://hunter2\r\n")
        secret = cli("alerts", "secrets").stdout.split()[-1]
        chat.status = 200
        output = cli("alerts", "test", expect=1).stdout
    assert Webhook(secret).verify(hook.posts[0].body, hook.posts[0].headers)["type"] == "alert.test"
    assert chat.posts[0].json["title"] == "Alert at front: test"
    assert output.count("It took the test") == 2
    assert "Apprise does not understand its URL" in output
    assert "hunter2" not in output


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/", "http://", "http://a:b@127.0.0.1/", "http://127.0.0.1/a b\n"])
def test_a_bad_webhook_address_is_refused(url):
    with pytest.raises(ValueError, match="write"):
        WebhookSettings(url=url, secret_file="secret")


def test_an_owner_without_a_camera_alerts_for_another_door(cli, converted_home, broker, listener, pins, tmp_path):
    shutil.copytree(converted_home / "models", tmp_path / "back/home/models")
    with http_receiver() as hook, closing(Cli(tmp_path / "back/home")) as back:

        def heard():
            return [(post.json["type"], post.json["data"]["door"], post.json["data"]["code"]) for post in hook.posts]

        config = f'[alerts]\ndelay_seconds = 2\n[[webhooks]]\nurl = "http://{hook.address}"\nsecret_file = "secret"'
        (cli.home / "config.toml").write_text(config)
        (cli.home / "secret").write_text("whsec_" + "A" * 32)
        back("doors", "join", cli.json("doors", "invite", "back", "--broker", broker.url)["token"])
        cli.start("doors", "serve")
        camera = PiScene(tmp_path)
        paths = os.pathsep.join([camera.env["PYTHONPATH"], pins.env["PYTHONPATH"]])
        pins.ground(22)
        door = back.start("run", env=camera.env | pins.env | {"PYTHONPATH": paths, "MGFACE_DOORWAY__CONTACT_PIN": 22})
        listener.wait_latest("back/contact", "closed")
        pins.release(22)
        wait_for(lambda: ("alert.raised", "back", "forced_open") in heard(), "the alarm")
        pins.ground(22)
        wait_for(lambda: ("alert.cleared", "back", "forced_open") in heard(), "the all-clear")
        door.stop()
        wait_for(lambda: heard()[-1] == ("alert.raised", "back", OFFLINE), "the offline door")
