"""Tensor lists: old versions, cost, and gradients."""

import random
import tracemalloc

import numpy as np
import pytest

import tfe
from tfe import raw_ops as ops
from tfe.testing import check_gradients


def stacked(handle, dtype=tfe.int32):
    return ops.TensorListStack(handle, -1, dtype)


def test_every_version_stays_valid():
    generator = random.Random(0)
    versions = [(ops.TensorListReserve([], 1100, tfe.int32), [0] * 1100)]
    for value in range(300):
        handle, model = generator.choice(versions[-5:])
        index = generator.choice([31, 32, 1023, 1024, generator.randrange(1100)])
        if value % 4:
            handle = ops.TensorListSetItem(handle, index, value, True)
            model = model + [0] * (index + 1 - len(model))
            model[index] = value
        else:
            handle, model = ops.TensorListResize(handle, index), (model + [0] * index)[:index]
        versions.append((handle, model))
    for handle, model in versions:
        assert stacked(handle).numpy().tolist() == model


def test_versions_share_their_memory():
    versions = [ops.TensorListFromTensor(np.arange(50_000, dtype=np.int32), -1)]
    ops.TensorListSetItem(versions[0], 0, 0)
    tracemalloc.start()
    for index in range(100):
        versions.append(ops.TensorListSetItem(versions[-1], index * 499, 0))
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used < 100 * 10_000


def test_an_absurd_length_is_lazy_until_it_is_stacked():
    last = 2**31 - 2
    handle = ops.TensorListSetItem(ops.TensorListReserve([], last + 1, tfe.int32), last, 7)
    doubled = ops.AddN([handle, handle, ops.ZerosLike(handle)])
    assert ops.TensorListGather(doubled, [last, 5], -1, tfe.int32).numpy().tolist() == [14, 0]
    with pytest.raises(tfe.errors.InvalidArgumentError, match="too-large"):
        stacked(handle)
    with pytest.raises(tfe.errors.InvalidArgumentError, match="too-large"):
        ops.TensorListFromTensor(np.zeros((last, 0)), -1)
    with pytest.raises(tfe.errors.InvalidArgumentError, match="full"):
        ops.TensorListPushBack(handle, 1)


def test_lists_nest():
    inner = ops.TensorListFromTensor([1, 2], -1)
    outer = ops.TensorListPushBack(ops.EmptyTensorList([], -1, tfe.variant), inner)
    total = ops.AddN([outer, outer, ops.ZerosLike(outer)])
    assert stacked(ops.TensorListPopBack(total, -1, tfe.variant).tensor).numpy().tolist() == [2, 4]


def item(handle, index):
    return ops.TensorListGetItem(handle, index, [2], tfe.float64)


CHANGES = {
    "get": lambda rows, x: ops.TensorListPushBack(rows, item(rows, 0) * item(rows, 0)),
    "set": lambda rows, x: ops.TensorListSetItem(rows, 1, x[0] * x[2]),
    "grow": lambda rows, x: ops.TensorListSetItem(rows, 4, x[0], True),
    "pop": lambda rows, x: ops.TensorListPopBack(rows, -1, tfe.float64).output_handle,
    "popped": lambda rows, x: ops.TensorListPushBack(
        ops.EmptyTensorList(-1, -1, tfe.float64), ops.TensorListPopBack(rows, -1, tfe.float64)[1]
    ),
    "resize": lambda rows, x: ops.TensorListResize(ops.TensorListResize(rows, 2), 4),
    "gather": lambda rows, x: ops.TensorListFromTensor(
        ops.TensorListGather(rows, [2, 0, 2], -1, tfe.float64), -1
    ),
    "scatter": lambda rows, x: ops.TensorListScatterIntoExistingList(rows, x * x, [4, 1, 4]),
    "concat": lambda rows, x: ops.TensorListSplit(
        ops.TensorListConcatV2(rows, -1, [], tfe.float64).tensor, -1, [3, 3]
    ),
    "pass": lambda rows, x: ops.AddN([ops.Identity(rows), ops.IdentityN([x, rows])[1]]),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_gradients(change):
    def function(x):
        result = stacked(change(ops.TensorListFromTensor(x, -1), x), tfe.float64)
        return result * result

    check_gradients(function, [np.linspace(0.5, 2, 6).reshape(3, 2)])
