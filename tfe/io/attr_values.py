"""Attribute values, shapes and tensors, to and from their messages."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfe.io import protos
from tfe.runtime import dtypes
from tfe.runtime.attrs import AttrPlaceholder, NameAttrs, kind_of, to_bytes, to_shape, to_text
from tfe.runtime.cpu import HOST
from tfe.runtime.dtypes import Array, DType
from tfe.runtime.errors import InvalidArgumentError, UnimplementedError
from tfe.runtime.shapes import TensorShape, show
from tfe.runtime.tensor import Tensor


def _invalid(problem: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{problem} [bad-proto]")


def read_dtype(number: int) -> DType:
    if number not in dtypes.BY_ENUM:
        raise _invalid(f"{number} is not a dtype")
    return dtypes.BY_ENUM[number]


def read_shape(message: Any) -> TensorShape | None:
    return to_shape(None if message.unknown_rank else [dim.size for dim in message.dim])


def write_shape(shape: TensorShape | None) -> Any:
    dims = [{"size": size} for size in shape or ()]
    return protos.new("TensorShapeProto", unknown_rank=shape is None, dim=dims)


# The field that lists a dtype's elements, and the NumPy type that has the same bits.
_ELEMENT_FIELDS = {
    "float32": ("float_val", "float32"),
    "float64": ("double_val", "float64"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
    "float16": ("half_val", "uint16"),
    "bfloat16": ("half_val", "uint16"),
    "int64": ("int64_val", "int64"),
    "uint32": ("uint32_val", "uint32"),
    "uint64": ("uint64_val", "uint64"),
    "bool": ("bool_val", "bool"),
}


def _listed_elements(message: Any, dtype: DType) -> Array:
    if dtype is dtypes.string:
        return np.array(list(message.string_val), object)
    if message.float8_val:
        return np.frombuffer(message.float8_val, np.uint8).view(dtype._numpy)
    field, bits = _ELEMENT_FIELDS.get(dtype.name, ("int_val", None))
    values = list(getattr(message, field))
    if dtype.is_complex and len(values) % 2:
        raise _invalid("a complex tensor has an odd number of parts")
    listed = np.array(values, bits if field not in ("int_val", "half_val") else np.int32)
    return listed.astype(bits or dtype._numpy).view(dtype._numpy)


def read_tensor(message: Any) -> Tensor:
    dtype, shape = read_dtype(message.dtype), read_shape(message.tensor_shape)
    if shape is None or -1 in shape or dtype in (dtypes.resource, dtypes.variant):
        raise _invalid("a tensor must have a known shape, and hold numbers or strings")
    count, content = math.prod(shape), message.tensor_content
    if content:
        if dtype is dtypes.string or len(content) != count * dtype.size:
            raise _invalid(
                f"{len(content)} bytes are not a {dtype.name} tensor of shape {show(shape)}"
            )
        array = np.frombuffer(content, dtype._numpy)
    else:  # The last element that is listed fills the rest.
        listed = _listed_elements(message, dtype)[:count]
        array = np.empty(count, dtype._numpy)
        array[: len(listed)] = listed
        array[len(listed) :] = listed[-1] if len(listed) else b"" if dtype is dtypes.string else 0
    return Tensor(array.reshape(shape), HOST.kind(dtype))


def write_tensor(tensor: Tensor) -> Any:
    array = tensor._array()
    message = protos.new(
        "TensorProto", dtype=tensor.dtype.as_datatype_enum, tensor_shape=write_shape(tensor.shape)
    )
    if tensor.dtype is dtypes.string:
        message.string_val.extend(array.reshape(-1))
    elif tensor.dtype in dtypes.OBJECTS:
        raise UnimplementedError(f"a {tensor.dtype.name} tensor cannot be serialized")
    else:
        message.tensor_content = array.tobytes()
    return message


def read_name_attrs(message: Any) -> NameAttrs:
    return NameAttrs(
        to_text(message.name), {to_text(e.key): read_attr(e.value) for e in message.attr}
    )


def write_name_attrs(value: NameAttrs) -> Any:
    entries = [{"key": to_bytes(k), "value": write_attr(v)} for k, v in sorted(value.attrs.items())]
    return protos.new("NameAttrList", name=to_bytes(value.name), attr=entries)


Convert = Callable[[Any], Any]

# For each kind of attribute: its field, and how to read and write one item.
_FIELDS: dict[str, tuple[str, Convert, Convert]] = {
    "string": ("s", to_text, to_bytes),
    "int": ("i", int, int),
    "float": ("f", float, float),
    "bool": ("b", bool, bool),
    "type": ("type", read_dtype, lambda dtype: dtype.as_datatype_enum),
    "shape": ("shape", read_shape, write_shape),
    "tensor": ("tensor", read_tensor, write_tensor),
    "func": ("func", read_name_attrs, write_name_attrs),
}
_READERS = {field: read for field, read, _ in _FIELDS.values()}


def read_attr(message: Any) -> Any:
    field = message.WhichOneof("value")
    if field is None:
        raise _invalid("the AttrValue holds no value")
    if field == "placeholder":
        return AttrPlaceholder(to_text(message.placeholder))
    if field == "list":
        return tuple(
            read(item) for name, read in _READERS.items() for item in getattr(message.list, name)
        )
    return _READERS[field](getattr(message, field))


def write_attr(value: Any) -> Any:
    if isinstance(value, AttrPlaceholder):  # No list can hold one.
        return protos.new("AttrValue", placeholder=to_bytes(value.name))
    if type(value) is not tuple:
        field, _, write = _FIELDS[kind_of(value)]
        return protos.new("AttrValue", **{field: write(value)})
    field, _, write = _FIELDS[kind_of(value[0]) if value else "int"]
    return protos.new("AttrValue", list=protos.new("ListValue", **{field: [*map(write, value)]}))
