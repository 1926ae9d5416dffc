"""Writes the Python side of the boundary: the cffi module, and how to convert each argument."""

import json
import re
from pathlib import Path

from cffi import FFI

from codegen.entry_points import OWN_PREFIX, Boundary
from codegen.headers import SYSTEM_HEADERS, Function, Parameter

MODULE = "tfe.bridge._ffi"


def write(boundary: Boundary, path: Path) -> None:
    """Writes the module's C source."""
    types = re.sub(r"typedef uintptr_t Ref;", "", boundary.with_refs(boundary.api.types))
    types = re.sub(r"\bconst (?=(\w+ )?\w+;)", "", types)  # cffi assigns to whole structs.
    types = f"typedef uintptr_t Ref;\n{types}\n{boundary.python_table()}"
    cdef, source = [types], [*(f"#include <{name}>" for name in SYSTEM_HEADERS), types]
    for function in boundary.api.functions:
        if function in boundary.in_python:
            cdef.append(f'extern "Python" {boundary.prototype(function, f"py_{function.name}")};')
            continue
        listed = ", ".join(p.declaration for p in function.parameters) or "void"
        prototype = boundary.with_refs(f"{function.result} {function.name}({listed})")
        cdef.append(f"{prototype};")
        # Under a private alias, TensorFlow's function of the same name cannot capture the call.
        alias = f' __asm__("{OWN_PREFIX}{function.name}")' if function.name in boundary.in_c else ""
        source.append(f"{prototype}{alias};")
    cdef.append("static const char* const DESCRIPTION;")
    source.append(f"static const char* const DESCRIPTION = {json.dumps(_describe(boundary))};")

    ffi = FFI()
    ffi.cdef("\n".join(cdef))
    ffi.set_source(MODULE, "\n".join(source))
    ffi.emit_c_code(str(path))


def _describe(boundary: Boundary) -> str:
    """What tfe/bridge/marshal.py reads."""
    headers: dict[str, dict[str, object]] = {}
    for function in boundary.in_python:
        arguments = [
            _describe_argument(boundary, function, p) for p in boundary.arguments(function)
        ]
        signature = [_form(boundary, function.result), arguments]
        headers.setdefault(function.header, {})[function.name] = signature
    return json.dumps({"build": boundary.build_id, "kinds": boundary.kinds, "headers": headers})


def _describe_argument(
    boundary: Boundary, function: Function, parameter: Parameter
) -> list[object]:
    """The argument's name, its form and, for an array, the position of its length."""
    count = None
    form = _form(boundary, parameter.type)
    if parameter.count:
        names = [p.name for p in boundary.arguments(function)]
        count = names.index(parameter.count.lstrip("*"))
        form = _item_form(boundary, parameter.type)
        form = f"outputs {form}" if parameter.is_output else form
    return [parameter.name, form, count]


def _item_form(boundary: Boundary, c_type: str) -> str:
    if c_type in ("const void*", "const char*"):
        return "bytes"
    if c_type in ("const char* const*", "const char**"):
        return "required text"
    return boundary.kind(c_type) or boundary.port(c_type) or "raw"


def _form(boundary: Boundary, c_type: str) -> str:
    if boundary.is_ref(c_type):
        return boundary.kind(c_type) or ""
    if c_type in boundary.api.structs:
        return boundary.port(c_type) or "struct"
    if c_type in ("const char*", "void", "int", "int64_t"):
        return {"const char*": "text", "int64_t": "int"}.get(c_type, c_type)
    return "pointer" if c_type.endswith("*") else "raw"
