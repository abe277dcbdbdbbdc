"""Delta and Iceberg tables, held to their own readers. Under `.ci/s3`, they are in a bucket too."""

import json
import os
import struct
import uuid
import zlib
from collections.abc import Callable
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table import DataScan
from pyiceberg.types import LongType

import fuzzyset
from support import Command

CITIES = ["Oslo", "São Paulo/50%", None]
IDS = list(range(40))

Row = dict[str, Any]
Place = tuple[str, dict[str, str]]


@pytest.fixture(params=["disk", "on_s3"])
def place(request: pytest.FixtureRequest) -> Place:
    """A new folder, and the options that reach it. The environment has wrong credentials."""
    if request.param == "disk":
        return str(Path("a lake").resolve()), {}
    if "FUZZYSET_S3_ENDPOINT" not in os.environ:
        pytest.skip("needs .ci/s3")
    return f"s3://{os.environ['FUZZYSET_S3_BUCKET']}/{uuid.uuid4()}", {
        "aws_endpoint": os.environ["FUZZYSET_S3_ENDPOINT"],
        "aws_access_key_id": os.environ["FUZZYSET_S3_KEY"],
        "aws_secret_access_key": os.environ["FUZZYSET_S3_SECRET"],
        "aws_region": "us-east-1",
        "aws_allow_http": "true",
    }


def rows(ids: range) -> Any:
    return pa.table(
        {
            "id": ids,
            "user": [f"user-{n}" for n in ids],
            "city": [CITIES[n % 3] for n in ids],
            "shard": [n % 2 for n in ids],
            "parcel": [{"code": f"P{n}", "items": [{"sku": f"S{n}"}]} for n in ids],
        }
    )


def found(table: Any, keys: list[Any], field: str, **options: Any) -> list[Row]:
    records = [each["record"] for each in fuzzyset.find(table, keys, field=field, **options)]
    return sorted(records, key=lambda row: json.dumps(row, sort_keys=True))


def assert_same(
    table: Any,
    truth: list[Row],
    field: str,
    keys: list[Any],
    value: Callable[[Row], Any] | None = None,
) -> None:
    """Compares a search with the table's own reader, before and after indexing."""
    wanted = [row for row in truth if (value(row) if value else row[field]) in keys]
    wanted.sort(key=lambda row: json.dumps(row, sort_keys=True))
    assert wanted
    assert found(table, keys, field) == wanted
    fuzzyset.index(table, field=field)
    assert found(table, keys, field) == wanted
    assert fuzzyset.index(table, field=field).written == 0
    assert fuzzyset.candidates(table, ["absent"], field=field) == []


def delta_rows(table: DeltaTable) -> list[Row]:
    return list(table.to_pyarrow_table(engine="datafusion").to_pylist())


def changed_delta(place: Place, mapping: str = "none") -> DeltaTable:
    root, options = place
    for start in (0, 10, 20):
        write_deltalake(
            root,
            rows(range(start, start + 10)),
            mode="append",
            partition_by=["city", "shard"],
            configuration=None if start else {"delta.columnMapping.mode": mapping},
            storage_options=options,
        )
    table = DeltaTable(root, storage_options=options)
    table.delete("id < 7")
    table.update(new_values={"user": "changed"}, predicate="id = 12")
    if mapping == "none":
        table.optimize.compact()
    return table


def commit(table: DeltaTable, *actions: Row) -> DeltaTable:
    """Adds to a local table's log what `deltalake` reads but does not write."""
    root = Path(table.file_uris()[0]).parent
    while not (root / "_delta_log").exists():
        root = root.parent
    entry = root / "_delta_log" / f"{table.version() + 1:020}.json"
    entry.write_text("".join(json.dumps(action) + "\n" for action in actions))
    return DeltaTable(root)


def logged(root: str, action: str) -> Row:
    lines = Path(root, "_delta_log", f"{0:020}.json").read_text().splitlines()
    return next(entry[action] for entry in map(json.loads, lines) if action in entry)


def test_a_delta_table_gives_its_live_rows(place: Place) -> None:
    table = changed_delta(place)
    truth = delta_rows(table)
    assert len(truth) == 23
    assert_same(table, truth, "id", IDS)
    assert_same(table, truth, "user", ["user-12", "changed", "user-3"])
    assert_same(table, truth, "city", CITIES[1:2])
    assert_same(table, truth, "shard", [1])
    (only,) = fuzzyset.candidates(table, [13], field="id")
    assert 13 in pl.read_parquet(only, storage_options=place[1] or None)["id"]


