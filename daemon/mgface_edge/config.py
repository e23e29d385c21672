"""The whole config: defaults, under a TOML file, under the environment, under the command line."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from mgface_edge.access.saved_rules import SavedRules
from mgface_edge.access.settings import RulesSettings
from mgface_edge.audit.settings import LogSettings
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.errors import UsageError
from mgface_edge.face.approach_settings import IntentSettings, LivenessSettings
from mgface_edge.face.settings import AcceleratorSettings
from mgface_edge.hardware.panel_settings import PanelSettings
from mgface_edge.hardware.settings import DoorSections
from mgface_edge.home import find_home
from mgface_edge.integrations.alerts.settings import AlertSettings, WebhookSettings
from mgface_edge.people.enrolment.settings import EnrolmentSettings
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.readers.settings import MAX_READERS, ReaderSettings, check_wiring
from mgface_edge.replication.settings import SyncSettings, site_defaults
from mgface_edge.section import Section
from mgface_edge.web.settings import ConsoleSettings, ScreenSettings

MAX_FILE_BYTES = 256 * 1024
MAX_KEY_PARTS = 16
SECRETS = Path("/etc/mgface-edge/secrets")
_PREFIX = "MGFACE_"
_FAULTS_SHOWN = 5
_KEY_PART = rb"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rb"(?:\.[ \t]*+%b[ \t]*+){%d}" % (_KEY_PART, MAX_KEY_PARTS))
_PATTERNS_IN_WORDS = {
    "door.name": 'a door\'s name can have up to 32 letters, digits, - and _. Try "front-door"',
    "screen.language": 'write a language code, such as "fr" or "pt-BR"',
    "screen.texts": "it can't start with a space or an empty line",
}

Layer = Mapping[str, Any]


class Config(DoorSections):
    camera: CameraSettings = CameraSettings()
    intent: IntentSettings = IntentSettings()
    matching: MatchingSettings = MatchingSettings()
    liveness: LivenessSettings = LivenessSettings()
    rules: RulesSettings = RulesSettings()
    enrolment: EnrolmentSettings = EnrolmentSettings()
    log: LogSettings = LogSettings()
    screen: ScreenSettings = ScreenSettings()
    console: ConsoleSettings = ConsoleSettings()
    sync: SyncSettings = SyncSettings()
    accelerator: AcceleratorSettings = AcceleratorSettings()
    alerts: AlertSettings = AlertSettings()
    webhooks: tuple[WebhookSettings, ...] = Field((), max_length=10, description="Receivers of signed alerts.")
    readers: tuple[ReaderSettings, ...] = Field((), max_length=MAX_READERS, description="Badge readers and keypads.")
    panel: PanelSettings | None = Field(None, description="Set to make this door a reader of the building's panel.")

    @property
    def drives_a_lock(self) -> bool:
        return self.panel is None or bool(self.lock.model_fields_set)

    @model_validator(mode="after")
    def _check_wiring(self) -> Self:
        pin = self.intent.button_pin
        taken = [self.lock.pin, *(number for key, number in self.doorway if key.endswith("_pin"))]
        check_wiring(self.readers, self.panel, [number for number in (*taken, pin) if number is not None])
        if pin is not None and pin in taken:
            raise ValueError(f"intent.button_pin needs a pin of its own, and {pin} is taken")
        if pin is not None and self.intent.start != "button":
            raise ValueError('intent.button_pin does nothing unless intent.start is "button"')
        return self


def load_config(
    path: Path | None = None, options: Layer | None = None, site: Layer | None = None, home: Path | None = None
) -> Config:
    """With no path: $MGFACE_CONFIG, else config.toml in the home if it is there. `options` is by section and key."""
    home = home or find_home()
    path = path or usual_file(home)
    layers = {"the environment": _read_environment(), "the command line": options or {}}
    if path:
        layers = {str(path): _read_file(path), **layers}
    config = check_config({"the site": site or site_defaults(home), **layers})
    return config.model_copy(update={"rules": SavedRules.load(home).in_force(config.rules)})


def check_config(layers: Mapping[str, Layer]) -> Config:
    """Later layers win. Each is named for the messages."""
    merged: dict[str, Any] = {}
    for layer in layers.values():
        for name, section in layer.items():
            both_tables = isinstance(section, dict) and isinstance(merged.get(name), dict)
            merged[name] = merged[name] | section if both_tables else section
    try:
        return Config.model_validate(merged)
    except ValidationError as error:
        faults = [_describe(fault, layers) for fault in _first_causes(error.errors())[:_FAULTS_SHOWN]]
        raise UsageError(
            "Bad config: " + "; ".join(faults), "Correct it; docs/reference/config.md lists every key."
        ) from None


def usual_file(home: Path | None = None) -> Path | None:
    if named := os.environ.get(f"{_PREFIX}CONFIG"):
        return Path(named)
    usual = (home or find_home()) / "config.toml"
    return usual if os.path.lexists(usual) else None


def _read_file(path: Path) -> Layer:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UsageError(f"{path} is over {MAX_FILE_BYTES // 1024} KB", "Name a TOML config file.")
        if path.is_file() and not content.strip(b" \t\r\n\0"):  # as a power cut leaves it: every rule would be gone
            raise UsageError(f"{path} is empty", "Put the config back, or delete the file to use the defaults.")
        if _LONG_KEY.search(content):  # the parser's memory grows with the square of a key's parts
            raise UsageError(f"{path} has a key of over {MAX_KEY_PARTS} parts", "Name a TOML config file.")
        return dict(_with_files_beside(path, tomllib.loads(content.decode("utf-8-sig"))))
    except OSError as error:
        raise UsageError(f"Cannot read the config {path}: {error.strerror}", "Check its path and its owner.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}", "Correct it; configs/ has examples.") from None


def _with_files_beside(config_file: Path, section: Any) -> Any:
    """A file that the config names is found from the config's folder, wherever the command runs."""
    if isinstance(section, list):
        return [_with_files_beside(config_file, entry) for entry in section]
    if not isinstance(section, dict):
        return section
    folder = config_file.absolute().parent
    return {
        key: str(_reachable(folder / value))
        if key.endswith("_file") and isinstance(value, str)
        else _with_files_beside(config_file, value)
        for key, value in section.items()
    }


