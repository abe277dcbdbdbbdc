"""Range filters: no wrong False, the keys and options that they refuse, and their files."""

import pickle
import random
from bisect import bisect_left
from datetime import date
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
import pytest

import fuzzyset
from support import Command, flip

FIXED_WIDTH = r'numbers need a fixed width: give n\.to_bytes\(8, "big"\) or zero-padded text'


def ids(count: int, seed: int = 0) -> list[str]:
    rng = random.Random(seed)
    return [f"order:{rng.getrandbits(64):016x}" for _ in range(count)]


@pytest.mark.parametrize("seed", range(24))
def test_whatever_a_sorted_list_holds_gets_true(seed: int) -> None:
    rng = random.Random(seed)
    alphabet = rng.choice([b"\0\1\xff", b"\0ab", bytes(range(256))])
    shared = rng.choice([b"", b"x" * 300])

    def draw() -> bytes:
        return rng.choice([b"", shared]) + bytes(rng.choices(alphabet, k=rng.randrange(9)))

    keys = [draw() for _ in range([0, 1, 40, 5000][seed % 4])]
    # NumPy's `S` type drops the NULs at the end of these keys.
    container = [list, pa.array, np.array][seed % 3]
    built = fuzzyset.build(container(keys), ranges=True, bits_per_key=rng.choice([8, 16, 64]))
    built.verify()
    assert built.contains(keys).all()
    assert built.contains(np.array(keys)).all()
    assert all(key in built for key in np.array(keys[:200]))
    assert built.contains_prefixes([key[: rng.randint(0, len(key))] for key in keys]).all()
    keys.sort()
    for _ in range(1000):
        key = rng.choice(keys or [b""])
        start, end = sorted(rng.choice([draw(), key, key + b"\0", key[:-1]]) for _ in range(2))
        first, last = bisect_left(keys, start), bisect_left(keys, end)
        assert built.contains_range(start, end) or first == last, (start, end)
        assert built.contains_range(start, None) or first == len(keys), start
        assert built.contains_range(None, end) or last == 0, end
    assert built.contains_range(None, None) == bool(keys)


@pytest.mark.parametrize("container", [list, np.array])
def test_absent_keys_and_empty_ranges_get_false_at_the_rate(container: Any) -> None:
    built = fuzzyset.build(container(ids(20_000)), ranges=True, fpp=0.01)
    absent = ids(10_000, seed=1)
    assert 0.001 < built.expected_fpp() <= 0.011
    assert built.contains(absent).sum() < 150
    assert sum(key in built for key in absent) < 150
    assert built.contains_prefixes([key[:-2] for key in absent]).sum() < 150
    assert sum(built.contains_range(key[:-2], key) for key in absent) < 150


def test_bounds() -> None:
    built = fuzzyset.build(["b", None, "b\0", date(2026, 1, 31)], ranges=True)
    assert built.contains_range("b", "c")
    assert built.contains_range(date(2026, 1, 9), date(2026, 2, 1))
    assert not built.contains_range(None, "1")
    assert not built.contains_range("b\0", "b\0")
    assert not built.contains_range(None, "")
    assert built.contains(["b", None]).tolist() == [True, False]
    with pytest.raises(ValueError, match="the start, 'c', sorts after the end, 'b'"):
        built.contains_range("c", "b")
    with pytest.raises(ValueError, match="is not a range filter; build it with ranges=True"):
        fuzzyset.build(["b"]).contains_range("a", "c")


def test_uuids_that_are_read_as_bytes_are_found_in_both_spellings() -> None:
    rng = random.Random(0)
    uuids = [UUID(int=rng.getrandbits(128)) for _ in range(1000)]
    column = pl.Series([one.bytes for one in uuids])
    built = fuzzyset.build(column, ranges=True)
    assert built.contains(uuids).all()
    for one in uuids:
        after = UUID(int=one.int + 1)
        assert built.contains_range(one, after)
        assert built.contains_range(one.bytes, after.bytes)
    assert fuzzyset.build(uuids, ranges=True).contains(column).all()


@pytest.mark.parametrize(
    "number", [7, 2**70, Decimal(7), 7.5, np.int64(7), np.uint8(7), pa.scalar(7)], ids=repr
)
def test_a_number_is_refused(number: Any) -> None:
    built = fuzzyset.build(["7"], ranges=True)
    for call in [
        fuzzyset.Builder(ranges=True).add,
        built.__contains__,
        built.contains_prefix,
        lambda start: built.contains_range(start, None),
        lambda end: built.contains_range(None, end),
        lambda key: built.contains(["a", key]),
    ]:
        with pytest.raises(TypeError, match=FIXED_WIDTH):
            call(number)


