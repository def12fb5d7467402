"""`overlap`, and `dedup` with other units and with a memory."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hamdex
from support import prose


def test_a_slice_of_the_text_is_the_passage():
    question = "Wie groß ist die ﬁnale Straße, wenn e\u0301 gleich ½ ist und 雨 fällt"
    starts = ["", "😀😀 ", "ﬃ İ e\u0301\u0301 ", "\ud800 \udfff ", "ｶﾞ\r\n"]
    texts = [None, prose(1), *(f"{start}{question.upper()}? 😀" for start in starts)]
    with pytest.warns(match="1 references have under 8 words"):
        found = hamdex.overlap(iter(texts), against=pa.array(["no", question]))
    assert found.keep.tolist() == [True] * 2 + [False] * 5 and found.too_short == 1
    assert found.reference.tolist() == [1] * 5 and found.coverage.tolist() == [1] * 5
    for at, start, end in zip(found.text, found.start, found.end, strict=True):
        assert texts[at][start:end] == question.upper()
    assert hamdex.overlap(texts, [question], by="symbols").keep.all()


def test_bad_input_to_overlap_is_refused():
    for against, keywords in [([], {}), ([" "], {}), ([prose(1)], {"coverage": 2})]:
        with pytest.raises(ValueError):
            hamdex.overlap([prose(1)], against, **keywords)
    for texts, against in [([3], [prose(1)]), ([prose(1)], [3]), (prose(1), [prose(1)])]:
        with pytest.raises(TypeError):
            hamdex.overlap(texts, against)


def test_units():
    texts = ["2 + 2 is four", "2 * 2 is four", "2+2 is four", "2 + 2 is four"]
    for by, leaders in [("words", [0] * 4), ("symbols", [0, 1, 0, 0]), ("exact", [0, 1, 2, 0])]:
        assert hamdex.dedup(texts, by=by, loose=by == "words").leader.tolist() == leaders
    assert hamdex.dedup(texts).leader.tolist() == [0, 1, 0, 0]


def test_a_question_that_is_too_short_to_stand_alone_is_reported():
    with pytest.warns(match="1 references start with a value of under 8 words"):
        hamdex.overlap([prose(2)], [("Who wrote this play?", prose(1))])


def test_batches_from_lists_and_files(folder):
    texts = [prose(seed) for seed in range(5)]
    with pytest.raises(TypeError):
        hamdex.dedup([*texts, 7], seen="seen.hdx", batch="broken")
    assert not list(folder.iterdir())
    assert hamdex.dedup(texts[:3], seen="seen.hdx", batch="a").keep.all()
    pq.write_table(pa.table({"id": list("xyz"), "text": texts[2:]}), "b.parquet")
    files = {"removed": "gone.parquet", "report": "b.html", "audit": "b.jsonl"}
    result = hamdex.dedup_files("b.parquet", seen=folder / "seen.hdx", batch="b", **files)
    assert result.leader.tolist() == [3, 1, 2] and result.remembered == ("a:2",)
    assert pq.read_table("gone.parquet")["id"].to_pylist() == ["x"]
    assert json.loads((folder / "b.jsonl").read_text())["kept"] == "a:2"
    assert "a:2" in (folder / "b.html").read_text()
    result = hamdex.dedup([texts[4], "new", "NEW"], seen="seen.hdx", against=["other"])
    assert result.leader.tolist() == [4, 1, 1] and result.remembered == ("b:z",)
    with pytest.raises(ValueError, match='whole batch "a"'):
        hamdex.dedup(texts[:3], seen="seen.hdx", batch="c")
