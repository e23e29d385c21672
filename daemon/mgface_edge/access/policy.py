"""Whether someone may come in, and with which credentials. Pure: the rules and the time are passed in."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property, lru_cache

from mgface_edge.access.settings import DAYS, MINUTES_A_DAY, Allow, RulesSettings, minutes_of
from mgface_edge.clock import Moment
from mgface_edge.people.person import Person, QrPass, end_of, start_of
from mgface_edge.reasons import Reason

DEFAULT_CREDENTIALS = frozenset(frozenset({kind}) for kind in ("face", "badge", "pass"))
MASK_REFUSALS = (Reason.MASK_REQUIRED, Reason.MASK_FORBIDDEN)
_EVERYONE = (Allow(),)


@dataclass(frozen=True)
class OwnerPolicy:
    """What a joined door has heard from its owner."""

    rules: RulesSettings | None = None
    lockdown: bool = False
    stale: bool = False
    """The door's copy of the people or the rules can't be relied on."""


@dataclass(frozen=True)
class PolicyResult:
    refusals: tuple[Reason, ...]
    """Every reason why not, the gravest first."""
    combinations: frozenset[frozenset[str]] = DEFAULT_CREDENTIALS
    """The credentials that open: all those of any one set."""

    def accepts(self, shown: Iterable[str]) -> bool:
        return any(map(frozenset(shown).issuperset, self.combinations))

    def missing(self, shown: Iterable[str]) -> frozenset[str]:
        """The credentials that would bring those shown nearer to opening."""
        kinds = frozenset(shown)
        return frozenset().union(*(whole - kinds for whole in self.combinations if whole & kinds))


@dataclass(frozen=True)
class AccessPolicy:
    """The rules at one door. At a joined door, both the owner's and its own must let a person in."""

    door: str
    own: RulesSettings
    owner: OwnerPolicy | None = None
    lockdown: bool = False

    @property
    def locked_down(self) -> bool:
        return self.lockdown or bool(self.owner and self.owner.lockdown)

    @cached_property
    def rules(self) -> RulesSettings:
        """The door's own, with its owner's time zone, mask policy and `observe_only` wherever it sets none."""
        if not (self.owner and (owners := self.owner.rules)):
            return self.own
        merged = {
            "time_zone": self.own.time_zone or owners.time_zone,
            "mask": owners.mask if self.own.mask == "allowed" else self.own.mask,
            "observe_only": self.own.observe_only or owners.observe_only,
        }
        return self.own.model_copy(update=merged)

    @property
    def ways_with_a_pin(self) -> set[str]:
        """The entries of `credentials` that hold a PIN, for anyone at any time."""
        rules = (rule for layer in self._layers for rule in (*layer.allow, *layer.limit) if self._is_here(rule))
        return {entry for rule in rules for entry in rule.credentials or () if "pin" in entry}

    def check(
        self, person: Person, moment: Moment, masked: bool | None = None, qr_pass: QrPass | None = None
    ) -> PolicyResult:
        """`masked` is None when no face was seen, and then the mask policy says nothing."""
        refusals: list[Reason | None] = [Reason.LOCKDOWN if self.locked_down else None]
        if self.owner and (self.owner.stale or not self.owner.rules):
            return PolicyResult((*filter(None, refusals), Reason.ROSTER_STALE))
        refusals.append(Reason.SUSPENDED if person.suspended else None)
        required: list[set[frozenset[str]]] = []
        for layer in self._layers:
            refusals.append(_check_validity(person.valid_from, person.valid_until, layer.zone, moment))
            named: set[frozenset[str]] = set()
            for rules in _rules_for(person, layer):
                holding, refusal = _check_schedule(list(filter(self._is_here, rules)), layer, moment)
                refusals.append(refusal)
                named.update(frozenset(entry.split("+")) for rule in holding for entry in rule.credentials or ())
            required += [named] * bool(named)
        if qr_pass:
            elsewhere = qr_pass.doors is not None and self.door not in qr_pass.doors
            dates = _check_validity(qr_pass.valid_from, qr_pass.valid_until, self.rules.zone, moment)
            refusals += [dates, Reason.PASS_NOT_VALID if elsewhere else None]
        for layer in self._layers if masked is not None else ():
            if layer.mask == ("forbidden" if masked else "required"):
                refusals.append(Reason(f"mask_{layer.mask}"))
        combinations = frozenset(one | other for one in required[0] for other in required[-1]) if required else None
        return PolicyResult(tuple(dict.fromkeys(filter(None, refusals))), combinations or DEFAULT_CREDENTIALS)

    def terms_for(self, person: Person) -> tuple[frozenset[Allow], ...]:
        """The rules that bear on this person at this door, without their names: equal terms give equal access."""
        return tuple(
            frozenset(map(_unnamed, filter(self._is_here, rules)))
            for layer in self._layers
            for rules in _rules_for(person, layer)
        )

    @cached_property
    def _layers(self) -> list[RulesSettings]:
        if not (self.owner and (owners := self.owner.rules)):
            return [self.own]
        return [self.rules, owners.model_copy(update={"time_zone": owners.time_zone or self.own.time_zone})]

    def _is_here(self, rule: Allow) -> bool:
        return rule.doors is None or self.door in rule.doors


