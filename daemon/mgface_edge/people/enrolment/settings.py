"""The `[enrolment]` section of the config."""

from typing import Literal

from pydantic import Field

from mgface_edge.section import Section


class EnrolmentSettings(Section):
    require_consent: bool = Field(False, description="Enrol nobody whose date of consent is not given.")
    purge_after_days: int = Field(
        90, ge=1, le=1095, description="A person is erased this many days after their last valid day."
    )
    date_order: Literal["unknown", "day-first", "month-first"] = Field(
        "unknown",
        description="How to read 01/02/2027 in a roster. While unknown, the roster's other dates must settle it.",
    )
