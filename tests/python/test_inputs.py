"""Fingerprints and ids in every form that users hold them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hamdex

VALUES = [0x95252712AF93A816, 0x00C399E269772600]
WORDS = np.array(VALUES, np.uint64)
BYTES = WORDS.astype(">u8").view(np.uint8).reshape(2, 8)
BITS = np.unpackbits(BYTES, axis=1).astype(bool)
SIGNED = WORDS.view(np.int64).tolist()
RAW = [row.tobytes() for row in BYTES]
HEX = [raw.hex() for raw in RAW]

FORMS = {
    "uint64": WORDS,
    "int64": WORDS.view(np.int64),
    "big-endian": WORDS.astype(">u8"),
    "big-endian signed": np.array(SIGNED, ">i8"),
    "strided": np.repeat(WORDS, 2)[::2],
    "reversed": WORDS[::-1].copy()[::-1],
    "unaligned": np.frombuffer(b"\0" + WORDS.tobytes(), np.uint64, offset=1),
    "bytes": BYTES,
    "Fortran": np.asfortranarray(BYTES),
    "bool": BITS,
    "bool Fortran": np.asfortranarray(BITS),
    "bool squares": BITS.reshape(2, 8, 8),
    "list of squares": list(BITS.reshape(2, 8, 8)),
    "list of rows": list(BYTES),
    "ints": VALUES,
    "signed ints": SIGNED,
    "scalars": list(WORDS),
    "generator": iter(VALUES),
    "hex": HEX,
    "loose hex": ["0x" + HEX[0].upper(), HEX[1].lstrip("0")],
    "hex array": np.array(HEX),
    "raw": RAW,
    "raw array": np.array(RAW),
    "pandas": pd.Series(WORDS, index=[7, 3]),
    "pandas nullable": pd.Series(VALUES, dtype="UInt64"),
    "pandas hex": pd.Series(HEX),
    "Polars": pl.Series(WORDS),
    "Polars binary": pl.Series(RAW),
    "Arrow": pa.array(SIGNED),
    "Arrow chunks": pa.chunked_array([SIGNED[:1], SIGNED[1:]]),
    "Arrow binary": pa.array([b"x" * 8, *RAW], pa.binary(8))[1:],
}


@pytest.fixture
def index(folder):
    with hamdex.Index.create(folder / "a.hdx") as index:
        yield index


@pytest.mark.parametrize("form", FORMS)
def test_a_batch(index, form):
    index.add(FORMS[form])
    assert list(index.items()) == list(enumerate(VALUES))


def test_one_fingerprint(index):
    index.add(WORDS)
    square = BITS[0].reshape(8, 8)
    numbers = [VALUES[0], SIGNED[0], WORDS[0], WORDS[:, None][0]]
    for one in [*numbers, HEX[0], RAW[0], BYTES[0], BITS[0], square]:
        assert [found.tolist() for found in index.within(one, 0)] == [[0, 1], [0], [0]]


def test_other_widths(folder):
    with hamdex.Index.create("a.hdx", 32) as narrow, hamdex.Index.create("b.hdx", 128) as wide:
        for values in [np.array([-2, 7], np.int32), np.array([2**32 - 2, 7]), [-2, 7]]:
            assert [narrow[id].hex() for id in narrow.add(values)] == ["fffffffe", "00000007"]
        assert wide[wide.add(-2)[0]] == b"\xff" * 15 + b"\xfe"
        assert wide[wide.add(pl.Series([2**127 - 1], dtype=pl.Int128))[0]].hex() == "7f" + "f" * 30
        for index, values in [(narrow, WORDS), (wide, WORDS), (wide, HEX)]:
            with pytest.raises(ValueError, match="32|128"):
                index.add(values)


@pytest.mark.parametrize(
    ("values", "error", "cause"),
    [
        (WORDS.astype(float), TypeError, "rounded"),
        ([1, 2.0], TypeError, "fingerprint 1: floats"),
        (pd.Series([1, None]), ValueError, "missing"),
        (pl.Series([1, None]), ValueError, "missing"),
        (pa.array([1, None]), ValueError, "missing"),
        (np.ma.array(WORDS, mask=[0, 1]), ValueError, "missing"),
        ([1, None], TypeError, "fingerprint 1: NoneType"),
        ([True], TypeError, "bool"),
        (1 << 64, ValueError, "does not fit"),
        (["zz"], ValueError, "hex"),
        (b"short", ValueError, "5 bytes"),
        (BITS.astype(np.uint8), ValueError, "packbits"),
        (BITS[0].astype(int), ValueError, "bits of one fingerprint"),
        (BITS[0].astype(int).tolist(), ValueError, "bits of one fingerprint"),
        (np.array([-1], np.int32), ValueError, "int32"),
        ({1: 2}, TypeError, "dict"),
        ({1, 2}, TypeError, "set"),
    ],
)
def test_what_is_no_fingerprint(index, values, error, cause):
    with pytest.raises(error, match=cause):
        index.add(values)
    assert len(index) == 0


def test_ids(index):
    forms = [[9, 4], np.array([9, 4], ">i2"), range(9, 0, -5), pd.Series([9, 4]), pa.array([9, 4])]
    for ids in forms:
        index.add(WORDS, ids)
        assert list(index.items()) == [(4, VALUES[1]), (9, VALUES[0])]
        assert index.remove(ids) == 2
    assert index.add(5).tolist() == [10]
    for ids, error in [
        ([-1, 2], ValueError),
        (np.array([-1, 2]), ValueError),
        ([1], ValueError),
        ({1, 2}, TypeError),
        (np.array([1.0, 2.0]), TypeError),
        (["a", "b"], TypeError),
    ]:
        with pytest.raises(error):
            index.add(WORDS, ids)
    with hamdex.Index.create("b.hdx", ids="text") as named:
        for ids in [np.array(["a", "b"]), pl.Series(["c", "d"]), pa.array(["e", "f"]), None]:
            named.add(WORDS, ids)
        assert "".join(named) == "01abcdef"
        with pytest.raises(TypeError, match="text ids"):
            named.add(WORDS, [1, 2])
        with pytest.raises(ValueError, match="limit"):
            named.add(WORDS, ["g", "h" * 20_000])
        assert "g" not in named
