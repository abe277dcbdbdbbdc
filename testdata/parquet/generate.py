"""Writes the Parquet fixtures with pyarrow, DuckDB and Polars, and their answers beside them.

    pip install pyarrow duckdb polars && python testdata/parquet/generate.py

Each NAME.json lists files that hold the same table, the rows that pyarrow reads from each, and for
each field the keys that DuckDB gives each row.
"""
# mypy: disable-error-code="import-untyped"

import base64
import json
import math
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.parquet import encryption

HERE = Path(__file__).parent
Options = dict[str, Any]


def write(name: str, table: pa.Table, **options: Any) -> str:
    pq.write_table(table, HERE / f"{name}.parquet", store_schema=False, **options)
    return f"{name}.parquet"


def copy(name: str, query: str, options: str = "") -> str:
    duckdb.execute(f"COPY ({query}) TO '{HERE / name}.parquet' (FORMAT parquet {options})")
    return f"{name}.parquet"


def rewrite(name: str, source: str, options: str = "", columns: str = "*") -> str:
    return copy(name, f"SELECT {columns} FROM '{HERE / source}'", options)


def plain(value: Any) -> Any:
    """One of pyarrow's values as JSON has it."""
    match value:
        case dict():
            return {str(key): plain(member) for key, member in value.items()}
        case list():
            return [plain(element) for element in value]
        case datetime() | time() | date():
            return value.isoformat().replace("+00:00", "Z")
        case Decimal():
            return float(value) if value.as_tuple().exponent else int(value)
        case UUID():
            return str(value)
        case bytes():
            return value.decode() if value.isalpha() or not value else f"0x{value.hex()}"
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case _:
            return value


def flatten(value: Any) -> list[str]:
    if isinstance(value, list):
        return [key for element in value for key in flatten(element)]
    return [value] if value else []


