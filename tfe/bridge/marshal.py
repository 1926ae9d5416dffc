"""Makes a plain Python function the body of a C function, going by its declaration.

The function gets objects for opaque pointers, `str` for strings, and `bytes` or a list for an
array, whose length is not passed apart. It gets no status: it raises. It returns objects too. A
delete function needs a body only if there is more to do than to let the object go.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tfe.bridge import arrays, objects, statuses
from tfe.bridge.library import Pointer, ffi, intern, lib, record, text
from tfe.runtime.errors import InvalidArgumentError

Convert = Callable[[Any], Any]

MAX_BYTES = 2**31 - 1  # Protobuf's limit, and so that of every block of bytes.

_READERS: dict[str, Convert] = {
    "text": lambda pointer: text(pointer) if pointer else None,
    "TFE_TensorHandle": lambda ref: objects.tensor_of(ref) if ref else None,
    "TFE_Op": partial(record, "Op"),
    "TFE_OpAttrs": partial(record, "Op"),
    "TF_Tensor": arrays.from_c,
}
_WRITERS: dict[str, Convert] = {
    "text": lambda value: intern(value).text,
    "TFE_Context": objects.context_ref,
    "TFE_TensorHandle": objects.handle_for,
    "TF_Tensor": arrays.to_c,
}
_PLAIN = ("raw", "int", "pointer", "void")
_FAILURES = {"void": None, "int": -1, "text": ffi.NULL, "pointer": ffi.NULL}


def _same(value: Any) -> Any:
    return value


def _reader(form: str) -> Convert:
    if form in _PLAIN:
        return _same
    return _READERS.get(form, lambda ref: objects.table[ref] if ref else None)


def _writer(form: str) -> Convert:
    if form in _PLAIN:
        return _same
    # An int is a ref that the body keeps, and the caller only borrows.
    return _WRITERS.get(
        form, lambda value: value if type(value) is int else objects.keep(value, form)
    )


def _read_array(name: str, form: str, items: Pointer, count: Any) -> Any:
    count = count if isinstance(count, int) else count[0]
    if form == "outputs":
        return objects.Outputs(items, count)
    if count and not items:
        return None
    if form != "bytes":
        return [*map(_reader(form), ffi.unpack(items, count))] if count else []
    if count > MAX_BYTES:
        raise InvalidArgumentError(
            f"`{name}` has {count} bytes, and the limit is 2 GiB [too-large]"
        )
    return ffi.buffer(items, count)[:] if count else b""


def _argument_reader(
    position: int, name: str, form: str, count: int | None
) -> Callable[[Sequence[Any]], Any]:
    if count is not None:
        return lambda values: _read_array(name, form, values[position], values[count])
    read = _reader(form)
    return lambda values: read(values[position])


def _converting(body: Callable[..., Any], result: str, arguments: list[Any]) -> Callable[..., Any]:
    lengths = {count for _, _, count in arguments}
    readers = [
        _argument_reader(i, *argument) for i, argument in enumerate(arguments) if i not in lengths
    ]
    write, failure = _writer(result), _FAILURES.get(result, 0)

    def serve(*values: Any) -> Any:
        try:
            return write(body(*[read(values) for read in readers]))
        except BaseException as error:
            statuses.report(error)
            return failure

    return serve


def _deleting(body: Callable[[Any], None] | None) -> Callable[[int], None]:
    def delete(ref: int) -> None:
        value = objects.table[ref] if ref else None
        try:
            if body and ref:
                body(value)
        finally:
            objects.drop(ref)

    return _converting(delete, "void", [("object", "raw", None)])


def serve(name: str, body: Callable[..., Any] | None, result: str, arguments: list[Any]) -> None:
    """Points the C function's trampoline at its body."""
    if "Delete" in name and len(arguments) == 1:
        body = _deleting(body)
    elif body is None:
        raise NotImplementedError(f"{name} is declared, but has no body in csrc/ or tfe/capi/")
    else:
        body = _converting(body, result, arguments)
    ffi.def_extern(f"py_{name}")(body)
    setattr(lib.tfe_python, name, getattr(lib, f"py_{name}"))
