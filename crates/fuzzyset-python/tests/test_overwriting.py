"""No writer replaces a file that is not a filter, unless it is forced to."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import fuzzyset
import fuzzyset.lucene


def roomy() -> fuzzyset.Filter:
    return fuzzyset.build(range(1000), saturation=0.01)


WRITERS: dict[str, Callable[..., Any]] = {
    "build": lambda path, **force: fuzzyset.build(["a"], path, **force),
    "builder": lambda path, **force: fuzzyset.Builder().write(path, **force),
    "filter": lambda path, **force: roomy().write(path, **force),
    "downsize": lambda path, **force: roomy().downsize(path, fpp=0.1, **force),
    "merge": lambda path, **force: fuzzyset.merge([roomy()], path, **force),
    "lucene": lambda path, **force: fuzzyset.lucene.FuzzySet(9, 0.1, version="10.4").write(
        path, **force
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("content", ["precious", ""])
def test_only_a_writable_filter_is_replaced_without_force(name: str, content: str) -> None:
    write, path = WRITERS[name], Path("notes.txt")
    path.write_text(content)
    with pytest.raises(fuzzyset.NotAFilterError, match=r"notes\.txt: .* force=True"):
        write(path)
    assert path.read_text() == content
    write(path, force=True)
    write(path)
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="write-protected"):
        write(path)
    write(path, force=True)


def test_a_refusal_costs_no_keys() -> None:
    Path("notes.txt").write_text("precious")
    keys, builder = iter(["a"]), fuzzyset.Builder()
    with pytest.raises(fuzzyset.NotAFilterError):
        fuzzyset.build(keys, "notes.txt")
    builder.update(keys)
    with pytest.raises(fuzzyset.NotAFilterError):
        builder.write("notes.txt")
    assert "a" in builder.write("a.fzs")
