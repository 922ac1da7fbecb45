"""``GpuElemwise``: a C expression, run for each element."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

import raddle as rd
from raddle._raddle import merge_axes
from raddle.compat.pygpu import _codegen
from raddle.compat.pygpu._context import (
    GpuArrayException,
    GpuContext,
    UnsupportedException,
    check_runs_c,
)
from raddle.compat.pygpu._gpu_kernel import as_str, run_generated
from raddle.compat.pygpu._typecodes import SIZE, as_dtype, dtype_to_ctype

__all__ = ["GpuArrayException", "GpuElemwise", "UnsupportedException", "arg"]


class arg:
    """Declares one operand of a ``GpuElemwise`` expression."""

    def __init__(
        self, name: str, type: Any, read: bool = False, write: bool = False, scalar: bool = False
    ) -> None:
        if not (read or write or scalar) or (write and scalar):
            raise ValueError(f"arg {name} must be a scalar, or an array that is read or written")
        self.name, self.type = _codegen.checked_name(as_str(name)), as_dtype(type)
        self.read, self.write, self.scalar = read, write, scalar


class PointerArg(arg):
    """An array operand that the statement sees as a ``char`` pointer to the current element."""


class GpuElemwise:
    """Runs the C statement ``expr`` for each element of its broadcast operands.

    With ``convert_f16``, the statement sees float16 operands as floats.
    """

    def __init__(
        self,
        ctx: GpuContext,
        expr: str,
        args: Sequence[arg],
        preamble: str = "",
        convert_f16: bool = False,
    ) -> None:
        check_runs_c(ctx, "GpuElemwise", "raddle.vectorize runs Python")
        if all(own.scalar for own in args):
            raise ValueError("GpuElemwise: at least one argument must be an array")
        self._context, self._expression, self._args = ctx, as_str(expr), list(args)
        # The statement may use `i`, the element's flat index in C order.
        self._uses_position = re.search(r"\bi\b", self._expression) and all(
            own.name != "i" for own in args
        )
        self._preamble, self._converts = as_str(preamble), convert_f16

    def __call__(self, *args: Any, broadcast: bool = True, padshape: bool = True) -> None:
        if len(args) != len(self._args):
            raise TypeError(f"GpuElemwise: expected {len(self._args)} arguments, got {len(args)}")
        given = dict(zip(self._args, args, strict=True))
        operands = {
            own: _codegen.check_array(own.name, own.type, x)
            for own, x in given.items()
            if not own.scalar
        }
        arrays, shape = (
            list(operands.values()),
            rd.broadcast_shapes(*(x.shape for x in operands.values())),
        )
        for own, x in operands.items():
            padded = (1,) * (len(shape) - x.ndim) * padshape + x.shape
            if len(padded) != len(shape) or (padded != shape and (own.write or not broadcast)):
                raise ValueError(f"GpuElemwise: {own.name} has shape {x.shape}, but needs {shape}")
            if own.write and not x.array.flags.writeable:
                raise ValueError(f"GpuElemwise: {own.name} is written, but the array is read-only")

        # Order the axes by the first array's strides, so consecutive work-items access adjacent
        # elements. If the statement uses `i`, the axes must stay in C order.
        axes = _codegen.axes_of(shape, arrays)
        if not self._uses_position:
            axes.sort(key=lambda axis: -abs(axis[1][0]))
        parameters, offsets = _codegen.element_offsets(merge_axes(axes), arrays)
        parameters += [
            ("ga_size ga_count", SIZE, math.prod(shape)),
            *_codegen.array_parameters(arrays),
        ]
        for own, x in given.items():
            if own.scalar:
                parameters.append(
                    _codegen.scalar_parameter(own.name, self._type_in_c(own), own.type.type(x))
                )
        loads, stores = ["const ga_size i = ga_i;"] * bool(self._uses_position), []
        for nth, (own, x) in enumerate(operands.items()):
            address = f"ga_buffer{nth} + ga_start{nth} + {offsets[nth]}"
            if isinstance(own, PointerArg):
                loads.append(f"GLOBAL_MEM const char* {own.name} = {address};")
                continue
            element = f"*(GLOBAL_MEM {dtype_to_ctype(x.dtype)}*)({address})"
            widen, narrow = (
                ("", "") if self._type_in_c(own) == own.type else ("ga_half2float", "ga_float2half")
            )
            value = f" = {widen}({element})" * own.read
            loads.append(f"{dtype_to_ctype(self._type_in_c(own))} {own.name}{value};")
            stores += [f"{element} = {narrow}({own.name});"] * own.write
        body = [
            "const ga_size ga_i = GID_0 * LDIM_0 + LID_0;",
            "if (ga_i >= ga_count) return;",
            *loads,
            self._expression,
            ";",
            *stores,
        ]
        run_generated(
            self._context, self._preamble, parameters, "\n".join(body), n=math.prod(shape)
        )

    def _type_in_c(self, own: arg) -> np.dtype[Any]:
        return np.dtype(np.float32) if self._converts and own.type == np.float16 else own.type
