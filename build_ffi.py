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


def write_module_source(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    python_module.write(entry_points.Boundary(read_api()), path)


if __name__ == "__main__":
    build_library(Path(sys.argv[1]), sys.argv[2:])