def test_a_tables_folder_needs_a_list_or_all_files(place: Place) -> None:
    (root, options), table = place, changed_delta(place)
    for call in (fuzzyset.find, fuzzyset.candidates):
        with pytest.raises(ValueError, match=r"is a Delta table.*files=.*all_files=True"):
            call(root, IDS, field="id", storage_options=options)
    fuzzyset.index(root, field="id", all_files=True, storage_options=options)
    every = found(root, IDS, "id", all_files=True, storage_options=options)
    assert {row["id"] for row in every} == set(range(30))
    live = found(root, IDS, "id", files=iter(table.file_uris()), storage_options=options)
    assert sorted(row["id"] for row in live) == list(range(7, 30))
    # The table changes nothing about this field, so the folder's index serves it.
    assert fuzzyset.candidates(table, [3], field="id") == []
    with pytest.raises(ValueError, match="lists its own files"):
        fuzzyset.find(table, [3], field="id", all_files=True)


def test_the_command_takes_a_tables_list(command: Command) -> None:
    table = changed_delta(("lake", {}))
    Path("live").write_text("\n".join(table.file_uris()))
    lines = command("find", "lake", *IDS, "--field", "id", "--files-from", "live", "--json")
    ids = sorted(json.loads(line)["record"]["id"] for line in lines.splitlines())
    assert ids == sorted(row["id"] for row in delta_rows(table))


@pytest.mark.parametrize("mapping", ["name", "id"])
def test_a_delta_tables_renamed_and_dropped_columns(mapping: str) -> None:
    table = changed_delta(("lake", {}), mapping)
    assert_same(table, delta_rows(table), "user", ["user-9"])
    metadata = logged("lake", "metaData")
    schema = json.loads(metadata["schemaString"])
    number, user, _, _, parcel = schema["fields"]
    number["name"], user["name"] = "user", "id"
    parcel["type"]["fields"][0]["name"] = "label"
    del parcel["type"]["fields"][1]
    table = commit(table, {"metaData": metadata | {"schemaString": json.dumps(schema)}})
    truth = delta_rows(table)
    assert_same(table, truth, "user", [9, "user-10"])
    assert_same(table, truth, "parcel.label", ["P9"], lambda row: row["parcel"]["label"])
    assert_same(table, truth, "city", ["Oslo"])
    assert list(fuzzyset.find(table, ["S9"], any_field=True)) == []


def test_partition_values_keep_their_types() -> None:
    values = {
        "price": Decimal("1.50"),
        "day": date(2026, 1, 31),
        "at": datetime(2026, 1, 31, 8, tzinfo=timezone.utc),
        "paid": True,
    }
    write_deltalake("lake", pa.Table.from_pylist([values | {"id": 1}]), partition_by=list(values))
    printed = {
        "id": 1,
        "price": 1.5,
        "day": "2026-01-31",
        "at": "2026-01-31T08:00:00Z",
        "paid": True,
    }
    table = DeltaTable("lake")
    for field, key in [*values.items(), ("price", "1.5"), ("at", "2026-01-31 09:00:00+01:00")]:
        assert found(table, [key], field) == [printed]
        fuzzyset.index(table, field=field)
        assert found(table, [key], field) == [printed]


def test_a_deletion_vector_is_applied() -> None:
    write_deltalake(
        "a lake", rows(range(10)), configuration={"delta.enableDeletionVectors": "true"}
    )
    # Delta's magic number, and then one Roaring bitmap with one array of the positions 0 and 4.
    bitmap = struct.pack("<IQI IIHHI HH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 0, 4)
    file = Path(f"a lake/deletion_vector_{uuid.uuid4()}.bin").resolve()
    file.write_bytes(
        struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    vector = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1}
    add = logged("a lake", "add")
    table = commit(
        DeltaTable("a lake"),
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector | {"sizeInBytes": len(bitmap), "cardinality": 2}}},
    )
    truth = delta_rows(table)
    assert [row["id"] for row in truth] == [1, 2, 3, 5, 6, 7, 8, 9]
    assert_same(table, truth, "id", IDS)
    with pytest.raises(fuzzyset.UnsupportedError, match=r"\.parquet: a deletion vector"):
        fuzzyset.candidates(table, [4], field="id")
    assert len(found("a lake", IDS, "id", all_files=True, strict=True)) == 10


def iceberg(place: Place, schema: Any) -> Any:
    root, options = place
    properties = {f"s3.{name[4:].replace('_', '-')}": value for name, value in options.items()}
    warehouse = root if options else f"file://{root}"
    catalog = SqlCatalog("test", uri="sqlite:///catalog.db", warehouse=warehouse, **properties)
    catalog.create_namespace("shop")
    return catalog.create_table("shop.orders", schema)


