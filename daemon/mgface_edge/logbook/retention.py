"""Keeping the log young and small, without believing the wall clock.

Each tidy leaves a mark: the last entry so far, and the log's age. The age grows by the wall clock when it moved by a
plausible amount since the last mark, and otherwise by the time that the daemon ran. So a clock that jumps to 1970 or
2099 ages nothing.
"""

from pathlib import Path

from mgface_edge.logbook.entries import open_log
from mgface_edge.logbook.settings import LogSettings

DAY_SECONDS = 86_400
PLAUSIBLE_GAP_SECONDS = 4 * DAY_SECONDS
"""A long weekend with the power off."""
TRIM_ROWS = 500


def purge_old(home: Path, settings: LogSettings, clock_seconds: float, ran_seconds: float) -> int:
    """`ran_seconds` is the monotonic time since the last call. Returns how many entries went."""
    keep_seconds = settings.retention_days * DAY_SECONDS
    with open_log(home) as database:
        last = database.execute("SELECT clock_seconds, age_seconds FROM marks ORDER BY rowid DESC LIMIT 1").fetchone()
        last_clock, age = last or (clock_seconds, 0.0)
        moved = clock_seconds - last_clock
        age += moved if abs(moved) <= PLAUSIBLE_GAP_SECONDS else ran_seconds
        database.execute("INSERT INTO marks SELECT coalesce(max(id), 0), ?, ? FROM entries", (clock_seconds, age))
        due = database.execute("SELECT max(last_id) FROM marks WHERE age_seconds <= ?", (age - keep_seconds,))
        last_id = due.fetchone()[0] or 0
        before_ms = (clock_seconds - keep_seconds) * 1000
        purged = database.execute("DELETE FROM entries WHERE id <= ? AND time_ms <= ?", (last_id, before_ms)).rowcount
        database.execute("DELETE FROM marks WHERE last_id <= ? AND age_seconds < ?", (last_id, age - 2 * keep_seconds))
        database.executescript("PRAGMA incremental_vacuum")
    return purged


def trim_to_size(home: Path, settings: LogSettings) -> bool:
    """Drop the oldest entries until the log is under its cap. True if any went."""
    size = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    oldest = f"DELETE FROM entries WHERE id IN (SELECT id FROM entries ORDER BY id LIMIT {TRIM_ROWS})"
    trimmed = False
    with open_log(home) as database:
        while (
            database.execute(size).fetchone()[0] > settings.max_megabytes * 10**6 and database.execute(oldest).rowcount
        ):
            trimmed = True
        if trimmed:
            database.executescript("PRAGMA incremental_vacuum")
    return trimmed
