"""Health, alerts, metrics, accounts and tokens."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from mgface_edge.admin import accounts, alerts, backup, door, doors, readers, tokens
from mgface_edge.admin.context import Role
from mgface_edge.integrations.metrics import exposition
from mgface_edge.web.api.common import Caller, Payload, Text, returns

router, metrics_router = APIRouter(), APIRouter()

AnyRole = Annotated[Role, Field(strict=False)]


class NewToken(Payload):
    name: Text
    role: AnyRole
    doors: list[Text] | None = Field(None, max_length=1000, description="For reception. Unset: every door.")


class TokenSecret(BaseModel):
    token: str = Field(description="It is shown once.")


class AccountChange(Payload):
    role: AnyRole
    doors: list[Text] | None = Field(None, max_length=1000, description="For reception. Unset: every door.")
    password: Text | None = Field(None, description="A new account needs one.")


class AccountView(BaseModel):
    name: str
    role: Role
    doors: list[str] | None


@metrics_router.get("/metrics", **returns("text/plain"))
def metrics(admin: Caller) -> Response:
    text = exposition(admin.ask("counters"), door.health(admin), list(map(asdict, doors.list_doors(admin))))
    return Response(text, media_type="text/plain; version=0.0.4")


@router.get("/health")
def health(admin: Caller) -> dict[str, Any]:
    """As in the MQTT `health` message."""
    return door.health(admin)


@router.get("/devices")
def check_devices(admin: Caller) -> list[readers.DeviceStatus]:
    """This door's readers and panel."""
    return readers.check_devices(admin)


@router.get("/backup")
def backup_status(admin: Caller) -> dict[str, Any] | None:
    """The newest nightly backup, or null if none is set up."""
    return backup.backup_status(admin)


@router.get("/alerts")
def active_alerts(admin: Caller) -> list[alerts.ActiveAlert]:
    return alerts.active_alerts(admin)


@router.get("/alerts/receivers")
def list_receivers(admin: Caller) -> list[alerts.ReceiverStatus]:
    return alerts.list_receivers(admin)


@router.post("/alerts/test")
def send_test_alert(admin: Caller) -> list[alerts.ReceiverStatus]:
    return alerts.send_test(admin)


@router.get("/tokens")
def list_tokens(admin: Caller) -> list[tokens.ApiToken]:
    return tokens.list_tokens(admin)


@router.post("/tokens", status_code=201)
def add_token(admin: Caller, body: NewToken) -> TokenSecret:
    return TokenSecret(token=tokens.add_token(admin, body.name, body.role, body.doors))


@router.delete("/tokens/{name}", status_code=204)
def remove_token(admin: Caller, name: str) -> None:
    tokens.remove_token(admin, name)


@router.get("/accounts", response_model=list[AccountView])
def list_accounts(admin: Caller) -> Any:
    return accounts.list_accounts(admin)


@router.put("/accounts/{name}", response_model=AccountView)
def set_account(admin: Caller, name: str, body: AccountChange) -> Any:
    return accounts.set_account(admin, name, body.password, body.role, body.doors)


@router.delete("/accounts/{name}", status_code=204)
def remove_account(admin: Caller, name: str) -> None:
    accounts.remove_account(admin, name)
