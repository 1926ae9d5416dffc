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
    "-fopenmp-simd",  # These three let csrc/loops.c be vectorised.
    "-fno-trapping-math",
    "-ffp-contract=fast",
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
STAND_INS += ["_pywrap_tensorflow_internal.so"]  # Intel's extension reaches the C API through this.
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
    link = [*compiler(), "-shared", "-fPIC", f"-L{folder}", "-Wl,--no-as-needed,-z,noexecstack"]

    def build(path: Path, *arguments: str) -> None:
        output = path.with_suffix(".tmp")
        command = [*link, *arguments, "-ltfe", f"-Wl,-soname,{path.name}", "-o", str(output)]
        subprocess.run(command, check=True)
        output.replace(path)

    source = str(CSRC / "grappler" / "names.c")
    build(folder / "libtfe_grappler.so", f"-I{INCLUDE}", source, "-Wl,-rpath,$ORIGIN")
    with tempfile.NamedTemporaryFile("w") as versions:
        print(SYMBOL_VERSIONS, file=versions, flush=True)
        flags = ["-nostdlib", f"-Wl,--version-script,{versions.name},-rpath,$ORIGIN/.."]
        for name in STAND_INS:
            build(target / name, *flags, "-ltfe_grappler")


def write_module_source(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    python_module.write(entry_points.Boundary(read_api()), path)


if __name__ == "__main__":
    build_library(Path(sys.argv[1]), sys.argv[2:])
