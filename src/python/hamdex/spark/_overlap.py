"""Finding reference texts inside documents."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Literal

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .. import _columns, _native
from .._arguments import OverlapRule, count, reporter, resources
from .._overlap import warn_of_short
from ._frames import ID_TYPES, Batches, batch, column, feed, id_type, text_column

# The references go to every executor, and each of its workers makes a table of them.
MOST_REFERENCE_BYTES = 256 << 20
BYTES_A_REFERENCE = 32
MEMORY_A_WORKER = 256 << 20

# A worker keeps the latest table for its next task.
_latest: dict[str, _native.References] = {}


def _prepared(key: str, texts: pa.ChunkedArray, rule: OverlapRule) -> _native.References:
    if key not in _latest:
        _latest.clear()
        limits = resources(MEMORY_A_WORKER, 1)
        _latest[key] = _native.References(feed(texts), rule, limits, reporter(False))
    return _latest[key]


def overlap(
    documents: DataFrame,
    references: DataFrame,
    coverage: float = 0.5,
    *,
    by: Literal["words", "symbols"] = "words",
    ngram: int = 5,
    id: str = "id",
    text: str | Sequence[str] = "text",
    reference_id: str | None = None,
    reference_text: str | Sequence[str] | None = None,
) -> DataFrame:
    """`id`, `reference`, `coverage`, `start` and `end` of each match; see `hamdex.overlap`.

    The columns of `references` are named as those of `documents`, unless `reference_id` and
    `reference_text` say otherwise. They are sent to the executors, and may have up to 256 MiB.
    """
    rule = OverlapRule(coverage, by, count(ngram, "ngram", 32))
    rows = documents.select(
        column(documents, id, "id", ID_TYPES).alias("id"),
        text_column(documents, text, "text").alias("text"),
    )
    sought = references.select(
        column(references, reference_id or id, "reference_id", ID_TYPES).alias("id"),
        text_column(references, reference_text or text, "reference_text").alias("text"),
    )
    lengths = [
        F.coalesce(F.octet_length(F.col(name).cast("string")), F.lit(0)) for name in sought.columns
    ]
    [(size,)] = sought.agg(F.sum(lengths[0] + lengths[1] + BYTES_A_REFERENCE)).collect()
    if (size or 0) > MOST_REFERENCE_BYTES:
        raise ValueError(
            f"the references have {size >> 20:,} MiB, over the limit of "
            f"{MOST_REFERENCE_BYTES >> 20} MiB for sending them to the executors; "
            "search for a part of them at a time"
        )
    table = sought.toArrow()
    key = uuid.uuid4().hex
    prepared = _prepared(key, table["text"], rule)
    counts = prepared.search(_columns.texts(()))
    warn_of_short(counts.too_short, counts.with_short_value)
    _latest.clear()
    sent = rows.sparkSession.sparkContext.broadcast(table)

    def search(batches: Batches) -> Iterator[pa.RecordBatch]:
        prepared = _prepared(key, sent.value["text"], rule)
        ids = sent.value["id"].combine_chunks()
        for some in batches:
            found = prepared.search(feed(some["text"]))
            yield batch(
                id=some["id"].take(found.text),
                reference=ids.take(found.reference),
                coverage=found.coverage,
                start=found.start,
                end=found.end,
            )

    ends = "coverage double, `start` bigint, `end` bigint"
    return rows.mapInArrow(search, f"id {id_type(rows)}, reference {id_type(sought)}, {ends}")
