"""Builds the stand-in outside the repository, and makes processes find it."""

import ctypes
import functools
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
# For each major version of NVRTC: its folder in NVIDIA's Python packages, and a driver to match.
NVRTC_VERSIONS = {12: ("nvidia/cuda_nvrtc/lib", 12090), 13: ("nvidia/cu13/lib", 13000)}
CUBLAS_FOLDERS = {12: "nvidia/cublas/lib", 13: "nvidia/cu13/lib"}
GCC = ["gcc", "-O2", "-g", "-Wall", "-Werror", "-shared", "-fPIC", "-D_GNU_SOURCE"]


def home():
    """The folder for builds, translated modules and raddle's kernel cache."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("CUDA_STANDIN_HOME") or caches / "raddle-cuda-standin").resolve()


def _loaded_driver():
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def is_active():
    """Whether this process's CUDA driver is the stand-in."""
    return hasattr(_loaded_driver(), "standin_fail")


def has_real_driver():
    return _loaded_driver() is not None and not is_active()


@functools.cache
def _real_nvrtc():
    """The major version and path of NVRTC, in Python's packages or the toolkit, or None."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64"
    for major, (in_package, _) in NVRTC_VERSIONS.items():
        for folder in [*(Path(entry) / in_package for entry in sys.path), toolkit]:
            # Only the real NVRTC has this library beside it, so this skips the wrapper's folder.
            if any(folder.glob(f"libnvrtc-builtins.so.{major}.*")):
                return major, folder.resolve() / f"libnvrtc.so.{major}"
    return None


@functools.cache
def missing_requirement():
    """What the stand-in needs and this machine lacks, or None."""
    if os.environ.get("RADDLE_TEST_CUDA_STANDIN") == "0":
        return "the CUDA stand-in, which RADDLE_TEST_CUDA_STANDIN=0 turns off"
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "Linux on x86-64"
    if not {"fma", "f16c"} <= set(Path("/proc/cpuinfo").read_text().split()):
        return "a processor with FMA and F16C"
    if not _real_nvrtc():
        return "NVRTC (pip install nvidia-cuda-nvrtc-cu12)"
    # Earlier versions have no _Float16.
    if not shutil.which("gcc") or _gcc_version() < 12:
        return "gcc 12 or later"
    return None


def _gcc_version():
    return int(subprocess.check_output(["gcc", "-dumpversion"], text=True).split(".")[0])


def _digest(files, *facts):
    contents = [path.read_bytes() for path in sorted(files)]
    return hashlib.sha256(repr((contents, facts)).encode()).hexdigest()[:16]


def _build_driver(folder, python, driver_version):
    translator, header = folder / "translator", SOURCES / "driver/kernel.h"
    # Translated modules depend only on these files, so other changes keep the cache valid.
    modules = home() / "modules" / _digest([*SOURCES.glob("translator/*.py"), header])
    modules.mkdir(parents=True, exist_ok=True)
    # Copy the translator, so that edits during a test run cannot disagree with the cache's key.
    shutil.copytree(SOURCES / "translator", translator)
    shutil.copy(header, translator)
    paths = {"PYTHON": python, "TRANSLATOR": translator, "MODULE_CACHE": modules}
    options = [
        *(f"-D{name}={json.dumps(str(path), ensure_ascii=False)}" for name, path in paths.items()),
        f"-DDRIVER_VERSION={driver_version}",
        *("-flto", "-fvisibility=hidden", "-mf16c", "-pthread"),
        "-Wl,-Bsymbolic,-soname,libcuda.so.1",
    ]
    library = folder / "lib/libcuda.so.1"
    library.parent.mkdir()
    sources = sorted(SOURCES.glob("driver/*.c"))
    libraries = ["-Wl,--no-as-needed", "-ldl", "-lm"]
    subprocess.run([*GCC, *options, *sources, "-o", library, *libraries], check=True)
    (translator / library.name).symlink_to(library)


def _build_nvrtc_wrapper(wrapper, nvrtc):
    wrapper.parent.mkdir(parents=True)
    companion = max(nvrtc.parent.glob("libnvrtc-builtins.so.*.*"))
    linking = [f"-Wl,--no-as-needed,--disable-new-dtags,-rpath,{nvrtc.parent}", nvrtc, companion]
    subprocess.run([*GCC, SOURCES / "nvrtc_wrapper.c", "-o", wrapper, *linking, "-ldl"], check=True)


@functools.cache
def build():
    """Builds the current sources if needed, and returns the folder. Safe to run concurrently."""
    import fcntl  # Imported here because some platforms lack it.

    major, nvrtc = _real_nvrtc()
    in_package, driver_version = NVRTC_VERSIONS[major]
    python = os.path.realpath(sys.executable)
    patterns = ("driver/*", "translator/*.py", "nvrtc_wrapper.c", "installation.py")
    sources = [path for pattern in patterns for path in SOURCES.glob(pattern)]
    folder = home() / "builds" / _digest(sources, str(nvrtc), python)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "finished").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _build_driver(folder, python, driver_version)
            _build_nvrtc_wrapper(folder / "packages" / in_package / nvrtc.name, nvrtc)
            cublas = folder / "packages" / CUBLAS_FOLDERS[major] / f"libcublas.so.{major}"
            cublas.parent.mkdir(parents=True, exist_ok=True)
            cublas.symlink_to(folder / "lib/libcuda.so.1")
            (folder / "finished").touch()
    return folder


def _prepended(variable, folder):
    others = os.environ.get(variable, "").split(os.pathsep)
    return os.pathsep.join(dict.fromkeys(filter(None, [str(folder), *others])))


def environment():
    """The variables that give a new process the stand-in."""
    return {
        "LD_LIBRARY_PATH": _prepended("LD_LIBRARY_PATH", build() / "lib"),
        # raddle looks for NVRTC and cuBLAS in Python's packages first.
        "PYTHONPATH": _prepended("PYTHONPATH", build() / "packages"),
        # raddle would cache the wrapper's PTX as machine code, so give it a separate cache.
        "RADDLE_CACHE_DIR": str(home() / "kernels"),
        # The stand-in knows only the bounds of allocations, so each array must be one.
        "RADDLE_SLAB_BYTES": "0",
    }


def activate():
    """Gives this process and its children the stand-in, if it can run and there is no real driver.

    raddle must not have been imported yet, because importing it fixes the search path for NVRTC.
    """
    if has_real_driver() or missing_requirement():
        return
    if "raddle" in sys.modules and not is_active():
        raise RuntimeError("the CUDA stand-in must be activated before raddle is imported")
    os.environ.update(environment())
    sys.path.insert(0, str(build() / "packages"))
    # The loader has already read LD_LIBRARY_PATH, but it finds a loaded library by its soname.
    ctypes.CDLL(str(build() / "lib/libcuda.so.1"))
