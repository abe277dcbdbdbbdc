"""The package's stubs, docstrings, dependencies and manual."""

import doctest
import importlib.metadata
import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

import fuzzyset
from fuzzyset import _native, _types
from support import ROOT


def test_the_fast_path_for_one_key_is_in_place_and_takes_only_filters() -> None:
    assert "__contains__" not in vars(fuzzyset.Filter)
    (base,) = fuzzyset.Filter.__bases__
    with pytest.raises(TypeError):
        _ = "ann" in type("Other", (base,), {})()
    with pytest.raises(TypeError):
        _ = "ann" in type("Other", (dict, base), {"__contains__": base.__contains__})()


def test_the_stubs_are_the_modules() -> None:
    line = [sys.executable, "-m", "mypy.stubtest", "fuzzyset._native"]
    Path("mypy.ini").write_text("[mypy]\nignore_missing_imports = True\n")
    done = subprocess.run(
        [*line, "--mypy-config-file", "mypy.ini"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (Path(fuzzyset.__file__).parent / "py.typed").exists()


@pytest.mark.parametrize(
    ("native", "typed"),
    [
        (_native.Builder, _types.BuilderOptions),
        (_native.Directory, _types.DirectoryOptions),
    ],
)
def test_the_types_of_options_have_every_keyword(native: Any, typed: Any) -> None:
    assert set(inspect.signature(native).parameters) - {"path", "table"} == typed.__optional_keys__


def test_every_public_name_has_a_docstring() -> None:
    modules = [fuzzyset, fuzzyset.lucene, fuzzyset.spark]
    items = [fuzzyset.open, *(getattr(one, name) for one in modules for name in one.__all__)]
    classes = [item for item in items if inspect.isclass(item)]
    items += [item for one in classes for name, item in vars(one).items() if name[0] != "_"]
    assert [item for item in items if not item.__doc__] == []
    assert doctest.testmod(fuzzyset)[:2] == (0, 4)


def test_nothing_else_is_required_or_imported() -> None:
    assert all("extra" in need for need in importlib.metadata.requires("fuzzyset"))
    program = "import sys, fuzzyset; fuzzyset.build({1}).contains({2}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "pandas", "pyarrow", "pyspark", "typing_extensions"} & set(loaded)


PAGES = [
    "README.md",
    "docs/python.md",
    "docs/spark.md",
    "docs/tables.md",
    "crates/fuzzyset-python/README.md",
]


@pytest.mark.parametrize("page", [pytest.param(page, id=page.replace("/", "-")) for page in PAGES])
def test_the_examples_run(page: str, request: pytest.FixtureRequest) -> None:
    examples = re.findall(
        r"^```python\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL
    )
    assert examples
    if "spark" in page:
        request.getfixturevalue("spark")
    names: dict[str, Any] = {}
    for example in examples:
        exec(compile(example, page, "exec"), names)  # noqa: S102
