"""The `[camera]` section of the config."""

import re
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from mgface_edge.section import Section

_DEVICES = ("/dev/video", "/dev/v4l/")
_STREAM = re.compile(r"rtsps?://([\w.~%!$&'()*+,;=:-]+@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?([/?].*)?", re.ASCII)


class CameraSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    source: str = Field(
        "auto",
        min_length=1,
        max_length=1000,
        description='"picamera", a USB camera (/dev/v4l/by-id/..., or its number), an rtsp:// address or a video file. '
        '"auto" takes the Pi\'s camera if there is one, else the first USB camera.',
    )
    password_file: Path | None = Field(
        None, description="A file that holds the password of the user in rtsp://USER@HOST/..."
    )
    width: int = Field(640, ge=160, le=1920, description="Pixels asked of a Pi or USB camera.")
    height: int = Field(480, ge=120, le=1920, description="Pixels asked of a Pi or USB camera.")
    fps: int = Field(30, ge=5, le=60, description="Frames a second asked of a Pi or USB camera.")
    rotation: Literal[0, 90, 180, 270] = Field(0, description="Degrees clockwise that make the picture upright.")
    mirror: bool = Field(False, description="Undo a camera's mirroring.")
    focus_metres: float | None = Field(
        None, ge=0.1, le=10, description="Fix a Pi camera's focus at this distance. Unset, it focuses by itself."
    )
    exposure_stops: float = Field(
        0, ge=-4, le=4, description="Brighten (+) or darken (-) a Pi camera's picture. Try 1 for a back-lit doorway."
    )

    @field_validator("rotation", mode="before")
    @classmethod
    def _from_the_environment(cls, value: object) -> object:
        return int(value) if isinstance(value, str) and value.isdecimal() else value

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if "://" in self.source and not self.is_stream:
            raise ValueError("the address of a stream starts with rtsp:// or rtsps://")
        if "\0" in self.source or not (self.is_file or self.source.isprintable()):
            raise ValueError("source holds a character that can't be printed")
        if self.is_stream and not _STREAM.fullmatch(self.source):
            raise ValueError("write a stream as rtsp://USER@HOST:PORT/PATH, with its password in camera.password_file")
        if self.password_file and not (self.is_stream and urlsplit(self.source).username):
            raise ValueError("password_file needs a source such as rtsp://USER@HOST/PATH")
        return self

    @property
    def is_stream(self) -> bool:
        return self.source.startswith(("rtsp://", "rtsps://"))

    @property
    def is_file(self) -> bool:
        is_device = self.source in ("auto", "picamera") or self.source.isdecimal() or self.source.startswith(_DEVICES)
        return not (is_device or self.is_stream)
