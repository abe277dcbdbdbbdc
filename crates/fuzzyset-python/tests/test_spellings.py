"""A search gives the rows of DuckDB's `WHERE column = 'key'`, whoever wrote the files."""

import random
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fuzzyset
from support import Command

FILES, ROWS = 6, 12
UTC = timezone.utc


@dataclass
class Case:
    """A type, a maker of its values, and the keys that a value suggests, right and nearly right."""

    type: pa.DataType
    value: Callable[[random.Random], Any]
    keys: Callable[[Any], list[str]]
    sql: str


def number_keys(value: Any) -> list[str]:
    exact = Decimal(str(value))
    plain = f"{exact:f}"
    padded = plain + ("00" if "." in plain else ".00")
    trimmed = padded.rstrip("0").rstrip(".")
    return [
        plain,
        padded,
        trimmed,
        f"{exact:e}",
        f"{-exact:f}",
        f"{exact * 10:f}",
        f"{exact + 1:f}",
    ]


def moment(rng: random.Random, unit: int, zone: timezone | None = None) -> datetime:
    fraction = rng.choice([0, 500_000, rng.randrange(10**6) // unit * unit])
    seconds = rng.randrange(-(10**8), 2 * 10**9) // rng.choice([1, 86_400]) * 1
    return datetime(1970, 1, 1, tzinfo=zone) + timedelta(seconds=seconds, microseconds=fraction)


def moment_keys(value: datetime) -> list[str]:
    keys = [value.isoformat(), str(value), value.isoformat(timespec="microseconds")]
    keys += [(value + timedelta(milliseconds=1)).isoformat(), value.date().isoformat()]
    if value.tzinfo:
        east = timezone(timedelta(hours=5, minutes=30))
        keys += [value.astimezone(east).isoformat(), value.replace(tzinfo=east).isoformat()]
        keys += [keys[0].replace("+00:00", "Z"), keys[0].replace("+00:00", "-07")]
    return keys


def decimal(digits: int, scale: int) -> Case:
    def value(rng: random.Random) -> Decimal:
        whole = Decimal(rng.randrange(-(10 ** min(digits - scale - 2, 15)), 10**4))
        return whole + rng.choice([0, Decimal(rng.randrange(10**scale)).scaleb(-scale)])

    return Case(pa.decimal128(digits, scale), value, number_keys, f"decimal({digits}, {scale})")


def a_uuid(rng: random.Random) -> bytes:
    return rng.randbytes(16)


def uuid_keys(value: bytes) -> list[str]:
    text = str(uuid.UUID(bytes=value))
    return [text, text.upper(), text.replace("-", ""), str(uuid.UUID(bytes=value[::-1]))]


def a_float(rng: random.Random) -> float:
    return rng.choice(
        [float(rng.randrange(10**9)), rng.randrange(-999, 999) / 10, rng.random() * 1e-9]
    )


CASES = {
    "int32": Case(pa.int32(), lambda rng: rng.randrange(-99, 10**6), number_keys, "int"),
    "int64": Case(pa.int64(), lambda rng: rng.randrange(-(2**58), 2**58), number_keys, "bigint"),
    "decimal(9, 2)": decimal(9, 2),
    "decimal(18, 0)": decimal(18, 0),
    "decimal(22, 2)": decimal(22, 2),
    "decimal(38, 10)": decimal(38, 10),
    "double": Case(pa.float64(), a_float, number_keys, "double"),
    "float": Case(pa.float32(), a_float, number_keys, "float"),
    "boolean": Case(
        pa.bool_(), lambda rng: rng.random() < 0.5, lambda b: [str(b), str(int(b))], "boolean"
    ),
    "date": Case(
        pa.date32(),
        lambda rng: date.fromordinal(rng.randrange(700_000, 750_000)),
        lambda day: [str(day), f"{day}T00:00:00", str(day + timedelta(days=1))],
        "date",
    ),
    "time": Case(
        pa.time64("us"),
        lambda rng: moment(rng, 1).time(),
        lambda at: [str(at), at.isoformat("microseconds"), at.isoformat("minutes")],
        "time",
    ),
    "timestamp(ms)": Case(pa.timestamp("ms"), lambda r: moment(r, 1000), moment_keys, "timestamp"),
    "timestamp(ns)": Case(pa.timestamp("ns"), lambda r: moment(r, 1), moment_keys, "timestamp"),
    "instant": Case(
        pa.timestamp("us", "UTC"), lambda rng: moment(rng, 1, UTC), moment_keys, "timestamptz"
    ),
    "uuid": Case(pa.uuid(), a_uuid, uuid_keys, "uuid"),
    "binary(16)": Case(pa.binary(16), a_uuid, uuid_keys, "uuid"),
    "string": Case(
        pa.string(),
        lambda rng: rng.choice(["{}", "0{}", "{}.0", "{}.10", "a{}"]).format(rng.randrange(20)),
        lambda text: [text, text.lstrip("0") or "0", f"{text}.0", text.replace("a", "b")],
        "varchar",
    ),
}


def with_duckdb(table: pa.Table, path: Path) -> None:
    duckdb.from_arrow(table).write_parquet(str(path))


WRITERS: dict[str, Callable[[pa.Table, Path], None]] = {
    "pyarrow": pq.write_table,
    "pyarrow, plain": lambda table, path: pq.write_table(table, path, use_dictionary=False),
    "polars": lambda table, path: pl.DataFrame(table).write_parquet(path),
    "pandas": lambda table, path: table.to_pandas(types_mapper=pd.ArrowDtype).to_parquet(path),
    "duckdb": with_duckdb,
}


def rows_found(keys: list[str], **options: Any) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {key: set() for key in keys}
    for match in fuzzyset.find("lake", keys, **options):
        for key in match["keys"]:
            found[key].add(int(match["record"]["n"]))
    return found


def check(expected: dict[str, set[int]], **options: Any) -> None:
    """Searches for one key at a time and for all at once, without an index and then with one."""
    for _ in ["without an index", "with one"]:
        assert rows_found(list(expected), **options) == expected
        for key, rows in expected.items():
            assert rows_found([key], **options) == {key: rows}
        fuzzyset.index("lake", fpp=1e-7, **options)
    for key, rows in expected.items():
        assert len(fuzzyset.candidates("lake", [key], **options)) == len({n // ROWS for n in rows})


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("name", CASES)
def test_typed_values(name: str, writer: str) -> None:
    case, rng = CASES[name], random.Random(f"{name} {writer}")
    values = [None if rng.random() < 0.1 else case.value(rng) for _ in range(FILES * ROWS)]
    table = pa.table({"n": range(len(values)), "id": pa.array(values, case.type)})
    Path("lake").mkdir()
    for file in range(FILES):
        WRITERS[writer](table.slice(file * ROWS, ROWS), Path(f"lake/{file}.parquet"))

    db = duckdb.connect()
    db.execute("set timezone = 'UTC'")
    db.execute(f"create table t as select n, id::{case.sql} as id from 'lake/*.parquet'")
    some = rng.sample([value for value in values if value is not None], 7)
    keys = {key for value in some for key in case.keys(value)}
    query = "select n from t where id = '{}'"
    expected = {key: {n for (n,) in db.execute(query.format(key)).fetchall()} for key in keys}
    assert sum(map(bool, expected.values())) >= 2
    check(expected, field="id")


def partitioned(writer: str, table: pa.Table) -> None:
    if writer == "pyarrow":
        pq.write_to_dataset(table, "lake", partition_cols=["id"])
    elif writer == "polars":
        pl.DataFrame(table).write_parquet("lake", partition_by="id")
    elif writer == "pandas":
        table.to_pandas().to_parquet("lake", partition_cols=["id"])
    else:
        form = writer.removeprefix("duckdb ")
        duckdb.execute(
            f"copy (from query_table('table')) to 'lake' (format {form}, partition_by id)"
        )


@pytest.mark.parametrize("writer", ["pyarrow", "polars", "pandas", "duckdb parquet", "duckdb csv"])
@pytest.mark.parametrize(
    "values",
    [
        [7, 70, -7, 0, 1042, 17],
        ["a/b", "a b", "x=y", "100%", "é", "007"],
        [date(2026, 1, day) for day in range(1, 7)],
        [datetime(2026, 1, 31, hour, 30) for hour in range(6)],
    ],
)
def test_partitions(values: list[Any], writer: str) -> None:
    ids = [value for value in values for _ in range(ROWS)]
    table = pa.table({"n": range(len(ids)), "tag": ["t"] * len(ids), "id": ids})
    duckdb.register("table", table)
    partitioned(writer, table)
    keys = {str(value) for value in values} | {"7"}
    query = "select n from query_table('table') where id::varchar = ?"
    check(
        {key: {n for (n,) in duckdb.execute(query, [key]).fetchall()} for key in keys}, field="id"
    )


@pytest.mark.parametrize("form", ["parquet", "csv", "jsonl"])
def test_integers_that_pandas_turns_into_floats(form: str) -> None:
    Path("lake").mkdir()
    frame = pd.DataFrame({"Order Id": [42, None, 420], "n": [1, 2, 3]})
    if form == "jsonl":
        frame.to_json("lake/f.jsonl", orient="records", lines=True)
    else:
        getattr(frame, f"to_{form}")(f"lake/f.{form}", index=False)
    check({"42": {1}, "42.0": {1}, "4": set()}, field="order_id")
    check({"42": {1}}, any_field=True)


def test_types_that_only_the_arrow_schema_names(command: Command) -> None:
    Path("lake").mkdir()
    wide = [42, -42, 2**100]
    pl.DataFrame({"n": [0, 1, 2], "id": pl.Series(wide, dtype=pl.Int128)}).write_parquet("lake/a")
    flags = pa.array([1, 0], pa.int8()).cast(pa.bool8())
    pq.write_table(pa.table({"n": [ROWS, ROWS + 1], "id": flags}), "lake/b")
    expected = {"42": {0}, "-42.0": {1}, str(2**100): {2}, "43": set()}
    check({**expected, "true": {ROWS}, "0": {ROWS + 1}}, field="id")
    assert command("find", "lake", "42", "--field", "id") == 'a:{"n":0,"id":42}\n'


def test_python_values_are_keys() -> None:
    Path("lake").mkdir()
    row = {"a": 0.1, "b": datetime(2026, 1, 31, 1, 2, 3, tzinfo=UTC), "c": time(1, 2), "d": 42}
    pq.write_table(pa.Table.from_pylist([row]), "lake/f.parquet")
    for field, value in [*row.items(), ("d", Decimal("42.00")), ("d", 42.0)]:
        assert len(list(fuzzyset.find("lake", [value], field=field))) == 1
