"""Attributes, lists and bits as NumPy, pandas and Parquet hold them."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hamdex
from support import command, refusal

EVE = 1_735_603_200
MOMENT = datetime(2024, 12, 31, 0, 0, 1, 900_000)
A = 0x4164D8399F767C45
B = 0x5BC8FBBCBDE5C099


def test_each_type_of_parquet_that_is_a_whole_number_or_a_time_loads(folder):
    columns = {
        "s": (pa.array([MOMENT], pa.timestamp("ms")), EVE + 1),
        "us": (pa.array([MOMENT], pa.timestamp("us", "Asia/Tokyo")), EVE + 1),
        "ns": (pa.array([-1], pa.timestamp("ns")), -1),
        "day": (pa.array([MOMENT.date()]), EVE),
        "flag": (pa.array([True]), 1),
        "double": (pa.array([1.7e12]), 1_700_000_000_000),
        "single": (pa.array([-7], pa.float32()), -7),
        "decimal": (pa.array([Decimal("7.00")]), 7),
        "text": (pa.array(["2024-12-31"]), EVE),
    }
    table = pa.table({"hash": [A]} | {name: column for name, (column, _) in columns.items()})
    for is_int96 in [False, True]:
        pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=is_int96)
        command(
            "load", f"{is_int96}.hdx", "a.parquet", *(f"--attribute={name}" for name in columns)
        )
        row = command("export", f"{is_int96}.hdx").splitlines()[1].split()
        assert list(map(int, row[2:])) == [value for _, value in columns.values()]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([MOMENT, None]),
        pa.array([True, None]),
        pa.array([7, 7.5]),
        pa.array([7, float("nan")]),
        pa.array([7, 1_700_000_500.0], pa.float32()),
    ],
)
def test_a_null_or_a_fraction_in_parquet_is_refused_with_its_row(folder, column):
    pq.write_table(pa.table({"hash": [A, B], "value": column}), "a.parquet")
    assert "in row 2" in refusal("load", "a.hdx", "a.parquet", "--attribute", "value")


@pytest.mark.parametrize(
    "spell",
    [int, "{:016x}".format, lambda value: value.to_bytes(8, "big")],
)
def test_a_list_in_parquet_is_one_item(folder, spell):
    lists = [[spell(A), spell(B)], [spell(B)]]
    pq.write_table(pa.table({"id": [101, 102], "hashes": lists}), "a.parquet")
    assert "--multi" in refusal("load", "a.hdx", "a.parquet")
    command("load", "a.hdx", "a.parquet", "--multi")
    with hamdex.Index.open("a.hdx") as index:
        assert [index.fingerprints(id) for id in [101, 102]] == [[A, B], [B]]


def test_the_bytes_of_one_fingerprint_in_a_list_of_integers_are_refused(folder):
    pq.write_table(pa.table({"id": [1], "hash": [list(A.to_bytes(8, "big"))]}), "a.parquet")
    assert "bytes or bits" in refusal("load", "a.hdx", "a.parquet", "--multi")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([MOMENT], "datetime64[ns]"), EVE + 1),
        (np.array(["1969-12-31T23:59:59.5"], "datetime64[ms]"), -1),
        (np.datetime64("2024-12-31"), EVE),
        (pd.Series([MOMENT]).dt.tz_localize("Europe/Paris"), EVE + 1 - 3600),
        (pa.array([MOMENT], pa.timestamp("us", "Asia/Tokyo")), EVE + 1),
        ([MOMENT.replace(tzinfo=timezone(timedelta(hours=-1)))], EVE + 1 + 3600),
        (MOMENT, EVE + 1),
        (date(2024, 12, 31), EVE),
        (np.array(["2024-12-31"]), EVE),
        ([np.True_], 1),
        (np.array([7.0]), 7),
    ],
)
def test_add_and_where_take_times_and_booleans(folder, values, expected):
    with hamdex.Index.create("a.hdx", attributes=["value"]) as index:
        index.add([A], attributes={"value": values})
        assert index.remove(where={"value": expected}) == 1
        index.add([A, B], attributes={"value": [EVE - 1, EVE]})
        assert index.remove(where={"value": slice(None, date(2024, 12, 31))}) == 1
        assert index.remove(where={"value": "2024-12-31T00:00Z"}) == 1


@pytest.mark.parametrize(
    "values", [np.array(["NaT"], "datetime64[s]"), [pd.NaT], [7.5], [1e18], ["01/02/2024"]]
)
def test_add_refuses_what_is_missing_rounded_or_in_doubt(folder, values):
    with hamdex.Index.create("a.hdx", attributes=["value"]) as index:
        with pytest.raises((TypeError, ValueError), match="'value'"):
            index.add([A], attributes={"value": values})
        assert len(index) == 0


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_arrays_of_zeros_and_ones_are_bits(folder, dtype):
    bits = np.random.default_rng(0).integers(0, 2, (3, 256)).astype(dtype)
    with hamdex.Index.create("a.hdx", bits=256) as index:
        for given in [list(bits), bits, bits[0]]:
            first = index.add(given)[0]
            assert index.get(first) == np.packbits(bits[0]).tobytes()
        assert len(index) == 7
        with pytest.raises(ValueError, match="0 or 1"):
            index.add(list(2 * bits))
