"""The `[intent]` and `[liveness]` sections of the config."""

from typing import Literal

from pydantic import Field

from mgface_edge.section import Section


class IntentSettings(Section):
    start: Literal["face", "button", "badge"] = Field(
        "face", description="What starts face recognition: a close face turned to the camera, a button, or a badge."
    )
    min_face_percent: float = Field(
        10, ge=5, le=60, description="A face is close from this size, in percent of the picture's shorter side."
    )
    button_pin: int | None = Field(
        None, ge=0, le=1023, description="The BCM number of the GPIO pin that the button joins to ground."
    )


class LivenessSettings(Section):
    enabled: bool = Field(True, description="Refuse prints and screens. Without it a photo of a member opens the door.")
