"""The USB sticks that are mounted."""

from pathlib import Path

_DESKTOP_MOUNTS = ("/media", "/run/media", "/Volumes")


def mounted_sticks(sysfs: Path = Path("/sys")) -> list[Path]:
    """Whatever is on USB or under a desktop's folder for removable media, but for the system's own disk."""
    import psutil  # Only when needed: the daemon looks for no stick.

    mounts = psutil.disk_partitions()
    system = {
        _disk(mount.device, sysfs)
        for mount in mounts
        if mount.mountpoint == "/" or mount.mountpoint.startswith("/boot")
    }
    sticks: dict[str, Path] = {}
    for mount in mounts:
        disk, folder = _disk(mount.device, sysfs), Path(mount.mountpoint)
        on_usb = any(part.startswith("usb") for part in disk.parts)
        if disk not in system and (on_usb or any(map(folder.is_relative_to, _DESKTOP_MOUNTS))):
            sticks.setdefault(mount.device, folder)
    return sorted(sticks.values())


def is_on_stick(path: Path) -> bool:
    return any(map(path.resolve().is_relative_to, mounted_sticks()))


def _disk(device: str, sysfs: Path) -> Path:
    block = (sysfs / "class/block" / Path(device).resolve().name).resolve()
    return block.parent if (block / "partition").exists() else block
