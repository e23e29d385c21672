"""A shortlist, in words and as JSON."""

from dataclasses import dataclass
from typing import Any, Literal

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.photos import BadPhoto
from mgface_edge.people.person import Person, printable
from mgface_edge.people.shortlist.regions import RegionShare

Lead = Literal["clear", "likely", "close", "nobody", "unusable"]
CLEAR_PROBABILITY = 0.95
LIKELY_TIMES = 5
"""How many times likelier than the runner-up the first must be for it not to be a close call."""


def percent(probability: float) -> str:
    """Never 0 or 100, which no measurement could show."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


@dataclass(frozen=True)
class Suggestion:
    person: Person
    score: float
    probability: float
    findings: tuple[RegionShare, ...]
    portrait: bytes
    """Their first enrolled face, a JPEG."""

    @property
    def chance(self) -> str:
        return percent(self.probability)

    @property
    def grounds(self) -> str:
        phrases = {"strong": "agrees strongly", "some": "agrees", "differs": "differs"}
        regions = {
            phrase: ", ".join(finding.region.name for finding in self.findings if finding.agreement == level)
            for level, phrase in phrases.items()
        }
        told = "; ".join(f"{phrase}: {names}" for phrase, names in regions.items() if names)
        return (told or "no region stands out").capitalize()

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.person.name,
            "id": self.person.id,
            "probability": round(self.probability, 4),
            "score": round(self.score, 4),
            "suspended": self.person.suspended,
            "regions": [
                {"region": one.region.name, "agreement": one.agreement, "share": one.share and round(one.share, 4)}
                for one in self.findings
            ],
        }


@dataclass(frozen=True)
class Shortlist:
    suggestions: tuple[Suggestion, ...] = ()
    face: bytes = b""
    """The aligned face that was asked about, a JPEG. Empty if there was none."""
    masked: bool | None = None
    problem: UserError | None = None
    """What is wrong with the picture. With suggestions too, their probabilities are not to be trusted."""
    pass_mark: float | None = None
    """The score from which the door would recognise this one picture."""

    @property
    def was_read(self) -> bool:
        return not (isinstance(self.problem, BadPhoto) and self.problem.code in ("unreadable", "too_large"))

    @property
    def nobody_probability(self) -> float:
        return max(0.0, 1 - sum(suggestion.probability for suggestion in self.suggestions))

    @property
    def nobody_chance(self) -> str:
        return percent(self.nobody_probability)

    @property
    def lead(self) -> Lead:
        if not self.face:
            return "unusable"
        if self.nobody_probability >= 0.5:
            return "nobody"
        first, second = [*(suggestion.probability for suggestion in self.suggestions), 0][:2]
        if first < LIKELY_TIMES * second:
            return "close"
        return "clear" if first >= CLEAR_PROBABILITY and not self.problem else "likely"

    @property
    def headline(self) -> str:
        first, second = [*(suggestion.person.name for suggestion in self.suggestions), "", ""][:2]
        return {
            "clear": f"{first}, by a clear lead",
            "likely": f"Probably {first}, but not certain",
            "close": f"A close call between {first} and {second}",
            "nobody": "Probably nobody enrolled" if first else "Nobody is enrolled",
            "unusable": "No face to compare",
        }[self.lead]

    def to_json(self) -> dict[str, Any]:
        return {
            "masked": self.masked,
            "lead": self.lead,
            "summary": self.headline,
            "nobody_probability": round(self.nobody_probability, 4) if self.face else None,
            "pass_mark": self.pass_mark and round(self.pass_mark, 4),
            "problem": self.problem and str(self.problem),
            "candidates": [suggestion.to_json() for suggestion in self.suggestions],
        }

    def __str__(self) -> str:
        lines = [f"{self.headline}{' (masked)' if self.masked else ''}.{f' {self.problem}' if self.problem else ''}"]
        width = max((len(suggestion.person.name) for suggestion in self.suggestions), default=0)
        for place, one in enumerate(self.suggestions, 1):
            suspended = "Suspended. " if one.person.suspended else ""
            lines.append(f"{place:4}  {one.chance:>8}  {one.person.name:{width}}  {suspended}{one.grounds}")
        if self.suggestions:
            lines.append(f"{'':4}  {self.nobody_chance:>8}  none of these")
        return "\n".join(map(printable, lines))
