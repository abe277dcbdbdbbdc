"""Checksummed, memory-mapped Bloom and ribbon filters that take whole columns.

>>> import fuzzyset
>>> users = fuzzyset.build(["ann", "bob"], fpp=0.001)
>>> "ann" in users  # True is MAYBE, and False is NO
True
>>> users.contains(["bob", "cy", None]).tolist()
[True, False, False]

A key is a str, bytes, int, bool, date, Decimal or UUID, and stands for its usual text: 7 and "7"
are one key. Many keys are an iterable, or a column of pyarrow, Polars, pandas or NumPy. `Keys` is
the type to annotate them with.
"""

from __future__ import annotations

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from fuzzyset import lucene
from fuzzyset._build import build
from fuzzyset._native import (
    Builder,
    CorruptError,
    DamageWarning,
    Dedup,
    Filter,
    FuzzysetError,
    FuzzysetWarning,
    IncompatibleError,
    IncompleteError,
    InputWarning,
    LockedError,
    Mask,
    NotAFilterError,
    SegmentSet,
    UnsupportedError,
    count,
    from_bytes,
    merge,
)
from fuzzyset._native import __version__ as __version__
from fuzzyset._native import open as open
from fuzzyset._search import IndexReport, candidates, find, index
from fuzzyset._types import Keys

# `open` is left out, so that `import *` does not hide the built-in one.
__all__ = [
    "Builder",
    "CorruptError",
    "DamageWarning",
    "Dedup",
    "Filter",
    "FuzzysetError",
    "FuzzysetWarning",
    "IncompatibleError",
    "IncompleteError",
    "IndexReport",
    "InputWarning",
    "Keys",
    "LockedError",
    "Mask",
    "NotAFilterError",
    "SegmentSet",
    "UnsupportedError",
    "build",
    "candidates",
    "count",
    "find",
    "from_bytes",
    "index",
    "lucene",
    "merge",
]

if TYPE_CHECKING:
    from . import spark as spark
else:

    def __getattr__(name: str) -> object:
        if name == "spark":
            return _import_module("fuzzyset.spark")
        raise AttributeError(f"module 'fuzzyset' has no attribute {name!r}")
