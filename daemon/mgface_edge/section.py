"""The base of every config section."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, field_validator


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*")
    @classmethod
    def _no_nul(cls, value: object) -> object:
        """No file, device or host can be named with one, and each library fails on it in its own way."""
        if isinstance(value, str | Path) and "\0" in str(value):
            raise ValueError("it holds a NUL character: type it again")
        return value
