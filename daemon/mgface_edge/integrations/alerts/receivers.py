"""Where alerts go: Standard Webhooks, and e-mail and chat through Apprise."""

import base64
import hashlib
import hmac
import http.client
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import read_small_text, write_private
from mgface_edge.integrations.alerts.settings import AlertSettings, WebhookSettings
from mgface_edge.integrations.alerts.tracker import AlertNotice, local_time

MAX_APPRISE_URLS = 20
_WEBHOOK_SECONDS = 15
_APPRISE_SECONDS = 60
_SECRET_PREFIX = "whsec_"
_one_apprise = threading.Lock()


class AlertReceiver(Protocol):
    name: str
    """Holds no secret."""
    fingerprint: str
    """Changes with its URL."""
    batch_size: int

    def send(self, notices: Sequence[AlertNotice]) -> None:
        """Blocks. Raises UserError."""


class WebhookReceiver:
    batch_size = 1

    def __init__(self, number: int, settings: WebhookSettings) -> None:
        self._url, self._secret_file = urlsplit(settings.url), settings.secret_file
        self.name = f"Webhook {number} ({self._url.netloc})"
        self.fingerprint = hashlib.sha256(settings.url.encode()).hexdigest()

    def secret(self) -> str:
        """It is made if its file is missing."""
        if not self._secret_file.exists():
            write_private(self._secret_file, _SECRET_PREFIX.encode() + base64.b64encode(os.urandom(32)), replace=False)
        return _SECRET_PREFIX + base64.b64encode(self._key()).decode()

    def send(self, notices: Sequence[AlertNotice]) -> None:
        [notice], url, now = notices, self._url, str(int(time.time()))
        data = {"door": notice.door, "code": notice.code, "text": notice.text}
        body = json.dumps({"type": notice.type, "timestamp": notice.time, "data": data})
        signature = hmac.digest(self._key(), f"{notice.id}.{now}.{body}".encode(), hashlib.sha256)
        headers = {
            "content-type": "application/json",
            "user-agent": "mgface-edge",
            "webhook-id": notice.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        try:
            with closing(connect(url.netloc, timeout=_WEBHOOK_SECONDS)) as connection:
                connection.request("POST", (url.path or "/") + f"?{url.query}" * bool(url.query), body, headers)
                status = connection.getresponse().status
        except (OSError, http.client.HTTPException) as error:
            raise UserError(f"It can't be reached ({error!s:.200})", "Check its address and the network.") from None
        if not 200 <= status < 300:
            raise UserError(f"It answered {status}", "Check its address and its secret. Redirects are not followed.")

    def _key(self) -> bytes:
        remedy = "`mgface-edge alerts secrets` makes one if the file is missing."
        text = read_small_text(self._secret_file, remedy).strip().removeprefix(_SECRET_PREFIX)
        try:
            if len(key := base64.b64decode(text, validate=True)) >= 24:
                return key
        except ValueError:
            pass
        raise UsageError(f"{self._secret_file} does not hold whsec_ and 24 bytes or more in base64", remedy)


class AppriseReceiver:
    """Apprise loads some hundred plugins, so it runs in a process that ends with the message."""

    batch_size = 50

    def __init__(self, number: int, url: str) -> None:
        self._url = url
        self.name = f"Apprise {number} ({url.partition('://')[0]})"
        self.fingerprint = hashlib.sha256(url.encode()).hexdigest()

    def send(self, notices: Sequence[AlertNotice]) -> None:
        title = notices[0].title + f", and {len(notices) - 1} more" * (len(notices) > 1)
        body = "\n\n".join(f"{notice.title}\n{notice.text}\n{local_time(notice.time)}" for notice in notices)
        kind = "failure" if any(notice.type == "alert.raised" for notice in notices) else "success"
        message = json.dumps({"url": self._url, "title": title, "body": body, "notify_type": kind})
        command = [sys.executable, "-P", str(Path(__file__).with_name("apprise_sender.py"))]
        try:
            with _one_apprise:
                done = subprocess.run(command, input=message, capture_output=True, text=True, timeout=_APPRISE_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            raise UserError("It did not answer", "Check its URL and the network.") from None
        if done.returncode:
            raise UserError(done.stdout.strip() or "Apprise failed", "Check its URL and the network.")


def alert_receivers(settings: AlertSettings, webhooks: Sequence[WebhookSettings]) -> list[AlertReceiver]:
    receivers: list[AlertReceiver] = [WebhookReceiver(number, one) for number, one in enumerate(webhooks, 1)]
    if file := settings.apprise_file:
        remedy = f"Write 1 to {MAX_APPRISE_URLS} Apprise URLs in it, one on each line."
        lines = (line.strip() for line in read_small_text(file, remedy).splitlines())
        urls = [line for line in lines if line and not line.startswith("#")]
        if not 0 < len(urls) <= MAX_APPRISE_URLS or not all(re.match(r"\w{1,30}://", url) for url in urls):
            raise UsageError(f"{file} is no list of URLs", remedy)
        receivers += [AppriseReceiver(number, url) for number, url in enumerate(urls, 1)]
    return receivers
