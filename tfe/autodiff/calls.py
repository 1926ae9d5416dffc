"""Gradients of calls, If, Case and While in a graph, which are found by running them again."""

from collections.abc import Callable, Sequence

from tfe.autodiff import recording, tensors
from tfe.autodiff.steps import Gradients, Step, UserStep
from tfe.autodiff.tape import GradientTape
from tfe.ops._declare import composite
from tfe.ops._shapes import shape_rule
from tfe.runtime import dtypes, errors
from tfe.runtime.attrs import NameAttrs
from tfe.runtime.call import Call
from tfe.runtime.device import Run
from tfe.runtime.dtypes import DType
from tfe.runtime.functions import callee
from tfe.runtime.plans import Plan
from tfe.runtime.state import Observer, scoped, state
from tfe.runtime.static import Dims, Static
from tfe.runtime.tensor import Tensor

_REPEATABLE = ("Assert", "CheckNumerics", "ReadVariableOp", "ResourceGather", "VarHandleOp")


class _Repeating(Observer):
    """Refuses an op that would do harm, or give another result, if it ran a second time."""

    def op(
        self, plan: Plan, inputs: list[Tensor], proceed: Callable[[], list[Tensor]]
    ) -> list[Tensor]:
        op = plan.call.op
        if op.name == "PrintV2":
            return []
        if op.stateful and op.name not in _REPEATABLE:
            raise errors.UnimplementedError(
                f"the gradient of a branch, loop or call in a graph runs it again, but it has the "
                f"stateful op {op.name}; move that op out of it [no-gradient]"
            )
        return proceed()


@composite(
    "SymbolicGradient",
    "input: Tin",
    "output: Tout",
    "Tin: list(type) >= 1; Tout: list(type) >= 1; f: func",
)
def symbolic_gradient(call: Call) -> Run:
    """Takes the inputs of `f` and a gradient for each output. Gives one for each input."""
    count = call.output_count
    forward = callee(call, call.attrs["f"], [kind.dtype for kind in call.kinds[count:]])

    def run(values: list[Tensor]) -> list[Tensor]:
        tape = GradientTape(watch_accessed_variables=False)
        with scoped(observers=(*state.observers, _Repeating())):
            # One tensor may be several of the inputs, and each needs a gradient of its own.
            inputs = [_distinct(value) for value in values[:count]]
            with tape:
                tape.watch(inputs)
                outputs = forward(inputs)
        pairs = zip(outputs, values[count:], strict=True)
        seeds = [(y, weight) for y, weight in pairs if tensors.has_tangent(y.dtype)]
        found = tape.gradient([y for y, _ in seeds], inputs, [weight for _, weight in seeds])
        return [*map(_or_zeros, found, inputs, call.output_dtypes)]

    return run


def _distinct(value: Tensor) -> Tensor:
    return recording.record_step([value], [value], lambda gradients, wanted: gradients)[0]


def _or_zeros(gradient: Tensor | None, value: Tensor, dtype: DType) -> Tensor:
    if gradient is not None:
        return gradient
    return value if dtype is dtypes.resource else tensors.zeros_like(value)


@shape_rule("SymbolicGradient")
def _gradient_shapes(inputs: list[Static], *, Tout: tuple[DType, ...]) -> list[Dims]:
    if len(inputs) < len(Tout):
        raise errors.InvalidArgumentError("it has more outputs than inputs")
    return [
        x.contents[0].shape if x.dtype is not dtype and x.contents else x.shape
        for x, dtype in zip(inputs, Tout, strict=False)
    ]


def rerunning_step(call: Call, inputs: list[Tensor], outputs: list[Tensor]) -> Step:
    """For a traced op that is made of others."""
    attrs = {name: call.attrs[name] for name in call.op.signature.attrs}
    is_call = call.op.name.endswith("PartitionedCall")
    function = attrs["f"] if is_call else NameAttrs(call.op.name, attrs)

    def step(given: Gradients, wanted: Sequence[object]) -> Gradients:
        pairs = zip(given, outputs, strict=True)
        values = [*inputs, *(_weight(gradient, output) for gradient, output in pairs)]
        results = tuple(map(_gradient_dtype, inputs, wanted))
        attrs = {"f": function, "Tin": tuple(x.dtype for x in values), "Tout": results}
        found = callee(call, NameAttrs("SymbolicGradient", attrs), None)(values)
        return [
            gradient if is_wanted and tensors.has_tangent(gradient.dtype) else None
            for gradient, is_wanted in zip(found, wanted, strict=True)
        ]

    return step


def _weight(gradient: Tensor | None, output: Tensor) -> Tensor:
    """An output that can have no gradient holds its own place."""
    if tensors.has_tangent(output.dtype):
        return tensors.zeros_like(output) if gradient is None else gradient
    if gradient is not None:
        raise errors.UnimplementedError(
            f"no gradient passes into a call, branch or loop through a {output.dtype.name} "
            "output [no-gradient]"
        )
    return output


def _gradient_dtype(value: Tensor, is_wanted: object) -> DType:
    return (
        tensors.held_dtype(value) if is_wanted and value.dtype is dtypes.resource else value.dtype
    )


def with_gradient_function(call: Call, run: Run, gradient: NameAttrs) -> Run:
    """A call whose gradient is a function of its inputs and of its outputs' gradients."""
    backward = callee(call, gradient, None)

    def run_and_record(inputs: list[Tensor]) -> list[Tensor]:
        outputs = run(inputs)
        if not recording.active():
            return outputs

        def function(given: Gradients) -> list[Tensor]:
            return backward([*inputs, *map(_weight, given, outputs)])

        step = UserStep(call.op.name, function, inputs, outputs)
        return recording.record_step(inputs, outputs, step)

    return run_and_record
