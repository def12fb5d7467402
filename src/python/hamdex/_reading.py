"""What an index and a snapshot both answer."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native
from ._arguments import Progress, count, reporter
from ._columns import Fingerprints, Id, Ids
from ._errors import Error

IdArray: TypeAlias = NDArray[Any]
Distances: TypeAlias = NDArray[np.int32]
Self = TypeVar("Self", bound="Reader")

ENTRIES_AT_ONCE = 4096
PAIRS_AT_ONCE = 1 << 18


def one_id(id: object, are_text: bool) -> NDArray[np.uint64] | list[str] | None:
    """`None` for what can be no id of the index."""
    try:
        return _columns.ids([id], are_text)
    except (TypeError, ValueError):
        return None


class Reader:
    """A mapping from ids to fingerprints that can be searched.

    Ids come back as arrays of `uint64`, or of `str` objects. A search takes `only` and `exclude`,
    ids to consider alone and to leave out, and `progress`: `True` to show it, or a function of the
    stage, the work done and its total.
    """

    def __init__(self, source: _native.Source) -> None:
        self._source = source
        _, self._bits, self._has_text_ids, self._tables, _ = source.info()
        # They keep the file open, so closing this closes them.
        self._dependants: weakref.WeakSet[Any] = weakref.WeakSet()

    def _current(self) -> _native.Source:
        return self._source

    @property
    def bits(self) -> int:
        """The width of the fingerprints."""
        return self._bits

    @property
    def ids(self) -> Literal["number", "text"]:
        """The kind of id."""
        return "text" if self._has_text_ids else "number"

    @property
    def tables(self) -> int:
        """The number of tables. Radii below it are the fastest."""
        return self._tables

    @property
    def recipe(self) -> str | None:
        """The name of the way its fingerprints were made, if one is recorded."""
        return self._current().info()[4]

    def close(self) -> None:
        """Lets go of the file, and closes the snapshots, iterators and transaction made from it."""
        for dependant in list(self._dependants):
            # One that another thread is using keeps the file open until it is dropped.
            with suppress(Error):
                dependant.close()
        self._source.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _summary(self) -> str:
        try:
            return f"{len(self):,} entries of {self.bits} bits, {self.ids} ids"
        except (Error, OSError) as error:
            return str(error).removeprefix("the index is ").removeprefix("the snapshot is ")

    def __len__(self) -> int:
        return self._current().info()[0]

    def get(self, id: Id, default: int | bytes | None = None) -> int | bytes | None:
        """The fingerprint of an id, or `default`. It is an `int` at 64 bits, and else `bytes`."""
        found = self._current().get(_columns.ids([id], self._has_text_ids))
        return default if found is None else found

    def __getitem__(self, id: Id) -> int | bytes:
        if (fingerprint := self.get(id)) is None:
            raise KeyError(id)
        return fingerprint

    def __contains__(self, id: object) -> bool:
        ids = one_id(id, self._has_text_ids)
        return self._current().get([] if ids is None else ids) is not None

    def __iter__(self) -> Iterator[Id]:
        return (id for id, _ in self.items())

    def keys(self) -> Iterator[Id]:
        """Every id, in order."""
        return iter(self)

    def items(self) -> Iterator[tuple[Id, int | bytes]]:
        """Every id with its fingerprint, in the order of the ids, as they are at this call."""
        entries = self._current().entries()
        self._dependants.add(entries)

        def all_of() -> Iterator[tuple[Id, int | bytes]]:
            with closing(entries):
                while some := entries.take(ENTRIES_AT_ONCE):
                    yield from some

        return all_of()

    def preload(self) -> None:
        """Copies the index to memory as far as the budget allows, which makes queries faster."""
        self._current().preload()

    def _filter(self, only: Ids | None, exclude: Ids | None) -> _native._Filter:
        if only is None and exclude is None:
            return None
        others = None if exclude is None else _columns.ids(exclude, self._has_text_ids)
        if isinstance(only, range) and only and only.step == 1:
            least, most = map(int, _columns.ids([only[0], only[-1]], self._has_text_ids))
            return None, (least, most), others
        return None if only is None else _columns.ids(only, self._has_text_ids), None, others

    def nearest(
        self,
        queries: Fingerprints,
        k: int = 10,
        *,
        only: Ids | None = None,
        exclude: Ids | None = None,
        progress: Progress = False,
    ) -> tuple[Distances, IdArray]:
        """The distances and ids of each query's `k` nearest, by distance and then by id.

        Both have the shape (queries, min(k, entries allowed)). One fingerprint is one query.
        """
        packed, k = _columns.fingerprints(queries, self._bits), count(k, "k")
        rows = _columns.fingerprint_count(packed, self._bits)
        # Without queries, only a search can tell how many columns there are.
        asked = packed if rows else np.zeros(self._bits // 8, np.uint8)
        conditions = self._filter(only, exclude)
        found = self._current().search(asked, k, self._bits, conditions, reporter(progress))
        offsets, distances, ids = found
        shape = (rows or 1, offsets.item(1))
        return distances.reshape(shape)[:rows], ids.reshape(shape)[:rows]

    def within(
        self,
        queries: Fingerprints,
        radius: int,
        *,
        only: Ids | None = None,
        exclude: Ids | None = None,
        progress: Progress = False,
    ) -> tuple[NDArray[np.int64], Distances, IdArray]:
        """The offsets, distances and ids of all entries within `radius`, that distance included.

        Query `q` has `offsets[q]:offsets[q + 1]`, by distance and then by id.
        """
        return self._current().search(
            _columns.fingerprints(queries, self._bits),
            sys.maxsize,
            count(radius, "radius", self._bits),
            self._filter(only, exclude),
            reporter(progress),
        )

    def pairs(
        self,
        radius: int,
        *,
        against: Reader | None = None,
        only: Ids | None = None,
        exclude: Ids | None = None,
        progress: Progress = False,
    ) -> tuple[IdArray, IdArray, Distances]:
        """The ids `a` and `b` and the distance of every pair within `radius`, in no order.

        `a` is the smaller. With `against`, `a` is from this index and `b` from that one.
        """
        if not isinstance(against, Reader | None):
            raise TypeError(f"against must be an index or a snapshot, not {type(against).__name__}")
        other = None if against is None else against._current()
        radius, conditions = count(radius, "radius", self._bits), self._filter(only, exclude)
        with closing(self._current().pairs(radius, other, conditions, reporter(progress))) as pairs:
            parts = [pairs.take(PAIRS_AT_ONCE)]
            while len(parts[-1][0]) == PAIRS_AT_ONCE:
                parts.append(pairs.take(PAIRS_AT_ONCE))
        a, b, distances = map(np.concatenate, zip(*parts, strict=True))
        return a, b, distances

    def clusters(
        self,
        radius: int,
        *,
        only: Ids | None = None,
        exclude: Ids | None = None,
        progress: Progress = False,
    ) -> list[IdArray]:
        """The groups of ids that pairs within `radius` connect; lone entries are left out."""
        radius, conditions = count(radius, "radius", self._bits), self._filter(only, exclude)
        return self._current().clusters(radius, conditions, reporter(progress))


class Snapshot(Reader):
    """One commit of an index, from `Index.snapshot`. Later writes do not change it.

    While it is open the file cannot reuse the pages of that commit, so close it when done.
    """

    def __repr__(self) -> str:
        return f"<hamdex.Snapshot: {self._summary()}>"
