"""All that the pages may ask of the running daemon."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mgface_edge.access.settings import IntentSettings, RulesSettings
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.domain import Look, Match
from mgface_edge.door.opener import Outcome
from mgface_edge.door.settings import DoorSettings
from mgface_edge.enrolment.settings import EnrolmentSettings
from mgface_edge.person import Person
from mgface_edge.reasons import Reason
from mgface_edge.web.doorstep import Doorstep


@dataclass(frozen=True)
class View:
    """The screen's share: it can look, and change nothing."""

    doorstep: Doorstep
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
    match: Callable[[Look], Match]
    permit: Callable[[Person, bool], Reason]
    set_mode: Callable[[str, str], object]
    """Takes the mode, and who asks for it."""
    unlock: Callable[[], Outcome]
