"""Threads, forks, pickles and Ctrl-C."""

import fcntl
import itertools
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pytest

import fuzzyset
from support import TESTDATA, users

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

KEYS = users(0, 5000)
# They take no memory, and far longer than any test.
ENDLESS = np.broadcast_to(7, 10**15)
ENDLESS_RUN = pa.RunEndEncodedArray.from_arrays([10**15], ["ann"])


@contextmanager
def ctrl_c() -> Iterator[None]:
    """Another thread sends it, which it can do only if the GIL is released meanwhile."""
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        yield
    timer.join()


@pytest.mark.parametrize("keys", [ENDLESS, ENDLESS_RUN, itertools.repeat(7)], ids=range(3))
def test_ctrl_c_stops_a_call_on_many_keys(keys: Any) -> None:
    old = fuzzyset.build(["old"], "a.fzs")
    with fuzzyset.Dedup("seen") as seen:
        for call in [lambda keys: fuzzyset.build(keys, "a.fzs"), old.contains, seen.update]:
            with ctrl_c():
                call(keys)
        assert 7 not in seen
    assert Path("a.fzs").read_bytes() == old.to_bytes()


def test_ctrl_c_stops_a_wait_for_the_index() -> None:
    Path("a.txt").write_text("ann\n")
    fuzzyset.index(".")
    with open(".fuzzyset/.fuzzyset-lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with ctrl_c():
            fuzzyset.index(".")


def test_ctrl_c_in_a_write_leaves_the_old_file() -> None:
    # The keys are doubled until the write is still at work when Ctrl-C comes.
    for doublings in range(9):
        old = fuzzyset.build(["old"], "a.fzs").to_bytes()
        builder = fuzzyset.Builder(layout="ribbon", threads=1)
        builder.update(np.arange(200_000 << doublings))
        with ctrl_c():
            builder.write("a.fzs")
            time.sleep(60)
        try:
            builder.finish()  # It waits for the abandoned work.
        except fuzzyset.FuzzysetError:
            break
    assert (os.listdir(), Path("a.fzs").read_bytes()) == (["a.fzs"], old)


def test_a_dedup_that_is_interrupted_while_it_adds_saves_nothing() -> None:
    def keys() -> Iterator[int]:
        yield from range(2_000_000)
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)

    def interrupt(*_: object) -> None:
        if 0 in seen:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    with fuzzyset.Dedup("seen", capacity=100) as seen, pytest.raises(KeyboardInterrupt):
        seen.update(keys())
    signal.signal(signal.SIGALRM, before)
    assert 0 not in fuzzyset.Dedup("seen")


def test_threads_share_every_object() -> None:
    builder, seen = fuzzyset.Builder(), fuzzyset.Dedup("seen", fpp=1e-9)
    lucene, opened = fuzzyset.lucene.FuzzySet(5000, 0.01, version="10.5"), fuzzyset.build(KEYS)

    def work(start: int) -> int:
        keys = KEYS[start : start + 1000]
        for one in [builder, lucene]:
            one.update(pa.array(keys[1:]))
            one.add(keys[0])
        assert opened.contains(keys).all()
        return seen.update(keys[1:]).sum() + seen.add(keys[0])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, range(0, 5000, 50))) == 5000
    sys.setswitchinterval(interval)
    assert builder.to_bytes() == opened.to_bytes()
    assert lucene.contains(KEYS).all()


def test_keys_may_come_from_code_that_calls_back() -> None:
    with fuzzyset.Dedup("seen") as seen:
        assert seen.update(key for key in range(40_000) if key not in seen).all()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_filter_serves_a_pool(method: str) -> None:
    asked = [users(4000, 6000), users(0, 10)]
    with multiprocessing.get_context(method).Pool(2) as pool:
        for one in [fuzzyset.build(KEYS, "a.fzs", layout="ribbon"), fuzzyset.build(KEYS)]:
            assert pool.map(one.contains, asked) == [one.contains(keys) for keys in asked]
        assert pool.apply(fuzzyset.build, (KEYS,)).to_bytes() == one.to_bytes()
        with pytest.raises(fuzzyset.NotAFilterError):
            pool.apply(fuzzyset.from_bytes, (b"text",))


def in_a_fork(work: Callable[[], None]) -> None:
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_fork_can_ask_and_search_but_cannot_touch_its_parents_state() -> None:
    Path("d").mkdir()
    Path("d/a.txt").write_text("ann\n")
    opened, builder = fuzzyset.build(KEYS, "a.fzs"), fuzzyset.Builder()
    found, seen = fuzzyset.find("d", ["ann"]), fuzzyset.Dedup("seen")

    def child() -> None:
        assert opened.contains(KEYS).all()
        assert fuzzyset.index("d").written == len(list(fuzzyset.find("d", ["ann"]))) == 1
        for call in [seen.checkpoint, lambda: seen.add(1), builder.finish, lambda: next(found)]:
            with pytest.raises(ValueError, match="not to a fork"):
                call()

    in_a_fork(child)
    assert seen.add(1)
    assert next(found)["record"] == "ann"


def test_a_child_does_not_keep_the_lock_of_its_dead_parent() -> None:
    program = """
import multiprocessing, os, fuzzyset
def linger():
    os.write(1, b"started\\n")
    os.read(given, 1)
given = os.dup(0)
fuzzyset.Dedup("closed").close()
states = [fuzzyset.Dedup(name) for name in ["one", "two"]]
child = multiprocessing.get_context("fork").Process(target=linger)
child.start()
child.join()
"""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", program], stdin=pipe, stdout=pipe) as parent:
        assert parent.stdout
        assert parent.stdout.readline() == b"started\n"
        with pytest.raises(fuzzyset.LockedError):
            fuzzyset.Dedup("one")
        parent.kill()
        parent.wait()
        # The child lives until the block ends and closes its stdin.
        for name in ["one", "two"]:
            fuzzyset.Dedup(name).close()


def test_a_pickle_never_becomes_another_filter(monkeypatch: pytest.MonkeyPatch) -> None:
    pickled = pickle.dumps(fuzzyset.build(KEYS, "a.fzs"))
    assert len(pickled) < 1000
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("/")
        assert pickle.loads(pickled).contains(KEYS).all()
    fuzzyset.build(users(1, 5001), "a.fzs")
    with pytest.raises(fuzzyset.IncompatibleError, match="replaced"):
        pickle.loads(pickled)


def test_sets_and_indexes_pickle() -> None:
    lucene = fuzzyset.lucene.FuzzySet(10, 0.01, version="10.4")
    lucene.add("ann")
    segments = fuzzyset.SegmentSet({"a": fuzzyset.build(["ann"]), "b": None}, catalog=True)
    index = fuzzyset.lucene.Index(TESTDATA / "lucene/indexes/9.9.1-joined")
    lucene, segments, index = pickle.loads(pickle.dumps((lucene, segments, index)))
    assert ("ann" in lucene, lucene.version) == (True, "10.4.0")
    assert segments.candidates_for_keys(["ann", "bob"]) == [["a", "b"], ["b"]]
    assert index.candidates("id", "id-17") == ["_0"]
