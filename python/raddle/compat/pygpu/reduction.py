"""``ReductionKernel``: reductions given as C expressions.

A ``GpuElemwise`` step evaluates the map expression and shortens one reduced axis by a *fan-in*.
One of raddle's reductions then finishes the job. If raddle has none for the reduce expression, the
step is repeated instead. The steps depend only on the shape, so results are repeatable.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import raddle as rd
from raddle.compat.pygpu._codegen import check_array, checked_name
from raddle.compat.pygpu._context import GpuContext, check_runs_c
from raddle.compat.pygpu._elemwise import GpuElemwise, PointerArg, arg
from raddle.compat.pygpu._gpu_array import GpuArray
from raddle.compat.pygpu._typecodes import SIZE, SSIZE
from raddle.compat.pygpu.dtypes import parse_c_arg_backend
from raddle.compat.pygpu.tools import Argument, ArrayArg, ScalarArg, check_args

# The bounds on the fan-in: how many elements one step combines into each of its results.
MIN_FAN_IN, MAX_FAN_IN = 32, 128

# The statement of a step. Its names start with `reduction_`, to avoid the user's names.
_STEP = """
reduction_result = ({neutral});
for (ga_ssize reduction_k = 0; reduction_k < reduction_count; reduction_k++) {{
    {declarations}
    reduction_result = ga_reduce(reduction_result, ({term}));
}}
"""

# The reduce expressions, without spaces, that raddle has a reduction for, and the dtype kinds on
# which the two agree. Floats are left out of max and min, as C and raddle treat NaN differently.
_REDUCTIONS: dict[str, tuple[Callable[..., rd.Array], str]] = {
    "a+b": (rd.sum, "iuf"),
    "a*b": (rd.prod, "iuf"),
    "a&&b": (rd.all, "biuf"),
    "a||b": (rd.any, "biuf"),
    "max(a,b)": (rd.max, "iu"),
    "min(a,b)": (rd.min, "iu"),
    "a>b?a:b": (rd.max, "iu"),
    "a<b?a:b": (rd.min, "iu"),
}


def parse_c_args(arguments: str) -> tuple[Argument, ...]:
    return tuple(parse_c_arg_backend(text, ScalarArg, ArrayArg) for text in arguments.split(","))


class _FlatIndexArg(ArrayArg):
    """The operand ``i``: an array of flat indices, which the map expression reads by value."""


class ReductionKernel:
    """Evaluates ``map_expr`` for each element, and reduces along the axes that ``redux`` marks.

    In ``map_expr``, ``x[i]`` is the current element of ``x``, ``i`` its flat index along the
    reduced axes, and ``n`` the number of elements that each result reduces. ``reduce_expr``
    combines ``a`` and ``b``, and must be associative and commutative.
    """

    def __init__(
        self,
        context: GpuContext,
        dtype_out: Any,
        neutral: Any,
        reduce_expr: str,
        redux: Sequence[bool],
        map_expr: str | None = None,
        arguments: str | Sequence[Argument] | None = None,
        preamble: str = "",
        init_nd: int | None = None,
    ) -> None:
        check_runs_c(context, "ReductionKernel", "ndgpuarray.sum works")
        self.context, self.dtype_out, self.redux = context, np.dtype(dtype_out), tuple(redux)
        self.neutral, self.reduce_expr, self.preamble = neutral, reduce_expr, preamble
        self.arguments = (
            parse_c_args(arguments)
            if isinstance(arguments, str)
            else arguments or [ArrayArg(self.dtype_out, "x")]
        )
        if not any(self.redux):
            raise ValueError("ReductionKernel: redux marks no axis")
        if not any(own.isarray() for own in self.arguments) or (
            map_expr is None and len(self.arguments) > 1
        ):
            raise ValueError(
                "ReductionKernel: one argument must be an array,"
                " and several arguments need a map_expr"
            )
        if np.float16 in [self.dtype_out, *(own.dtype for own in self.arguments)]:
            raise NotImplementedError(
                "ReductionKernel: C has no float16 arithmetic; ndgpuarray.sum supports float16"
            )
        self.operation = map_expr or self.arguments[0].expr()
        self._axes = tuple(axis for axis, is_reduced in enumerate(self.redux) if is_reduced)

    def __call__(
        self, *args: Any, broadcast: bool = False, out: GpuArray | None = None
    ) -> GpuArray:
        if len(args) != len(self.arguments):
            raise TypeError(
                f"ReductionKernel: expected {len(self.arguments)} arguments, got {len(args)}"
            )
        shape = check_args(args, broadcast=broadcast)[2]
        if len(shape) != len(self.redux):
            raise ValueError(
                f"ReductionKernel: the arrays have {len(shape)} axes,"
                f" but redux has {len(self.redux)}"
            )
        operands = {
            own: check_array(own.name, own.dtype, x).array.broadcast_to(shape)
            if own.isarray()
            else x
            for own, x in zip(self.arguments, args, strict=True)
        }
        names = {checked_name(own.name) for own in self.arguments}
        lengths = [n if is_reduced else 1 for n, is_reduced in zip(shape, self.redux, strict=True)]
        count = math.prod(lengths)
        if "n" not in names:
            operands[ScalarArg(SIZE, "n")] = count
        arrays = "|".join(own.name for own in self.arguments if own.isarray())
        term = re.sub(rf"\b({arrays})\s*\[\s*i\s*\]", r"\1[0]", self.operation)
        if "i" not in names and re.search(r"\bi\b", f"{term}\n{self.preamble}"):
            flat_indices = rd.arange(count, dtype=np.uint64, device=self.context.device)
            operands[_FlatIndexArg(SIZE, "i")] = flat_indices.reshape(lengths).broadcast_to(shape)

        # The reduce expression and the neutral value may use the scalars too.
        scalars = {own: x for own, x in operands.items() if not own.isarray()}
        if count == 0:
            result = self._neutral_values(shape, scalars)
        else:
            result = self._reduce(self._step(operands, term, shape), scalars)
        return _stored(
            GpuArray._of(rd.asarray(result.squeeze(self._axes), order="C"), self.context), out
        )

    def _neutral_values(self, shape: tuple[int, ...], scalars: dict[Argument, Any]) -> rd.Array:
        """Returns the result of reducing no elements. The reduced axes have length 1."""
        lengths = [1 if axis in self._axes else n for axis, n in enumerate(shape)]
        result = rd.empty(lengths, self.dtype_out, device=self.context.device)
        target = arg("reduction_result", self.dtype_out, write=True)
        values = {arg(own.name, own.dtype, scalar=True): x for own, x in scalars.items()}
        self._run(f"reduction_result = ({self.neutral})", {target: result} | values)
        return result

    def _reduce(self, partials: rd.Array, scalars: dict[Argument, Any]) -> rd.Array:
        """Reduces the first step's results, until each reduced axis has length 1."""
        function, kinds = _REDUCTIONS.get("".join(self.reduce_expr.split()), (None, ""))
        while any(partials.shape[axis] > 1 for axis in self._axes):
            if function and self.dtype_out.kind in kinds:
                total = function(partials, self._axes, keepdims=True)
                return total.astype(self.dtype_out, copy=False)
            operands = {ArrayArg(self.dtype_out, "reduction_partial"): partials, **scalars}
            partials = self._step(operands, "*reduction_partial", partials.shape)
        return partials

    def _step(self, operands: dict[Argument, Any], term: str, shape: tuple[int, ...]) -> rd.Array:
        """Evaluates ``term`` for each element, and shortens the longest reduced axis.

        Result ``j`` combines the elements ``j``, ``j + width``, ``j + 2 * width`` and so on, so
        that consecutive work-items read adjacent elements. One more result combines the remainder.
        """
        axis = max(self._axes, key=shape.__getitem__)
        fan_in = _fan_in(shape[axis])
        width, remainder = divmod(shape[axis], fan_in)
        results = rd.empty_like(
            next(x for own, x in operands.items() if own.isarray()),
            self.dtype_out,
            shape=(*shape[:axis], width + bool(remainder), *shape[axis + 1 :]),
        )

        def combine(target: rd.Array, first: int, count: int, gap: int) -> None:
            """Combines ``count`` elements, ``gap`` apart, into each element of ``target``."""
            values: dict[arg, Any] = {
                arg("reduction_result", self.dtype_out, write=True): target,
                arg("reduction_count", SSIZE, scalar=True): count,
            }
            declarations = []
            for own, x in operands.items():
                if not own.isarray():
                    values[arg(own.name, own.dtype, scalar=True)] = x
                    continue
                start, stride = f"reduction_start_{own.name}", f"reduction_stride_{own.name}"
                values[PointerArg(start, own.dtype, read=True)] = _sliced(
                    x, axis, first, first + gap
                )
                values[arg(stride, SSIZE, scalar=True)] = x.strides[axis] * gap
                pointer = f"({own.decltype()})({start} + reduction_k * {stride})"
                if isinstance(own, _FlatIndexArg):
                    declarations.append(f"const ga_size i = *{pointer};")
                else:
                    declarations.append(f"{own.decltype()} {own.name} = {pointer};")
            statement = _STEP.format(
                neutral=self.neutral, declarations=" ".join(declarations), term=term
            )
            self._run(statement, values)

        combine(_sliced(results, axis, 0, width), 0, fan_in, width)
        if remainder:
            last = _sliced(results, axis, width, width + 1)
            combine(last, width * fan_in, remainder, 1)
        return results

    def _run(self, statement: str, values: dict[arg, Any]) -> None:
        """Runs a C statement for each element. ``ga_reduce(a, b)`` is the reduce expression."""
        macro = f"#define ga_reduce(a, b) ({' '.join(self.reduce_expr.splitlines())})"
        kernel = GpuElemwise(self.context, statement, list(values), f"{self.preamble}\n{macro}")
        kernel(*(x if own.scalar else GpuArray._of(x, self.context) for own, x in values.items()))


