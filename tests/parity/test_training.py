"""Models with state, whose signatures are called in turn, keep in step with TensorFlow."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfe

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras has plenty.


def save(folder, state, **functions):
    module, spec = tf.Module(), tf.TensorSpec([None], tf.int32, "x")
    module.state = state
    signatures = {name: tf.function(f).get_concrete_function(spec) for name, f in functions.items()}
    tf.saved_model.save(module, folder, signatures)


def assert_in_step(folder, names):
    ours, theirs = (library.saved_model.load(str(folder)).signatures for library in (tfe, tf))
    for step, name in enumerate(names):
        x = np.int32([1, 3, 1, 0][: 2 + step % 3])
        expected = theirs[name](x=tf.constant(x))
        for key, value in ours[name](x=x).items():
            np.testing.assert_allclose(value.numpy(), expected[key], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("kind", ["Adam", "RMSprop"])
def test_inference_sees_each_training_step(kind, tmp_path):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Embedding(4, 3), keras.layers.BatchNormalization()]
    model = keras.Sequential([keras.Input((), dtype="int32"), *layers])
    optimizer, weights = getattr(keras.optimizers, kind)(0.1), model.trainable_variables
    optimizer.build(weights)

    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.exp(model(x)))
        optimizer.apply(tape.gradient(loss, weights), weights)
        return {"loss": loss}

    state = [variable.value for variable in model.variables + optimizer.variables]
    save(tmp_path, state, train=train, infer=lambda x: {"y": model(x)})
    assert_in_step(tmp_path, ["infer", "infer", "infer", "train"] * 4)


def test_a_generator_goes_on_from_its_saved_state(tmp_path):
    generator = tf.random.Generator.from_seed(1)

    def draw(x):
        return {
            "normal": generator.normal(tf.shape(x)),
            "truncated": generator.truncated_normal([5]),
            "integers": generator.uniform([5], -3, 90, tf.int64),
        }

    save(tmp_path, generator, draw=draw)
    assert_in_step(tmp_path, ["draw"] * 4)
