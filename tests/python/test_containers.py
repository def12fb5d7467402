"""A record means the same in JSON Lines, Parquet and Arrow, going in and coming out."""

import json
from datetime import UTC, datetime

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hamdex
from support import command, read_arrow, refusal, write_arrow

TWICE = ["one two", "one two", "three"]


def hashes(path, *flags):
    rows = command("hash", path, "--recipe", "shingles", *flags).splitlines()
    return [row.split(b"\t")[1] for row in rows]


def audit(*arguments):
    return [
        row.split("\t")[:2]
        for row in command("dedup", *arguments, "--audit", "-").decode().splitlines()
    ]


@pytest.mark.parametrize(
    "path", ["messages", "messages.content", "messages[1].content", "messages[role=user]", "meta"]
)
def test_a_chat_has_the_same_words_in_every_container(folder, path):
    turns = [
        {"role": "system", "content": "<html><p>Be <b>b</b>rief", "weight": 1},
        {"role": "user", "content": "What is 2 + 2?", "name": "Ann", "weight": 0.1, "ok": True},
    ]
    record = {"messages": turns, "meta": {"b": "two", "a": "one"}}
    (folder / "a.jsonl").write_text(json.dumps(record))
    text = pa.dictionary(pa.int8(), pa.string())
    members = [("weight", pa.float32()), ("ok", pa.bool_()), ("name", pa.string())]
    members += [("content", pa.large_string()), ("role", text)]
    for order, kind in [(members, pa.list_), (members[::-1], pa.large_list)]:
        meta = pa.array([[("b", "two"), ("a", "one")]], pa.map_(pa.string(), pa.string()))
        table = pa.table({"meta": meta, "messages": pa.array([turns], kind(pa.struct(order)))})
        pq.write_table(table, "a.parquet")
        write_arrow(table, "a.arrow")
        found = [hashes(f"a.{end}", "--text-field", path) for end in ["jsonl", "parquet", "arrow"]]
        assert found[0] == found[1] == found[2] != []


def test_a_nested_time_in_utc_is_read(folder):
    table = pa.table({"text": [{"at": datetime(2020, 1, 2, tzinfo=UTC), "say": "hello"}]})
    pq.write_table(table, "a.parquet")
    (folder / "a.txt").write_text("at 2020-01-02T00:00:00Z say hello")
    assert hashes("a.parquet") == hashes("a.txt")


def test_a_null_struct_has_no_value_for_its_required_child(folder):
    meta = pa.array([None, {"n": 9}, {"n": 1}], pa.struct([pa.field("n", pa.int64(), False)]))
    pq.write_table(pa.table({"text": ["same"] * 3, "meta": meta}), "a.parquet")
    assert audit("a.parquet", "--prefer", "max:meta.n") == [["0", "1"], ["2", "1"]]
    assert 'line 1: it has no field "meta.n"' in refusal(
        "dedup", "a.parquet", "--id-field", "meta.n"
    )


def test_times_are_preferred_by_when_they_are(folder):
    def write(name, years, unit, **options):
        times = pa.array([datetime(year, 1, 1) for year in years], pa.timestamp(unit))
        table = pa.table({"id": years, "text": ["same"] * len(years), "at": times})
        pq.write_table(table, name, **options)

    write("a.parquet", [2020, 9999], "us", use_deprecated_int96_timestamps=True)
    assert audit("a.parquet", "--prefer", "max:at") == [["2020", "9999"]]
    write("b.parquet", [2020], "us")
    write("c.parquet", [2021], "ms")
    assert audit("b.parquet", "c.parquet", "--prefer", "max:at") == [["2020", "2021"]]


def edit_footer(path, old, new):
    whole = path.read_bytes()
    start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    assert old in whole[start:] and len(old) == len(new)
    path.write_bytes(whole[:start] + whole[start:].replace(old, new, 1))


def test_row_groups_count_for_more_than_the_footer(folder):
    pq.write_table(pa.table({"text": TWICE * 2}), "a.parquet", row_group_size=2)
    # Thrift's field 3, an i64 of 6, and the list that follows it.
    edit_footer(folder / "a.parquet", b"\x16\x0c\x19", b"\x16\x00\x19")
    assert pq.read_metadata("a.parquet").num_rows == 0
    command("dedup", "a.parquet", "-o", "b.parquet")
    assert pq.read_table("b.parquet")["text"].to_pylist() == ["one two", "three"]


