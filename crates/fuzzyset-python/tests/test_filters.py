"""Building, opening and combining filters, held to the command."""

import errno
import os
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
import pytest

import fuzzyset
from support import TESTDATA, Command, flip, users

KEYS = users(0, 5000)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"layout": "page", "fpp": 0.0001},
        {"layout": "ribbon", "fpp": 0.01, "sketch": True},
        {"layout": "ribbon", "prefix_through": "/"},
        {"prefix_length": 6, "capacity": 100_000},
        {"saturation": 0.3, "hash": "murmur3", "seed": 9},
        {"segment_id": UUID(int=77), "key_schema": 3},
    ],
)
def test_files_are_the_commands(command: Command, options: dict[str, Any]) -> None:
    Path("keys.txt").write_text("\n".join(KEYS))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command("build", "keys.txt", "-o", "theirs.fzs", *(f.removesuffix("=True") for f in flags))
    theirs = Path("theirs.fzs").read_bytes()

    built = fuzzyset.build(pa.array(KEYS), "ours.fzs", **options)
    assert Path("ours.fzs").read_bytes() == built.to_bytes() == theirs
    builder = fuzzyset.Builder(**options)
    builder.update(iter(KEYS[1:]))
    builder.add(KEYS[0])
    builder.add(None)
    assert builder.to_bytes() == builder.write("again.fzs").to_bytes() == theirs
    with pytest.raises(ValueError, match="finished"):
        builder.add("late")

    Path("asked.txt").write_text("\n".join(users(4000, 9000)))
    answers = [
        line.startswith("MAYBE") for line in command("check", "ours.fzs", "asked.txt").splitlines()
    ]
    for opened in [
        built,
        fuzzyset.open("theirs.fzs", copy=True),
        fuzzyset.from_bytes(memoryview(theirs)),
    ]:
        assert opened.contains(users(4000, 9000)).tolist() == answers
        assert [key in opened for key in users(4000, 9000)] == answers


def test_a_column_shared_among_threads_gives_the_same_file() -> None:
    keys = pa.array([None if row % 9 == 0 else f"{row % 700_000}/x" for row in range(1_000_000)])
    column = pa.chunked_array([keys[:5], keys[5:600_001], keys[600_001:]])
    for options in [{}, {"prefix_through": "/", "sketch": True}, {"memory": 1 << 20}]:
        alone = fuzzyset.build(keys.to_pylist(), threads=1, **options).to_bytes()
        assert fuzzyset.build(column, threads=4, **options).to_bytes() == alone

    with pytest.raises(FileNotFoundError, match="nowhere"):
        fuzzyset.build(column, threads=4, memory=1 << 20, spill_dir="nowhere")


def test_a_build_that_spills_gives_the_same_file() -> None:
    whole = fuzzyset.build(range(100_000), layout="ribbon", threads=1).to_bytes()
    assert fuzzyset.build(range(100_000), "a.fzs", layout="ribbon", memory=0).to_bytes() == whole
    assert os.listdir() == ["a.fzs"]
    with pytest.raises(FileNotFoundError, match="nowhere"):
        fuzzyset.build(range(100_000), memory=0, spill_dir="nowhere")


def test_a_filter_tells_what_it_is() -> None:
    made = fuzzyset.build(KEYS, "a.fzs", layout="ribbon", prefix_through="/", segment_id=7, seed=1)
    assert (made.layout, made.key_count, made.hash, made.seed) == ("ribbon", 5000, "xxh3", 1)
    assert (made.prefix_through, made.prefix_length) == (b"/", None)
    assert (made.segment_id, made.key_schema) == (7, 0)
    assert (made.path, made.nbytes) == (Path("a.fzs").absolute(), os.path.getsize("a.fzs"))
    assert 0.0005 < made.expected_fpp() <= 0.001
    assert 0.4 < made.saturation() < 0.6
    assert "ribbon, 5000 keys" in repr(made)
    assert fuzzyset.build([])


