"""The HTTP API of a real daemon that has tokens and no console account."""

import base64
import json
import shutil
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from mgface_edge.admin.context import Actor, Admin
from mgface_edge.admin.door import StaysLocked
from mgface_edge.audit.entries import Query, find
from mgface_edge.readers.qr import read_passes
from mgface_edge.web.api.idempotency import OpeningRequest, once
from support.broker import Mosquitto
from support.cameras import EMPTY
from support.command import Cli
from support.pages import Site, is_listening
from support.passes import held_up
from support.receivers import http_receiver
from support.waiting import PATIENCE_SECONDS, wait_for

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


@pytest.fixture(scope="module")
def site(needs_mosquitto, converted_home, portraits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    shutil.copytree(converted_home, folder / "home")
    with Mosquitto(folder) as broker, closing(Cli(folder / "home")) as cli, http_receiver() as receiver:
        (cli.home / "secret").write_text(SECRET)
        config = f'[alerts]\ndelay_seconds = 0\n[[webhooks]]\nurl = "http://{receiver.address}"\nsecret_file = "secret"'
        (cli.home / "config.toml").write_text(config)
        running = Site(cli, broker, portraits, folder)
        running.start()
        assert not is_listening(running.console_port)
        running.receiver, running.token = receiver, cli.json("tokens", "add", "hr", "--role", "admin")["token"]
        assert is_listening(running.console_port)
        yield running
        assert "Traceback" not in running.daemon.output


def client(site, token):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=f"{site.console}/api/v1", headers=headers, timeout=PATIENCE_SECONDS, trust_env=False)


@pytest.fixture
def api(site):
    with client(site, site.token) as opened:
        yield opened


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def as_role(site, api, role, **limits):
    return client(site, ok(api.post("/tokens", json={"name": uuid.uuid4().hex, "role": role, **limits}))["token"])


def new_key():
    return {"Idempotency-Key": uuid.uuid4().hex}


def test_every_route_needs_a_token_and_a_viewer_changes_nothing(site, api):
    paths = ok(api.get("/openapi.json"))["paths"]
    routes = [(method, site.console + path) for path, methods in paths.items() for method in methods]
    for token in (None, site.token[:-1]):
        with client(site, token) as stranger:
            assert {stranger.request(method, url).status_code for method, url in routes} == {401}
    who = ok(api.post("/people", json={"name": "Vera Viewed", "badges": ["9:87654"]}))["id"]
    with as_role(site, api, "viewer") as viewer:
        assert ok(viewer.get(f"/people/{who}"))["badges"] == ["****"]
        for path in (f"/people/{who}/export", "/doors/front/picture", "/unknown-badges", "/tokens", "/log.csv"):
            assert viewer.get(path).status_code == 403, path
        assert {viewer.request(method, url).status_code for method, url in routes if method != "get"} == {403}
    assert not [file for file in site.home.iterdir() if file.is_file() and site.token.encode() in file.read_bytes()]


def test_the_consoles_guards_hold(api):
    body = {"name": "Never Added"}
    assert api.post("/people", json=body, headers={"Origin": "http://other.invalid"}).status_code == 403
    assert api.post("/people", json=body, headers={"Host": "other.invalid"}).status_code == 400
    assert api.post("/people", json={"name": "x" * 20_000}).status_code == 413
    assert api.post("/people", content=iter([b"{}"])).status_code == 411
    assert api.post("/people", json=body | {"suspend": True}).status_code == 422
    assert api.post("/people", json=body | {"groups": ["cleaners, pharmacy"]}).status_code == 422
    refused = api.put("/people/nobody/pin", json={"pin": "4711x"})
    assert (refused.status_code, "4711" in refused.text, "4 to 12 digits" in refused.text) == (422, False, True)
    assert api.get("/people/nobody").status_code == 404
    assert api.get("/people", params={"search": "never"}).json()["total"] == 0


