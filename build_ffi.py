"""Builds libtfe.so and the source of the cffi module, from include/ and csrc/.

setup.py calls this. To build only the library, with extra compiler flags:

    python build_ffi.py FOLDER -fsanitize=address
"""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from codegen import entry_points, python_module
from codegen.headers import CSRC, INCLUDE, compiler, read_api

COMPILE_FLAGS = [
    "-std=c11",
    "-D_GNU_SOURCE=1",
    "-O2",
    "-flto",
    "-Wall",
    "-Wextra",
    "-fPIC",
    "-fvisibility=hidden",
]
LINK_FLAGS = [
    "-shared",
    "-Wl,-soname,libtfe.so",
    "-Wl,-Bsymbolic",  # TensorFlow in the same process must not capture our own calls.
    "-Wl,-z,nodelete",  # Python keeps pointers into the library, so dlclose must leave it.
    "-Wl,-z,defs",
    "-pthread",
    "-ldl",
    "-lm",
]

# Programs and plugins that were linked to TensorFlow ask for these files, and for these versions.
STAND_INS = ["libtensorflow.so.2", "libtensorflow_cc.so.2", "libtensorflow_framework.so.2"]
SYMBOL_VERSIONS = "tensorflow {}; VERS_1.0 {};"


def build_library(folder: Path, extra_flags: Sequence[str] = ()) -> None:
    boundary = entry_points.Boundary(read_api())
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as generated:
        Path(generated, "generated.h").write_text(entry_points.header(boundary))
        Path(generated, "generated.c").write_text(entry_points.source(boundary))
        includes = [f"-I{path}" for path in (INCLUDE, CSRC, generated)]
        includes += ["-isystem", sysconfig.get_path("include")]
        sources = [*sorted(CSRC.glob("*.c")), Path(generated, "generated.c")]
        flags = [
            *COMPILE_FLAGS,
            *shlex.split(os.environ.get("CFLAGS", "")),
            *extra_flags,
            *includes,
        ]
        output = ["-o", str(folder / "libtfe.tmp")]
        subprocess.run([*compiler(), *flags, *map(str, sources), *LINK_FLAGS, *output], check=True)
    (folder / "libtfe.tmp").replace(folder / "libtfe.so")  # Running programs keep the old file.


def build_stand_ins(folder: Path) -> None:
    """Empty libraries that depend on the libtfe.so in `folder`, kept off its search path."""
    target = folder / "tensorflow"
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target) as scratch:
        versions, output = Path(scratch, "versions"), Path(scratch, "output")
        versions.write_text(SYMBOL_VERSIONS)
        command = [*compiler(), "-shared", "-nostdlib", f"-Wl,--version-script,{versions}"]
        command += ["-Wl,--no-as-needed,-z,noexecstack,-rpath,$ORIGIN/..", f"-L{folder}", "-ltfe"]
        for name in STAND_INS:
            subprocess.run([*command, f"-Wl,-soname,{name}", "-o", str(output)], check=True)
            output.replace(target / name)


def write_module_source(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    python_module.write(entry_points.Boundary(read_api()), path)


if __name__ == "__main__":
    build_library(Path(sys.argv[1]), sys.argv[2:])
