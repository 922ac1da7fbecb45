"""Other libraries' APIs on top of raddle: ``pygpu``, ``hsa``, ``torch`` and ``paddle``.

Each layer translates names, arguments and exceptions, and leaves the computing to raddle.
"""

import importlib
import importlib.util
import sys

_PYGPU_MODULES = (
    "_array",
    "_elemwise",
    "basic",
    "dtypes",
    "elemwise",
    "gpuarray",
    "operations",
    "reduction",
    "tools",
)
_NAMES = ("pygpu", "numba.hsa", "numba.roc")


def install(*names: str) -> None:
    """Makes ``import pygpu``, ``numba.hsa`` or ``numba.roc`` give raddle's layer, in this process.

    If Numba is installed, only the named submodule is replaced.
    """
    for name in names:
        if name not in _NAMES:
            raise ValueError(f"install: {name!r} is not one of {', '.join(_NAMES)}")
    for name in names:
        if name == "pygpu":
            _alias_module("pygpu", "pygpu")
            for module in _PYGPU_MODULES:
                _alias_module(f"pygpu.{module}", f"pygpu.{module}")
        else:
            if "numba" not in sys.modules and importlib.util.find_spec("numba") is None:
                _alias_module("numba", "_numba")
            numba = importlib.import_module("numba")
            _alias_module(name, "hsa")
            setattr(numba, name.removeprefix("numba."), sys.modules[name])


def _alias_module(name: str, layer: str) -> None:
    ours = importlib.import_module(f"{__name__}.{layer}")
    if sys.modules.setdefault(name, ours) is not ours:
        raise ImportError(f"install: the real {name} is already imported; call install first")
