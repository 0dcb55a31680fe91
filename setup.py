"""Builds the extension with CMake and ninja. PYTPP_NO_COMPILE=1 installs without it."""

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


class BuildWithCMake(build_ext):
    def build_extension(self, ext: Extension) -> None:
        import pybind11

        build = Path(self.build_temp).resolve()
        configure = [
            *("cmake", "--fresh", "-G", "Ninja", "-S", str(ROOT), "-B", str(build)),
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
        ]
        try:
            subprocess.run(configure, check=True)
            subprocess.run(["cmake", "--build", str(build)], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(
                f"pytpp's kernels did not build ({error}). They need GCC or Clang with OpenMP. "
                "To install without them, on the much slower reference backend, "
                "set PYTPP_NO_COMPILE=1."
            ) from error
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / target.name, target)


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


setup(
    packages=[*find_packages(include=["pytpp", "pytpp.*"]), "pytpp.kernels"],
    package_dir={"pytpp.kernels": "kernels"},
    package_data={"pytpp": ["py.typed"]},
    include_package_data=False,
    ext_modules=[Extension("pytpp._C", sources=[])] if COMPILE else [],
    cmdclass={"build_ext": BuildWithCMake, "build_py": MarkReferenceOnly},
)
