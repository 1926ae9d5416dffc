"""Tensors cross between tfe and TensorFlow through DLPack."""

import numpy as np
import pytest
import tensorflow as tf

import tfe

NAMES = ["bool", "bfloat16", "float16", "float32", "float64", "complex64", "complex128"]
NAMES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
@pytest.mark.parametrize("name", NAMES)
def test_both_directions(name, shape):
    array = np.ones(shape, tfe.as_dtype(name).as_numpy_dtype)
    theirs = tf.experimental.dlpack.from_dlpack(tfe.constant(array).__dlpack__())
    ours = tfe.from_dlpack(theirs), tfe.from_dlpack(tf.experimental.dlpack.to_dlpack(theirs))
    for tensor in (theirs, *ours):
        assert tensor.dtype.name == name
        assert np.array_equal(tensor.numpy(), array)


def test_memory_is_shared():
    ours = tfe.constant([1.0, 2.0])
    back = tfe.from_dlpack(tf.experimental.dlpack.from_dlpack(ours.__dlpack__()))
    assert np.shares_memory(np.asarray(ours), np.asarray(back))


@pytest.mark.parametrize("key", [np.s_[1:], np.s_[2:], np.s_[::-2]])
def test_tensorflow_computes_on_unaligned_and_strided_tensors(key):
    array = np.arange(100.0)[key]
    theirs = tf.experimental.dlpack.from_dlpack(tfe.from_dlpack(array).__dlpack__())
    assert np.array_equal((theirs + theirs).numpy(), array * 2)
