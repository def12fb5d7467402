"""`dedup` and `fingerprint` equal the command's."""

import json
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hamdex
from support import command, corpus

TEXTS = [*corpus(900), None, "", "!?", "naïve café 東京", "NAÏVE café 東京"]


def write(path, texts, first=0):
    records = (json.dumps({"id": id, "text": text}) for id, text in enumerate(texts, first))
    path.write_text("\n".join(records) + "\n")


def audit_of(result):
    row = "{}\t{}\t{:.4f}\n".format
    removed = np.flatnonzero(~result.keep)
    return "".join(row(at, result.leader[at], result.similarity[at]) for at in removed)


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({}, ""),
        ({"jaccard": 0.9, "ngram": 2}, "--jaccard 0.9 --ngram 2"),
        ({"prefer": "longest"}, "--prefer longest"),
        ({"against": "b.jsonl"}, "--against b.jsonl"),
        ({"against": "b.jsonl", "against_only": True}, "--against b.jsonl --against-only"),
    ],
)
def test_dedup_equals_the_command(folder, keywords, flags):
    write(folder / "a.jsonl", TEXTS)
    write(folder / "b.jsonl", TEXTS[:50], len(TEXTS))
    command("dedup", "a.jsonl", "--audit", "theirs.tsv", "-o", "theirs.jsonl", *flags.split())
    expected = (folder / "theirs.tsv").read_text()
    result = hamdex.dedup(
        TEXTS, **keywords | ({"against": TEXTS[:50]} if "against" in flags else {})
    )
    assert audit_of(result) == expected and expected.count("\n") > 50
    assert np.array_equal(result.leader[result.keep], np.flatnonzero(result.keep))
    assert result.keep[900:903].all() and result.skipped == 3

    with pytest.warns(UserWarning, match="line 901"):
        result = hamdex.dedup_files(folder / "a.jsonl", "ours.jsonl", audit="ours.tsv", **keywords)
    assert audit_of(result) == (folder / "ours.tsv").read_text() == expected
    assert (folder / "ours.jsonl").read_bytes() == (folder / "theirs.jsonl").read_bytes()


COLUMNS = {
    "generator": iter,
    "NumPy": lambda texts: np.array(texts, object),
    "pandas": pd.Series,
    "pandas string": lambda texts: pd.Series(texts, dtype="string"),
    "Polars": pl.Series,
    "Arrow slice": lambda texts: pa.array(["x", None, *texts])[2:],
    "Arrow chunks": lambda texts: pa.chunked_array([texts[:5], [], texts[5:]], pa.large_string()),
    "Arrow view": lambda texts: pa.array(texts, pa.string_view()),
    "Arrow dictionary": lambda texts: pa.array(texts).dictionary_encode(),
    "Arrow dictionary of views": lambda texts: pa.DictionaryArray.from_arrays(
        range(len(texts)), pa.array(texts, pa.string_view())
    ),
}


@pytest.mark.parametrize("column", COLUMNS)
def test_any_column_of_texts(column):
    assert audit_of(hamdex.dedup(COLUMNS[column](TEXTS))) == audit_of(hamdex.dedup(TEXTS))


def test_strings_do_not_grow(folder):
    texts = [f"naïve café {n}" for n in range(3)]
    sizes = list(map(sys.getsizeof, texts))
    hamdex.dedup(texts)
    with hamdex.Index.create("a.hdx", ids="text") as index:
        index.add(hamdex.fingerprint(texts), texts)
    assert list(map(sys.getsizeof, texts)) == sizes


def test_an_arrow_column_is_read_in_place():
    column = pa.array(TEXTS)
    first, _ = hamdex._columns.texts(column)
    assert all(data.ctypes.data == column.buffers()[2].address for _, data, _ in first)


@pytest.mark.parametrize(
    ("recipe", "bits"), [("word-pairs", 64), ("words", 128), ("shingles", 768)]
)
def test_fingerprint_equals_the_command(folder, recipe, bits):
    write(folder / "a.jsonl", TEXTS)
    values, mask = hamdex.fingerprint(TEXTS, bits=bits, recipe=recipe, mask=True)
    shown = [f"{value:016x}" if bits == 64 else value.tobytes().hex() for value in values]
    expected = command("hash", "a.jsonl", "--recipe", recipe, "--bits", bits).decode()
    assert "".join(f"{at}\t{shown[at]}\n" for at in np.flatnonzero(mask)) == expected
    with pytest.raises(ValueError, match="text 900 has no words"):
        hamdex.fingerprint(TEXTS, bits=bits, recipe=recipe)


def test_what_is_no_text():
    for texts, cause in [
        (["a"] * 20_000 + [b"b"], "text 20000 is bytes"),
        ("one text", "not str"),
        (pd.DataFrame({"text": ["a"]}), "one column"),
        (pa.array([1]), "int64"),
    ]:
        with pytest.raises(TypeError, match=cause):
            hamdex.dedup(texts)
    with pytest.raises(ZeroDivisionError):
        hamdex.dedup(str(1 / n) for n in [1, 0])
    for wrong in [{"jaccard": float("nan")}, {"prefer": "max:x"}, {"against_only": True}]:
        with pytest.raises(ValueError):
            hamdex.dedup(["a"], **wrong)
    assert hamdex.dedup(["half \ud83d a pair"] * 2).keep.tolist() == [True, False]
    assert hamdex.dedup([]).leader.shape == hamdex.fingerprint([]).shape == (0,)
