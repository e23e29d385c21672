"""Each door of a site, as its owner last heard of it."""

from pathlib import Path

from mgface_edge.replication.door_info import DoorInfo
from mgface_edge.replication.door_status import DoorStatusTable
from mgface_edge.replication.messages import PROTOCOL, DoorActivity, Version
from mgface_edge.replication.registry import Registry


def stored_doors(home: Path) -> list[DoorInfo]:
    """For when no daemon hears them: all are offline."""
    return describe_doors(Registry.require(home), None, DoorStatusTable(home))


def describe_doors(registry: Registry, revision: int | None, table: DoorStatusTable) -> list[DoorInfo]:
    """Those that are invited or have joined. `revision` is the gallery's, if it is known."""
    return [
        _describe(name, door.holder, registry, revision, table) if door.holder else DoorInfo(name, "invited")
        for name, door in sorted(registry.doors.items())
        if door.holder or door.is_open
    ]


def _describe(name: str, holder: str, registry: Registry, revision: int | None, table: DoorStatusTable) -> DoorInfo:
    if not (last := table.last_report(holder)):
        return DoorInfo(name, "offline")
    status, online, ours = last.status, table.is_online(holder), registry.version(revision or 0)
    theirs, locked_down = status.version, "lockdown" in status.faults
    has_policy = online and theirs.policy_revision == ours.policy_revision and locked_down >= registry.policy.lockdown
    if theirs.epoch != ours.epoch or theirs.policy_revision > ours.policy_revision or theirs.revision > ours.revision:
        theirs = Version()  # what it has is from another history
    activity = table.activity(holder) or DoorActivity(mode="lockdown" if online and locked_down else None)
    return DoorInfo(
        name,
        "online" if online else "offline",
        needs_upgrade=status.protocol < PROTOCOL,
        faults=tuple(fault for fault in status.faults if fault != "lockdown"),
        people=status.people,
        changes_behind=None if revision is None else sum(ours[1:]) - sum(theirs[1:]),
        last_heard=None if online else last.time,
        has_policy=has_policy,
        **activity.model_dump(exclude={"unknown_badges"}),
    )
