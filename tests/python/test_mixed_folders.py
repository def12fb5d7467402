"""Random folders of every kind of shard lose their duplicates, and nothing else changes."""

import gzip
import json
import random
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import command, prose, read_arrow, write_arrow

MARKED = [("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff")]
COMPRESSIONS = {
    "": (bytes, bytes),
    ".gz": (gzip.compress, gzip.decompress),
    ".zst": (
        lambda plain: pa.compress(plain, "zstd", asbytes=True),
        lambda stored: pa.input_stream(pa.py_buffer(stored), compression="zstd").read(),
    ),
}
OTHER_FILES = {
    "_SUCCESS": b"",
    "empty.parquet": b"",
    "_common_metadata": b"PAR1\x15\0",
    "dataset_info.json": b"{\n}\n}\n",
    "x.bin": b"\0\0\0\nab\nab\n",
    "x.jsonl.lz4": b"\x04\x22\x4d\x18\0\nab\nab\n",
    "x.warc": b"WARC/1.0\nab\nab\n",
}


def text_shard(rng, path, records, given):
    """Writes it, and returns a check that takes a cleaned copy and which records it should have."""
    end = rng.choice(["\n", "\r\n", "\r"])
    kind = rng.choice(["jsonl", "json", "csv", "tsv", "txt"])
    encoding, mark = rng.choice([(given, ""), *MARKED])
    head = ""
    rows = [text for _, text in records]
    if kind.startswith("json"):
        spacing = rng.choice([(",", ":"), (" , ", " : ")])
        objects = [{"text": text, "id": id} for id, text in records]
        rows = [json.dumps(record, ensure_ascii=False, separators=spacing) for record in objects]
    elif kind != "txt":
        between = "\t" if kind == "tsv" else rng.choice(",;|")
        head = rng.choice(["", f"A title{end}"]) + f'id{between}"a ""note"""{between}Text{end}'
        rows = [f'{id}{between}"=1\n2"{between}{text}' for id, text in records]
    rows = [row + end for row in rows]
    if len(rows) > 1 and rng.random() < 0.5:
        rows[-1] = rows[-1].removesuffix(end)
    suffix = rng.choice(list(COMPRESSIONS))
    compress, decompress = COMPRESSIONS[suffix]
    path = path.with_suffix(f".{kind}{suffix}")
    path.write_bytes(compress((mark + head + "".join(rows)).encode(encoding)))

    def check(copy, kept):
        expected = mark + head + "".join(rows[row] for row in kept)
        assert decompress(copy.read_bytes()) == expected.encode(encoding)

    return path, check


def table_shard(rng, path, records, _):
    took = pa.array([id for id, _ in records], pa.duration(rng.choice(["s", "ms"])))
    texts = pa.array([text for _, text in records], rng.choice([pa.string(), pa.large_string()]))
    tags = pa.array([["a"] * (id % 3) or None for id, _ in records], pa.list_(pa.string()))
    table = pa.table({"took": took, "text": texts, "tags": tags}, metadata={"from": path.name})
    if rng.random() < 0.5:
        path = path.with_suffix(".parquet")
        read = pq.read_table
        pq.write_table(
            table, path, compression=rng.choice(["none", "snappy", "zstd"]), row_group_size=3
        )
    else:
        path = path.with_suffix(".arrow")
        read = read_arrow
        write_arrow(
            table, path, rng.choice([pa.ipc.new_stream, pa.ipc.new_file]), rng.choice([None, "lz4"])
        )
    stored = read(path)
    return path, lambda copy, kept: assert_equal(
        read(copy), stored.take(pa.array(kept, pa.int64()))
    )


def assert_equal(found, expected):
    assert found.equals(expected, check_metadata=True)


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize("seed", range(25))
def test_only_duplicates_go(folder, seed):
    rng = random.Random(seed)
    seen = set()
    shards = {}
    given, word = rng.choice([("cp1252", "café"), ("shift_jis", "ポン表")])
    for number in range(16):
        path = Path("in", f"part{number // 6}", f"{number:02}")
        path.parent.mkdir(parents=True, exist_ok=True)
        seeds = [rng.randrange(60) for _ in range(rng.randrange(8))]
        records = [(number * 10 + at, f"{word} {prose(seed, 20)}") for at, seed in enumerate(seeds)]
        kept = [at for at, seed in enumerate(seeds) if seed not in seen and not seen.add(seed)]
        path, check = rng.choice([text_shard, text_shard, table_shard])(rng, path, records, given)
        shards[path.relative_to("in")] = check, kept, len(kept) < len(seeds)
        name = rng.choice(list(OTHER_FILES))
        path.with_name(name).write_bytes(OTHER_FILES[name])
    before = files("in")
    shutil.copytree("in", "same")
    flags = ["--lines", "--text-field", "text", "--encoding", given, "--threads", rng.randint(1, 3)]

    for source, cleaned in [("in", "out"), ("same", "same")]:
        command("dedup", source, "-o", f"{cleaned}/", *flags)
        after = files(cleaned)
        assert after.keys() == before.keys() and after != before
        for name in after:
            check, kept, has_lost = shards.get(name, (None, None, False))
            if has_lost:
                check(Path(cleaned, name), kept)
            else:
                assert after[name] == before[name], name
        stamps = [Path(cleaned, name).stat().st_mtime_ns for name in after]
        command("dedup", cleaned, "-o", f"{cleaned}/", *flags)
        assert files(cleaned) == after
        assert stamps == [Path(cleaned, name).stat().st_mtime_ns for name in after]
    assert files("in") == before
