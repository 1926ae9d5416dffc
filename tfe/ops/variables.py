"""Resource variables. A variable's array is replaced, never written to, so reads need no copy."""

import threading
from collections.abc import Callable

import numpy as np

from tfe.ops._checks import require, scalar
from tfe.ops._declare import op
from tfe.ops._samples import Sample, Var, rand
from tfe.runtime import errors
from tfe.runtime.call import Call
from tfe.runtime.dtypes import Array, DType
from tfe.runtime.resources import ANONYMOUS, Key, ResourceHandle
from tfe.runtime.shapes import show


class Cell:
    """The state of one variable."""

    def __init__(self, dtype: DType, value: Array) -> None:
        self.dtype = dtype
        self.value = value
        self.lock = threading.Lock()  # Held from reading the value to replacing it.


def find_cell(
    call: Call,
    resource: Array,
    dtype: DType | None,
    missing: type[errors.OpError] = errors.NotFoundError,
) -> Cell:
    handle: ResourceHandle = scalar("resource", resource)
    cell: Cell | None = handle.find(call)
    if cell is None:
        raise missing(
            f"variable {handle.label!r} has no value: it was never assigned, or was destroyed"
        )
    if dtype and dtype is not cell.dtype:
        raise errors.InvalidArgumentError(
            f"variable {handle.label!r} is {cell.dtype.name}, not {dtype.name}"
        )
    return cell


@op(
    "VarHandleOp",
    "",
    "resource: resource",
    "container: string = ''; shared_name: string = ''; debug_name: string = ''; dtype: type; "
    "shape: shape; allowed_devices: list(string) = []",
    stateful=True,
    samples=[Sample(dtype="float32", shape=[2], shared_name=ANONYMOUS)],
)
def var_handle(*, call: Call, container: str, shared_name: str, debug_name: str) -> Array:
    label = debug_name if shared_name == ANONYMOUS else shared_name
    return ResourceHandle(Key(call.placed, container, shared_name), label).as_array()


@op(
    "ReadVariableOp",
    "resource: resource",
    "value: dtype",
    "dtype: type",
    stateful=True,
    samples=[Sample(Var(rand(2, 3)))],
)
def read_variable(resource: Array, *, call: Call, dtype: DType) -> Array:
    return find_cell(call, resource, dtype, errors.FailedPreconditionError).value


@op(
    "AssignVariableOp",
    "resource: resource; value: dtype",
    "",
    "dtype: type; validate_shape: bool = false",
    stateful=True,
    samples=[
        Sample(Var(rand(2)), rand(3)),
        Sample(Var(rand(2)), rand(3), validate_shape=True, fails=True),
    ],
)
def assign_variable(
    resource: Array, value: Array, *, call: Call, dtype: DType, validate_shape: bool
) -> None:
    if value.base is not None:  # It may be memory that a caller owns, and will write to.
        value = value.copy()
    scalar("resource", resource).find_or_make(call, lambda: Cell(dtype, value))
    cell = find_cell(call, resource, dtype)
    with cell.lock:
        if validate_shape:
            _check_same_shape(cell, value)
        cell.value = value


def _check_same_shape(cell: Cell, value: Array) -> None:
    if cell.value.shape != value.shape:
        raise errors.InvalidArgumentError(f"the variable has the shape {show(cell.value.shape)}")


def _declare_update(name: str, combine: Callable[[Array, Array], Array]) -> None:
    samples = [
        Sample(Var(rand(2, 3)), rand(2, 3), dtype=["float32", "float16", "int32", "complex64"]),
        Sample(Var(rand(2)), 1, dtype="float32", fails=True),
    ]

    @op(name, "resource: resource; value: dtype", "", "dtype: type", stateful=True, samples=samples)
    def update(resource: Array, value: Array, *, call: Call, dtype: DType) -> None:
        require(value.dtype.kind not in "bO", f"{dtype.name} is not a type of number")
        cell = find_cell(call, resource, dtype)
        with cell.lock:
            _check_same_shape(cell, value)
            cell.value = np.asarray(combine(cell.value, value))


_declare_update("AssignAddVariableOp", np.add)
_declare_update("AssignSubVariableOp", np.subtract)


@op(
    "VarIsInitializedOp",
    "resource: resource",
    "is_initialized: bool",
    stateful=True,
    samples=[Sample(Var(1))],
)
def is_initialized(resource: Array, *, call: Call) -> bool:
    return scalar("resource", resource).find(call) is not None


@op(
    "DestroyResourceOp",
    "resource: resource",
    "",
    "ignore_lookup_error: bool = true",
    stateful=True,
    samples=[Sample(Var(1), compare=lambda results: [])],
)
def destroy_resource(resource: Array, *, call: Call, ignore_lookup_error: bool) -> None:
    handle: ResourceHandle = scalar("resource", resource)
    if not (handle.destroy(call) or ignore_lookup_error):
        raise errors.NotFoundError(f"there is no resource {handle.label!r} to destroy")
