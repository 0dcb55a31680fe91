"""Build, test and time everything on a GPU, from a bare checkout with no network.

It needs torch, Triton, pytest, pybind11, CMake, ninja and nvcc, and PYTPP_SHARED for oracle.json.
Results go to one JSON Lines file as they come. What the time limit cuts off counts as a failure.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]
SITE = ROOT / "build" / "gpu"
TESTS = [
    ["tests/functional/test_oracle.py"],
    ["tests/functional/test_mixture.py"],
    ["tests/functional/test_typewise.py"],
    ["tests/functional/test_manners.py"],
    [
        "tests/functional",
        *(f"--ignore-glob=*_{x}.py" for x in ("oracle", "mixture", "typewise", "manners")),
    ],
    ["tests/gpu"],
]
BENCHMARKS = ["gpu_hawkes", "gpu_models", "gpu_losses"]


class Run:
    def __init__(self, out, seconds):
        self.out, self.deadline, self.failed = out, time.monotonic() + seconds, False

    def record(self, name, **figures):
        line = json.dumps({"name": name, **figures})
        print(line, flush=True)
        with self.out.open("a") as file:
            print(line, file=file)

    def step(self, name, command, share=1.0):
        """Run a command for at most `share` of the time that is left."""
        start = time.monotonic()
        paths = os.pathsep.join(map(str, (ROOT, SITE, ROOT / "bench")))
        try:
            result = subprocess.run(
                list(map(str, command)),
                cwd=ROOT,
                env=os.environ | {"PYTHONPATH": paths},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=max(1, share * (self.deadline - start)),
            )
            ok, log = result.returncode == 0, result.stdout
        except subprocess.TimeoutExpired:
            ok, log = False, "out of time"
        self.failed |= not ok
        tail = log.strip().splitlines()[-1 if ok else -40 :]
        self.record(name, ok=ok, seconds=round(time.monotonic() - start), log=tail)
        return ok


def build(run, module, architecture):
    """With CMake itself, since an offline host may lack a recent setuptools."""
    import pybind11

    folder = SITE / module
    configure = [
        *("cmake", "--fresh", "-G", "Ninja", "-S", ROOT, "-B", folder, f"-DPYTPP_MODULE={module}"),
        *("-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_CUDA_ARCHITECTURES={architecture}-real"),
        *(f"-DPython_EXECUTABLE={sys.executable}", f"-Dpybind11_DIR={pybind11.get_cmake_dir()}"),
        f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={SITE / 'pytpp'}",
    ]
    return run.step(f"configure {module}", configure) and run.step(
        f"build {module}", ["cmake", "--build", folder]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "bench" / "results" / "gpu.jsonl")
    parser.add_argument("--seconds", type=float, default=520, help="for the whole run")
    parser.add_argument("--only", choices=BENCHMARKS, help="run one benchmark on an existing build")
    options = parser.parse_args()
    run = Run(options.out.resolve(), options.seconds)
    if not torch.cuda.is_available():
        sys.exit("error: torch sees no GPU")
    run.out.parent.mkdir(parents=True, exist_ok=True)
    if options.only:
        sys.path += [str(ROOT), str(SITE)]
        return __import__(options.only).run(run.record)

    shared = Path(os.environ.setdefault("PYTPP_SHARED", str(ROOT / "shared"))).resolve()
    if not (shared / "oracle.json").is_file():
        sys.exit(f"error: there is no oracle.json in {shared}; set PYTPP_SHARED")
    os.environ["PYTPP_SHARED"] = str(shared)
    run.out.write_text("")
    architecture = "{}{}".format(*torch.cuda.get_device_capability())
    run.record(
        "machine",
        gpu=torch.cuda.get_device_name(),
        torch=torch.__version__,
        python=sys.version.split()[0],
    )

    shutil.copytree(ROOT / "kernels", SITE / "pytpp" / "kernels", dirs_exist_ok=True)
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=line",
        "-m",
        "gpu",
        "-p",
        "no:cacheprovider",
    ]
    with ThreadPoolExecutor(len(TESTS)) as pool:
        if not all(
            list(pool.map(lambda module: build(run, module, architecture), ("cpu", "cuda")))
        ):
            sys.exit(1)
        list(pool.map(lambda paths: run.step(paths[0], [*pytest, *paths], share=0.5), TESTS))
    for name in BENCHMARKS:
        run.step(name, [sys.executable, __file__, "--only", name, "--out", run.out])
    sys.exit(run.failed)


if __name__ == "__main__":
    main()
