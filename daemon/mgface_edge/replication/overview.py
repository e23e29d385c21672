"""Each door of a site as its owner last heard of it."""

from pathlib import Path
from typing import Any

from mgface_edge.people.store import Store
from mgface_edge.replication.door_status import Heard, LastHeard
from mgface_edge.replication.messages import Version
from mgface_edge.replication.registry import DoorRegistration, Registry


def list_doors(home: Path) -> list[dict[str, Any]]:
    """Those that are invited or have joined."""
    if not (registry := Registry.load(home)):
        return []
    heard = last.doors if (last := Heard.load(home)) else {}
    with Store(home).reading() as gallery:
        order = registry.order(gallery.revision)
    seats = sorted((door, seat) for door, seat in registry.seats.items() if seat.holder or seat.is_open)
    return [{"door": door, **_describe(seat, heard.get(seat.holder or ""), order)} for door, seat in seats]


def _describe(seat: DoorRegistration, heard: LastHeard | None, order: Version) -> dict[str, Any]:
    state = "invited" if not seat.holder else "online" if heard and heard.online else "offline"
    theirs = heard.standing.order if heard and heard.standing.order.era == order.era else Version()
    behind = max(0, order.edition - theirs.edition) + max(0, order.revision - theirs.revision)
    return {
        "state": state,
        "changes_behind": behind if heard else None,
        "people": heard and heard.standing.people,
        "last_heard": heard.time.isoformat(timespec="seconds") if heard and not heard.online else None,
        "faults": list(heard.standing.faults) if heard else [],
    }
