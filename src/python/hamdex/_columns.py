"""Fingerprints, ids and texts as callers hold them, in the forms that `_native` takes."""

import json
import operator
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from datetime import date, time
from decimal import Decimal
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native

Id: TypeAlias = int | str
Ids: TypeAlias = Id | Iterable[int] | Iterable[str] | ArrayLike
Fingerprints: TypeAlias = ArrayLike | Iterable[int | str | bytes | ArrayLike]
Texts: TypeAlias = Iterable[str | tuple[Any, ...] | list[Any] | dict[str, Any] | None]
Packed: TypeAlias = int | NDArray[np.uint64] | NDArray[np.uint8]

FLOATS = (
    "floats have been rounded, so they cannot be {}; "
    "keep the column as integers, without missing values"
)
SIGNS = "; for an embedding x, pass x > 0"
UINT8 = np.dtype(np.uint8)
UINT64 = np.dtype(np.uint64)
# The texts of an Arrow column that are passed on at once.
STRETCH = 256


class Feed(NamedTuple):
    """Texts for `_native` to read."""

    iterator: Iterator[Any]
    is_arrow: bool = False
    """Whether it gives a `Stretch` at a time, and not a text."""


class Stretch(NamedTuple):
    """Some texts of an Arrow column."""

    offsets: NDArray[np.int64]
    data: NDArray[np.uint8]
    are_valid: NDArray[np.bool_]