NUMBERS = {
    "range": lambda: range(3),
    "numpy": lambda: np.arange(3, dtype=">u2"),
    "arrow": lambda: pa.array([7], pa.int8()),
    "dictionary": lambda: pa.array([7]).dictionary_encode(),
    "runs": lambda: pc.run_end_encode(pa.array([7])),
    "decimals": lambda: pa.array([Decimal("7.0")]),
    "table": lambda: pa.table({"id": [7]}),
    "polars": lambda: pl.Series([7]),
    "int128": lambda: pl.Series([7], dtype=pl.Int128),
    "pandas": lambda: pd.Series([7, None], dtype="Int64"),
    "categories": lambda: pd.Series([7], dtype="category"),
    "duckdb": lambda: duckdb.sql("select 7"),
    "hugeint": lambda: duckdb.sql("select 7::hugeint"),
    "bignum": lambda: duckdb.sql("select 7::bignum"),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_a_column_of_numbers_is_refused(name: str) -> None:
    built = fuzzyset.build(pa.array(["7"]).dictionary_encode(), ranges=True)
    for call in [fuzzyset.Builder(ranges=True).update, built.contains, built.contains_prefixes]:
        with pytest.raises(TypeError, match=FIXED_WIDTH):
            call(NUMBERS[name]())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("capacity", 10),
        ("saturation", 0.5),
        ("sketch", True),
        ("layout", "line"),
        ("prefix_length", 2),
        ("prefix_through", "/"),
        ("hash", "xxh3"),
        ("seed", 1),
    ],
)
def test_an_option_of_other_filters_is_refused(name: str, value: Any) -> None:
    with pytest.raises(ValueError, match=f"{name} does not apply to a range filter"):
        fuzzyset.Builder(ranges=True, **{name: value})


def test_calls_that_need_hashes_refuse_a_range_filter() -> None:
    built = fuzzyset.build(["a"], "a.fzr", ranges=True)
    for call in [
        lambda given: fuzzyset.merge([fuzzyset.build(["b"]), given]),
        fuzzyset.count,
        lambda given: fuzzyset.SegmentSet({1: given}),
        lambda given: fuzzyset.spark.maybe(given, "id"),
        lambda _: built.downsize(fpp=0.1),
    ]:
        for given in [built, "a.fzr"]:
            with pytest.raises(ValueError, match="cannot take a range filter"):
                call(given)
    with pytest.raises(ValueError, match="Spark cannot build a range filter"):
        fuzzyset.spark.build(None, "id", "b.fzr", ranges=True)
    assert not any(hasattr(built, name) for name in ["layout", "hash", "seed"])


def test_a_file_is_written_opened_and_pickled() -> None:
    keys = ids(100)
    built = fuzzyset.build(keys * 2, "a.fzr", ranges=True, segment_id=7, key_schema=3)
    data = Path("a.fzr").read_bytes()
    assert repr(built).endswith(f"a.fzr: ranges, 100 keys, {len(data)} bytes>")
    assert pickle.loads(pickle.dumps(built)).path == Path("a.fzr").absolute()
    for one in [
        fuzzyset.open("a.fzr", segment_id=7, key_schema=3),
        fuzzyset.open("a.fzr", copy=True),
        pickle.loads(pickle.dumps(fuzzyset.from_bytes(data))),
        built.write("b.fzr"),
    ]:
        assert (one.ranges, one.key_count, one.segment_id, one.key_schema) == (True, 100, 7, 3)
        assert (one.to_bytes(), one.nbytes) == (data, len(data))
        assert one.contains(keys).all()
    with pytest.raises(fuzzyset.IncompatibleError):
        fuzzyset.open("a.fzr", segment_id=8)
    with pytest.raises(fuzzyset.CorruptError):
        fuzzyset.from_bytes(data[:-1])
    pickled = pickle.dumps(built)
    fuzzyset.build(keys[1:], "a.fzr", ranges=True)
    with pytest.raises(fuzzyset.IncompatibleError, match="replaced"):
        pickle.loads(pickled)


def test_the_bytes_are_the_same_from_a_spill_and_from_the_command(command: Command) -> None:
    keys = ids(20_000)
    Path("keys.txt").write_text("\n".join(keys))
    command("build", "keys.txt", "--ranges", "--bits-per-key", 16, "-o", "a.fzr")
    builder = fuzzyset.Builder(ranges=True, bits_per_key=16, memory=1, spill_dir=".")
    builder.add(keys[0])
    builder.update(pl.Series(keys[:0:-1]))
    assert builder.to_bytes() == Path("a.fzr").read_bytes()


def test_a_failed_spill_fails_the_build() -> None:
    builder = fuzzyset.Builder(ranges=True, memory=1, spill_dir="missing")
    with pytest.raises(FileNotFoundError):
        builder.update(ids(20_000))
    with pytest.raises(ValueError, match="an earlier key could not be added"):
        builder.finish()


def test_a_long_column_loses_no_key_to_other_threads() -> None:
    keys = pa.array(["a"] * 300_000 + ["z"] * 40_000)
    assert fuzzyset.build(keys, ranges=True, threads=2).key_count == 2


def test_a_missed_rate_is_a_warning() -> None:
    keys = ["a" * length for length in range(1, 2000)]
    with pytest.warns(fuzzyset.FuzzysetWarning, match="too alike for fpp=0.0001"):
        assert fuzzyset.build(keys, ranges=True, fpp=0.0001).contains(keys).all()


def test_damage_warns_once_and_loses_no_key() -> None:
    keys = ids(20_000)
    fuzzyset.build(keys, "a.fzr", ranges=True)
    flip("a.fzr", 10_000)
    damaged = fuzzyset.open("a.fzr")
    with pytest.warns(fuzzyset.DamageWarning, match="a.fzr") as caught:
        assert all(damaged.contains_range(key, key + "!") for key in keys)
    assert len(caught) == 1
    with pytest.raises(fuzzyset.CorruptError):
        damaged.verify()