def test_an_unknown_logical_type_is_named(folder):
    pq.write_table(pa.table({"novel": ["a"] * 3, "text": TWICE}), "a.parquet")
    # The first column's converted type gives way to an id, and its logical type to one numbered 9.
    edit_footer(folder / "a.parquet", b"\x25\x00\x4c\x1c\x00\x00", b"\x55\x00\x1c\x9c\x00\x00")
    assert 'column "novel"' in refusal("dedup", "a.parquet", "-o", "b.parquet")


def test_damage_under_a_page_checksum_is_not_copied(folder):
    table = pa.table({"text": TWICE, "note": ["alpha", "beta", "gamma"]})
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(table, "a.parquet", write_page_checksum=True, **plain)
    (folder / "a.parquet").write_bytes(
        (folder / "a.parquet").read_bytes().replace(b"gamma", b"gamme")
    )
    assert "a.parquet" in refusal("dedup", "a.parquet", "-o", "b.parquet")
    assert not (folder / "b.parquet").exists()


def test_compression_and_order_are_kept_after_an_empty_shard(folder):
    table = pa.table({"text": TWICE})
    order = (pq.SortingColumn(0),)
    pq.ParquetWriter("a.parquet", table.schema).close()
    pq.write_table(table, "b.parquet", compression="zstd", sorting_columns=order)
    command("dedup", "a.parquet", "b.parquet", "-o", "c.parquet")
    group = pq.read_metadata("c.parquet").row_group(0)
    assert (group.num_rows, group.column(0).compression, group.sorting_columns) == (
        2,
        "ZSTD",
        order,
    )


def labelled(names):
    features = datasets.Features(
        text=datasets.Value("string"), took=datasets.ClassLabel(names=names)
    )
    return datasets.Dataset.from_dict({"text": ["x"], "took": [0]}, features).data.table


@pytest.mark.parametrize(("write", "end"), [(pq.write_table, "parquet"), (write_arrow, "arrow")])
def test_columns_that_mean_different_things_are_not_merged(folder, write, end):
    def took(kind, metadata=None):
        schema = pa.schema([("text", pa.string()), pa.field("took", kind, metadata=metadata)])
        return pa.table({"text": ["x"], "took": [5000]}, schema)

    for pair in [
        [took(pa.duration(unit)) for unit in ["s", "ms"]],
        [took(pa.int64(), {"labels": names}) for names in ["no,yes", "yes,no"]],
        [labelled(names) for names in [["no", "yes"], ["yes", "no"]]],
    ]:
        write(pair[0], f"a.{end}"), write(pair[1], f"b.{end}")
        assert 'column "took"' in refusal("dedup", f"a.{end}", f"b.{end}", "-o", f"c.{end}")
    # What differs from shard to shard anyway is no obstacle.
    write(took(pa.int64()).replace_schema_metadata({"shard": "1"}), f"a.{end}")
    write(took(pa.int64()).replace_schema_metadata({"shard": "2"}), f"b.{end}")
    command("dedup", f"a.{end}", f"b.{end}", "-o", f"c.{end}")


def test_a_column_in_the_names_of_folders_is_not_lost(folder):
    pq.write_to_dataset(pa.table({"text": TWICE, "lang": ["en", "en", "de"]}), "in", ["lang"])
    parts = ["in/lang=de", "in/lang=en"]
    for paths, output in [
        (["in"], "a.parquet"),
        (parts, "a.parquet"),
        (parts[:1] + parts, "a.parquet"),
    ]:
        message = refusal("dedup", *paths, "-o", output)
        assert '"lang"' in message and "write to a folder" in message
    command("dedup", "in/lang=en", "-o", "en.parquet")
    command("dedup", "in", "-o", "out/")
    assert pq.read_table("out").to_pydict() == {"text": ["three", "one two"], "lang": ["de", "en"]}