@lru_cache(maxsize=4096)
def group_key(group: str) -> str:
    """Equal for two spellings of one group."""
    return unicodedata.normalize("NFKC", group).casefold().strip()


@lru_cache(maxsize=1024)
def _unnamed(rule: Allow) -> Allow:
    return Allow(days=rule.days, hours=rule.hours, on_holidays=rule.on_holidays, credentials=rule.credentials)


def _check_validity(first: date | None, last: date | None, zone: tzinfo | None, moment: Moment) -> Reason | None:
    if (first or last) and not moment.trusted:
        return Reason.CLOCK_WRONG
    if last and moment.latest >= end_of(last, zone):
        return Reason.EXPIRED
    if first and moment.time < start_of(first, zone):
        return Reason.NOT_YET_VALID
    return None


def _rules_for(person: Person, layer: RulesSettings) -> Iterator[Sequence[Allow]]:
    """Their `allow` rules, and their limits if they have any. One rule of each list must hold."""
    groups = set(map(group_key, person.groups))

    def theirs(rules: Sequence[Allow]) -> list[Allow]:
        return [rule for rule in rules if rule.groups is None or not groups.isdisjoint(map(group_key, rule.groups))]

    yield theirs(layer.allow or _EVERYONE)
    if limits := theirs(layer.limit):
        yield limits


def _check_schedule(rules: list[Allow], layer: RulesSettings, moment: Moment) -> tuple[list[Allow], Reason | None]:
    """The rules that hold now, and the refusal if none does."""
    if not rules:
        return [], Reason.GROUP_NOT_ALLOWED
    if not moment.trusted:
        timeless = [rule for rule in rules if _always(rule) and (rule.on_holidays or not layer.has_holidays)]
        # A rule that may or may not hold now could ask for a second factor.
        certain = timeless and all(rule in timeless for rule in rules if rule.credentials)
        return timeless, None if certain else Reason.CLOCK_WRONG
    local = moment.time.astimezone(layer.zone)
    shifts = [(rule, start) for rule in rules if (start := _shift_start(rule, local))]
    holding = [rule for rule, start in shifts if rule.on_holidays or not layer.is_holiday(start.date())]
    return holding, None if holding else Reason.HOLIDAY if shifts else Reason.OUTSIDE_SCHEDULE


def _always(rule: Allow) -> bool:
    return set(rule.days) == set(DAYS) and minutes_of(rule.hours) == (0, MINUTES_A_DAY)


def _shift_start(rule: Allow, local: datetime) -> datetime | None:
    """The day on which the hours now running began. By the wall clock, so they follow daylight saving."""
    start, end = minutes_of(rule.hours)
    for days_ago in (0, 1):
        day = local - timedelta(days=days_ago)
        minute = local.hour * 60 + local.minute + days_ago * MINUTES_A_DAY
        if DAYS[day.weekday()] in rule.days and start <= minute < end:
            return day
    return None
