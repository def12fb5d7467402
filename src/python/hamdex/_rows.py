"""The ids, attributes and data of some fingerprints, in the forms that `_native` takes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _attributes, _columns, _native
from ._attributes import Value, check_names
from ._columns import Fingerprints, Ids, Packed

Attributes: TypeAlias = Mapping[str, Value | Iterable[Value] | ArrayLike]
Data: TypeAlias = bytes | Iterable[bytes | None] | NDArray[Any]

ONE_BLOB = bytes | bytearray | memoryview | str


class Shape(NamedTuple):
    bits: int
    has_text_ids: bool
    is_multi: bool
    attributes: tuple[str, ...]


class Extras(NamedTuple):
    names: list[str]
    """The attributes that are given."""
    attributes: NDArray[np.int64]
    """Their values for each row in turn."""
    data: list[bytes | None]
    """That of each row, or of none."""


class Changes(NamedTuple):
    """The rows of an update."""

    ids: NDArray[np.uint64] | list[str]
    extras: Extras


class Manner(NamedTuple):
    appends: bool = False
    radius: int | None = None
    """An item is added only if no entry that passes the filter lies within it."""
    filter: _native.Filter | None = None


class Rows(NamedTuple):
    total: int
    packed: Packed
    ids: NDArray[np.uint64] | list[str] | None
    extras: Extras | None


def _blobs(data: Any, total: int, rows: str) -> list[bytes | None]:
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind != "O":
        data = [row.tobytes() for row in data]
    elif isinstance(data, ONE_BLOB):
        data = [data]
    blobs = data.to_pylist() if hasattr(data, "to_pylist") else list(data)
    for blob in blobs:
        if not isinstance(blob, bytes | bytearray | memoryview | None):
            advice = "; call its encode()" if isinstance(blob, str) else ""
            raise TypeError(f"data is bytes or None, not {type(blob).__name__}{advice}")
    if len(blobs) != total:
        raise ValueError(f"there are {total} {rows} and {len(blobs)} pieces of data")
    return [None if blob is None else bytes(blob) for blob in blobs]


def _extras(
    names: Sequence[str], attributes: Attributes | None, data: Data | None, total: int, rows: str
) -> Extras:
    if not isinstance(attributes, Mapping | None):
        raise TypeError(f"attributes is a dict of columns, not {type(attributes).__name__}")
    columns = attributes or {}
    check_names(columns, names)
    table = np.empty((total, len(columns)), np.int64)
    for position, (name, values) in enumerate(columns.items()):
        table[:, position] = _attributes.column(name, values, total, rows)
    blobs = [] if data is None else _blobs(data, total, rows)
    return Extras(list(columns), table.reshape(-1), blobs)


def rows(
    shape: Shape,
    fingerprints: Fingerprints,
    ids: Ids | None,
    attributes: Attributes | None,
    data: Data | None,
) -> Rows:
    if ids is not None and isinstance(ids, set | frozenset):
        raise TypeError("a set of ids has no order in which to go with the fingerprints")
    packed = _columns.fingerprints(fingerprints, shape.bits)
    total = _columns.fingerprint_count(packed, shape.bits)
    if isinstance(ids, range) and ids[total:]:
        raise ValueError(f"there are {total} fingerprints and more ids")
    named = None if ids is None else _columns.ids(ids, shape.has_text_ids)
    if named is not None and shape.is_multi and isinstance(ids, str | int | np.integer):
        named = named * total if isinstance(named, list) else named.repeat(total)
        if isinstance(data, ONE_BLOB) and total:
            data = [data, *[None] * (total - 1)]
    if named is not None and len(named) != total:
        raise ValueError(f"there are {total} fingerprints and {len(named)} ids")
    is_bare = attributes is None and data is None
    extras = None if is_bare else _extras(shape.attributes, attributes, data, total, "fingerprints")
    if named is None and (name := missing_attribute(shape, extras)):
        raise ValueError(f"the attribute {name!r} is missing, which each new id needs")
    return Rows(total, packed, named, extras)


def missing_attribute(shape: Shape, extras: Extras | None) -> str | None:
    """The first that is not given."""
    return next((name for name in shape.attributes if not extras or name not in extras.names), None)


def given(shape: Shape, attributes: Attributes | None, data: Data | None, total: int) -> Extras:
    """What an update gives so many ids."""
    if attributes is None and data is None:
        raise TypeError("update needs attributes or data")
    if isinstance(data, ONE_BLOB):
        data = [data] * total
    return _extras(shape.attributes, attributes, data, total, "ids")


def changes(shape: Shape, ids: Any, attributes: Attributes | None, data: Data | None) -> Changes:
    named = _columns.ids(ids, shape.has_text_ids)
    extras = given(shape, attributes, data, len(named))
    if isinstance(ids, set | frozenset):
        table = extras.attributes.reshape(len(named), len(extras.names))
        if (table != table[:1]).any() or len(set(extras.data)) > 1:
            raise TypeError("a set of ids has no order in which to go with different values")
    return Changes(named, extras)


def check_appending(shape: Shape, append: bool) -> None:
    if append and not shape.is_multi:
        raise ValueError("append=True needs an index made with multi=True")


def named(rows: Rows, first: int, are_text: bool) -> NDArray[np.uint64] | list[str]:
    """The ids that they were given, or else numbers from `first`."""
    if rows.ids is not None:
        return rows.ids
    if not are_text and rows.total == 1 and first < 1 << 64:
        return np.array([first], np.uint64)
    numbers = range(first, first + rows.total)
    return _columns.ids(map(str, numbers) if are_text else numbers, are_text)
