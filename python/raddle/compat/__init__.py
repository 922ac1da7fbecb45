"""Other libraries' APIs on top of raddle: pygpu, Numba, PyTorch, Paddle and torch_scatter.

Each layer translates names, arguments and exceptions, and leaves the computing to raddle.
"""

import importlib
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
# Each submodule of torch_scatter, and the module here that has its functions.
_TORCH_SCATTER_MODULES = {
    "scatter": "torch_scatter",
    "segment_coo": "torch_scatter",
    "segment_csr": "torch_scatter",
    "composite": "torch_scatter.composite",
    "composite.logsumexp": "torch_scatter.composite",
    "composite.softmax": "torch_scatter.composite",
    "composite.std": "torch_scatter.composite",
    "testing": "torch_scatter.testing",
    "utils": "torch_scatter.utils",
}
_NAMES = ("pygpu", "numba.cuda", "numba.hsa", "numba.roc", "torch_scatter")


def install(*names: str) -> None:
    """Makes importing each name give raddle's layer, in this process.

    The names are ``pygpu``, ``numba.cuda``, ``numba.hsa``, ``numba.roc`` and ``torch_scatter``.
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
        elif name == "torch_scatter":
            _alias_module(name, name)
            for module, layer in _TORCH_SCATTER_MODULES.items():
                _alias_module(f"{name}.{module}", layer)
                # A function hides the submodule of the same name, as in the original package.
                parent, _, attribute = f"{name}.{module}".rpartition(".")
                vars(sys.modules[parent]).setdefault(attribute, sys.modules[f"{name}.{module}"])
        else:
            from raddle.compat.numba._install import install_target

            install_target(name)


def _alias_module(name: str, layer: str) -> None:
    ours = importlib.import_module(f"{__name__}.{layer}")
    if sys.modules.setdefault(name, ours) is not ours:
        raise ImportError(f"install: the real {name} is already imported; call install first")
