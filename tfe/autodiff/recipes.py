"""Applying an op's rules. What each one needs is worked out once for each plan."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from tfe.autodiff import tensors
from tfe.autodiff.steps import Gradients, MissingStep, Step, UserStep
from tfe.autodiff.tensors import shape_of
from tfe.runtime.custom import Custom
from tfe.runtime.plans import Plan
from tfe.runtime.rules import Rule, Rules, Whole
from tfe.runtime.tensor import Tensor

# Positions count the op's flat inputs and then its flat outputs. A list argument has a range.
Where = int | range
Read = Callable[["OpStep", Gradients], Any]  # Gives a rule one of its arguments.


class Application(NamedTuple):
    rule: Rule
    arguments: list[Read]
    results: list[Where]  # The inputs that it gives gradients for.
    positions: list[int]  # The same, flat.


class Recipe:
    """How to differentiate a plan with respect to some of its inputs."""

    def __init__(self, plan: Plan, rules: Rules, watched: Sequence[bool]) -> None:
        call = plan.call
        self.plan = plan
        self.rules = rules
        self.values: set[int] = set()  # The positions whose tensors must be kept.
        self.shapes: set[int] = set()
        self.arity = len(call.kinds)
        inputs = call.group_inputs(range(self.arity))
        outputs = call.group_outputs(range(self.arity, self.arity + call.output_count))
        self._where = {
            arg.name: _as_where(found)
            for arg, found in zip(call.op.signature.inputs, inputs, strict=True)
        }
        self._where |= {f"out{index}": _as_where(found) for index, found in enumerate(outputs)}
        self.differentiable = [
            p for names in rules.by_inputs for name in names for p in _flat(self._where[name])
        ]
        self.applications = []
        for names, rule in rules.by_inputs.items():
            results = [self._where[name] for name in names]
            positions = [position for where in results for position in _flat(where)]
            if any(watched[position] for position in positions):
                self.applications.append(Application(rule, self.readers(rule), results, positions))
                self.shapes.update(positions if rules.broadcasts else ())
        self.is_local = all(kind.device is plan.device for kind in call.kinds)

    def readers(self, rule: Rule) -> list[Read]:
        code = rule.__code__
        names = code.co_varnames[: code.co_argcount]
        required = len(names) - len(rule.__defaults__ or ())
        return [self._reader(name, index < required) for index, name in enumerate(names)]

    def _reader(self, name: str, required: bool) -> Read:
        attrs = self.plan.call.attrs
        if name in attrs:
            return lambda step, given: attrs[name]
        if name == "attrs":
            inferred = self.plan.call.op.signature.inferred
            keywords = {key: value for key, value in attrs.items() if key not in inferred}
            return lambda step, given: keywords
        if name in self._where or name == "out":
            return self._each(name, self.values, _value)
        if re.fullmatch(r"g\d*", name):
            # An op's only output has a gradient whenever its step is reached.
            fill = required and self.plan.call.output_count > 1
            return self._each(
                "out" + name[1:], self.shapes if fill else set(), _filled if fill else _gradient
            )
        base, _, aspect = name.rpartition("_")
        return self._each(
            base, self.shapes, {"shape": _shape, "rank": _rank, "tangent": _tangent}[aspect]
        )

    def _each(
        self, name: str, needs: set[int], read: Callable[[int, "OpStep", Gradients], Any]
    ) -> Read:
        where = self._where["out0" if name == "out" else name]
        needs.update(_flat(where))
        if isinstance(where, int):
            return partial(read, where)
        return lambda step, given: [read(position, step, given) for position in where]


def _as_where(found: int | list[int]) -> Where:
    return (
        found if isinstance(found, int) else range(found[0], found[-1] + 1) if found else range(0)
    )


def _flat(where: Where) -> Sequence[int]:
    return (where,) if isinstance(where, int) else where


def _value(position: int, step: "OpStep", given: Gradients) -> Tensor:
    tensor = step.values[position]
    if step.recipe.is_local or not isinstance(tensor._kind.device, Custom):
        return tensor
    return tensors.move(
        tensor, step.recipe.plan.device
    )  # The op ran elsewhere, and so does its rule.


def _shape(position: int, step: "OpStep", given: Gradients) -> Tensor:
    return tensors.as_tensor(step.shapes[position][0])


def _rank(position: int, step: "OpStep", given: Gradients) -> int:
    return tensors.rank_of(step.shapes[position][0])


def _gradient(position: int, step: "OpStep", given: Gradients) -> Tensor | None:
    return given[position - step.recipe.arity]


def _filled(position: int, step: "OpStep", given: Gradients) -> Tensor:
    gradient = given[position - step.recipe.arity]
    return tensors.zeros(*step.shapes[position]) if gradient is None else gradient


def _tangent(position: int, step: "OpStep", given: Gradients) -> Tensor:
    tangent = given[position]
    return tensors.zeros(*step.shapes[position]) if tangent is None else tangent


class OpStep(Step):
    __slots__ = ("recipe", "shapes", "values")

    def __init__(self, recipe: Recipe, everything: list[Tensor]) -> None:
        self.recipe = recipe
        self.values: dict[int, Tensor] = {}
        self.shapes: dict[int, tuple[tensors.Shape, Any]] = {}  # With the Kind.
        for position in recipe.values:
            self.values[position] = everything[position]
        for position in recipe.shapes:
            tensor = everything[position]
            self.shapes[position] = shape_of(tensor), tensor._kind

    def backward(self, gradients: Gradients, wanted: Sequence[Any]) -> Gradients:
        recipe = self.recipe
        found: Gradients = [None] * recipe.arity
        for rule, arguments, results, positions in recipe.applications:
            if len(results) == 1 and isinstance(results[0], int):  # By far the most common.
                if wanted[results[0]]:
                    gradient = rule(*[read(self, gradients) for read in arguments])
                    found[results[0]] = self._fit(gradient, results[0])
            elif any(wanted[position] for position in positions):
                value = rule(*[read(self, gradients) for read in arguments])
                for position, gradient in zip(positions, _spread(value, results), strict=True):
                    found[position] = self._fit(gradient, position) if wanted[position] else None
        return found

    def _fit(self, gradient: Tensor | None, position: int) -> Tensor | None:
        """Gives a gradient the shape and the device of its input."""
        if gradient is None:
            return None
        if self.recipe.rules.broadcasts:
            gradient = tensors.unbroadcast(gradient, self.shapes[position][0])
        device = self.recipe.plan.call.kinds[position].device
        return (
            gradient
            if gradient._kind.device is device
            else tensors.move(gradient, device, is_gradient=True)
        )


def _spread(value: Any, results: list[Where]) -> Gradients:
    flat: Gradients = []
    for where, item in zip(results, [value] if len(results) == 1 else value, strict=True):
        flat += [item] if isinstance(where, int) else item or [None] * len(where)
    return flat


def step_for(
    plan: Plan, inputs: list[Tensor], outputs: list[Tensor], watched: tuple[bool, ...]
) -> Step | None:
    """None if no gradient can reach a watched input through this op."""
    call = plan.call
    recipe = call.recipes.get((plan.device, watched))
    if recipe is None:
        gradient = call.op.gradient
        if gradient is None:
            return MissingStep(call.op.name)
        if isinstance(gradient, Whole):
            return UserStep(
                call.op.name, partial(gradient.function, call, inputs, outputs), inputs, outputs
            )
        recipe = call.recipes[plan.device, watched] = Recipe(plan, gradient, watched)
    return OpStep(recipe, inputs + outputs) if recipe.applications else None
