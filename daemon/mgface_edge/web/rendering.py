"""Templates and pictures. Everything that a template prints is escaped."""

import base64
from pathlib import Path
from typing import Any

import cv2
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mgface_edge.domain import Image
from mgface_edge.people.person import printable

STATIC = Path(__file__).with_name("static")
_VIEW_SIDE_PX = 480
_VIEW_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 72]


def data_url(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def view_of(image: Image) -> str:
    """A camera's picture, small enough to send ten times a second."""
    scale = min(1.0, _VIEW_SIDE_PX / max(image.shape[:2]))
    return data_url(cv2.imencode(".jpg", cv2.resize(image, None, fx=scale, fy=scale), _VIEW_JPEG)[1].tobytes())


_PAGES = Environment(
    loader=FileSystemLoader([Path(__file__).with_name("templates"), STATIC]),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else value,
)
_PAGES.filters |= {"data_url": data_url, "printable": printable}


def render(template: str, /, **values: Any) -> str:
    return _PAGES.get_template(f"{template}.html.jinja").render(values)
