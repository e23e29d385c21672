"""The state of the readers and the panel, and their OSDP keys."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.control import NotRunning
from mgface_edge.errors import UsageError

if TYPE_CHECKING:
    from mgface_edge.hardware.panel import PanelOutput
    from mgface_edge.hardware.panel_settings import DeviceSettings, PanelSettings
    from mgface_edge.readers.service import Readers


@dataclass(frozen=True)
class DeviceStatus:
    name: str
    problem: str | None
    """Why it does not work, and the remedy."""
    warning: str | None


def describe_devices(readers: "Readers", panel: "PanelOutput | None") -> dict[str, Any]:
    """The daemon's answer to the request `devices`."""
    found = [
        DeviceStatus(
            reader.health.name,
            reader.health.problem,
            f"It sent {reader.noise}. Check its card format and cable." if reader.noise else _risk(reader.settings),
        )
        for reader in readers.all
    ]
    if panel:
        found.append(DeviceStatus(panel.health.name, panel.health.problem, _risk(panel.settings)))
    return {"devices": [asdict(status) for status in found]}


@action(Role.VIEWER)
def check_devices(admin: Admin) -> list[DeviceStatus]:
    """Asks the daemon. With none running it opens them for a moment, and ignores any card."""
    config = admin.config()
    if not (config.readers or config.panel):
        return []
    try:
        answer = admin.ask("devices")
    except NotRunning:
        from mgface_edge.hardware.panel import open_panel, wait_working
        from mgface_edge.readers.service import open_readers

        chip = config.gpio.chip
        with open_readers(config.readers, chip, lambda _: None) as readers, open_panel(config.panel, chip) as panel:
            wait_working([device.health for device in (*readers.all, panel) if device], 3)
            answer = describe_devices(readers, panel)
    return [DeviceStatus(**device) for device in answer["devices"]]


@action(Role.ADMIN)
def install_reader_key(admin: Admin, number: int | None) -> int:
    """Makes the key if its file is missing, and sets it in the reader. Returns the reader's number."""
    from mgface_edge.readers.osdp_bus import install_key

    keyed = {at: (one, one.key_file) for at, one in enumerate(admin.config().readers, 1) if one.key_file}
    if not keyed:
        raise UsageError("No reader has a key_file", 'Add [[readers]] with protocol = "osdp", port and key_file.')
    if number is None and len(keyed) == 1:
        [number] = keyed
    if number is None or number not in keyed:
        raise UsageError("Say which reader", f"Give its place in the config: {' or '.join(map(str, keyed))}.")
    settings, key_file = keyed[number]
    install_key(settings, _own_key(key_file))
    admin.audit("reader_key_installed", reader=number)
    return number


@action(Role.ADMIN)
def panel_key(admin: Admin) -> str:
    """The key to enter at the panel, in hex. It is made if its file is missing."""
    key = _own_key(_keyed_panel(admin)[1])
    admin.audit("panel_key_shown")
    return key.hex()


@action(Role.ADMIN)
def pair_panel(admin: Admin, seconds: float) -> None:
    """Takes a key from a panel that insists on choosing it."""
    from mgface_edge.hardware.osdp_port import save_key
    from mgface_edge.hardware.panel_osdp import receive_key

    settings, key_file = _keyed_panel(admin)
    save_key(key_file, receive_key(settings, seconds), replace=True)
    admin.audit("panel_paired")


def _keyed_panel(admin: Admin) -> tuple["PanelSettings", Path]:
    panel = admin.config().panel
    if not (panel and panel.key_file):
        raise UsageError("The panel has no key_file", 'Add [panel] with protocol = "osdp", port and key_file.')
    return panel, panel.key_file


def _own_key(path: Path) -> bytes:
    from mgface_edge.hardware.osdp_port import read_key, save_key

    if not path.exists():
        save_key(path, os.urandom(16), replace=False)
    return read_key(path)


def _risk(settings: "DeviceSettings") -> str | None:
    if settings.allow_unencrypted:
        return "It has no key, so its cable can be tapped and cards replayed. Set key_file."
    return None
