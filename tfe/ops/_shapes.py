"""How a family declares the static shapes of its ops' outputs.

    shape_rule("Neg", "Abs")(unchanged)

    @shape_rule("MatMul")
    def _matmul_shape(a: Static, b: Static, *, transpose_a: bool, transpose_b: bool) -> Dims: ...

A rule is called as a kernel is, with a `Static` for each input tensor, and by keyword the
attributes that it names. It returns Dims or a Holding for the one output, or a tuple with an item
for each output argument. For a list argument the item is a list. A misfit raises
InvalidArgumentError, to which the graph adds the node's name and its inputs' shapes.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from tfe.runtime import registry
from tfe.runtime.errors import InvalidArgumentError
from tfe.runtime.static import Dims, Static, show_dims

F = TypeVar("F", bound=Callable[..., Any])


def shape_rule(*names: str) -> Callable[[F], F]:
    """Decorates the rule of ops that were just declared."""

    def declare(rule: F) -> F:
        for name in names:
            registry.look_up(name).shape_rule = rule
        return rule

    return declare


def unchanged(x: Static, *others: Any) -> Dims:
    return x.shape


def with_rank(name: str, x: Static, rank: int) -> tuple[int, ...]:
    if x.shape is not None and len(x.shape) != rank:
        raise InvalidArgumentError(f"'{name}' must have rank {rank}")
    return (-1,) * rank if x.shape is None else x.shape


def at_least(name: str, x: Static, rank: int) -> Dims:
    if x.shape is not None and len(x.shape) < rank:
        raise InvalidArgumentError(f"'{name}' must have rank at least {rank}")
    return x.shape


def merge_size(a: int, b: int) -> int:
    """The size that is both."""
    if a != b and -1 not in (a, b):
        raise InvalidArgumentError(f"the sizes {a} and {b} must be equal")
    return max(a, b)


def merge(a: Dims, b: Dims) -> Dims:
    """The shape that is both."""
    if a is None or b is None:
        return b if a is None else a
    if len(a) != len(b) or any(x != y and -1 not in (x, y) for x, y in zip(a, b, strict=True)):
        raise InvalidArgumentError(f"the shapes {show_dims(a)} and {show_dims(b)} must be equal")
    return tuple(map(max, a, b))


def either(a: Dims, b: Dims) -> Dims:
    """What holds of a shape that may be one or the other."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else -1 for x, y in zip(a, b, strict=True))


def broadcast(a: Dims, b: Dims) -> Dims:
    if a is None or b is None:
        return None
    rank = max(len(a), len(b))
    pairs = [*zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True)]
    if any(len({x, y} - {1, -1}) > 1 for x, y in pairs):
        raise InvalidArgumentError(f"the shapes {show_dims(a)} and {show_dims(b)} do not broadcast")
    return tuple(y if x == 1 or (x == -1 and y != 1) else x for x, y in pairs)


def as_dims(name: str, x: Static) -> Dims:
    """The shape that a vector of sizes describes."""
    with_rank(name, x, 1)
    sizes = x.elements()
    if sizes is not None and any(size is not None and size < -1 for size in sizes):
        raise InvalidArgumentError(f"'{name}' has a negative size")
    return None if sizes is None else tuple(-1 if size is None else size for size in sizes)
