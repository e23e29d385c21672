"""The templates in memory: they change one person at a time, and give what an exact scan would."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mgface_edge.domain import Template, unit
from mgface_edge.people import index as index_module
from mgface_edge.people import template_cache
from mgface_edge.people.index import HNSW_FROM_TEMPLATES, TemplateIndex
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.store import Store
from support.people import put, synthetic

WIDTH = 16


def templates(person_ids, seed=0):
    parts = unit(np.random.default_rng(seed).normal(size=(len(person_ids), 2, WIDTH)))
    return [Template(who, np.r_[WIDTH, 0, a, 0, b].astype("f4")) for who, (a, b) in zip(person_ids, parts, strict=True)]


def descriptor(template):
    return template.vector[2 : 2 + WIDTH]


def test_hnsw_finds_what_the_exact_scan_finds_and_an_erased_vector_is_overwritten(tmp_path):
    crowd = templates(list(map(str, range(HNSW_FROM_TEMPLATES))))
    index, vectors = TemplateIndex(crowd), np.array(list(map(descriptor, crowd)))
    assert index.build_graph() and index._graph
    for probe in vectors[:20]:
        assert len(set(index.nearest(probe, 100)[0]) & set(np.argsort(vectors @ probe)[-100:])) >= 98

    def memory():
        index._graph.save_index(str(tmp_path / "graph"))
        return (tmp_path / "graph").read_bytes() + b"".join(map(bytes, [index._table, *index._chunks.values()]))

    pieces = [vectors[-1].tobytes(), index._table["descriptor"][len(crowd) - 1].tobytes()]
    assert all(piece in memory() for piece in pieces)
    index.replace(crowd[-1].person_id, [])
    assert not any(piece in memory() for piece in pieces)
    assert len(crowd) - 1 not in index.nearest(vectors[-1], 100)[0]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("abcdefgh"), st.integers(0, 9), st.booleans()), max_size=15))
def test_after_any_changes_the_index_holds_exactly_the_current_templates(steps):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"HNSW_FROM_TEMPLATES": 10, "CHUNK_ROWS": 12, "SEARCH_WIDTH": 20}.items():
            patch.setattr(index_module, name, value)
        index, held, probe = TemplateIndex(), {}, descriptor(templates("p", 99)[0])
        for seed, (who, count, build) in enumerate(steps):
            held[who] = templates([who] * count, seed)
            index.replace(who, held[who])
            if build:
                index.build_graph()
            expected = sorted((descriptor(one) @ probe, one.person_id) for own in held.values() for one in own)
            rows, similarities = index.nearest(probe, 100)
            found = sorted(zip(similarities, (index.person_ids[row] for row in rows), strict=True))
            assert [who for _, who in found] == [who for _, who in expected] and len(index) == len(expected)
            assert len(index.rows_of(who)) == count
            assert all(index.person_ids[row] for row in index.nearest(probe, 3)[0])


def test_cached_templates_follow_enrolment_and_erasure(empty_home, monkeypatch):
    monkeypatch.setattr(template_cache, "CACHE_FROM_BLOCKS", 1)
    crowd, store = templates([new_person_id() for _ in range(300)]), Store(empty_home)
    records = [
        PersonRecord(Person(one.person_id, "A"), 1, (FaceSample(Photo("", ""), b"", {"m": one.vector.tobytes()}),))
        for one in crowd
    ]
    put(empty_home, *records[:-1])
    assert len(template_cache.load_index(store, "m")) == 299
    with store.writing() as gallery:
        assert gallery.cached_blocks("m") == {0, 1}
        gallery.erase(crowd[0].person_id)
        assert gallery.cached_blocks("m") == {1}
        gallery.put(records[-1])
        gallery.put(lacking := synthetic("No template from this model"))
    index = template_cache.load_index(store, "m")
    with store.reading() as gallery:
        assert gallery.photos_lacking("m") == [(lacking.person.id, lacking.samples[0].photo.id)]
    assert sorted(index.person_ids) == sorted(one.person_id for one in crowd[1:])
    assert index.person_ids[index.nearest(descriptor(crowd[280]), 1)[0][0]] == crowd[280].person_id
