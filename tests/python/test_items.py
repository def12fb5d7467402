"""Items, filters, and what a service needs."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import hamdex
from support import clustered, command, distances


@pytest.fixture
def clips(folder):
    rng = np.random.default_rng(1)
    frames = clustered(900, 128)
    owners = rng.integers(120, size=900)
    with hamdex.Index.create(
        "clips.hdx", 128, ids="text", multi=True, attributes=["tenant", "time"]
    ) as index:
        ids = [f"v{owner % 3}/{owner}" for owner in owners]
        attributes = {"time": pd.Series(owners * 10), "tenant": (owners % 5).tolist()}
        index.add(frames, ids, attributes=attributes, data=[id.encode() for id in ids])
        yield index, frames, np.array(ids)


def number(id):
    return int(id.split("/")[1])


def test_searches_equal_brute_force(clips):
    index, frames, ids = clips
    queries = frames[:30] ^ 1
    table = {id: distances(queries, frames[ids == id]).min(axis=1) for id in sorted(set(ids))}
    cases = [
        ({}, lambda id: True),
        (
            {"where": {"tenant": 2, "time": range(300, 10**30)}},
            lambda id: number(id) % 5 == 2 and number(id) >= 30,
        ),
        (
            {"where": {"tenant": [1, 4]}, "only": hamdex.Prefix("v1/")},
            lambda id: number(id) % 5 in (1, 4) and id[1] == "1",
        ),
        (
            {"where": {"time": slice(None, 500)}, "exclude": slice("v1", "v2")},
            lambda id: number(id) < 50 and id[1] != "1",
        ),
    ]
    for conditions, is_chosen in cases:
        chosen = [id for id in table if is_chosen(id)]
        for given in [conditions, {"filter": index.filter(**conditions)} if conditions else {}]:
            found, names = index.nearest(queries, k=4, radius=20, **given)
            for row in range(30):
                hits = sorted((table[id][row], id) for id in chosen if table[id][row] <= 20)
                assert (
                    list(zip(found[row], names[row], strict=True)) == (hits + [(-1, None)] * 4)[:4]
                )
        matches = sorted((-(table[id] <= 20).sum(), table[id].min(), id) for id in chosen)
        names, matched, least = index.match(queries, 20, **conditions)
        expected = [match for match in matches if match[0]]
        assert expected and list(zip(-matched, least, names, strict=True)) == expected


def test_an_item_comes_back_whole(clips):
    index, frames, ids = clips
    some = [ids[5], ids[0]]
    assert index.fingerprints(ids[0]) == [frame.tobytes() for frame in frames[ids == ids[0]]]
    assert index.get([ids[0], "absent"], b"") == [frames[0].tobytes(), b""]
    assert index.attributes(some)["time"].tolist() == [10 * number(id) for id in some]
    assert index.data(some) == [id.encode() for id in some]
    assert list(index) == sorted(set(ids)) and len(index) == len(set(ids))
    with pytest.raises(KeyError, match="absent"):
        index.data([ids[0], "absent"])
    index.add(frames[:2], ids[0], attributes={"tenant": 1, "time": -1})
    assert (len(index.fingerprints(ids[0])), index.data(ids[0])) == (2, [ids[0].encode()])


@pytest.mark.parametrize("rows", [2, 400])
def test_bad_rows_change_nothing(clips, rows):
    index, frames, _ = clips
    before = command("export", "clips.hdx")
    good = {"tenant": 1, "time": 1}
    bad = [
        ({"attributes": {"tenant": 1}}, '"?time.? is missing'),
        ({"attributes": good | {"size": 1}}, "no attribute 'size'"),
        ({"attributes": good | {"time": 1 << 63}}, "2\\*\\*63"),
        ({"attributes": good | {"time": np.full(rows, 1 << 63, np.uint64)}}, "2\\*\\*63"),
        ({"attributes": good | {"time": np.full(rows, 1.5)}}, "takes integers"),
        ({"attributes": good | {"time": pd.Series([None] * rows, dtype="Int64")}}, "missing"),
        ({"attributes": good | {"time": [1] * 3}}, "shape"),
        ({"attributes": good | {"time": range(rows)}}, "disagree"),
        ({"attributes": good, "data": ["text"] * rows}, "encode"),
        ({"attributes": good, "data": [b"a"] * (rows - 1) + [b"b"]}, "different data"),
        ({"attributes": good, "data": [None] * (rows - 1) + [bytes(5 << 20)]}, "limit"),
    ]
    for arguments, cause in bad:
        with pytest.raises((TypeError, ValueError), match=cause):
            index.add(frames[:rows], "new", **arguments)
        with pytest.raises((TypeError, ValueError), match=cause), index.transaction() as tx:
            tx.add(frames[:rows], "new", **arguments)
    for conditions in [{}, {"where": {}}, {"where": {"size": 1}}, {"where": {"time": 1.5}}]:
        with pytest.raises((TypeError, ValueError)):
            index.remove(**conditions)
    assert command("export", "clips.hdx") == before


def test_ranges_of_any_length(folder):
    with hamdex.Index.create("n.hdx") as index:
        ids = [*range(10), 1 << 60, (1 << 64) - 1]
        index.add(np.zeros(12, np.uint64), ids)

        def found(**conditions):
            return index.within(0, 0, **conditions)[2].tolist()

        assert found(only=range(8, 10**30)) == ids[8:]
        assert found(exclude=range(2, 1 << 62)) == [0, 1, ids[-1]]
        assert found(only=range(1 << 62, 0, -4)) == [4, 8, 1 << 60]
        assert found(exclude=range(1, 1 << 64, 2), only=slice(5, None)) == [6, 8, 1 << 60]
        assert index.nearest(1, k=2, radius=0)[1].tolist() == [[(1 << 64) - 1] * 2]
        assert index.remove(range(0, 1 << 62, 2)) == 6
        assert index.remove(range(4, 1 << 63)) == 3
        assert list(index) == [1, 3, ids[-1]]


def test_threads_admit_each_page_once_and_share_commits(folder):
    pages = np.random.default_rng(2).integers(1 << 63, size=50, dtype=np.uint64)
    with hamdex.Index.open_or_create("seen.hdx") as index, ThreadPoolExecutor(8) as pool:

        def crawl(thread):
            return sum(index.add_unless_near(int(page) ^ thread, 3).sum() for page in pages)

        assert sum(pool.map(crawl, range(8))) == 50 and list(index) == list(range(50))
        many = np.repeat(pages ^ np.uint64(0xFFFF << 20), 6)
        assert index.add_unless_near(many, 3).tolist() == [True, *[False] * 5] * 50

        def writes():
            with open("/proc/self/io") as counts:
                return int(dict(line.split(": ") for line in counts)["syscw"])

        def cost(run):
            start = writes()
            assert len({int(ids[0]) for ids in run(index.add, range(400))}) == 400
            return writes() - start

        if os.path.exists("/proc/self/io"):
            assert cost(pool.map) < cost(map) / 2


def test_a_transaction_gets_its_turn_among_small_writes(folder):
    with hamdex.Index.create("busy.hdx") as index, ThreadPoolExecutor(4) as pool:
        done = threading.Event()

        def add_until_done():
            while not done.is_set():
                index.add(1)

        adding = [pool.submit(add_until_done) for _ in range(4)]
        for _ in range(20):
            with index.transaction() as tx:
                assert tx.add_unless_near([2 << 40, 2 << 40], 0, [1 << 40, 1 << 41]).sum() <= 1
        done.set()
        assert [future.result() for future in adding] == [None] * 4 and 1 << 40 in index


def test_a_reader_notices_a_new_file(folder):
    for name, value in [("a.hdx", 1), ("b.hdx", 2)]:
        with hamdex.Index.open_or_create(name) as index:
            index.add(value)
    with hamdex.Index.open("a.hdx", read_only=True) as index, index.snapshot() as view:
        assert not index.is_replaced
        os.replace("b.hdx", "a.hdx")
        assert index.is_replaced and index[0] == 1
        index.reopen()
        assert (index.is_replaced, index[0], view[0]) == (False, 2, 1)
    mismatches = [
        ({"bits": 128}, "64-bit fingerprints, not 128-bit"),
        ({"ids": "text"}, "number ids, not text ids"),
        ({"multi": True}, "without `multi`"),
        ({"attributes": ["a"]}, "attributes"),
    ]
    for shape, cause in mismatches:
        with pytest.raises(ValueError, match=cause):
            hamdex.Index.open_or_create("a.hdx", **shape)


def test_only_a_new_index_takes_a_recipe(folder):
    hamdex.Index.create("plain.hdx", 768, tables=8).close()
    with hamdex.Index.open_or_create("plain.hdx", 768, recipe="shingles") as index:
        index.add(bytes(96))
        assert (index.recipe, index.tables) == (None, 8)

    for _ in range(2):
        with hamdex.Index.open_or_create("new.hdx", 768, recipe="shingles") as index:
            assert index.recipe.startswith("shingles") and index.tables == 32
    with pytest.raises(ValueError, match="recipe"):
        hamdex.Index.open_or_create("new.hdx", 768, recipe="word-pairs")


@pytest.mark.parametrize("rows", [8, 800])
def test_mistakes_are_pointed_out(folder, rows):
    with hamdex.Index.create("photos.hdx") as index:
        with pytest.warns(UserWarning, match=f"{rows - 1} of the rows repeat an id.*multi=True"):
            index.add(np.arange(rows, dtype=np.uint64), [1] * rows)
        with pytest.raises(TypeError, match="x > 0"):
            index.add(np.ones((rows, 64), np.float32))
