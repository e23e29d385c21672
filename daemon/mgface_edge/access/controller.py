"""Credentials and admins' commands come in, the policy is asked, the lock is told, and events go out."""

import math
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from mgface_edge.access.attempts import AccessAttempt, Attempts, People
from mgface_edge.access.lockdown import Lockdown
from mgface_edge.access.outputs import Answer, Lock, Panel
from mgface_edge.access.policy import MASK_REFUSALS, AccessPolicy
from mgface_edge.access.used_passes import UsedPasses
from mgface_edge.clock import Moment
from mgface_edge.credentials import Credential, FaceCredential, FaceLeft, FaceRequest
from mgface_edge.errors import UserError
from mgface_edge.events import AdminUnlock, Alarm, Decision, Event, LockAnswered, Mode, ModeChanged, UnlockOutcome
from mgface_edge.people.person import Person
from mgface_edge.reasons import Reason

TICK_SECONDS = 0.1
MAX_HOLD_OPEN_SECONDS = 24 * 3600
HOLD_PULSE_SECONDS = 5.0
"""A door is held open by overlapping pulses of this length, so it closes by itself if the daemon dies."""
HOLD_RENEW_SECONDS = 2.0
BUTTON_SECONDS = 10.0
ANSWER_SECONDS = 2.0
"""How long after an unlock's end of life its answer may still come."""
RETRY_SECONDS = 2.0
MOST_RETRIES = 3
_WORTH_A_RETRY = ("broker_offline", "too_late", "relay_failed", "panel_offline")
_FACE_FACTS = ("approach_id", "masked", "route", "score", "pass_mark", "crop")


class DoorTimes(Protocol):
    @property
    def pulse_seconds(self) -> float: ...
    @property
    def unlock_lifetime_seconds(self) -> float: ...


@dataclass(frozen=True)
class _FaceOutcome:
    """The last decision about a recognised face that is still in view."""

    at: float
    reason: Reason
    masked: bool | None
    unlock: UnlockOutcome | None
    count: int


def new_id() -> str:
    return uuid.uuid4().hex


