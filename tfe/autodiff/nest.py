"""Lists, tuples and dicts of values, nested to any depth."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any


def flatten(structure: Any) -> list[Any]:
    if isinstance(structure, Mapping):  # By key, so that two dicts line up whatever their order.
        structure = [structure[key] for key in sorted(structure, key=str)]
    if not isinstance(structure, list | tuple):
        return [structure]
    return [leaf for item in structure for leaf in flatten(item)]


def flatten_like(structure: Any, values: Any) -> list[Any]:
    """The part of `values` for each leaf of `structure`. Such a part may be a list itself."""
    if (
        isinstance(structure, Mapping)
        and isinstance(values, Mapping)
        and values.keys() == structure.keys()
    ):
        keys = sorted(structure, key=str)
        structure, values = [structure[key] for key in keys], [values[key] for key in keys]
    if not isinstance(structure, list | tuple | Mapping):
        # TensorFlow lets a single tensor go with a list of one.
        boxed = (
            isinstance(values, list | tuple) and len(values) == 1 and hasattr(values[0], "dtype")
        )
        return [values[0] if boxed else values]
    if not isinstance(values, list | tuple) or len(values) != len(structure):
        return flatten(values)
    return [leaf for pair in zip(structure, values, strict=True) for leaf in flatten_like(*pair)]


def rebuild(structure: Any, leaves: Iterable[Any]) -> Any:
    return _rebuild(structure, iter(leaves))


def _rebuild(structure: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(structure, Mapping):
        built = {key: _rebuild(structure[key], leaves) for key in sorted(structure, key=str)}
        return {key: built[key] for key in structure}
    if not isinstance(structure, list | tuple):
        return next(leaves)
    items = [_rebuild(item, leaves) for item in structure]
    return getattr(structure, "_make", type(structure))(items)
