"""Indexes and searches a directory of logs and tables, as the command does."""

from __future__ import annotations

import json
import os
import warnings
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from fuzzyset._native import Directory, IncompleteError, InputWarning, Search

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from typing_extensions import Unpack

    from fuzzyset._types import DirectoryOptions, Layout, Path, WantedKeys

_SHOWN = 5


class IndexReport(SimpleNamespace):
    """How many files had their filters `written`, `kept` unchanged, or `dropped` by `index`."""

    written: int
    kept: int
    dropped: int


def index(
    path: Path,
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

    Records that may have been misread give an `InputWarning`. A file that cannot be read, or with
    `strict=True` such a record, gives an `IncompleteError` once all the others are indexed.
    """
    (written, kept, dropped), messages = _anchored(path, options).update(fpp, layout)
    _report(messages, strict)
    return IndexReport(written=written, kept=kept, dropped=dropped)


def candidates(
    path: Path, keys: WantedKeys, *, strict: bool = False, **options: Unpack[DirectoryOptions]
) -> list[str]:
    """The paths of the files that may hold any of `keys`, by the index alone.

    A file that is not indexed under these options, or has changed since, is always among them.
    So is a file that cannot be searched, or has an unreadable record that may hold a key.
    Options and problems are as for `index`; `ignore_case=True` lets letters match in either case.
    """
    paths, messages = Directory(path, **options).candidates(keys)
    _report(messages, strict)
    return paths


def find(
    path: Path,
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
    return _records(_anchored(path, options).find(keys, strict), strict, parse_float)


def _anchored(path: Path, options: DirectoryOptions) -> Directory:
    """Makes the paths absolute, since the work may go on after a later `os.chdir`."""

    def anchor(path: Path) -> Path:
        return path if os.path.isabs(path) or not path else os.path.join(os.getcwd(), path)

    if index_dir := options.get("index_dir"):
        options["index_dir"] = anchor(index_dir)
    return Directory(anchor(path), **options)


def _records(
    search: Search, strict: bool, parse_float: Callable[[str], Any]
) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(parse_float=parse_float).decode
    while objects := search.take():
        yield from (decode(text.decode()) for text in objects)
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
