"""Sparse updates write in place only when no one can see it."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfe

ops = tfe.raw_ops


def updated_variable(size):
    variable = tfe.Variable(np.zeros(size, np.float32))
    ops.ResourceScatterUpdate(variable.handle, [0], [0.0])
    return variable


def test_a_sparse_update_does_not_copy_the_variable():
    variable = updated_variable(1_000_000)
    tracemalloc.start()
    try:
        ops.ResourceScatterUpdate(variable.handle, [1], [1.0])
        variable.read_value()
        ops.ResourceScatterAdd(variable.handle, [1], [1.0])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1_000_000
    assert variable.numpy()[1] == 2


@pytest.mark.parametrize(
    "keep",
    [lambda t: t, lambda t: np.asarray(t)[1:], lambda t: memoryview(np.asarray(t)), tfe.Variable],
)
def test_a_value_that_was_read_never_changes(keep):
    variable = updated_variable(3)
    kept = keep(variable.read_value())
    ops.ResourceScatterAdd(variable.handle, [1], [1.0])
    assert not np.asarray(kept).any()


def test_a_value_that_was_assigned_never_changes():
    value = tfe.constant([0.0, 0.0])
    ops.ResourceScatterUpdate(tfe.Variable(value).handle, [1], [1.0])
    assert not value.numpy().any()


def test_a_failed_update_changes_nothing():
    variable = updated_variable(3)
    with pytest.raises(tfe.errors.InvalidArgumentError, match=r"indices\[1\] is 3"):
        ops.ResourceScatterAdd(variable.handle, [0, 3], [1.0, 1.0])
    assert not variable.numpy().any()


def test_threads_see_whole_updates_and_lose_none():
    variable, everywhere = updated_variable(5000), tfe.constant(np.arange(5000))

    def step(_):
        ops.ResourceScatterAdd(variable.handle, everywhere, 1.0)
        ops.ResourceApplyGradientDescent(variable.handle, -1.0, np.ones(5000, np.float32))
        return np.ptp(np.asarray(variable.read_value()))

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(step, range(200)))
    assert variable.numpy()[0] == 400
