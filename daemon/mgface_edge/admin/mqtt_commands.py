"""Commands that arrive over MQTT, and which of them may be obeyed."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from queue import SimpleQueue

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from mgface_edge.admin import door
from mgface_edge.admin.context import Admin
from mgface_edge.errors import UserError
from mgface_edge.hardware.settings import Command, RemoteSettings
from mgface_edge.mqtt.client import Message, MqttClient
from mgface_edge.tasks import running
from mgface_edge.throttle import Throttle

log = logging.getLogger(__name__)

MAX_LIFETIME = timedelta(seconds=30)
REMEMBERED = 256
"""More than the rate limits let through in one lifetime."""


class RemoteCommand(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    command: Command
    expires: AwareDatetime


class IgnoredCommand(Exception):
    """Its argument is a stable code."""


class Commands:
    def __init__(self, settings: RemoteSettings) -> None:
        self._allowed = settings.commands
        self._seen: deque[RemoteCommand] = deque(maxlen=REMEMBERED)
        # One for each command, so that nothing crowds out a lockdown.
        self._rates = {command: Throttle(10, 10) for command in self._allowed}

    def accept(self, message: Message, now: datetime) -> Command:
        if message.retained:
            raise IgnoredCommand("retained")
        try:
            request = RemoteCommand.model_validate_json(message.payload)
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


@contextmanager
def obey_commands(admin: Admin, client: MqttClient) -> Iterator[None]:
    """Each is carried out off the network's thread, which an unlock needs."""
    config = admin.config()
    commands, complaints = Commands(config.remote), Throttle(10, 60)
    waiting: SimpleQueue[Callable[[], object] | None] = SimpleQueue()

    def hear(message: Message) -> None:
        try:
            command = commands.accept(message, datetime.now(UTC))
        except IgnoredCommand as why:
            if complaints.allows():
                log.warning("A remote command was ignored: %s", why)
                waiting.put(partial(admin.audit, "command_ignored", door=config.door.name, why=str(why)))
            return
        if command == "unlock":
            waiting.put(partial(door.unlock, admin, asked_at=time.monotonic()))
        else:
            waiting.put(partial(door.set_mode, admin, command, logged_as=command))

    def obey(_: object) -> None:
        for job in iter(waiting.get, None):
            try:
                job()
            except UserError as error:
                log.warning("%s", error)

    if config.remote.commands:
        client.subscribe(config.door.topic("command"), hear)
    with running("remote commands", obey, wake=lambda: waiting.put(None), retry_seconds=0):
        yield
