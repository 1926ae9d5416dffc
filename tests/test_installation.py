"""tfe installed outside the checkout, and finding or failing to find its Python."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, build, run
from tfe.bridge.library import PACKAGE

# Debian's has the interpreter linked into the executable. .ci/run installs what it needs.
SYSTEM_PYTHON = f"/usr/bin/python{sys.version_info.major}.{sys.version_info.minor}"


def call(*command, **options):
    return subprocess.check_output([*map(str, command)], text=True, **options)


def install(python, folder, *requirement):
    call(python, "-m", "venv", "--without-pip", folder)
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "--quiet",
        *requirement,
    )
    return folder


def use(environment, folder):
    """Builds the demo with `tfe config` alone, and runs it with no environment."""
    flags = shlex.split(call(environment / "bin/tfe", "config", "--cflags", "--libs", cwd=folder))
    assert all(str(environment) in flag for flag in flags if "/" in flag)
    call(
        "cc",
        "-shared",
        "-fPIC",
        ROOT / "examples/logging_device.c",
        *flags,
        "-o",
        folder / "device.so",
    )
    call("cc", ROOT / "examples/forward_pass.c", *flags, "-lm", "-o", folder / "demo")
    from_c = call(folder / "demo", "device.so", cwd=folder, env={})
    assert from_c.endswith("The results are equal.\n")
    assert (
        call(
            environment / "bin/python",
            ROOT / "examples/forward_pass.py",
            "device.so",
            cwd=folder,
            env={},
        )
        == from_c
    )


CLIENT = ROOT / "tests/c/client.c"
CMAKE_PROJECT = f"""
cmake_minimum_required(VERSION 3.19)
project(client C)
foreach(refused 99 0...<0.0.1)
  find_package(tfe ${{refused}} QUIET)
  if(tfe_FOUND)
    message(FATAL_ERROR "accepted ${{refused}}")
  endif()
endforeach()
find_package(tfe 0.1 REQUIRED)
find_package(TensorFlow 2.15 REQUIRED)
foreach(package tfe TensorFlow)
  add_executable(${{package}} "{CLIENT}")
  target_link_libraries(${{package}} ${{package}}::${{package}})
endforeach()
"""


def build_with_pkg_config(tfe, folder):
    found = os.environ | {"PKG_CONFIG_PATH": call(tfe, "config", "--pkgconfigdir").rstrip("\n")}
    for package in ("tfe", "tensorflow"):
        # pkgconf escapes each byte of a name, so the text is not UTF-8 until that is undone.
        listed = call("pkg-config", "--cflags", "--libs", package, env=found, encoding="latin-1")
        flags = [os.fsdecode(flag.encode("latin-1")) for flag in shlex.split(listed)]
        call("cc", CLIENT, *flags, "-o", folder / "client")
        version = call(folder / "client", env={}).split()[0]
    assert call("pkg-config", "--modversion", "tensorflow", env=found).strip() == version
    assert call(tfe, "run", folder / "client", env={}) == f"{version} -1\n"


def build_with_cmake(tfe, folder):
    (folder / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    packages = call(tfe, "config", "--cmakedir").rstrip("\n")
    call("cmake", "-S", folder, "-B", folder / "cmake", f"-DCMAKE_PREFIX_PATH={packages}")
    call("cmake", "--build", folder / "cmake")
    for name in ("tfe", "TensorFlow"):
        assert call(folder / "cmake" / name, env={}).endswith(" -1\n")


@pytest.mark.installation
@pytest.mark.parametrize("build_with", [build_with_pkg_config, build_with_cmake])
def test_build_systems_find_the_checkout(build_with, tmp_path):
    build_with(Path(sys.executable).with_name("tfe"), tmp_path)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The checkout's files, in a repository of their own."""
    folder = tmp_path_factory.mktemp("source")
    ignored = shutil.ignore_patterns(
        ".*", "build", "dist", "lib", "*.so", "*.egg-info", "__pycache__", "tests"
    )
    shutil.copytree(ROOT, folder, ignore=ignored, dirs_exist_ok=True)
    shutil.rmtree(folder / "tfe/include")
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "."],
    ):
        call("git", *command, cwd=folder, stderr=subprocess.DEVNULL)
    return folder


@pytest.mark.installation
def test_wheel_from_an_sdist_built_elsewhere(source, tmp_path):
    call(sys.executable, "-m", "build", "--outdir", tmp_path, source, stderr=subprocess.STDOUT)
    (wheel,) = tmp_path.glob("*.whl")
    environment = install(sys.executable, tmp_path / "mon environnement é", wheel)
    assert list(environment.glob("lib/*/site-packages/tfe/py.typed"))
    use(environment, tmp_path)
    build_with_pkg_config(environment / "bin/tfe", tmp_path)
    build_with_cmake(environment / "bin/tfe", tmp_path)

    static = install(SYSTEM_PYTHON, tmp_path / "system", wheel)
    use(static, tmp_path)
    source = (
        "import sys, tfe; tfe.load_plugin('device.so'); print('libpython' in "
        "open('/proc/self/maps').read())"
    )
    assert call(static / "bin/python", "-c", source, cwd=tmp_path) == "False\n"


@pytest.mark.installation
def test_git_url(source, tmp_path):
    use(install(sys.executable, tmp_path / "venv", f"git+{source.as_uri()}"), tmp_path)


def start(**env):
    return run(build("tests/c/reports.c"), "negate", env={"TFE_DEBUG": "", **env}).stdout


@pytest.mark.parametrize("python", ["/missing/python", "/bin/ls", "/etc", __file__])
def test_no_interpreter(python):
    message = start(TFE_PYTHON=python)
    assert message.startswith("9 TFE_NewContext: ")
    assert python in message
    assert "set TFE_PYTHON" in message


def test_interpreter_without_tfe(tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    assert "No module named 'tfe'); install tfe there" in start(
        TFE_PYTHON=str(tmp_path / "bin/python")
    )


def test_interpreter_that_is_a_copy(tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", "--copies", tmp_path / "venv")
    (tmp_path / "link").symlink_to("venv")
    assert "No module named 'tfe'" in start(TFE_PYTHON=str(tmp_path / "link/bin/python"))


def test_library_that_was_moved(tmp_path):
    shutil.copy(PACKAGE / "lib/libtfe.so", tmp_path)
    assert "no Python environment surrounds" in start(LD_LIBRARY_PATH=str(tmp_path))
    assert start(LD_LIBRARY_PATH=str(tmp_path), TFE_PYTHON=sys.executable) == "-1\n"


def test_hosts_environment_is_ignored(tmp_path):
    Path(tmp_path, "numpy.py").write_text("raise SystemExit")
    assert start(PYTHONPATH=str(tmp_path), PYTHONHOME="/missing", PATH=str(tmp_path)) == "-1\n"
