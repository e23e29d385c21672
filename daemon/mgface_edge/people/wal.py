"""SQLite files that have a write-ahead log, as the audit log does, on a card that is full or has turned read-only."""

import os
from pathlib import Path


def is_frozen(path: Path) -> bool:
    """Whether the file is whole and can't change. SQLite must then be told so, or it writes even to read."""
    disk, wal = os.statvfs(path), Path(f"{path}-wal")
    is_full = disk.f_blocks and not (disk.f_bavail if os.geteuid() else disk.f_bfree)
    return bool(disk.f_flag & os.ST_RDONLY or is_full) and not (wal.exists() and wal.stat().st_size)
