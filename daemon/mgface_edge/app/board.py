"""The state of the board, as `health` and `doctor` both see it."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509

from mgface_edge.faults import Fault
from mgface_edge.mqtt.settings import MqttSettings

LOW_DISK_MB = 100
HOT_CELSIUS = 80  # a Pi throttles from here
CERTIFICATE_NOTICE_DAYS = 30


@dataclass(frozen=True)
class Board:
    disk_free_mb: int
    temperature_c: float | None
    under_voltage: bool
    writable: bool
    certificate_days: int | None

    @property
    def faults(self) -> list[Fault]:
        found = {
            Fault.DISK_LOW: self.disk_free_mb < LOW_DISK_MB,
            Fault.TOO_HOT: (self.temperature_c or 0) >= HOT_CELSIUS,
            Fault.UNDER_VOLTAGE: self.under_voltage,
            Fault.HOME_UNWRITABLE: not self.writable,
            Fault.CERTIFICATE_EXPIRING: self.certificate_days is not None
            and self.certificate_days < CERTIFICATE_NOTICE_DAYS,
        }
        return [fault for fault, present in found.items() if present]


def read_board(home: Path, certificates_end: datetime | None, sysfs: Path = Path("/sys")) -> Board:
    millidegrees = _number(sysfs / "class/thermal/thermal_zone0/temp")
    return Board(
        shutil.disk_usage(home).free // 1_000_000,
        None if millidegrees is None else round(millidegrees / 1000, 1),
        any(map(_number, sysfs.glob("class/hwmon/*/in0_lcrit_alarm"))),  # a Pi's rpi_volt
        all(os.access(path, os.R_OK | os.W_OK) for path in (home, *home.glob("*.db"))),
        (certificates_end - datetime.now(UTC)).days if certificates_end else None,
    )


def end_of_certificates(settings: MqttSettings) -> datetime | None:
    """When this door's certificate, or the last of its CAs, runs out. The client reports files that it can't use."""
    ends = []
    for file, deciding in ((settings.cert_file, min), (settings.ca_file, max)):
        if file:
            with suppress(OSError, ValueError):
                certificates = x509.load_pem_x509_certificates(file.read_bytes())
                ends.append(deciding(each.not_valid_after_utc for each in certificates))
    return min(ends, default=None)


def _number(file: Path) -> int | None:
    try:
        return int(file.read_text())
    except (OSError, ValueError):
        return None
