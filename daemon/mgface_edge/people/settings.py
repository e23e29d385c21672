"""The `[matching]` section of the config."""

from pydantic import Field

from mgface_edge.section import Section


class MatchingSettings(Section):
    one_stranger_in: int = Field(
        1000,
        ge=100,
        le=10_000_000,
        description="At most one stranger in this many approaches is taken for a member. Thresholds follow from it. "
        "Past 1,000, or with over 1,000 people, they are extrapolated beyond the data.",
    )
    top_k: int = Field(100, ge=10, le=1000, description="How many candidates of a masked face are re-ranked.")

    @property
    def stranger_rate(self) -> float:
        return 1 / self.one_stranger_in
