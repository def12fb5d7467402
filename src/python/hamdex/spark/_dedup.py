"""Verified removal of near-duplicate documents."""

import math
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from .. import _native
from .._arguments import NGRAM, ngram_length
from .._texts import By
from ._frames import (
    ID_TYPES,
    Batches,
    batch,
    check_ids,
    column,
    feed,
    frozen,
    id_type,
    task_count,
    text_column,
)
from ._matches import SIGN, Matcher, Rule, signed, unsigned

DOCUMENTS_A_TASK = 50_000
MATCHES_A_TASK = 4_000_000
# Each pass looks again among the documents that are still kept.
MOST_PASSES = 4
# A pass is the last if it changes neither the removed nor the kept by more than this share.
LEAST_GAIN = 0.002
MOST_ROUNDS = 12
# In a broadcast, besides its id.
BYTES_AN_ASK = 32


def dedup(
    documents: DataFrame,
    jaccard: float = 0.7,
    *,
    by: By = "words",
    ngram: int = NGRAM,
    loose: bool = False,
    prefer: str = "first",
    against: DataFrame | None = None,
    against_only: bool = False,
    id: str = "id",
    text: str | Sequence[str] = "text",
    partitions: int | None = None,
) -> DataFrame:
    """`id`, `kept` and `similarity` of each removed document, verified against one that is kept.

    `text` names a column of strings; or one of arrays or structs, or several columns, whose values
    are then compared one by one as `hamdex.dedup` does.

    `prefer` is `first` for the lower id, `longest`, `max:COLUMN` or `min:COLUMN`. The documents of
    `against` all count as kept; with it, a column `against` says whether `kept` is one of theirs.
    `partitions` is the number of tasks in a step, by default one for each 50,000 documents.

    The documents are read several times, and must be the same each time.
    """
    rule = Rule(jaccard, by, ngram_length(ngram), loose)
    _native.Sketching(*rule)
    if against_only and against is None:
        raise ValueError("against_only needs against")
    preferred, order = _preference(documents, prefer)
    rows = _side(documents, id, text, True, preferred)
    total = check_ids(rows)
    if against is not None:
        reference = _side(against, id, text, False)
        if id_type(reference) != id_type(rows):
            raise TypeError(
                f"the ids are {id_type(rows)}, and those of against {id_type(reference)}"
            )
        if dict(reference.dtypes)["text"] != dict(rows.dtypes)["text"]:
            raise TypeError(f"{text!r} has another type in against than in the documents")
        total += check_ids(reference, "id of against")
        rows = rows.unionByName(reference, allowMissingColumns=True)

    tasks = task_count(rows, total, DOCUMENTS_A_TASK, partitions)
    sketched = _sketched(rows, rule).repartition(tasks, "id")
    rows = rows.drop("value")
    if against is None and prefer.lower() == "first" and id_type(rows) == "bigint":
        # The ids can be the ranks.
        keyed = frozen(
            sketched.sortWithinPartitions("id").select(F.col("id").alias("rank"), "keys")
        )
        ranks = None
        first_input = 0
    else:
        # A sort samples its input first, which would sketch every text twice if it were not frozen.
        keyed = _ranked(frozen(sketched), order, tasks)
        ranks = keyed.select("rank", "is_input", "id")
        first_input = 0
        if against is not None:
            [(last,)] = ranks.where(~F.col("is_input")).agg(F.max("rank")).collect()
            first_input = 0 if last is None else SIGN + last + 1

    def with_texts(asked: DataFrame) -> DataFrame:
        if ranks is None:
            return _join_texts(asked, rows.withColumnRenamed("id", "rank"), ["rank"])
        return _join_texts(frozen(asked.join(ranks, "rank")), rows, ["is_input", "id"])

    kept = keyed
    matches = None
    earlier_count = 0
    for _ in range(MOST_PASSES):
        capped = rows.sparkSession.sparkContext.accumulator(0)
        matcher = Matcher(rule, first_input, against_only, tasks, capped)
        found = matcher.matches(kept, with_texts)
        matches = found if matches is None else matches.union(found)
        removed, undecided = _settle(matches)
        if not capped.value:
            break
        now = removed.count()
        if now - earlier_count <= LEAST_GAIN * min(now, total - now):
            break
        kept = keyed.join(removed, "rank", "anti").sortWithinPartitions("rank")
        earlier_count = now
    if undecided:
        cause = "lie on chains of similar documents that are too long to settle"
        warnings.warn(f"{undecided:,} documents {cause}, and are kept", stacklevel=2)
    assert matches is not None
    result = _with_leaders(matches, removed)
    if ranks is None:
        return result.toDF("id", "kept", "similarity")
    result = _named(result, ranks)
    return result.drop("against") if against is None else result


def _side(
    frame: DataFrame, id: str, text: str | Sequence[str], is_input: bool, *more: Column
) -> DataFrame:
    ids = column(frame, id, "id", ID_TYPES)
    texts = text_column(frame, text, "text")
    return frame.select(
        F.lit(is_input).alias("is_input"), ids.alias("id"), texts.alias("text"), *more
    )


def _preference(documents: DataFrame, prefer: str) -> tuple[Column, Column]:
    """The value to carry along, and the order that it or the count of words gives."""
    kind, _, name = prefer.partition(":")
    kind = kind.lower()
    value = F.col("value")
    if kind in ("first", "longest") and not name:
        return F.lit(0).alias("value"), F.desc("words") if kind == "longest" else value
    if kind not in ("max", "min") or not name:
        raise ValueError(f"prefer is first, longest, max:COLUMN or min:COLUMN, not {prefer!r}")
    given = column(documents, name, "prefer")
    if documents.select(given).dtypes[0][1] in ("float", "double"):
        given = F.when(~F.isnan(given), given)
    order = value.desc_nulls_last() if kind == "max" else value.asc_nulls_last()
    return given.alias("value"), order


