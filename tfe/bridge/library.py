"""The compiled module, and what its build recorded about the headers."""

import json
from pathlib import Path
from typing import Any

from tfe.bridge._ffi import ffi, lib
from tfe.runtime import process
from tfe.runtime.attrs import to_bytes, to_text

__all__ = [
    "DESCRIPTION",
    "KINDS",
    "PACKAGE",
    "Pointer",
    "address",
    "ffi",
    "fill_buffer",
    "intern",
    "lib",
    "record",
    "text",
]

Pointer = Any  # Any of cffi's values.

PACKAGE = Path(__file__).resolve().parent.parent
DESCRIPTION: dict[str, Any] = json.loads(ffi.string(lib.DESCRIPTION))
KINDS: dict[str, int] = {name: number for number, name in enumerate(DESCRIPTION["kinds"])}


def text(pointer: Pointer) -> str:
    return to_text(ffi.string(pointer))


def intern(name: str) -> Pointer:
    """The Name record, which is never freed."""
    interned = lib.tfe_intern(to_bytes(name))
    if not interned:
        raise MemoryError
    return interned


def record(type_name: str, ref: int) -> Pointer:
    """The C record behind a ref. It is null if the ref is not live."""
    return ffi.cast(f"{type_name}*", lib.tfe_record(ref))


def address(value: object) -> Pointer:
    """A Python object as C sees it. The caller keeps it alive."""
    return ffi.cast("void*", id(value))


def fill_buffer(buffer: Pointer, data: bytes) -> None:
    if not lib.tfe_fill_buffer(buffer, data, len(data)):
        raise MemoryError


@process.on_report
def _turn_callers_away() -> None:
    """Added first, so it runs last. The Python that libtfe starts is never finalised."""
    if not lib.tfe_owns_python():
        lib.tfe_python_is_ending()
