"""Models for TensorFlow to export. Each takes one tensor, `x`."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1


def sequence(shape, *stack, dtype="float32"):
    """A model whose variables all differ from their usual zeros and ones."""
    model = keras.Sequential([keras.Input(shape, name="x", dtype=dtype), *stack])
    return shaken(model)


def shaken(model):
    random = np.random.default_rng(0)
    for weight in model.weights:
        weight.assign(weight + random.uniform(0, 0.1, weight.shape))
    return model


def dense():
    return sequence(
        (8,),
        layers.Dense(16, activation="gelu"),
        layers.LayerNormalization(),
        layers.Dropout(0.5),
        layers.Dense(4, activation="softmax"),
    )


def convolutional():
    return sequence(
        (12, 12, 3),
        layers.Conv2D(8, 3, padding="same"),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.MaxPooling2D(),
        layers.SeparableConv2D(4, 3),
        layers.GlobalAveragePooling2D(),
    )


def recurrent():
    return sequence(
        (None,),
        layers.Embedding(10, 6, mask_zero=True),
        layers.Bidirectional(layers.LSTM(5, return_sequences=True)),
        layers.GRU(4),
        dtype="int32",
    )


def attention():
    x = keras.Input((None, 8), name="x")
    attended = layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)
    return shaken(keras.Model(x, layers.LayerNormalization()(x + attended)))


def application(make):
    """Fresh weights shrink a signal to nothing, so batch norm is given one batch's statistics."""
    model = make(input_tensor=keras.Input((64, 64, 3), name="x"), weights=None, classes=10)
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model([images(8)], training=True)
    return model


def images(count):
    return np.random.default_rng(count).uniform(0, 255, (count, 64, 64, 3)).astype(np.float32)


def text():
    words = layers.TextVectorization(output_sequence_length=4)
    words.adapt(["The cat sat", "the mat"])
    return sequence((1,), words, layers.Embedding(8, 3), layers.Flatten(), dtype="string")


class Collatz(tf.Module):
    def __init__(self):
        self.factor = tf.Variable(3)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def __call__(self, x):
        number, path = tf.reduce_sum(x) + 1, tf.TensorArray(tf.float32, 0, dynamic_size=True)
        while number != 1:
            number = number // 2 if number % 2 == 0 else self.factor * number + 1
            path = path.write(path.size(), tf.cast(number, tf.float32))
        return {"path": path.stack()}


def save_module(module, path):
    tf.saved_model.save(module, path, signatures=module.__call__)


class Vocabulary(tf.Module):
    """Both kinds of table, one from an asset and one from the checkpoint."""

    def __init__(self, file):
        lines = tf.lookup.TextFileInitializer(file, tf.string, -2, tf.int64, -1)
        self.numbers = tf.lookup.StaticVocabularyTable(lines, num_oov_buckets=2)
        self.weights = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
        self.weights.insert(tf.constant([0, 2], tf.int64), [0.5, 2.5])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def __call__(self, x):
        return self.weights.lookup(self.numbers.lookup(tf.strings.as_string(x)))


def export_vocabulary(path):
    Path(path + ".txt").write_text("3\r\n1\r\n2")
    save_module(Vocabulary(path + ".txt"), path)


def export_first_version(path):
    """Reference variables in two shards, and an init op that reads an asset."""
    asset = path + ".scale"
    Path(asset).write_text("2.5")
    with (
        tf.Graph().as_default(),
        v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session,
    ):
        x = v1.placeholder(tf.float32, [None, 8], name="x")
        with tf.device("/cpu:0"):
            weights = v1.Variable(tf.random.normal([8, 3], seed=1), use_resource=False)
        with tf.device("/cpu:1"):
            bias = v1.Variable([1.0, 2.0, 3.0], use_resource=True)
        file_name = tf.constant(asset)
        scale = v1.Variable(0.0, collections=[], trainable=False, use_resource=False)
        y = (tf.matmul(x, weights) + bias) * scale
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(path)
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})},
            assets_collection=[file_name],
            main_op=scale.assign(tf.strings.to_number(tf.io.read_file(file_name))).op,
            clear_devices=True,
        )
        builder.save()


def export_frozen(path):
    function = tf.function(convolutional()).get_concrete_function(
        tf.TensorSpec([None, 12, 12, 3], name="x")
    )
    graph = convert_variables_to_constants_v2(function).graph.as_graph_def()
    Path(path).write_bytes(graph.SerializeToString())
