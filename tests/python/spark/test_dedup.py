"""`dedup` removes only what it has verified, and nearly the same as one machine."""

import html
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hamdex
from frames import frame, kill_this_executor_once, rows
from hamdex import spark as hx
from hamdex.spark import _dedup, _matches, _storage
from support import ROOT, chats, clustered, corpus, edited, jaccard, prose, recall_among_chats


def removed_rightly(spark, texts, **keywords):
    """Ids start below zero."""
    documents = frame(spark, id=range(-5, len(texts) - 5), text=texts)
    found = {id + 5: (kept + 5, index) for id, kept, index in rows(hx.dedup(documents, **keywords))}
    for id, (kept, similarity) in found.items():
        assert kept < id and kept not in found
        assert similarity == jaccard(texts[id], texts[kept]) >= 0.7
    return set(found)


def assert_like_one_machine(spark, texts):
    ours = removed_rightly(spark, texts)
    theirs = set(np.flatnonzero(~hamdex.dedup(texts).keep))
    print(f"{len(texts)} texts: {len(ours)} and {len(theirs)} removed, {len(ours ^ theirs)} differ")
    assert len(ours ^ theirs) <= len(theirs) / 100 and len(theirs) > 100


def test_a_flood_of_copies_a_template_and_a_chain(spark):
    flood = [edited(prose(1, 300), seed, 0.05) for seed in range(4000)]
    fillings = [f"{prose(2, 215)} {prose(seed, 85)}" for seed in range(10, 5000)]
    words = prose(3, 3000).split()
    chain = [" ".join(words[start : start + 100]) for start in range(0, 2900, 10)]
    texts = [*chain, None, "?", *flood, *fillings, edited(fillings[-9], 0, 0.1)]
    found = removed_rightly(spark, texts, partitions=2)
    assert found & set(range(292)) == set(range(1, 290, 2))
    assert len(set(range(292, 4292)) - found) <= 10
    assert found - set(range(4292)) == {len(texts) - 1}


@pytest.fixture
def no_broadcasts(spark):
    """As for a large corpus."""
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    yield
    spark.conf.unset("spark.sql.autoBroadcastJoinThreshold")


@pytest.mark.usefixtures("no_broadcasts")
def test_a_later_pass_finds_the_duplicate_that_copies_of_others_hid(spark, monkeypatch):
    others = [f"{prose(1, 300)} {prose(seed, 90)}" for seed in range(10, 34)]
    first, second = (f"{prose(1, 300)} {prose(seed, 55)}" for seed in [2, 3])
    texts = [*others, first, *others * 10, second]
    assert removed_rightly(spark, texts) == set(range(25, 266))
    monkeypatch.setattr(_dedup, "MOST_PASSES", 1)
    assert removed_rightly(spark, texts) == set(range(25, 265))


def test_matches_too_many_for_one_task(spark, monkeypatch):
    words = prose(3, 1000).split()
    chain = [" ".join(words[start : start + 100]) for start in range(0, 900, 10)]
    monkeypatch.setattr(_dedup, "MATCHES_A_TASK", 30)
    assert removed_rightly(spark, chain) == set(range(1, 90, 2))
    monkeypatch.setattr(_dedup, "MOST_ROUNDS", 1)
    with pytest.warns(UserWarning, match=r"\d+ documents lie on chains"):
        assert {1, 3} < removed_rightly(spark, chain) < set(range(1, 90, 2))


@pytest.mark.usefixtures("no_broadcasts")
@pytest.mark.parametrize(("prefer", "against_only"), [("longest", False), ("min:score", True)])
def test_against_and_prefer(spark, prefer, against_only):
    texts = corpus(600)
    ids = [f"{number:03}" for number in range(600)]
    scores = [float("nan"), None, *range(498)][::-1]
    documents = frame(spark, id=ids[:500], text=texts[:500], score=scores)
    reference = frame(spark, id=ids[:100], text=texts[500:])
    found = hx.dedup(documents, prefer=prefer, against=reference, against_only=against_only)
    local_prefer = "longest" if prefer == "longest" else "first"
    one = hamdex.dedup(
        texts[:500], prefer=local_prefer, against=texts[500:], against_only=against_only
    )
    assert rows(found) == [
        (ids[at], ids[one.leader[at] % 500], one.similarity[at], one.leader[at] >= 500)
        for at in np.flatnonzero(~one.keep)
    ]


