"""The built-in ops. Each module is a family, which is loaded when one of its ops is first used."""

import importlib
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent


@cache
def _families() -> list[Path]:
    return sorted(path for path in _FOLDER.glob("*.py") if not path.name.startswith("_"))


def load(name: str | None) -> None:
    """Loads the families that may declare the op, or all of them for None.

    Searching their text for the quoted name is far quicker than importing them, and leaves no
    index to keep in step.
    """
    quoted = f'"{name}"'.encode(errors="replace")
    for path in _families():
        if name is None or quoted in path.read_bytes():
            importlib.import_module(f"{__name__}.{path.stem}")
