"""``ComposedUfunc``, which gives a formula the dtypes and the arguments of a ufunc of NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.elementwise import _where, logical_or, positive
from raddle._api.placement import device_of
from raddle._compiler.vectorize import vectorize
from raddle._everyday.shapes.operands import is_python_number
from raddle._everyday.ufuncs import calls, folds
from raddle._everyday.ufuncs.loops import LARGE_SIZE
from raddle._everyday.ufuncs.operands import as_mask
from raddle._raddle import Array, asarray

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike


def fused_if_large(formula: Callable[..., Array]) -> Callable[..., Array]:
    """Runs a formula of elementwise functions in one compiled pass, if an operand is large."""
    fused = vectorize(formula)

    def apply(*operands: Array) -> Array:
        is_large = any(x.size >= LARGE_SIZE for x in operands)
        result: Array = (fused if is_large and operands[0].dtype.kind == "f" else formula)(
            *operands
        )
        return result

    return apply


class ComposedUfunc:
    """An elementwise function. ``formula`` gets arrays of the dtypes that NumPy computes in."""

    reduce = folds.reduce
    accumulate = folds.accumulate
    reduceat = folds.reduceat
    outer = calls.outer
    identity = property(folds.identity)

    def __init__(self, model: np.ufunc, formula: Callable[..., Any], doc: str) -> None:
        self._model, self._formula = model, formula
        self.__name__, self.__doc__ = model.__name__, doc
        self.nin, self.nout = model.nin, model.nout

    def __call__(
        self, *args: Any, out: Any = None, dtype: DTypeLike | None = None, where: ArrayLike = True
    ) -> Any:
        if not self.nin <= len(args) <= self.nin + (self.nout if out is None else 0):
            raise TypeError(f"{self.__name__} takes {self.nin} operands, but got {len(args)}")
        if out is None:
            out = (*args[self.nin :], *[None] * (self.nin + self.nout - len(args)))
        targets = out if isinstance(out, tuple) else (out,)
        if len(targets) != self.nout:
            raise ValueError(f"{self.__name__}: out must be a tuple of {self.nout} arrays")
        device = device_of(*args, *targets, where)
        operands: list[Any] = [
            x if isinstance(x, Array) or is_python_number(x) else asarray(x, device=device)
            for x in args[: self.nin]
        ]
        given = [type(x) if is_python_number(x) else x.dtype for x in operands]
        wanted = None if dtype is None else np.dtype(dtype)
        dtypes = self._model.resolve_dtypes(
            (*given, *[None] * self.nout), signature=(*[None] * self.nin, *[wanted] * self.nout)
        )
        results = self._formula(
            *(
                asarray(x, own, None if isinstance(x, Array) else device)
                for x, own in zip(operands, dtypes, strict=False)
            )
        )
        mask = as_mask(self.__name__, where, device)
        if self.nout == 1:
            return _deliver(results, targets[0], mask)
        return tuple(_deliver(*pair, mask) for pair in zip(results, targets, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        from pkgutil import resolve_name

        return resolve_name, (f"raddle:{self.__name__}",)

    def __repr__(self) -> str:
        return f"<raddle function {self.__name__}>"


def _deliver(result: Array, out: Any, mask: Array | None) -> Any:
    if mask is not None:
        return _where(mask, result, False if out is None else out, out=out)
    if out is None:
        return result if result.ndim else result[()]
    return logical_or(result, False, out=out) if result.dtype == bool else positive(result, out=out)
