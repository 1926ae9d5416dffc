"""The part of packaging that pyproject.toml cannot say: building the two native pieces."""

import shutil
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT))

import build_ffi  # noqa: E402
from codegen.python_module import MODULE  # noqa: E402


class BuildNative(build_ext):
    def run(self) -> None:
        in_place = self.inplace or self.editable_mode
        package = (ROOT if in_place else Path(self.build_lib)) / "tfe"
        build_ffi.build_library(package / "lib")
        build_ffi.build_stand_ins(package / "lib")
        build_ffi.write_package_files(package / "lib", self.distribution.get_version())
        shutil.rmtree(package / "include", ignore_errors=True)
        shutil.copytree(ROOT / "include", package / "include")
        if in_place:
            (package / "lib" / "interpreter").write_text(sys.executable + "\n")

        source = Path(self.build_temp, "_ffi.c")
        build_ffi.write_module_source(source)
        (extension,) = self.extensions
        extension.sources = [str(source)]
        extension.extra_link_args = [f"-L{package / 'lib'}", "-ltfe", "-Wl,-rpath,$ORIGIN/../lib"]
        self.force = True
        super().run()


setup(
    ext_modules=[Extension(MODULE, sources=[], extra_compile_args=["-O2", "-g0"])],
    cmdclass={"build_ext": BuildNative},
)
