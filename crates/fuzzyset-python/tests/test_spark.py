"""Builds and lookups on two real executors."""

import os
import signal
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as sql

import fuzzyset
import fuzzyset.spark

ROWS = 300_000


def local(keys: Any, **options: Any) -> bytes:
    return fuzzyset.build(keys, **options).to_bytes()


def executors(spark: Any) -> list[int]:
    """The process ids of this session's executors, which are children of its own JVM."""
    threads = Path(f"/proc/{spark.sparkContext._gateway.proc.pid}/task").glob("*/children")
    children = [int(child) for listing in threads for child in listing.read_text().split()]
    return [
        child for child in children if b"Executor" in Path(f"/proc/{child}/cmdline").read_bytes()
    ]


@pytest.mark.parametrize("options", [{"sketch": True}, {"layout": "ribbon", "fpp": 0.01}])
def test_the_file_is_that_of_a_local_build(spark: Any, options: dict[str, Any]) -> None:
    key = sql.when(sql.col("id") % 7 > 0, sql.concat(sql.lit("u"), sql.col("id") % 200_000))
    rows = spark.range(ROWS, numPartitions=3).select(key.alias("user"), "id")
    built = fuzzyset.spark.build(rows, "user", "a.fzs", keys_per_task=50_000, **options)
    keys = (f"u{number % 200_000}" for number in range(ROWS) if number % 7)
    assert Path("a.fzs").read_bytes() == built.to_bytes() == local(keys, **options)
    assert os.listdir() == ["a.fzs"]
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()


def test_a_size_that_misses_its_rate_is_made_again(spark: Any, monkeypatch: Any) -> None:
    def misses(count: int) -> bool:
        options = fuzzyset.Builder()
        hashes, joiner = (
            fuzzyset._native.Hashes(options),
            fuzzyset._native.Joiner(options, count, "a"),
        )
        hashes.add_keys(range(count))
        joiner.add(fuzzyset._native.make_run(options, joiner.size(), hashes.drain(1, count)[0][1]))
        return not joiner.close()

    count = next(filter(misses, range(1000, 2000)))
    built = fuzzyset.spark.build(spark.range(count), sql.col("id"), "a.fzs", rows=0)
    assert built.to_bytes() == local(range(count))


@pytest.mark.parametrize("layout", ["line", "ribbon"])
def test_no_rows_and_more_tasks_than_keys(spark: Any, layout: str) -> None:
    empty = spark.createDataFrame([], "id string")
    assert fuzzyset.spark.build(empty, "id", "a.fzs", layout=layout).to_bytes() == local(
        [], layout=layout
    )
    assert spark.range(50).where(fuzzyset.spark.maybe("a.fzs", "id")).count() == 0
    built = fuzzyset.spark.build(
        spark.range(2), "id", "a.fzs", layout=layout, rows=5, keys_per_task=1
    )
    assert built.to_bytes() == local([0, 1], layout=layout)
    assert empty.where(fuzzyset.spark.maybe("a.fzs", "id")).count() == 0


def test_maybe_has_the_keys_of_every_type(spark: Any) -> None:
    values = "7Y, 7L, '7', binary('7'), date'2026-01-31', 12.30, true, 8, cast(null as string)"
    keys = fuzzyset.build([7, "2026-01-31", Decimal("12.30"), True], fpp=1e-9)
    row = spark.sql(f"values ({values})")
    answers = row.select(*(fuzzyset.spark.maybe(keys, name) for name in row.columns)).first()
    assert list(answers) == [True] * 7 + [False] * 2


