"""The site's doors."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field

from mgface_edge.admin import door as this_door
from mgface_edge.admin import doors
from mgface_edge.web.api.common import Caller, Payload, Who, returns
from mgface_edge.web.api.idempotency import Keyed, once
from mgface_edge.web.api.people import Reach

router = APIRouter()

DoorName = Annotated[str, Path(max_length=32, examples=["front"])]


class NewMode(Payload):
    mode: Literal["lockdown", "normal"]


class HoldOpenEnd(Payload):
    """Give one of the two."""

    until: str | None = Field(None, max_length=5, description="A time today.", examples=["17:30"])
    minutes: float | None = None


class Opening(BaseModel):
    repeated: bool = Field(description="This key was seen before, so nothing was done now.")


class UnlockResult(Opening):
    unlock: str


@router.get("/doors")
def list_doors(admin: Caller) -> list[doors.DoorInfo]:
    return doors.list_doors(admin)


@router.post("/doors/{door}/unlock", response_model=UnlockResult)
def unlock(admin: Caller, door: DoorName, request: Keyed) -> Any:
    """One pulse."""
    return once(admin, request, ("unlock", door), lambda: {"unlock": doors.unlock(admin, door)})


@router.post("/doors/{door}/hold-open", response_model=Opening)
def hold_open(admin: Caller, door: DoorName, request: Keyed, end: HoldOpenEnd) -> Any:
    def act() -> dict[str, Any]:
        doors.hold_open(admin, door, end.until, end.minutes)
        return {}

    return once(admin, request, ("hold_open", door, end), act)


@router.post("/people/{id}/let-in", response_model=UnlockResult)
def let_in(admin: Caller, who: Who, request: Keyed) -> Any:
    """One pulse of this board's door, if the rules allow that person in now."""
    return once(admin, request, ("let_in", who), lambda: this_door.let_in(admin, who))


@router.put("/doors/{door}/mode")
def set_door_mode(admin: Caller, door: DoorName, body: NewMode) -> Reach:
    return Reach(unconfirmed_doors=doors.set_mode(admin, door, body.mode))


@router.put("/mode")
def set_site_mode(admin: Caller, body: NewMode) -> Reach:
    return Reach(unconfirmed_doors=doors.set_mode(admin, None, body.mode))


@router.post("/doors/{door}/confirm-view", status_code=204)
def confirm_view(admin: Caller, door: DoorName) -> None:
    """After its camera was moved on purpose."""
    doors.confirm_view(admin, door)


@router.post("/confirm-clock")
def confirm_clock(admin: Caller) -> datetime:
    """Says that this board's clock is right."""
    return this_door.confirm_clock(admin)


@router.get("/doors/{door}/picture", **returns("image/jpeg"))
def live_picture(admin: Caller, door: DoorName) -> Response:
    return Response(doors.live_picture(admin, door), media_type="image/jpeg")


@router.get("/unknown-badges")
def unknown_badges(admin: Caller) -> list[doors.UnknownBadge]:
    return doors.unknown_badges(admin)
