"""De-duplication never calls a key old unless its caller was told that it is new."""

import time
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest

import fuzzyset
from support import Command, flip, users


def test_a_state_is_shared_with_the_command(command: Command) -> None:
    with fuzzyset.Dedup("seen") as seen:
        assert [seen.add(key) for key in ["ann", "ann", None, 7]] == [True, False, False, True]
        mask = seen.update(pa.array(["bob", None, "7", "bob", "cy"]))
        assert mask.tolist() == [True, False, False, False, True]
    Path("more.txt").write_text("ann\ndee\n7\ncy\n")
    assert command("dedup", "seen", "more.txt") == "dee\n"
    with fuzzyset.Dedup("seen") as seen:
        assert seen.contains(["dee", "eve", None]).tolist() == [True, False, False]
        assert "dee" in seen
        assert "eve" not in seen
    with pytest.raises(ValueError, match="closed"):
        seen.add("eve")


def test_repeats_are_found_across_batches() -> None:
    with fuzzyset.Dedup("seen", capacity=100, fpp=1e-9) as seen:
        assert seen.update(users(0, 3000) * 2).tolist() == [True] * 3000 + [False] * 3000


def test_only_a_checkpoint_or_a_clean_exit_saves() -> None:
    def fail() -> None:
        with fuzzyset.Dedup("seen") as seen:
            seen.add("saved")
            seen.checkpoint()
            seen.add("failed")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    fuzzyset.Dedup("seen").add("dropped")
    for save in [False, True]:
        seen = fuzzyset.Dedup("seen")
        seen.add(save)
        seen.close(save=save)
    mask = fuzzyset.Dedup("seen").contains(["saved", "failed", "dropped", False, True])
    assert mask.tolist() == [True, False, False, False, True]


def test_a_close_after_a_failure_does_not_save() -> None:
    with suppress(KeyError), closing(fuzzyset.Dedup("seen")) as seen:
        seen.add("failed")
        raise KeyError
    with closing(fuzzyset.Dedup("seen")) as seen:
        seen.add("delivered")
    assert fuzzyset.Dedup("seen").contains(["failed", "delivered"]) == [False, True]


def test_a_refused_key_leaves_all_the_others_new() -> None:
    with fuzzyset.Dedup("seen") as seen:
        with pytest.raises(TypeError, match="float"):
            seen.update([*range(40_000), 0.5])
        assert not seen.contains(range(40_000)).any()


def test_keys_expire() -> None:
    with fuzzyset.Dedup("seen", expire=timedelta(milliseconds=8)) as seen:
        seen.add("ann")
        time.sleep(0.05)
        assert seen.add("ann")


def test_a_state_that_cannot_be_used_says_why() -> None:
    with fuzzyset.Dedup("seen") as seen:
        seen.add("ann")
        with pytest.raises(fuzzyset.LockedError):
            fuzzyset.Dedup("seen")
    with pytest.raises(fuzzyset.IncompatibleError, match="no expiry"):
        fuzzyset.Dedup("seen", expire=timedelta(days=1))
    flip(next(Path("seen").glob("*.log")), 0)
    with pytest.raises(fuzzyset.CorruptError, match=r"\.log"):
        fuzzyset.Dedup("seen")
