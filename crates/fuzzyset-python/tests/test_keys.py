"""One value has one key, however it comes."""

import array
import enum
import io
import pickle
import random
import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import fuzzyset
from support import TESTDATA, Command

ID = UUID("0B7E2A1C-00FF-4000-8000-0123456789AB")
LONG = "a key that is too long to be inside its view"
TEXT = ["ann", None, "zoë 🦀", "", LONG, "ann"]
DAYS = [date(2026, 1, 31), None, date(1969, 12, 31), date(1, 1, 1)]
DAY_KEYS = ["2026-01-31", None, "1969-12-31", "0001-01-01"]
MONEY = [Decimal("12.30"), None, Decimal("-0.05"), Decimal("0.00")]


class Colour(enum.IntEnum):
    RED = 7
    HUGE = 2**70


def assert_keys(column: Any, keys: list[Any]) -> None:
    """The column has exactly these keys, in these places."""
    distinct = {key for key in keys if key is not None}
    assert fuzzyset.build(column).to_bytes() == fuzzyset.build(distinct).to_bytes()
    for key in list(distinct)[:4] or ["absent"]:
        mask = fuzzyset.build([key], fpp=1e-12).contains(column)
        assert mask.tolist() == [other == key for other in keys]


@pytest.mark.parametrize(
    ("value", "key"),
    [
        ("zoë", b"zo\xc3\xab"),
        (bytearray(b"\0\xff"), b"\0\xff"),
        (memoryview(b"abcd")[::2], b"ac"),
        (-42, b"-42"),
        (-(10**30), b"-1" + b"0" * 30),
        (Colour.RED, b"7"),
        (Colour.HUGE, b"1180591620717411303424"),
        (True, b"true"),
        (date(987, 6, 5), b"0987-06-05"),
        (Decimal("12.30"), b"12.30"),
        (Decimal("-1E-7"), b"-0.0000001"),
        (Decimal("1.2E+3"), b"1200"),
        (Decimal("-0.0"), b"0.0"),
        (Decimal("0E+2"), b"0"),
        (ID, b"0b7e2a1c-00ff-4000-8000-0123456789ab"),
        (np.uint64(2**64 - 1), b"18446744073709551615"),
        (np.bool_(False), b"false"),
        (np.str_("ann"), b"ann"),
        (np.datetime64("2026-01-31"), b"2026-01-31"),
        (pa.scalar(Decimal("1.50")), b"1.50"),
    ],
)
def test_a_value_is_its_usual_text(value: Any, key: bytes) -> None:
    expected = fuzzyset.build([key], fpp=1e-9)
    built = fuzzyset.build([value], fpp=1e-9, sketch=True)
    assert value in expected
    assert key in built
    assert fuzzyset.count(built, keys=[key]) == built.key_count == 1


@pytest.mark.parametrize("null", [None, pd.NA, pd.NaT, pa.scalar(None, pa.string())])
def test_a_null_adds_nothing_and_gets_false(null: Any) -> None:
    full = fuzzyset.build(range(5000), bits_per_key=1)
    assert null not in full
    assert_keys([null, "", null], [None, "", None])


