"""The same uses of tapes and accumulators on both libraries."""

from collections import namedtuple

import numpy as np
import pytest

import tfe
from tests.parity.oracle import tf

Pair = namedtuple("Pair", "first second")


def nests_and_weights(lib, x, y):
    with lib.GradientTape(persistent=True) as tape:
        tape.watch({"x": x, "rest": [y]})
        middle = x * y
        targets = [middle * middle, x + 1]
    unwatched = lib.constant([1.0])
    return [
        tape.gradient(targets, {"b": Pair(x, y), "a": [middle, unwatched]}, [y, x]),
        tape.gradient(targets[1], [y, unwatched], unconnected_gradients="zero"),
        tape.gradient([x, x], [x, x]),
        tape.gradient(unwatched, unwatched),
    ]


def variables(lib, x, y):
    watched, frozen, counter = lib.Variable(x), lib.Variable(y, trainable=False), lib.Variable(1)
    with (
        lib.GradientTape(persistent=True) as tape,
        lib.GradientTape(watch_accessed_variables=False) as blind,
    ):
        result = watched * frozen * watched
        watched.assign(y)
        result = result * watched + lib.raw_ops.Cast(x=counter, DstT=lib.float32)
    return (
        tape.gradient(result, [watched, frozen]),
        blind.gradient(result, watched),
        tape.gradient(watched, watched),
    )


def pausing_and_resetting(lib, x, y):
    with lib.GradientTape() as tape:
        tape.watch([x, y])
        forgotten = y * y
        tape.reset()
        tape.watch(x)
        with tape.stop_recording():
            paused = x * x
        first = paused * x + forgotten
    with tape:
        second = first * x
    return tape.gradient(second, [x, y])


def third_order(lib, x, y):
    with lib.GradientTape(persistent=True) as tape:
        tape.watch(x)
        first = tape.gradient(lib.raw_ops.Tanh(x=x * y), x)
        second = tape.gradient(first, x)
    return first, second, tape.gradient(second, x)


def jacobians(lib, x, y):
    with lib.GradientTape() as outer:
        outer.watch(x)
        with lib.GradientTape() as inner:
            inner.watch([x, y])
            result = x[:, None] * x[None, :2] * x[0]
        jacobian, missing = inner.jacobian(result, [x, y])
    return jacobian, missing, outer.jacobian(jacobian, x)


def hessian_vector_products(lib, x, y):
    def function():
        return lib.raw_ops.Sum(input=lib.raw_ops.Exp(x=x * x[::-1]), axis=0)

    with lib.autodiff.ForwardAccumulator(x, y) as accumulator:
        with lib.GradientTape() as tape:
            tape.watch(x)
            result = function()
        gradient = tape.gradient(result, x)
    with lib.GradientTape() as tape:
        tape.watch(x)
        with lib.autodiff.ForwardAccumulator(x, y) as inner:
            result = function()
    return (
        accumulator.jvp(gradient),
        tape.gradient(inner.jvp(result), x),
        inner.jvp(y),
        inner.jvp(y, "zero"),
    )


def nested_accumulators(lib, x, y):
    with (
        lib.autodiff.ForwardAccumulator(x, y) as outer,
        lib.autodiff.ForwardAccumulator(x, x) as inner,
    ):
        result = lib.raw_ops.Exp(x=x) * x
    return outer.jvp(inner.jvp(result)), inner.jvp(outer.jvp(result))


def custom_gradients(lib, x, y):
    weight = lib.Variable(y)

    @lib.custom_gradient
    def function(a, b):
        power = lib.raw_ops.Exp(x=a)

        def backward(first, second, variables):
            return (first * power + second, None), [first * 7]

        return (power * weight, a + b), backward

    with lib.GradientTape() as outer:
        outer.watch(x)
        with lib.GradientTape() as tape:
            tape.watch([x, y])
            result, _ = function(x, y)
        gradients = tape.gradient(result, [x, y, weight])
    return gradients, outer.gradient(gradients[0], x)


@pytest.mark.parametrize(
    "use",
    [
        nests_and_weights,
        variables,
        pausing_and_resetting,
        third_order,
        jacobians,
        hessian_vector_products,
        nested_accumulators,
        custom_gradients,
    ],
)
def test_same_results(use):
    ours, theirs = (
        use(lib, lib.constant([0.5, -1.0, 1.5]), lib.constant([2.0, 0.25, -1.0]))
        for lib in (tfe, tf)
    )
    tf.nest.assert_same_structure(ours, theirs)
    for actual, expected in zip(tf.nest.flatten(ours), tf.nest.flatten(theirs), strict=True):
        assert (actual is None) == (expected is None)
        if actual is not None:
            np.testing.assert_allclose(
                actual.numpy(), expected.numpy(), rtol=1e-4, atol=1e-6, strict=True
            )
