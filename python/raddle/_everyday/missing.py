"""The error for a name that NumPy has and raddle lacks."""

import numpy as np


def missing_name(module: str, name: str) -> AttributeError:
    """Returns the error that ``__getattr__`` of ``module``, such as ``raddle.linalg``, raises."""
    _, *submodules = module.split(".")
    theirs = ".".join(["numpy", *submodules, name])
    message = f"module {module!r} has no attribute {name!r}"
    namespace = getattr(np, submodules[0]) if submodules else np
    if not name.startswith("_") and name in namespace.__all__:
        message += (
            f". Use {theirs}: the two libraries can be mixed, since NumPy works on a CPU array's"
            " own memory, and raddle.asarray shares NumPy's. Give NumPy a GPU array as x.numpy()"
        )
    return AttributeError(message)
