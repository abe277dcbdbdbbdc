"""Equal values find each other, whichever spelling or container each comes in."""

from datetime import datetime, time, timezone
from decimal import Decimal
from hashlib import md5
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fuzzyset
import fuzzyset.lucene

DIGESTS = [md5(b"%d" % number).digest() for number in range(3000)]
IDS = [UUID(bytes=digest) for digest in DIGESTS[:300]]
CENTS = [Decimal(number).quantize(Decimal("0.01")) for number in range(-100, 200)]

# Each group holds the same values in several forms.
GROUPS: dict[str, list[Any]] = {
    "digests": [DIGESTS, np.array(DIGESTS), np.array(DIGESTS, "V16"), pa.array(DIGESTS)],
    "numbers": [range(-100, 200), CENTS, pl.Series(CENTS), pa.array(CENTS, pa.decimal128(9, 4))],
    "fractions": [[Decimal("1.5")], [Decimal("1.50")], pa.array([Decimal("1.500")])],
    "uuids": [IDS, pl.Series(pa.array(IDS)), pa.array(DIGESTS[:300], pa.binary(16))],
}
# Only a filter takes a key that ends in NULs for the same key without them.
ENDS_IN_NULS = [["a\0", "bcd"], np.array(["a\0", "bcd"]), np.array([b"a\0", b"bcd"], "S9")]


def scalars(keys: Any) -> list[Any]:
    """The keys one by one, if they are Python's own values."""
    return list(keys) if isinstance(keys, list | range) else []


@pytest.mark.parametrize("forms", [*GROUPS.values(), ENDS_IN_NULS], ids=[*GROUPS, "nuls"])
@pytest.mark.parametrize("options", [{}, {"layout": "ribbon"}, {"capacity": 7000}])
def test_a_filter_of_one_form_holds_the_others(forms: list[Any], options: dict[str, Any]) -> None:
    for added in forms:
        built = fuzzyset.build(added, fpp=1e-9, **options)
        segments = fuzzyset.SegmentSet({"empty": fuzzyset.build([]), "a": built, "b": built})
        for asked in forms:
            assert built.contains(asked).all()
            assert segments.candidates_for_keys(asked) == [["a", "b"]] * len(asked)
            assert segments.candidates_for_any(asked[:1]) == ["a", "b"]
            assert all(key in built for key in scalars(asked))
            assert all(segments.candidates(key) == ["a", "b"] for key in scalars(asked))


@pytest.mark.parametrize("name", GROUPS)
def test_a_lucene_set_and_a_dedup_of_one_form_hold_the_others(name: str) -> None:
    for number, added in enumerate(GROUPS[name]):
        lucene = fuzzyset.lucene.FuzzySet(10_000, 0.001, version="10.4")
        lucene.update(added)
        with fuzzyset.Dedup(str(number), capacity=10_000) as seen:
            assert seen.update(added).all()
            for asked in GROUPS[name]:
                assert lucene.contains(asked).all()
                assert seen.contains(asked).all()
                assert all(key in lucene and key in seen for key in scalars(asked))
            assert not any(seen.update(asked).any() for asked in GROUPS[name])


def test_a_key_that_is_added_alone_has_its_aliases() -> None:
    builder, lucene = fuzzyset.Builder(fpp=1e-9), fuzzyset.lucene.FuzzySet(9, 1e-6, version="10.4")
    with fuzzyset.Dedup("seen") as seen:
        for add in [builder.add, lucene.add, seen.add]:
            add(Decimal("42.00"))
        assert (42 in builder.finish(), 42 in lucene, seen.add(42)) == (True, True, False)


def test_look_alikes_stay_apart() -> None:
    built = fuzzyset.build([Decimal(420), Decimal("1.10"), "7.0", b"a"], fpp=1e-9)
    assert not built.contains([42, Decimal("42.0"), Decimal("1.01"), 7, b"a\0b", b"\0a"]).any()
    with fuzzyset.Dedup("seen") as seen:
        keys = [b"a", b"a\0", Decimal("4.0"), None, 4, 5, Decimal("5.0"), "6.0", 6]
        assert seen.update(keys) == [True, True, True, False, False, True, False, True, True]


@pytest.mark.parametrize("options", [{}, {"layout": "ribbon"}, {"prefix_length": 2}])
def test_aliases_are_not_counted(options: dict[str, Any]) -> None:
    prices = pa.array(np.arange(600_000, dtype="i4")).cast(pa.decimal128(12, 2))
    built = fuzzyset.build(prices, sketch=True, threads=1, **options)
    assert built.key_count == 600_000
    assert fuzzyset.count([built, built]) == fuzzyset.count(keys=prices)
    assert built.contains(np.arange(600_000)).all()
    assert built.expected_fpp() <= 0.001
    spilled = fuzzyset.build(prices, sketch=True, threads=3, memory=1 << 20, **options)
    assert spilled.to_bytes() == built.to_bytes()


AT = datetime(2026, 1, 31, 8, 30, 0, 250_000)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ([42.0, float("nan")], "42"),
        ([np.float32(0.1)], "0.1"),
        (pd.Series([42, None]), "42"),
        (pa.array([None, 0.1], pa.float32()), "0.1"),
        (pl.Series([-2.5]), "-2.5"),
        ([AT, pd.NaT], "2026-01-31T08:30:00.250000"),
        ([AT.replace(tzinfo=timezone.utc)], "2026-01-31T08:30:00.250000+00:00"),
        (np.array([AT, None], "datetime64[ms]"), "2026-01-31T08:30:00.250"),
        ([np.datetime64(AT, "ms")], "2026-01-31T08:30:00.250"),
        (pa.array([datetime(2000, 1, 1), AT])[1:], "2026-01-31T08:30:00.250"),
        (pa.array([AT], pa.timestamp("ns", "Asia/Tokyo")), "2026-01-31T08:30:00.250Z"),
        ([time(8, 30)], "08:30:00"),
        (pa.array([time(8, 30)], pa.time32("s")), "08:30:00"),
    ],
)
def test_a_search_takes_floats_and_times(keys: Any, text: str) -> None:
    Path("a.txt").write_text(f"NaN\nNaT\n{text}\n")
    assert [found["record"] for found in fuzzyset.find("a.txt", keys)] == [text]