def test_maybe_keeps_its_filter_when_the_file_is_replaced(spark: Any) -> None:
    fuzzyset.build(range(0, 60_000, 2), "a.fzs", fpp=1e-9)
    even = fuzzyset.spark.maybe("a.fzs", "id")
    fuzzyset.build(range(0, 60_000, 3), "a.fzs", fpp=1e-9)
    thirds, again = fuzzyset.spark.maybe("a.fzs", "id"), fuzzyset.spark.maybe("a.fzs", "id")
    os.remove("a.fzs")

    def mapped(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows = sum(map(len, batches))
        fuzzyset_files = Path(".").glob("fuzzyset-*.fzs")
        yield pa.record_batch(
            {"rows": [rows], "large": [sum(f.stat().st_size > 90_000 for f in fuzzyset_files)]}
        )

    numbers = spark.range(60_000, numPartitions=4)
    assert [numbers.where(column).count() for column in [even, thirds]] == [30_000, 20_000]
    seen = numbers.where(even & again).mapInArrow(mapped, "rows long, large long").collect()
    assert (sum(task.rows for task in seen), {task.large for task in seen}) == (10_000, {2})


def test_a_collated_column_is_refused(spark: Any) -> None:
    names = spark.sql("select 'ANN' collate utf8_lcase as name")
    with pytest.raises(TypeError, match="collated"):
        fuzzyset.spark.build(names, "name", "a.fzs")
    ann = fuzzyset.build(["ann"])
    with pytest.raises(PySparkException, match="collated"):
        names.where(fuzzyset.spark.maybe(ann, "name")).count()
    for plain in [sql.lower("name").cast("string"), sql.collate(sql.lower("name"), "utf8_binary")]:
        assert names.where(fuzzyset.spark.maybe(ann, plain)).count() == 1


@pytest.mark.parametrize("layout", ["line", "ribbon"])
def test_decimals_match_by_value_and_are_counted_once(spark: Any, layout: str) -> None:
    rows = spark.range(3000, numPartitions=2).selectExpr("cast(id / 4 as decimal(9, 2)) as price")
    options: dict[str, Any] = {"layout": layout, "sketch": True}
    built = fuzzyset.spark.build(rows, "price", "a.fzs", keys_per_task=1000, **options)
    assert built.to_bytes() == local(rows.toArrow(), **options)
    assert built.key_count == 3000
    assert spark.range(750).where(fuzzyset.spark.maybe(built, "id")).count() == 750


def test_char_columns_of_two_widths_keep_the_rows_of_their_join(spark: Any) -> None:
    for width in [5, 8]:
        place = Path(f"char{width}").absolute()
        spark.sql(f"create table char{width} (code char({width})) using parquet location '{place}'")
        spark.sql(f"insert into char{width} values ('ab'), ('w{width}'), (null)")
    tables = [spark.table("char5"), spark.table("char8")]
    for one, other in [tables, tables[::-1]]:
        built = fuzzyset.spark.build(one, "code", "a.fzs", fpp=1e-9)
        likely = other.where(fuzzyset.spark.maybe(built, "code"))
        assert [row.code.rstrip() for row in likely.collect()] == ["ab"]
        assert built.key_count == 2


def test_a_failed_job_leaves_the_old_file(spark: Any) -> None:
    old = fuzzyset.build(["old"], "a.fzs").to_bytes()
    failing = spark.range(9).select(
        sql.when(sql.col("id") < 8, 1).otherwise(sql.raise_error(sql.lit("boom"))).alias("id")
    )
    with pytest.raises(PySparkException, match="boom"):
        fuzzyset.spark.build(failing, "id", "a.fzs", rows=9)
    with pytest.raises(TypeError, match="float"):
        fuzzyset.spark.build(failing, sql.col("id") / 2, "a.fzs")
    with pytest.raises(TypeError, match="capacity"):
        fuzzyset.spark.build(failing, "id", "a.fzs", capacity=9)  # type: ignore[call-arg]
    with pytest.raises(FileNotFoundError):
        fuzzyset.spark.build(failing, "id", "nowhere/a.fzs")
    assert (os.listdir(), Path("a.fzs").read_bytes()) == (["a.fzs"], old)


def test_only_a_filter_is_overwritten_without_force(spark: Any) -> None:
    Path("notes.txt").write_text("precious")
    with pytest.raises(fuzzyset.NotAFilterError, match="force=True"):
        fuzzyset.spark.build(spark.range(9), "id", "notes.txt")
    assert Path("notes.txt").read_text() == "precious"
    assert 8 in fuzzyset.spark.build(spark.range(9), "id", "notes.txt", force=True)


def test_a_retried_task_and_a_killed_executor_change_nothing(spark: Any, monkeypatch: Any) -> None:
    before, killed = executors(spark), Path("killed").absolute()
    assert len(before) == 2

    def unreliable(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from pyspark import TaskContext

        task = TaskContext.get()
        for number, batch in enumerate(batches):
            yield batch
            if (task.partitionId(), task.attemptNumber(), number) == (0, 0, 5):
                raise OSError("half-way through a task")
            if (task.partitionId(), number) == (2, 5) and not killed.exists():
                killed.touch()
                os.kill(before[0], signal.SIGKILL)

    def join_with_a_loss(*arguments: Any) -> bool:
        """Now the keys are counted, and an executor takes its shuffle files and cache with it."""
        os.kill(before[1], signal.SIGKILL)
        monkeypatch.setattr(fuzzyset.spark, "_join", join)
        return join(*arguments)

    join = fuzzyset.spark._join
    monkeypatch.setattr(fuzzyset.spark, "_join", join_with_a_loss)
    rows = spark.range(ROWS, numPartitions=4).mapInArrow(unreliable, "id long")
    built = fuzzyset.spark.build(
        rows, "id", "a.fzs", layout="ribbon", rows=ROWS, keys_per_task=40_000
    )
    assert built.to_bytes() == local(range(ROWS), layout="ribbon")
    assert not set(before) & set(executors(spark))
