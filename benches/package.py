"""Jobs for this build's Python package, which speak as those of `peers.py` do."""

import os
import sys
from collections.abc import Callable
from typing import Any

from peers import Answers, Job, Run, codes, serve

import hamdex


def array_pairs(stored: str, bits: str, radius: str) -> Job:
    """How many pairs there are, and the sum of their positions."""
    held = codes(stored, int(bits))

    def run() -> Answers:
        a, b, _ = hamdex.pairs(held, int(radius))
        return [[len(a), int(a.sum() + b.sum())]]

    return Job("Python", run)


def row_within(stored: str, queries: str, bits: str, radius: str) -> Job:
    """How many hits there are, one query a call."""
    path = f"{stored}.{bits}.hdx"
    with hamdex.Index.create(path, int(bits)) as new:
        new.add(codes(stored, int(bits)))
    index = hamdex.Index.open(path, read_only=True, threads=1)
    index.preload()
    asked = list(codes(queries, int(bits)))
    most = int(radius)

    def run() -> Answers:
        hits = 0
        for row in asked:
            _, _, ids = index.within(row, most)
            hits += len(ids)
        return [[hits]]

    return Job("Python", run)


def spark_job(path: str, removed: Callable[[Any], Any]) -> Run:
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
    context = spark.sparkContext._jsc.sc()
    table = f"{path}.{os.getpid()}.parquet"
    spark.read.json(path, "id bigint, text string").write.parquet(table)
    documents = spark.read.parquet(table)

    def shuffled() -> int:
        context.listenerBus().waitUntilEmpty()
        return int(context.statusStore().executorList(True).head().totalShuffleWrite())

    def run() -> Answers:
        before = shuffled()
        ids = removed(documents).toArrow()[0].to_pylist()
        return [sorted(ids), [shuffled() - before]]

    for _ in range(3):
        removed(documents.where("id < 20000")).toArrow()
    return run


def spark_dedup(path: str) -> Job:
    from hamdex import spark as hx

    return Job("`hx.dedup`", spark_job(path, lambda documents: hx.dedup(documents).select("id")))


def spark_dedup_as_if_large(path: str) -> Job:
    """Without the broadcasts that a large corpus outgrows."""
    from hamdex import spark as hx

    def removed(documents: Any) -> Any:
        documents.sparkSession.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
        return hx.dedup(documents).select("id")

    return Job("`hx.dedup`", spark_job(path, removed))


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

    return Job("Spark ML `MinHashLSH`, 3 tables", spark_job(path, removed))


if __name__ == "__main__":
    serve([array_pairs, row_within, spark_dedup, spark_dedup_as_if_large, spark_ml])
