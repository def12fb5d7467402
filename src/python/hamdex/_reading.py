"""What an index and a snapshot both answer."""

from __future__ import annotations

import itertools
import operator
import sys
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, Literal, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native
from ._arguments import Progress, count, reporter
from ._columns import Fingerprints, Id, Ids
from ._errors import Error
from ._filters import Chosen, Filter, Where, native_filter
from ._rows import Shape

IdArray: TypeAlias = NDArray[Any]
Distances: TypeAlias = NDArray[np.int32]
Value: TypeAlias = int | bytes
T = TypeVar("T")
Self = TypeVar("Self", bound="Reader")

ENTRIES_AT_ONCE = 4096
PAIRS_AT_ONCE = 1 << 18


def one_id(id: object, are_text: bool) -> NDArray[np.uint64] | list[str] | None:
    """`None` for what can be no id of the index."""
    try:
        return _columns.ids([id], are_text)
    except (TypeError, ValueError):
        return None


def absent_id(ids: NDArray[np.uint64] | list[str], position: int) -> KeyError:
    absent = ids[position]
    return KeyError(absent if isinstance(absent, str) else int(absent))


def _all_present(ids: NDArray[np.uint64] | list[str], found: list[T | None]) -> list[T]:
    if None in found:
        raise absent_id(ids, found.index(None))
    return [value for value in found if value is not None]


def _least_matched(matched: int) -> int:
    if (least := count(matched, "matched", (1 << 32) - 1)) == 0:
        raise ValueError("matched must be at least 1")
    return least


class ItemReader:
    """The parts of items, which a transaction can read too."""

    _shape: Shape

    def _items(self) -> _native.Source | _native.Writer:
        raise NotImplementedError

    def fingerprints(self, id: Id) -> list[Value]:
        """All fingerprints of an id, in their order. An absent id is a `KeyError`."""
        if not (found := self._items().fingerprints(_columns.ids([id], self._shape.has_text_ids))):
            raise KeyError(id)
        return found

    def attributes(self, ids: Ids) -> dict[str, NDArray[np.int64]]:
        """For each attribute, the values of these ids. An absent id is a `KeyError`."""
        named = _columns.ids(ids, self._shape.has_text_ids)
        names = self._shape.attributes
        found = _all_present(named, self._items().attributes(named))
        table = np.array(found, np.int64).reshape(len(named), len(names))
        return {name: table[:, position].copy() for position, name in enumerate(names)}

    def data(self, ids: Ids) -> list[bytes]:
        """The data of each of these ids, empty if it has none. An absent id is a `KeyError`."""
        named = _columns.ids(ids, self._shape.has_text_ids)
        return _all_present(named, self._items().data(named))


