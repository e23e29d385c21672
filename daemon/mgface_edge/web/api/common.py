"""What the routes share: the caller, and the types that several use."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Body, Depends, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from mgface_edge.admin.context import Admin


class ApiError(BaseModel):
    error: str
    remedy: str


class Payload(BaseModel):
    """A misspelt key or a "false" in quotes is refused, not guessed at."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


async def _caller(request: Request) -> Admin:
    admin: Admin = request.state.admin
    return admin


def bearer_of(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def returns(media_type: str) -> Mapping[str, Any]:
    """Options for a route that answers with something other than JSON."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


Caller = Annotated[Admin, Depends(_caller)]
Who = Annotated[str, Path(alias="id", max_length=200, description="A person's id, staff id or name.")]
Limit = Annotated[int, Query(ge=1, le=500)]
Upload = Annotated[bytes, Body(media_type="application/octet-stream")]
Text = Annotated[str, Field(max_length=200)]
PATTERNS = {
    (DAY := r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"): "Write a day, such as 2027-01-04",
    (_TIME := DAY[:-1] + r"([T ][0-9]{2}:[0-9]{2}(:00)?)?$"): "Write 2027-01-04 or 2027-01-04 17:30, in site time",
    (GROUP := r"^[^,;|\n]+$"): "Give each group by itself, without , ; or |",
    (PIN := r"^[0-9]{4,12}$"): "A PIN has 4 to 12 digits",
}
"""The schema's patterns, each with what to say of a text that does not fit."""
SiteTime = Annotated[
    str,
    Field(
        pattern=_TIME,
        description="A day, or a day and a time, in the site's time zone.",
        examples=["2099-01-04", "2099-01-04 17:30"],
    ),
]
