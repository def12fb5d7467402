"""Changes that become one commit, and what an index's own writes share with those."""

from __future__ import annotations

import threading
import warnings

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native, _rows
from ._arguments import count
from ._columns import Fingerprints, Id, Ids
from ._errors import Error
from ._filters import Chosen, Filter, Prefix, Where, is_span
from ._reading import IdArray, ItemReader, Reader, absent_id, one_id
from ._rows import Attributes, Data, Manner, Rows


def warn_of_repeats(repeated: int) -> None:
    if repeated:
        advice = "only the last of each is kept; for several fingerprints an id, use multi=True"
        warnings.warn(f"{repeated} of the rows repeat an id, and {advice}", stacklevel=3)


def id_array(ids: NDArray[np.uint64] | list[str]) -> IdArray:
    return np.array(ids, object) if isinstance(ids, list) else ids


def is_plain_list(ids: Chosen | None, where: Where | None, filter: Filter | None) -> bool:
    """Whether an update names its ids, and no condition chooses them."""
    has_conditions = where is not None or filter is not None or isinstance(ids, slice | Prefix)
    return ids is not None and not has_conditions


def update_listed(target: _native.Source | _native.Writer, changes: _rows.Changes) -> int:
    if (position := target.update(changes.ids, changes.extras)) is not None:
        raise absent_id(changes.ids, position)
    return len(changes.ids)


class Transaction(ItemReader):
    """Changes that become one commit; see `Index.transaction`. Only it sees them until then.

    It is for one thread at a time. A call that is interrupted halfway closes it, so that no half
    of a call is ever committed.
    """

    def __init__(self, index: Reader, path: str, writer: _native.Writer) -> None:
        self._index = index
        self._path = path
        self._writer = writer
        self._shape = index._shape
        self._has_text_ids = index.ids == "text"
        self._adding = threading.Lock()

    def __repr__(self) -> str:
        return f"<hamdex.Transaction on {self._path!r}>"

    def _items(self) -> _native.Writer:
        return self._writer

    def _add(self, rows: Rows, manner: Manner) -> _native._Added:
        # A failure halfway would close the transaction.
        if rows.ids is not None and (name := _rows.missing_attribute(self._shape, rows.extras)):
            try:
                self.attributes(rows.ids)
            except KeyError as new:
                cause = f"the attribute {name!r} is missing, which the new id {new} needs"
                raise ValueError(cause) from None
        return self._writer.add(rows.packed, rows.ids, rows.extras, manner)

    def add(
        self,
        fingerprints: Fingerprints,
        ids: Ids | None = None,
        *,
        attributes: Attributes | None = None,
        data: Data | None = None,
        append: bool = False,
    ) -> IdArray:
        """As `Index.add`, which is faster for millions.

        In a `multi` index, an id gets the fingerprints of all calls in the transaction.
        """
        _rows.check_appending(self._shape, append)
        if not self._adding.acquire(blocking=False):
            raise Error("the transaction is in use by another call")
        try:
            rows = _rows.rows(self._shape, fingerprints, ids, attributes, data)
            added = self._add(rows, Manner(bool(append)))
        finally:
            self._adding.release()
        warn_of_repeats(added.repeated)
        return id_array(_rows.named(rows, added.first_number, self._has_text_ids))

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
        """As `Index.add_unless_near`."""
        rows = _rows.rows(self._shape, fingerprints, ids, attributes, data)
        radius = count(radius, "radius", self._index.bits)
        conditions = self._index._filter(only, exclude, where, filter)
        return self._add(rows, Manner(False, radius, conditions)).are_added

    def update(
        self,
        ids: Chosen | None = None,
        attributes: Attributes | None = None,
        data: Data | None = None,
        *,
        where: Where | None = None,
        filter: Filter | None = None,
    ) -> int:
        """As `Index.update`."""
        if is_plain_list(ids, where, filter):
            return update_listed(self._writer, _rows.changes(self._shape, ids, attributes, data))
        if (conditions := self._index._filter(ids, None, where, filter)) is None:
            raise TypeError("update needs ids or a condition; slice(None) means every id")
        change = _rows.given(self._shape, attributes, data, 1)
        return self._writer.update_matching(conditions, change)

    def remove(
        self, ids: Chosen | None = None, *, where: Where | None = None, filter: Filter | None = None
    ) -> int:
        """As `Index.remove`."""
        if ids is not None and where is None and filter is None and not is_span(ids):
            return self._writer.remove(_columns.ids(ids, self._has_text_ids))
        if (conditions := self._index._filter(ids, None, where, filter)) is None:
            raise TypeError("remove needs ids or a condition; slice(None) means every id")
        return self._writer.remove_matching(conditions)

    def get(self, id: Id) -> int | bytes | None:
        """As `Index.get`, with the changes so far."""
        return self._writer.get(_columns.ids([id], self._has_text_ids))

    def __contains__(self, id: object) -> bool:
        ids = one_id(id, self._has_text_ids)
        return self._writer.get([] if ids is None else ids) is not None
