"""The `[accelerator]` section of the config."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from mgface_edge.section import Section


class AcceleratorSettings(Section):
    delegate: Literal["none", "edgetpu", "ethos-u", "vx", "teflon"] = Field(
        "none", description="What runs the backbone. One that fails its check at start leaves the work to the CPU."
    )
    library_file: Path | None = Field(None, description="The delegate's library, if the system does not find it.")

    @model_validator(mode="after")
    def _check_library(self) -> Self:
        if self.library_file and self.delegate == "none":
            raise ValueError("library_file needs accelerator.delegate to say which kind it is")
        return self
