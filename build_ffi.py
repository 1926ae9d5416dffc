"""Builds libtfe.so and the source of the cffi module, from include/ and csrc/.

setup.py calls this. To build only the library, with extra compiler flags:

    python build_ffi.py FOLDER -fsanitize=address
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from codegen import entry_points, python_module
from codegen.headers import CSRC, INCLUDE, ROOT, compiler, read_api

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

DROP_IN = ROOT / "dropin"
TENSORFLOW_VERSION = "2.21.0"
LINK_NAMES = ["libtensorflow.so", "libtensorflow_cc.so", "libtensorflow_framework.so"]
# Programs and plugins that were linked to TensorFlow ask for these files, and for these versions.
STAND_INS = [f"{name}.2" for name in LINK_NAMES]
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
    """Libraries that lead to the libtfe.so in `folder`, kept off its search path."""
    target = folder / "tensorflow"
    target.mkdir(exist_ok=True)
    needs_tfe = [f"-L{folder}", "-ltfe"]
    _link(folder / "libtfe_run.so", DROP_IN / "redirect.c", "-std=c11", "-D_GNU_SOURCE=1")
    grappler = [f"-I{INCLUDE}", str(CSRC / "grappler" / "names.c"), "-Wl,-rpath,$ORIGIN"]
    _link(folder / "libtfe_grappler.so", *grappler, *needs_tfe)
    with tempfile.TemporaryDirectory() as scratch:
        versions, names = Path(scratch, "versions"), Path(scratch, "names.c")
        versions.write_text(SYMBOL_VERSIONS)
        names.write_text(_placeholders(folder / "libtfe.so"))
        flags = ["-nostdlib", f"-Wl,--version-script,{versions},-rpath,$ORIGIN/..:$ORIGIN"]
        for name in STAND_INS:
            _link(target / name, *flags, "-ltfe_grappler", *needs_tfe)
        # What -ltensorflow finds must define the functions, and dlopen cannot read a linker
        # script. An ELF filter serves both: the loader takes each symbol from libtfe.so instead.
        for name in LINK_NAMES:
            _link(target / name, names, *flags, "-Wl,--filter,libtfe.so", soname=f"{name}.2")


def _placeholders(library: Path) -> str:
    symbols = subprocess.check_output(["nm", "--dynamic", library], text=True)
    names = re.findall(r"(?m) T ((?:TFE?_|_Z)\w+)$", symbols)
    return "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names)


def _link(path: Path, *arguments: str | Path, soname: str = "") -> None:
    output = path.with_suffix(".tmp")
    flags = ["-shared", "-fPIC", "-O1", "-Wl,--no-as-needed,-z,noexecstack"]
    flags += [f"-Wl,-soname,{soname or path.name}"]
    subprocess.run([*compiler(), *flags, *arguments, "-o", output], check=True)
    output.replace(path)


def write_package_files(folder: Path, version: str) -> None:
    """What pkg-config and CMake read. The files find everything from their own place."""
    for kind in ("pkgconfig", "cmake"):
        shutil.copytree(DROP_IN / kind, folder / kind, dirs_exist_ok=True)
    for name, number in {"tfe": version, "tensorflow": TENSORFLOW_VERSION}.items():
        for template, path in [
            (f"pkgconfig/{name}.pc", f"pkgconfig/{name}.pc"),
            ("version.cmake", f"cmake/{name}-config-version.cmake"),
        ]:
            text = (DROP_IN / template).read_text()
            (folder / path).write_text(text.replace("@VERSION@", number))


def write_module_source(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    python_module.write(entry_points.Boundary(read_api()), path)


if __name__ == "__main__":
    build_library(Path(sys.argv[1]), sys.argv[2:])
