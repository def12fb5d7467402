"""All pairs within a radius.

Each entry goes to a few tasks, such that any two within the radius meet in one. A task finds its
pairs with a temporary index, and reports those for which it is the first meeting.
"""

import math
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from .. import _native
from .._arguments import Blueprint, count, resources
from ._entries import Entries, codes
from ._frames import Batches, batch, by_first_column, id_type, task_count

BYTES_A_TASK = 128 << 20
PAIRS_AT_ONCE = 1 << 16
# Shorter blocks have too few values to share the entries out.
LEAST_BLOCK_BITS = 10


@dataclass(frozen=True)
class Routes:
    """With `blocks`, an entry goes to one of `parts` tasks for each block: two within the radius
    have an equal block. Without, it is in one of `parts` groups, and each two groups have a task.
    """

    bits: int
    blocks: int
    parts: int

    def _parts(self, packed: NDArray[np.uint8]) -> NDArray[np.int64]:
        # A sum of a random number for each byte's value, over the bits of the block.
        table = np.random.RandomState(0).randint(1 << 40, size=(self.bits // 8, 256))
        block_of_bit = np.arange(self.bits) * max(self.blocks, 1) // self.bits
        sums = np.zeros((len(packed), max(self.blocks, 1)), np.int64)
        for block in range(sums.shape[1]):
            masks = np.packbits(block_of_bit == block)
            for byte in np.flatnonzero(masks):
                sums[:, block] += table[byte][packed[:, byte] & masks[byte]]
        return sums % self.parts

    def tasks(self, packed: NDArray[np.uint8]) -> NDArray[np.int64]:
        """A row for each entry."""
        parts = self._parts(packed)
        if self.blocks:
            return parts + np.arange(self.blocks) * self.parts
        return self._of_groups(parts, np.arange(self.parts))

    def _of_groups(self, a: NDArray[np.int64], b: NDArray[np.int64]) -> NDArray[np.int64]:
        tasks: NDArray[np.int64] = np.minimum(a, b) * self.parts + np.maximum(a, b)
        return tasks

    def first_meeting(self, a: NDArray[np.uint8], b: NDArray[np.uint8]) -> NDArray[np.int64]:
        ours = self._parts(a)
        theirs = self._parts(b)
        if not self.blocks:
            return self._of_groups(ours, theirs).ravel()
        block = (ours == theirs).argmax(axis=1)
        meeting: NDArray[np.int64] = block * self.parts + ours[np.arange(len(a)), block]
        return meeting


def pairs(
    entries: DataFrame,
    radius: int = 3,
    *,
    id: str = "id",
    fingerprint: str = "fingerprint",
    partitions: int | None = None,
) -> DataFrame:
    """`a`, `b` and `distance` of every pair within `radius`, each once and with `a < b`.

    `partitions` is how many ways the entries are divided; by default, enough to bound each task.
    """
    checked = Entries.of(entries, id, fingerprint)
    frame = checked.frame
    bits = checked.bits or 4096
    radius = count(radius, "radius", bits)
    kinds = dict(frame.dtypes)
    parts = task_count(frame, checked.count, BYTES_A_TASK // (24 + bits // 8), partitions)
    # Whichever makes fewer copies of each entry.
    has_blocks = radius + 1 < parts and bits // (radius + 1) >= max(
        LEAST_BLOCK_BITS, math.log2(parts)
    )
    routes = Routes(bits, radius + 1 if has_blocks else 0, parts)

    def route(batches: Batches) -> Iterator[pa.RecordBatch]:
        for rows in batches:
            for tasks in routes.tasks(codes(rows["fingerprint"], bits)).T:
                yield batch(task=tasks.copy(), id=rows["id"], fingerprint=rows["fingerprint"])

    def search(batches: Batches) -> Iterator[pa.RecordBatch]:
        for task, group in by_first_column(batches):
            yield from _pairs_of(task, list(group), routes, radius)

    routed = frame.mapInArrow(
        route, f"task bigint, id {kinds['id']}, fingerprint {kinds['fingerprint']}"
    )
    tasks = routes.blocks * parts or parts * (parts + 1) // 2
    routed = routed.repartition(tasks, "task").sortWithinPartitions("task")
    return routed.mapInArrow(search, f"a {id_type(frame)}, b {id_type(frame)}, distance int")


def _pairs_of(
    task: int, batches: list[pa.RecordBatch], routes: Routes, radius: int
) -> Iterator[pa.RecordBatch]:
    # In the order of the ids, the smaller position is the smaller id.
    ids = pa.chunked_array([rows["id"] for rows in batches])
    order = pc.sort_indices(ids).to_numpy()
    ids = ids.take(order).combine_chunks()
    packed = np.concatenate([codes(rows["fingerprint"], routes.bits) for rows in batches])[order]

    limits = resources(2 * BYTES_A_TASK, 1)
    index = _native.Source.temporary(tempfile.gettempdir(), Blueprint(routes.bits), limits)
    with closing(index):
        with index.load(None) as load:
            load.add(packed.ravel(), np.arange(len(ids), dtype=np.uint64))
            load.commit()
        with closing(index.pairs(radius, 1, None, None, None)) as stream:
            while True:
                a, b, distances = stream.take(PAIRS_AT_ONCE)
                if not len(a):
                    break
                is_first = routes.first_meeting(packed[a], packed[b]) == task
                yield batch(
                    a=ids.take(a[is_first]), b=ids.take(b[is_first]), distance=distances[is_first]
                )
