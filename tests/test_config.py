"""The config's layers, and what a mistake in any of them is told."""

from datetime import date

import pytest

from mgface_edge.config import MAX_FILE_BYTES, Config, load_config
from mgface_edge.errors import UsageError


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "site.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def test_with_no_file_the_defaults_are_safe():
    config = load_config()
    assert config == Config()
    assert config.liveness.enabled
    assert config.matching.one_stranger_in == 1000


@pytest.mark.parametrize("content", ["", " \n", "\0" * 512])
def test_a_file_that_a_power_cut_emptied_is_refused_and_one_of_comments_is_not(file, content):
    with pytest.raises(UsageError, match="is empty"):
        load_config(file(content))
    assert load_config(file("# nothing yet")) == Config()


def test_under_systemd_a_secret_is_read_from_its_credential(file, monkeypatch):
    path = file('[mqtt]\nusername = "door"\npassword_file = "/etc/mgface-edge/secrets/mqtt"')
    assert str(load_config(path).mqtt.password_file) == "/etc/mgface-edge/secrets/mqtt"
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", "/run/credentials/door")
    assert str(load_config(path).mqtt.password_file) == "/run/credentials/door/secrets_mqtt"


def test_the_environment_beats_the_file_and_the_command_line_beats_both(file, monkeypatch):
    path = file("[camera]\nsource = 2\nfps = 10\nwidth = 800")
    monkeypatch.setenv("MGFACE_CAMERA__FPS", "20")
    monkeypatch.setenv("MGFACE_CAMERA__ROTATION", "90")
    monkeypatch.setenv("MGFACE_RULES__HOLIDAYS", '["2030-12-25"]')
    config = load_config(path)
    assert (config.camera.source, config.camera.width, config.camera.fps, config.camera.rotation) == ("2", 800, 20, 90)
    assert config.rules.holidays == (date(2030, 12, 25),)
    monkeypatch.setenv("MGFACE_CAMERA__SOURCE", "3")
    assert load_config(path, {"camera": {"source": "4"}}).camera.source == "4"


def test_the_file_is_found_in_the_home_or_by_a_variable(file, empty_home, monkeypatch):
    (empty_home / "config.toml").write_text("door.name = 'home'")
    assert load_config().door.name == "home"
    monkeypatch.setenv("MGFACE_CONFIG", str(file("door.name = 'named'")))
    assert load_config().door.name == "named"


def test_a_file_saved_by_notepad_loads_and_its_files_are_found_beside_it(file):
    path = file("\ufeff[mqtt]\r\nusername = 'José'\r\npassword_file = 'secret'\r\n")
    mqtt = load_config(path).mqtt
    assert (mqtt.username, mqtt.password_file) == ("José", path.with_name("secret"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[liveness]\nenabld = false", "unknown key liveness.enabld .*site.toml.*perhaps liveness.enabled"),
        ("[rule]\nmask = 'required'", "unknown key rule .*perhaps rules"),
        ("[[rules.allow]]\ngroup = ['staff']", r"rules.allow\[1\].group .*perhaps rules.allow.groups"),
        ("[[rules.allow]]\ngroups = []", "at least 1"),
        ("[[rules.allow]]\ngroups = 'staff'", "list"),
        ("[rules.allow]\ngroups = ['staff']", r"\[\[rules.allow\]\]"),
        ("[[rules.allow]]\nhours = '9-5'", "'9-5'.*07:00-19:00"),
        ("[[rules.allow]]\nhours = '08:00-08:00'", "two different"),
        ("rules.time_zone = '../Paris'", "timedatectl"),
        ("rules.holidays = ['01/02/2030']", "01/02/2030.*2027-12-25"),
        ("rules.holidays = [20301225]", "2027-12-25"),
        ("matching.one_stranger_in = 0", "one_stranger_in = 0 .*100"),
        ("intent.min_face_percent = nan", "finite"),
        ("intent.button_pin = 4", "intent.start"),
        ("intent = {start = 'button', button_pin = 4}\ndoorway.contact_pin = 4", "pin of its own"),
        ("liveness = false", r"\[section\]"),
        ("camera.source = 'ftp://127.0.0.1/video'", "rtsp://"),
        ("[camera\n", "not valid TOML.*line 1"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="nested"),
        ("[door]".encode("utf-16"), "Save it as UTF-8"),
        pytest.param("#" * (MAX_FILE_BYTES + 1), "over 256 KB", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(file, content, words):
    with pytest.raises(UsageError, match=words):
        load_config(file(content))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("MGFACE_RULE__MASK", "required", "MGFACE_RULE__MASK names no section"),
        ("MGFACE_RULES__MSK", "required", r"rules.msk \(in the environment\)"),
        ("MGFACE_RULES__HOLIDAYS", "2030-12-25", "list"),
    ],
)
def test_a_mistake_in_the_environment_is_refused_too(monkeypatch, name, value, words):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=words):
        load_config()


@pytest.mark.parametrize(
    "content",
    [
        "mqtt.broker = 'mqtt://door:hunter2@127.0.0.1'",
        "mqtt.password = 'hunter2'",
        "camera.source = 'ftp://door:hunter2@127.0.0.1/video'",
        "camera.source = 'rtsp://door:[hunter2]@127.0.0.1/video'",
        "camera.source = 'rtsp://door:hunter2/x@127.0.0.1/video'",
    ],
)
def test_a_password_in_the_wrong_place_is_not_repeated(file, content):
    with pytest.raises(UsageError) as refusal:
        load_config(file(content))
    assert "hunter2" not in str(refusal.value)


def test_the_command_exits_with_2_and_one_line(cli, tmp_path, file):
    for path in (tmp_path / "missing.toml", tmp_path, file("dor = 1")):
        assert len(cli("run", "--config", path, expect=2).stderr.splitlines()) == 1


@pytest.mark.parametrize("part", ["a", '"a"', " 'a' "])
def test_a_key_of_thousands_of_parts_is_refused_unparsed(file, part):
    with pytest.raises(UsageError, match="key of over 16 parts"):
        load_config(file(".".join([part] * 20_000) + " = 1"))


@pytest.mark.parametrize("key", ["mqtt.password_file", "camera.source", "console.cert_file"])
def test_a_nul_is_refused_by_its_key(file, key):
    with pytest.raises(UsageError, match=f"{key}.*NUL"):
        load_config(file(f'{key} = "a\\u0000b"'))


@pytest.mark.parametrize("name", ["MGFACE_RULES__ALLOW", "MGFACE_RULES", "MGFACE_SCREEN__TEXTS"])
def test_deeply_nested_json_in_the_environment_is_refused(monkeypatch, name):
    monkeypatch.setenv(name, "[" * 50_000)
    with pytest.raises(UsageError, match="nested too deeply"):
        load_config()


@pytest.mark.parametrize("line", ["door.name = 'front door'", "screen.language = '!'", "screen.texts.idle = ' x'"])
def test_no_error_shows_a_pattern(file, line):
    with pytest.raises(UsageError) as refusal:
        load_config(file(line))
    assert "match pattern" not in str(refusal.value) and "^" not in str(refusal.value)


@pytest.mark.parametrize(("lock", "driven"), [("", False), ("[lock]", False), ('[lock]\npreset = "signed"', True)])
def test_with_a_panel_only_a_lock_that_is_set_is_driven(tmp_path, lock, driven):
    (tmp_path / "door.toml").write_text(f'{lock}\n[panel]\nprotocol = "wiegand"\nd0_pin = 5\nd1_pin = 6')
    assert load_config(tmp_path / "door.toml").drives_a_lock is driven
