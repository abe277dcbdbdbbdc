"""Indexes and searches a directory of logs and tables, as the command does."""

from __future__ import annotations

import json
import os
import re
import warnings
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from fuzzyset._native import Directory, IncompleteError, InputWarning, Search
from fuzzyset._tables import Snapshot, snapshot_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from typing_extensions import Unpack

    from fuzzyset._types import DirectoryOptions, Layout, Path, Searchable, WantedKeys

_SHOWN = 5

# `pathlib` turns `s3://bucket` into `s3:/bucket`, which must be refused and not taken for a folder.
_URL = re.compile(r"\w+://|(s3a?|gs|az|abfss?):/")


class IndexReport(SimpleNamespace):
    """How many files had their filters `written`, `kept` unchanged, or `dropped` by `index`."""

    written: int
    kept: int
    dropped: int


def index(
    path: Searchable,
    *,
    fpp: float | None = None,
    layout: Layout | None = None,
    strict: bool = False,
    **options: Unpack[DirectoryOptions],
) -> IndexReport:
    """Brings the index of a directory, or of one file, up to date. It uses all cores.

    A key is a whole line, or a value of `field` (a name, or several), or with `words=True` a word
    inside either. The other options are the command's flags: any_field, glob, follow, index_dir,
    format, records, encoding, hex, header_line, no_header, separator, escape and no_quotes. `fpp`
    and `layout` default to those of the existing index. A new index gets a rate of 0.001.

    `path` and `index_dir` may be `s3://`, `gs://` or `az://` URLs. `storage_options` then adds to
    the settings in the environment. `path` may also be a `deltalake.DeltaTable` or a pyiceberg
    `Table`, whose live rows are searched. A table's bare folder needs `files`, a list of the files
    to take, or else `all_files=True`, which takes deleted rows too.

    Records that may have been misread give an `InputWarning`. A file that cannot be read, or with
    `strict=True` such a record, gives an `IncompleteError` once all the others are indexed.
    """
    directory, _ = _open(path, options, anchored=True)
    (written, kept, dropped), messages = directory.update(fpp, layout)
    _report(messages, strict)
    return IndexReport(written=written, kept=kept, dropped=dropped)


def candidates(
    path: Searchable, keys: WantedKeys, *, strict: bool = False, **options: Unpack[DirectoryOptions]
) -> list[str]:
    """The paths or URLs of the files that may hold any of `keys`, by the index alone.

    A file that is not indexed under these options, or has changed since, is always among them.
    So is a file that cannot be searched, or has an unreadable record that may hold a key.
    Options and problems are as for `index`; `ignore_case=True` lets letters match in either case.
    """
    directory, snapshot = _open(path, options, anchored=False)
    paths, messages = directory.candidates(keys)
    _report(messages, strict)
    if snapshot:
        snapshot.require_whole(paths)
    return paths


def find(
    path: Searchable,
    keys: WantedKeys,
    *,
    strict: bool = False,
    parse_float: Callable[[str], Any] = float,
    **options: Unpack[DirectoryOptions],
) -> Iterator[dict[str, Any]]:
    """The records that have any of `keys`, as they are found. No index is needed, but one helps.

    Each is an object of `fuzzyset find --json`: `path` below the directory, `line` (in Parquet
    `row`), the `keys` that it has, and the `record`. Options are as for `candidates`. Problems are
    as for `index`, and come after the last record. It is an `IncompleteError` too if a file could
    not be searched, or if a record that could not be read holds a key's text.

    A number with a fraction goes through `parse_float`: `decimal.Decimal` keeps all its digits.
    """
    directory, snapshot = _open(path, options, anchored=True)
    return _records(directory.find(keys, strict), snapshot, strict, parse_float)


def _open(
    path: Searchable, options: DirectoryOptions, *, anchored: bool
) -> tuple[Directory, Snapshot | None]:
    """`anchored` makes local paths absolute, for work that may go on after a later `os.chdir`."""

    def anchor(path: Path) -> Path:
        is_whole = not path or os.path.isabs(path) or _URL.match(os.fsdecode(path))
        return path if is_whole or not anchored else os.path.join(os.getcwd(), path)

    if index_dir := options.get("index_dir"):
        options["index_dir"] = anchor(index_dir)
    if (files := options.get("files")) is not None:
        if isinstance(files, (str, os.PathLike)):
            raise TypeError("files is a list of paths or URLs, not one")
        options["files"] = list(files)
    given = dict(options.get("storage_options") or {})
    options["storage_options"] = given
    if isinstance(path, (str, os.PathLike)):
        return Directory(anchor(path), **options), None
    snapshot = snapshot_of(path)
    if files is not None or options.get("all_files"):
        raise ValueError("a table lists its own files; for files= or all_files=, give its path")
    options["storage_options"] = snapshot.storage_options | given
    return Directory(snapshot.root, table=(snapshot.columns, snapshot.files), **options), snapshot


def _records(
    search: Search, snapshot: Snapshot | None, strict: bool, parse_float: Callable[[str], Any]
) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(parse_float=parse_float).decode
    found = (decode(text.decode()) for objects in iter(search.take, []) for text in objects)
    yield from snapshot.live(found) if snapshot else found
    _report(search.finish(), strict)


def _report(messages: tuple[list[str], list[str], list[str]], strict: bool) -> None:
    errors, losses, advice = messages
    if errors or (strict and losses):
        raise IncompleteError(_summary("the result is incomplete", errors + losses))
    if losses or advice:
        heading = "records may have been missed" if losses else "nothing was missed, but"
        warnings.warn(_summary(heading, losses + advice), InputWarning, stacklevel=3)


def _summary(heading: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
    return "\n  ".join([f"{heading}:", *lines[:_SHOWN], *more])