def test_the_greatest_value_is_kept(spark):
    documents = frame(spark, id=range(4), text=["a b c"] * 4, score=[float("nan"), None, 1.0, 2.0])
    assert rows(hx.dedup(documents, prefer="max:score")) == [(0, 3, 1), (1, 3, 1), (2, 3, 1)]


def test_the_toolchains_pages(spark):
    root = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    files = sorted(Path(root, "share/doc/rust/html/core/arch").rglob("*.html"))
    if not files:
        pytest.skip("rustup component add rust-docs")

    def text(file):
        main = re.search("<main>.*</main>", file.read_text(), re.S)
        shown = html.unescape(re.sub("<[^>]*>", " ", main[0])) if main else ""
        return re.sub("[^\0-\x7f]", " ", shown)

    assert_like_one_machine(spark, [text(file) for file in files])


def test_edited_articles(spark):
    if "HAMDEX_DATA" not in os.environ:
        pytest.skip("HAMDEX_DATA names no folder of real data")
    lines = Path(os.environ["HAMDEX_DATA"], "articles/articles_1000.train").read_text().splitlines()
    texts = [re.sub("[^\0-\x7f]", " ", line.split(" ", 1)[1]) for line in lines]
    shares = np.random.default_rng(0).random(3000) * 0.4
    texts += [edited(texts[copy % 1000], copy, share) for copy, share in enumerate(shares)]
    assert_like_one_machine(spark, texts)


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the executor through /proc")
def test_losing_an_executor_changes_nothing(spark, folder, monkeypatch):
    spark.sparkContext.addPyFile(str(Path(__file__).with_name("frames.py")))
    documents = frame(spark, id=range(900), text=corpus(900))
    expected = rows(hx.dedup(documents, partitions=3))

    class Doomed(_matches.Matcher):
        def _verify(self, batches):
            kill_this_executor_once(folder / "killed in dedup")
            yield from super()._verify(batches)

    monkeypatch.setattr(_dedup, "Matcher", Doomed)
    assert rows(hx.dedup(documents, partitions=3)) == expected

    class Fragile(_storage.Folder):
        def upload(self, source, name):
            checksum = super().upload(source, name)
            kill_this_executor_once(folder / "killed in build")
            return checksum

    entries = frame(spark, id=range(300), fingerprint=[row.tobytes() for row in clustered(300, 64)])
    hx.build(entries, "calm", shards=3)
    monkeypatch.setattr("hamdex.spark._shards.Folder", Fragile)
    hx.build(entries, "shaken", shards=3)
    assert rows(hx.within(entries, "shaken")) == rows(hx.within(entries, "calm"))
    assert len(list(folder.glob("shaken/*.hdx"))) == 3 and len(list(folder.glob("killed*"))) == 2


def test_the_example_of_the_manual(spark, folder):
    page = (ROOT / "docs/spark.md").read_text()
    (folder / "clean.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    [line] = re.findall(r"^spark-submit --master \S+ (.*)$", page, re.M)
    texts = corpus(90)
    frame(spark, id=range(90), text=texts).write.parquet(str(folder / "corpus"))
    settings = [
        "spark.log.level=WARN",
        "spark.ui.enabled=false",
        "spark.driver.host=127.0.0.1",
        "spark.sql.shuffle.partitions=2",
    ]
    flags = [word for setting in settings for word in ["--conf", setting]]
    submit = Path(os.environ["SPARK_HOME"], "bin/spark-submit")
    subprocess.run([submit, "--master", "local[2]", *flags, *line.split()], check=True)
    kept = rows(spark.read.parquet(str(folder / "clean")).select("id"))
    assert kept == [(id,) for id in np.flatnonzero(hamdex.dedup(texts).keep)]


def test_copies_are_found_among_thousands_of_chats_with_one_prompt(spark):
    records = chats(2500)
    turns = dict(zip("abc", map(list, zip(*records, strict=True)), strict=True))
    documents = frame(spark, id=range(len(records)), turns=records, **turns)
    found = rows(hx.dedup(documents, text="turns"))
    assert recall_among_chats(records, {id: kept for id, kept, _ in found}) >= 0.98
    few = documents.where("id < 300")
    assert rows(hx.dedup(few, text=["a", "b", "c"])) == [row for row in found if row[0] < 300]
    assert hx.dedup(few, text="turns", loose=True).count() == 299
