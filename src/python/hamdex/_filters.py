"""Conditions on ids and attributes, as callers give them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _columns, _native
from ._attributes import LEAST, MOST, Value, check_names, number, value_of
from ._columns import Ids

# A range of an attribute's values with a step is listed, up to so many.
MOST_VALUES = 1_000_000


@dataclass(frozen=True)
class Prefix:
    """The text ids that start with `text`, for `only`, `exclude` and `remove`."""

    text: str


Chosen: TypeAlias = Ids | slice | Prefix
Where: TypeAlias = Mapping[str, Value | range | slice | Iterable[Value]]


class Filter:
    """Conditions that are prepared once for many searches; see `Index.filter`."""

    def __init__(self, native: _native.Filter) -> None:
        """Not for calling; use `Index.filter`."""
        self._native = native

    def __repr__(self) -> str:
        return "<hamdex.Filter>"


def is_span(ids: object) -> bool:
    return isinstance(ids, range | slice | Prefix)


def _after(prefix: str) -> str | None:
    """The least text that is above all with this prefix."""
    if not (prefix := prefix.rstrip("\U0010ffff")):
        return None
    last = ord(prefix[-1]) + 1
    return prefix[:-1] + chr(0xE000 if last == 0xD800 else last)


def _one_id(id: object, are_text: bool) -> Any:
    """As a `str` or an `int`. `None` stays, for an open end."""
    if id is None:
        return None
    checked = _columns.ids([id], are_text)[0]
    return checked if are_text else int(checked)


def _with_range(filter: _native.Filter, ids: range, keeps: bool, are_text: bool) -> _native.Filter:
    least = _one_id(min(ids[0], ids[-1]), are_text)
    most = max(ids[0], ids[-1])
    step = abs(ids.step)
    if step == 1:
        return filter.span(least, most + 1 if most + 1 < 1 << 64 else None, keeps)
    most = min(most, (1 << 64) - 1)
    if step > most - least:
        return filter.steps(least, least, 1, keeps)
    return filter.steps(least, most, step, keeps)


def _with_ids(filter: _native.Filter, ids: Chosen, keeps: bool, are_text: bool) -> _native.Filter:
    if isinstance(ids, Prefix):
        return filter.span(_one_id(ids.text, are_text), _after(ids.text), keeps)
    if isinstance(ids, slice):
        if ids.step is not None:
            raise ValueError("a slice of ids takes no step")
        return filter.span(_one_id(ids.start, are_text), _one_id(ids.stop, are_text), keeps)
    if isinstance(ids, range) and ids:
        return _with_range(filter, ids, keeps, are_text)
    return filter.ids(_columns.ids(ids, are_text), keeps)


def _ranges(name: str, values: Any) -> list[tuple[int, int]]:
    if isinstance(values, slice) and values.step is None:
        least = LEAST if values.start is None else number(name, values.start)
        most = MOST if values.stop is None else number(name, values.stop) - 1
    elif isinstance(values, range) and values.step == 1:
        least = values.start
        most = values.stop - 1
    elif isinstance(values, range) and values[MOST_VALUES:]:
        raise ValueError(f"a range of {name!r} with a step takes up to {MOST_VALUES:,} values")
    else:
        is_many = isinstance(values, Iterable) and not isinstance(values, str | bytes)
        listed = values if is_many else [values]
        return [(whole, whole) for whole in (value_of(name, value) for value in listed)]
    least = max(least, LEAST)
    most = min(most, MOST)
    return [(least, most)] if least <= most else []


def native_filter(
    only: Chosen | None,
    exclude: Chosen | None,
    where: Where | None,
    made: Filter | None,
    are_text: bool,
    names: Sequence[str],
) -> _native.Filter | None:
    """`None` if there are no conditions."""
    if made is not None and not isinstance(made, Filter):
        raise TypeError(f"filter must come from Index.filter, and not be {type(made).__name__}")
    if where is not None and not isinstance(where, Mapping):
        raise TypeError(f'where is a dict such as {{"site": 7}}, not {type(where).__name__}')
    if only is None and exclude is None and not where:
        return made._native if made else None

    filter = made._native if made else _native.Filter()
    if only is not None:
        filter = _with_ids(filter, only, True, are_text)
    if exclude is not None:
        filter = _with_ids(filter, exclude, False, are_text)
    check_names(where or {}, names)
    for name, values in (where or {}).items():
        filter = filter.attribute(name, _ranges(name, values))
    return filter
