"""Times builds and a join on two Spark executors, beside Spark's own filter. It needs Linux.

    python bench/cluster.py [ROWS]...

Each build of ours has a process and a cluster of its own, so that the peaks of memory are its own.
"""

import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyspark
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

import fuzzyset
import fuzzyset.spark

FPP = 0.01
PROBES = 100_000
ROWS_PER_TASK = 5_000_000


def session() -> SparkSession:
    home = str(Path(pyspark.__file__).parent)
    os.environ.update(SPARK_HOME=home, SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings: Any = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.executor.memory": "2g",
        "spark.driver.memory": "2g",
        "spark.sql.shuffle.partitions": "16",
        # Without these, Spark cuts its filter down to 8 MiB, whatever rate was asked for.
        "spark.sql.optimizer.runtime.bloomFilter.maxNumItems": 2**40,
        "spark.sql.optimizer.runtime.bloomFilter.maxNumBits": 2**40,
    }
    return SparkSession.builder.master("local-cluster[2,1,2048]").config(map=settings).getOrCreate()


def users(spark: SparkSession, rows: int, step: int = 1) -> DataFrame:
    numbers = spark.range(0, rows * step, step, max(2, rows // ROWS_PER_TASK))
    return numbers.selectExpr("concat('user-', id) as user", "id")


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def descendants(process: int) -> Iterator[int]:
    for children in Path(f"/proc/{process}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield child
            yield from descendants(child)


def peak_mib(process: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) >> 10


def build(rows: int, layout: Any, folder: str) -> None:
    spark, absent = session(), [f"other-{number}" for number in range(PROBES)]

    def ours(rows: int) -> fuzzyset.Filter:
        return fuzzyset.spark.build(
            users(spark, rows), "user", f"{folder}/a", fpp=FPP, layout=layout
        )

    def theirs(rows: int) -> Any:
        return users(spark, rows)._jdf.stat().bloomFilter("user", rows, FPP)

    call = theirs if layout == "Spark's" else ours
    call(1_000_000)
    made, seconds = timed(lambda: call(rows))
    if call is theirs:
        size, maybes, memory = made.bitSize() // 8, sum(map(made.mightContainString, absent)), ""
    else:
        pythons = [
            one for one in descendants(os.getpid()) if "python" in os.readlink(f"/proc/{one}/exe")
        ]
        memory = f"task {max(map(peak_mib, pythons))} MiB, driver {peak_mib(os.getpid())} MiB"
        size, maybes = made.nbytes, made.contains(absent).sum()
    figures = f"{seconds:6.1f} s {size * 8 / rows:6.2f} bits a key, rate {maybes / PROBES:.2%}"
    print(f"{rows:>12,} rows, {layout:8}{figures}  {memory}", flush=True)
    spark.stop()


def join(folder: str) -> None:
    """One event in 25 has a user, and the users are too many for Spark to broadcast."""
    spark, payload = session(), sql.sha2(sql.col("user"), 256).alias("payload")
    users(spark, 50_000_000).select("user", payload).write.parquet(f"{folder}/events")
    users(spark, 2_000_000, 25).select("user", payload.alias("name")).write.parquet(
        f"{folder}/users"
    )
    events, known = (spark.read.parquet(f"{folder}/{name}") for name in ["events", "users"])

    def joined(events: DataFrame) -> Any:
        return (
            events.join(known, "user")
            .agg(sql.count("*"), sql.max("payload"), sql.max("name"))
            .first()
        )

    def filtered() -> Any:
        fuzzyset.spark.build(known, "user", f"{folder}/a", fpp=FPP)
        return joined(events.where(fuzzyset.spark.maybe(f"{folder}/a", "user")))

    rounds = [(timed(lambda: joined(events)), timed(filtered)) for _ in range(2)]
    assert all(plain[0] == ours[0] for plain, ours in rounds)
    plain, ours = (min(seconds for _, seconds in side) for side in zip(*rounds, strict=True))
    print(f"join: {plain:.1f} s, and {ours:.1f} s with a filter and its build: {plain / ours:.2f}x")
    spark.stop()


def main() -> None:
    counts = [int(float(text)) for text in sys.argv[1:]] or [10_000_000, 100_000_000]
    builds = [(build, (rows, kind)) for rows in counts for kind in ["line", "ribbon", "Spark's"]]
    jobs: list[tuple[Any, tuple[Any, ...]]] = [*builds, (join, ())]
    for job, arguments in jobs:
        with tempfile.TemporaryDirectory() as folder:
            process = multiprocessing.get_context("spawn").Process(
                target=job, args=(*arguments, folder)
            )
            process.start()
            process.join()
            assert process.exitcode == 0


if __name__ == "__main__":
    main()
