"""Builds and queries filters on Spark. The driver and executors need `fuzzyset[spark]`."""

from __future__ import annotations

import functools
import hashlib
import os
import tempfile
import threading
import weakref
from typing import TYPE_CHECKING

try:
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyspark import SparkContext, SparkFiles, StorageLevel
    from pyspark.sql import Column, DataFrame, SparkSession
    from pyspark.sql import functions as sql
    from pyspark.sql.pandas.functions import arrow_udf
    from pyspark.sql.pandas.types import to_arrow_type
except ImportError as missing:
    raise ImportError(f"{missing}; install fuzzyset[spark]") from missing

from fuzzyset._build import directory_for
from fuzzyset._native import Builder, Filter, Hashes, Joiner, make_run, require_replaceable
from fuzzyset._native import open as open_filter

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from typing_extensions import Unpack

    from fuzzyset._types import FilterOptions, Path

__all__ = ["build", "maybe"]

# The most hashes in one row: 4 MiB.
_PIECE = 1 << 19
_PIECES = "range int, keys long, hashes binary, aliases binary"
_COLLATED = (
    "keys compare as bytes, unlike a collated column; give both sides one case, as plain text"
)


def build(
    df: DataFrame,
    column: str | Column,
    path: Path,
    *,
    rows: int | None = None,
    keys_per_task: int = 4_000_000,
    force: bool = False,
    **options: Unpack[FilterOptions],
) -> Filter:
    """Makes one filter of a column, at `path` on the driver, and returns it.

    The file is byte for byte what `fuzzyset.build` makes of the same keys and options. Prefixes
    and a capacity are not supported. An existing file stays until the new one is complete.
    A file that is not a filter, or is write-protected, is replaced only with `force=True`.

    A task holds about `keys_per_task` hashes. To know how many tasks that takes, `df` is counted
    first; give an estimate as `rows` to skip that pass. A wrong estimate gives the same file.
    """
    if keys_per_task < 1:
        raise ValueError(f"keys_per_task must be 1 or more, not {keys_per_task}")
    if dict(options).get("ranges"):
        raise ValueError("Spark cannot build a range filter; use fuzzyset.build(keys, ranges=True)")
    if local := options.keys() & {"capacity", "memory", "spill_dir", "threads"}:
        raise TypeError(f"build() got an unexpected keyword argument {min(local)!r}")
    keys = df.select(column)
    if "collate" in keys.dtypes[0][1]:
        raise TypeError(_COLLATED)
    # Wrong options, a wrong type or a wrong path fail before any job starts.
    template = Builder(**options)
    Joiner(template, 0, os.path.join(directory_for(path), "probe"))
    if not force:
        require_replaceable(path)
    types = [(field.name, to_arrow_type(field.dataType)) for field in keys.schema]
    Hashes(template).add_keys(pa.schema(types).empty_table())

    ranges = max(1, -(-(keys.count() if rows is None else rows) // keys_per_task))
    scatter = functools.partial(_scatter, options, ranges, keys_per_task, _is_char(keys))
    pieces = (
        keys.mapInArrow(scatter, _PIECES)
        .repartitionById(ranges, "range")
        .mapInArrow(functools.partial(_gather, options, ranges, keys_per_task), _PIECES)
        .persist(StorageLevel.DISK_ONLY)
    )
    try:
        joiner = Joiner(template, pieces.agg(sql.sum("keys")).collect()[0][0] or 0, path)
        while not _join(joiner, pieces, options):
            pass
    finally:
        pieces.unpersist()
    return joiner.write(force)


def _is_char(keys: DataFrame) -> bool:
    """Whether the column is a `char(n)`. Spark records that only in the field's metadata."""
    field = keys.schema[0]
    declared = field.metadata.get("__CHAR_VARCHAR_TYPE_STRING", field.dataType.simpleString())
    return bool(declared.startswith("char("))


def _unpadded(keys: pa.Array) -> pa.Array:
    """Spark pads a `char(n)` with spaces, and a join ignores how many there are."""
    return pc.ascii_rtrim(keys, " ")


def _join(joiner: Joiner, pieces: DataFrame, options: FilterOptions) -> bool:
    """Makes and joins the runs at the joiner's size, and says whether that meets the rate."""
    make = functools.partial(_make_runs, options, joiner.size())
    runs = pieces.mapInArrow(make, "run binary").persist(StorageLevel.DISK_ONLY)
    try:
        # The driver takes one range at a time, so the runs are first made in parallel.
        runs.count()
        for row in runs.toLocalIterator(prefetchPartitions=True):
            joiner.add(row.run)
    finally:
        runs.unpersist()
    return joiner.close()


def _scatter(
    options: FilterOptions, ranges: int, many: int, is_char: bool, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Hashes a task's rows. A row for each hash would take three times the bytes in the shuffle."""
    hashes = Hashes(Builder(**options))
    for batch in batches:
        hashes.add_keys(batch)
        if is_char:
            hashes.add_aliases(_unpadded(batch.column(0)))
        if len(hashes) >= many:
            yield from _drain(hashes, ranges)
    yield from _drain(hashes, ranges)


def _gather(
    options: FilterOptions, ranges: int, many: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Sorts the hashes of one range, and drops repeats."""
    hashes = Hashes(Builder(**options))
    for batch in batches:
        for piece, aliases in zip(batch["hashes"], batch["aliases"], strict=True):
            hashes.add_hashes(piece.as_py(), aliases.as_py(), many + many // 8)
    yield from _drain(hashes, ranges)


def _drain(hashes: Hashes, ranges: int) -> Iterator[pa.RecordBatch]:
    pieces = hashes.drain(ranges, _PIECE)
    if pieces:
        numbers, contents, aliases = zip(*pieces, strict=True)
        columns = {
            "range": pa.array(numbers, pa.int32()),
            "keys": pa.array([len(content) // 8 for content in contents], pa.int64()),
            "hashes": pa.array(contents, pa.binary()),
            "aliases": pa.array(aliases, pa.binary()),
        }
        yield pa.record_batch(columns)


def _make_runs(
    options: FilterOptions, size: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    template = Builder(**options)
    for batch in batches:
        for piece, aliases in zip(batch["hashes"], batch["aliases"], strict=True):
            run = make_run(template, size, piece.as_py(), aliases.as_py())
            yield pa.record_batch({"run": [run]})


def maybe(filter: Path | Filter, column: str | Column) -> Column:
    """A boolean column: False where the filter rules a row's key out, or the key is null.

    `filter` is a Filter, or its path on the driver. The column keeps the filter as it is now,
    whatever becomes of its file. Each executor fetches it once, and its workers map it.
    """
    if not isinstance(filter, Filter):
        filter = open_filter(filter)
    if filter.ranges:
        raise ValueError("maybe cannot take a range filter; build the filter without ranges=True")
    name = _ship(filter, SparkSession.active().sparkContext)

    def fuzzyset_maybe(keys: pa.Array) -> pa.Array:
        mask = _shipped(name).contains(keys)
        # Here a `char(n)` cannot be told from a string.
        is_text = pa.types.is_string(keys.type) or pa.types.is_large_string(keys.type)
        if is_text and pc.any(pc.ends_with(keys, " ")).as_py():
            mask |= _shipped(name).contains(_unpadded(keys))
        return pa.array(mask)

    # PySpark's stubs demand a function type, and PySpark warns when it gets one.
    answers = arrow_udf(fuzzyset_maybe, "boolean")(column)  # type: ignore[call-overload]
    # The column has no type until it is in a query, whose planner then drops this test.
    is_collated = sql.typeof(column).rlike("collate (?!UTF8_BINARY$)")
    return sql.when(is_collated, sql.raise_error(sql.lit(_COLLATED))).otherwise(answers)


# Spark serves a file from where it was added, so each context has a folder of copies.
_copies: weakref.WeakKeyDictionary[SparkContext, tempfile.TemporaryDirectory[str]]
_copies = weakref.WeakKeyDictionary()
_shipping = threading.Lock()


def _ship(filter: Filter, context: SparkContext) -> str:
    """Spark knows a file by its name alone, so the name must follow from the content."""
    name = f"fuzzyset-{hashlib.sha256(filter._identity).hexdigest()[:32]}.fzs"
    with _shipping:
        if context not in _copies:
            _copies[context] = tempfile.TemporaryDirectory(prefix="fuzzyset-")
        copy = os.path.join(_copies[context].name, name)
        if not os.path.exists(copy):
            # Damage would be a warning in some executor's log, where nobody looks.
            filter.verify()
            filter.write(copy)
            context.addFile(copy)
    return name


@functools.lru_cache(maxsize=64)
def _shipped(name: str) -> Filter:
    return open_filter(SparkFiles.get(name))
