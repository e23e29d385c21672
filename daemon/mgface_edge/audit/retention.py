"""Deletes log entries past their age or size limit."""

from datetime import timedelta
from pathlib import Path

from mgface_edge.audit.entries import open_log
from mgface_edge.audit.settings import LogSettings
from mgface_edge.clock import Moment

UNSET_CLOCK_MS = 10**12
"""A time before 2001 is from a clock that was never set, and says nothing about an entry's age."""
TRIM_ROWS = 500

# From the start of the log up to the last old entry before the first young one. So an entry that was stamped by a
# wrong clock goes when its neighbours do.
PURGE = """
DELETE FROM entries WHERE id <= (
    SELECT max(id) FROM entries WHERE time_ms BETWEEN :unset AND :cutoff AND id < coalesce(
        (SELECT id FROM entries WHERE +time_ms BETWEEN :cutoff + 1 AND :now ORDER BY id LIMIT 1), 1 << 62
    )
)
"""
SIZE = """
SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
TRIM = f"DELETE FROM entries WHERE id IN (SELECT id FROM entries ORDER BY id LIMIT {TRIM_ROWS})"


def purge_old(home: Path, settings: LogSettings, now: Moment) -> None:
    if not now.trusted:
        return
    cutoff = now.time - timedelta(days=settings.retention_days)
    times = {"unset": UNSET_CLOCK_MS, "cutoff": cutoff.timestamp() * 1000, "now": now.time.timestamp() * 1000}
    with open_log(home) as database:
        database.execute(PURGE, times)
        database.executescript("PRAGMA incremental_vacuum")


def trim_to_size(home: Path, settings: LogSettings) -> bool:
    """Drop the oldest entries until the log is under its cap. True if any went."""
    trimmed = False
    with open_log(home) as database:
        while database.execute(SIZE).fetchone()[0] > settings.max_megabytes * 10**6 and database.execute(TRIM).rowcount:
            trimmed = True
        if trimmed:
            database.executescript("PRAGMA incremental_vacuum")
    return trimmed
