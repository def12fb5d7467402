"""An index file, and writing to it."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native
from ._arguments import MEMORY, Path, Progress, count, reporter, resources
from ._columns import Fingerprints, Id, Ids, Packed
from ._errors import Error
from ._reading import IdArray, Reader, Snapshot, one_id


def _entries(
    index: Reader, fingerprints: Fingerprints, ids: Ids | None, highest: Callable[[], int | None]
) -> tuple[Packed, NDArray[np.uint64] | list[str]]:
    if isinstance(ids, set | frozenset):
        raise TypeError("a set of ids has no order in which to go with the fingerprints")
    packed = _columns.fingerprints(fingerprints, index.bits)
    total, are_text = _columns.fingerprint_count(packed, index.bits), index.ids == "text"
    if ids is None:
        first = 0 if (last := highest()) is None else last + 1
        numbers = range(first, first + total)
        ids = map(str, numbers) if are_text else numbers
    named = _columns.ids(ids, are_text)
    if len(named) != total:
        raise ValueError(f"there are {total} fingerprints and {len(named)} ids")
    return packed, named


def _id_array(ids: NDArray[np.uint64] | list[str]) -> IdArray:
    return np.array(ids, object) if isinstance(ids, list) else ids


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
        limits: tuple[int, int] = (0, 0),
        map: bool = True,
    ) -> None:
        """Not for calling; use `Index.create` or `Index.open`."""
        if not isinstance(source, _native.Source):
            raise TypeError("use Index.create(path, bits) or Index.open(path)")
        super().__init__(source)
        self._path, self._read_only, self._limits, self._map = path, read_only, limits, map
        self._file, self._is_closed = os.stat(path), False

    @classmethod
    def create(
        cls,
        path: Path,
        bits: int = 64,
        *,
        ids: Literal["number", "text"] = "number",
        tables: int | None = None,
        recipe: str | None = None,
        memory: int = MEMORY,
        threads: int | None = None,
        map: bool = True,
    ) -> Index:
        """Creates an empty index. It is an error if the file exists.

        `bits` is a multiple of 8 from 32 to 4,096. `tables=0` keeps the entries alone, for binary
        embeddings. `recipe` records how the fingerprints are made, which lets the command query by
        text. `memory` is the budget in bytes, and `threads` defaults to all cores.
        """
        if ids not in ("number", "text"):
            raise ValueError(f'ids is "number" or "text", not {ids!r}')
        path, limits = os.path.abspath(path), resources(memory, threads)
        tables = None if tables is None else count(tables, "tables", 128)
        shape = (count(bits, "bits", 4096), ids == "text", tables, recipe)
        return cls(_native.Source.create(path, shape, limits, map, False), path, False, limits, map)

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
    ) -> Index:
        """Opens an index. One handle writes at a time, and any number read meanwhile.

        `verify` runs `check` first, as a file from elsewhere deserves. `map=False` reads it
        without a memory map, which is slower, but safe if the file is cut or overwritten meanwhile.
        """
        path, limits = os.path.abspath(path), resources(memory, threads)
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
            Reader.__init__(
                self, _native.Source.open(self._path, True, False, self._limits, self._map)
            )
            self._file = os.stat(self._path)
        return self._source

    def close(self) -> None:
        """Waits for other threads' writes, and lets go of the file and all made from it."""
        self._source.between_writes(self._close)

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
        memory, threads = self._limits
        reopen = functools.partial(
            Index.open, read_only=True, memory=memory, threads=threads, map=self._map
        )
        return reopen, (self._path,)

    def snapshot(self) -> Snapshot:
        """The latest commit, for several queries that must agree. Use it in a `with`."""
        snapshot = Snapshot(self._current().snapshot())
        self._dependants.add(snapshot)
        return snapshot

    def _writable(self) -> _native.Source:
        self._current().info()
        if self._read_only:
            raise Error(f"{self._path} was opened read-only; open it for writing")
        self._check_in_place()
        return self._source

    def _check_in_place(self) -> None:
        """A commit to a file that has lost its name would succeed, and be gone with the handle."""
        if not (os.path.exists(self._path) and os.path.samestat(os.stat(self._path), self._file)):
            raise Error(f"{self._path} was deleted, moved or replaced while it was open")

    def add(
        self, fingerprints: Fingerprints, ids: Ids | None = None, *, progress: Progress = False
    ) -> IdArray:
        """Adds fingerprints in one commit, and returns their ids.

        Without `ids` they are numbered on from the highest that the index has ever held. An id that
        is present, or repeated, gets its last fingerprint.
        """
        with self._writable().load() as load:
            packed, named = _entries(self, fingerprints, ids, load.highest_id)
            load.add(packed, named, reporter(progress))
            load.commit(reporter(progress))
        self._check_in_place()
        return _id_array(named)

    def remove(self, ids: Ids) -> int:
        """Removes entries in one commit, and returns how many were present."""
        with self.transaction() as transaction:
            return transaction.remove(ids)

    def transaction(self) -> AbstractContextManager[Transaction]:
        """For a `with` whose changes are one commit at its end, or none after an exception."""
        return _native.Scope(self._writable, self._begin)

    def _begin(self, writer: _native.Writer) -> Transaction:
        self._dependants.add(writer)
        return Transaction(self, writer)

    def backup(self, path: Path, *, progress: Progress = False) -> None:
        """Writes the latest commit to a new file. Writes may go on meanwhile."""
        self._current().info()
        self._check_in_place()
        _native.backup(self._path, os.fspath(path), reporter(progress))

    def compact(self, *, progress: Progress = False) -> None:
        """Merges all segments and frees unused space. No snapshot may be open, in any process."""
        self._writable().compact(reporter(progress))
        self._check_in_place()


class Transaction:
    """Changes that become one commit; see `Index.transaction`. Only it sees them until then.

    It is for one thread at a time. A call that is interrupted halfway closes it, so that no half
    of a call is ever committed.
    """

    def __init__(self, index: Index, writer: _native.Writer) -> None:
        self._index, self._writer, self._has_text_ids = index, writer, index.ids == "text"
        self._adding = threading.Lock()

    def __repr__(self) -> str:
        return f"<hamdex.Transaction on {self._index.path!r}>"

    def add(self, fingerprints: Fingerprints, ids: Ids | None = None) -> IdArray:
        """As `Index.add`, which is faster for millions."""
        # Two calls at once would number their entries alike.
        if not self._adding.acquire(blocking=False):
            raise Error("the transaction is in use by another call")
        try:
            packed, named = _entries(self._index, fingerprints, ids, self._writer.highest_id)
            self._writer.add(packed, named)
        finally:
            self._adding.release()
        return _id_array(named)

    def remove(self, ids: Ids) -> int:
        """As `Index.remove`."""
        return self._writer.remove(_columns.ids(ids, self._has_text_ids))

    def get(self, id: Id) -> int | bytes | None:
        """As `Index.get`, with the changes so far."""
        return self._writer.get(_columns.ids([id], self._has_text_ids))

    def __contains__(self, id: object) -> bool:
        ids = one_id(id, self._has_text_ids)
        return self._writer.get([] if ids is None else ids) is not None


def check(path: Path, *, progress: Progress = False) -> None:
    """Verifies a whole index file, beside a writer too, or raises `DamagedError`."""
    _native.check(os.fspath(path), reporter(progress))
