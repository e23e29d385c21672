"""`[alerts]` and `[[webhooks]]`."""

from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from mgface_edge.section import Section


class AlertSettings(Section):
    apprise_file: Path | None = Field(
        None, description="A file with an Apprise URL on each line, for e-mail and chat. URLs hold passwords."
    )
    delay_seconds: float = Field(
        30,
        ge=0,
        le=3600,
        description="How long a fault or an offline door lasts before its alert, and is gone before the all-clear. "
        "Alarms are sent at once.",
    )


class WebhookSettings(Section):
    url: str = Field(max_length=2000, description="Where each alert is posted.")
    secret_file: Path = Field(description="A file with the signing secret, which `mgface-edge alerts secrets` makes.")

    @field_validator("url")
    @classmethod
    def _check_url(cls, text: str) -> str:
        url = urlsplit(text)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("write it as https://HOST/PATH")
        if url.username is not None or not (text.isascii() and text.isprintable()) or " " in text:
            raise ValueError("leave out logins, and write spaces and accents as %XX")
        url.hostname.encode("idna")  # raises ValueError on a name that no resolver takes
        return text
