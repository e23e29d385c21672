"""Gathers one person's credentials until the policy accepts or refuses them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from mgface_edge.access.guessing import GuessLimiter
from mgface_edge.access.policy import MASK_REFUSALS, AccessPolicy, PolicyResult
from mgface_edge.clock import Moment
from mgface_edge.credentials import BadgeRead, Credential, CredentialKind, FaceCredential, PassScanned, PinEntered
from mgface_edge.events import Prompt
from mgface_edge.people.person import Person, QrPass
from mgface_edge.reasons import Reason

SECOND_FACTOR_SECONDS = 15.0
MASK_SECONDS = 3.0
_MASK_PROMPTS = {Reason.MASK_REQUIRED: "put_on_mask", Reason.MASK_FORBIDDEN: "lower_mask"}
_NEXT_PROMPTS = {"badge": "show_badge", "face": "look_here", "pin": "enter_pin", "pass": "show_pass"}


class People(Protocol):
    def __len__(self) -> int: ...
    def person(self, person_id: str, /) -> Person | None: ...
    def person_by_badge(self, badge: str, /) -> Person | None: ...
    def person_by_pass(self, code: str, /) -> tuple[Person, QrPass] | None: ...
    def people_with_pin(self, pin: str, /) -> list[Person]: ...
    def pin_matches(self, person: Person, pin: str, /) -> bool: ...


@dataclass(eq=False)
class AccessAttempt:
    person_id: str | None
    shown: dict[CredentialKind, Credential]
    reason: Reason = Reason.SECOND_FACTOR_MISSING
    """How it ends, or would end if nothing more were shown."""
    ends_at: float = 0
    missing: frozenset[str] = frozenset()
    qr_pass: QrPass | None = field(default=None, repr=False)

    @property
    def face(self) -> FaceCredential | None:
        return face if isinstance(face := self.shown.get("face"), FaceCredential) else None

    @property
    def badge(self) -> str | None:
        return read.badge if isinstance(read := self.shown.get("badge"), BadgeRead) else None

    @property
    def earned_at(self) -> float:
        return max(credential.presented_at for credential in self.shown.values())

    @property
    def began_at(self) -> float:
        return min(getattr(one, "first_seen_at", one.presented_at) for one in self.shown.values())


class Attempts:
    """Yields each attempt as it ends, and the prompts on the way. The controller calls it under its lock."""

    def __init__(self, people: People, policy: Callable[[], AccessPolicy], moment: Callable[[], Moment]) -> None:
        self._people, self._policy, self._moment = people, policy, moment
        self.limiter = GuessLimiter()
        self.pending: AccessAttempt | None = None
        self._delayed: BadgeRead | None = None

    def present(self, credential: Credential, now: float) -> Iterator[AccessAttempt | Prompt]:
        yield from self._expire(now)
        match credential:
            case FaceCredential(refusal=Reason() as refusal):
                yield AccessAttempt(credential.person_id, {"face": credential}, refusal)
            case FaceCredential():
                yield from self._add(credential.person_id, "face", credential, now)
            case BadgeRead() if self.limiter.must_wait("badge", now):
                self._delayed = credential
            case BadgeRead():
                self._delayed = None
                holder = self._people.person_by_badge(credential.badge)
                yield from self._add(holder.id if holder else None, "badge", credential, now)
            case PassScanned():
                found = self._people.person_by_pass(credential.code)
                yield from self._add(found[0].id if found else None, "pass", credential, now)
            case PinEntered():
                yield from self._add_pin(credential, now)

    def tick(self, now: float) -> Iterator[AccessAttempt | Prompt]:
        yield from self._expire(now)
        if self._delayed:
            yield from self.present(self._delayed, now)

    def drop_pending(self, now: float) -> Iterator[AccessAttempt]:
        if attempt := self.pending:
            self.pending = None
            if attempt.person_id is None and attempt.reason is Reason.SECOND_FACTOR_MISSING:
                self.limiter.note_miss("pin", now)
            yield attempt

    def _expire(self, now: float) -> Iterator[AccessAttempt]:
        if self.pending and now >= self.pending.ends_at:
            yield from self.drop_pending(now)

    def _add(
        self, person_id: str | None, kind: CredentialKind, credential: Credential, now: float
    ) -> Iterator[AccessAttempt | Prompt]:
        if person_id is None:
            self.limiter.note_miss(kind, now)
            yield AccessAttempt(None, {kind: credential}, Reason(f"unknown_{kind}"))
        elif self.pending and self.pending.person_id in (None, person_id):
            self.pending.person_id, self.pending.shown[kind] = person_id, credential
            yield from self._judge(self.pending, now)
        else:
            yield from self._judge(AccessAttempt(person_id, {kind: credential}), now)

    def _add_pin(self, entry: PinEntered, now: float) -> Iterator[AccessAttempt | Prompt]:
        if self.pending and "pin" in self.pending.missing:
            yield from self._add(self.pending.person_id, "pin", entry, now)
            return
        ways = self._policy().ways_with_a_pin
        attempt = AccessAttempt(None, {"pin": entry}, Reason.CREDENTIAL_NOT_ACCEPTED)
        if "pin" in ways and self.limiter.must_wait("pin", now):
            attempt.reason = Reason.TOO_MANY_PINS
        elif "pin" in ways:
            holders = [one for one in self._people.people_with_pin(entry.pin) if self._takes_pin_alone(one)]
            if len(holders) == 1:
                yield from self._judge(AccessAttempt(holders[0].id, {"pin": entry}), now)
                return
            attempt.reason = Reason.WRONG_PIN
            self.limiter.note_miss("pin", now)
        elif ways:
            attempt.reason = Reason.SECOND_FACTOR_MISSING
        if ways <= {"pin"}:
            yield attempt
            return
        yield from self.drop_pending(now)  # it may be the first of two factors
        self.pending, attempt.ends_at = attempt, now + SECOND_FACTOR_SECONDS
        yield Prompt("show_badge" if any("badge" in way for way in ways) else "look_here", SECOND_FACTOR_SECONDS)

    def _takes_pin_alone(self, person: Person) -> bool:
        return self._check(person).accepts({"pin"})

    def _judge(self, attempt: AccessAttempt, now: float) -> Iterator[AccessAttempt | Prompt]:
        """Everything is looked up again, since a credential may have been revoked while it waited."""
        before = attempt.reason, attempt.missing
        attempt.reason = self._reason(attempt, now)
        if attempt.reason in MASK_REFUSALS:
            code, seconds = _MASK_PROMPTS[attempt.reason], MASK_SECONDS
        elif attempt.reason is Reason.SECOND_FACTOR_MISSING:
            code = next(code for kind, code in _NEXT_PROMPTS.items() if kind in attempt.missing)
            seconds = SECOND_FACTOR_SECONDS
        else:
            if attempt is self.pending:
                self.pending = None
            yield attempt
            return
        if attempt is not self.pending:
            yield from self.drop_pending(now)
        elif before == (attempt.reason, attempt.missing):
            return
        oldest = min(credential.presented_at for credential in attempt.shown.values())
        self.pending, attempt.ends_at = attempt, min(now + seconds, oldest + SECOND_FACTOR_SECONDS)
        yield Prompt(code, attempt.ends_at - now, attempt.face.approach_id if attempt.face else None)

    def _reason(self, attempt: AccessAttempt, now: float) -> Reason:
        if not (person := self._people.person(attempt.person_id or "")):
            return Reason.UNKNOWN
        if attempt.badge and attempt.badge not in person.badges:
            return Reason.UNKNOWN_BADGE
        if isinstance(scan := attempt.shown.get("pass"), PassScanned):
            if not (found := self._people.person_by_pass(scan.code)):
                return Reason.UNKNOWN_PASS
            attempt.qr_pass = found[1]
        verdict = self._check(person, attempt.face.masked if attempt.face else None, attempt.qr_pass)
        if attempt.face and not any("face" in whole for whole in verdict.combinations):
            verdict = self._check(person, None, attempt.qr_pass)  # the mask on a face that does not count
        if verdict.refusals:
            return verdict.refusals[0]
        if isinstance(entry := attempt.shown.get("pin"), PinEntered):
            if verdict.accepts(attempt.shown.keys() - {"pin"}) or all("pin" not in one for one in verdict.combinations):
                del attempt.shown["pin"]  # perhaps somebody else's
            elif self.limiter.pin_is_blocked(person.id, now):
                return Reason.TOO_MANY_PINS
            elif not self._people.pin_matches(person, entry.pin):
                self.limiter.note_miss("pin", now, person.id)
                return Reason.WRONG_PIN
            else:
                self.limiter.note_right_pin(person.id)
        if verdict.accepts(attempt.shown):
            return Reason.OBSERVE_ONLY if self._policy().rules.observe_only else Reason.GRANTED
        attempt.missing = verdict.missing(attempt.shown)
        return Reason.SECOND_FACTOR_MISSING if attempt.missing else Reason.CREDENTIAL_NOT_ACCEPTED

    def _check(self, person: Person, masked: bool | None = None, qr_pass: QrPass | None = None) -> PolicyResult:
        return self._policy().check(person, self._moment(), masked, qr_pass)
