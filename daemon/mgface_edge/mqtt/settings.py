"""The `[mqtt]` section, and what makes a topic."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from mgface_edge.section import Section


def _check_topic(topic: str) -> str:
    if not topic.isprintable() or re.search(r"[+#]|^\$|^/|/$|^$", topic):
        raise ValueError("a topic can't be empty, hold + or #, start with $ or /, or end with /")
    return topic


Topic = Annotated[str, Field(max_length=200), AfterValidator(_check_topic)]


class MqttSettings(Section):
    broker: str = Field(
        "mqtt://127.0.0.1:1883", max_length=300, description="`mqtt://HOST:PORT`, or `mqtts://HOST:PORT` for TLS."
    )
    username: str | None = Field(None, min_length=1, max_length=200, description="The login at the broker.")
    password_file: Path | None = Field(None, description="A file whose first line is the login's password.")
    ca_file: Path | None = Field(None, description="The CA that signed the broker's certificate. Unset: the system's.")
    cert_file: Path | None = Field(None, description="A client certificate, if the broker asks for one.")
    key_file: Path | None = Field(None, description="The unencrypted key of `cert_file`, unless that file holds it.")
    keepalive_seconds: int = Field(10, ge=5, le=300, description="How often an idle connection is checked.")

    @field_validator("broker")
    @classmethod
    def _check_broker(cls, broker: str) -> str:
        if "@" in broker:
            raise ValueError("keep the login out of the address: use mqtt.username and mqtt.password_file")
        url = urlsplit(broker)
        extras = url.path.strip("/") or url.query or url.fragment
        if url.scheme not in ("mqtt", "mqtts") or not url.hostname or url.port == 0 or extras:
            raise ValueError("write it as mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
        url.hostname.encode("idna")  # raises ValueError on a name that no resolver takes
        return broker

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("certificates are set but the broker is not TLS: start its address with mqtts://")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        return self

    @property
    def tls(self) -> bool:
        return urlsplit(self.broker).scheme == "mqtts"

    @property
    def address(self) -> tuple[str, int]:
        url = urlsplit(self.broker)
        return str(url.hostname), url.port or (8883 if self.tls else 1883)