COLUMNS = {
    **{
        f"arrow {kind}": (pa.array(TEXT).cast(kind), TEXT)
        for kind in [
            "string",
            "large_string",
            "string_view",
            "binary",
            "large_binary",
            "binary_view",
        ]
    },
    **{
        f"arrow {sign}int{bits}": (pa.array([*ends, None], f"{sign}int{bits}"), [*ends, None])
        for bits in [8, 16, 32, 64]
        for sign, ends in [("", [-(2 ** (bits - 1)), 7]), ("u", [0, 2**bits - 1])]
    },
    **{
        f"arrow {kind}": (pa.array(MONEY, kind), MONEY)
        for kind in [
            pa.decimal32(5, 2),
            pa.decimal64(9, 2),
            pa.decimal128(9, 2),
            pa.decimal256(50, 2),
        ]
    },
    "arrow negative scale": (pa.array([Decimal("1.2E+3")], pa.decimal128(5, -2)), ["1200"]),
    "arrow fixed": (pa.array([b"ab", None, b"\0\0"], pa.binary(2)), [b"ab", None, b"\0\0"]),
    "arrow bool": (pa.array([True, None, False]), ["true", None, "false"]),
    "arrow bool8": (pa.array([1, 0], pa.int8()).cast(pa.bool8()), ["true", "false"]),
    "arrow date32": (pa.array(DAYS), DAY_KEYS),
    "arrow date64": (pa.array(DAYS, pa.date64()), DAY_KEYS),
    "arrow uuid": (pa.array([ID.bytes, None], pa.uuid()), [str(ID), None]),
    "arrow null": (pa.nulls(3), [None] * 3),
    "arrow dictionary": (pa.array(TEXT).dictionary_encode(), TEXT),
    "arrow null in dictionary": (pc.dictionary_encode(pa.array(TEXT), "encode"), TEXT),
    "arrow dictionary of dates": (pa.array(DAYS).dictionary_encode(), DAY_KEYS),
    "arrow dictionary of uuids": (
        pa.DictionaryArray.from_arrays([0, None], pa.array([ID.bytes], pa.uuid())),
        [str(ID), None],
    ),
    "arrow runs": (pc.run_end_encode(pa.array([7, 7, None, None, 8])), [7, 7, None, None, 8]),
    "arrow one column": (pa.table({"id": TEXT}), TEXT),
    "arrow no chunks": (pa.chunked_array([], pa.string()), []),
    "polars text": (pl.Series(TEXT), TEXT),
    "polars binary": (pl.Series(TEXT).cast(pl.Binary), TEXT),
    "polars categorical": (pl.Series(TEXT, dtype=pl.Categorical), TEXT),
    "polars enum": (pl.Series(["b", None, "a"], dtype=pl.Enum(["a", "b"])), ["b", None, "a"]),
    "polars int128": (pl.Series([2**100, None], dtype=pl.Int128), [str(2**100), None]),
    "polars decimal": (pl.Series(MONEY), MONEY),
    "polars date": (pl.Series(DAYS), DAY_KEYS),
    "polars null": (pl.Series([None, None]), [None, None]),
    "polars objects": (pl.Series([ID, None], dtype=pl.Object), [str(ID), None]),
    "polars one column": (pl.DataFrame({"id": TEXT}), TEXT),
    "polars null table": (pl.DataFrame({"a": [None, None]}), [None, None]),
    "polars int128 table": (pl.Series([2**100, 7], dtype=pl.Int128).to_frame(), [2**100, 7]),
    "polars table of objects": (pl.Series([ID, None], dtype=pl.Object).to_frame(), [ID, None]),
    "arrow bool8 table": (pa.table({"a": pa.array([2, 0], pa.bool8())}), ["true", "false"]),
    "numpy void": (np.array([b"a\0", b"bc"], "V2"), [b"a\0", b"bc"]),
    "pandas text": (pd.Series(TEXT), TEXT),
    "pandas python text": (pd.Series(TEXT, dtype="string[python]"), TEXT),
    "pandas objects": (pd.Series(["a", np.nan, 7, ID], dtype=object), ["a", None, 7, ID]),
    "pandas scales": (pd.Series([Decimal("1.5"), Decimal("2.25")]), ["1.5", "2.25"]),
    "pandas category": (pd.Series(TEXT, dtype="category"), TEXT),
    "pandas category of scales": (
        pd.Categorical([Decimal("1.5"), Decimal("2.25")]),
        ["1.5", "2.25"],
    ),
    "pandas int": (pd.Series([3, -4], index=[9, 8]), [3, -4]),
    "pandas nullable": (pd.Series([2**62 + 1, None], dtype="Int64"), [2**62 + 1, None]),
    "pandas arrow": (pd.Series(DAYS, dtype=pd.ArrowDtype(pa.date32())), DAY_KEYS),
    "pandas index": (pd.RangeIndex(5, 8), [5, 6, 7]),
    "numpy text": (np.array(["ann", "zoë 🦀", "", "a\0b"]), ["ann", "zoë 🦀", "", "a\0b"]),
    "numpy bytes": (np.array([b"ann", b"a\0b", b""]), ["ann", "a\0b", ""]),
    "numpy any length": (np.array(TEXT, np.dtypes.StringDType(na_object=None)), TEXT),
    "numpy objects": (np.array(TEXT, object), TEXT),
    **{
        f"numpy {kind}": (np.array(ends, kind), ends)
        for kind in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", ">i4"]
        for ends in [[int(np.iinfo(kind).min), 7, int(np.iinfo(kind).max)]]
    },
    "numpy big-endian text": (np.array(["ann", "é"], ">U3"), ["ann", "é"]),
    "numpy bool": (np.array([True, False]), ["true", "false"]),
    "numpy dates": (np.array(DAYS, "datetime64[D]"), DAY_KEYS),
    "numpy backwards": (np.arange(10)[8::-3], [8, 5, 2]),
    "numpy of a matrix": (np.arange(6).reshape(3, 2)[:, 1], [1, 3, 5]),
    "numpy unaligned": (np.array([(0, 7), (1, -8)], "u1,i8")["f1"], [7, -8]),
    "numpy broadcast": (np.broadcast_to(7, 3), [7, 7, 7]),
    "numpy masked": (np.ma.array([1, 2, 3], mask=[0, 1, 0]), [1, None, 3]),
    "numpy empty": (np.array([]), []),
    "array": (array.array("q", [5, -6]), [5, -6]),
    "memoryview": (memoryview(array.array("q", [5, -6])), [5, -6]),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_has_the_keys_of_its_values(name: str) -> None:
    column, keys = COLUMNS[name]
    assert_keys(column, keys)
    assert_keys(column[1:], keys[1:])
    if isinstance(column, pa.Array):
        chunks = pa.chunked_array([column[1:], column[:0], column[:2]])
        assert_keys(chunks, keys[1:] + keys[:2])


def test_long_columns_keep_their_nulls_in_place() -> None:
    chance = random.Random(15)
    numbers = [None if chance.random() < 0.3 else number for number in range(70_000)]
    numbers[1024:3100] = [None] * 2076
    even = fuzzyset.build(range(0, 70_000, 2), fpp=1e-12)
    expected = [number is not None and number % 2 == 0 for number in numbers]
    text = pa.array(numbers).cast("string")
    for column in [numbers, iter(numbers), pa.array(numbers), text, pl.Series(text)]:
        assert even.contains(column).tolist() == expected
    assert even.contains(text[3:69_001]).tolist() == expected[3:69_001]


def test_a_query_of_duckdb_is_a_column() -> None:
    assert_keys(duckdb.sql(f"select '{ID}'::uuid"), [str(ID)])
    assert_keys(duckdb.sql("select range from range(3)"), [0, 1, 2])


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("value", ["'0101'::bit", "'-42'::bignum", "-42::hugeint", "true"])
def test_duckdbs_own_types_have_the_keys_of_their_text(value: str, lossless: bool) -> None:
    database = duckdb.connect(config={"arrow_lossless_conversion": lossless})
    assert_keys(database.sql(f"select {value}"), [value.split("::")[0].strip("'")])


def test_parquet_columns_have_the_commands_keys(command: Command) -> None:
    path, compared = TESTDATA / "parquet/types.parquet", 0
    table = pq.read_table(path)
    for name in table.column_names:
        if pa.types.is_floating(table[name].type) or "time" in str(table[name].type):
            continue
        command("build", path, "--field", name, "-o", "theirs.fzs")
        column = table[name]
        if "string" in str(column.type) or str(column.type).endswith("binary"):
            column = column.filter(pc.greater(pc.binary_length(column), 0))
        assert fuzzyset.build(column).to_bytes() == Path("theirs.fzs").read_bytes(), name
        compared += 1
    assert compared > 10


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ([7.0], "a float is no key"),
        ([float("nan")], "a float is no key"),
        (["ann", float("nan")], "give None for a missing value"),
        ([np.float32(7)], "a float is no key"),
        (np.array([7.0]), "a float is no key"),
        (pa.array([7.0]).dictionary_encode(), "a float is no key"),
        (pa.chunked_array([], pa.float32()), "a float is no key"),
        (pl.Series([7.0]), "a float is no key"),
        (pd.Series([7, None]), 'missing value .* dtype="Int64"'),
        (pd.Series([7.0], dtype="Float64"), "a float is no key"),
        ([datetime(2026, 1, 31)], "timestamp"),
        ([time(1)], "timestamp"),
        ([timedelta(1)], "timestamp"),
        (pa.array([datetime(2026, 1, 31)]), "timestamp"),
        (np.array([0], "datetime64[ns]"), "timestamp"),
        (pd.Series(pd.to_datetime(["2026-01-31"], utc=True)), "timestamp"),
        (pd.Series(pd.period_range("2026-01", periods=1, freq="M")), "not Period"),
        ("ann", "not one str"),
        (b"ann", "not one bytes"),
        (bytearray(b"ann"), "not one bytearray"),
        (memoryview(b"ann"), "not one memoryview"),
        (7, "not one int"),
        (pl.LazyFrame({"a": [1]}), "collect"),
        (duckdb.sql("select md5_number('a')"), "UHUGEINT"),
        ([("a", "b")], "not tuple"),
        (io.StringIO("ann\n"), "splitlines"),
        (np.zeros((2, 2), int), "1 dimension, not 2"),
        (pa.array([[1]]), "flatten"),
        (pa.table({"a": [1], "b": [2]}), "one column, not 2"),
        (pl.DataFrame({"a": [1], "b": [2]}), "one column, not 2"),
        (pa.table({"a": [[1]]}), "List"),
        (pl.DataFrame({"a": [[1]]}), "List"),
        (pa.table({"a": pa.array([b"a"], pa.opaque(pa.binary(), "bit", "x"))}), "arrow.opaque"),
        (duckdb.sql("select 1::variant"), "arrow.parquet.variant"),
        (np.zeros(1, "i4,i4"), "not void"),
        (pd.DataFrame({"a": [1]}), "not a DataFrame"),
    ],
)
def test_what_has_no_keys_is_a_type_error(keys: Any, cause: str) -> None:
    for call in [fuzzyset.build, fuzzyset.build([]).contains]:
        with pytest.raises(TypeError, match=cause):
            call(keys)


