"""Runs the whole test suite on a built wheel and a GPU, and then the GPU's benchmarks.

Rust is not needed. For a quick test without this repository, use `python -m raddle check`.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Maps each required module's import name to the name of its package.
PACKAGES = {
    "numpy": "numpy",
    "ml_dtypes": "ml_dtypes",
    "llvmlite": "llvmlite",
    "pytest": "pytest",
    "xdist": "pytest-xdist",
    "hypothesis": "hypothesis",
    "mpmath": "mpmath",
    "numba": "numba",
    "torch": "torch",
    "tqdm": "tqdm",
}


def requirements(device: str) -> list[str]:
    """Returns only the missing packages, so that a machine that has them all needs no network."""
    packages = dict(PACKAGES)
    nvidia: list[str] = []
    if device.startswith("cuda"):
        report = subprocess.run(["nvidia-smi"], capture_output=True, text=True, check=True).stdout
        is_12 = "CUDA Version: 12" in report
        packages["cupy"] = "cupy-cuda12x" if is_12 else "cupy-cuda13x"
        for part in ("nvrtc", "runtime", "cccl"):
            nvidia.append(f"nvidia-cuda-{part}-cu12" if is_12 else f"nvidia-cuda-{part}")
    missing = [name for module, name in packages.items() if not importlib.util.find_spec(module)]
    # NVIDIA's packages all install into one module, so look them up by package name instead.
    return missing + [name for name in nvidia if not any(distributions(name=name))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--scale", default="16", help="size, as a multiple of the CPU jobs")
    parser.add_argument("--examples", default="40", help="random examples for each property test")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as site:
        paths = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
        environment = os.environ | {
            "PYTHONPATH": paths,
            "PYTHONUNBUFFERED": "1",
            "RADDLE_TEST_EXAMPLES": options.examples,
        }

        def python(*arguments: str, check: bool = False) -> int:
            command = [sys.executable, *arguments]
            return subprocess.run(command, cwd=ROOT, env=environment, check=check).returncode

        install = ["-m", "pip", "install", "--quiet", "--target", site]
        python(*install, "--no-deps", str(options.wheel.resolve()), check=True)
        if missing := requirements(options.device):
            python(*install, *missing, check=True)
        python("-m", "raddle", check=True)
        python(
            "-c",
            "import raddle, sys; raddle.ones(1, device=sys.argv[1])",
            options.device,
            check=True,
        )
        chosen = [
            "-k",
            options.device,
            "--ignore=tests/test_thinc.py",
            "--ignore=tests/integrations",
        ]
        failed = python("-m", "pytest", "-q", "-n", "auto", "--maxprocesses", "8", *chosen)
        return python("-m", "benchmarks.gpu", options.device, "--scale", options.scale) or failed


if __name__ == "__main__":
    sys.exit(main())
