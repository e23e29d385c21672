"""Asks for head turns in a random order and at random times, which a recording seldom fits."""

import math
import random
from collections import deque
from statistics import median

from mgface_edge.events import Prompt

TURN_LEFT, TURN_RIGHT, FACE_CAMERA = "turn_left", "turn_right", "face_camera"
ANSWER_SECONDS = 4.0
_TURNS = 3
_HOLD_SECONDS = (0.4, 1.6)
_TURNED = 0.18  # eye distances; flat prints reach 0.07 however they are turned, and bent ones 0.17
_REACTION_SECONDS = 0.2

_FREE_FAILURES = 3
_FAILURE_WINDOW_SECONDS = 1800.0
_FIRST_WAIT_SECONDS = 30.0
_LONGEST_WAIT_SECONDS = 900.0


class Challenge:
    """A turn the wrong way, or before it was asked for, fails it. That shows only when its time is up."""

    def __init__(self, at: float, facing: list[float], turns: int, rng: random.Random) -> None:
        """`facing` are the turns of the head so far."""
        self.started_at = at
        self.answered = False
        self._straight = median(facing)
        self._turns_left, self._rng = turns, rng
        self._spoilt = False
        self._code, self._asked_at = FACE_CAMERA, at
        self._next_turn_at = at
        self._prompt: Prompt | None = None

    def timed_out(self, at: float) -> bool:
        return at - self._asked_at >= ANSWER_SECONDS

    def take_prompt(self) -> Prompt | None:
        prompt, self._prompt = self._prompt, None
        return prompt

    def see(self, at: float, turn: float) -> None:
        if self.answered or self._spoilt or self.timed_out(at):
            return
        turn -= self._straight
        turned = abs(turn) >= _TURNED
        if self._code != FACE_CAMERA:
            if turned:
                self._spoilt = (turn > 0) != (self._code == TURN_LEFT) or at - self._asked_at < _REACTION_SECONDS
                if not self._spoilt:
                    self._turns_left, self._next_turn_at = self._turns_left - 1, math.inf
                    self._ask(FACE_CAMERA, at)
        elif self._next_turn_at == math.inf:
            if abs(turn) < _TURNED / 2:
                self.answered = not self._turns_left
                self._next_turn_at = at + self._rng.uniform(*_HOLD_SECONDS)
                self._asked_at = at
        elif turned and at > self.started_at:
            self._spoilt = True
        elif at >= self._next_turn_at:
            self._ask(self._rng.choice((TURN_LEFT, TURN_RIGHT)), at)

    def _ask(self, code: str, at: float) -> None:
        self._code, self._asked_at, self._prompt = code, at, Prompt(code, ANSWER_SECONDS)


class Challenges:
    """Limits failed challenges for the whole door: a limit for each person would tell whose picture it is."""

    def __init__(self, rng: random.Random | None = None) -> None:
        self._rng = rng or random.SystemRandom()
        self._unanswered: deque[Challenge] = deque(maxlen=100)

    def start(self, at: float, facing: list[float]) -> Challenge | None:
        """None while the door must wait. One counts as failed from its start, so walking off saves nothing."""
        failed = [one.started_at for one in self._unanswered if at - one.started_at < _FAILURE_WINDOW_SECONDS]
        if len(failed) >= _FREE_FAILURES:
            wait = min(_FIRST_WAIT_SECONDS * 2 ** (len(failed) - _FREE_FAILURES), _LONGEST_WAIT_SECONDS)
            if at - failed[-1] < wait:
                return None
        challenge = Challenge(at, facing, _TURNS + min(len(failed) // 2, 2), self._rng)
        self._unanswered.append(challenge)
        return challenge

    def forgive(self, challenge: Challenge) -> None:
        """Its face turned out to be live."""
        if challenge in self._unanswered:
            self._unanswered.remove(challenge)
