"""Opening a plugin's shared library so that its TF_* calls reach tfe, and no one else's do."""

import ctypes
import os
import stat
import struct
from functools import cache

from tfe.bridge.library import PACKAGE
from tfe.runtime import errors

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_LOAD, _DYNAMIC, _STACK = 1, 2, 0x6474E551
_NEEDED, _STRINGS, _SYMBOLS, _STRINGS_SIZE, _SYMBOL_SIZE = 1, 5, 6, 10, 11
_LIBTFE = "libtfe.so"  # Already loaded, so the loader knows it by this name.


def open_library(path: str) -> ctypes.CDLL:
    """`path` is absolute. The library stays loaded, since handles may point into it."""
    _check_file(path)
    try:
        return _open(path)
    except OSError as error:
        raise errors.InvalidArgumentError(f"cannot load {path!r}: {error} [bad-plugin]") from None


@cache
def _open(path: str) -> ctypes.CDLL:
    ours, found = (find_symbol(ctypes.CDLL(name), "TF_NewStatus") for name in (_LIBTFE, None))
    if found == ours:
        return ctypes.CDLL(path, os.RTLD_NOW)
    # A plugin may link nothing and count on the host for its TF_* symbols. Making libtfe global
    # would serve it, but would capture TensorFlow's own calls. So a stub that needs both loads
    # them as one group. DEEPBIND puts the group first, which AddressSanitizer does not allow.
    stub = os.memfd_create("tfe-plugin")  # Never closed: the loader knows the stub by its number.
    os.write(stub, _stub_library([_LIBTFE, path]))
    try:
        return ctypes.CDLL(
            f"/proc/{os.getpid()}/fd/{stub}", os.RTLD_NOW | (os.RTLD_DEEPBIND if found else 0)
        )
    except OSError:
        os.close(stub)
        raise


def find_symbol(library: ctypes.CDLL, symbol: str) -> int | None:
    if not hasattr(library, symbol):
        return None
    return ctypes.cast(library[symbol], ctypes.c_void_p).value


@cache
def _own_header() -> bytes:
    with open(PACKAGE / "lib" / _LIBTFE, "rb") as file:
        return file.read(_HEADER.size)


def _check_file(path: str) -> None:
    """The loader crashes on a library that is cut short, and waits for ever on a pipe."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise errors.InvalidArgumentError(f"{path!r} is not a file [bad-plugin]")
        with open(path, "rb") as file:
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size or not header.startswith(b"\x7fELF"):
                raise errors.InvalidArgumentError(f"{path!r} is not a shared library [bad-plugin]")
            if header[4:6] + header[18:20] != _own_header()[4:6] + _own_header()[18:20]:
                raise errors.InvalidArgumentError(
                    f"{path!r} is built for another processor [bad-plugin]"
                )
            fields = _HEADER.unpack(header)
            file.seek(min(fields[5], status.st_size))
            size = fields[10] * _SEGMENT.size
            table = file.read(size)
    except OSError as error:
        kind = (
            errors.PermissionDeniedError
            if isinstance(error, PermissionError)
            else errors.NotFoundError
        )
        raise kind(f"cannot open the plugin {path!r}: {error.strerror} [bad-plugin]") from None
    if len(table) < size or any(s[2] + s[5] > status.st_size for s in _SEGMENT.iter_unpack(table)):
        raise errors.InvalidArgumentError(
            f"{path!r} is truncated; build or copy it again [bad-plugin]"
        )


def _stub_library(needed: list[str]) -> bytes:
    """An ELF library with no code, and only these dependencies."""
    names = [os.fsencode(name) + b"\0" for name in needed]
    strings = b"\0" + b"".join(names)
    start = _HEADER.size + 3 * _SEGMENT.size
    dynamic_size = 16 * (len(names) + 5)
    symbols = start + dynamic_size
    entries = [(_NEEDED, 1 + sum(map(len, names[:index]))) for index in range(len(names))]
    entries += [(_SYMBOLS, symbols), (_SYMBOL_SIZE, 24), (_STRINGS, symbols + 24)]
    entries += [(_STRINGS_SIZE, len(strings)), (0, 0)]
    body = b"".join(struct.pack("<qQ", *entry) for entry in entries) + bytes(24) + strings
    size, read_write = start + len(body), 6

    ident, kind, machine, version, _, _, _, flags, *_ = _HEADER.unpack(_own_header())
    layout = _HEADER.size, _SEGMENT.size, 3, 0, 0, 0
    return b"".join(
        [
            _HEADER.pack(ident, kind, machine, version, 0, _HEADER.size, 0, flags, *layout),
            _SEGMENT.pack(_LOAD, read_write, 0, 0, 0, size, size, os.sysconf("SC_PAGESIZE")),
            _SEGMENT.pack(_DYNAMIC, read_write, start, start, start, dynamic_size, dynamic_size, 8),
            _SEGMENT.pack(_STACK, read_write, 0, 0, 0, 0, 0, 16),
            body,
        ]
    )
