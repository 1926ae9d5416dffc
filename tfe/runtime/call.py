"""A call: an op with its attributes settled, for inputs of known dtypes and devices."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tfe.runtime.attrs import check_constraints, check_kind
from tfe.runtime.dtypes import DType
from tfe.runtime.errors import InvalidArgumentError, NotFoundError
from tfe.runtime.registry import OpDef
from tfe.runtime.signature import REQUIRED, ArgDef, show_arg
from tfe.runtime.tensor import Kind

if TYPE_CHECKING:
    from tfe.runtime.context import Context

MAX_LIST_LENGTH = 1 << 20


def infer(arg: ArgDef, given: Sequence[DType], attrs: dict[str, Any]) -> None:
    """Adds what one argument's dtypes imply to the attributes that have no value yet."""
    if arg.type_list_attr:
        attrs.setdefault(arg.type_list_attr, tuple(given))
    if arg.number_attr:
        attrs.setdefault(arg.number_attr, len(given))
    if arg.type_attr and given:
        attrs.setdefault(arg.type_attr, given[0])


def with_defaults(op: OpDef, attrs: Mapping[str, Any]) -> dict[str, Any]:
    defined = op.signature.attrs.values()
    return {**{a.name: a.default for a in defined if a.default is not REQUIRED}, **attrs}


def argument_length(op: OpDef, arg: ArgDef, attrs: Mapping[str, Any]) -> int:
    """How many tensors an argument stands for."""
    if not arg.is_list:
        return 1
    attr = op.signature.attrs[arg.number_attr or arg.type_list_attr]
    if attr.name not in attrs:
        raise _missing(op, attr.name)
    check_kind(op.name, attr, attrs[attr.name])
    check_constraints(op.name, attr, attrs[attr.name])
    length: int = attrs[attr.name] if arg.number_attr else len(attrs[attr.name])
    if length > MAX_LIST_LENGTH:
        message = f"'{arg.name}' would be {length} tensors, and the limit is {MAX_LIST_LENGTH}"
        raise InvalidArgumentError(f"{op.name}: {message} [too-large]")
    return length


def _missing(op: OpDef, name: str) -> NotFoundError:
    return NotFoundError(
        f"{op.name}: attribute '{name}' is required, but was not set [missing-attribute]"
    )


class Call:
    """Making one checks only the counts: a custom device may accept what a kernel would not."""

    def __init__(
        self,
        context: "Context",
        op: OpDef,
        attrs: Mapping[str, Any],
        kinds: Sequence[Kind],
        requested: str,
    ) -> None:
        self.context = context
        self.op = op
        self.attrs = with_defaults(op, attrs)
        self.kinds = tuple(kinds)
        self.requested = requested  # The canonical name of the device that was asked for, or "".
        self.placed = ""  # The full name of the CPU that runs it, once that is decided.
        self.input_lengths = self._count_inputs()
        self.output_lengths = [argument_length(op, arg, self.attrs) for arg in op.signature.outputs]
        self.output_count = sum(self.output_lengths)

    def _count_inputs(self) -> list[int]:
        op, inputs = self.op, self.op.signature.inputs
        try:
            lengths = [argument_length(op, arg, self.attrs) for arg in inputs]
        except NotFoundError as error:
            raise InvalidArgumentError(error.message) from None
        if sum(lengths) != len(self.kinds):
            raise InvalidArgumentError(
                f"{op.name} takes {sum(lengths)} inputs ({', '.join(map(show_arg, inputs))}), "
                f"but was given {len(self.kinds)} [input-count]"
            )
        return lengths

    def check(self) -> None:
        """Holds the attributes and the inputs' dtypes to the signature."""
        signature = self.op.signature
        for attr in signature.attrs.values():
            if attr.name not in self.attrs:
                error = _missing(self.op, attr.name)
                raise (
                    InvalidArgumentError(error.message)
                    if attr.name in signature.inferred
                    else error
                )
            check_kind(self.op.name, attr, self.attrs[attr.name])
        expected = self._dtypes(signature.inputs, self.input_lengths)
        for name, dtype, kind in zip(self.input_names, expected, self.kinds, strict=True):
            if kind.dtype is not dtype:
                message = f"input '{name}' is {kind.dtype.name}, but must be {dtype.name} here"
                raise InvalidArgumentError(f"{self.op.name}: {message} [wrong-dtype]")
        for attr in signature.attrs.values():
            check_constraints(self.op.name, attr, self.attrs[attr.name])

    @property
    def input_names(self) -> list[str]:
        """A name for each tensor."""
        return [
            f"{arg.name}[{index}]" if arg.is_list else arg.name
            for arg, length in zip(self.op.signature.inputs, self.input_lengths, strict=True)
            for index in range(length)
        ]

    @cached_property
    def output_dtypes(self) -> list[DType]:
        return self._dtypes(self.op.signature.outputs, self.output_lengths)

    def group_inputs(self, flat: Sequence[Any]) -> list[Any]:
        """An item for each input argument, which is a list for a list argument."""
        return _group(self.op.signature.inputs, self.input_lengths, flat)

    def group_outputs(self, flat: Sequence[Any]) -> list[Any]:
        return _group(self.op.signature.outputs, self.output_lengths, flat)

    def _dtypes(self, args: Sequence[ArgDef], lengths: Sequence[int]) -> list[DType]:
        found: list[DType] = []
        for arg, length in zip(args, lengths, strict=True):
            if arg.type_list_attr:
                found += self.attrs[arg.type_list_attr]
            else:
                found += [arg.dtype or self.attrs[arg.type_attr]] * length
        return found


def _group(args: Sequence[ArgDef], lengths: Sequence[int], flat: Sequence[Any]) -> list[Any]:
    grouped, start = [], 0
    for arg, length in zip(args, lengths, strict=True):
        grouped.append(list(flat[start : start + length]) if arg.is_list else flat[start])
        start += length
    return grouped
