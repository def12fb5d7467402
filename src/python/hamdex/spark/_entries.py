"""Columns of ids and fingerprints."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .. import _texts
from ._frames import ID_TYPES, Batches, batch, check_ids, column, id_type


@dataclass(frozen=True)
class Entries:
    """Checked rows of `id` and `fingerprint`, without those whose fingerprint is null."""

    frame: DataFrame
    count: int
    bits: int | None
    """`None` if it is `binary` and has no rows."""

    @staticmethod
    def of(frame: DataFrame, id: str, fingerprint: str) -> "Entries":
        ids = column(frame, id, "id", ID_TYPES)
        values = column(frame, fingerprint, "fingerprint", ("bigint", "binary"))
        frame = frame.select(ids.alias("id"), values.alias("fingerprint"))
        total = check_ids(frame)
        present = frame.where(F.col("fingerprint").isNotNull())
        if dict(frame.dtypes)["fingerprint"] == "bigint":
            return Entries(present, total, 64)
        bits = F.bit_length("fingerprint")
        [(least, most)] = present.agg(F.min(bits), F.max(bits)).collect()
        if least != most:
            raise ValueError(f"the fingerprints have mixed widths, from {least} to {most} bits")
        if least is not None and not 32 <= least <= 4096:
            raise ValueError(f"fingerprints have from 32 to 4096 bits, not {least}")
        return Entries(present, total, least)


def codes(values: pa.Array, bits: int) -> NDArray[np.uint8]:
    """The bytes of each fingerprint, most significant first."""
    if pa.types.is_integer(values.type):
        flat = values.to_numpy().astype(">i8").view(np.uint8)
    else:
        values = values.cast(pa.binary(bits // 8))
        flat = np.frombuffer(values.buffers()[1], np.uint8)[values.offset * bits // 8 :]
    packed: NDArray[np.uint8] = flat[: len(values) * bits // 8].reshape(-1, bits // 8)
    return packed


def stored_ids(ids: pa.Array) -> Any:
    """As an index holds them: a negative one as its 64 bits."""
    return ids.to_numpy().view(np.uint64) if pa.types.is_integer(ids.type) else ids.to_pylist()


def spark_ids(ids: NDArray[Any]) -> pa.Array:
    return pa.array(ids, pa.string()) if ids.dtype == object else pa.array(ids.view(np.int64))


def fingerprint(
    documents: DataFrame,
    bits: int | None = None,
    recipe: str = "word-pairs",
    *,
    id: str = "id",
    text: str = "text",
) -> DataFrame:
    """`id` and `fingerprint`, as the library makes it: `bigint` at 64 bits, and else `binary`.

    The fingerprint of a text that is null or has no words is null.
    """
    size = _texts.fingerprint("a", bits, recipe).nbytes
    ids = column(documents, id, "id", ID_TYPES)
    texts = column(documents, text, "text", ("string",))
    documents = documents.select(ids.alias("id"), texts.alias("text"))
    check_ids(documents)

    def work(batches: Batches) -> Iterator[pa.RecordBatch]:
        for rows in batches:
            values, present = _texts.fingerprint(rows["text"], bits, recipe, mask=True, threads=1)
            if size == 8:
                made = pa.array(values.view(np.int64), mask=~present)
            else:
                made = pa.array(values.view(f"S{size}").ravel(), pa.binary(size), mask=~present)
            yield batch(id=rows["id"], fingerprint=made if size == 8 else made.cast(pa.binary()))

    kind = "bigint" if size == 8 else "binary"
    return documents.mapInArrow(work, f"id {id_type(documents)}, fingerprint {kind}")