def _reachable(file: Path) -> Path:
    """Only root can read the secrets, so systemd hands the service a copy of each."""
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(credentials, f"secrets_{file.name}") if credentials and file.parent == SECRETS else file


def _read_environment() -> Layer:
    overrides = False
    for name in (name for name in os.environ if name.upper().startswith(_PREFIX)):
        section, nested, _ = name[len(_PREFIX) :].lower().partition("__")
        if nested and section not in Config.model_fields:
            raise UsageError(f"{name} names no section of the config", "Write it as MGFACE_SECTION__KEY, or unset it.")
        overrides |= section in Config.model_fields
    if not overrides:  # the library takes 80 ms to set up
        return {}
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    class Variables(BaseSettings, Config):  # type: ignore[misc]
        pass

    try:
        return EnvSettingsSource(Variables, env_prefix=_PREFIX, env_nested_delimiter="__")()
    except RecursionError:
        raise UsageError(f"A {_PREFIX} variable is nested too deeply", 'Write a list as JSON: ["a", "b"].') from None
    except SettingsError as error:
        raise UsageError(f"Bad config in the environment: {error}", 'Write a list as JSON: ["a", "b"].') from None


def _first_causes(faults: list[ErrorDetails]) -> list[ErrorDetails]:
    """Pydantic also calls a list too short when it has just refused the list's items."""
    parents = {fault["loc"][:depth] for fault in faults for depth in range(len(fault["loc"]))}
    return [fault for fault in faults if fault["type"] != "too_short" or fault["loc"] not in parents]


def _describe(fault: ErrorDetails, layers: Mapping[str, Layer]) -> str:
    place = fault["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    origin = "".join(
        [f" (in {name})" for name, layer in layers.items() if name and place and _holds(layer, place)][-1:]
    )
    if fault["type"] == "extra_forbidden":
        near = difflib.get_close_matches(key, _keys(Config), n=1)
        return f"unknown key {key}{origin}" + "".join(f", perhaps {other}" for other in near)
    problem = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "string_pattern_mismatch":
        problem = _PATTERNS_IN_WORDS.get(".".join(map(str, place[:2])), "it has characters that are not allowed there")
    if fault["type"] == "model_type":
        problem = "it should be a [section] with keys under it"
    if fault["type"] in ("tuple_type", "frozen_set_type"):
        problem = f"head each entry [[{key}]]" if isinstance(fault["input"], dict) else 'write a list, such as ["a"]'
    # A table or an address with a login may hold a password.
    value = (
        "" if isinstance(fault["input"], dict | list) or "@" in str(fault["input"]) else f" = {fault['input']!r:.60}"
    )
    return f"{key}{value}{origin}: {problem}" if key else problem


def _holds(layer: Layer, place: tuple[int | str, ...]) -> bool:
    section = layer.get(str(place[0]))
    return section is not None and (len(place) == 1 or not isinstance(section, dict) or place[1] in section)


def _keys(section: type[Section], prefix: str = "") -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        keys.append(prefix + name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                keys += _keys(kind, f"{prefix}{name}.")
    return keys
