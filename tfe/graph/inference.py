"""Working out shapes, and the values that decide them, without running a graph."""

from typing import TYPE_CHECKING

from tfe.runtime import errors
from tfe.runtime.cpu import keywords_of
from tfe.runtime.dtypes import Array
from tfe.runtime.static import Holding, show_dims

if TYPE_CHECKING:
    from tfe.graph.graph import Node, Output


def infer_shapes(node: "Node") -> None:
    """Gives the node's outputs their shapes. Without a rule, those stay unknown."""
    rule, usage = node.op.shape_rule, node.usage
    if rule is None:
        return
    keywords = {name: node.attrs[name] for name in keywords_of(rule) if name in node.attrs}
    try:
        result = rule(*usage.group_inputs(node.inputs), **keywords)
    except Exception as error:
        named = list(zip(usage.input_names, node.inputs, strict=True))[:8]
        shapes = ", ".join(f"{name}: {show_dims(source.shape)}" for name, source in named)
        problem = errors.as_op_error(error).message
        raise errors.InvalidArgumentError(
            f"{node.op.name}({shapes}): {problem} [shape-misfit]"
        ) from None
    args = node.op.signature.outputs
    items = (result,) if len(args) == 1 else result or ()
    flat = [
        x for arg, item in zip(args, items, strict=True) for x in (item if arg.is_list else [item])
    ]
    for output, found in zip(node.outputs, flat, strict=True):
        if isinstance(found, Holding):
            found, output.contents = found
        output.shape = None if found is None else tuple(found)


def constant(output: "Output") -> Array | None:
    node = output.node
    return node.attrs["value"]._array() if node.op.name == "Const" else None


def elements(output: "Output") -> list[int | None] | None:
    value = constant(output)
    if value is not None:
        return list(value.reshape(-1).tolist())
    return [None] * output.shape[0] if output.shape and output.shape[0] >= 0 else None
