"""Checking the columns that callers give, and moving rows between Spark and NumPy."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from .. import _columns
from .._arguments import count

Batches: TypeAlias = Iterable[pa.RecordBatch]

ID_TYPES = ("bigint", "string")


def column(frame: DataFrame, name: str, keyword: str, types: tuple[str, ...] = ()) -> Column:
    """The column that `keyword` names, which must have one of `types` if there are any."""
    if not isinstance(frame, DataFrame):
        raise TypeError(f"expected a Spark DataFrame, not {type(frame).__name__}")
    alike = [other for other in frame.columns if other.lower() == name.lower()]
    if len(alike) > 1:
        raise ValueError(f"there are {len(alike)} columns called {name!r}")
    if not alike:
        raise ValueError(f"there is no column {name!r}, only {frame.columns}; set {keyword}=")
    kind = dict(frame.dtypes)[alike[0]]
    found = F.col(f"`{alike[0].replace('`', '``')}`")
    if "bigint" in types and kind in ("int", "smallint", "tinyint") and keyword.endswith("id"):
        return found.cast("bigint")
    if types and kind not in types:
        raise TypeError(f"the column {name!r} holds {kind}, not {' or '.join(types)}")
    return found


def text_column(frame: DataFrame, names: str | Sequence[str], keyword: str) -> Column:
    """A column of strings, or else a struct with a field for each name, for `feed`."""
    names = [names] if isinstance(names, str) else list(names)
    if not names:
        raise ValueError(f"{keyword} names no column")
    fields = [column(frame, name, keyword) for name in names]
    kinds = [kind for _, kind in frame.select(*fields).dtypes]
    if len(names) == 1 and not kinds[0].startswith(("array", "struct", "map")):
        return column(frame, names[0], keyword, ("string",))
    return F.struct(*(field.alias(f"field{at}") for at, field in enumerate(fields)))


def feed(texts: pa.Array | pa.ChunkedArray) -> _columns.Feed:
    """What `_native` takes of a `text_column`."""
    if not pa.types.is_struct(texts.type):
        return _columns.texts(texts)
    return _columns.texts(zip(*map(_columns.objects, texts.flatten()), strict=True))


def id_type(frame: DataFrame) -> str:
    return dict(frame.dtypes)["id"]


def check_ids(frame: DataFrame, name: str = "id") -> int:
    """Refuses null and repeated ids, and returns how many there are."""
    copies = F.col("count")
    id = F.col("id")
    totals = [F.sum(copies), F.sum(F.when(id.isNull(), copies)), F.min(F.when(copies > 1, id))]
    [(total, nulls, repeated)] = frame.groupBy("id").count().agg(*totals).collect()
    if nulls:
        raise ValueError(f"the {name} is null in {nulls:,} of {total:,} rows")
    if repeated is not None:
        raise ValueError(f"the {name} {repeated!r} is repeated")
    return int(total or 0)


def task_count(frame: DataFrame, rows: float, rows_each: int, partitions: int | None = None) -> int:
    """Enough tasks to bound each, and to use every core unless there is little to do."""
    if partitions is not None:
        return max(count(partitions, "partitions", 1 << 24), 1)
    cores = frame.sparkSession.sparkContext.defaultParallelism
    return max(math.ceil(rows / rows_each), min(cores, math.ceil(100 * rows / rows_each)), 1)


def frozen(frame: DataFrame) -> DataFrame:
    """The same rows without their plan, which would otherwise double at each reuse.

    What follows its last shuffle is computed again at each use. Unlike a local checkpoint it keeps
    the lineage, so it survives the loss of an executor.
    """
    session = frame.sparkSession
    rows = frame._jdf
    return DataFrame(session._jsparkSession.createDataFrame(rows.javaRDD(), rows.schema()), session)


def batch(**columns: Any) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict(columns)


def by_first_column(batches: Batches) -> Iterator[tuple[int, Iterator[pa.RecordBatch]]]:
    """Groups rows that are sorted by their first column, a number."""

    def pieces() -> Iterator[pa.RecordBatch]:
        for rows in batches:
            starts = np.flatnonzero(np.diff(rows[0].to_numpy(), prepend=-1)).tolist()
            ends = itertools.pairwise([*starts, len(rows)])
            yield from (rows.slice(start, end - start) for start, end in ends)

    return itertools.groupby(pieces(), lambda rows: int(rows[0][0].as_py()))
