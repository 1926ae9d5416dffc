"""One accelerator's binary, under one host program, on both libraries."""

import subprocess
from pathlib import Path

from benchmarks.linking import tensorflow_flags, tfe_flags
from tests.helpers import build, run
from tests.parity.test_programs import compile_object


def test_placement_is_the_same(tmp_path):
    plugin = build("examples/accelerator.c", shared=True, link=False)
    source = Path(__file__).with_name("accelerator") / "host.cc"
    host = compile_object(source, tfe_flags, tmp_path / "host.o")
    outputs = []
    for flags in (tensorflow_flags, tfe_flags):
        subprocess.run(["c++", host, *flags("--libs"), "-o", tmp_path / "host"], check=True)
        outputs.append(run(tmp_path / "host", plugin).stdout.splitlines())
    theirs, ours = outputs
    assert len(theirs) > 500
    assert ours == theirs
