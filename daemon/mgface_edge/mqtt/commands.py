"""Commands that arrive over MQTT, and which of them may be obeyed."""

from collections import deque
from datetime import datetime, timedelta

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from mgface_edge.hardware.settings import Command, RemoteSettings
from mgface_edge.mqtt.client import Message
from mgface_edge.throttle import Throttle

MAX_LIFETIME = timedelta(seconds=30)
REMEMBERED = 256
"""More than the rate limits let through in one lifetime."""


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    command: Command
    expires: AwareDatetime


class IgnoredCommand(Exception):
    """Its argument is a stable code."""


class Commands:
    def __init__(self, settings: RemoteSettings) -> None:
        self._allowed = settings.commands
        self._seen: deque[Request] = deque(maxlen=REMEMBERED)
        self._rates = {
            command: Throttle(10, 10) for command in self._allowed
        }  # apart, so nothing crowds out a lockdown

    def accept(self, message: Message, now: datetime) -> Command:
        if message.retained:
            raise IgnoredCommand("retained")
        try:
            request = Request.model_validate_json(message.payload)
        except ValidationError:
            raise IgnoredCommand("malformed") from None
        if request.command not in self._allowed:
            raise IgnoredCommand("not_allowed")
        if request.expires <= now:
            raise IgnoredCommand("expired")
        if request.expires > now + MAX_LIFETIME:
            raise IgnoredCommand("expires_too_late")
        if request in self._seen:
            raise IgnoredCommand("repeated")
        if not self._rates[request.command].allows():
            raise IgnoredCommand("too_many")
        self._seen.append(request)
        return request.command
