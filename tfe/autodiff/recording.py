"""The tapes and accumulators that are active on a thread, as one observer of dispatch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from tfe.autodiff.recipes import step_for
from tfe.autodiff.steps import CopyStep, Step
from tfe.runtime.device import Device
from tfe.runtime.plans import Plan
from tfe.runtime.state import Observer, state
from tfe.runtime.tensor import Tensor

MakeStep = Callable[[tuple[bool, ...]], Step | None]  # Given which inputs are watched.


class Recorder:
    runs_ops = False  # Whether `record` does.

    def record(
        self, inputs: list[Tensor], outputs: list[Tensor], make_step: MakeStep, plan: Plan | None
    ) -> None:
        raise NotImplementedError

    def variable_used(self, variable: Any) -> None:
        pass


class _Recording(Observer):
    def __init__(self, recorders: Sequence[Recorder]) -> None:
        self.recorders = tuple(recorders)
        # An accumulator's own ops use the outputs, so every tape must know of those first.
        self.in_order = sorted(recorders, key=lambda recorder: recorder.runs_ops)

    def op(
        self, plan: Plan, inputs: list[Tensor], proceed: Callable[[], list[Tensor]]
    ) -> list[Tensor]:
        outputs = proceed()
        for index, output in enumerate(outputs):
            if output._serial:  # A device gave back a tensor that has a history already.
                outputs[index] = output._moved(output._kind)
        make_step = partial(step_for, plan, inputs, outputs)
        for recorder in self.in_order:
            recorder.record(inputs, outputs, make_step, plan)
        return outputs

    def copy(self, tensor: Tensor, target: Device, proceed: Callable[[], Tensor]) -> Tensor:
        (copy,) = record_step([tensor], [proceed()], lambda _: CopyStep(tensor._kind.device))
        return copy

    def variable_used(self, variable: Any) -> None:
        for recorder in self.recorders:
            recorder.variable_used(variable)


def _current() -> _Recording | None:
    return next(
        (observer for observer in state.observers if isinstance(observer, _Recording)), None
    )


def active() -> tuple[Recorder, ...]:
    """Outermost first."""
    recording = _current()
    return recording.recorders if recording else ()


def set_active(recorders: Sequence[Recorder]) -> None:
    others = [observer for observer in state.observers if not isinstance(observer, _Recording)]
    state.observers = (_Recording(recorders), *others) if recorders else tuple(others)


@contextmanager
def only(recorders: Sequence[Recorder]) -> Iterator[None]:
    before = active()
    set_active(recorders)
    try:
        yield
    finally:
        set_active(before)


def without(recorder: Recorder) -> list[Recorder]:
    return [other for other in active() if other is not recorder]


def record_step(inputs: list[Tensor], results: list[Tensor], make_step: MakeStep) -> list[Tensor]:
    """Returns new tensors for the results, whose gradients pass through this step alone."""
    outputs = [result._moved(result._kind) if result._serial else result for result in results]
    recording = _current()
    for recorder in recording.in_order if recording else ():
        recorder.record(inputs, outputs, make_step, None)
    return outputs
