"""Loads a large gallery's templates quickly, from blocks that are each decrypted at once.

A block is a copy, in float16, under a row key of its own. Any change to one of its people's photos deletes it.
"""

import sys
from contextlib import suppress

import numpy as np

from mgface_edge.domain import Floats
from mgface_edge.people.database import GalleryBusy, GalleryUnwritable
from mgface_edge.people.index import TemplateIndex
from mgface_edge.people.store import POLL_SECONDS, Reader, Store, Writer

CACHE_FROM_BLOCKS = 8
"""About 2,000 people. Fewer load in 50 ms anyway."""
BLOCKS_AT_ONCE = 16


def load_index(store: Store, model_id: str, *, with_covered: bool = False) -> TemplateIndex:
    """For a command. It also makes the blocks that are missing, for the next one."""
    with store.reading() as gallery:
        blocks = gallery.block_numbers()
        missing = sorted(set(blocks) - gallery.cached_blocks(model_id)) if len(blocks) >= CACHE_FROM_BLOCKS else []
    with suppress(GalleryBusy, GalleryUnwritable):
        for start in range(0, len(missing), BLOCKS_AT_ONCE):
            with store.writing(POLL_SECONDS) as writer:
                for number in missing[start : start + BLOCKS_AT_ONCE]:
                    _cache_block(writer, number, model_id)
    with store.reading() as gallery:
        return read_index(gallery, model_id, with_covered=with_covered)


def read_index(gallery: Reader, model_id: str, *, with_covered: bool = False) -> TemplateIndex:
    index = TemplateIndex(with_covered=with_covered)
    for number in gallery.block_numbers():
        person_ids, vectors = _read_block(gallery, number, model_id)
        if person_ids:
            index.add_vectors(list(map(sys.intern, person_ids)), vectors)
    return index


def _cache_block(gallery: Writer, number: int, model_id: str) -> None:
    """Only a complete one, since a cached block is never checked for templates to make."""
    if not gallery.lacking_in_block(number, model_id):
        gallery.damaged_photos.clear()
        person_ids, vectors = _read_block(gallery, number, model_id)
        if not gallery.damaged_photos:
            gallery.cache_block(
                number, model_id, " ".join(person_ids).encode() + b"\n" + vectors.astype("<f2").tobytes()
            )


def _read_block(gallery: Reader, number: int, model_id: str) -> tuple[list[str], Floats]:
    if block := gallery.cached_block(number, model_id):
        header, _, packed = block.partition(b"\n")
        person_ids, vectors = header.decode().split(), np.frombuffer(packed, "<f2")
    else:
        rows = list(gallery.templates_in_block(number, model_id))
        person_ids, vectors = [row[0] for row in rows], np.frombuffer(b"".join(row[1] for row in rows), "<f4")
    return person_ids, vectors.reshape(len(person_ids), -1) if person_ids else vectors
