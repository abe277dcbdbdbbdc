"""The types of arguments, for annotations."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from os import PathLike
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypedDict
from uuid import UUID


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> Any: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class DeltaTable(Protocol):
    def get_add_actions(self) -> Any: ...


class IcebergTable(Protocol):
    def specs(self) -> Any: ...


Key: TypeAlias = str | bytes | bytearray | memoryview | SupportsIndex | date | Decimal | UUID | None
Bound: TypeAlias = str | bytes | bytearray | memoryview | date | UUID | None
Keys: TypeAlias = Iterable[Key] | ArrowArray | ArrowStream
WantedKeys: TypeAlias = Iterable[Key | float | time] | ArrowArray | ArrowStream
Path: TypeAlias = str | PathLike[str]
Searchable: TypeAlias = Path | DeltaTable | IcebergTable
# A table's column: its name, its field id, its names in files, and its members.
Column: TypeAlias = tuple[str, int | None, list[str], list["Column"]]
# The value that a column has in all of a file: the column's name, the value's kind, and its text.
Constant: TypeAlias = tuple[str, Literal["text", "number", "boolean"], str]
Layout: TypeAlias = Literal["line", "page", "ribbon"]
Hash: TypeAlias = Literal["xxh3", "murmur3"]


class FilterOptions(TypedDict, total=False):
    fpp: float | None
    layout: Layout | None
    bits_per_key: float | None
    saturation: float | None
    hash: Hash | None
    seed: int | None
    sketch: bool
    segment_id: int | UUID | None
    key_schema: int | None


class BuilderOptions(FilterOptions, total=False):
    ranges: bool
    capacity: int | None
    prefix_length: int | None
    prefix_through: str | bytes | None
    memory: int | None
    spill_dir: Path | None
    threads: int | None


class DirectoryOptions(TypedDict, total=False):
    field: str | Sequence[str] | None
    any_field: bool
    words: bool
    ignore_case: bool
    glob: str | Sequence[str] | None
    index_dir: Path | None
    format: Literal["lines", "csv", "tsv", "jsonl", "json", "parquet"] | None
    records: str | None
    encoding: str | None
    hex: bool
    header_line: int | None
    no_header: bool
    separator: str | None
    escape: str | None
    no_quotes: bool
    follow: bool
    files: Iterable[Path] | None
    all_files: bool
    storage_options: Mapping[str, str] | None
