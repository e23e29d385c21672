"""Asking the rules about a person, and editing the console's rules."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

from mgface_edge.access.lockdown import is_locked_down
from mgface_edge.access.policy import AccessPolicy
from mgface_edge.access.preview import AccessChange, access_changes
from mgface_edge.access.rule_checks import unmatched_names
from mgface_edge.access.saved_rules import EDITABLE, RULES_FILE, SavedRules, joined
from mgface_edge.access.settings import RulesSettings
from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.admin.door import status
from mgface_edge.admin.doors import list_doors
from mgface_edge.admin.people import find_person
from mgface_edge.clock import Moment, SiteClock
from mgface_edge.config import Config, check_config
from mgface_edge.control import NotRunning
from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import file_lock, write_private
from mgface_edge.people.directory import directory_of
from mgface_edge.people.person import Person, start_of
from mgface_edge.people.store import Store
from mgface_edge.reasons import Reason
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.registry import Registry
from mgface_edge.replication.rules import owner_policy_of

WHY_NOT = {
    Reason.LOCKDOWN: "the door is in lockdown",
    Reason.ROSTER_STALE: "this door does not have the owner's newest people and rules",
    Reason.SUSPENDED: "they are suspended",
    Reason.CLOCK_WRONG: "their access depends on the time, and the clock is in doubt",
    Reason.NOT_YET_VALID: "their access has not started",
    Reason.EXPIRED: "their access has ended",
    Reason.GROUP_NOT_ALLOWED: "no rule lets any of their groups in at this door",
    Reason.OUTSIDE_SCHEDULE: "it is outside their hours",
    Reason.HOLIDAY: "it is a holiday",
    Reason.OBSERVE_ONLY: "the door only observes",
    Reason.CREDENTIAL_NOT_ACCEPTED: "they lack a credential that this door asks for",
}


@dataclass(frozen=True)
class AccessCheck:
    person: Person
    door: str
    at: datetime
    refusals: tuple[Reason, ...]
    credentials: tuple[str, ...]
    """What the door takes from them then: any one entry."""

    @property
    def reasons(self) -> list[str]:
        return [WHY_NOT[refusal] for refusal in self.refusals]

    def to_json(self) -> dict[str, Any]:
        return {
            "person_id": self.person.id,
            "door": self.door,
            "at": self.at.isoformat(timespec="seconds"),
            "allowed": not self.refusals,
            "reasons": list(self.refusals),
            "credentials": list(self.credentials),
        }


@dataclass(frozen=True)
class RuleBook:
    from_file: RulesSettings
    """Read-only."""
    saved: RulesSettings
    version: str
    """Changes with `saved`, so that one admin can't save over another's change."""


@action(Role.VIEWER)
def check_access(admin: Admin, who: str, door: str | None = None, at: date | None = None) -> AccessCheck:
    """`at` is on the site's wall clock. Another door's own config can refuse more than the owner knows of."""
    checks = check_every_door(admin, who, at)
    if door is None:
        return checks[0]
    named = [one for one in checks if one.door == door] or [one for one in checks if one.door.lower() == door.lower()]
    if len(named) != 1:
        raise UsageError(f"No door is called {door!r:.40}", f"Choose from {', '.join(one.door for one in checks)}.")
    return named[0]


@action(Role.VIEWER)
def check_every_door(admin: Admin, who: str, at: date | None = None) -> list[AccessCheck]:
    """This door first."""
    person, policy = find_person(admin.home, who), _policy(admin)
    moment = SiteClock(admin.home).read()
    if at is not None:
        moment = Moment(time := start_of(at, policy.rules.zone), time, True)
    with Store(admin.home).reading() as gallery:
        held = {
            "face": gallery.photos(person.id),
            "badge": person.badges,
            "pin": person.pin_hash,
            "pass": person.passes,
        }
    checks, locked_down = [], {door.name for door in list_doors(admin) if door.mode == "lockdown"}
    for door in _site_doors(admin, policy):
        verdict = replace(policy, door=door, lockdown=policy.lockdown or door in locked_down).check(person, moment)
        refusals = list(verdict.refusals)
        refusals += [Reason.CREDENTIAL_NOT_ACCEPTED] * (not verdict.accepts(kind for kind in held if held[kind]))
        refusals += [Reason.OBSERVE_ONLY] * policy.rules.observe_only
        ways = sorted("+".join(kind for kind in held if kind in whole) for whole in verdict.combinations)
        checks.append(
            AccessCheck(person, door, moment.time.astimezone(policy.rules.zone), tuple(refusals), tuple(ways))
        )
    return checks


@action(Role.VIEWER)
def rules_in_force(admin: Admin) -> RulesSettings:
    """For the time zone, the mask policy and `observe_only`, a joined door's owner's included."""
    return _policy(admin).rules


@action(Role.VIEWER)
def saved_rules(admin: Admin) -> RuleBook:
    saved, whole = SavedRules.load(admin.home), _policy(admin).own
    own = {key: tuple(one for one in getattr(whole, key) if one not in getattr(saved.rules, key)) for key in EDITABLE}
    return RuleBook(whole.model_copy(update=own), saved.rules, _version(saved))


def parse_rules(fields: Mapping[str, Any]) -> RulesSettings:
    """The keys are those of `[rules]` that the console edits."""
    if unknown := fields.keys() - set(EDITABLE):
        raise UsageError(f"{min(unknown)!r:.40} can't be set here", f"Give only {', '.join(EDITABLE)}.")
    try:
        return check_config({"": {"rules": dict(fields)}}).rules
    except UsageError as error:
        raise UsageError(error.cause.replace("Bad config", "The rules were not saved"), "Correct that.") from None


@action(Role.VIEWER)
def preview(admin: Admin, rules: RulesSettings) -> tuple[list[AccessChange], list[str]]:
    """Who would gain and lose access in the coming year if `rules` were saved, and the warnings about them."""
    before = replace(_policy(admin), lockdown=False)
    after = replace(before, own=joined(saved_rules(admin).from_file, rules))
    people, doors = _everyone(admin.home), _site_doors(admin, before)
    return access_changes(before, after, people, doors), list(unmatched_names(after.own, people, doors))


@action(Role.ADMIN)
def save(admin: Admin, rules: RulesSettings, version: str | None = None) -> list[str]:
    """They hold at once. Gives the warnings about them."""
    with file_lock(admin.home / "rules.lock", wait=True):
        saved = SavedRules.load(admin.home)
        if version not in (None, _version(saved)):
            raise UserError("Someone else has changed the rules meanwhile", "Reload them, and make your change again.")
        own = _write(admin, saved_rules(admin).from_file, saved.model_copy(update={"rules": rules}))
    admin.audit("rules_saved", allow=len(rules.allow), limit=len(rules.limit))
    return list(unmatched_names(own, _everyone(admin.home), _site_doors(admin, _policy(admin))))


@action(Role.ADMIN)
def move_config_rules(admin: Admin) -> None:
    """Nobody's access changes. The file's copies are passed over from now on, and can be deleted."""
    with file_lock(admin.home / "rules.lock", wait=True):
        saved, from_file = SavedRules.load(admin.home), saved_rules(admin).from_file
        moving = joined(RulesSettings(), from_file)
        _write(admin, RulesSettings(), SavedRules(rules=joined(moving, saved.rules), moved=joined(saved.moved, moving)))
    admin.audit("rules_moved")


@action(Role.VIEWER)
def warnings_in_force(admin: Admin) -> list[str]:
    policy = _policy(admin)
    return list(unmatched_names(policy.own, _everyone(admin.home), _site_doors(admin, policy)))


def rule_warnings(home: Path, config: Config) -> list[str]:
    """The groups and doors that rules name and that match nothing."""
    if not (config.rules.allow or config.rules.limit):
        return []
    return list(unmatched_names(config.rules, _everyone(home), door_names(home, config.door.name)))


def door_names(home: Path, own: str) -> list[str]:
    others = registry.doors if (registry := Registry.load(home)) else {}
    return list(dict.fromkeys([own, *(name for name, door in others.items() if door.invitation)]))


def _site_doors(admin: Admin, policy: AccessPolicy) -> list[str]:
    """An owner with no camera is not itself a door."""
    if status(admin).get("camera", True):
        return door_names(admin.home, policy.door)
    return door_names(admin.home, "")[1:] or [policy.door]


def _everyone(home: Path) -> list[Person]:
    with Store(home).reading() as gallery:
        directory_of(home).catch_up(gallery)
    return directory_of(home).everyone()


def _policy(admin: Admin) -> AccessPolicy:
    """A running daemon may have been given another config than this process would read."""
    try:
        running = admin.ask("policy")
        door, own, stale = running["door"], RulesSettings.model_validate(running["rules"]), running["stale"]
    except NotRunning:
        door, own, stale = admin.config().door.name, admin.config().rules, False
    membership = Membership.load(admin.home)
    owner = owner_policy_of(membership, stale) if membership else None
    return AccessPolicy(door, own, owner, is_locked_down(admin.home))


def _write(admin: Admin, from_file: RulesSettings, saved: SavedRules) -> RulesSettings:
    own = joined(from_file, saved.rules)
    parse_rules(own.model_dump(include=set(EDITABLE)))  # together they must fit the limits too
    write_private(admin.home / RULES_FILE, saved.model_dump_json(exclude_defaults=True).encode())
    with suppress(NotRunning):
        admin.ask("reload_rules")
    return own


def _version(saved: SavedRules) -> str:
    return hashlib.sha256(saved.model_dump_json().encode()).hexdigest()[:16]
