"""`overlap` and `by=` give what they give on one machine."""

import pytest

import hamdex
from frames import frame, rows
from hamdex import spark as hx
from hamdex.spark import _overlap
from support import edited, prose


def test_overlap_equals_one_machine(spark, monkeypatch):
    questions = [prose(seed, 30) for seed in range(40)]
    texts = [f"😀 {prose(at + 99)} {edited(questions[at % 40], at, at / 200)}" for at in range(200)]
    documents = frame(spark, id=range(201), text=[*texts, None])
    references = frame(spark, id=[f"q{at}" for at in range(40)], question=questions)
    local = hamdex.overlap(texts, questions)
    names = [f"q{at}" for at in local.reference]
    expected = list(zip(local.text, names, local.coverage, local.start, local.end, strict=True))
    found = hx.overlap(documents, references, reference_text="question")
    assert found.columns == ["id", "reference", "coverage", "start", "end"]
    assert rows(found) == expected and 50 < len(expected) < 200
    monkeypatch.setattr(_overlap, "MOST_REFERENCE_BYTES", 1000)
    with pytest.raises(ValueError, match="over the limit"):
        hx.overlap(documents, references, reference_text="question")


def test_dedup_by_symbols(spark):
    documents = frame(spark, 1, id=range(3), text=["2 + 2 is four", "2 * 2 is four", "2+2 is four"])
    assert rows(hx.dedup(documents, by="symbols")) == [(2, 0, 1.0)]


def test_a_reference_of_several_columns_under_ansi_keywords(spark):
    question = prose(1, 12)
    documents = frame(spark, 1, id=range(2), text=[prose(2), f"see {question}"])
    references = frame(spark, 1, id=["a"], question=[question], answer=[prose(3)])
    spark.conf.set("spark.sql.ansi.enforceReservedKeywords", True)
    try:
        found = hx.overlap(documents, references, reference_text=["question", "answer"])
        assert rows(found) == [(1, "a", 1.0, 4, 4 + len(question))]
    finally:
        spark.conf.unset("spark.sql.ansi.enforceReservedKeywords")
