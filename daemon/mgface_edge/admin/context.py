"""Who is acting, and what an admin action needs to do its work."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from mgface_edge import control
from mgface_edge.audit.entries import current_user, record_admin
from mgface_edge.errors import UserError

if TYPE_CHECKING:
    from mgface_edge.config import Config

P = ParamSpec("P")
R = TypeVar("R")


class Role(StrEnum):
    """Each may do all that the ones before it may."""

    VIEWER = "viewer"
    RECEPTION = "reception"
    ADMIN = "admin"


class Forbidden(UserError):
    pass


@dataclass(frozen=True)
class Actor:
    name: str
    """As the audit log shows it."""
    role: Role = Role.ADMIN
    doors: frozenset[str] | None = None
    """Where reception may let people in. None: at every door."""

    def may(self, role: Role, door: str | None = None) -> bool:
        ranks = list(Role)
        at_door = door is None or self.doors is None or self.role is Role.ADMIN or door in self.doors
        return ranks.index(self.role) >= ranks.index(role) and at_door

    def require(self, role: Role, door: str | None = None) -> None:
        if not self.may(role):
            raise Forbidden(f"That needs the role {role}, and yours is {self.role}", "Ask an admin.")
        if not self.may(role, door):
            raise Forbidden(f"You may not do that at the door {door}", "Ask an admin.")


@dataclass(frozen=True)
class Admin:
    """The first argument of every admin action."""

    home: Path
    actor: Actor
    config: Callable[[], "Config"]
    """Gives the config in force."""
    ask: Callable[..., dict[str, Any]]
    """A request to the daemon: by its socket from another process, else by a plain call. Raises NotRunning."""

    @staticmethod
    def local(home: Path, config_file: Path | None = None, actor: Actor | None = None) -> "Admin":
        """For a process other than the daemon. Whoever can write the home is an admin."""

        @functools.cache
        def config() -> "Config":
            from mgface_edge.config import load_config

            return load_config(config_file, home=home)

        return Admin(home, actor or Actor(current_user()), config, functools.partial(control.ask, home))

    def audit(self, action: str, person_id: str | Iterable[str] | None = None, /, **details: Any) -> None:
        """Pass no names. With `door`, the entry is that door's."""
        record_admin(self.home, action, person_id, self.actor.name, **details)


def action(role: Role) -> Callable[[Callable[Concatenate[Admin, P], R]], Callable[Concatenate[Admin, P], R]]:
    """Marks an admin action with the least role that may do it."""

    def guard(function: Callable[Concatenate[Admin, P], R]) -> Callable[Concatenate[Admin, P], R]:
        @functools.wraps(function)
        def guarded(admin: Admin, /, *arguments: P.args, **options: P.kwargs) -> R:
            admin.actor.require(role)
            return function(admin, *arguments, **options)

        return guarded

    return guard