def test_a_summary_of_the_old_shards_is_neither_copied_nor_left_to_mislead(folder):
    table = pa.table({"text": TWICE, "lang": ["en"] * 3})
    groups = []
    pq.write_to_dataset(table, "in", ["lang"], metadata_collector=groups)
    pq.write_metadata(table.drop_columns("lang").schema, "in/_metadata", metadata_collector=groups)
    pq.write_metadata(table.schema, "in/_common_metadata")
    command("dedup", "in", "--text-field", "text", "-o", "out/")
    assert {path.name for path in folder.glob("out/*")} == {"_common_metadata", "lang=en"}
    for path in ["in", "in/lang=en"]:
        assert "in/_metadata" in refusal("dedup", path, "-o", f"{path}/")
    assert len(pq.read_table("in")) == 3


def test_load_from_disk_opens_a_cleaned_folder(folder):
    def split(texts):
        data = datasets.Dataset.from_dict({"text": texts, "label": [1] * len(texts)})
        return data.cast_column("label", datasets.ClassLabel(names=["no", "yes"]))

    data = datasets.DatasetDict(
        a=split(["one", "two", "one", "two", "six", "one"]), b=split(["six", "ten"])
    )
    data.save_to_disk("in", num_shards={"a": 3, "b": 1})
    # This leaves a copy of each text in a cache, which sorts before the shards.
    datasets.load_from_disk("in").map(lambda row: {"more": 1})
    assert "in/a/cache-" in refusal("dedup", "in", "-o", "in/")
    assert hamdex.dedup_files("in/b/data-00000-of-00001.arrow").summary.startswith("input: 2 doc")
    command("dedup", "in", "-o", "out/")
    datasets.load_from_disk("in").cleanup_cache_files()
    command("dedup", "in", "-o", "in/")
    for name in ["in", "out"]:
        back = datasets.load_from_disk(name)
        assert [list(back[split]["text"]) for split in "ab"] == [["one", "two", "six"], ["ten"]]
        assert back["a"].features == data["a"].features


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
@pytest.mark.parametrize("layout", [pa.ipc.new_stream, pa.ipc.new_file])
def test_arrow_keeps_its_layout_and_compression(folder, layout, compression):
    texts = pa.array(
        [text + " and so on" * 1000 for text in ["a", "b c d e f"]] + ["a" + " and so on" * 1000]
    )
    site = pa.array(["x", "y", "x"]).dictionary_encode()
    table = pa.table({"text": texts.cast(pa.string_view()), "site": site}, metadata={"a": "b"})
    write_arrow(table, "a.arrow", layout, compression)
    cleaned = command("dedup", "-o", "-", feed=(folder / "a.arrow").read_bytes())
    (folder / "b.arrow").write_bytes(cleaned)
    assert read_arrow("b.arrow").equals(table.slice(0, 2), check_metadata=True)
    assert cleaned.startswith(b"ARROW1") == (layout is pa.ipc.new_file)
    assert len(cleaned) < (10_000 if compression else 25_000)


def test_bits_that_nobody_has_packed_are_no_fingerprints(folder):
    bits = np.random.default_rng(0).integers(0, 2, (5, 64))
    np.save("signs.npy", (2 * bits - 1).astype(np.int8))
    pq.write_table(
        pa.table({"hash": pa.array(bits.tolist(), pa.list_(pa.uint8()))}), "bits.parquet"
    )
    for name in ["signs.npy", "bits.parquet"]:
        assert "one bit to a byte; save numpy.packbits" in refusal("load", "a.hdx", name)
        command("load", f"{name}.hdx", name, "--bits", 512)


def test_dedup_files_takes_the_flags_for_reading(folder):
    # A page of fewer words is known by its markup too.
    words = " ".join(f"<b>{letter}</b>" for letter in "abcdefghijklmnopqrstuvwxyz")
    (folder / "a.tsv").write_text(f'text\n"{words}\n<i>three</i>\n')
    (folder / "b.jsonl").write_text('{"q": "' + " ".join("abcdefghijklmnopqrstuvwxyz") + '"}\n')
    flags = {"csv": True, "html": True, "no_quotes": True, "against_fields": "q"}
    result = hamdex.dedup_files("a.tsv", against="b.jsonl", **flags)
    assert result.keep.tolist() == [False, True]
    assert "\nreference: 1 document from 1 file, as JSON Lines" in result.summary
