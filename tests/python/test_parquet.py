"""Parquet files from pyarrow and datasets, through the command and back."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

from support import command

ROWS = 3000
TEXTS = [None if n % 7 == 0 else f"text number {n % 1000} of many" for n in range(ROWS)]
FIRST = {text: n for n, text in reversed(list(enumerate(TEXTS)))}
KEPT = [n for n, text in enumerate(TEXTS) if text is None or FIRST[text] == n]


def table(text: pa.DataType) -> pa.Table:
    rows = range(ROWS)
    columns = {
        "id": pa.array(rows, pa.int32()),
        "text": pa.array(TEXTS).cast(text),
        "site": pa.array([["a", "b", None][n % 3] for n in rows]).dictionary_encode(),
        "meta": [None if n % 5 == 0 else {"tags": ["x"] * (n % 3), "n": n} for n in rows],
        "pairs": pa.array([[("k", n)] for n in rows], pa.map_(pa.string(), pa.int64())),
        "vector": pa.array([[n, 0.5] for n in rows], pa.list_(pa.float32(), 2)),
        "seen": pa.array([datetime(2020, 1, 1, tzinfo=UTC)] * ROWS, pa.timestamp("ms", "UTC")),
        "price": [Decimal(n) / 100 for n in rows],
    }
    return pa.table(columns).replace_schema_metadata({"origin": "a test"})


def check_cleaned(source: Path, cleaned: Path) -> None:
    before = pq.read_table(source)
    after = pq.read_table(cleaned)
    assert after.schema.equals(before.schema, check_metadata=True), (before.schema, after.schema)
    rows = before.to_pylist()
    assert after.to_pylist() == [rows[n] for n in KEPT]
    old, new = (pq.read_metadata(path).row_group(0).column(0) for path in (source, cleaned))
    assert old.compression == new.compression


def test_from_pyarrow(folder):
    source = folder / "in.parquet"
    cleaned = folder / "out.parquet"
    for text in [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())]:
        for compression in ["snappy", "zstd"]:
            pq.write_table(table(text), source, compression=compression, row_group_size=700)
            command("dedup", source, "--output", cleaned)
            check_cleaned(source, cleaned)
    cleaned.write_bytes(command("dedup", "--output", "-", feed=source.read_bytes()))
    check_cleaned(source, cleaned)


def test_from_datasets(folder):
    columns = {"text": TEXTS, "label": [n % 2 for n in range(ROWS)]}
    columns["answers"] = [{"spans": [n, n + 1]} for n in range(ROWS)]
    data = datasets.Dataset.from_dict(columns)
    data = data.cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
    shards = folder / "shards"
    clean = folder / "clean"
    shards.mkdir()
    for n in range(3):
        data.shard(3, n, contiguous=True).to_parquet(shards / f"train-{n}.parquet")
    command("dedup", shards, "--output", f"{clean}/")
    files = [str(clean / f"train-{n}.parquet") for n in range(3)]
    back = [datasets.Dataset.from_parquet(file, cache_dir=str(folder / "cache")) for file in files]
    assert [shard.features for shard in back] == [data.features] * 3
    assert [row for shard in back for row in shard] == data.select(KEPT).to_list()


def test_fingerprints(folder):
    source = folder / "hashes.parquet"
    index = folder / "hashes.hdx"
    pq.write_table(pa.table({"id": ["a", "b"], "simhash": [-1, 5]}), source)
    command("load", index, source)
    assert command("export", index) == b"a\tffffffffffffffff\nb\t0000000000000005\n"
    source.write_bytes(command("export", index, "--format", "parquet", "--notation", "signed"))
    assert pq.read_table(source).to_pydict() == {"id": ["a", "b"], "fingerprint": [-1, 5]}
