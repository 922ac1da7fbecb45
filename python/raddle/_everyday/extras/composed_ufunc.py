"""``ComposedUfunc``, which gives a formula the dtypes and the arguments of a ufunc of NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from raddle._api.broadcasting import on_one_device
from raddle._api.creation import full
from raddle._api.elementwise import logical_or, positive
from raddle._api.placement import device_of
from raddle._compiler.vectorize import vectorize
from raddle._raddle import Array, asarray, concat, moveaxis

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike, Integers

# Below this size, a formula's few passes over cached data cost too little to repay a compilation.
_FUSED_SIZE = 1 << 17


def fused_if_large(formula: Callable[..., Array]) -> Callable[..., Array]:
    """Runs a formula of elementwise functions in one compiled pass, if an operand is large."""
    fused = vectorize(formula)

    def apply(*operands: Array) -> Array:
        is_large = any(x.size >= _FUSED_SIZE for x in operands)
        result: Array = (fused if is_large and operands[0].dtype.kind == "f" else formula)(
            *operands
        )
        return result

    return apply


class ComposedUfunc:
    """An elementwise function. ``formula`` gets arrays of the dtypes that NumPy computes in."""

    def __init__(self, model: np.ufunc, formula: Callable[..., Any], doc: str) -> None:
        self._model, self._formula = model, formula
        self.__name__, self.__doc__ = model.__name__, doc
        self.nin, self.nout = model.nin, model.nout

    def __call__(self, *args: Any, out: Any = None, dtype: DTypeLike | None = None) -> Any:
        if not self.nin <= len(args) <= self.nin + (self.nout if out is None else 0):
            raise TypeError(f"{self.__name__} takes {self.nin} operands, but got {len(args)}")
        if out is None:
            out = (*args[self.nin :], *[None] * (self.nin + self.nout - len(args)))
        targets = out if isinstance(out, tuple) else (out,)
        if len(targets) != self.nout:
            raise ValueError(f"{self.__name__}: out must be a tuple of {self.nout} arrays")
        device = device_of(*args, *targets)
        operands: list[Any] = [
            x if isinstance(x, Array) or _is_weak(x) else asarray(x, device=device)
            for x in args[: self.nin]
        ]
        given = [type(x) if _is_weak(x) else x.dtype for x in operands]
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
        if self.nout == 1:
            return _deliver(results, targets[0])
        return tuple(map(_deliver, results, targets))

    def outer(self, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Any:
        """Applies the function to every pair of an element of ``a`` and an element of ``b``."""
        a, b = on_one_device([a, b])
        return self(a.reshape(a.shape + (1,) * b.ndim), b, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        from pkgutil import resolve_name

        return resolve_name, (f"raddle:{self.__name__}",)

    def __repr__(self) -> str:
        return f"<raddle function {self.__name__}>"


class AssociativeUfunc(ComposedUfunc):
    """A function of two operands that may be applied in any order."""

    def reduce(self, array: ArrayLike, axis: Integers | None = 0, *, keepdims: bool = False) -> Any:
        """Combines the elements along ``axis``, by halving their number until one is left."""
        x = asarray(array)
        given: Any = range(x.ndim) if axis is None or not x.ndim else axis
        axes = normalize_axis_tuple(given, x.ndim)
        kept = [length for nth, length in enumerate(x.shape) if nth not in axes]
        count = math.prod(x.shape[nth] for nth in axes)
        rows = moveaxis(x, axes, tuple(range(len(axes)))).reshape([count, *kept])
        rows = asarray(rows, self._model.resolve_dtypes((x.dtype, x.dtype, None))[-1])
        if self._model.identity is not None and count < 2:
            rows = concat(
                [rows, full([1, *kept], self._model.identity, rows.dtype, device=x.device)]
            )
        if not len(rows):
            raise ValueError(f"{self.__name__}.reduce has no identity for an empty axis")
        while len(rows) > 1:
            half = len(rows) // 2
            merged = self(rows[:half], rows[half : 2 * half])
            if len(rows) % 2:
                merged[:1] = self(merged[:1], rows[-1:])
            rows = merged
        shape = [1 if nth in axes else length for nth, length in enumerate(x.shape)]
        return _deliver(rows.reshape(shape if keepdims else kept).copy(), None)


def _is_weak(x: object) -> bool:
    return type(x) in (int, float, complex)


def _deliver(result: Array, out: Any) -> Any:
    if out is None:
        return result if result.ndim else result[()]
    return logical_or(result, False, out=out) if result.dtype == bool else positive(result, out=out)
