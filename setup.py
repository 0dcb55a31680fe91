"""Builds the extensions with CMake and ninja.

PYTPP_NO_COMPILE=1 installs without any, and PYTPP_NO_CUDA=1 without the CUDA one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent.resolve()
COMPILE = os.environ.get("PYTPP_NO_COMPILE", "0") in ("", "0")
NVCC = os.environ.get("CUDACXX") or shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


class BuildWithCMake(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = 2

    def build_extension(self, ext: Extension) -> None:
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        if ext.name == "pytpp._cuda":
            self.build_cuda(target)
        elif log := self.build_module("cpu", target):
            raise SystemExit(
                f"{log}\npytpp's kernels did not build. They need GCC or Clang with OpenMP. "
                "To install without them, on the much slower reference backend, "
                "set PYTPP_NO_COMPILE=1."
            )

    def build_cuda(self, target: Path) -> None:
        """It may fail. pip hides this output, so the reason is also kept for `pytpp info`."""
        folder = ROOT / "pytpp" if self.editable_mode else target.parent
        note = folder / "_cuda_skipped.txt"
        for stale in (target, folder / target.name, note):
            stale.unlink(missing_ok=True)
        if os.environ.get("PYTPP_NO_CUDA", "0") not in ("", "0"):
            note.write_text("PYTPP_NO_CUDA was set")
        elif not NVCC:
            note.write_text("nvcc was not found")
        elif log := self.build_module("cuda", target, f"-DCMAKE_CUDA_COMPILER={NVCC}"):
            print(log, file=sys.stderr)
            errors = [line.strip() for line in log.splitlines() if "error" in line.lower()]
            note.write_text(f"the build with {NVCC} failed: {(errors or [log])[0]}")
        if note.exists():
            self.warn(f"skipped pytpp's CUDA kernels: {note.read_text()}")

    def build_module(self, module: str, target: Path, *options: str) -> str | None:
        """Returns the log of a build that failed."""
        import pybind11

        build = Path(self.build_temp, module).resolve()
        configure = [
            *("cmake", "--fresh", "-G", "Ninja", "-S", str(ROOT), "-B", str(build), *options),
            *("-DCMAKE_BUILD_TYPE=Release", f"-DPYTPP_MODULE={module}"),
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
        ]
        try:
            for command in (configure, ["cmake", "--build", str(build)]):
                subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            return getattr(error, "output", None) or str(error)
        shutil.copy(build / target.name, target)
        return None


class MarkReferenceOnly(build_py):
    """Records the choice, so that a missing extension is otherwise an error at import."""

    def run(self) -> None:
        super().run()
        folder = ROOT if self.editable_mode else Path(self.build_lib)
        marker = folder / "pytpp" / "_reference_only.py"
        if COMPILE:
            marker.unlink(missing_ok=True)
        else:
            marker.write_text('"""Installed with PYTPP_NO_COMPILE=1."""\n')


EXTENSIONS = [
    Extension("pytpp._C", sources=[]),
    Extension("pytpp._cuda", sources=[], optional=True),
]

setup(
    packages=[*find_packages(include=["pytpp", "pytpp.*"]), "pytpp.kernels"],
    package_dir={"pytpp.kernels": "kernels"},
    package_data={"pytpp": ["py.typed"]},
    include_package_data=False,
    ext_modules=EXTENSIONS if COMPILE else [],
    cmdclass={"build_ext": BuildWithCMake, "build_py": MarkReferenceOnly},
)
