"""Finds the templates nearest to a descriptor: by HNSW once that is built, until then by an exact scan."""

import threading
import weakref

import hnswlib
import numpy as np

from mgface_edge.domain import Floats

# Below this an exact scan is as quick as HNSW, and needs no building.
HNSW_FROM_TEMPLATES = 5000
LINKS = 24
BUILD_WIDTH = 100
SEARCH_WIDTH = 300
BUILD_BATCH = 500


class Index:
    def __init__(self, descriptors: Floats) -> None:
        self._descriptors = descriptors
        self._hnsw: hnswlib.Index | None = None
        self.ready = threading.Event()
        if len(descriptors) < HNSW_FROM_TEMPLATES:
            self.ready.set()
        else:
            threading.Thread(target=_build, args=(weakref.ref(self), descriptors), name="index").start()

    def nearest(self, descriptor: Floats, count: int) -> Floats:
        """The rows of the `count` nearest, in no order."""
        if count >= len(self._descriptors):
            return np.arange(len(self._descriptors))
        if self._hnsw is None:
            return np.argpartition(self._descriptors @ descriptor, -count)[-count:]
        return self._hnsw.knn_query(descriptor, count, num_threads=1)[0][0].astype(np.intp)


def _build(owner: weakref.ref[Index], descriptors: Floats) -> None:
    """Gives up as soon as the gallery has changed and its index is no longer wanted."""
    hnsw = hnswlib.Index("ip", descriptors.shape[1])
    hnsw.init_index(len(descriptors), M=LINKS, ef_construction=BUILD_WIDTH)
    hnsw.set_ef(SEARCH_WIDTH)
    for start in range(0, len(descriptors), BUILD_BATCH):
        if owner() is None or not threading.main_thread().is_alive():
            return
        hnsw.add_items(descriptors[start : start + BUILD_BATCH], num_threads=1)
    if index := owner():
        index._hnsw = hnsw
        index.ready.set()
