"""Slices of a mask, the type of many keys, and streams of arrays."""

import itertools
import threading
import typing
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pytest

import fuzzyset


def test_a_mask_is_sliced_like_a_list() -> None:
    mask = fuzzyset.build([0, 1, 4], fpp=1e-6).contains(range(6))
    flags, ends = [True, True, False, False, True, False], [None, -(2**70), *range(-7, 8), 2**70]
    for bounds in itertools.product(ends, ends, [None, 1, 2, -1, -4, 2**70, -(2**70)]):
        assert mask[slice(*bounds)].tolist() == flags[slice(*bounds)], bounds
    with pytest.raises(ValueError, match="zero"):
        mask[::0]


def test_keys_is_a_type_at_run_time() -> None:
    def count(keys: fuzzyset.Keys) -> None: ...

    assert typing.get_args(typing.get_type_hints(count)["keys"]) == typing.get_args(fuzzyset.Keys)


def test_a_stream_keeps_its_nulls_and_the_type_inside_its_dictionary() -> None:
    flags = pa.DictionaryArray.from_arrays([0], pa.array([1], pa.int8()).cast(pa.bool8()))
    assert True in fuzzyset.build(pa.chunked_array([flags]))
    assert fuzzyset.build([1]).contains(pl.Series([None, None])) == [False, False]


def test_a_long_stream_is_read_by_the_caller_and_loses_no_key() -> None:
    table, readers = pa.table({"key": range(700_000)}), set()

    def batches(fails: bool) -> Iterator[pa.RecordBatch]:
        for batch in table.to_batches(999):
            readers.add(threading.get_ident())
            yield batch
        if fails:
            raise OSError("the source broke")

    stream = pa.RecordBatchReader.from_batches(table.schema, batches(False))
    alone = fuzzyset.build(table, threads=1)
    assert fuzzyset.build(stream, threads=3).to_bytes() == alone.to_bytes()
    assert readers == {threading.get_ident()}
    with pytest.raises(ValueError, match="the source broke"):
        fuzzyset.build(pa.RecordBatchReader.from_batches(table.schema, batches(True)), threads=3)
