"""Models that TensorFlow and Keras export give the same results on both libraries."""

import shutil
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tfe
from benchmarks.linking import tensorflow_flags, tfe_flags
from tests.helpers import ROOT, run, run_command
from tests.parity import models
from tests.parity.test_programs import compile_object

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras has plenty.


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def by_keras(make, *arguments):
    return lambda path: make(*arguments).export(path, verbose=False)


CASES = {
    "dense": (by_keras(models.dense), normal(3, 8)),
    "convolutional": (by_keras(models.convolutional), normal(2, 12, 12, 3)),
    "recurrent": (by_keras(models.recurrent), np.int32([[3, 1, 9, 0, 0], [2, 7, 1, 8, 2]])),
    "attention": (by_keras(models.attention), normal(2, 5, 8)),
    "control_flow": (lambda path: models.save_module(models.Collatz(), path), np.int32([2, 4])),
    "vocabulary": (models.export_vocabulary, np.int32([3, 1, 2, 7])),
    "first_version": (models.export_first_version, normal(2, 8)),
    "mobilenet": (by_keras(models.application, keras.applications.MobileNetV2), models.images(2)),
    "efficientnet": (
        by_keras(models.application, keras.applications.EfficientNetB0),
        models.images(2),
    ),
}


@pytest.fixture(scope="module")
def from_c(tmp_path_factory):
    """Runs a model on TensorFlow and on tfe. Gives each one's output and MetaGraphDef."""
    folder = tmp_path_factory.mktemp("programs")
    source = Path(__file__).with_name("programs") / "run_any_model.c"
    built = compile_object(source, tensorflow_flags, folder / "program.o")
    programs = [folder / "theirs", folder / "ours"]
    for program, flags in zip(programs, (tensorflow_flags, tfe_flags), strict=True):
        subprocess.run(["c++", built, *flags("--libs"), "-o", program], check=True)

    def run_both(model, x, *names):
        x.tofile(folder / "x")
        meta, tensor = folder / "meta", [folder / "x", tf.as_dtype(x.dtype).as_datatype_enum]
        meta.touch()
        for program in programs:
            printed = run(program, model, meta, *names, *tensor, *x.shape).stdout
            yield printed, MetaGraphDef.FromString(meta.read_bytes())

    return run_both


def assert_close(ours, theirs):
    """Outputs that hardly vary would prove nothing."""
    ours, theirs = (np.float32(x.split() if isinstance(x, str) else x) for x in (ours, theirs))
    assert np.ptp(theirs) > 0.05
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5, strict=True)


def read(folder):
    return SavedModel.FromString((folder / "saved_model.pb").read_bytes())


@pytest.mark.parametrize("name", CASES)
def test_model(name, from_c, tmp_path):
    (export, x), folder = CASES[name], tmp_path / "un modèle"
    keras.utils.set_random_seed(0)
    export(str(folder))
    signature = read(folder).meta_graphs[0].signature_def["serving_default"]
    ((key, output),) = signature.outputs.items()

    (theirs, their_meta), (ours, our_meta) = from_c(
        f"{folder}/", x, signature.inputs["x"].name, output.name
    )
    assert_close(ours, theirs)
    assert our_meta.signature_def == their_meta.signature_def
    assert our_meta == read(folder).meta_graphs[0]
    outputs = tfe.saved_model.load(folder).signatures["serving_default"](x=x)
    assert [*outputs] == [key]
    assert_close(outputs[key].numpy().ravel(), theirs)


def test_frozen_graph(from_c, tmp_path):
    models.export_frozen(tmp_path / "frozen.pb")
    shown = run_command("show", tmp_path / "frozen.pb").stdout
    assert '"x", 0' in shown
    assert '"Identity", 0' in shown
    (theirs, _), (ours, _) = from_c(
        tmp_path / "frozen.pb", normal(2, 12, 12, 3), "x:0", "Identity:0"
    )
    assert_close(ours, theirs)


@pytest.mark.parametrize("name", ["first_version", "control_flow"])
def test_text_format(name, tmp_path):
    export, x = CASES[name]
    export(str(folder := tmp_path / "model"))
    expected = tf.saved_model.load(str(folder)).signatures["serving_default"](x=tf.constant(x))
    (folder / "saved_model.pbtxt").write_text(text_format.MessageToString(read(folder)))
    (folder / "saved_model.pb").unlink()
    outputs = tfe.saved_model.load(folder).signatures["serving_default"](x)
    for key, value in expected.items():
        assert_close(outputs[key].numpy(), value.numpy())


def test_text_input(tmp_path):
    model, x = models.text(), [["The  mat, sat!"], ["a cat"]]
    model.export(tmp_path, verbose=False)
    outputs = tfe.saved_model.load(tmp_path).signatures["serve"](x)
    assert_close(outputs["output_0"].numpy(), model(tf.constant(x)).numpy())


def test_gradient_to_the_input(tmp_path):
    model, x = models.dense(), normal(2, 8)
    model(x)
    tf.saved_model.save(model, tmp_path)
    gradients = []
    for library in (tfe, tf):
        loaded, source = library.saved_model.load(str(tmp_path)), library.constant(x)
        with library.GradientTape() as tape:
            tape.watch(source)
            (y,) = loaded.signatures["serving_default"](source).values()
            target = y * y
        gradients.append(tape.gradient(target, source).numpy())
    assert_close(*gradients)


def replacing(old, new):
    return lambda file: file.write_text(file.read_text().replace(old, new))


DAMAGE = {
    "none": lambda file: None,
    "no file": Path.unlink,
    "empty": lambda file: file.write_text(""),
    "corrupt": lambda file: file.with_suffix(".pb").write_text("hello garbage\n"),
    "corrupt text": lambda file: file.write_text("not a model"),
    "other tag": replacing('"serve"', '"train"'),
    "more tags": replacing('tags: "serve"', 'tags: "serve" tags: "gpu"'),
    "unknown op": replacing("Softmax", "Sofmax"),
    "unknown variable": replacing('string_val: "weights"', 'string_val: "wait"'),
    "no shard": lambda file: next(file.parent.glob("*/*.data*")).unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_codes(damage, from_c, tmp_path):
    folder = shutil.copytree(ROOT / "examples/tiny_model", tmp_path / "model")
    DAMAGE[damage](folder / "saved_model.pbtxt")
    (theirs, _), (ours, _) = from_c(folder, np.float32([[0, 0]]), "x:0", "logits:0")
    assert ours == theirs