def _plain(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """Copies only what is not laid out as Rust's slices are."""
    return np.require(array, dtype, ["C", "A", "E"]).reshape(-1)


def _arrow_chunks(column: object) -> list[Any] | None:
    """The arrays of a pyarrow column. Nobody has one without having imported pyarrow."""
    arrow = sys.modules.get("pyarrow")
    if arrow is None or not isinstance(column, arrow.Array | arrow.ChunkedArray):
        return None
    return list(getattr(column, "chunks", [column]))


def without_gaps(values: Any, noun: str) -> NDArray[Any]:
    nulls = getattr(values, "null_count", None) or getattr(values, "hasnans", False)
    if np.ma.is_masked(values) or (nulls() if callable(nulls) else nulls):
        raise ValueError(f"some {noun} are missing")
    return np.asarray(values)


def fingerprints(values: Any, bits: int) -> Packed:
    """One fingerprint or many."""
    if type(values) is int and bits == 64 and 0 <= values < 1 << 64:
        return values
    if type(values) is np.uint64 and bits == 64:
        return int(values)
    if type(values) is np.ndarray and values.ndim == 1:
        flags = values.flags
        dtype = values.dtype
        is_packed = (dtype == UINT64 and bits == 64) or (dtype == UINT8 and 8 * len(values) == bits)
        if is_packed and flags.c_contiguous and flags.aligned:
            return values
    if isinstance(values, int | float | str | bytes | bytearray | memoryview):
        return _from_objects([values], bits)
    if isinstance(values, Mapping | set | frozenset):
        raise TypeError(f"fingerprints must be a list or an array, not a {type(values).__name__}")
    # NumPy has no such type, and Polars panics when it is asked for one.
    if hasattr(values, "__array__") and "Int128" not in str(getattr(values, "dtype", "")):
        return _from_array(without_gaps(values, "fingerprints"), bits)
    if not isinstance(values, Iterable):
        raise TypeError(f"{type(values).__name__} is no fingerprint")
    return _from_objects(values, bits)


def fingerprint_count(packed: Packed, bits: int) -> int:
    return 1 if isinstance(packed, int) else packed.nbytes // (bits // 8)


def _from_array(array: NDArray[Any], bits: int) -> Packed:
    kind = array.dtype.kind
    size = bits // 8
    if array.size == 0 and array.ndim == 1:
        return np.empty(0, np.uint8)
    if kind in "fc":
        raise TypeError(FLOATS.format("fingerprints") + SIGNS)
    if kind in "OU" and array.ndim <= 1:
        return _from_objects(array.reshape(-1).tolist(), bits)
    if kind in "SV" and array.ndim <= 1 and array.itemsize == size and not array.dtype.names:
        return _plain(array, array.dtype).view(np.uint8)
    if kind == "b" and bits in (array.size, np.prod(array.shape[1:])):
        return np.packbits(array.reshape(-1))
    # Up to 64 bits, each integer might be a fingerprint.
    if kind in "ui" and bits > 64 and array.shape[-1:] == (bits,) and array.ndim <= 2:
        return np.packbits(_as_bits(array).reshape(-1))
    if kind in "ui" and array.itemsize == 1 and array.ndim <= 2 and array.shape[-1:] == (size,):
        if kind == "i":
            advice = "int8 is read as bytes; don't mix `binary` embeddings with `ubinary` ones"
            warnings.warn(advice, stacklevel=4)
        return _plain(array.view(np.uint8), np.uint8)
    if kind in "ui" and array.itemsize > 1 and array.ndim <= 1 and bits <= 64:
        if kind == "i":
            _refuse_unpacked(array.reshape(-1), bits)
        return _from_integers(array.reshape(-1), bits)
    raise ValueError(
        f"an array of {array.dtype} with shape {array.shape} holds no {bits}-bit fingerprints; "
        f"pass {'integers of shape (N,), ' * (bits <= 64)}bool of shape (N, {bits}), "
        f"or uint8 of shape (N, {size}) as numpy.packbits gives"
    )


def _as_bits(array: NDArray[Any]) -> NDArray[np.bool_]:
    """For integers that have a bit each, as `pdqhash` gives them."""
    if array.min(initial=0) < 0 or array.max(initial=0) > 1:
        raise ValueError(
            f"an array of {array.dtype} with shape {array.shape} has a value for each bit, "
            "so they must all be 0 or 1; else pass bytes as numpy.packbits gives" + SIGNS
        )
    return array.astype(np.bool_)


def _from_integers(array: NDArray[Any], bits: int) -> Packed:
    if 8 * array.itemsize != bits:
        least = -(1 << bits - 1) if 8 * array.itemsize > bits else 0
        if not least <= int(array.min()) <= int(array.max()) < 1 << bits:
            span = f"from {least} to 2**{bits} - 1"
            raise ValueError(f"as {array.dtype}, {bits}-bit fingerprints must be {span}")
    words = _plain(array, np.int64 if array.dtype.kind == "i" else np.uint64).view(np.uint64)
    if bits == 64:
        return words
    return _plain(words.astype(">u8").view(np.uint8).reshape(-1, 8)[:, 8 - bits // 8 :], np.uint8)


def _refuse_unpacked(values: Collection[Any], bits: int) -> None:
    """`(embedding > 0).astype(int)` would pass for as many fingerprints as it has bits."""
    if len(values) != bits:
        return
    are_numbers = all(isinstance(value, int | np.integer) for value in values)
    if are_numbers and set(values) == {0, 1}:
        raise ValueError(
            f"{bits} integers that are all 0 or 1 look like the bits of one fingerprint; "
            f"pass those as an array of bool, or {bits} fingerprints as hex"
        )


def _from_objects(values: Iterable[Any], bits: int) -> Packed:
    if isinstance(values, Collection):
        _refuse_unpacked(values, bits)
    packed = bytearray()
    for position, value in enumerate(values):
        try:
            packed += _bytes_of(value, bits)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"fingerprint {position}: {error}") from None
    return np.frombuffer(packed, np.uint8)


def _bytes_of(value: Any, bits: int) -> bytes:
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        number = int(value)
        if not -(1 << bits - 1) <= number < 1 << bits:
            raise ValueError(f"{number} does not fit {bits} bits")
        return number.to_bytes(bits // 8, "big", signed=number < 0)
    if isinstance(value, str):
        return _native.parse_hex(value, bits)
    if isinstance(value, float | np.floating):
        raise TypeError(FLOATS.format("fingerprints") + SIGNS)
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        raise TypeError(FLOATS.format("fingerprints") + SIGNS)
    if isinstance(value, np.ndarray) and value.dtype.kind in "ui" and value.size == bits:
        value = _as_bits(value)
    if isinstance(value, np.ndarray) and value.dtype in (np.bool_, np.uint8):
        if value.size != (bits if value.dtype == np.bool_ else bits // 8):
            raise ValueError(f"{value.size} values of {value.dtype} are not {bits} bits")
        value = (np.packbits(value) if value.dtype == np.bool_ else value).tobytes()
    if isinstance(value, np.ndarray):
        raise ValueError(f"{value.size} values of {value.dtype} are not {bits} bits")
    if not isinstance(value, bytes | bytearray | memoryview):
        raise TypeError(f"{type(value).__name__} is not an int, a hex str, bytes or an array")
    if len(whole := bytes(value)) != bits // 8:
        raise ValueError(f"{len(whole)} bytes are not {bits} bits")
    return whole


def ids(values: Any, are_text: bool) -> NDArray[np.uint64] | list[str]:
    """One id or many."""
    if isinstance(values, str | bytes | float) or not isinstance(values, Iterable):
        values = [values]
    elif isinstance(values, range) and not are_text and values:
        ends = [_number(end) for end in (values[0], values[-1])]
        if max(ends) < 1 << 62:
            return np.arange(values.start, values.stop, values.step).view(np.uint64)
    elif hasattr(values, "__array__"):
        array = np.atleast_1d(without_gaps(values, "ids"))
        if array.ndim != 1:
            raise ValueError(f"ids must have one dimension, not the shape {array.shape}")
        if array.dtype.kind in "ui" and not are_text:
            if array.dtype.kind == "i" and array.size:
                _number(array.min())
            return _plain(array, np.int64 if array.dtype.kind == "i" else UINT64).view(UINT64)
        values = array.tolist()
    if not are_text:
        return np.fromiter(map(_number, values), np.uint64)
    texts = list(values)
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"the index has text ids, and {text!r} is {type(text).__name__}")
    return texts


def _number(id: object) -> int:
    # Checking for a protocol takes 10 µs.
    if type(id) is int and 0 <= id < 1 << 64:
        return id
    if isinstance(id, float | np.floating):
        raise TypeError(FLOATS.format("ids"))
    if isinstance(id, bool) or not isinstance(id, SupportsIndex):
        advice = '; for strings, create it with ids="text"' if isinstance(id, str) else ""
        raise TypeError(f"the index has number ids, and {id!r} is {type(id).__name__}{advice}")
    if not 0 <= (number := operator.index(id)) < 1 << 64:
        raise ValueError(f"a number id is from 0 to 2**64 - 1, not {number}")
    return number


def texts(values: Any) -> Feed:
    """Any iterable of texts or records, or a column of them."""
    if isinstance(values, str | bytes | Mapping | Set) or hasattr(values, "columns"):
        raise TypeError(f"expected a list of texts or one column, not {type(values).__name__}")
    if (chunks := _arrow_chunks(values)) is not None:
        if sys.modules["pyarrow"].types.is_nested(values.type):
            return Feed(record for chunk in chunks for record in objects(chunk))
        return Feed((stretch for chunk in chunks for stretch in _stretches(chunk)), is_arrow=True)
    if hasattr(values, "isna"):
        gaps = zip(values, values.isna(), strict=True)
        return Feed(None if is_missing else text for text, is_missing in gaps)
    return Feed(iter(values))


def objects(chunk: Any) -> Iterator[Any]:
    """The values of an Arrow array, a few at a time."""
    for start in range(0, len(chunk), STRETCH):
        yield from chunk.slice(start, STRETCH).to_pylist()


def as_json(record: object) -> str:
    """An array of its fields. A tuple has several; a list or a dict is one."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, date | time | Decimal):
            return str(value)
        raise TypeError(f"a record holds {type(value).__name__}, which is no text or number")

    return json.dumps(record if isinstance(record, tuple) else [record], default=plain)


def _stretches(chunk: Any) -> Iterator[Stretch]:
    arrow = sys.modules["pyarrow"]
    kind = chunk.type.value_type if arrow.types.is_dictionary(chunk.type) else chunk.type
    if str(kind) not in ("string", "large_string", "string_view", "null"):
        raise TypeError(f"the column holds {chunk.type}, not text")
    if arrow.types.is_dictionary(chunk.type):
        # pyarrow cannot look up views.
        values = chunk.dictionary.cast(arrow.large_string())
        chunk = arrow.DictionaryArray.from_arrays(chunk.indices, values, safe=False)
    for start in range(0, len(chunk), STRETCH):
        part = chunk.slice(start, STRETCH)
        if str(part.type) not in ("string", "large_string"):
            part = part.cast(arrow.large_string())
        _, offsets, data = part.buffers()
        offsets = np.frombuffer(offsets, np.int32 if part.type == arrow.string() else np.int64)
        yield Stretch(
            _plain(offsets[part.offset :][: len(part) + 1], np.int64),
            np.frombuffer(data or b"", np.uint8),
            part.is_valid().to_numpy(zero_copy_only=False),
        )
