"""The kernels' tests again, under the address and undefined-behaviour sanitizers."""

import os
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs GCC")]


def output(*command):
    return subprocess.check_output(command, text=True).strip()


def test_kernels_are_clean(checkout, tmp_path):
    build = tmp_path / "build"
    options = [
        "-DPYTPP_SANITIZE=ON",
        "-DCMAKE_CXX_COMPILER=g++",
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-Dpybind11_DIR={output(sys.executable, '-m', 'pybind11', '--cmakedir')}",
        f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={checkout / 'pytpp'}",
    ]
    subprocess.run(["cmake", "-G", "Ninja", "-S", checkout, "-B", build, *options], check=True)
    subprocess.run(["cmake", "--build", build], check=True)

    # The linker keeps one copy of a weak symbol, so none may be shared between instruction sets.
    for compiled in build.glob("CMakeFiles/avx*.dir/**/*.o"):
        name = compiled.relative_to(build).parts[1].removesuffix(".dir")
        weak = [line for line in output("nm", "-C", compiled).splitlines() if " W " in line]
        assert [line for line in weak if name not in line] == []

    runtimes = [output("g++", f"-print-file-name=lib{name}.so") for name in ("asan", "stdc++")]
    environment = {"LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    selection = "not (compile or opcheck or test_reference)"
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--capture=sys", "tests/functional", "-k", selection],
        cwd=checkout,
        env=os.environ | environment,
        check=True,
    )
