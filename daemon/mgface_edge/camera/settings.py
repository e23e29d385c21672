"""The `[camera]` section of the config."""

import re
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from mgface_edge.section import Section

_DEVICES = ("/dev/video", "/dev/v4l/")
_SCHEMES = ("rtsp://", "rtsps://", "http://", "https://")
_LEAST_REGION = 0.2
_STREAM = re.compile(r"\w+://([\w.~%!$&'()*+,;=:-]+@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?([/?].*)?", re.ASCII)


class CameraSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    source: str = Field(
        "auto",
        min_length=1,
        max_length=1000,
        description='"picamera", a USB camera (/dev/v4l/by-id/..., or its number), a video file, or the address of '
        'an RTSP or HTTP MJPEG stream. "auto" takes the Pi\'s camera if there is one, else the first USB camera.',
    )
    password_file: Path | None = Field(
        None, description="A file that holds the password of the user in rtsp://USER@HOST/..."
    )
    certificate_file: Path | None = Field(
        None, description="For rtsps:// and https://: the camera's own certificate, or its CA. Unset: the system's CAs."
    )
    width: int = Field(640, ge=160, le=1920, description="Pixels asked of a Pi or USB camera.")
    height: int = Field(480, ge=120, le=1920, description="Pixels asked of a Pi or USB camera.")
    fps: int = Field(30, ge=5, le=60, description="Frames a second asked of a Pi or USB camera.")
    rotation: Literal[0, 90, 180, 270] = Field(0, description="Degrees clockwise that make the picture upright.")
    mirror: bool = Field(False, description="Undo a camera's mirroring.")
    aspect_ratio: str | None = Field(
        None, description='The true shape of a picture that arrives squeezed, such as "16:9", before any rotation.'
    )
    region: tuple[float, float, float, float] | None = Field(
        None, description="The part to watch: left, top, right, bottom, each from 0 to 1, of the upright picture."
    )
    focus_metres: float | None = Field(
        None, ge=0.1, le=10, description="Fix a Pi camera's focus at this distance. Unset, it focuses by itself."
    )
    exposure_stops: float = Field(
        0, ge=-4, le=4, description="Brighten (+) or darken (-) a Pi camera's picture. It also adapts to the face."
    )

    @field_validator("rotation", mode="before")
    @classmethod
    def _from_the_environment(cls, value: object) -> object:
        return int(value) if isinstance(value, str) and value.isdecimal() else value

    @field_validator("aspect_ratio")
    @classmethod
    def _check_aspect_ratio(cls, ratio: str | None) -> str | None:
        sides = re.fullmatch(r"([1-9][0-9]{0,3}):([1-9][0-9]{0,3})", ratio or "1:1")
        if not (sides and 1 / 4 <= int(sides[1]) / int(sides[2]) <= 4):
            raise ValueError('write the width and the height, such as "16:9", from 1:4 to 4:1')
        return ratio

    @field_validator("region")
    @classmethod
    def _check_region(cls, region: tuple[float, ...] | None) -> tuple[float, ...] | None:
        left, top, right, bottom = region or (0, 0, 1, 1)
        if min(left, top) < 0 or max(right, bottom) > 1 or round(min(right - left, bottom - top), 6) < _LEAST_REGION:
            raise ValueError(
                f"give left, top, right and bottom from 0 to 1, at least {_LEAST_REGION} apart. "
                "The right half is [0.5, 0, 1, 1]"
            )
        return region

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if "://" in self.source and not self.is_stream:
            raise ValueError("the address of a stream starts with rtsp://, rtsps://, http:// or https://")
        if "\0" in self.source or not (self.is_file or self.source.isprintable()):
            raise ValueError("source holds a character that can't be printed")
        if self.is_stream and not _STREAM.fullmatch(self.source):
            raise ValueError("write a stream as rtsp://USER@HOST:PORT/PATH, with its password in camera.password_file")
        if self.password_file and not (self.is_stream and urlsplit(self.source).username):
            raise ValueError("password_file needs a source such as rtsp://USER@HOST/PATH")
        if self.is_stream and urlsplit(self.source).port == 0:  # raises on one over 65535
            raise ValueError("a stream's port can't be 0")
        if self.certificate_file and not self.source.startswith(("rtsps://", "https://")):
            raise ValueError("certificate_file needs a source that starts with rtsps:// or https://")
        return self

    @property
    def is_stream(self) -> bool:
        return self.source.startswith(_SCHEMES)

    @property
    def is_file(self) -> bool:
        is_device = self.source in ("auto", "picamera") or self.source.isdecimal() or self.source.startswith(_DEVICES)
        return not (is_device or self.is_stream)
