"""Jobs for the Python package, which speak as those of `peers.py` do."""

import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from peers import Job, codes, serve

import hamdex


def warm(path: str) -> hamdex.Index:
    index = hamdex.Index.open(path, read_only=True, threads=1)
    index.preload()
    return index


def batch(path: str, queries: str, kind: str) -> Job:
    """The sum of the ids."""
    index, asked = warm(path), np.fromfile(queries, np.uint64)
    if kind == "within":
        return "Python", lambda: [[int(index.within(asked, 3)[2].sum())]]
    return "Python", lambda: [[int(index.nearest(asked, 10)[1].sum())]]


def single_within(path: str, queries: str) -> Job:
    index, asked = warm(path), list(np.fromfile(queries, np.uint64)[:, None])

    def run() -> list[list[int]]:
        found = [index.within(query, 3)[2] for query in asked]
        return [[int(np.concatenate(found).sum())]]

    return "Python", run


def array_pairs(stored: str, bits: str, radius: str) -> Job:
    held = codes(stored, int(bits))

    def run() -> list[list[int]]:
        a, b, _ = hamdex.pairs(held, int(radius))
        return [[len(a), int(a.sum() + b.sum())]]

    return "Python", run


def row_within(stored: str, queries: str, bits: str, radius: str) -> Job:
    with hamdex.Index.create(path := f"{stored}.{bits}.hdx", int(bits)) as new:
        new.add(codes(stored, int(bits)))
    index, asked, most = warm(path), list(codes(queries, int(bits))), int(radius)
    return "Python", lambda: [[sum(len(index.within(row, most)[2]) for row in asked)]]


def add(stored: str, path: str) -> Job:
    fingerprints = np.fromfile(stored, np.uint64)

    def run() -> list[list[int]]:
        with hamdex.Index.create(path) as index:
            return [[len(index.add(fingerprints))]]

    return "Python", run


def add_singly(path: str, threads: str) -> Job:
    """How many of 3,200 entries each run has added."""
    index, values = hamdex.Index.create(path), np.random.default_rng(1).integers(1 << 63, size=3200)

    def add_each(share: list[int]) -> None:
        for value in share:
            index.add(value)

    def run() -> list[list[int]]:
        before = len(index)
        with ThreadPoolExecutor(int(threads)) as pool:
            list(pool.map(add_each, values.reshape(int(threads), -1).tolist()))
        return [[len(index) - before]]

    return "Python", run


def dedup(path: str) -> Job:
    with open(path, encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    return "Python", lambda: [np.flatnonzero(~hamdex.dedup(texts).keep).tolist()]


def spark_job(path: str, removed: Callable[[Any], Any]) -> Callable[[], list[list[int]]]:
    """The removed ids, and the bytes shuffled. Three runs on 20,000 documents warm Spark up."""
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings: dict[str, Any] = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    table, context = f"{path}.{os.getpid()}.parquet", spark.sparkContext._jsc.sc()
    spark.read.json(path, "id bigint, text string").write.parquet(table)
    documents = spark.read.parquet(table)

    def shuffled() -> int:
        context.listenerBus().waitUntilEmpty()
        return int(context.statusStore().executorList(True).head().totalShuffleWrite())

    def run() -> list[list[int]]:
        before, ids = shuffled(), removed(documents).toArrow()[0].to_pylist()
        return [sorted(ids), [shuffled() - before]]

    for _ in range(3):
        removed(documents.where("id < 20000")).toArrow()
    return run


def spark_dedup(path: str) -> Job:
    from hamdex import spark as hx

    return "`hx.dedup`", spark_job(path, lambda documents: hx.dedup(documents).select("id"))


def spark_dedup_as_if_large(path: str) -> Job:
    """Without the broadcasts that a large corpus outgrows."""
    from hamdex import spark as hx

    def removed(documents: Any) -> Any:
        documents.sparkSession.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
        return hx.dedup(documents).select("id")

    return "`hx.dedup`", spark_job(path, removed)


def spark_ml(path: str) -> Job:
    """Removes the later of each pair. Three tables miss 3% of the pairs at the threshold."""
    from pyspark.ml.feature import HashingTF, MinHashLSH, NGram, Tokenizer

    def removed(documents: Any) -> Any:
        words = Tokenizer(inputCol="text", outputCol="words").transform(documents)
        grams = NGram(n=3, inputCol="words", outputCol="grams").transform(words)
        hashing = HashingTF(numFeatures=1 << 24, binary=True, inputCol="grams", outputCol="set")
        sets = hashing.transform(grams).select("id", "set")
        model = MinHashLSH(inputCol="set", outputCol="hashes", numHashTables=3, seed=1).fit(sets)
        pairs = model.approxSimilarityJoin(sets, sets, 0.3).where("datasetA.id < datasetB.id")
        return pairs.select("datasetB.id").distinct()

    return "Spark ML `MinHashLSH`, 3 tables", spark_job(path, removed)


if __name__ == "__main__":
    local: list[Callable[..., Job]] = [batch, single_within, add, add_singly, dedup]
    serve([*local, array_pairs, row_within, spark_dedup, spark_dedup_as_if_large, spark_ml])