def test_an_iceberg_table_gives_its_live_rows_under_its_present_names(place: Place) -> None:
    table = iceberg(place, rows(range(1)).schema)
    with table.update_spec() as spec:
        spec.add_identity("city")
    for start in (0, 10, 20):
        table.append(rows(range(start, start + 10)))
    table.delete("id < 7")
    table.overwrite(rows(range(12, 13)).set_column(1, "user", [["changed"]]), "id == 12")
    assert_same(table, table.scan().to_arrow().to_pylist(), "id", IDS)
    # This is how pyiceberg compacts a table.
    table.overwrite(table.scan().to_arrow())
    assert_same(table, table.scan().to_arrow().to_pylist(), "user", ["user-9", "changed"])

    with table.update_schema() as schema:
        schema.rename_column("user", "buyer")
        schema.rename_column(("parcel", "items", "element", "sku"), "article")
        schema.delete_column("shard")
    with table.update_schema() as schema:
        schema.add_column("shard", LongType())
        schema.rename_column("id", "user")
    new = {"user": 50, "buyer": "user-9", "city": "Lima", "parcel": None, "shard": 1}
    table.append(pa.Table.from_pylist([new], table.schema().as_arrow()))
    truth = table.scan().to_arrow().to_pylist()
    assert_same(table, truth, "buyer", ["user-9"])
    assert_same(table, truth, "user", [8, "user-9"])
    assert_same(table, truth, "shard", [1])
    assert_same(table, truth, "city", CITIES[1:2])
    assert [row["user"] for row in found(table, ["S9"], "parcel.items.article")] == [9]

    with pytest.raises(ValueError, match="is an Iceberg table"):
        fuzzyset.find(
            table.location().removeprefix("file://"), [1], field="id", storage_options=place[1]
        )


def test_an_iceberg_table_of_added_files() -> None:
    plain = rows(range(5)).select(["id", "user"])
    table = iceberg((str(Path("lake").resolve()), {}), plain.schema)
    pq.write_table(plain, "outside.parquet")
    table.add_files([Path("outside.parquet").resolve().as_uri()])
    with table.update_schema() as schema:
        schema.rename_column("user", "buyer")
    assert_same(table, table.scan().to_arrow().to_pylist(), "buyer", ["user-3"])


def test_icebergs_delete_files_are_refused_by_name(monkeypatch: pytest.MonkeyPatch) -> None:
    table = iceberg((str(Path("lake").resolve()), {}), rows(range(1)).schema)
    table.append(rows(range(5)))
    table.append(rows(range(5, 10)))
    # pyiceberg reads delete files but does not write them.
    tasks = list(table.scan().plan_files())
    (first,) = (task for task in tasks if 0 in pq.read_table(task.file.file_path)["id"].to_pylist())
    first.delete_files = {
        DataFile.from_args(
            content=DataFileContent.POSITION_DELETES,
            file_path="deletes.parquet",
            file_format=FileFormat.PARQUET,
        )
    }
    monkeypatch.setattr(DataScan, "plan_files", lambda _: tasks)
    assert len(found(table, [7], "id")) == 1
    with pytest.raises(fuzzyset.UnsupportedError, match=r"not applied \(deletes\.parquet\)"):
        found(table, [3], "id")


def test_candidates_are_urls_that_polars_reads(place: Place) -> None:
    root, options = place
    for number, name in enumerate(["plain", "a b", "é+&", "x=1/y"]):
        target = f"{root}/{name}.parquet"
        pl.DataFrame({"id": [number]}).write_parquet(
            target, storage_options=options or None, mkdir=True
        )
    fuzzyset.index(root, field="id", storage_options=options, index_dir=f"{root}-index")
    for number in range(4):
        paths = fuzzyset.candidates(
            root, [number], field="id", storage_options=options, index_dir=f"{root}-index"
        )
        assert pl.read_parquet(paths, storage_options=options or None)["id"].to_list() == [number]


def test_wrong_places_are_refused() -> None:
    with pytest.raises(TypeError, match="not int"):
        fuzzyset.find(7, [1])
    with pytest.raises(TypeError, match="not one"):
        fuzzyset.find(".", [1], files="a.csv")
    with pytest.raises(ValueError, match="one slash"):
        fuzzyset.find(Path("s3://lake/events"), [1])


def test_a_delta_partition_of_floats_or_bytes_is_found_by_its_value() -> None:
    data = pa.table({"id": [1], "size": pa.array([0.1], pa.float32()), "tag": [b"abc"]})
    write_deltalake("typed", data, partition_by=["size", "tag"])
    for field, key in [("size", "0.1"), ("tag", "abc")]:
        found = fuzzyset.find(DeltaTable("typed"), [key], field=field)
        assert [each["record"] for each in found] == [{"id": 1, "size": 0.1, "tag": "abc"}]
