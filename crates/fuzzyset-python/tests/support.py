"""What several tests need."""

from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TESTDATA = ROOT / "testdata"

Command = Callable[..., str]


def users(start: int, stop: int) -> list[str]:
    return [f"user/{number}" for number in range(start, stop)]


def flip(path: str | Path, offset: int) -> None:
    data = bytearray(Path(path).read_bytes())
    data[offset] ^= 1
    Path(path).unlink()
    Path(path).write_bytes(data)
