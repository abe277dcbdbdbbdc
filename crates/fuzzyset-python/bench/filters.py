"""Times the package beside other Python filters, a set and the Rust library.

    python bench/filters.py [KEYS]...

Everything is sized for 1%, has the same string keys, and takes turns in each round. The best round
counts. Peers get the number of keys, their fastest calls, and the fastest way to a list.
"""

import functools
import gc
import operator
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import abloom
import fastbloom_rs
import numpy as np
import polars as pl
import pyarrow as pa
import rbloom
import xxhash

import fuzzyset

FPP = 0.01
SINGLES = 1_000_000
OURS = ["fuzzyset line", "fuzzyset ribbon"]
LIBRARIES = ["abloom", "rbloom", "fastbloom-rs"]


def column_of(numbers: Any) -> Any:
    """Keys of 16 bytes."""
    return ("user-" + pl.Series(numbers).cast(pl.String).str.zfill(11)).to_arrow().cast(pa.string())


def stable_hash(key: str) -> int:
    return int(xxhash.xxh3_128_intdigest(key.encode())) - (1 << 127)


def build_peer(name: str, keys: list[str]) -> Any:
    made: Any
    if name == "fastbloom-rs":
        made = fastbloom_rs.BloomFilter(len(keys), FPP)._py_bloom
        made.add_str_batch(keys)
        return made
    if name == "abloom":
        made = abloom.BloomFilter(len(keys), FPP, serializable=True)
    else:
        made = rbloom.Bloom(len(keys), FPP, stable_hash) if name == "rbloom" else set()
    made.update(keys)
    return made


def ask_peer(name: str, made: Any, keys: list[str]) -> Any:
    if name == "fastbloom-rs":
        return made.contains_str_batch(keys)
    return list(map(functools.partial(operator.contains, made), keys))


def ask_singly(name: str, made: Any, keys: list[str]) -> None:
    if name == "fastbloom-rs":
        contains = made.contains_str
        for key in keys:
            contains(key)
    else:
        for key in keys:
            _ = key in made


class Clock:
    """The least nanoseconds a key for each work and filter."""

    def __init__(self) -> None:
        self.best: dict[tuple[str, str], float] = defaultdict(lambda: float("inf"))

    def record(self, work: str, name: str, seconds: float, keys: int) -> None:
        self.best[work, name] = min(self.best[work, name], seconds * 1e9 / keys)

    def time(self, work: str, name: str, keys: int, call: Callable[..., Any], *given: Any) -> Any:
        start = time.perf_counter()
        result = call(*given)
        self.record(work, name, time.perf_counter() - start, keys)
        return result


def measure(count: int, folder: Path) -> tuple[Clock, dict[str, float]]:
    present = column_of(np.arange(count))
    numbers = np.random.default_rng(1).permutation(count) + count // 2
    asked, is_absent = column_of(numbers), numbers >= count
    pl.DataFrame([pl.Series(asked)]).write_csv(folder / "asked", include_header=False)
    fuzzyset.build(present, folder / "line.fzs", fpp=FPP)
    example = [
        "cargo",
        "run",
        "--quiet",
        "--release",
        "-p",
        "fuzzyset-bench",
        "--example",
        "column",
    ]
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    rust: Any = subprocess.Popen([*example, folder / "line.fzs", folder / "asked"], **pipes)

    def ask_rust() -> tuple[float, int]:
        print(file=rust.stdin)
        seconds, maybes = rust.stdout.readline().split()
        return float(seconds), int(maybes)

    maybes = ask_rust()[1]
    clock, rates, singles, series = Clock(), {}, asked[:SINGLES].to_pylist(), pl.Series(present)
    for _ in range(7 if count <= 5_000_000 else 2):
        clock.time("list", "any", count, present.to_pylist)
        keys = clock.time("list", "any", count, series.to_list)
        asked_keys = pl.Series(asked).to_list()
        for name in [*OURS, *LIBRARIES, "set"]:
            if name in OURS:
                options: Any = {"fpp": FPP, "layout": name.split()[1]}
                build = functools.partial(fuzzyset.build, **options)
                for _ in range(3):
                    clock.time("build", name, count, build, present)
                    clock.time(
                        "build, 1 thread", name, count, functools.partial(build, threads=1), present
                    )
                    made = clock.time(
                        "build to a file", name, count, build, present, folder / "ours.fzs"
                    )
                    made.contains(asked)  # Rust's mapping is warm too.
                    answers = clock.time("column", name, count, made.contains, asked)
                    if name == OURS[0]:
                        assert answers.sum() == maybes
                        clock.record("column", "Rust line", ask_rust()[0], count)
            else:
                made = clock.time("build", name, count, build_peer, name, keys)
                answers = clock.time("column", name, count, ask_peer, name, made, asked_keys)
            for _ in range(3):
                clock.time("key in", name, len(singles), ask_singly, name, made, singles)
            answers = np.asarray(answers)
            assert answers[~is_absent].all()
            rates[name] = float(answers[is_absent].mean())
            del made
        del keys, asked_keys
    rust.communicate()
    return clock, rates


def report(count: int, clock: Clock, rates: dict[str, float]) -> None:
    best, works = clock.best, ["key in", "build", "build, 1 thread", "build to a file", "column"]
    listing = best["list", "any"]
    print(f"\n{count:,} keys, in ns a key. A list takes {listing:.1f} more, for each peer.")
    print(f"{'':16}", *(f"{work:>16}" for work in [*works, "measured rate"]))
    for name in [*OURS, "Rust line", *LIBRARIES, "set"]:
        cells = [f"{best[work, name]:.1f}" if (work, name) in best else "" for work in works]
        rate = f"{rates[name]:.3%}" if name in rates else ""
        print(f"{name:16}", *(f"{cell:>16}" for cell in [*cells, rate]))

    def speed(work: str, ours: str, extra: float) -> float:
        return (min(best[work, name] for name in LIBRARIES) + extra) / best[ours, OURS[0]]

    for what, ratio, target in [
        ("key in filter: speed over the fastest library", speed("key in", "key in", 0), ">= 0.9"),
        *(
            (f"{work}: the same, with its list", speed("build", work, listing), ">= 10")
            for work in works[1:4]
        ),
        ("column: the same", speed("column", "column", listing), ">= 10"),
        ("column: time over Rust", best["column", OURS[0]] / best["column", "Rust line"], "<= 1.3"),
    ]:
        print(f"{what:50} {ratio:6.2f}  (target {target})")


def main() -> None:
    gc.disable()
    for count in [int(float(text)) for text in sys.argv[1:]] or [1_000_000, 50_000_000]:
        with tempfile.TemporaryDirectory() as folder:
            report(count, *measure(count, Path(folder)))


if __name__ == "__main__":
    main()
