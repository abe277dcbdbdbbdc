"""A filter in one call."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from fuzzyset._native import Builder, Filter, require_replaceable

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from fuzzyset._types import BuilderOptions, Keys, Path


def build(
    keys: Keys, path: Path | None = None, *, force: bool = False, **options: Unpack[BuilderOptions]
) -> Filter:
    """Makes a filter of `keys`, an iterable or a column, and returns it.

    With `path`, that file is created or replaced, atomically and durably; without, the filter is in
    memory. The options are those of `Builder`, such as `fpp=0.001` and `layout="ribbon"`.
    `ranges=True` makes a range filter, for `Filter.contains_range`.

    A file that is not a filter, or is write-protected, is replaced only with `force=True`.
    """
    if path is not None:
        options.setdefault("spill_dir", directory_for(path))
        if not force:
            require_replaceable(path)
    builder = Builder(**options)
    builder.update(keys)
    return builder.finish() if path is None else builder.write(path, force=force)


def directory_for(path: Path) -> str:
    """The directory of a file to be written. A wrong one fails here, before any key is read."""
    directory = os.path.dirname(path) or os.curdir
    os.stat(os.path.join(directory, ""))
    return directory
