"""NumPy's dispatch protocols, which NumPy calls when an operand is a ``Ragged``."""

from __future__ import annotations

from typing import Any

import numpy as np

from raddle._api import comparison, creation
from raddle._raddle import asarray, concat
from raddle._ragged.nesting import Lists
from raddle._ragged.operands import align_all

# These work on each element, so they can run on the leaves.
_ELEMENTWISE = {np.where, np.clip, np.round, np.around, np.isclose, np.real, np.imag, np.nan_to_num}
_COUNTERPARTS: dict[Any, Any] = {
    np.allclose: comparison.allclose,
    np.concatenate: concat,
    np.empty_like: creation.empty_like,
    np.full_like: creation.full_like,
    np.ones_like: creation.ones_like,
    np.zeros_like: creation.zeros_like,
}


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if method != "__call__" or ufunc.signature:
        return NotImplemented
    return _on_leaves(ufunc, inputs, options)


def array_function(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if function in _COUNTERPARTS:
        return _COUNTERPARTS[function](*args, **options)
    if function not in _ELEMENTWISE or (function is np.where and len(args) != 3):
        return NotImplemented
    return _on_leaves(function, args, options)


def _on_leaves(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Calls ``function`` with arrays in place of lists, so it runs wherever it does for arrays."""
    given = options.get("out")
    outputs = [out for out in (given if type(given) is tuple else [given]) if out is not None]
    if not all(isinstance(out, Lists) for out in outputs):
        raise TypeError(f"{function.__name__}: out must be a Ragged, as an operand is")
    names = [name for name, x in options.items() if name == "where" or isinstance(x, Lists)]
    names = [name for name in names if name != "out"]
    model, arrays = align_all(
        [*args, *map(options.get, names), *outputs], next(iter(outputs), None)
    )
    options = options | dict(zip(names, arrays[len(args) :], strict=False))
    if type(given) is tuple:
        options["out"] = tuple(None if out is None else out._leaves for out in given)
    elif given is not None:
        options["out"] = given._leaves
    result = function(*arrays[: len(args)], **options)
    if len(outputs) == 1 and type(result) is not tuple:
        return outputs[0]
    if type(result) is tuple:
        return tuple(model._with_leaves(asarray(own, device=model.device)) for own in result)
    return model._with_leaves(asarray(result, device=model.device))
