"""The mosquitto example in configs/, as it is shipped: TLS, logins and the ACL."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import trustme

from mgface_edge.errors import UsageError
from support.broker import Mosquitto
from support.kiosk import grant, open_door, trust
from support.people import put
from support.site import Site
from support.waiting import wait_for

CONFIGS = Path(__file__).parent.parent / "configs"
USERS = ("kiosk-front", "lock-front", "shelly-front", "homeassistant", "kiosk-back")
SHELLY = "shellyplus1-a8032ab12345"


def password(user):
    return f"sécret of {user}"


@pytest.fixture
def secure(needs_mosquitto, tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = ca.issue_cert("127.0.0.1")
    (tmp_path / "certs").mkdir()
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "certs/broker.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "certs/broker.key")
    shutil.copy(CONFIGS / "mosquitto/mgface.acl", tmp_path)
    (tmp_path / "mgface.passwords").write_text("".join(f"{user}:{password(user)}\n" for user in USERS))
    subprocess.run(["mosquitto_passwd", "-U", tmp_path / "mgface.passwords"], check=True)
    example = (CONFIGS / "mosquitto/mgface.conf").read_text().replace("/etc/mosquitto", str(tmp_path))
    with Mosquitto(tmp_path, example.replace("listener 8883", "listener {port} 127.0.0.1")) as broker:
        broker.url = broker.url.replace("mqtt:", "mqtts:")
        yield broker


@pytest.fixture
def login(tmp_path):
    def settings(user):
        (tmp_path / user).write_text(password(user) + "\r\n")
        return {"username": user, "password_file": tmp_path / user, "ca_file": tmp_path / "ca.pem"}

    return settings


@pytest.fixture
def join(secure, tmp_path):
    return lambda user: secure.listen(username=user, password=password(user), ca_file=tmp_path / "ca.pem")


def test_the_door_the_lock_and_home_assistant_all_work_under_the_example(secure, login, join, cli, pins):
    home_assistant = join("homeassistant")
    env = {f"MGFACE_MQTT__{key.upper()}": value for key, value in login("lock-front").items()}
    env |= trust(cli)
    lock = cli.start("lock", "--config", CONFIGS / "lock.toml", "--broker", secure.url, env=env)
    with open_door(secure.url, mqtt=login("kiosk-front")) as door:
        home_assistant.wait_latest("front/status", "online")
        home_assistant.wait("lock/challenge", len(home_assistant.on("lock/challenge")) + 1)
        assert door.announce(grant())
        door.report_health({})
        wait_for(lambda: 1 in pins.levels(17))
        for leaf in ("decision", "health", "config", "contact", "alarm/held_open", "lock/status"):
            home_assistant.wait(leaf)
    assert lock.stop() == 0
    assert "sécret" not in lock.output


def test_a_second_door_follows_the_roster_under_the_example(secure, login, tmp_path):
    with closing(Site(tmp_path, secure)) as site:
        (record,) = put(site.owner.home, "Made-up Person")
        token = site.invite("back")
        site.owner.sections = {"mqtt": login("kiosk-front")}
        site.owner.start()
        back = site.add("back", token, mqtt=login("kiosk-back"))
        site.wait_settled()
        assert back.admits(record.person) == "granted"


def test_only_the_daemon_may_publish_an_unlock(secure, login, join):
    clients = {user: join(user) for user in USERS[1:]}
    for client in clients.values():
        for topic in ("mgface/front/unlock", f"{SHELLY}/rpc"):
            client.publish(topic, "forged")
    with open_door(secure.url, mqtt=login("kiosk-front"), lock={"preset": "shelly-gen2", "topic": SHELLY}) as door:
        assert door.announce(grant(id="earned"))
    assert [unlock.text.count("earned") for unlock in clients["lock-front"].settle().on("unlock")] == [1]
    assert [call.text.count("Switch.Set") for call in clients["shelly-front"].settle().on("rpc")] == [1]


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        ("wrong password", "refused the login"),
        ("no login", "refused the login"),
        ("unknown CA", "can't be trusted"),
        ("another host name", "can't be trusted"),
        ("no TLS", "mqtts://"),
    ],
)
def test_a_connection_that_fails_says_why_and_shows_no_secret(secure, login, caplog, mistake, told):
    good = login("kiosk-front")
    url, mqtt = {
        "wrong password": (secure.url, good | {"username": "lock-front"}),
        "no login": (secure.url, {"ca_file": good["ca_file"]}),
        "unknown CA": (secure.url, good | {"ca_file": None}),
        "another host name": (secure.url.replace("127.0.0.1", "localhost"), good),
        "no TLS": (secure.url.replace("mqtts", "mqtt"), {}),
    }[mistake]
    with open_door(url, mqtt=mqtt, connected=False) as door:
        [complaint] = wait_for(lambda: caplog.messages)
        assert not door.announce(grant())
    assert told in complaint
    assert "sécret" not in caplog.text


def test_a_client_certificate_is_a_login(needs_mosquitto, tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("127.0.0.1", "kiosk"):
        ca.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    listener = "listener {port} 127.0.0.1\nrequire_certificate true\nallow_anonymous true\n"
    files = f"cafile {tmp_path}/ca.pem\ncertfile {tmp_path}/127.0.0.1.pem\nkeyfile {tmp_path}/127.0.0.1.pem\n"
    mqtt = {"ca_file": tmp_path / "ca.pem", "cert_file": tmp_path / "kiosk.pem"}
    with (
        Mosquitto(tmp_path, listener + files) as broker,
        open_door(f"mqtts://127.0.0.1:{broker.port}", mqtt=mqtt) as door,
    ):
        assert door.announce(grant())


@pytest.mark.parametrize("key", ["password_file", "ca_file", "cert_file"])
@pytest.mark.parametrize("exists", [False, True])
def test_a_missing_or_empty_file_is_named(broker, tmp_path, key, exists):
    if exists:
        (tmp_path / "file").touch()
    mqtt = {"username": "kiosk", key: tmp_path / "file"}
    with pytest.raises(UsageError, match=f"mqtt.{key}"), open_door(broker.url.replace("mqtt", "mqtts"), mqtt=mqtt):
        pass


def test_a_password_in_the_address_is_refused_and_not_repeated(cli):
    result = cli("lock", "--broker", "mqtt://kiosk:hunter2@127.0.0.1:1", expect=2)
    assert "password_file" in result.stderr
    assert "hunter2" not in result.stderr
