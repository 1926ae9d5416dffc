"""Tensor lists against TensorFlow: random programs, and gradients."""

import random

import numpy as np
import pytest

import tfe
from tests.parity.oracle import tf

SHAPES = [-1, -1, [2], [2], [-1], [], [-1, 2], [3]]


def outcome(library, name, arguments):
    try:
        result = getattr(library.raw_ops, name)(**arguments)
    except (tf.errors.OpError, tfe.errors.OpError) as error:
        return error.error_code
    return list(result) if isinstance(result, tuple) else [result]


def random_call(choose, dtype):
    def tensor(*first):
        shape = (*first, *choose([(2,)] * 6 + [(), (3,), (1, 2)]))
        values = np.arange(np.prod(shape, dtype=int)).reshape(shape) + choose(range(9))
        return values.astype(str).astype(object) if dtype == "string" else values.astype(dtype)

    shape = {"element_shape": np.array(choose(SHAPES), np.int32)}
    read = {**shape, "element_dtype": choose([dtype] * 20 + ["int8"])}
    index, indices = choose(range(4)), np.array(choose([[0, 2], [1, 1], [4, 0]]), np.int32)
    lengths = np.array(choose([[], [1, 2], [2, 0, 1], [2, 2, 2, 2, 2]]), np.int64)
    calls = {
        "EmptyTensorList": {**read, "element_dtype": dtype, "max_num_elements": choose([-1, 1])},
        "TensorListReserve": {**read, "element_dtype": dtype, "num_elements": index - 1},
        "TensorListFromTensor": {**shape, "tensor": tensor(index)},
        "TensorListSplit": {**shape, "tensor": tensor(3), "lengths": lengths},
        "TensorListLength": {},
        "TensorListElementShape": {"shape_type": "int64"},
        "TensorListResize": {"size": index - 1},
        "TensorListGetItem": {**read, "index": index - 1},
        "TensorListSetItem": {
            "index": index,
            "item": tensor(),
            "resize_if_index_out_of_bounds": choose([False, True]),
        },
        "TensorListPushBack": {"tensor": tensor()},
        "TensorListPopBack": read,
        "TensorListStack": {**read, "num_elements": choose([-1, -1, 2])},
        "TensorListGather": {**read, "indices": indices},
        "TensorListScatterIntoExistingList": {"tensor": tensor(2), "indices": indices},
        "TensorListConcatV2": {**read, "leading_dims": lengths},
        "ZerosLike": {},
        "AddN": {},
        "Identity": {},
        "Shape": {},
    }
    return choose(list(calls.items()))


def with_lists(name, arguments, first, second):
    if name in ("EmptyTensorList", "TensorListReserve", "TensorListFromTensor", "TensorListSplit"):
        return arguments
    key = {"ZerosLike": "x", "Identity": "input", "Shape": "input"}.get(name, "input_handle")
    return {"inputs": [first, second]} if name == "AddN" else {**arguments, key: first}


def misfits(ours):
    """TensorFlow makes lists whose elements contradict their element shape."""
    found = ours._value.item()
    try:
        for element in found.elements().values():
            tf.TensorShape(found.element_shape).assert_is_compatible_with(element.shape)
    except ValueError:
        return True
    return False


@pytest.mark.parametrize("dtype", ["float32", "int64", "string"])
def test_random_programs(dtype):
    choose = random.Random(dtype).choice
    start = {"element_shape": -1, "num_elements": 2, "element_dtype": dtype}
    lists = [[library.raw_ops.TensorListReserve(**start) for library in (tfe, tf)]]
    for _ in range(4000):
        name, arguments = random_call(choose, dtype)
        first, second = choose(lists[-20:]), choose(lists[-20:])
        if dtype == "string" and name in ("AddN", "ZerosLike"):
            continue
        if "Scatter" in name and max(arguments["indices"]) > first[0]._value.item().length:
            continue  # TensorFlow fills the gap with malformed elements, and aborts on them later.
        ours, theirs = (
            outcome(library, name, with_lists(name, arguments, first[side], second[side]))
            for side, library in enumerate((tfe, tf))
        )
        story = name, arguments, first[0], first[0]._value.item().elements()
        if isinstance(ours, int) or isinstance(theirs, int):
            is_stricter = name == "TensorListScatterIntoExistingList" and isinstance(theirs, list)
            assert is_stricter or ours == theirs, story
            continue
        for a, b in zip(ours, theirs, strict=True):
            assert a.dtype == b.dtype, story
            if a.dtype is not tfe.variant:
                assert (a.shape, np.asarray(a).tolist()) == (b.shape, np.array(b).tolist()), story
            elif not misfits(a):
                lists.append([a, b])


def recurrence(library, x):
    ops, read = library.raw_ops, {"element_shape": [2], "element_dtype": "float64"}
    inputs = ops.TensorListFromTensor(tensor=x, element_shape=[2])
    outputs, state = ops.TensorListReserve(num_elements=3, **read), x[0]
    for step in range(3):
        state = ops.Tanh(x=state * ops.TensorListGetItem(input_handle=inputs, index=step, **read))
        outputs = ops.TensorListSetItem(input_handle=outputs, index=step, item=state)
    outputs, last = ops.TensorListPopBack(input_handle=outputs, **read)
    outputs = ops.TensorListPushBack(input_handle=outputs, tensor=last * last)
    return ops.TensorListStack(input_handle=outputs, **read)


def test_gradient_of_a_recurrence():
    gradients = []
    for library in (tfe, tf):
        x = library.constant(np.linspace(0.5, 2, 6).reshape(3, 2))
        with library.GradientTape() as tape:
            tape.watch(x)
            y = recurrence(library, x)
        gradients.append(tape.gradient(y, x))
    np.testing.assert_allclose(*gradients)
