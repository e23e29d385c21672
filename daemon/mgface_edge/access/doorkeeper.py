"""Turns scenes into decisions: one for each approach, and none for those who only pass by."""

import uuid
from collections.abc import Callable, Iterator
from datetime import datetime

from mgface_edge.access.decision import Decision
from mgface_edge.access.judge import Judge
from mgface_edge.face.approach import Approach
from mgface_edge.face.association import TrackAssociator
from mgface_edge.face.scene import Scene
from mgface_edge.reasons import Reason

_BUTTON_SECONDS = 10.0
_BLIND_SECONDS = 5.0  # a camera that stalls and comes back must not find the same person new


class Doorkeeper:
    def __init__(
        self, doorway: TrackAssociator, judge: Judge, wall: Callable[[], datetime], needs_button: bool
    ) -> None:
        self._doorway = doorway
        self._judge = judge
        self._wall = wall
        self._needs_button = needs_button
        self._pressed_at = self._answered_at = float("-inf")

    def attend(self, scene: Scene) -> Iterator[Decision]:
        asked = self._pressed_at > self._answered_at and scene.at - self._pressed_at < _BUTTON_SECONDS
        approach = self._doorway.see(scene, welcome_newcomers=asked or not self._needs_button)
        if approach and scene.nearest:
            if approach.person_id is None:
                self._judge.allowance.note_stranger(scene.at)
            if approach.outcome and self._judge.is_another_member(approach):
                self._doorway.hand_over(approach, scene.nearest)
            elif approach.outcome and asked:
                approach.try_again(scene.at)
            elif not approach.outcome and (asked or not self._needs_button):
                yield from self._weigh(approach)
            elif approach.attempt is None:
                approach.wants_in = False
        yield from self._see_off(scene.at)

    def wait(self, now: float) -> Iterator[Decision]:
        """For a moment without a frame."""
        return self._see_off(now - _BLIND_SECONDS)

    def close(self) -> Iterator[Decision]:
        return self._see_off(float("inf"))

    def press_button(self, at: float) -> None:
        """One press is good for one decision. Safe from any thread."""
        self._pressed_at = at

    def _weigh(self, approach: Approach) -> Iterator[Decision]:
        reason = self._judge.weigh(approach)
        # One person can be taken for two, say as their mask comes off. Only the first of them is let in.
        for earlier in self._doorway.approaches:
            if earlier is not approach and approach.person_id and earlier.person_id == approach.person_id:
                earlier.wants_in = False
                if earlier.let_in:
                    approach.outcome = earlier.outcome
                    self._judge.allowance.note_grant()
                    return
        if reason:
            self._answered_at = approach.looked_at
            yield self._decide(approach, reason)

    def _see_off(self, at: float) -> Iterator[Decision]:
        for approach in self._doorway.departed(at):
            if approach.wants_in and not approach.outcome:
                refusal = approach.attempt.refusal if approach.attempt else approach.flaw
                yield self._decide(approach, refusal or Reason.LEFT_TOO_SOON)

    def _decide(self, approach: Approach, reason: Reason) -> Decision:
        approach.outcome = reason
        if approach.let_in:
            self._judge.allowance.note_grant()
        if reason is Reason.SPOOF and approach.person_id:
            self._judge.spoofs.note(approach.person_id, approach.seen_at)
        match = approach.attempt.match if approach.attempt else None
        person = self._judge.gallery.person(approach.person_id) if approach.person_id else None
        return Decision(
            id=uuid.uuid4().hex,
            time=self._wall(),
            granted=reason is Reason.GRANTED,
            reason=reason,
            person_id=person.id if person else None,
            name=person.name if person else None,
            masked=match.masked if match else None,
            route=match.route if match else None,
            score=match.candidates[0].score if match and match.candidates else None,
            first_seen_at=approach.first_seen_at,
            frame_captured_at=approach.seen_at,
        )