class AccessController:
    """Owns the mode, the hold-open, a pending second factor, retries and the lock's answer. Safe from any thread."""

    def __init__(
        self,
        *,
        times: DoorTimes,
        face_starts_with: str,
        people: People,
        policy: Callable[[], AccessPolicy],
        moment: Callable[[], Moment],
        lockdown: Lockdown,
        used_passes: UsedPasses,
        lock: Lock | None,
        panel: Panel | None = None,
        publish: Callable[[Event], object],
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._times, self._starts_with, self._people = times, face_starts_with, people
        self._policy, self._moment, self._lockdown, self._used_passes = policy, moment, lockdown, used_passes
        self._lock, self._panel, self._publish, self._now = lock, panel, publish, now
        self._mutex = threading.RLock()
        self._attempts = Attempts(people, policy, moment)
        self._faces: dict[str, _FaceOutcome | None] = {}
        """By approach: the recognised faces that are in view."""
        self._admitted: frozenset[str] = frozenset()
        self._let_in_without_face: tuple[str | None, float] = (None, -math.inf)
        self._answers: list[Answer] = []
        self._announced: Mode | None = None
        self._held_until = self._renew_at = self._pressed_at = self._asked_at = -math.inf

    @property
    def mode(self) -> Mode:
        if self._policy().locked_down:
            return Mode.LOCKDOWN
        return Mode.HOLD_OPEN if self._held_until > self._now() else Mode.NORMAL

    @property
    def held_seconds(self) -> float:
        return max(0, self._held_until - self._now()) if self.mode is Mode.HOLD_OPEN else 0

    @property
    def face_request(self) -> FaceRequest:
        """Takes no lock: the main loop reads it for every frame."""
        pending = self._attempts.pending
        claimed = pending.person_id if pending and "face" in pending.missing else None
        pressed = self._now() - self._pressed_at < BUTTON_SECONDS
        wanted = self._starts_with == "face" or pressed or claimed is not None or bool(pending and pending.face)
        return FaceRequest(wanted, self._asked_at, claimed, self._admitted)

    def handle(self, item: Credential | FaceLeft | Event) -> None:
        if isinstance(item, Event):
            self._publish(item)
            return
        with self._mutex:
            if isinstance(item, FaceLeft):
                self._faces.pop(item.approach_id, None)
                self._admitted -= {item.approach_id}
            elif not isinstance(item, FaceCredential) or self._is_news(item):
                self._settle(self._attempts.present(item, self._now()))

    def tick(self) -> None:
        """Call every TICK_SECONDS, for what ends by itself."""
        with self._mutex:
            now = self._now()
            self._keep_mode()
            self._settle(self._attempts.tick(now))
            self._publish(Alarm("guessing", self._attempts.limiter.alarm(now)))
            for answer in self._answers:
                if now >= answer.due_at:
                    answer.give("no_answer")
            self._answers = [answer for answer in self._answers if not answer.done()]

    def close(self) -> None:
        with self._mutex:
            self._settle(self._attempts.drop_pending(self._now()))

    def press_button(self) -> None:
        """One press is good for one decision."""
        self._pressed_at = self._asked_at = self._now()

    def set_lockdown(self, on: bool) -> None:
        """Either way it ends a hold-open. Once a lockdown has returned or raised, nothing more goes out."""
        with self._mutex:
            self._held_until = -math.inf
            try:
                self._lockdown.set(on)
            finally:
                self._keep_mode()

    def hold_open(self, seconds: float) -> None:
        with self._mutex:
            if self.mode is Mode.LOCKDOWN:
                raise UserError("The door is in lockdown", "End that first, with `mgface-edge door normal`.")
            if self._policy().rules.observe_only:
                raise UserError("This door is only observing", "Set rules.observe_only = false first.")
            if not self._lock:
                raise UserError("This door's lock is the panel's", "Hold it open from the panel.")
            self._lock.check_can_hold_open()
            self._held_until, self._renew_at = self._now() + min(seconds, MAX_HOLD_OPEN_SECONDS), -math.inf
            self._keep_mode()

    def unlock(self, asked_at: float) -> tuple[UnlockOutcome, Answer | None]:
        """One pulse for an admin. The lock's answer, if it gives any, comes in time."""
        with self._mutex:
            unlock_id = new_id()
            outcome, answer = self._open("remote", asked_at, unlock_id)
            self._publish(AdminUnlock(unlock_id, outcome))
            self._publish_answer(unlock_id, answer)
            return outcome, answer

    def _is_news(self, face: FaceCredential) -> bool:
        """A recognised face is repeated for as long as it stays, and gets one decision unless something changes."""
        if face.approach_id in self._admitted:
            return False
        if face.refusal:
            return True
        person_id, until = self._let_in_without_face
        if face.person_id == person_id and face.first_seen_at < until:
            self._admitted |= {face.approach_id}
            return False
        pending, last = self._attempts.pending, self._faces.setdefault(face.approach_id, None)
        if last is None or self._pressed_at > last.at or (pending and pending.person_id == face.person_id):
            return True
        if last.unlock in _WORTH_A_RETRY:
            ready = self._panel.online if self._panel and not self._lock else bool(self._lock and self._lock.ready)
            return ready and last.count <= MOST_RETRIES and self._now() - last.at >= RETRY_SECONDS
        return last.reason in MASK_REFUSALS and face.masked != last.masked

    def _settle(self, results: Iterable[AccessAttempt | Event]) -> None:
        claimed = self.face_request.claimed_person_id
        for result in results:
            self._decide(result) if isinstance(result, AccessAttempt) else self._publish(result)
        if self.face_request.claimed_person_id != claimed:  # a face that was refused meanwhile gets another attempt
            self._asked_at = self._now()

    def _decide(self, attempt: AccessAttempt) -> None:
        decision_id, face = new_id(), attempt.face
        person = self._people.person(attempt.person_id) if attempt.person_id else None
        reason, outcome, answer = attempt.reason, None, None
        if reason is Reason.GRANTED:
            reason, outcome, answer = self._admit(attempt, person, decision_id)
        now = self._now()
        if face:
            self._pressed_at = -math.inf
            if not face.refusal and face.approach_id in self._faces:
                tries = last.count if (last := self._faces[face.approach_id]) else 0
                self._faces[face.approach_id] = _FaceOutcome(now, reason, face.masked, outcome, tries + 1)
                if outcome == "sent" or reason is Reason.OBSERVE_ONLY:
                    self._admitted |= {face.approach_id}
        elif outcome == "sent":
            self._let_in_without_face = attempt.person_id, now + self._times.pulse_seconds
        self._publish(
            Decision(
                id=decision_id,
                time=self._moment().time,
                reason=reason,
                person_id=person.id if person else None,
                name=person.name if person else None,
                credentials=tuple(attempt.shown),
                latency_ms=round(1000 * (now - attempt.began_at)),
                unlock=outcome,
                awaits_answer=answer is not None,
                unknown_badge=attempt.badge if reason is Reason.UNKNOWN_BADGE else None,
                **({key: getattr(face, key) for key in _FACE_FACTS} if face else {}),
            )
        )
        self._publish_answer(decision_id, answer)

    def _admit(
        self, attempt: AccessAttempt, person: Person | None, decision_id: str
    ) -> tuple[Reason, UnlockOutcome | None, Answer | None]:
        if person is None:
            return Reason.UNKNOWN, None, None
        card = None
        if self._panel:
            cards = filter(self._panel.can_send, filter(None, (attempt.badge, *person.badges)))
            if not (card := next(cards, None)):
                return Reason.NO_CARD_NUMBER, None, None
        spent = attempt.qr_pass.id if attempt.qr_pass and attempt.qr_pass.one_use else None
        if spent and not self._used_passes.use(spent):
            return Reason.PASS_USED, None, None
        cause = "face" if attempt.face else next(iter(attempt.shown))
        outcome, answer = self._open(cause, attempt.earned_at, decision_id, card)
        if spent and outcome != "sent":
            self._used_passes.give_back(spent)
        return Reason.GRANTED, outcome, answer

    def _open(
        self, cause: str, earned_at: float, unlock_id: str, card: str | None = None, seconds: float | None = None
    ) -> tuple[UnlockOutcome, Answer | None]:
        """The only way to the lock and the panel."""
        policy, lifetime = self._policy(), self._times.unlock_lifetime_seconds
        if policy.locked_down:
            return "lockdown", None
        if policy.rules.observe_only:
            return "observe_only", None
        answer = Answer(earned_at + lifetime + ANSWER_SECONDS)
        outcome: UnlockOutcome = "no_lock"
        answers = False
        if self._panel and card:
            # With a lock of its own as well, the door opens whatever the panel says.
            answers = self._panel.send(card, earned_at + lifetime / 2, (lambda _: None) if self._lock else answer.give)
            outcome = "sent" if answers else "panel_offline"
        if self._lock:
            panel_took_it = answers
            answers = seconds is None and self._lock.expect_answer(unlock_id, answer.give)
            outcome = self._lock.open(cause, earned_at, unlock_id, seconds)
            if panel_took_it and outcome != "sent":  # a retry would send the card twice
                return "sent", None
        if outcome != "sent" or not answers:
            return outcome, None
        self._answers.append(answer)
        return outcome, answer

    def _publish_answer(self, unlock_id: str, answer: Answer | None) -> None:
        if answer:
            answer.add_done_callback(lambda given: self._publish(LockAnswered(unlock_id, given.result())))

    def _keep_mode(self) -> None:
        if (mode := self.mode) is Mode.LOCKDOWN:
            self._held_until = -math.inf
        if mode is not self._announced:
            self._announced = mode
            self._publish(ModeChanged(mode))
        now = self._now()
        seconds = min(self._held_until - now, HOLD_PULSE_SECONDS)
        if seconds >= 0.2 and now >= self._renew_at:
            outcome, _ = self._open("hold_open", now, new_id(), seconds=seconds)
            self._renew_at = self._now() + (HOLD_RENEW_SECONDS if outcome == "sent" else 3 * TICK_SECONDS)