def _fan_in(length: int) -> int:
    """Picks a fan-in that divides ``length`` if it can, because a remainder costs a launch."""
    if length <= MAX_FAN_IN:
        return length
    return next((n for n in range(MIN_FAN_IN, MAX_FAN_IN) if length % n == 0), MIN_FAN_IN)


def _sliced(array: rd.Array, axis: int, start: int, stop: int) -> rd.Array:
    return array[(*[slice(None)] * axis, slice(start, stop))]


def _stored(result: GpuArray, out: GpuArray | None) -> GpuArray:
    if out is None:
        return result
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        raise TypeError(
            f"out is {out.shape} of {out.dtype}, but the result is {result.shape} of {result.dtype}"
        )
    out[...] = result
    return out


def reduce1(
    ary: GpuArray,
    op: str,
    neutral: Any,
    out_type: Any,
    axis: Any = None,
    out: GpuArray | None = None,
    oper: str | None = None,
) -> GpuArray:
    """Reduces with the C operator ``op``, or the expression ``oper``.

    Sums, products and truth tests need no C, so they also run on the ``cpu`` context.
    """
    axes = np.lib.array_utils.normalize_axis_tuple(
        range(ary.ndim) if axis is None else axis, ary.ndim
    )
    known = None if oper else (op, str(neutral))
    if known in [("+", "0"), ("*", "1")]:
        result = (rd.sum if op == "+" else rd.prod)(ary.array, axes, out_type)
    elif known in [("&&", "1"), ("||", "0")]:
        result = (rd.all if op == "&&" else rd.any)(ary.array, axes).astype(out_type, copy=False)
    else:
        redux = [own in axes for own in range(ary.ndim)]
        return ReductionKernel(
            ary.context,
            out_type,
            neutral,
            oper or f"a {op} b",
            redux,
            arguments=[ArrayArg(ary.dtype, "x")],
        )(ary, out=out)
    return _stored(ary._wrap_in_c_order(result), out)
