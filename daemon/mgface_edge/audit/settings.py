"""The `[log]` section of the config."""

from pydantic import Field

from mgface_edge.section import Section


class LogSettings(Section):
    retention_days: int = Field(90, ge=1, le=3650, description="Entries are deleted once they are this old.")
    max_megabytes: int = Field(
        350, ge=1, le=10_000, description="Past this size the oldest entries go early, and `health` shows `log_full`."
    )