def _sketched(rows: DataFrame, rule: Rule) -> DataFrame:
    """The documents that have words, with a count of `words` and `keys` in place of the text."""

    def sketch(batches: Batches) -> Iterator[pa.RecordBatch]:
        sketching = _native.Sketching(*rule)
        for some in batches:
            words, keys, key_ends = sketching.keys(feed(some["text"]))
            if len(some := some.drop_columns("text").filter(words > 0)):
                ends = np.append(0, keys.itemsize * key_ends[words > 0]).astype(np.int32)
                buffers = [None, pa.py_buffer(ends), pa.py_buffer(keys)]
                keys = pa.Array.from_buffers(pa.binary(), len(some), buffers)
                yield some.append_column(
                    "words", pa.array(words[words > 0].view(np.int64))
                ).append_column("keys", keys)

    schema = (
        rows.drop("text").withColumns({"words": F.lit(0).cast("bigint"), "keys": F.lit(b"")}).schema
    )
    return rows.mapInArrow(sketch, schema.toNullable())


def _ranked(sketched: DataFrame, order: Column, tasks: int) -> DataFrame:
    """With a `rank` that ascends in the order of preference, from the reference on."""
    by = (F.col("is_input"), order, F.col("id"))
    ordered = sketched.repartitionByRange(tasks, *by).sortWithinPartitions(*by)
    return frozen(
        ordered.select(F.monotonically_increasing_id().alias("rank"), "is_input", "id", "keys")
    )


def _join_texts(asked: DataFrame, rows: DataFrame, on: list[str]) -> DataFrame:
    """Texts are never sorted or broadcast, and stay where they are if few are asked for.

    Spark cannot see how few before it has shuffled them, so its threshold is applied here.
    """
    threshold = asked.sparkSession._jsparkSession.sessionState().conf().autoBroadcastJoinThreshold()
    size = F.lit(BYTES_AN_ASK) + F.octet_length(F.col(on[-1]).cast("string"))
    [(total,)] = asked.agg(F.sum(size)).collect()
    return asked.hint("broadcast" if (total or 0) <= threshold else "shuffle_hash").join(rows, on)


def _settle(matches: DataFrame) -> tuple[DataFrame, int]:
    """The `rank` of each removed document, and how many are undecided.

    A task takes the matches of a range of ranks in order, so a round settles all that do not wait
    for another task's.
    """

    def settle(batches: Batches) -> Iterator[pa.RecordBatch]:
        records = [
            np.column_stack(
                [unsigned(rows[0]), unsigned(rows[1]), rows[2].to_numpy().astype(np.uint64)]
            )
            for rows in batches
        ]
        if records:
            removed, undecided = _native.settle(np.concatenate(records).ravel())
            for ranks, is_removed in [(removed, True), (undecided, False)]:
                yield batch(rank=signed(ranks), is_removed=np.full(len(ranks), is_removed))

    unsettled = matches.select("later", "earlier")
    removed = None
    undecided = 0
    for _ in range(MOST_ROUNDS):
        tasks = max(math.ceil(unsettled.count() / MATCHES_A_TASK), 1)
        if tasks == 1:
            marked = unsettled.withColumn("waits", F.lit(0)).repartition(1)
        else:
            waiting = unsettled.select(F.col("later").alias("earlier"), F.lit(1).alias("waits"))
            marked = unsettled.join(waiting.distinct(), "earlier", "left").fillna(0, "waits")
            marked = marked.repartitionByRange(tasks, "later")
        outcome = marked.select("later", "earlier", "waits").mapInArrow(
            settle, "rank bigint, is_removed boolean"
        )
        outcome = frozen(outcome.repartition(tasks, "rank"))
        gone = outcome.where(F.col("is_removed")).select("rank")
        left = outcome.where(~F.col("is_removed")).select("rank")
        removed = gone if removed is None else removed.union(gone)
        if not (undecided := left.count() if tasks > 1 else 0):
            break
        unsettled = unsettled.join(left.toDF("later"), "later", "semi")
        unsettled = unsettled.join(gone.toDF("earlier"), "earlier", "anti")
        unsettled = frozen(unsettled.repartition(tasks, "later"))
    assert removed is not None
    return removed, undecided


def _with_leaders(matches: DataFrame, removed: DataFrame) -> DataFrame:
    """Of a removed document's kept matches the most similar counts, and then the preferred."""
    matches = matches.join(removed.toDF("earlier"), "earlier", "anti")
    matches = matches.join(removed.toDF("later"), "later", "semi")
    best = F.min(F.struct((-F.col("similarity")).alias("negated"), "earlier")).alias("best")
    chosen = matches.groupBy("later").agg(best)
    return chosen.select("later", "best.earlier", (-F.col("best.negated")).alias("similarity"))


def _named(chosen: DataFrame, ranks: DataFrame) -> DataFrame:
    removed = ranks.select("rank", "id").toDF("later", "id")
    leaders = ranks.select("rank", "id", ~F.col("is_input")).toDF("earlier", "kept", "against")
    named = chosen.join(removed, "later").join(leaders, "earlier")
    return named.select("id", "kept", "similarity", "against")
