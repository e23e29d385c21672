"""What the console refuses. Every request goes to the test's own daemon."""

import hashlib
import resource
import socket
import ssl
import stat
from contextlib import ExitStack

import httpx
import psutil
import pytest
import trustme

from mgface_edge.admin.accounts import load_account
from mgface_edge.admin.people import suspend_person
from mgface_edge.audit.entries import Entry, Query, append, find
from mgface_edge.errors import UserError
from mgface_edge.web.console.request import own_path
from mgface_edge.web.console.routes import ROUTES
from mgface_edge.web.console.sessions import IDLE_SECONDS, LIFETIME_SECONDS, Sessions, TooManyAttempts
from mgface_edge.web.server import MAX_UPLOAD_BYTES
from support.pages import ADMIN, PASSWORD, is_listening, path_of, set_admin
from support.people import EILEEN, GRACE, home_bytes, names, put
from support.waiting import wait_for


def test_by_default_nothing_listens_and_an_admin_turns_the_console_on_and_off(site):
    site.start()
    assert not is_listening(site.console_port) and not is_listening(site.screen_port)
    assert "12 to 200" in site.cli("console", "add-admin", ADMIN, input="short\n", expect=2).stderr
    assert "can't be an admin's name" in site.cli("console", "add-admin", "../x", input=PASSWORD, expect=2).stderr

    site.cli("console", "add-admin", ADMIN, input=f"{PASSWORD}\n")
    wait_for(lambda: is_listening(site.console_port), "the console")
    client, _ = site.client()
    assert client.get("/people").status_code == 200
    assert site.cli.json("console", "list") == [ADMIN]
    assert stat.S_IMODE(next(site.home.glob("console-admin-*")).stat().st_mode) == 0o600
    assert PASSWORD.encode() not in home_bytes(site.home)

    set_admin(site.home, ADMIN, "another long password")
    assert client.get("/people").headers["location"] == "/sign-in"
    site.cli("console", "remove-admin", ADMIN)
    wait_for(lambda: not is_listening(site.console_port), "the console to close")


def test_nothing_happens_without_a_session_its_token_and_its_own_host(site):
    person = put(site.home, GRACE)[0].person.id
    site.start(admin=True)
    client, csrf = site.client()
    outsider = httpx.Client(base_url=site.console, trust_env=False, timeout=60)
    form = {"mode": "lockdown", "person": person, "ticket": "1"}

    for route in (route for route in ROUTES if route.path != "/sign-in"):
        path, method = path_of(route, person), "POST" if "POST" in route.methods else "GET"
        assert outsider.request(method, path).headers["location"].partition("?")[0] == "/sign-in"
        assert client.request(method, path, headers={"Host": "clinic.example"}).status_code == 400
        if method == "POST":
            assert client.post(path, data=form | {"csrf": "é"}).status_code == 403
            assert client.post(path, data=form | {"csrf": csrf}, headers={"Origin": site.screen}).status_code == 403
    assert [one.reason for one in site.actions()] == ["signed_in"]
    assert site.unlocks() == [] and names(site.home) == [GRACE]

    headers = client.get("/").headers
    assert headers["cache-control"] == "no-store" and "frame-ancestors 'none'" in headers["content-security-policy"]
    too_large = {"photo": ("big.jpg", bytes(MAX_UPLOAD_BYTES + 1))}
    assert "more than 15 MB" in client.post("/shortlist", data={"csrf": csrf}, files=too_large).text
    assert client.post("/shortlist", content=iter([b"csrf="])).status_code == 411
    assert outsider.post("/sign-in", data={"name": "x" * 20_000}).status_code == 413
    for query in ("/log?before=9" + "9" * 30, "/log?person=%00", "/log?until=%ff", "/people?skip=-1", "/people/%27"):
        assert client.get(query).status_code in (200, 400)

    tries = [outsider.post("/sign-in", data={"name": PASSWORD, "password": "wrong"}).status_code for _ in range(6)]
    assert tries == [401] * 5 + [429]
    assert outsider.post("/sign-in", data={"name": ADMIN, "password": PASSWORD}).status_code == 303
    assert PASSWORD.encode() not in home_bytes(site.home)
    assert "console_failed" not in site.faults() and "Traceback" not in site.daemon.output


def test_an_admin_opens_once_a_press_and_never_against_the_rules(site):
    put(site.home, GRACE)
    site.start(admin=True)
    client, csrf = site.client()

    assert [client.post("/unlock", data={"csrf": csrf, "ticket": "1"}).status_code for _ in range(2)] == [303, 400]
    suspend_person(site.admin, GRACE)
    assert "suspended" in client.post("/shortlist/let-in", data={"csrf": csrf, "ticket": "2", "person": GRACE}).text
    client.post("/mode", data={"csrf": csrf, "mode": "lockdown"})
    assert "stays locked" in client.post("/unlock", data={"csrf": csrf, "ticket": "3"}).text
    assert len(site.unlocks()) == 1
    assert [one.details["unlock"] for one in site.actions() if "unlock" in one.details] == [
        *("sent", "suspended", "lockdown")
    ]


@pytest.mark.parametrize("settings", [{}, {"console__keep_refused_seconds": 1}], ids=["by default", "in its time"])
def test_a_refused_face_is_gone(site, portraits, settings):
    site.cli("enroll", portraits[GRACE])
    site.start(admin=True, **settings)
    client, _ = site.client()
    site.show(EILEEN)
    path = f"/shortlist/{site.heard.wait('decision', 1)[0].json['id']}"
    # A face is kept just after its decision is published, so only the next decision shows that this has happened.
    site.show(GRACE)
    site.heard.wait("decision", 2)
    if settings:
        wait_for(lambda: client.get(path).status_code == 400, "the face to be dropped")
    assert "no longer kept" in client.get(path).text
    assert "data:image" not in client.get("/shortlist").text


