"""`tfe run` on programs that were linked to the real TensorFlow."""

import subprocess
from pathlib import Path

import pytest

from benchmarks.linking import tensorflow_flags
from tests.helpers import ROOT, run, run_command

FOLDER = Path(tensorflow_flags("--cflags")[-1]).parent
LIBRARY = FOLDER / "libtensorflow_cc.so.2"
LINKED = tensorflow_flags("--libs")
WAYS = {
    "runpath": [*LINKED, "-Wl,--enable-new-dtags"],
    "rpath": [*LINKED, "-Wl,--disable-new-dtags,-z,now"],
    "library-path": [flag for flag in LINKED if "rpath" not in flag],
    "dlopen-name": [f'-DLIBRARY="{LIBRARY.name}"', f"-Wl,--disable-new-dtags,-rpath,{FOLDER}"],
    "dlopen-path": [f'-DLIBRARY="{LIBRARY}"'],
}


@pytest.mark.parametrize("way", WAYS)
def test_tensorflow_is_not_loaded(way, tmp_path):
    program, source = tmp_path / "client", ROOT / "tests/c/client.c"
    build = ["cc", *tensorflow_flags("--cflags"), source, *WAYS[way], "-o", program]
    subprocess.run(build, check=True)
    environment = {"LD_LIBRARY_PATH": str(FOLDER), "TFE_DEBUG": ""}
    result, maps = run(program, "maps", env=environment).stdout.split("\n", 1)
    assert str(LIBRARY.resolve()) in maps

    in_script = ["/bin/sh", "-c", f'LD_LIBRARY_PATH="{FOLDER}" "$0" maps; exit', program]
    for command in ([program, "maps"], in_script):
        done = run_command("run", *command, env=environment)
        assert (done.stdout.split("\n")[0], done.stderr) == (result, "")
        assert "/libtfe.so" in done.stdout
        assert str(FOLDER.resolve()) not in done.stdout