class Reader(ItemReader):
    """A mapping from ids to fingerprints that can be searched.

    Ids come back as arrays of `uint64`, or of `str` objects. A search takes the conditions of
    `filter`, or a `filter` made by it, and `progress`: `True` to show it, or a function of the
    stage, the work done and its total.
    """

    def __init__(self, source: _native.Source) -> None:
        self._source = source
        info = source.info()
        self._bits = info.bits
        self._has_text_ids = info.has_text_ids
        self._tables = info.tables
        self._shape = Shape(info.bits, info.has_text_ids, info.is_multi, tuple(info.attributes))
        # They keep the file open, so closing this closes them.
        self._dependants: weakref.WeakSet[Any] = weakref.WeakSet()

    def _current(self) -> _native.Source:
        return self._source

    def _items(self) -> _native.Source:
        return self._current()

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
    def multi(self) -> bool:
        """Whether an id can have several fingerprints."""
        return self._shape.is_multi

    @property
    def attribute_names(self) -> tuple[str, ...]:
        """The attributes that each item has."""
        return self._shape.attributes

    @property
    def recipe(self) -> str | None:
        """The name of the way its fingerprints were made, if one is recorded."""
        return self._current().info().recipe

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
        return self._current().info().entries

    @overload
    def get(self, id: Id, default: Value | None = None) -> Value | None: ...
    @overload
    def get(
        self, id: list[Any] | range | NDArray[Any], default: Value | None = None
    ) -> list[Value | None]: ...
    def get(self, id: Any, default: Value | None = None) -> Value | list[Value | None] | None:
        """The fingerprint of an id, or `default`; for many ids, a list of those.

        It is an `int` at 64 bits, and else `bytes`. Of several it is the first.
        """
        found = self._current().get(_columns.ids(id, self._has_text_ids))
        values = [default if value is None else value for value in found]
        is_many = (
            isinstance(id, Iterable)
            and not isinstance(id, str)
            and getattr(id, "shape", None) != ()
        )
        return values if is_many else values[0]

    def __getitem__(self, id: Id) -> Value:
        (fingerprint,) = self._current().get(_columns.ids([id], self._has_text_ids))
        if fingerprint is None:
            raise KeyError(id)
        return fingerprint

    def __contains__(self, id: object) -> bool:
        ids = one_id(id, self._has_text_ids)
        return self._current().get([] if ids is None else ids) not in ([], [None])

    def __iter__(self) -> Iterator[Id]:
        return (id for id, _ in self.items())

    def keys(self) -> Iterator[Id]:
        """Every id, in order."""
        return iter(self)

    def items(self) -> Iterator[tuple[Id, int | bytes]]:
        """Every id with its first fingerprint, in order, as they are at this call."""
        entries = self._current().entries()
        self._dependants.add(entries)

        def all_of() -> Iterator[tuple[Id, int | bytes]]:
            with closing(entries):
                while some := entries.take(ENTRIES_AT_ONCE):
                    yield from some

        if not self.multi:
            return all_of()
        return (next(rows) for _, rows in itertools.groupby(all_of(), operator.itemgetter(0)))

    def preload(self) -> None:
        """Copies the index to memory as far as the budget allows, which makes queries faster."""
        self._current().preload()

    def filter(
        self,
        *,
        only: Chosen | None = None,
        exclude: Chosen | None = None,
        where: Where | None = None,
    ) -> Filter:
        """Conditions to pass as `filter=`. Kept for many searches, they are worked out only once.

        `only` and `exclude` are ids to consider alone and to leave out: a list or an array, a
        `range` of any length, a `slice(first, stop)` of either kind of id, or a `Prefix`. `where`
        gives some attributes a value, a `range`, a `slice` or a list of values.
        """
        conditions = self._filter(only, exclude, where, None)
        if conditions is None:
            raise ValueError("a filter needs a condition: pass only, exclude or where")
        return Filter(conditions)

    def _filter(
        self, only: Chosen | None, exclude: Chosen | None, where: Where | None, made: Filter | None
    ) -> _native.Filter | None:
        if only is None and exclude is None and where is None and made is None:
            return None
        return native_filter(only, exclude, where, made, self._has_text_ids, self.attribute_names)

    def nearest(
        self,
        queries: Fingerprints,
        k: int = 10,
        *,
        radius: int | None = None,
        only: Chosen | None = None,
        exclude: Chosen | None = None,
        where: Where | None = None,
        filter: Filter | None = None,
        progress: Progress = False,
    ) -> tuple[Distances, IdArray]:
        """The distances and ids of each query's `k` nearest, by distance and then by id.

        Both have the shape (queries, min(k, entries allowed)). One fingerprint is one query.

        With a `radius` the shape is (queries, min(k, entries)). A row with fewer hits ends in the
        distance -1, and the id 2**64 - 1 or `None`.
        """
        packed = _columns.fingerprints(queries, self._bits)
        k = count(k, "k")
        rows = _columns.fingerprint_count(packed, self._bits)
        # Without queries, only a search can tell how many columns there are.
        asked = packed if rows else np.zeros(self._bits // 8, np.uint8)
        conditions = self._filter(only, exclude, where, filter)
        most = self._bits if radius is None else count(radius, "radius", self._bits)
        offsets, distances, ids = self._current().search(
            asked, k, most, conditions, reporter(progress)
        )
        if radius is None:
            shape = (rows or 1, offsets.item(1))
            return distances.reshape(shape)[:rows], ids.reshape(shape)[:rows]
        lengths = np.diff(offsets)
        is_hit = np.arange(max(min(k, len(self)), lengths.max())) < lengths[:, None]
        padded = np.full(is_hit.shape, -1, np.int32)
        named = np.full(is_hit.shape, None if self._has_text_ids else (1 << 64) - 1, ids.dtype)
        padded[is_hit] = distances
        named[is_hit] = ids
        return padded[:rows], named[:rows]

    def match(
        self,
        fingerprints: Fingerprints,
        radius: int,
        *,
        k: int | None = None,
        only: Chosen | None = None,
        exclude: Chosen | None = None,
        where: Where | None = None,
        filter: Filter | None = None,
        progress: Progress = False,
    ) -> tuple[IdArray, NDArray[np.int32], Distances]:
        """Takes several fingerprints as one item, such as the frames of a clip.

        Returns the ids that have a fingerprint within `radius` of any, how many of them each id
        matches, and the least distance. The most matched come first, then the nearest.
        """
        return self._current().together(
            _columns.fingerprints(fingerprints, self._bits),
            sys.maxsize if k is None else count(k, "k"),
            count(radius, "radius", self._bits),
            self._filter(only, exclude, where, filter),
            reporter(progress),
        )

    def within(
        self,
        queries: Fingerprints,
        radius: int,
        *,
        only: Chosen | None = None,
        exclude: Chosen | None = None,
        where: Where | None = None,
        filter: Filter | None = None,
        progress: Progress = False,
    ) -> tuple[NDArray[np.int64], Distances, IdArray]:
        """The offsets, distances and ids of all entries within `radius`, that distance included.

        Query `q` has `offsets[q]:offsets[q + 1]`, by distance and then by id.
        """
        if only is None and exclude is None and where is None and filter is None and not progress:
            if found := self._source.look_up_row(queries, radius):
                return found
        return self._current().search(
            _columns.fingerprints(queries, self._bits),
            sys.maxsize,
            count(radius, "radius", self._bits),
            self._filter(only, exclude, where, filter),
            reporter(progress),
        )

    def pairs(
        self,
        radius: int,
        *,
        matched: int = 1,
        against: Reader | None = None,
        only: Chosen | None = None,
        exclude: Chosen | None = None,
        where: Where | None = None,
        filter: Filter | None = None,
        progress: Progress = False,
    ) -> tuple[IdArray, IdArray, Distances]:
        """The ids `a` and `b` and the distance of every pair within `radius`, in no order.

        `a` is the smaller. With `against`, `a` is from this index and `b` from that one. Two ids
        count only if each has at least `matched` different fingerprints near one of the other's.
        """
        if not isinstance(against, Reader | None):
            raise TypeError(f"against must be an index or a snapshot, not {type(against).__name__}")
        other = None if against is None else against._current()
        radius = count(radius, "radius", self._bits)
        conditions = self._filter(only, exclude, where, filter)
        least = _least_matched(matched)
        pairs = self._current().pairs(radius, least, other, conditions, reporter(progress))
        with closing(pairs):
            parts = [pairs.take(PAIRS_AT_ONCE)]
            while len(parts[-1][0]) == PAIRS_AT_ONCE:
                parts.append(pairs.take(PAIRS_AT_ONCE))
        a, b, distances = map(np.concatenate, zip(*parts, strict=True))
        return a, b, distances

    def clusters(
        self,
        radius: int,
        *,
        matched: int = 1,
        only: Chosen | None = None,
        exclude: Chosen | None = None,
        where: Where | None = None,
        filter: Filter | None = None,
        progress: Progress = False,
    ) -> list[IdArray]:
        """The groups of ids that `pairs` connects; lone entries are left out."""
        radius = count(radius, "radius", self._bits)
        conditions = self._filter(only, exclude, where, filter)
        least = _least_matched(matched)
        return self._current().clusters(radius, least, conditions, reporter(progress))


class Snapshot(Reader):
    """One commit of an index, from `Index.snapshot`. Later writes do not change it.

    While it is open the file cannot reuse the pages of that commit, so close it when done.
    """

    def __repr__(self) -> str:
        return f"<hamdex.Snapshot: {self._summary()}>"
