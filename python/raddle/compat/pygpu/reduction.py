"""``ReductionKernel``: reductions whose steps are C expressions."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

import raddle as rd
from raddle._raddle import merge_axes
from raddle.compat.pygpu import _codegen
from raddle.compat.pygpu._context import GpuContext, check_runs_c
from raddle.compat.pygpu._creation import empty
from raddle.compat.pygpu._gpu_array import GpuArray
from raddle.compat.pygpu._gpu_kernel import run_generated
from raddle.compat.pygpu._typecodes import SIZE, dtype_to_ctype
from raddle.compat.pygpu.dtypes import parse_c_arg_backend
from raddle.compat.pygpu.tools import Argument, ArrayArg, ScalarArg, check_args

# The least that any device allows.
GROUP = 64
# The most elements that one work-item folds. A longer reduction is cut into pieces.
PER_ITEM = 64

# `i` counts along the reduced axes, but `x[i]` is the current element, whatever the strides.
OWN_ELEMENT = re.compile(r"(\w)\s*\[\s*i\s*\]")

# `width` work-items share a piece. A piece's result goes to its own element of `ga_out`.
BODY = """
{count}
LOCAL_MEM {type} ga_folded[{group}];
const ga_size ga_job = (GID_0 * {group} + LID_0) / {width}, ga_lane = LID_0 % {width};
const ga_size ga_row = ga_job % ga_rows, ga_first = ga_job / ga_rows * {piece};
const ga_size ga_end = ga_first + {piece} < ga_count ? ga_first + {piece} : ga_count;
{type} ga_sum = ({neutral});
for (ga_size ga_k = ga_first + ga_lane; ga_k < ga_end; ga_k += {width}) {{
    const ga_size i = ga_k;
    {pointers}
    ga_sum = ga_reduce(ga_sum, ({map}));
}}
#if {width} > 1
ga_folded[ga_lane] = ga_sum;
for (int ga_half_width = {width} / 2; ga_half_width > 0; ga_half_width /= 2) {{
    local_barrier();
    if (ga_lane < ga_half_width) {{
        ga_folded[ga_lane] = ga_sum = ga_reduce(ga_sum, ga_folded[ga_lane + ga_half_width]);
    }}
}}
#endif
if (ga_lane == 0 && ga_job < ga_jobs) ga_out[ga_job] = ga_sum;
"""


def parse_c_args(arguments: str) -> tuple[Argument, ...]:
    return tuple(parse_c_arg_backend(text, ScalarArg, ArrayArg) for text in arguments.split(","))


class ReductionKernel:
    """Folds ``map_expr``, of ``x[i]``, by ``reduce_expr``, of ``a`` and ``b``, along the axes that
    ``redux`` marks."""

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
                "ReductionKernel: it needs an array argument,"
                " and a map_expr if there are several arguments"
            )
        if np.float16 in [self.dtype_out, *(own.dtype for own in self.arguments)]:
            raise NotImplementedError(
                "ReductionKernel: C has no float16 arithmetic; ndgpuarray.sum takes it"
            )
        self.operation = map_expr or self.arguments[0].expr()

    def __call__(
        self, *args: Any, broadcast: bool = False, out: GpuArray | None = None
    ) -> GpuArray:
        if len(args) != len(self.arguments):
            raise TypeError(
                f"ReductionKernel: it takes {len(self.arguments)} arguments, not {len(args)}"
            )
        shape = check_args(args, broadcast=broadcast)[2]
        if len(shape) != len(self.redux):
            raise ValueError(
                f"ReductionKernel: the arrays have {len(shape)} axes,"
                f" but redux has {len(self.redux)}"
            )
        pieces = self._pieces(
            dict(zip(self.arguments, args, strict=True)), self.operation, shape, self.redux
        )
        while len(pieces) > 1:
            redux = (True,) + (False,) * (pieces.ndim - 1)
            pieces = self._pieces(
                {ArrayArg(self.dtype_out, "x"): pieces}, "x[i]", pieces.shape, redux
            )
        return _delivered(pieces[0], out)

    def _pieces(
        self,
        given: dict[Argument, Any],
        map_expr: str,
        shape: tuple[int, ...],
        redux: tuple[bool, ...],
    ) -> GpuArray:
        """The result for each piece of the reduced axes, along a new first axis."""
        operands = {
            _codegen.checked_name(own.name): _codegen.check_array(own.name, own.dtype, x)
            for own, x in given.items()
            if own.isarray()
        }
        arrays = list(operands.values())
        kept, folded = (
            [
                axis
                for axis, marked in zip(_codegen.axes_of(shape, arrays), redux, strict=True)
                if marked == side
            ]
            for side in (False, True)
        )
        rows, count = (math.prod(length for length, _ in axes) for axes in (kept, folded))
        # Neighbouring work-items should read neighbouring elements.
        is_along_rows = all(
            abs(folded[-1][1][0]) <= abs(strides[0]) for length, strides in kept if length > 1
        )
        width = GROUP if is_along_rows and count >= GROUP else 1
        pieces = empty(
            (max(1, -(-count // (width * PER_ITEM))), *(length for length, _ in kept)),
            self.dtype_out,
            context=self.context,
        )

        (outer, starts), (inner, steps) = (
            _codegen.walk("ga_row", merge_axes(kept), arrays),
            _codegen.walk("ga_k", merge_axes(folded), arrays),
        )
        parameters = [
            *outer,
            *inner,
            *_codegen.array_parameters(arrays),
            (f"GLOBAL_MEM {dtype_to_ctype(self.dtype_out)}* ga_out", GpuArray, pieces),
        ]
        parameters += [
            (f"ga_size ga_{name}", SIZE, n)
            for name, n in [("rows", rows), ("count", count), ("jobs", pieces.size)]
        ]
        parameters += [
            _codegen.scalar_parameter(_codegen.checked_name(own.name), own.dtype, x)
            for own, x in given.items()
            if not own.isarray()
        ]
        pointers = (
            (
                f"GLOBAL_MEM {dtype_to_ctype(x.dtype)}* {name} ="
                f" {_codegen.pointer(nth, x, f'{starts[nth]} + {steps[nth]}')};"
            )
            for nth, (name, x) in enumerate(operands.items())
        )
        body = BODY.format(
            type=dtype_to_ctype(self.dtype_out),
            group=GROUP,
            width=width,
            piece=width * PER_ITEM,
            neutral=self.neutral,
            pointers=" ".join(pointers),
            map=OWN_ELEMENT.sub(r"\1[0]", map_expr),
            count="" if any(own.name == "n" for own in given) else "const ga_size n = ga_count;",
        )
        preamble = (
            f"{self.preamble}\n#define ga_reduce(a, b) ({' '.join(self.reduce_expr.splitlines())})"
        )
        run_generated(self.context, preamble, parameters, body, n=pieces.size * width, ls=GROUP)
        return pieces


def _delivered(result: GpuArray, out: GpuArray | None) -> GpuArray:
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
    """Folds by a C operator, or by ``oper``. Sums, products and truth tests also run on ``cpu``."""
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
    return _delivered(ary._fresh(result), out)
