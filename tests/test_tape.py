"""Tapes, accumulators and custom gradients. tests/parity/test_tape.py has more."""

import weakref

import numpy as np
import pytest

import tfe
from tests.helpers import example_plugin
from tfe import errors, raw_ops
from tfe.autodiff import ForwardAccumulator
from tfe.testing import check_gradients


def derivative(function, x):
    x = tfe.constant(x)
    with tfe.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def test_long_chain():
    def chain(x):
        for _ in range(100_000):
            x = -x
        return x

    assert float(derivative(chain, 1.0)) == 1


def test_saves_only_what_a_rule_needs_and_frees_it_on_the_way_back():
    watchers, alive = {}, []

    @tfe.custom_gradient
    def spy(x):
        return x, lambda g: alive.append(watchers["saved"]() is not None) or g

    def function(x):
        unsaved = spy(x) + 1
        saved = unsaved * 2  # The gradient of `unsaved` needs only the 2.
        watchers.update(unsaved=weakref.ref(unsaved), saved=weakref.ref(saved))
        result = raw_ops.Sin(saved)
        del unsaved, saved
        alive.extend(watcher() is not None for watcher in watchers.values())
        return result

    derivative(function, 1.0)
    assert alive == [False, True, False]


def test_needless_gradients_are_not_computed(context):
    lines = []
    tfe.register_custom_device(tfe.devices.LoggingDevice(log=lines.append), "LOG")
    a, b = tfe.constant([[1.0]]), tfe.constant([[2.0]])
    with tfe.GradientTape() as tape, tfe.device("LOG"):
        tape.watch([a, b])
        y = a @ raw_ops.Exp(b)
    lines.clear()
    assert float(tape.gradient(y, a)) == pytest.approx(np.exp(2))
    assert [line.split()[1].partition("(")[0] for line in lines] == ["OnesLike", "MatMul"]


@pytest.mark.parametrize("enable_async", [False, True])
def test_across_devices(enable_async):
    def function(x):
        on_c = x.to_device("CUSTOM") * x
        with tfe.device("LOG"):
            on_python = raw_ops.Sin(on_c) * x
        with tfe.device("CPU:1"):
            return on_python * x + on_c.to_device("CPU")

    with tfe.Context(cpus=2, enable_async=enable_async):
        tfe.load_plugin(example_plugin(), "quiet")
        tfe.register_custom_device(tfe.devices.LoggingDevice(log=len), "LOG")
        check_gradients(function, [np.array([0.5, 1.5])])
        assert derivative(function, 1.0).device.endswith("CPU:0")


def test_device_that_returns_its_input(context):
    class Lazy(tfe.CustomDevice):
        def execute(self, op):
            if op.name == "StopGradient":
                return op.inputs
            return [*map(self.wrap, tfe.execute(op.name, [*map(self.unwrap, op.inputs)], op.attrs))]

    x = tfe.constant(3.0).to_device(tfe.register_custom_device(Lazy(), "LAZY"))
    assert float(derivative(lambda x: raw_ops.StopGradient(x) * x, x)) == 3


def test_op_without_a_gradient_and_then_with_one():
    tfe.register_op("CubeForTest", "x: T", "y: T", "T: type")(lambda x: x**3)
    assert float(derivative(lambda x: raw_ops.StopGradient(raw_ops.CubeForTest(x)) * x, 2.0)) == 8
    with pytest.raises(LookupError, match="CubeForTest has no gradient"):
        derivative(raw_ops.CubeForTest, 2.0)
    tfe.RegisterGradient("CubeForTest")(lambda op, g: g * 3 * op.inputs[0] ** 2)
    check_gradients(raw_ops.CubeForTest, [np.array([1.0, 2.0])], order=3)


def test_checker_finds_a_wrong_gradient():
    @tfe.custom_gradient
    def square(x):
        return x * x, lambda g: g * 2 * raw_ops.StopGradient(x)

    check_gradients(square, [np.array([1.0, 2.0])], order=1)
    with pytest.raises(AssertionError, match="at order 2"):
        check_gradients(square, [np.array([1.0, 2.0])])


@pytest.mark.parametrize(
    ("backward", "words"),
    [
        (lambda g: (g, g), "2 gradients for 1 inputs"),
        (lambda g: g[:1], r"is float32 \[1\], but must be float32 \[2\]"),
        (lambda g: tfe.constant([1, 2]), "is int32"),
    ],
)
def test_bad_custom_gradient(backward, words):
    with pytest.raises(ValueError, match=words):
        derivative(tfe.custom_gradient(lambda x: (x, backward)), [1.0, 2.0])


def test_mistakes():
    x = tfe.constant([1.0, 2.0])
    with tfe.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    for mistake, error, words in [
        (lambda: tape.gradient(tfe.constant(1), x), TypeError, "a target is int32"),
        (lambda: tape.gradient(y, 1.0), ValueError, "a source must be"),
        (lambda: tape.gradient(y, x, [1.0, 2.0, 3.0]), ValueError, "output gradient 0"),
        (lambda: tape.gradient([y, y], x, [x]), ValueError, "1 output gradients for 2"),
        (lambda: tape.gradient(y, x, unconnected_gradients="ones"), ValueError, "'none' or 'zero'"),
        (lambda: ForwardAccumulator(x, 1.0), ValueError, "a tangent is"),
        (lambda: ForwardAccumulator([x, x], [x, x]), ValueError, "twice"),
        (lambda: ForwardAccumulator(tfe.constant(1), 1), TypeError, "a primal is int32"),
    ]:
        with pytest.raises(error, match=words):
            mistake()
    assert tape.gradient(y, x).numpy().tolist() == [2, 4]  # None of those used the tape up.
    with pytest.raises(RuntimeError, match="persistent=True") as raised:
        tape.gradient(y, x)
    assert isinstance(raised.value, errors.FailedPreconditionError)


def test_accumulator_drops_the_tangents_of_dead_tensors():
    x = tfe.constant(1.0)
    with ForwardAccumulator(x, 1.0) as accumulator:
        y = x * x
    watcher = weakref.ref(accumulator.jvp(y))
    assert float(watcher()) == 2
    del y
    assert watcher() is None
