"""Lucene's sets and indexes, held to files that Lucene wrote."""

import shutil
from pathlib import Path

import pytest

import fuzzyset
from fuzzyset.lucene import FuzzySet, Index
from support import TESTDATA, Command, flip

LUCENE = TESTDATA / "lucene"
MEMBERS = (LUCENE / "keys/members.txt").read_bytes().split(b"\n")[:1000]


@pytest.mark.parametrize("version", ["10.4.0", "10.5.0"])
def test_a_set_has_lucenes_bytes(command: Command, version: str) -> None:
    stem = LUCENE / f"sets/{version}-optimal-n20000-f0.01-keys1000"
    ours = FuzzySet(20_000, 0.01, version=version)
    ours.update(MEMBERS[1:])
    ours.add(MEMBERS[0])
    ours.write("set.bin")
    assert Path("set.bin").read_bytes() == ours.to_bytes() == Path(f"{stem}.bin").read_bytes()
    smaller = ours.downsize(0.5)
    assert smaller.to_bytes() == Path(f"{stem}-down0.5.bin").read_bytes()
    assert smaller.downsize(0.01) is None
    assert ours.saturation() < smaller.saturation() <= 0.5
    assert ours.expected_fpp() < smaller.expected_fpp()
    assert 950 < ours.estimated_unique_values() < 1050

    theirs = FuzzySet.open(f"{stem}.bin", version)
    assert theirs.contains([*MEMBERS, None, "absent"]).tolist() == [True] * 1000 + [False] * 2
    assert MEMBERS[0] in theirs
    assert "absent" not in theirs


def test_a_set_that_cannot_be_read_is_refused() -> None:
    with pytest.raises(fuzzyset.UnsupportedError):
        FuzzySet.open(LUCENE / "sets/9.5.0-generation-a.bin", "10.4")
    with pytest.raises(fuzzyset.CorruptError):
        FuzzySet.from_bytes(FuzzySet(10, 0.1, version="10.4").to_bytes()[:-1], "10.4")
    with pytest.raises(ValueError, match="not a Lucene version"):
        FuzzySet(10, 0.1, version="ten")


def test_an_index_is_asked_by_name() -> None:
    index = Index(LUCENE / "indexes/9.9.1-joined")
    assert index.segments == ["_0", "_1"]
    assert [index.candidates("id", key) for key in ["id-17", "id-217", None]] == [
        ["_0"],
        ["_1"],
        [],
    ]
    assert index.candidates_for_any("email", ["email-217", "email-17"]) == ["_0", "_1"]
    with pytest.raises(ValueError, match="no segment has the field"):
        index.candidates("Id", "id-17")
    with pytest.raises(fuzzyset.IncompatibleError, match="field 0"):
        index.candidates(0, "id-17")


def test_a_damaged_segment_is_always_a_candidate() -> None:
    shutil.copytree(LUCENE / "indexes/9.9.1-joined", "index")
    flip(next(Path("index").glob("_1*.blm")), 200)
    with pytest.warns(fuzzyset.DamageWarning, match=r"_1.*\.blm"):
        index = Index("index")
    assert index.candidates("id", "id-17") == ["_0", "_1"]
