"""DuckDB for the benchmark: runs the statement on each line of stdin, in one warm connection.

Each reply is a line of JSON: the seconds that the statement took, and the first cell of each row.
"""

import json
import sys
import time

import duckdb

connection = duckdb.connect()
for statement in sys.stdin:
    start = time.perf_counter()
    rows = connection.execute(statement).fetchall()
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, [str(row[0]) for row in rows]]), flush=True)