def test_prefixes_get_no_only_where_the_rule_can_tell() -> None:
    starts = ["user/", "user/77", "cat/", "cat", None]
    ruled, plain = fuzzyset.build(KEYS, prefix_through="/"), fuzzyset.build(KEYS)
    assert ruled.contains_prefixes(starts).tolist() == [True, True, False, True, False]
    assert [ruled.contains_prefix(start) for start in starts] == [True, True, False, True, False]
    assert plain.contains_prefixes(starts).tolist() == [True, True, True, True, False]


def test_downsize_merge_and_count_are_the_commands(command: Command) -> None:
    small = fuzzyset.build(KEYS[:1000], "small.fzs", sketch=True)
    large = fuzzyset.build(KEYS[500:], "large.fzs", sketch=True)
    command("downsize", "large.fzs", "--fpp", "0.3", "-o", "theirs.fzs")
    assert large.downsize(fpp=0.3).to_bytes() == Path("theirs.fzs").read_bytes()
    with pytest.warns(fuzzyset.FuzzysetWarning, match="large.fzs: nothing smaller"):
        assert large.downsize("same.fzs", saturation=0.5).nbytes == large.nbytes

    command("merge", "small.fzs", "large.fzs", "-o", "theirs.fzs", "--segment-id", "a")
    with pytest.warns(fuzzyset.FuzzysetWarning, match="no key is lost"):
        merged = fuzzyset.merge([small, "large.fzs"], "ours.fzs", segment_id=10)
    assert Path("ours.fzs").read_bytes() == Path("theirs.fzs").read_bytes()
    assert merged.contains(KEYS).all()

    assert fuzzyset.count(large) == fuzzyset.count("large.fzs") == 4500
    assert fuzzyset.count([small, large]) == int(command("count", "small.fzs", "large.fzs"))
    assert fuzzyset.count(small, keys=KEYS) == fuzzyset.count(keys=KEYS) == fuzzyset.count(merged)


def test_what_cannot_be_combined_is_refused() -> None:
    line, ribbon = fuzzyset.build(KEYS), fuzzyset.build(KEYS, "r.fzs", layout="ribbon")
    with pytest.raises(fuzzyset.IncompatibleError, match=r"b\.fzs: the seed differs"):
        fuzzyset.merge([line, fuzzyset.build(["a"], "b.fzs", seed=1)])
    for call in [lambda: fuzzyset.merge([ribbon]), lambda: ribbon.downsize(fpp=0.5)]:
        with pytest.raises(ValueError, match=r"r\.fzs: a `ribbon` filter is solved once"):
            call()
    with pytest.raises(ValueError, match="sketch=True"):
        fuzzyset.count([line, ribbon])
    with pytest.raises(ValueError, match="no filter"):
        fuzzyset.merge([])
    with pytest.raises(ValueError, match="either fpp or saturation"):
        line.downsize(fpp=0.5, saturation=0.5)


def test_more_keys_than_the_capacity_get_a_warning() -> None:
    with pytest.warns(fuzzyset.FuzzysetWarning, match="exceed capacity=1000"):
        assert fuzzyset.build(KEYS, capacity=1000).contains(KEYS).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fpp": 1}, "rate"),
        ({"fpp": float("nan")}, "rate"),
        ({"fpp": 0.1, "bits_per_key": 9}, "not both"),
        ({"layout": "cuckoo"}, "line, page, ribbon"),
        ({"layout": "ribbon", "capacity": 5}, "ribbon"),
        ({"capacity": -1}, "not from 0"),
        ({"capacity": 10**18}, "1 TiB"),
        ({"seed": 2**32}, "not from 0"),
        ({"prefix_length": 0}, "prefix"),
        ({"prefix_through": "é"}, "one byte"),
    ],
)
def test_a_wrong_option_is_a_value_error(options: dict[str, Any], cause: str) -> None:
    with pytest.raises(ValueError, match=cause):
        fuzzyset.Builder(**options)


def test_a_wrong_path_is_an_os_error_and_loses_no_keys() -> None:
    with pytest.raises(FileNotFoundError) as caught:
        fuzzyset.open("missing.fzs")
    assert (caught.value.errno, caught.value.filename) == (errno.ENOENT, "missing.fzs")
    with pytest.raises(IsADirectoryError):
        fuzzyset.open(".")
    keys = iter(KEYS)
    with pytest.raises(FileNotFoundError):
        fuzzyset.build(keys, "nowhere/a.fzs")
    builder = fuzzyset.Builder()
    builder.update(keys)
    with pytest.raises(FileNotFoundError):
        builder.write("nowhere/a.fzs")
    assert builder.write("a.fzs").key_count == len(KEYS)


