"""The ids, attributes and data of some fingerprints, in the forms that `_native` takes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _attributes, _columns
from ._attributes import Value, check_names
from ._columns import Fingerprints, Ids, Packed

Attributes: TypeAlias = Mapping[str, Value | Iterable[Value] | ArrayLike]
Data: TypeAlias = bytes | Iterable[bytes | None] | NDArray[Any]


class Shape(NamedTuple):
    bits: int
    has_text_ids: bool
    is_multi: bool
    attributes: tuple[str, ...]


class Extras(NamedTuple):
    attributes: NDArray[np.int64]
    """Those of each row in turn."""
    data: list[bytes]
    """That of each row, or of none."""


class Rows(NamedTuple):
    total: int
    packed: Packed
    ids: NDArray[np.uint64] | list[str] | None
    extras: Extras | None


def _blobs(data: Any, total: int) -> list[bytes]:
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind != "O":
        data = [row.tobytes() for row in data]
    elif isinstance(data, bytes | bytearray | memoryview | str):
        data = [data]
    blobs = data.to_pylist() if hasattr(data, "to_pylist") else list(data)
    for blob in blobs:
        if not isinstance(blob, bytes | bytearray | memoryview | None):
            advice = "; call its encode()" if isinstance(blob, str) else ""
            raise TypeError(f"data is bytes or None, not {type(blob).__name__}{advice}")
    if len(blobs) != total:
        raise ValueError(f"there are {total} fingerprints and {len(blobs)} pieces of data")
    return [b"" if blob is None else bytes(blob) for blob in blobs]


def _extras(
    names: Sequence[str], attributes: Attributes | None, data: Data | None, total: int
) -> Extras:
    if not isinstance(attributes, Mapping | None):
        raise TypeError(f"attributes is a dict of columns, not {type(attributes).__name__}")
    check_names(attributes or {}, names)
    table = np.empty((total, len(names)), np.int64)
    for position, name in enumerate(names):
        if attributes is None or name not in attributes:
            raise ValueError(f"the attribute {name!r} is missing; each item of this index needs it")
        table[:, position] = _attributes.column(name, attributes[name], total)
    return Extras(table.reshape(-1), [] if data is None else _blobs(data, total))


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
    if named is not None and len(named) != total:
        raise ValueError(f"there are {total} fingerprints and {len(named)} ids")
    is_bare = attributes is None and data is None and not shape.attributes
    extras = None if is_bare else _extras(shape.attributes, attributes, data, total)
    return Rows(total, packed, named, extras)


def named(rows: Rows, first: int, are_text: bool) -> NDArray[np.uint64] | list[str]:
    """The ids that they were given, or else numbers from `first`."""
    if rows.ids is not None:
        return rows.ids
    if not are_text and rows.total == 1 and first < 1 << 64:
        return np.array([first], np.uint64)
    numbers = range(first, first + rows.total)
    return _columns.ids(map(str, numbers) if are_text else numbers, are_text)
