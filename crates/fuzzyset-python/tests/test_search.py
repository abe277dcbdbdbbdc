"""`index`, `candidates` and `find`, held to the command."""

import json
import shutil
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fuzzyset
from support import TESTDATA, Command


@pytest.mark.parametrize(
    ("folder", "keys", "options", "flags"),
    [
        ("lake", ["A-1002"], {"field": "order_id"}, "--field order_id"),
        ("lake", [501, "Perth"], {"any_field": True}, "--any-field"),
        ("orders", ["a-1042"], {"field": ["order_id"], "ignore_case": True}, "--field order_id -i"),
        ("logs", ["10.2.43.115"], {"words": True, "glob": "*.gz"}, "-w -g *.gz"),
    ],
)
def test_find_gives_the_commands_objects(
    command: Command, folder: str, keys: list[Any], options: dict[str, Any], flags: str
) -> None:
    shutil.copytree(TESTDATA / "sample" / folder, "data", ignore=shutil.ignore_patterns(".*"))
    lines = command("find", "data", *keys, "--json", *flags.split()).splitlines()
    expected = [json.loads(line) for line in lines]
    assert list(fuzzyset.find("data", keys, **options)) == expected
    written = fuzzyset.index("data", **options).written
    assert list(fuzzyset.find("data", keys, **options)) == expected
    again = fuzzyset.index("data", **options)
    assert (again.written, again.kept, again.dropped) == (0, written, 0)
    assert {f"data/{found['path']}" for found in expected} == set(
        fuzzyset.candidates("data", keys, **options)
    )


def test_the_commands_index_serves_and_a_changed_file_is_a_candidate(command: Command) -> None:
    Path("d").mkdir()
    for name in "abc":
        Path(f"d/{name}.csv").write_text(f"7|{name}\n")
    options: dict[str, Any] = {"field": "2", "no_header": True, "separator": "|", "index_dir": "i"}
    assert len(fuzzyset.candidates("d", ["b"], **options)) == 3
    command("index", "d", "--field", "2", "--no-header", "--separator", "|", "--index-dir", "i")
    assert fuzzyset.candidates("d", pa.array(["b", None]), **options) == ["d/b.csv"]
    assert fuzzyset.candidates("d", [], **options) == []
    Path("d/c.csv").write_text("7|bb\n")
    assert fuzzyset.candidates("d", ["b"], **options) == ["d/b.csv", "d/c.csv"]


def test_a_search_stays_in_its_directory(monkeypatch: pytest.MonkeyPatch) -> None:
    for folder, text in [("d", "ann\n" * 9), ("elsewhere/d", "bob\n" * 9)]:
        Path(folder).mkdir(parents=True)
        for number in range(2000):
            Path(f"{folder}/{number}.txt").write_text(text)
    found = fuzzyset.find("d", ["ann"])
    monkeypatch.chdir("elsewhere")
    assert len(list(found)) == 18_000


CALLS = [
    lambda **options: fuzzyset.index("d", field="id", **options),
    lambda **options: fuzzyset.candidates("d", [7], field="id", **options),
    lambda **options: list(fuzzyset.find("d", [7], field="id", **options)),
]


def test_a_misread_record_warns_every_time_or_fails_if_strict() -> None:
    Path("d").mkdir()
    Path("d/a.csv").write_text("name,id\nSmith, Ann,8\n")
    for call in CALLS:
        with pytest.warns(fuzzyset.InputWarning, match=r"a\.csv: line 2: .*\(escape=\)") as caught:
            call()
        assert [warning.filename for warning in caught] == [__file__]
        with pytest.raises(fuzzyset.IncompleteError, match="line 2"):
            call(strict=True)


def test_a_misread_record_that_holds_the_key_is_an_error_and_a_candidate() -> None:
    Path("d").mkdir()
    Path("d/a.csv").write_text("name,id\nSmith, Ann,7\n")
    with pytest.warns(fuzzyset.InputWarning):
        fuzzyset.index("d", field="id")
    with pytest.warns(fuzzyset.InputWarning):
        assert [fuzzyset.candidates("d", [key], field="id") for key in (7, 8)] == [["d/a.csv"], []]
    with pytest.raises(fuzzyset.IncompleteError, match=r'a\.csv: line 2: "7" is here'):
        list(fuzzyset.find("d", [7], field="id"))


def test_links_are_followed_on_request() -> None:
    Path("d").mkdir()
    Path("far").write_text("ann\n")
    Path("d/near").symlink_to("../far")
    with pytest.raises(fuzzyset.IncompleteError, match=r"\(follow=\)"):
        list(fuzzyset.find("d", ["ann"]))
    assert [found["path"] for found in fuzzyset.find("d", ["ann"], follow=True)] == ["near"]


def test_a_search_that_cannot_find_says_so() -> None:
    Path("a.csv").write_text("id,name\n7,\n")
    for search in [fuzzyset.candidates, fuzzyset.find]:
        with pytest.raises(fuzzyset.IncompleteError, match="a key is empty"):
            list(search(".", ["ann", ""], field="name"))
        with pytest.warns(fuzzyset.InputWarning, match="there is no file to search"):
            list(search(".", [7], field="id", glob="*.cvs"))


def test_a_decimal_can_keep_its_digits() -> None:
    price = Decimal("12345678901234567890.10")
    pq.write_table(pa.table({"price": [price]}), "a.parquet")
    (found,) = fuzzyset.find(".", [price], field="price", parse_float=Decimal)
    assert str(found["record"]["price"]) == str(price)


def test_an_unreadable_file_is_an_error_after_the_others_records() -> None:
    Path("d").mkdir()
    Path("d/a.parquet").write_bytes(b"PAR1 and no more")
    Path("d/b.csv").write_text("id\n7\n")
    with pytest.raises(fuzzyset.IncompleteError, match=r"a\.parquet"):
        fuzzyset.index("d", field="id")
    assert fuzzyset.candidates("d", [8], field="id") == ["d/a.parquet"]
    found = fuzzyset.find("d", [7], field="id")
    assert next(found) == {"path": "b.csv", "line": 2, "keys": ["7"], "record": {"id": "7"}}
    with pytest.raises(fuzzyset.IncompleteError, match=r"a\.parquet"):
        next(found)


def test_wrong_arguments_fail_at_the_call() -> None:
    with pytest.raises(FileNotFoundError):
        fuzzyset.find("nowhere", ["a"])
    with pytest.raises(TypeError, match="not one str"):
        fuzzyset.find(".", "ann")
    with pytest.raises(ValueError, match=r"\(field=\)"):
        fuzzyset.find(".", ["a"], header_line=2)
    with pytest.raises(ValueError, match="hexadecimal"):
        fuzzyset.find(".", ["xy"], hex=True)
    Path("a.csv").write_text("id\n7\n")
    with pytest.raises(fuzzyset.IncompleteError, match="user"):
        list(fuzzyset.find(".", [7], field="user"))