def test_people_are_paged_edited_and_suspended(site, api):
    ids = [ok(api.post("/people", json={"name": f"Zoë {n}", "staff_id": f"z{n}"}))["id"] for n in range(3)]
    first = ok(api.get("/people", params={"search": "zoe", "limit": 2}))
    rest = ok(api.get("/people", params={"search": "zoe", "offset": first["next_offset"]}))
    assert ([one["id"] for one in first["people"] + rest["people"]], rest["next_offset"]) == (ids, None)

    changed = ok(api.patch("/people/z0", json={"groups": ["night"], "valid_until": "2099-01-04 17:30"}))
    assert (changed["name"], changed["groups"], changed["valid_until"]) == ("Zoë 0", ["night"], "2099-01-04T17:30:00")
    assert ok(api.patch("/people/z0", json={"valid_until": None}))["valid_until"] is None
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    suspended = api.patch(f"/people/{ids[0]}", content='{"suspended": true}', headers=as_curl_sends_it)
    assert (suspended.status_code, suspended.json()["unconfirmed_doors"]) == (200, [])
    assert "suspended" in ok(api.get("/people/z0/access"))["reasons"]
    assert api.patch("/people/z0", json={"suspended": False, "staff_id": "z1"}).status_code == 400
    assert api.patch("/people/z1", json={"suspended": True, "staff_id": "z2"}).status_code == 400
    assert [ok(api.get(f"/people/{one}"))["suspended"] for one in ids] == [True, True, False]
    entries = find(site.home, Query(person_ids=(ids[0],), reasons=("person_suspended",)))
    assert [entry.actor for entry in entries] == ["hr (API)"]


def test_a_repeated_request_never_unlocks_twice(site, api):
    before, key = len(site.unlocks()), new_key()
    assert api.post("/doors/front/unlock").status_code == 422
    with ThreadPoolExecutor(4) as pool:
        statuses = set(pool.map(lambda _: api.post("/doors/front/unlock", headers=key).status_code, range(4)))
    assert statuses - {409} == {200}
    assert ok(api.post("/doors/front/unlock", headers=key)) == {"unlock": "sent", "repeated": True}
    assert api.post("/doors/front/hold-open", headers=key, json={"minutes": 1}).status_code == 409

    ok(api.put("/mode", json={"mode": "lockdown"}))
    assert api.post("/doors/front/unlock", headers=(refused := new_key())).status_code == 409
    ok(api.put("/mode", json={"mode": "normal"}))
    assert api.post("/doors/front/unlock", headers=refused).status_code == 409
    with as_role(site, api, "reception", doors=["back"]) as reception:
        assert reception.post("/doors/front/unlock", headers=new_key()).status_code == 403
    assert len(site.unlocks()) == before + 1


def test_a_crash_a_long_wait_and_a_damaged_file_open_nothing(empty_home):
    admin, opened = Admin.local(empty_home, actor=Actor("hr")), []
    with pytest.raises(ZeroDivisionError):
        once(admin, OpeningRequest("key", time.monotonic()), "unlock", lambda: 1 / 0)
    with pytest.raises(StaysLocked, match="failed or still runs"):
        once(admin, OpeningRequest("key", time.monotonic()), "unlock", lambda: opened.append(1))
    with pytest.raises(StaysLocked, match="waited too long"):
        once(admin, OpeningRequest("late", time.monotonic() - 4), "unlock", lambda: opened.append(1))
    (empty_home / "api-requests.db").write_bytes(b"damaged" * 1000)
    with pytest.raises(StaysLocked, match="delete it"):
        once(admin, OpeningRequest("another", time.monotonic()), "unlock", lambda: opened.append(1))
    assert opened == []


def events_of(response):
    return (json.loads(line.removeprefix("data: ")) for line in response.iter_lines() if line.startswith("data: "))


