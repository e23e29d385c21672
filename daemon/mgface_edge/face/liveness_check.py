"""Settles whether one attempt's face is live. It knows no names, so members' and strangers' pictures fare alike."""

import math

from mgface_edge.domain import Floats
from mgface_edge.events import Prompt
from mgface_edge.face.challenge import ANSWER_SECONDS, Challenge, Challenges
from mgface_edge.face.evidence import Evidence, Sample, Verdict
from mgface_edge.reasons import Reason

_PROMPT_AFTER_SECONDS = 1.3
_SPOOF_AFTER_SECONDS = 1.8  # a hand or a passer-by may hide the doorway for a moment
_SPOOF_LASTS_SECONDS = 0.5


class LivenessCheck:
    def __init__(self, challenges: Challenges, same_face: float) -> None:
        self.checked_until = self.live_at = -math.inf
        self.refusal: Reason | None = Reason.LEFT_TOO_SOON
        """Why the face would be refused if it left now. None while it is live."""
        self._challenges, self._same_face = challenges, same_face
        self._evidence = Evidence(same_face)
        self._turns: list[float] = []
        self._challenge: Challenge | None = None
        self._challenged: Floats | None = None
        self._began_at = self._unproven_since = self._spoof_since = math.inf

    def add(self, sample: Sample) -> None:
        self.checked_until, self._unproven_since = sample.at, min(self._unproven_since, sample.at)
        self._began_at = min(self._began_at, sample.at)
        self._evidence.add(sample)
        self._turns.append(sample.cues.turn)
        if self._challenge and self._is_challenged(sample.embedding):
            self._challenge.see(sample.at, sample.cues.turn)

    def settle(self, embedding: Floats) -> Reason | None:
        """GRANTED if the face with this embedding is live, a refusal if that is final, else None."""
        at, challenge = self.checked_until, self._challenge
        verdict = self._verdict(embedding)
        if verdict is Verdict.LIVE:
            if challenge:
                self._challenges.forgive(challenge)
            self.refusal, self._unproven_since, self._spoof_since = None, math.inf, math.inf
            return Reason.GRANTED
        waited = at - self._unproven_since
        if verdict is Verdict.SPOOF:
            self.refusal, self._spoof_since = Reason.SPOOF, min(self._spoof_since, at)
            final = waited >= _SPOOF_AFTER_SECONDS and at - self._spoof_since >= _SPOOF_LASTS_SECONDS
            return self.refusal if final else None
        self._spoof_since = math.inf
        if waited < _PROMPT_AFTER_SECONDS:
            self.refusal = Reason.LEFT_TOO_SOON
            return None
        if not challenge and (challenge := self._challenges.start(at, self._turns)):
            self._challenge, self._challenged = challenge, embedding
            challenge.see(at, self._turns[-1])
        # The other cues can still settle it while the prompt shows, or while the door may give none.
        self.refusal = Reason.PROMPT_UNANSWERED if challenge else Reason.TOO_MANY_PROMPTS
        final = challenge.timed_out(at) if challenge else waited >= _PROMPT_AFTER_SECONDS + ANSWER_SECONDS
        return self.refusal if final else None

    @property
    def answer_is_due(self) -> bool:
        """A picture would have been refused by now."""
        return self.checked_until - self._began_at >= _SPOOF_AFTER_SECONDS

    def is_live(self, embedding: Floats) -> bool:
        return self._verdict(embedding) is Verdict.LIVE

    def take_prompt(self) -> Prompt | None:
        prompt = self._challenge.take_prompt() if self._challenge else None
        return prompt if self.refusal else None

    def _verdict(self, embedding: Floats) -> Verdict:
        answered = bool(self._challenge and self._challenge.answered and self._is_challenged(embedding))
        verdict = self._evidence.verdict(embedding, answered)
        if verdict is Verdict.LIVE:
            self.live_at = self.checked_until
        return verdict

    def _is_challenged(self, embedding: Floats) -> bool:
        return self._challenged is not None and bool(embedding @ self._challenged >= self._same_face)
