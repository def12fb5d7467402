"""`pairs`, `nearest` and `within` equal one index, and `build` is safe to repeat."""

import json

import numpy as np
import pyarrow as pa
import pytest
from pyspark.errors import PythonException

import hamdex
from frames import frame, rows
from hamdex import spark as hx
from support import clustered, command, corpus

COUNT = 700


def as_column(codes):
    if codes.shape[1] == 8:
        return codes.view(">i8").ravel().astype(np.int64)
    return [code.tobytes() for code in codes]


@pytest.fixture(params=[(64, "signed"), (64, "text"), (384, "signed")], ids=str)
def case(request, spark, folder):
    """In the one index, an id is its place among the sorted ids."""
    bits, kind = request.param
    codes = clustered(COUNT + 40, bits)
    numbers = np.random.default_rng(1).integers(-(1 << 63), 1 << 63, COUNT)
    ids = sorted(numbers.tolist() if kind == "signed" else [f"é{number}" for number in numbers])
    entries = frame(spark, id=ids, fingerprint=as_column(codes[:COUNT]))
    with hamdex.Index.create("one.hdx", bits) as index:
        index.add(codes[:COUNT])
        yield index, ids, entries, codes[COUNT:]


def test_pairs(case):
    index, ids, entries, _ = case
    # One task; a task for each two groups; and for each part of each block.
    for radius, partitions in [(3, None), (16, 3), (2, 4)]:
        found = zip(*index.pairs(radius), strict=True)
        expected = sorted((ids[a], ids[b], distance) for a, b, distance in found)
        assert rows(hx.pairs(entries, radius=radius, partitions=partitions)) == expected


def test_nearest_and_within(case, spark, folder):
    index, ids, entries, codes = case
    queries = frame(spark, 2, id=range(-20, 20), fingerprint=as_column(codes))
    nearest = np.ndenumerate(index.nearest(codes, 3)[1]), index.nearest(codes, 3)[0].ravel()
    nearest = sorted((q - 20, ids[id], far) for ((q, _), id), far in zip(*nearest, strict=True))
    offsets, distances, hits = index.within(codes, 3)
    within = zip(np.repeat(range(-20, 20), np.diff(offsets)), hits, distances, strict=True)
    within = sorted((query, ids[id], distance) for query, id, distance in within)
    for shards in [1, 3]:
        hx.build(entries, folder / "shards", shards=shards)
        assert rows(hx.nearest(queries, folder / "shards", k=3)) == nearest
    assert rows(hx.within(queries, f"file:{folder}/shards", radius=3)) == within
    files = list(folder.glob("shards/*.hdx"))
    counts = [json.loads(command("info", file, "--json"))["entries"] for file in files]
    assert (len(counts), sum(counts)) == (3, COUNT)


def test_a_failed_build_leaves_the_former_and_a_bad_shard_is_an_error(spark, folder):
    entries = frame(spark, id=["a", "b"], fingerprint=[0, 1])
    hx.build(entries, "shards", shards=3)
    files = set(folder.glob("shards/*"))
    with pytest.raises(PythonException, match="over the limit"):
        hx.build(frame(spark, id=[*"abcdef", "g" * 20_000], fingerprint=[0] * 7), "shards", 2)
    assert files <= set(folder.glob("shards/*"))
    assert len(rows(hx.within(entries, "shards"))) == 4

    shard = min(file for file in files if file.suffix == ".hdx")
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    with pytest.raises(PythonException, match="damaged"):
        rows(hx.nearest(entries, "shards"))
    shard.unlink()
    with pytest.raises(FileNotFoundError, match=shard.name):
        hx.nearest(entries, "shards")


@pytest.mark.parametrize("bits", [64, 128])
def test_fingerprint(spark, bits):
    texts = [None, "?!", *corpus(60)]
    found = hx.fingerprint(frame(spark, id=range(62), body=texts), bits=bits, text="body")
    values = hamdex.fingerprint(texts[2:], bits)
    values = values.view(np.int64).tolist() if bits == 64 else as_column(values)
    assert rows(found) == list(enumerate([None, None, *values]))
    assert {a for a, _, _ in rows(hx.pairs(found, bits))} == set(range(2, 61))


def test_bad_columns(spark, folder):
    for columns, error, cause in [
        ({"id": [1, None], "fingerprint": [1, 2]}, ValueError, "null in 1 of 2"),
        ({"id": [7, 7], "fingerprint": [1, 2]}, ValueError, "id 7 is repeated"),
        ({"id": [1.0], "fingerprint": [1]}, TypeError, "'id' holds double"),
        ({"id": [1], "fingerprint": ["ff"]}, TypeError, "holds string, not bigint or binary"),
        ({"id": [1], "simhash": [1]}, ValueError, "set fingerprint="),
        ({"id": [1, 2], "fingerprint": [b"1234", b"12345"]}, ValueError, "from 32 to 40 bits"),
    ]:
        with pytest.raises(error, match=cause):
            hx.pairs(frame(spark, **columns))
    with pytest.raises(ValueError, match="repeated"):
        hx.dedup(frame(spark, id=["a", "a"], text=["b", "c"]))
    nothing = pa.array([], pa.int64())
    hx.build(frame(spark, id=nothing, fingerprint=nothing), "shards", 2)
    assert rows(hx.nearest(frame(spark, id=[1], fingerprint=[1]), "shards")) == []
    with pytest.raises(ValueError, match="holds 64-bit fingerprints, not 32-bit"):
        hx.nearest(frame(spark, id=[1], fingerprint=[b"1234"]), "shards")