@pytest.mark.parametrize(
    "keys",
    [
        ["\ud800"],
        np.array(["\ud800"]),
        [Decimal("NaN")],
        [Decimal("1E+999999999")],
        pa.DictionaryArray.from_arrays([5], ["a"], safe=False),
    ],
    ids=range(5),
)
def test_a_value_with_no_text_is_a_value_error(keys: Any) -> None:
    with pytest.raises(ValueError, match=r"surrogate|finite|dictionary"):
        fuzzyset.build(keys)


def test_a_stream_that_fails_is_not_taken_for_its_end() -> None:
    def batches() -> Any:
        yield pa.record_batch({"id": [1]})
        raise OSError("the line dropped")

    stream = pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches())
    with pytest.raises(ValueError, match="the line dropped"):
        fuzzyset.build(stream, "ids.fzs")
    assert not Path("ids.fzs").exists()


def test_pandas_needs_no_pyarrow() -> None:
    program = """
import sys
sys.modules["pyarrow"] = None
import fuzzyset, pandas
ids = fuzzyset.build([2**62 + 1], fpp=1e-9)
for kind in ["Int64", "category"]:
    column = pandas.Series([2**62 + 1, None], dtype="Int64").astype(kind)
    assert ids.contains(column).tolist() == [True, False], kind
assert ids.contains(pandas.Series([None, str(2**62 + 1)])).tolist() == [False, True]
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("count", [0, 1, 8, 1001])
def test_a_mask_goes_to_each_library(count: int) -> None:
    mask = fuzzyset.build(range(0, count, 3), fpp=1e-12).contains(range(count))
    expected = [number % 3 == 0 for number in range(count)]
    assert pa.array(mask).to_pylist() == pl.Series(mask).to_list() == list(mask) == expected
    assert (len(mask), mask.sum(), (~mask).sum()) == (count, sum(expected), count - sum(expected))
    assert (mask.any(), mask.all()) == (any(expected), all(expected))
    assert (np.sum(mask), np.any(mask), np.all(mask)) == (mask.sum(), mask.any(), mask.all())
    assert (mask & ~mask, mask | ~mask, mask & mask) == ([False] * count, [True] * count, mask)
    assert mask != [*expected, True]
    assert pickle.loads(pickle.dumps(mask)) == expected
    with pytest.raises(ValueError, match="the masks have"):
        mask & fuzzyset.build([]).contains(range(2))
    assert [mask[at] for at in range(-count, count)] == expected * 2
    with pytest.raises(IndexError):
        mask[-count - 1]
    with pytest.raises(TypeError, match="any"):
        bool(mask)
    view = np.asarray(mask)
    del mask
    assert (view.dtype, view.tolist(), view.flags.writeable) == (bool, expected, False)
