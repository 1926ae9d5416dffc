"""One plugin binary, linked to TensorFlow, loads the same into either library."""

import shutil
import subprocess

from benchmarks.linking import tensorflow_flags, tfe_flags
from tests.helpers import ROOT, build, run, run_python
from tests.parity.test_programs import compile_object


def linked_plugin():
    return build("tests/plugins/library.c", *tensorflow_flags("--libs"), shared=True, link=False)


def test_loading_prints_the_same(tmp_path):
    source = ROOT / "tests/parity/loading/libraries.cc"
    compiled, outputs = compile_object(source, tensorflow_flags, tmp_path / "host.o"), []
    plugins = {"PLUGIN": linked_plugin(), "COPY": shutil.copy(linked_plugin(), tmp_path)}
    for flags in (tensorflow_flags, tfe_flags):
        subprocess.run(["c++", compiled, *flags("--libs"), "-o", tmp_path / "host"], check=True)
        outputs.append(run(tmp_path / "host", env=plugins).stdout)
    assert "TF_InitKernel ran" in outputs[0]
    assert outputs[1] == outputs[0]


def test_linked_plugin_is_refused_once_tensorflow_is_imported():
    script = """
        import sys, tensorflow, tfe
        try:
            tfe.load_plugin(sys.argv[1])
        except tfe.errors.FailedPreconditionError as error:
            print(error)
    """
    assert "real TensorFlow" in run_python(script, linked_plugin()).stdout
