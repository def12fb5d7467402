"""From the keys of documents to their verified matches.

A document is known by its rank, and a couple is (later, earlier). Records travel packed, many to a
row, so that Spark handles few rows. A row's `part` says where it goes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark import Accumulator
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .. import _native
from ._frames import Batches, batch, feed, frozen

Words: TypeAlias = NDArray[np.uint64]

# Rows of packed records, and rows of the ranks that go with a proxy.
PACKED = "part bigint, key bigint, proxy bigint, words binary"
# With more parts than tasks, Spark's hash of the part spreads them evenly.
PARTS_A_TASK = 8
# Records are gathered up to so many words before they are packed, and a row has no more.
WORDS_AT_ONCE = 1 << 21
SIGN = 1 << 63
# A member is (key, rank), and a meeting is (later, earlier, votes).
MEMBER_WORDS = 2
MEETING_WORDS = 3


class Rule(NamedTuple):
    """What counts as a duplicate, as the arguments of `_native.Sketching`."""

    jaccard: float
    by: str
    ngram: int | None
    loose: bool


class Row(NamedTuple):
    """One row of `PACKED`."""

    words: Words
    part: int | None = None
    key: int | None = None
    proxy: int | None = None


def unsigned(ranks: pa.Array) -> Words:
    """Spark's ranks are signed and Rust's are not; both ascend alike."""
    words: Words = ranks.to_numpy().view(np.uint64) ^ np.uint64(SIGN)
    return words


def signed(ranks: Words) -> NDArray[np.int64]:
    return (ranks ^ np.uint64(SIGN)).view(np.int64)


def _words(blobs: pa.Array) -> Words:
    """Of an array without nulls."""
    if not len(blobs):
        return np.empty(0, np.uint64)
    blobs = blobs.cast(pa.large_binary())
    _, ends, data = blobs.buffers()
    first, last = np.frombuffer(ends, np.int64)[[blobs.offset, blobs.offset + len(blobs)]]
    return np.frombuffer(data, np.uint8)[first:last].copy().view(np.uint64)


def _all_words(batches: Batches) -> Words:
    return np.concatenate([np.empty(0, np.uint64), *(_words(rows["words"]) for rows in batches)])


def _gathered(arrays: Iterator[Words]) -> Iterator[Words]:
    waiting = []
    size = 0
    for array in arrays:
        waiting.append(array)
        if (size := size + len(array)) >= WORDS_AT_ONCE:
            yield np.concatenate(waiting)
            waiting = []
            size = 0
    if waiting:
        yield np.concatenate(waiting)


def _rows(rows: list[Row]) -> pa.RecordBatch:
    def numbers(values: list[int | None]) -> pa.Array:
        return pa.array(values, pa.uint64()).view(pa.int64())

    return batch(
        part=numbers([row.part for row in rows]),
        key=numbers([row.key for row in rows]),
        proxy=numbers([row.proxy for row in rows]),
        words=pa.array([row.words.tobytes() for row in rows], pa.binary()),
    )


def _crowd_rows(crowds: list[tuple[int, int, Words]]) -> pa.RecordBatch:
    return _rows([Row(ranks, key=key, proxy=proxy) for key, proxy, ranks in crowds])


@dataclass
class Matcher:
    """One search for matches. Its methods of batches run in the executors."""

    rule: Rule
    first_input: int
    """The least rank that is not of the reference, unsigned."""
    against_only: bool
    tasks: int
    capped: Accumulator[int] = field(repr=False)
    """Above 0 once some documents that share a band have not been compared."""

    def matches(self, keyed: DataFrame, with_texts: Callable[[DataFrame], DataFrame]) -> DataFrame:
        """`later`, `earlier` and `similarity`, among the `rank` and `keys` of `keyed`."""
        members = self._shuffled(keyed.select("rank", "keys").mapInArrow(self._members, PACKED))
        is_packed = F.col("part").isNotNull()
        coupled = members.where(is_packed).mapInArrow(self._couple_buckets, PACKED)
        coupled = self._shuffled(coupled)
        heads = coupled.where(~is_packed).select("key", "proxy", F.col("words").alias("heads"))
        couples = coupled.where(is_packed)
        if not heads.isEmpty():
            crowds = members.where(~is_packed).join(heads.hint("merge"), ["key", "proxy"])
            crowds = crowds.mapInArrow(self._couple_crowds, PACKED)
            couples = couples.union(crowds).repartition(self.tasks, "part")
        best = self._shuffled(couples.mapInArrow(self._best, PACKED))

        # A row with a proxy asks for the text of that rank.
        asked = best.where(F.col("proxy").isNotNull()).select("part", F.col("proxy").alias("rank"))
        work = (
            with_texts(asked)
            .select("part", "rank", "text")
            .unionByName(
                best.where(F.col("proxy").isNull()).select("part", "words"),
                allowMissingColumns=True,
            )
        )
        schema = "later bigint, earlier bigint, similarity double"
        found = work.repartition(self.tasks, "part").mapInArrow(self._verify, schema)
        return frozen(found.repartition(self.tasks, "later"))

    def _shuffled(self, rows: DataFrame) -> DataFrame:
        return frozen(rows.repartition(self.tasks, F.coalesce("part", "proxy")))

    def _packed(self, words: Words, width: int) -> Iterator[pa.RecordBatch]:
        """Rows for the parts that the records' first words choose."""
        records = words.reshape(-1, width)
        step = WORDS_AT_ONCE // width
        for start in range(0, len(records), step):
            some = records[start : start + step]
            # A proxy's key differs from its bucket's in the last bit.
            mixed = (some[:, 0] >> np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
            count = PARTS_A_TASK * self.tasks
            parts = (mixed % np.uint64(count)).astype(np.min_scalar_type(count))
            order = np.argsort(parts, kind="stable")
            used = np.flatnonzero(sizes := np.bincount(parts))
            ends = np.cumsum(sizes[used])
            pieces = zip(used.tolist(), np.split(some.take(order, axis=0), ends[:-1]), strict=True)
            yield _rows([Row(piece, part=part) for part, piece in pieces])

    def _members(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        def records(rows: pa.RecordBatch) -> Words:
            keys = _words(rows["keys"])
            ranks = unsigned(rows["rank"])
            counts = pc.binary_length(rows["keys"]).to_numpy() // keys.itemsize
            return np.column_stack([keys, np.repeat(ranks, counts)]).ravel()

        for members in _gathered(records(rows) for rows in batches if len(rows)):
            members, crowds = _native.hold_back_crowds(members)
            yield from self._packed(members, MEMBER_WORDS)
            yield _crowd_rows(crowds)

    def _couple_buckets(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        members = _all_words(batches)
        meetings, heads, is_capped = _native.couple_buckets(
            members, self.first_input, self.against_only
        )
        self.capped.add(is_capped)
        yield from self._packed(meetings, MEETING_WORDS)
        yield _crowd_rows(heads)

    def _couple_crowds(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        def couples(rows: pa.RecordBatch, row: int) -> Words:
            ranks, heads = (_words(rows[name].slice(row, 1)) for name in ("words", "heads"))
            key = rows["key"][row].as_py() % (1 << 64)
            return _native.couple_crowd(key, ranks, heads, self.first_input)

        for some in _gathered(couples(rows, row) for rows in batches for row in range(len(rows))):
            yield from self._packed(some, MEETING_WORDS)

    def _best(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        """The couples to verify, and a row for each text that they need. All stay together."""
        if not (batches := [rows for rows in batches if len(rows)]):
            return
        # Any will do, in a retry too, since Spark sends all parts of one task to one task again.
        part = batches[0]["part"][0].as_py()
        couples, is_capped = _native.best_couples(_all_words(batches))
        self.capped.add(is_capped)
        for start in range(0, len(couples), WORDS_AT_ONCE):
            yield _rows([Row(couples[start : start + WORDS_AT_ONCE], part=part)])
        if len(ranks := signed(np.unique(couples))):
            parts = np.full(len(ranks), part)
            nothing = pa.nulls(len(ranks), pa.int64())
            yield batch(
                part=parts, key=nothing, proxy=ranks, words=pa.nulls(len(ranks), pa.binary())
            )

    def _verify(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        verifying = _native.Verifying(_native.Sketching(*self.rule))
        waiting = []
        for rows in batches:
            waiting.append(_words(rows["words"].drop_null()))
            rows = rows.filter(rows["rank"].is_valid())
            verifying.remember(unsigned(rows["rank"]), feed(rows["text"]))
        for couples in waiting:
            similarities = verifying.similarities(couples)
            is_match = similarities > 0
            later, earlier = signed(couples).reshape(-1, 2)[is_match].T.copy()
            yield batch(later=later, earlier=earlier, similarity=similarities[is_match])
