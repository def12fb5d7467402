"""An index file, and writing to it."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native, _rows
from ._arguments import (
    MEMORY,
    WAIT,
    Blueprint,
    Path,
    Progress,
    Resources,
    count,
    reporter,
    resources,
)
from ._columns import Fingerprints, Ids
from ._errors import Error
from ._filters import Chosen, Filter, Where, is_span
from ._reading import IdArray, Reader, Snapshot
from ._rows import Attributes, Data, Manner
from ._transaction import Transaction, id_array, is_plain_list, update_listed, warn_of_repeats

# So few rows share a commit with those of other threads.
FEW_ROWS = 256
USUAL_LIMITS = resources(MEMORY, None)


def _blueprint(
    bits: int,
    ids: str,
    tables: int | None,
    recipe: str | None,
    multi: bool,
    attributes: Sequence[str],
) -> Blueprint:
    if ids not in ("number", "text"):
        raise ValueError(f'ids is "number" or "text", not {ids!r}')
    if isinstance(attributes, str):
        raise TypeError(f"attributes is a list of names, such as [{attributes!r}]")
    return Blueprint(
        bits=count(bits, "bits", 4096),
        has_text_ids=ids == "text",
        tables=None if tables is None else count(tables, "tables", 128),
        recipe=recipe,
        is_multi=multi,
        attributes=tuple(attributes),
    )


class Index(Reader):
    """An index file, from `Index.create` or `Index.open`. Threads may share it.

    Each query sees the latest commit, and each write is durable when it returns. A read-only index
    can be pickled, by its path, and reopens itself after a `fork`.
    """

    def __init__(
        self,
        source: _native.Source,
        path: str = "",
        read_only: bool = False,
        limits: Resources = USUAL_LIMITS,
        map: bool = True,
    ) -> None:
        """Not for calling; use `Index.create` or `Index.open`."""
        if not isinstance(source, _native.Source):
            raise TypeError("use Index.create(path, bits) or Index.open(path)")
        super().__init__(source)
        self._path = path
        self._read_only = read_only
        self._limits = limits
        self._map = map
        self._is_closed = False

    @classmethod
    def create(
        cls,
        path: Path,
        bits: int = 64,
        *,
        ids: Literal["number", "text"] = "number",
        tables: int | None = None,
        recipe: str | None = None,
        multi: bool = False,
        attributes: Sequence[str] = (),
        memory: int = MEMORY,
        threads: int | None = None,
        map: bool = True,
        wait: float = WAIT,
    ) -> Index:
        """Creates an empty index. It is an error if the file exists.

        `bits` is a multiple of 8 from 32 to 4,096. `tables=0` keeps the entries alone, for binary
        embeddings. `recipe` records how the fingerprints are made, which lets the command query by
        text. `multi` lets an id have several fingerprints, and `attributes` names up to 16 integers
        that each id must have. `memory` is the budget in bytes; `threads` defaults to all cores.
        """
        blueprint = _blueprint(bits, ids, tables, recipe, multi, attributes)
        path = os.path.abspath(path)
        limits = resources(memory, threads, wait)
        source = _native.Source.create(path, blueprint, limits, map)
        return cls(source, path, False, limits, map)

    @classmethod
    def open_or_create(
        cls,
        path: Path,
        bits: int = 64,
        *,
        ids: Literal["number", "text"] = "number",
        tables: int | None = None,
        recipe: str | None = None,
        multi: bool = False,
        attributes: Sequence[str] = (),
        memory: int = MEMORY,
        threads: int | None = None,
        map: bool = True,
        wait: float = WAIT,
    ) -> Index:
        """Opens an index for writing, after creating it if it is absent.

        One that exists must have these `bits` and `ids`, and whatever else of its shape is given.
        """
        blueprint = _blueprint(bits, ids, tables, recipe, multi, attributes)
        path = os.path.abspath(path)
        limits = resources(memory, threads, wait)
        source = _native.Source.open_or_create(path, blueprint, limits, map)
        return cls(source, path, False, limits, map)

    @classmethod
    def open(
        cls,
        path: Path,
        *,
        read_only: bool = False,
        verify: bool = False,
        memory: int = MEMORY,
        threads: int | None = None,
        map: bool = True,
        wait: float = WAIT,
    ) -> Index:
        """Opens an index. Any number of processes may read and write it, and writes take turns.

        `verify` runs `check` first, as a file from elsewhere deserves. `map=False` reads it
        without a memory map, which is slower, and installs no handler for `SIGBUS`. A write
        waits up to `wait` seconds for its turn, and then raises `LockedError`.
        """
        path = os.path.abspath(path)
        limits = resources(memory, threads, wait)
        source = _native.Source.open(path, read_only, verify, limits, map)
        return cls(source, path, read_only, limits, map)

    @property
    def path(self) -> str:
        """The file's absolute path."""
        return self._path

    @property
    def read_only(self) -> bool:
        """Whether it was opened for reading alone."""
        return self._read_only

    def _current(self) -> _native.Source:
        if self._read_only and self._source.is_inherited() and not self._is_closed:
            self._open_again()
        return self._source

    def _open_again(self) -> None:
        Reader.__init__(self, _native.Source.open(self._path, True, False, self._limits, self._map))

    @property
    def is_replaced(self) -> bool:
        """Whether its path now leads to another index, or to none. It does not follow by itself."""
        return self._current().is_replaced()

    @property
    def merge_failure(self) -> str | None:
        """Why segments are not being merged, such as a lack of room; `None` if all is well.

        Queries slow down as they pile up. After a merge that has met damage, writes are refused.
        """
        return self._current().merge_failure()

    def reopen(self) -> None:
        """Makes a read-only index read the file that is now at its path.

        Calls in progress and open snapshots finish on the old one. If it fails, nothing changes.
        """
        if not self._read_only or self._is_closed:
            self._current().info()
            raise Error("only an index opened with read_only=True can be reopened")
        dependants = self._dependants
        self._open_again()
        self._dependants = dependants

    def close(self) -> None:
        """Waits for other threads' writes, and lets go of the file and all made from it."""
        self._source.after_writes(self._close)

    def _close(self) -> None:
        self._is_closed = True
        super().close()

    def __repr__(self) -> str:
        mode = ", read-only" if self._read_only else ""
        return f"<hamdex.Index {self._path!r}: {self._summary()}{mode}>"

    def __reduce__(self) -> tuple[Callable[..., Index], tuple[str]]:
        self._current().info()
        if not self._read_only:
            raise TypeError("only an index opened with read_only=True can be pickled")
        reopen = functools.partial(
            Index.open,
            read_only=True,
            memory=self._limits.memory,
            threads=self._limits.threads,
            map=self._map,
        )
        return reopen, (self._path,)

    def snapshot(self) -> Snapshot:
        """The latest commit, for several queries that must agree. Use it in a `with`."""
        snapshot = Snapshot(self._current().snapshot())
        self._dependants.add(snapshot)
        return snapshot

    def _writable(self) -> _native.Source:
        if self._read_only or self._is_closed or self._source.is_inherited():
            self._current().info()
        if self._read_only:
            raise Error(f"{self._path} was opened read-only; open it for writing")
        return self._source

    def add(
        self,
        fingerprints: Fingerprints,
        ids: Ids | None = None,
        *,
        attributes: Attributes | None = None,
        data: Data | None = None,
        append: bool = False,
        progress: Progress = False,
    ) -> IdArray:
        """Adds fingerprints in one commit, and returns their ids. Threads that add a few share one.

        Without `ids` they are numbered on from the highest that the index has ever held. An id that
        repeats gets its last fingerprint, with a warning, or in a `multi` index all of them; there,
        one id alone serves for every row. They replace its former ones, unless `append` is set.

        `attributes` gives a name a column, or one value for all rows: whole numbers, booleans, or
        dates and times, which become Unix seconds. `data` has `bytes` or `None` for each row, or is
        an array whose rows are taken as bytes. What is not given stays as it is, and `b""` erases
        the data. A new id needs all attributes.
        """
        source = self._writable()
        _rows.check_appending(self._shape, append)
        given = (self._shape, fingerprints, ids, attributes, data)
        # An iterator is read once the load has begun, so that `close` waits for it.
        rows = None if hasattr(fingerprints, "__next__") else _rows.rows(*given)
        if rows and rows.total <= FEW_ROWS and not progress:
            added = source.add(rows.packed, rows.ids, rows.extras, Manner(bool(append)))
            named = _rows.named(rows, added.first_number, self._has_text_ids)
            repeated = added.repeated
        else:
            with source.load(reporter(progress)) as load:
                if append:
                    load.append()
                rows = rows or _rows.rows(*given)
                first = load.number_rows(rows.total) if rows.ids is None and rows.total else 0
                named = _rows.named(rows, first, self._has_text_ids)
                load.add(rows.packed, named, rows.extras)
                loaded = load.commit()
            if loaded.renumbered_from is not None:
                named = _rows.named(rows, loaded.renumbered_from, self._has_text_ids)
            repeated = loaded.repeated
        warn_of_repeats(repeated)
        return id_array(named)

    def add_unless_near(
        self,
        fingerprints: Fingerprints,
        radius: int,
        ids: Ids | None = None,
        *,
        attributes: Attributes | None = None,
        data: Data | None = None,
        only: Chosen | None = None,
        exclude: Chosen | None = None,
        where: Where | None = None,
        filter: Filter | None = None,
    ) -> NDArray[np.bool_]:
        """As `add`, but leaves out each item that has an entry within `radius`, earlier rows too.

        No other write comes between a search and its insertion. Returns whether each row was added.
        Without `ids`, those that are added get consecutive numbers. With conditions, as in
        `filter`, only the entries that meet them can stand in the way.
        """
        source = self._writable()
        radius = count(radius, "radius", self._bits)
        rows = _rows.rows(self._shape, fingerprints, ids, attributes, data)
        manner = Manner(False, radius, self._filter(only, exclude, where, filter))
        if rows.total <= FEW_ROWS:
            return source.add(rows.packed, rows.ids, rows.extras, manner).are_added
        with self.transaction() as transaction:
            return transaction._writer.add(rows.packed, rows.ids, rows.extras, manner).are_added

    def update(
        self,
        ids: Chosen | None = None,
        attributes: Attributes | None = None,
        data: Data | None = None,
        *,
        where: Where | None = None,
        filter: Filter | None = None,
    ) -> int:
        """Changes some attributes or the data of items in one commit, and returns how many.

        Values are as in `add`, and one `bytes` serves for all. An absent id is a `KeyError`, and
        nothing changes. With `where`, `filter`, a `slice` or a `Prefix`, the items that meet all
        that is given get one value each.
        """
        source = self._writable()
        if not is_plain_list(ids, where, filter):
            with self.transaction() as transaction:
                return transaction.update(ids, attributes, data, where=where, filter=filter)
        changes = _rows.changes(self._shape, ids, attributes, data)
        if len(changes.ids) <= FEW_ROWS:
            return update_listed(source, changes)
        with self.transaction() as transaction:
            return update_listed(transaction._writer, changes)

    def remove(
        self, ids: Chosen | None = None, *, where: Where | None = None, filter: Filter | None = None
    ) -> int:
        """Removes in one commit the entries that meet all that is given, and returns how many.

        `ids` and `where` are as `only` and `where` in `filter`.
        """
        if ids is not None and where is None and filter is None and not is_span(ids):
            source = self._writable()
            ids = _columns.ids(ids, self._has_text_ids)
            if len(ids) <= FEW_ROWS:
                return source.remove(ids)
        with self.transaction() as transaction:
            return transaction.remove(ids, where=where, filter=filter)

    def transaction(self) -> AbstractContextManager[Transaction]:
        """For a `with` whose changes are one commit at its end, or none after an exception."""
        return _native.Scope(self._writable, self._begin)

    def _begin(self, writer: _native.Writer) -> Transaction:
        self._dependants.add(writer)
        return Transaction(self, self._path, writer)

    def backup(self, path: Path, *, progress: Progress = False) -> None:
        """Writes the latest commit to a new file. Writes may go on meanwhile."""
        if self.is_replaced:
            raise Error(f"{self._path} was deleted, moved or replaced while it was open")
        _native.backup(self._path, os.fspath(path), reporter(progress))

    def compact(self, *, progress: Progress = False) -> None:
        """Merges all segments and frees unused space. No snapshot may be open, in any process."""
        self._writable().compact(reporter(progress))


def check(path: Path, *, progress: Progress = False) -> None:
    """Verifies a whole index file, beside a writer too, or raises `DamagedError`."""
    _native.check(os.fspath(path), reporter(progress))
