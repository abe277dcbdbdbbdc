"""Asks a Delta or Iceberg table for its live files. Neither library is imported here."""

from __future__ import annotations

import json
import math
import os
import re
from array import array
from dataclasses import dataclass, field
from datetime import date, datetime, time, timezone
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from fuzzyset._native import UnsupportedError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping

    from fuzzyset._types import Column, Constant

# The properties of a pyiceberg table that say how to reach its files, and our names for them.
_ICEBERG_OPTIONS = {
    f"{prefix}.{name}": f"aws_{name.replace('-', '_')}"
    for prefix in ("client", "s3")
    for name in ("region", "endpoint", "access-key-id", "secret-access-key", "session-token")
} | {
    "s3.anonymous": "aws_skip_signature",
    "adls.account-name": "azure_storage_account_name",
    "adls.account-key": "azure_storage_account_key",
    "adls.sas-token": "azure_storage_sas_token",
    "adls.tenant-id": "azure_storage_tenant_id",
    "adls.client-id": "azure_storage_client_id",
    "adls.client-secret": "azure_storage_client_secret",
}


@dataclass
class Snapshot:
    """One state of a table."""

    root: str
    columns: list[Column]
    files: list[tuple[str, list[Constant]]]
    storage_options: dict[str, str] = field(repr=False)
    # For each file that has deleted rows, by `_identity`: what returns their positions, from 0.
    deletes: dict[str, Callable[[], set[int]]]

    def live(self, found: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Leaves the deleted rows out of what a search has found."""
        path, deleted = None, set[int]()
        for each in found:
            if self.deletes and each["path"] != path:
                path = each["path"]
                deleted = self.deletes.get(_identity(self.root, path), set)()
            if not deleted or each["row"] - 1 not in deleted:
                yield each

    def require_whole(self, paths: list[str]) -> None:
        """Fails if a reader of these files would meet rows that the table has deleted."""
        for path in paths if self.deletes else []:
            if _identity(self.root, path) in self.deletes:
                raise UnsupportedError(
                    f"{path}: a deletion vector or a delete file has deleted some of its rows, "
                    "which a reader of the file would still see; use find, or compact the table"
                )


def snapshot_of(table: Any) -> Snapshot:
    """The present state of a `deltalake.DeltaTable` or of a pyiceberg `Table`."""
    if hasattr(table, "get_add_actions"):
        return _of_delta(table)
    if hasattr(table, "specs") and hasattr(table, "scan"):
        return _of_iceberg(table)
    kind = type(table).__name__
    raise TypeError(f"expected a path, a URL, a DeltaTable or a pyiceberg Table, not {kind}")


def _local(url: str) -> str:
    return url.removeprefix("file://") if url.startswith("file://") else url.removeprefix("file:")


def _identity(root: str, path: str) -> str:
    """The same text for any two names of one file."""
    whole = path if "://" in path else os.path.join(root, path)
    return whole.partition("://")[2] or os.path.realpath(whole)


def _constants(values: Mapping[str, object]) -> list[Constant]:
    return [_constant(name, value) for name, value in values.items() if value is not None]


def _constant(name: str, value: object) -> Constant:
    """A value as a row of Parquet would print it."""
    if isinstance(value, bool):
        return name, "boolean", json.dumps(value)
    if isinstance(value, float):
        return name, "number" if math.isfinite(value) else "text", json.dumps(value)
    if isinstance(value, (int, Decimal)):
        return name, "number", str(value)
    if isinstance(value, datetime) and value.tzinfo:
        return name, "text", value.astimezone(timezone.utc).isoformat().replace("+00:00", "Z")
    if isinstance(value, (date, time)):
        return name, "text", value.isoformat()
    if isinstance(value, bytes):
        is_text = value.isascii() and value.decode().isprintable()
        return name, "text", value.decode() if is_text else f"0x{value.hex()}"
    return name, "text", str(value)


def _delta_partition(value: Any, kind: object) -> object:
    """A partition's value as it was written. deltalake widens a float, and leaves bytes escaped."""
    if kind == "float" and value is not None and math.isfinite(value):
        roundings = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        same = (each for each in roundings if array("f", [each]) == array("f", [value]))
        return next(same)
    if kind == "binary" and value is not None:
        text = value if isinstance(value, bytes) else value.encode("latin-1")
        return re.sub(rb"\\u00([0-9a-fA-F]{2})", lambda code: bytes([int(code[1], 16)]), text)
    return value


def _of_delta(table: Any) -> Snapshot:
    root = _local(unquote(table.table_uri))
    mode = table.metadata().configuration.get("delta.columnMapping.mode", "none").lower()

    def columns(kind: Any) -> list[Column]:
        if isinstance(kind, str):
            return []
        if kind["type"] != "struct":
            return columns(kind.get("elementType") or kind["valueType"])
        return [column(each["name"], each["type"], each["metadata"]) for each in kind["fields"]]

    def column(name: str, kind: Any, metadata: dict[str, Any]) -> Column:
        if mode == "none":
            return name, None, [], []
        number = metadata["delta.columnMapping.id"] if mode == "id" else None
        return name, number, [metadata["delta.columnMapping.physicalName"]], columns(kind)

    def deleted_rows(identity: str) -> set[int]:
        if not vectors:
            for batch in table.deletion_vectors():
                for at, url in enumerate(batch["filepath"].to_pylist()):
                    vectors[_identity(root, _local(unquote(url)))] = batch["selection_vector"][at]
        return {row for row, is_kept in enumerate(vectors[identity].as_py()) if not is_kept}

    actions, vectors = table.get_add_actions(), dict[str, Any]()
    names = actions.column_names
    has_vectors = "deletionVectors" in (table.protocol().reader_features or [])
    if has_vectors and "deletion_vector" not in names and actions.num_rows:
        raise UnsupportedError(
            f"{root}: a table with deletion vectors needs deltalake 1.7 or later"
        )
    if table.metadata().partition_columns and "partition" not in names and actions.num_rows:
        raise UnsupportedError(f"{root}: this release of deltalake gives no partition values")

    def cells(name: str) -> list[Any]:
        return list(actions[name].to_pylist() if name in names else [None] * actions.num_rows)

    schema = json.loads(table.schema().to_json())
    kinds = {each["name"]: each["type"] for each in schema["fields"]}

    def constants(values: dict[str, Any]) -> list[Constant]:
        return _constants(
            {name: _delta_partition(values[name], kinds.get(name)) for name in values}
        )

    # The log's paths are percent-encoded.
    paths = [_local(unquote(path)) for path in cells("path")]
    changed = [
        _identity(root, path)
        for path, has in zip(paths, cells("deletion_vector"), strict=True)
        if has
    ]
    return Snapshot(
        root,
        columns(schema),
        [
            (path if "://" in path else os.path.join(root, path), constants(values or {}))
            for path, values in zip(paths, cells("partition"), strict=True)
        ],
        dict(getattr(table, "_storage_options", None) or {}),
        {identity: partial(deleted_rows, identity) for identity in changed},
    )


def _of_iceberg(table: Any) -> Snapshot:
    root, schema, specs = _local(table.location()), table.schema(), table.specs()
    mapped_names: dict[int, list[str]] = {}
    pending = list(table.name_mapping() or [])
    for mapped in pending:
        mapped_names[mapped.field_id] = mapped.names
        pending += mapped.fields

    def columns(kind: Any) -> list[Column]:
        if inner := getattr(kind, "element_type", None) or getattr(kind, "value_type", None):
            return columns(inner)
        return [
            (
                each.name,
                each.field_id,
                mapped_names.get(each.field_id, [each.name]),
                columns(each.field_type),
            )
            for each in getattr(kind, "fields", [])
        ]

    by_id = {each.field_id: each for each in schema.fields}
    defaults = {each.name: each.initial_default for each in schema.fields}

    def constants(file: Any) -> list[Constant]:
        values = dict(defaults)
        for at, partition in enumerate(specs[file.spec_id].fields):
            if (source := by_id.get(partition.source_id)) and str(
                partition.transform
            ) == "identity":
                value, kind = file.partition[at], source.field_type
                # Dates and times are stored as numbers.
                if value is not None and str(kind).startswith(("date", "time", "uuid")):
                    value = partition.transform.to_human_string(kind, value).replace("+00:00", "Z")
                values[source.name] = value
        return _constants(values)

    def refuse(task: Any) -> set[int]:
        names = ", ".join(sorted(each.file_path for each in task.delete_files))
        raise UnsupportedError(
            f"{task.file.file_path}: its delete files are not applied ({names}); compact the table"
        )

    tasks, properties = list(table.scan().plan_files()), table.io.properties
    return Snapshot(
        root,
        columns(schema),
        [(_local(task.file.file_path), constants(task.file)) for task in tasks],
        {
            ours: str(properties[name])
            for name, ours in _ICEBERG_OPTIONS.items()
            if name in properties
        },
        {
            _identity(root, _local(task.file.file_path)): partial(refuse, task)
            for task in tasks
            if task.delete_files
        },
    )
