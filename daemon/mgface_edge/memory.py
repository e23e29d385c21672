"""Keeps a long-running process's heap small."""

import ctypes
import gc

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
LARGE_BLOCK_BYTES = 1_500_000  # above a 640x480 frame, which is better reused


def limit_heap_growth() -> None:
    """glibc gives each thread a heap, and keeps large blocks once it has seen one: 15 MB more with the API in use."""
    gc.set_threshold(700)  # the default, which short commands raise
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES)
        mallopt(M_TRIM_THRESHOLD, 4 * LARGE_BLOCK_BYTES)