def test_a_visitor_shows_in_the_stream_and_the_metrics(site, api):
    with as_role(site, api, "reception") as desk, desk.stream("GET", "/events") as stream:
        made = ok(desk.post("/visitors", json={"name": "Ivo Guest", "doors": ["front"], "valid_until": "2099-01-01"}))
        assert read_passes(cv2.imdecode(np.frombuffer(base64.b64decode(made["png"]), np.uint8), 1)) == {made["code"]}
        site.camera.show(held_up(made["code"], EMPTY, np.random.default_rng(0)))
        events = events_of(stream)
        entry = next(event for event in events if event["kind"] == "decision")
        site.show()
        assert (entry["reason"], entry["name"]) == ("granted", "Ivo Guest")
        for token in ok(api.get("/tokens")):
            token["name"] == "hr" or ok(api.delete(f"/tokens/{token['name']}"))
        list(events)  # it ends with its token
        assert desk.get("/people").status_code == 401
    with api.stream("GET", "/events", headers={"Last-Event-ID": str(entry["number"] - 1)}) as resumed:
        assert next(events_of(resumed)) == entry
    assert ok(api.get("/log", params={"kind": "decision", "person": "ivo"}))["rows"] == [entry]

    text = api.get(f"{site.console}/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["mgface_decisions_total", "granted"] == values["mgface_door_online", "front"] == 1
    assert all(sample.name.startswith("mgface_") for sample in samples)
    assert "Ivo" not in text and made["person_id"] not in text


def test_rules_are_previewed_and_saved(api):
    who = ok(api.post("/people", json={"name": "Cleo", "groups": ["cleaners"], "badges": ["7:1"]}))["id"]
    book = ok(api.get("/rules"))
    limit = {"groups": ["cleaners"], "hours": "18:00-22:00"}
    change = {"rules": book["rules"] | {"limit": [limit], "holidays": ["2099-12-25"]}, "version": book["version"]}
    assert ok(api.post("/rules/preview", json=change))["changes"] == [{"doors": ["front"], "gains": [], "loses": [who]}]
    ok(api.put("/rules", json=change))
    assert api.put("/rules", json=change).status_code == 400
    assert ok(api.get(f"/people/{who}/access", params={"at": "2099-01-05 09:00"}))["reasons"] == ["outside_schedule"]
    ok(api.put("/rules", json={"rules": ok(api.get("/rules"))["rules"]}))
    ok(api.put("/rules", json={"rules": {}}))


def test_faces_come_by_upload_and_by_import(api, portraits):
    grace, eileen = (file.read_bytes() for file in portraits.values())
    who = ok(api.post("/people", json={"name": "Grace"}))["id"]
    assert api.post(f"/people/{who}/photos", content=b"no picture").status_code == 400
    ok(api.post(f"/people/{who}/photos", content=grace))
    assert len(ok(api.get(f"/people/{who}"))["looks"]) == 1
    wait_for(lambda: who in json.dumps(ok(api.post("/shortlist", content=grace))), "the door to follow the gallery")

    job = f"/imports/{ok(api.post('/imports'))['id']}"
    for offset in (0, 100_000):
        piece = eileen[offset:] if offset else eileen[:100_000]
        ok(api.put(f"{job}/files", params={"name": "Eileen.png", "offset": offset}, content=piece))
    assert ok(api.post(f"{job}/preview", json={}))["problem"] is None
    ok(api.post(f"{job}/confirm"))
    wait_for(lambda: ok(api.get(job))["state"] == "done", "the import")
    assert len(ok(api.get("/people/Eileen"))["looks"]) == 1


def test_a_fault_and_its_end_reach_the_webhook(site, api):
    def heard():
        alerts = (Webhook(SECRET).verify(post.body, post.headers) for post in site.receiver.posts)
        return [alert["type"] for alert in alerts if alert["data"]["code"] == "camera_silent"]

    site.camera.fail("unplugged")
    wait_for(heard, "the alert")
    assert "camera_silent" in [alert["code"] for alert in ok(api.get("/alerts"))]
    site.camera.fail("")
    wait_for(lambda: heard()[-2:] == ["alert.raised", "alert.cleared"], "the all-clear")


def test_a_receiver_that_the_daemon_does_not_know_yet_fails_its_test(site):
    site.cli("alerts", "test")
    changed = json.dumps([{"url": f"http://{site.receiver.address}/new", "secret_file": str(site.home / "secret")}])
    assert "restarted" in site.cli("alerts", "test", expect=1, env={"MGFACE_WEBHOOKS": changed}).stdout


def test_the_api_keeps_to_its_own_schema(site, api, tmp_path):
    """Last, since it leaves the site in any state. SCHEMA_EXAMPLES=50 makes it thorough."""
    who = ok(api.post("/people", json={"name": "Fuzzed"}))["id"]
    known = f'"path.id" = "{who}"\n"path.door" = "front"\n"path.import_id" = "{ok(api.post("/imports"))["id"]}"'
    refusals = '[checks.negative_data_rejection]\nexpected-statuses = ["4xx"]'  # its own list lacks 413
    (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{known}\n{refusals}")
    left_out = "stream_events|capture_photos|remove_token|erase_person|discard_import"  # they wait, or end the run
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("st"), "run", f"{site.console}/api/v1/openapi.json"]
    command += ["--header", f"Authorization: Bearer {site.token}", "--checks", f"{checks},negative_data_rejection"]
    command += ["--exclude-operation-id-regex", left_out, "--seed", "1"]
    depth = site.cli.env.get("SCHEMA_EXAMPLES")
    command += ["--max-examples", depth] if depth else ["--max-examples", "2", "--phases", "examples,fuzzing"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env={"NO_PROXY": "127.0.0.1"})
    assert result.returncode == 0, result.stdout + result.stderr
    print(result.stdout[-600:])