def answer(name: str, files: list[str], fields: dict[str, str]) -> None:
    """`fields` has the SQL for each field's keys: text, or lists of it."""

    def read(file: str) -> Options:
        rows = pq.read_table(HERE / file).to_pylist(maps_as_pydicts="strict")
        return {"files": files, "rows": plain(rows)}

    def keys(sql: str) -> list[list[str]]:
        rows = duckdb.execute(f"SELECT {sql} FROM '{HERE / files[0]}'").fetchall()
        return [flatten(value) for (value,) in rows]

    answers = read(files[0])
    # DuckDB gives this file's 32-bit column differences of 33 bits, which pyarrow refuses.
    for file in set(files) - {"events-duckdb-v2.parquet"}:
        assert read(file) == answers, file
    answers["keys"] = {field: keys(sql) for field, sql in fields.items()}
    text = json.dumps(answers, ensure_ascii=False, separators=(",", ":"))
    (HERE / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def scalars(*names: str) -> dict[str, str]:
    return {name: f"{name}::VARCHAR" for name in names}


def types() -> None:
    def decimals(precision: int, scale: int) -> pa.Array:
        most = "9" * (precision - scale) + "." + "9" * scale
        texts = [most, f"-{most}", "12.30" if scale else "12", "-0.05" if scale else "0"]
        return pa.array([*map(Decimal, texts), None], pa.decimal128(precision, scale))

    columns = {"text": pa.array(["ann", ' é"\\\n😀 ', "", "0042", None])}
    for bits in (8, 16, 32, 64):
        edge = 2 ** (bits - 1)
        columns[f"i{bits}"] = pa.array([-edge, edge - 1, -42, 0, None], f"int{bits}")
        columns[f"u{bits}"] = pa.array([2 * edge - 1, edge, 42, 0, None], f"uint{bits}")
    days = [date(2026, 1, 31), date(1969, 12, 31), date(1, 1, 1), date(2400, 2, 29), None]
    uuids = [UUID(int=n * 0x0F1E2D3C4B5A69788796A5B4C3D2E1F1).bytes for n in range(4)]
    columns |= {
        "flag": pa.array([True, False, False, True, None]),
        "d9": decimals(9, 2),
        "d18": decimals(18, 0),
        "d38": decimals(38, 10),
        "day": pa.array(days),
        "uuid": pa.array([*uuids, None], pa.uuid()),
    }
    fields = scalars(*columns)
    moments = [datetime(2026, 1, 31, 1, 2, 3, 456789), datetime(1969, 12, 31, 23, 59, 59)]
    in_utc = [moment.replace(tzinfo=UTC) for moment in moments]
    columns |= {
        "blob": pa.array([b"\x00\xff", b"raw", b"", b"\xca\xfe", None]),
        "single": pa.array([1.5, -0.25, math.inf, -math.inf, None], pa.float32()),
        "double": pa.array([0.1, 1e300, math.nan, 3.0, None]),
        "clock": pa.array([moment.time() for moment in moments] + [None] * 3),
        "local": pa.array(moments + [None] * 3),
        "utc": pa.array(in_utc + [None] * 3),
    }
    table = pa.table(columns)
    first = write("types", table)
    files = [
        first,
        write("types-plain", table, use_dictionary=False, store_decimal_as_integer=True),
        rewrite("types-duckdb", first),
    ]
    answer("types", files, fields)

    wide = pa.array([Decimal("-" + "9" * 70 + ".25")], pa.decimal256(76, 2))
    half = pa.array([1.5], pa.float32()).cast(pa.float16())
    rare = {"id": ["r"], "wide": wide, "half": half, "spark": moments[:1], "void": pa.nulls(1)}
    write("rare", pa.table(rare), use_deprecated_int96_timestamps=True)
    copy("variant", "SELECT 'v' AS id, INTERVAL '1 month 2 days 3 s' AS span, 7::VARIANT AS doc")


def nested() -> None:
    text, number = pa.string(), pa.int64()
    item = pa.struct([("sku", text), ("lots", pa.list_(number))])
    schema = pa.schema(
        [
            pa.field("id", number, nullable=False),
            ("user", pa.struct([("Name", text), ("home", pa.struct([("city", text)]))])),
            ("a.b", text),
            ("tags", pa.list_(text)),
            ("grid", pa.list_(pa.list_(number))),
            ("items", pa.list_(item)),
            ("labels", pa.map_(text, text)),
            ("stock", pa.map_(number, item)),
            ("deep", pa.list_(pa.map_(text, pa.map_(text, pa.list_(text))))),
        ]
    )
    rng = random.Random(14)

    def value(of: pa.DataType) -> Any:
        if rng.random() < 0.15:
            return None
        if pa.types.is_struct(of):
            return {member.name: value(member.type) for member in of}
        if pa.types.is_map(of):
            keys = ["env", "k8s.io", "x"] if of.key_type == text else [7, -1, 30]
            return [(key, value(of.item_type)) for key in rng.sample(keys, rng.randrange(4))]
        if pa.types.is_list(of):
            return [value(of.value_type) for _ in range(rng.randrange(4))]
        return f"v{rng.randrange(40)}" if of == text else rng.randrange(40)

    rows = [{field.name: value(field.type) for field in schema} | {"id": n} for n in range(60)]
    table = pa.Table.from_pylist(rows, schema)
    small: Options = {"row_group_size": 35, "max_rows_per_page": 12, "write_statistics": False}
    first = write("nested", table, data_page_version="2.0", compression="none", **small)
    files = [
        first,
        write("nested-v1", table, data_page_version="1.0", use_dictionary=False, **small),
        rewrite("nested-duckdb", first),
    ]
    fields = {
        "id": "id::VARCHAR",
        "USER.name": '"user".Name',
        "user.home.city": '"user".home.city',
        "a.b": '"a.b"',
        "tags": "tags",
        "grid": "grid::VARCHAR[][]",
        "items.sku": "[item.sku FOR item IN items]",
        "items.lots": "[item.lots::VARCHAR[] FOR item IN items]",
        "labels.env": "labels['env']",
        "labels.k8s.io": "labels['k8s.io']",
        "stock.-1.lots": "stock[-1].lots::VARCHAR[]",
        "deep.k8s.io.x": "[labels['k8s.io']['x'] FOR labels IN deep]",
    }
    answer("nested", files, fields)


def events() -> None:
    """One table in every codec and encoding."""
    rng = random.Random(5)
    rows = range(300)
    table = pa.table(
        {
            "id": [f"user-{n * 7919 % 1000:03}" for n in rows],
            "n": [None if n % 11 == 0 else rng.randrange(-(2**63), 2**63) >> n % 64 for n in rows],
            "m": pa.array([rng.randrange(-(2**31), 2**31) >> n // 10 for n in rows], pa.int32()),
            "kind": [None if 40 <= n < 130 else rng.choice(["get", "put", "purge"]) for n in rows],
            "flag": [None if n % 7 == 0 else n % 90 < 50 or n % 3 == 0 for n in rows],
            "price": pa.array([Decimal(n - 99) / 4 for n in rows], pa.decimal128(7, 2)),
            "score": [n / 8 for n in rows],
        }
    )
    split = dict.fromkeys(["n", "m", "price", "score"], "BYTE_STREAM_SPLIT")
    delta = dict.fromkeys(["n", "m"], "DELTA_BINARY_PACKED") | {"flag": "RLE"}
    prefixed = dict.fromkeys(["id", "kind", "price"], "DELTA_BYTE_ARRAY")
    sized = dict.fromkeys(["id", "kind"], "DELTA_LENGTH_BYTE_ARRAY")
    bare: Options = {"use_dictionary": False, "compression": "none"}
    old: Options = {"data_page_version": "1.0"}
    variants: dict[str, Options] = {
        "snappy": {"compression": "snappy"} | old,
        "gzip": {"compression": "gzip"},
        "brotli": {"compression": "brotli"} | old,
        "zstd": {"compression": "zstd", "data_page_version": "2.0"},
        "lz4": {"compression": "lz4", "version": "1.0"} | old,
        "plain": bare | old,
        "fallback": {"dictionary_pagesize_limit": 100, "write_batch_size": 20},
        "delta": bare | {"column_encoding": delta | prefixed},
        "split": bare | old | {"column_encoding": split | sized},
        "checksums": bare | {"write_page_checksum": True, "write_page_index": True},
    }
    small: Options = {"row_group_size": 200, "max_rows_per_page": 70, "write_statistics": False}
    files = [
        write(f"events-{name}", table, **small | options) for name, options in variants.items()
    ]
    files.append(rewrite("events-duckdb", files[0]))
    files.append(rewrite("events-duckdb-v2", files[0], ", PARQUET_VERSION v2, COMPRESSION zstd"))
    answer("events", files, scalars("id", "n", "m", "kind", "flag", "price"))

    write("empty", table.slice(0, 0))
    copy("empty-duckdb", f"SELECT * FROM '{HERE / files[0]}' LIMIT 0")
    ids = table.select(["id"])
    write("moved", ids.add_column(0, "other", table["m"]), **small | variants["snappy"])
    write("twice", pa.table([["a"], ["b"], ["c"]], names=["id", "id", "ID"]))


class Unsealed(encryption.KmsClient):  # type: ignore[misc]
    """Keeps each key in the open: the files only have to be encrypted, not secret."""

    def wrap_key(self, key: bytes, _master: str) -> bytes:
        return base64.b64encode(key)


def encrypted() -> None:
    factory = encryption.CryptoFactory(lambda _: Unsealed())
    for name, plaintext_footer in [("encrypted", False), ("encrypted-column", True)]:
        settings = encryption.EncryptionConfiguration(
            "footer",
            column_keys={"column": ["id"]},
            plaintext_footer=plaintext_footer,
            double_wrapping=False,
        )
        properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
        write(name, pa.table({"id": ["a"]}), encryption_properties=properties)


def arrow_types() -> None:
    """Types that only `ARROW:schema` names, beside columns that are stored as they are."""
    wide = pl.Struct({"n": pl.Int8, "id": pl.Int128})
    columns = [
        pl.Series("name", ["a", "b"], pl.Categorical),
        pl.Series("id", [42, -(2**100)], pl.Int128),
        pl.Series("unsigned", [43, 2**128 - 1], pl.UInt128),
        pl.Series("list", [[44, -1], []], pl.List(pl.Int128)),
        pl.Series("struct", [{"n": 1, "id": 45}, None], wide),
    ]
    pl.DataFrame(columns).write_parquet(HERE / "arrow-polars.parquet")

    small = pa.array([2, 0], pa.int8())
    flags = pa.ExtensionArray.from_storage(pa.bool8(), small)
    table = {
        "small": small,
        "flag": flags,
        "name": ["a", "b"],
        "list": pa.ListArray.from_arrays([0, 2, 2], flags),
        "map": pa.MapArray.from_arrays([0, 1, 2], small, flags),
    }
    pq.write_table(pa.table(table), HERE / "arrow-bool8.parquet")


def sample() -> None:
    """The Parquet file of the sample lake."""
    refunds = {
        "order_id": ["A-1002", "A-1004", "A-1007"],
        "date": [date(2025, 1, 9), date(2025, 1, 12), date(2025, 1, 20)],
        "amount": [Decimal("12.30"), Decimal("4.00"), Decimal("118.95")],
        "reasons": [["damaged"], ["late", "wrong item"], []],
    }
    write("../sample/lake/refunds", pa.table(refunds))


if __name__ == "__main__":
    types()
    nested()
    events()
    encrypted()
    arrow_types()
    sample()
