"""Records of several values, and what is left of the removed ones in Arrow's files."""

import json

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hamdex
from support import chats, command, prose, read_arrow, recall_among_chats, refusal, write_arrow


def test_records_are_compared_value_by_value_in_every_container():
    records = chats(2000)
    result = hamdex.dedup(records)
    leaders = {int(at): int(result.leader[at]) for at in np.flatnonzero(~result.keep)}
    assert recall_among_chats(records, leaders) >= 0.99
    assert result.spared == result.keep.sum() - 1
    column = pa.array(records)
    for other in [map(tuple, records), column, column.to_pandas(), pd.Series(records)]:
        assert (hamdex.dedup(other).leader == result.leader).all()
    assert hamdex.dedup(records, loose=True).keep.sum() == 1
    with pytest.raises(TypeError, match="bytes"):
        hamdex.dedup([("a", b"b")])


def test_each_value_of_a_reference_is_looked_for():
    question = prose(1, 12)
    choice = prose(2, 12)
    texts = [f"see {question}", f"see {choice}"]
    assert hamdex.overlap(texts, [(question, choice, prose(3))]).keep.tolist() == [False, True]
    assert hamdex.overlap(texts, [[question, choice, prose(3)]]).keep.tolist() == [False, False]


def test_a_cleaned_dataset_is_a_new_one_and_its_removed_open(folder):
    def rows(seeds):
        return [{"text": prose(seed)} for seed in seeds]

    for name, seeds in [("train", [1, 2, 1, 3, 2]), ("test", [4, 4])]:
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows(seeds))))
    splits = {name: f"{name}.jsonl" for name in ["train", "test"]}
    datasets.Dataset.from_json(splits, cache_dir="cache").save_to_disk("data")
    before = datasets.load_from_disk("data")
    for output in ["clean", "data"]:
        command("dedup", "data", "-o", f"{output}/", "--removed", f"{output}-gone/")
        clean, gone = (datasets.load_from_disk(name) for name in [output, f"{output}-gone"])
        assert (clean.num_rows, gone.num_rows) == ({"train": 3, "test": 1}, {"train": 2, "test": 1})
        for data in [clean, gone]:
            counts = {name: split.num_examples for name, split in data["test"].info.splits.items()}
            assert counts == data.num_rows
        assert len({data["train"]._fingerprint for data in [before, clean, gone]}) == 3


@pytest.mark.parametrize("layout", [pa.ipc.new_stream, pa.ipc.new_file])
def test_no_removed_text_stays_in_an_arrow_file(folder, layout):
    secrets = [f"a secret that is only in row {row}" for row in range(8)]
    texts = pa.array(secrets)
    lists = pa.array([[secret] for secret in secrets], pa.list_(pa.string_view()))
    table = pa.table(
        {
            "text": [prose(seed) for seed in [1, 1, 2, 1, 2, 3, 3, 4]],
            "dictionary": texts.dictionary_encode(),
            "views": lists,
            "nested": pa.StructArray.from_arrays([texts.dictionary_encode(), lists], ["a", "b"]),
            "list_view": pa.array([[secret] for secret in secrets], pa.list_view(pa.string())),
        }
    )
    write_arrow(table, "a.arrow", layout)
    command("dedup", "a.arrow", "-o", "b.arrow")
    kept = [0, 2, 5, 7]
    stored = (folder / "b.arrow").read_bytes()
    assert read_arrow("b.arrow").to_pylist() == [table.to_pylist()[row] for row in kept]
    assert [row for row, secret in enumerate(secrets) if secret.encode() in stored] == kept


def test_nor_in_the_chats_that_polars_writes(folder):
    asked = ["Can I move my flight to Monday?", "CAN I MOVE MY FLIGHT TO MONDAY!", "Is it late?"]
    messages = [[{"role": "user", "content": text}] for text in asked]
    pl.DataFrame({"messages": messages}).write_ipc("a.arrow")
    command("dedup", "a.arrow", "--text-field", "messages", "-o", "a.arrow")
    assert pl.read_ipc("a.arrow")["messages"].to_list() == messages[::2]
    assert b"MY FLIGHT" not in (folder / "a.arrow").read_bytes()


def test_a_damaged_arrow_stream_does_not_pass_for_a_short_one(folder):
    table = pa.table({"text": [prose(seed) for seed in range(9)]})
    write_arrow(table, "a.arrow")
    whole = (folder / "a.arrow").read_bytes()
    third = [at for at in range(0, len(whole), 8) if whole[at : at + 4] == b"\xff" * 4][2]
    zeroed = whole[:third] + bytes(8) + whole[third + 8 :]
    for damaged in [zeroed, whole[: third + 2], whole[: third + 6], whole[:third] + bytes(4)]:
        (folder / "a.arrow").write_bytes(damaged)
        assert "damaged or cut short" in refusal("dedup", "a.arrow")


@pytest.mark.parametrize(
    ("write", "read"), [(pq.write_table, pq.read_table), (write_arrow, read_arrow)]
)
def test_rows_are_added_to_the_removed_and_never_lost_from_an_output(folder, write, read):
    end = "parquet" if write is pq.write_table else "arrow"
    for week in range(2):
        write(pa.table({"id": [2 * week, 2 * week + 1], "text": [prose(week)] * 2}), f"a.{end}")
        command("dedup", f"a.{end}", "-o", f"a.{end}", "--removed", f"gone.{end}")
    assert read(f"gone.{end}")["id"].to_pylist() == [1, 3]
    weekly = ["dedup", f"a.{end}", "--seen", "s.hdx", "--batch", "b", "-o"]
    assert "name a new output" in refusal(*weekly, f"gone.{end}")
    for _ in range(2):
        command(*weekly, f"out.{end}")
