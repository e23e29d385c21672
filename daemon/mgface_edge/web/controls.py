"""All that the pages may ask of the running daemon."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mgface_edge.access.settings import IntentSettings, RulesSettings
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.domain import FaceFeatures, Match
from mgface_edge.hardware.lock_driver import Outcome
from mgface_edge.hardware.settings import DoorSettings
from mgface_edge.people.enrolment.settings import EnrolmentSettings
from mgface_edge.people.person import Person
from mgface_edge.reasons import Reason
from mgface_edge.web.kiosk_state import KioskState


@dataclass(frozen=True)
class View:
    """The screen's share: it can look, and change nothing."""

    doorstep: KioskState
    door: DoorSettings
    intent: IntentSettings
    local_relay: bool
    rules: Callable[[], RulesSettings]
    mode: Callable[[], str]
    faults: Callable[[], list[str]]


@dataclass(frozen=True)
class Controls:
    view: View
    home: Path
    model_id: str
    camera: CameraSettings
    enrolment: EnrolmentSettings
    health: Callable[[], Mapping[str, Any]]
    advice_for: Callable[[str], str]
    """What to do about a fault."""
    match: Callable[[FaceFeatures], Match]
    permit: Callable[[Person, bool], Reason]
    set_mode: Callable[[str, str], object]
    """Takes the mode, and who asks for it."""
    unlock: Callable[[], Outcome]
