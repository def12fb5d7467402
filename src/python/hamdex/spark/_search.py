"""Queries over all shards of an index."""

import math
import sys
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from .. import _native
from .._arguments import MEMORY, Path, count, resources
from ._entries import Entries, codes, spark_ids
from ._frames import Batches, batch, by_first_column, id_type, task_count
from ._storage import Folder

QUERIES_A_TASK = 1_000_000
# An index orders negative ids after the others, so each sign has its own k nearest.
SIGNS = [(None, 1 << 63), (1 << 63, None)]


def nearest(
    queries: DataFrame,
    path: Path,
    k: int = 10,
    *,
    id: str = "id",
    fingerprint: str = "fingerprint",
    memory: int = MEMORY,
) -> DataFrame:
    """`query`, `id` and `distance` of each query's `k` nearest. Of ties, the lower ids count."""
    k = count(k, "k")
    hits = _search(Entries.of(queries, id, fingerprint), Folder(path), k, None, memory)
    place = F.row_number().over(Window.partitionBy("query").orderBy("distance", "id"))
    return hits.withColumn("place", place).where(F.col("place") <= k).drop("place")


def within(
    queries: DataFrame,
    path: Path,
    radius: int = 3,
    *,
    id: str = "id",
    fingerprint: str = "fingerprint",
    memory: int = MEMORY,
) -> DataFrame:
    """`query`, `id` and `distance` of all entries within `radius`, that distance included."""
    return _search(Entries.of(queries, id, fingerprint), Folder(path), None, radius, memory)


def _search(
    queries: Entries, folder: Folder, k: int | None, radius: int | None, memory: int
) -> DataFrame:
    manifest = folder.manifest()
    limits = resources(memory, 1)
    bits = manifest.bits
    shards = manifest.shards
    if queries.bits not in (None, bits):
        raise ValueError(f"{folder.location} holds {bits}-bit fingerprints, not {queries.bits}-bit")
    most_hits = sys.maxsize if k is None else k
    most_distance = count(bits if radius is None else radius, "radius", bits)
    for shard in shards:
        folder.inspect(shard)

    def search(batches: Batches) -> Iterator[pa.RecordBatch]:
        for number, group in by_first_column(batches):
            shard = shards[number % len(shards)]
            spans = SIGNS if shard.has_negative_ids and k is not None else [None]
            with closing(
                _native.Source.open(folder.local_copy(shard), True, False, limits, True)
            ) as index:
                for rows in group:
                    packed = codes(rows["fingerprint"], bits).ravel()
                    for span in spans:
                        filter = None if span is None else _native.Filter().span(*span, True)
                        offsets, distances, ids = index.search(
                            packed, most_hits, most_distance, filter, None
                        )
                        asking = rows["id"].take(np.repeat(np.arange(len(rows)), np.diff(offsets)))
                        yield batch(query=asking, id=spark_ids(ids), distance=distances)

    frame = queries.frame
    schema = f"query {id_type(frame)}, id {manifest.ids}, distance int"
    # Spark may run no task at all for an index without entries.
    if not shards:
        return frame.sparkSession.createDataFrame([], schema)
    # Each task has one shard and a slice of the queries.
    slices = math.ceil(task_count(frame, queries.count * len(shards), QUERIES_A_TASK) / len(shards))
    first = F.pmod(F.xxhash64("id"), F.lit(slices)) * len(shards)
    tasks = F.explode(F.sequence(first, first + len(shards) - 1)).alias("task")
    routed = frame.select(tasks, "id", "fingerprint").repartition(slices * len(shards), "task")
    return routed.sortWithinPartitions("task").mapInArrow(search, schema)
