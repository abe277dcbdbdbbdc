"""The benchmark's writer of objects, and its peers: runs the call on each line of stdin.

Each reply is a line of JSON: the seconds that the call took, and the numbers that it returned. The
peers are timed in this one warm process, and keep their connections.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector, S3FileSystem

KEY, SECRET = os.environ["FUZZYSET_S3_KEY"], os.environ["FUZZYSET_S3_SECRET"]
DIRECT, DELAYED = os.environ["FUZZYSET_S3_ENDPOINT"], sys.argv[1]
direct, delayed = (
    S3FileSystem(access_key=KEY, secret_key=SECRET, region="us-east-1", endpoint_override=endpoint)
    for endpoint in (DIRECT, DELAYED)
)


def ids(first: int, count: int) -> Any:
    """The ids of some rows. They are even, and in no order, so statistics rule nothing out."""
    scattered = np.arange(first + 1, first + count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    return (scattered >> 4 << 1).astype(np.int64)


def write(folder: str, first: int, count: int, rows: int) -> list[int]:
    def one(file: int) -> int:
        random, sink = np.random.default_rng(file), pa.BufferOutputStream()
        columns = {
            "row": np.arange(file * rows, (file + 1) * rows),
            "id": ids(file * rows, rows),
            "page": np.char.add("/shop/item/", random.integers(5000, size=rows).astype(str)),
            "amount": random.random(rows),
        }
        pq.write_table(pa.table(columns), sink)
        with direct.open_output_stream(f"{folder}/{file:04}.parquet") as out:
            return int(out.write(sink.getvalue()))

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(one, range(first, first + count)))


def sizes(folder: str) -> list[int]:
    return [
        file.size
        for file in direct.get_file_info(FileSelector(folder, recursive=True))
        if file.is_file
    ]


def with_polars(folder: str, key: int) -> list[int]:
    options = {
        "aws_endpoint_url": DELAYED,
        "aws_access_key_id": KEY,
        "aws_secret_access_key": SECRET,
        "aws_region": "us-east-1",
    }
    table = pl.scan_parquet(f"s3://{folder}/*.parquet", storage_options=options)
    return table.filter(pl.col("id") == key).collect()["row"].to_list()


def with_pyarrow(folder: str, key: int) -> list[int]:
    table = ds.dataset(folder, filesystem=delayed).to_table(filter=ds.field("id") == key)
    return list(table["row"].to_pylist())


CALLS: dict[str, Callable[..., list[int]]] = {
    "write": write,
    "id": lambda row: ids(row, 1).tolist(),
    "sizes": sizes,
    "Polars": with_polars,
    "pyarrow": with_pyarrow,
}

for line in sys.stdin:
    name, *arguments = json.loads(line)
    start = time.perf_counter()
    numbers = CALLS[name](*arguments)
    print(json.dumps([time.perf_counter() - start, numbers]), flush=True)
