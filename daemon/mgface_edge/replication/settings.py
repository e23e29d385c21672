"""The `[sync]` section of the config, and the defaults that belonging to a site gives to other sections."""

from pathlib import Path

from pydantic import Field

from mgface_edge.hardware.settings import DoorSettings
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.registry import Registry
from mgface_edge.section import Section

OWNER_NAMED = {"door": {"name": "owner"}}
"""A layer of the config, for an owner that has given the default name to another door."""


class SyncSettings(Section):
    max_stale_hours: float | None = Field(
        None,
        ge=0.01,
        le=24 * 366,
        description="A joined door refuses everyone once its owner has been silent for this long. Unset: no limit. "
        "Set on the owner, it holds at every door.",
    )


def site_defaults(home: Path) -> dict[str, dict[str, str]]:
    """A layer of the config."""
    if membership := Membership.load(home):
        return {"door": {"name": membership.door}, "mqtt": {"broker": membership.broker}}
    if registry := Registry.load(home):
        return {"mqtt": {"broker": registry.broker}} | (OWNER_NAMED if DoorSettings().name in registry.doors else {})
    return {}
