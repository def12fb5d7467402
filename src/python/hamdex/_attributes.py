"""The values of attributes as callers hold them: whole numbers, booleans, dates and times."""

import operator
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _columns, _native

Value: TypeAlias = SupportsIndex | float | str | date | np.datetime64 | np.bool_

LEAST = -(1 << 63)
MOST = (1 << 63) - 1
TAKES = "the attribute {!r} takes integers, booleans and times, not {}"


def check_names(given: Iterable[str], names: Sequence[str]) -> None:
    for name in given:
        if name not in names:
            others = f", only {list(names)}" if names else "; the index was made without any"
            raise ValueError(f"there is no attribute {name!r}{others}")


def number(name: str, value: object) -> int:
    """Of any size. Times become Unix seconds, and are UTC without a zone."""
    if isinstance(value, np.bool_):
        return int(value)
    if isinstance(value, SupportsIndex):
        return operator.index(value)
    if isinstance(value, np.datetime64 | np.floating | float):
        return int(_integers(name, np.array([value]))[0])
    if isinstance(value, date | str):
        try:
            return _native.parse_attribute(value if isinstance(value, str) else value.isoformat())
        except ValueError as error:
            raise ValueError(f"in the attribute {name!r}, {error}") from None
    raise TypeError(TAKES.format(name, repr(value)))


def value_of(name: str, value: object) -> int:
    if not LEAST <= (whole := value if type(value) is int else number(name, value)) <= MOST:
        raise ValueError(f"the attribute {name!r} is from -2**63 to 2**63 - 1, not {whole}")
    return whole


def _integers(name: str, array: NDArray[Any]) -> NDArray[Any]:
    kind = array.dtype.kind
    if kind == "M":
        if np.isnat(array).any():
            raise ValueError(f"some values of {name!r} are missing")
        return array.astype("datetime64[s]").astype(np.int64)
    if kind == "f":
        is_exact = (array == np.floor(array)) & (
            abs(array) < 2 ** (np.finfo(array.dtype).nmant + 1)
        )
        if not is_exact.all():
            raise TypeError(TAKES.format(name, f"the float {array[~is_exact][0]}"))
        return array.astype(np.int64)
    if kind in "OU":
        values = [value_of(name, value) for value in array.reshape(-1).tolist()]
        return np.array(values, np.int64).reshape(array.shape)
    if kind not in "iub" and array.size:
        raise TypeError(TAKES.format(name, array.dtype))
    if kind == "u" and array.size:
        value_of(name, array.max())
    return array


def column(name: str, values: Any, total: int, rows: str) -> ArrayLike:
    """A value for each of so many `rows`, or one for all."""
    if not isinstance(values, Iterable) or isinstance(values, str | bytes):
        return value_of(name, values)
    if hasattr(values, "__array__"):
        array = _integers(name, _columns.without_gaps(values, f"values of {name!r}"))
    else:
        array = np.array([value_of(name, value) for value in values], np.int64)
    if array.shape != (total,):
        raise ValueError(f"there are {total} {rows}, and {name!r} has shape {array.shape}")
    return array