def test_off_loopback_it_needs_tls_and_answers_to_its_certificates_names(site, tmp_path):
    refusal = site.cli("run", env={"MGFACE_CONSOLE__ADDRESS": "0.0.0.0"}, expect=2).stderr
    assert "cert_file" in refusal

    authority, pem = trustme.CA(), tmp_path / "console.pem"
    set_admin(site.home, ADMIN, PASSWORD)
    site.start(console__cert_file=pem, console__key_file=pem)
    wait_for(lambda: "console_failed" in site.faults(), "the missing certificate to be a fault")
    authority.issue_cert("door.clinic.test", "127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    wait_for(lambda: is_listening(site.console_port), "the console")
    authority.configure_trust(trust := ssl.create_default_context())
    client, _ = site.client(base_url=site.console.replace("http", "https"), verify=trust)

    (cookie,) = client.cookies.jar
    assert cookie.secure and cookie.has_nonstandard_attr("HttpOnly")
    assert client.get("/sign-in", headers={"Host": "door.clinic.test"}).status_code == 200
    assert client.get("/sign-in", headers={"Host": "other.clinic.test"}).status_code == 400


def test_neither_a_failing_page_nor_idle_connections_stop_the_door(site, portraits):
    site.cli("enroll", portraits[GRACE])
    site.start(admin=True)
    append(site.home, [Entry("alarm", "damaged", details=["not a table"])])
    failed = site.client()[0].get("/log")
    assert failed.status_code == 500 and "Traceback" not in failed.text
    wait_for(lambda: "console_failed" in site.faults(), "the fault")

    resource.prlimit(site.daemon.process.pid, resource.RLIMIT_NOFILE, (400, 400))
    with ExitStack() as stack:
        for _ in range(500):
            stack.enter_context(socket.create_connection(("127.0.0.1", site.console_port)))
        assert site.client()[0].get("/people").status_code == 200
        site.show(GRACE)
        assert site.heard.wait("unlock", 1)


def test_a_worker_that_dies_costs_one_request_and_none_outlives_the_daemon(site, portraits):
    site.start(admin=True)
    client, csrf = site.client()

    def ask():
        return client.post(
            "/shortlist", data={"csrf": csrf}, files={"photo": ("a", portraits[GRACE].read_bytes())}
        ).text

    assert "Nobody is enrolled" in ask()
    daemon = psutil.Process(site.daemon.process.pid)

    def worker():
        (found,) = (child for child in daemon.children() if "spawn_main" in " ".join(child.cmdline()))
        return found

    worker().kill()
    assert "broke off" in ask() and "Nobody is enrolled" in ask()
    last = worker()
    site.daemon.kill()
    wait_for(lambda: not last.is_running() or last.status() == psutil.STATUS_ZOMBIE, "the worker to end")


def test_sessions_and_lockouts_end_in_time(empty_home):
    now = 0.0
    set_admin(empty_home, ADMIN, PASSWORD)
    sessions = Sessions(empty_home, lambda: now)
    for _ in range(5):
        with pytest.raises(UserError, match="wrong"):
            sessions.sign_in(ADMIN, "guess", "a")
    with pytest.raises(TooManyAttempts, match="5 min"):
        sessions.sign_in(ADMIN, PASSWORD, "a")
    watching = sessions.sign_in(ADMIN, PASSWORD, "b")
    now = 301
    working = sessions.sign_in(ADMIN, PASSWORD, "a")
    assert len(list(find(empty_home, Query(reasons=("sign_in_failed",))))) == 5

    while (now := now + IDLE_SECONDS / 2) < LIFETIME_SECONDS:
        assert sessions.find(working.token, active=True)
        assert bool(sessions.find(watching.token, active=False)) == (now < IDLE_SECONDS)
    assert sessions.find(working.token, active=True) is None


def test_a_released_admin_stays_an_admin_and_their_hash_is_replaced_at_sign_in(empty_home):
    salt = bytes(range(16))
    released = salt + hashlib.scrypt(PASSWORD.encode(), salt=salt, n=2**13, r=8, p=10)
    (empty_home / f"console-admin-{ADMIN}").write_bytes(released)
    sessions = Sessions(empty_home)
    with pytest.raises(UserError, match="wrong"):
        sessions.sign_in(ADMIN, "guess", "a")
    first, second = (sessions.sign_in(ADMIN, PASSWORD, "a") for _ in range(2))
    assert sessions.find(first.token, active=True) and sessions.find(second.token, active=True)
    account = load_account(empty_home, ADMIN)
    assert account.role == "admin" and account.password_hash.startswith("$argon2id$")


def test_one_users_wrong_passwords_leave_a_colleague_at_their_address_alone(empty_home):
    for name in (ADMIN, "sam"):
        set_admin(empty_home, name)
    sessions = Sessions(empty_home)
    for _ in range(200):
        with pytest.raises(UserError):
            sessions.sign_in("Sam", "guess", "office")
    with pytest.raises(TooManyAttempts):
        sessions.sign_in("sam", PASSWORD, "office")
    assert sessions.sign_in(ADMIN, PASSWORD, "office").account.name == ADMIN


@pytest.mark.parametrize("asked", ["//other.test/", "https://other.test/", "/\\other.test", "/\t/other.test", ""])
def test_signing_in_leads_only_to_the_consoles_own_pages(asked):
    assert (own_path(asked), own_path("/people?group=a")) == ("/", "/people?group=a")
