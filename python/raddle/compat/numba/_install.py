"""Makes Numba's GPU targets resolve to raddle's, and Numba itself too if it is not installed."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

_CUDA_SUBMODULES = ("cudadrv", "cudadrv.devicearray", "cudadrv.error", "libdevice", "random")


def install_target(name: str) -> None:
    """``name`` is ``numba.cuda``, ``numba.hsa`` or ``numba.roc``."""
    if "numba" not in sys.modules and importlib.util.find_spec("numba") is None:
        _install_standin()
    importlib.import_module("numba")
    if name != "numba.cuda":
        return _alias(name, _layer("hsa"))
    _alias(name, _layer("numba.cuda"))
    for submodule in _CUDA_SUBMODULES:
        _alias(f"{name}.{submodule}", _layer(f"numba.cuda.{submodule}"))
    _alias(f"{name}.extending", _layer("numba.extending"))
    _alias(f"{name}.types", importlib.import_module("numba.core.types"))
    for decorator in ("vectorize", "guvectorize"):
        _route_cuda_target(decorator)


def _route_cuda_target(name: str) -> None:
    """Wraps one of Numba's decorators, so that only its other targets reach Numba."""
    numba = sys.modules["numba"]
    theirs = vars(numba).get(name)

    def decorator(*args: Any, **options: Any) -> Any:
        if options.get("target") == "cuda":
            return getattr(_layer("numba.cuda._vectorize"), name)(*args, **options)
        if theirs is None:
            raise NotImplementedError(
                f"raddle's numba.{name} has only target='cuda'; install Numba for the other targets"
            )
        return theirs(*args, **options)

    setattr(numba, name, decorator)
    if name not in numba.__all__:
        numba.__all__.append(name)


def _install_standin() -> None:
    sys.modules["numba"] = _layer("numba._standin")
    _alias("numba.core", ModuleType("numba.core"))
    for name in ("types", "errors", "extending"):
        for parent in ("numba", "numba.core"):
            _alias(f"{parent}.{name}", _layer(f"numba.{name}"))


def _layer(name: str) -> ModuleType:
    return importlib.import_module(f"raddle.compat.{name}")


def _alias(name: str, module: ModuleType) -> None:
    if sys.modules.setdefault(name, module) is not module:
        raise ImportError(f"install: the real {name} is already imported; call install first")
    parent, _, attribute = name.rpartition(".")
    setattr(sys.modules[parent], attribute, module)
    # Programs reach `cuda` through `from numba import *` too.
    if parent == "numba" and attribute not in (exported := sys.modules[parent].__all__):
        exported.append(attribute)
