"""Every search equals NumPy's and FAISS's, and the command's."""

import faiss
import numpy as np
import pytest

import hamdex
from support import clustered, command, distances

WIDTHS = [32, 64, 72, 256, 1024]


@pytest.fixture(params=WIDTHS)
def case(request, folder):
    codes = clustered(1300, request.param)
    stored = codes[:1200]
    queries = codes[1200:]
    flat = faiss.IndexBinaryFlat(request.param)
    flat.add(stored)
    with hamdex.Index.create(folder / "a.hdx", request.param) as index:
        assert index.add(stored).tolist() == list(range(1200))
        yield index, flat, stored, queries


def test_nearest(case):
    index, flat, stored, queries = case
    table = distances(queries, stored)
    for k in [0, 1, 7, 5000]:
        found, ids = index.nearest(queries, k=k)
        expected = np.argsort(table, axis=1, kind="stable")[:, :k]
        assert np.array_equal(ids, expected)
        assert np.array_equal(found, np.take_along_axis(table, expected, 1))
    assert np.array_equal(index.nearest(queries, 7)[0], flat.search(queries, 7)[0])
    assert np.array_equal(index.nearest(queries[3], 7)[1], index.nearest(queries, 7)[1][3:4])
    assert index.nearest(queries[:0], 7, only=[1, 2])[1].shape == (0, 2)


def test_within(case):
    index, flat, stored, queries = case
    offsets, found, ids = index.within(queries, radius=3)
    starts, _, theirs = flat.range_search(queries, 4)
    assert offsets.tolist() == starts.tolist() and len(ids) > 100
    for query, row in enumerate(distances(queries, stored)):
        span = slice(*offsets[query : query + 2])
        expected = sorted((row[id], id) for id in np.flatnonzero(row <= 3))
        assert list(zip(found[span], ids[span], strict=True)) == expected
        assert sorted(ids[span]) == sorted(theirs[span])


def test_pairs_and_clusters(case):
    index, flat, stored, _ = case
    table = distances(stored, stored)
    expected = [(a, b, table[a, b]) for a, b in np.argwhere(np.triu(table <= 3, 1))]
    assert sorted(zip(*index.pairs(radius=3), strict=True)) == expected
    assert len(flat.range_search(stored, 4)[2]) == 2 * len(expected) + len(stored)
    labels = np.arange(len(stored))
    for a, b, _ in expected:
        labels[labels == labels[b]] = labels[a]
    groups = (np.flatnonzero(labels == label).tolist() for label in set(labels))
    assert [group.tolist() for group in index.clusters(3)] == sorted(g for g in groups if g[1:])


def test_filters(case):
    index, _, stored, queries = case
    table = distances(queries, stored)
    for only, exclude in [([5, 900, 7, 10**9], 7), (range(100, 400), [101]), (None, range(1190))]:
        allowed = set(range(1200)) & set(only or range(1200)) - set(np.atleast_1d(exclude))
        allowed = np.array(sorted(allowed))
        expected = allowed[np.argsort(table[:, allowed], axis=1, kind="stable")[:, :12]]
        assert np.array_equal(index.nearest(queries, 12, only=only, exclude=exclude)[1], expected)
    assert index.nearest(queries, 3, only=[])[1].shape == (100, 0)


def test_many_pairs_and_pairs_between_two_kinds_of_id(folder):
    with hamdex.Index.create("a.hdx") as ours, hamdex.Index.create("b.hdx", ids="text") as theirs:
        ours.add(np.zeros(1000, np.uint64))
        theirs.add([1, 255], ["near", "far"])
        assert len(set(zip(*ours.pairs(0), strict=True))) == 499_500
        found = ours.pairs(1, against=theirs, only=[4])
        assert [column.tolist() for column in found] == [[4], ["near"], [1]]


@pytest.mark.parametrize("bits", [64, 144])
def test_the_command_and_python_read_each_others_files(folder, bits):
    codes = clustered(50, bits)
    names = [f"é {number:02}" for number in range(50)]
    rows = "".join(
        f"{name}\t{code.tobytes().hex()}\n" for name, code in zip(names, codes, strict=True)
    )
    with hamdex.Index.create("python.hdx", bits, ids="text") as index:
        index.add(codes, names)
        entries = list(index.items())
    assert command("export", "python.hdx").decode() == rows
    command("load", "command.hdx", feed=rows.encode())
    with hamdex.Index.open("command.hdx", read_only=True) as index:
        assert (index.bits, index.ids, list(index.items())) == (bits, "text", entries)
        assert index.nearest(codes[0], 1)[1].tolist() == [[names[0]]]


def test_the_command_queries_by_the_recipe_that_python_recorded(folder):
    with hamdex.Index.create("a.hdx", recipe="word-pairs") as index:
        index.add(hamdex.fingerprint(["one small text", "quite another"]))
        assert index.recipe == "word-pairs@1"
    assert command("query", "a.hdx", "--text", "Quite another!", "-r", 0) == b"0\t1\t0\n"


@pytest.mark.parametrize("bits", WIDTHS[:-1])
def test_pairs_of_an_array_equal_brute_force(bits):
    codes = clustered(2500, bits)
    matrix = distances(codes, codes)
    for radius in [0, 1, 2, 3, 8]:
        a, b = np.nonzero(np.triu(matrix <= radius, 1))
        found = hamdex.pairs(codes if radius else np.unpackbits(codes, axis=1) > 0, radius)
        order = np.lexsort((found[1], found[0]))
        assert np.array_equal(np.stack(found)[:, order], [a, b, matrix[a, b]])
    assert [array.tolist() for array in hamdex.pairs([7, 1 << 60, 6], 1)] == [[0], [2], [1]]
    assert len(hamdex.pairs(codes[:0], 3)[0]) == 0
    with pytest.raises(ValueError):
        hamdex.pairs(codes[:, :3], 3)


@pytest.mark.parametrize("bits", [64, 256])
def test_one_row_gives_what_a_batch_of_it_does(folder, bits):
    codes = clustered(3000, bits)
    with hamdex.Index.create("a.hdx", bits) as index:
        index.add(codes)
        strided = np.repeat(codes[7], 2)[::2]
        for row, radius in [*zip(codes[:40], range(40), strict=True), (strided, 3), (~codes[0], 0)]:
            expected = index.within(row[None], radius)
            for quick, other in zip(index.within(row, radius), expected, strict=True):
                assert quick.dtype == other.dtype and np.array_equal(quick, other)
        with pytest.raises(ValueError):
            index.within(codes[0], -1)
    with pytest.raises(hamdex.ClosedError):
        index.within(codes[0], 1)