def test_a_file_that_is_not_the_filter_does_not_open() -> None:
    data = fuzzyset.build(KEYS, "a.fzs", segment_id=7, key_schema=2).to_bytes()
    assert fuzzyset.open("a.fzs", segment_id=UUID(int=7), key_schema=2).key_count == 5000
    for demand in [{"segment_id": 8}, {"key_schema": 0}]:
        with pytest.raises(fuzzyset.IncompatibleError, match=r"a\.fzs"):
            fuzzyset.open("a.fzs", **demand)
    with pytest.raises(fuzzyset.NotAFilterError):
        fuzzyset.from_bytes(b"ann\nbob\n")
    with pytest.raises(fuzzyset.CorruptError, match="truncated"):
        fuzzyset.from_bytes(data[:-1])


def test_golden_files_open_or_are_refused() -> None:
    valid, invalid = (list(TESTDATA.glob(f"golden/v1/{one}/*.fzs")) for one in ["valid", "invalid"])
    assert min(len(valid), len(invalid)) > 30
    for path in valid:
        assert fuzzyset.open(path, copy=True).to_bytes() == path.read_bytes()
    for path in invalid:
        with pytest.raises(fuzzyset.FuzzysetError):
            fuzzyset.open(path).verify()


@pytest.mark.parametrize("layout", ["line", "page", "ribbon"])
def test_damage_warns_once_and_loses_no_key(layout: Any) -> None:
    fuzzyset.build(KEYS, "a.fzs", layout=layout)
    flip("a.fzs", 5000)
    asks = [
        lambda damaged: damaged.contains(KEYS).all(),
        lambda damaged: all(key in damaged for key in KEYS),
        lambda damaged: all(fuzzyset.SegmentSet({1: damaged}).candidates_for_keys(KEYS)),
    ]
    for ask in asks:
        with pytest.warns(fuzzyset.DamageWarning, match=r"a\.fzs: page 1 is damaged") as caught:
            assert ask(fuzzyset.open("a.fzs"))
        assert [warning.filename for warning in caught] == [__file__]
    for call in [fuzzyset.open("a.fzs").verify, lambda: fuzzyset.open("a.fzs", copy=True)]:
        with pytest.raises(fuzzyset.CorruptError, match="page 1"):
            call()


@pytest.mark.parametrize("catalog", [False, True])
def test_a_segment_set_gives_what_its_filters_would(catalog: bool) -> None:
    filters = {
        f"day-{day}": fuzzyset.build(users(day * 50, day * 50 + 100), fpp=0.05, layout=layout)
        for day, layout in enumerate(["line"] * 100 + ["ribbon"])
    }
    segments = fuzzyset.SegmentSet(filters, catalog=catalog)
    keys = [None, *users(4000, 6000), None, "other"]
    expected = [[day for day, one in filters.items() if key in one] for key in keys]
    assert segments.candidates_for_keys(pa.array(keys)) == expected
    assert [segments.candidates(key) for key in keys] == expected
    assert segments.candidates_for_any(keys[:3]) == [
        day for day in filters if day in expected[1] + expected[2]
    ]


def test_a_segment_with_no_sound_filter_is_always_a_candidate() -> None:
    fuzzyset.build(["a/1"], "a.fzs", prefix_through="/")
    Path("text.fzs").write_text("a/1")
    with pytest.warns(fuzzyset.DamageWarning, match="always a candidate") as caught:
        segments = fuzzyset.SegmentSet({4: "a.fzs", 3: None, 2: "gone.fzs", 1: "text.fzs"})
    assert (len(caught), len(segments)) == (2, 4)
    assert segments.candidates("a/1") == segments.candidates_for_prefix("a/") == [4, 3, 2, 1]
    assert segments.candidates("b/1") == segments.candidates_for_prefix("b/") == [3, 2, 1]
