"""The templates in memory, and the search for the nearest: by HNSW for those in its graph, by a scan for the rest."""

import math
import mmap
import threading
import time
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from mgface_edge.domain import Floats, Route, Template, unit
from mgface_edge.people.templates import needs_retaking, unpack

if TYPE_CHECKING:
    import hnswlib

# Below this an exact scan is as quick as HNSW, and needs no building.
HNSW_FROM_TEMPLATES = 5000
LINKS = 24
BUILD_WIDTH = 100
SEARCH_WIDTH = 300
BUILD_BATCH = 8
"""A search waits for at most this many insertions."""
CHUNK_ROWS = 1024


class TemplateIndex:
    """A template has a row, in the order added. Hold `lock` to use rows while another thread makes changes.

    A global descriptor is held once: in a chunk until it enters the graph. Patch descriptors are int8, which moves
    a score by about 0.001.
    """

    def __init__(self, templates: Sequence[Template] = (), *, with_covered: bool = False) -> None:
        """Templates that need retaking are left out, unless `with_covered`."""
        self.lock = threading.RLock()
        self.person_ids: list[str] = []
        self._with_covered = with_covered
        self._table: Any = np.zeros(0)
        """By row: a hash of the person's id, each route's cohort offset, and the patch descriptor with its scale."""
        self._chunks: dict[int, Floats] = {}
        self._graph: hnswlib.Index | None = None
        self._graph_rows = self._width = 0
        self._free: set[int] = set()
        self.add(templates)

    def __len__(self) -> int:
        return len(self.person_ids) - len(self._free)

    def add(self, templates: Sequence[Template]) -> None:
        remaining = iter(templates)
        while batch := list(islice(remaining, CHUNK_ROWS)):
            self.add_vectors([one.person_id for one in batch], np.stack([one.vector for one in batch]))

    def add_vectors(self, person_ids: Sequence[str], vectors: Floats) -> None:
        """`vectors` is (len(person_ids), template length)."""
        if not self._with_covered and (vectors[:, 0] < 0).any():
            kept = [place for place, vector in enumerate(vectors) if not needs_retaking(vector)]
            person_ids, vectors = [person_ids[place] for place in kept], vectors[kept]
        if not person_ids:
            return
        columns = unpack(vectors)
        with self.lock:
            rows = self._take_rows(person_ids, columns["patch"].descriptors.shape[1])
            self._table["person"][rows] = list(map(hash, person_ids))
            self._table["descriptor"][rows], self._table["scale"][rows] = _quantised(columns["patch"].descriptors)
            for route, column in columns.items():
                self._table[route][rows] = column.cohort_offsets
            self._width = columns["global"].descriptors.shape[1]
            self._write_global(rows, columns["global"].descriptors)

    def replace(self, person_id: str, templates: Sequence[Template]) -> None:
        """The vectors that they had are overwritten."""
        with self.lock:
            rows = self.rows_of(person_id)
            held = [row.tobytes() for row in self._table["descriptor"][rows]] if len(rows) else []
            new = [_quantised(unpack(one.vector[None])["patch"].descriptors)[0].tobytes() for one in templates]
            if sorted(held) != sorted(new):
                self._remove(rows)
                self.add(templates)

    def rows_of(self, person_id: str) -> Floats:
        rows = np.flatnonzero(self._table["person"] == hash(person_id)).tolist() if len(self) else []
        used = len(self.person_ids)
        return np.array([row for row in rows if row < used and self.person_ids[row] == person_id], np.intp)

    def cohort_offsets(self, route: Route, rows: Floats) -> Floats:
        return self._table[route][rows]

    def similarities(self, route: Route, rows: Floats, descriptor: Floats) -> Floats:
        if route == "patch":
            return self._table["descriptor"][rows].astype(np.float32) @ descriptor * self._table["scale"][rows]
        return np.array([self._read_global(row) for row in rows.tolist()]) @ descriptor

    def nearest(self, descriptor: Floats, count: int) -> tuple[Floats, Floats]:
        """The rows of the `count` nearest global descriptors, in no order, and their similarities."""
        rows = np.arange(self._graph_rows, len(self.person_ids))
        scanned = [chunk[: len(self.person_ids) - first] @ descriptor for first, chunk in self._chunks.items()]
        similarities = np.concatenate([np.zeros(0, np.float32), *scanned])[self._graph_rows % CHUNK_ROWS :]
        if self._free:
            used = ~np.isin(rows, list(self._free))
            rows, similarities = rows[used], similarities[used]
        if self._graph and (in_graph := len(self) - len(rows)):
            if in_graph <= max(count, SEARCH_WIDTH):  # a search may not reach every one of so few
                found = np.setdiff1d(np.arange(self._graph_rows), list(self._free))
                alike = self.similarities("global", found, descriptor)
            else:
                labels, distances = self._graph.knn_query(descriptor, count, num_threads=1)
                found, alike = labels[0].astype(np.intp), 1 - distances[0]
            rows, similarities = np.concatenate([found, rows]), np.concatenate([alike, similarities])
        best = np.argpartition(similarities, -count)[-count:] if count < len(rows) else slice(None)
        return rows[best], similarities[best]

    def build_graph(self, seconds: float = math.inf) -> bool:
        """Move rows into the graph for about this long, if there are enough to need one. True when none is left."""
        deadline = time.monotonic() + seconds
        while len(self) >= HNSW_FROM_TEMPLATES and self._graph_rows < len(self.person_ids):
            if time.monotonic() > deadline:
                return False
            with self.lock:
                self._grow_graph()
            time.sleep(0)  # lets a waiting search have the lock
        return True

    def _grow_graph(self) -> None:
        if self._graph is None:
            import hnswlib

            self._graph = hnswlib.Index("ip", self._width)
            self._graph.init_index(0, M=LINKS, ef_construction=BUILD_WIDTH)
            self._graph.set_ef(SEARCH_WIDTH)
        start, place = self._graph_rows, self._graph_rows % CHUNK_ROWS
        rows = np.arange(start, min(start + BUILD_BATCH, start - place + CHUNK_ROWS, len(self.person_ids)))
        if rows[-1] >= self._graph.get_max_elements():
            self._graph.resize_index(len(self.person_ids) + CHUNK_ROWS)
        descriptors = self._chunks[start - place][place : place + len(rows)]
        self._graph.add_items(descriptors, rows, num_threads=1)
        descriptors[:] = 0
        for row in self._free.intersection(rows.tolist()):
            self._graph.mark_deleted(row)
        self._graph_rows += len(rows)
        if self._graph_rows % CHUNK_ROWS == 0:
            del self._chunks[start - place]

    def _take_rows(self, person_ids: Sequence[str], patch_width: int) -> Floats:
        rows = [self._free.pop() for _ in range(min(len(self._free), len(person_ids)))]
        for row, person_id in zip(rows, person_ids, strict=False):
            self.person_ids[row] = person_id
        used = len(self.person_ids)
        self.person_ids += person_ids[len(rows) :]
        if len(self.person_ids) > len(self._table):
            fields = [
                ("person", "i8"),
                ("global", "f4"),
                ("patch", "f4"),
                ("scale", "f4"),
                ("descriptor", "i1", patch_width),
            ]
            table = _zeros((4 * len(self.person_ids),), np.dtype(fields))
            if used:
                table[:used] = self._table[:used]
            self._table = table
        return np.r_[np.array(rows, np.intp), used : len(self.person_ids)]

    def _remove(self, rows: Floats) -> None:
        if not len(rows):
            return
        self._table[rows] = 0
        # HNSW's own deletion only sets a flag, so the vector is first replaced with noise.
        self._write_global(rows, unit(np.random.default_rng(rows).standard_normal((len(rows), self._width))))
        for row in rows.tolist():
            self.person_ids[row] = ""
            self._free.add(row)
            if self._graph and row < self._graph_rows:
                self._graph.mark_deleted(row)

    def _read_global(self, row: int) -> Floats:
        if self._graph and row < self._graph_rows:
            return np.asarray(self._graph.get_items([row])[0], np.float32)
        return self._chunks[row - row % CHUNK_ROWS][row % CHUNK_ROWS]

    def _write_global(self, rows: Floats, descriptors: Floats) -> None:
        in_graph = rows < self._graph_rows
        if self._graph and in_graph.any():
            self._graph.add_items(descriptors[in_graph], rows[in_graph], num_threads=1)
        firsts = np.where(in_graph, -1, rows - rows % CHUNK_ROWS)
        for first in sorted(set(firsts.tolist()) - {-1}):
            if first not in self._chunks:
                self._chunks[first] = _zeros((CHUNK_ROWS, self._width), np.dtype(np.float32))
            self._chunks[first][rows[firsts == first] - first] = descriptors[firsts == first]


def _quantised(descriptors: Floats) -> tuple[Floats, Floats]:
    """As int8, and each row's scale. Rounded to float16 first, as a cached block is, so that both give the same."""
    rounded = descriptors.astype(np.float16).astype(np.float32)
    scales = np.maximum(abs(rounded).max(axis=1), 1e-9) / 127
    return np.rint(rounded / scales[:, None]).astype(np.int8), scales


def _zeros(shape: tuple[int, ...], dtype: np.dtype) -> Floats:
    """Takes memory only as it is written, and gives it back to the system when dropped, which malloc may not."""
    return np.ndarray(shape, dtype, mmap.mmap(-1, math.prod(shape) * dtype.itemsize, mmap.MAP_PRIVATE))
