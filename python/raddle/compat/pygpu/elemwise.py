"""Elementwise operations from C operators and templates.

If raddle has a function with the C operator's meaning, that function runs instead of generated C,
so the operator also works on the ``cpu`` context.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import raddle as rd
from raddle._api.operation_table import BY_OPERATOR
from raddle.compat._wrappers import apply_binary
from raddle.compat.pygpu._elemwise import GpuElemwise, arg
from raddle.compat.pygpu._gpu_array import GpuArray, unwrapped
from raddle.compat.pygpu.dtypes import dtype_to_ctype, get_common_dtype

__all__ = ["GpuElemwise", "arg", "as_argument", "compare", "elemwise1", "elemwise2", "ielemwise2"]


def _functions(operators: str, arity: int) -> dict[str, Any]:
    """Looks up raddle's function for each C operator, in the table of operations."""
    return {op: getattr(rd, BY_OPERATOR[op, arity].name) for op in operators.split()}


_UNARY = _functions("- +", 1)
_BINARY = _functions("+ - *", 2)
_COMPARISONS = _functions("< <= == != >= >", 2)


def as_argument(o: Any, name: str, read: bool = False, write: bool = False) -> arg:
    if not read and not write:
        raise ValueError(f"as_argument: {name} must be read or written")
    is_array = isinstance(o, GpuArray)
    return arg(name, o.dtype if is_array else np.asarray(o).dtype, read, write, not is_array)


def _shape(a: Any, b: Any, broadcast: bool) -> tuple[int, ...]:
    shapes = [x.shape for x in (a, b) if isinstance(x, GpuArray)]
    shape = rd.broadcast_shapes(*shapes)
    if not broadcast and any((1,) * (len(shape) - len(own)) + own != shape for own in shapes):
        raise ValueError(f"shapes {shapes[0]} and {shapes[-1]} differ, and broadcast is off")
    return shape


def _built_in(op: str, dtype: np.dtype[Any]) -> Any:
    """Returns the raddle function that agrees with C's ``op`` on ``dtype``, or ``None``."""
    if (op, dtype.kind) == ("/", "f"):
        return rd.divide
    return None if dtype.kind == "b" else _BINARY.get(op)


def elemwise1(
    a: GpuArray,
    op: str,
    oper: str | None = None,
    op_tmpl: str | None = None,
    out: GpuArray | None = None,
    convert_f16: bool = True,
) -> GpuArray:
    """``res = <op>a``, or the C statement ``oper``."""
    res = a._empty_like_me() if out is None else out
    if oper is None and op_tmpl is None and op in _UNARY and res.dtype == a.dtype != np.bool:
        _UNARY[op](a.array, out=res.array)
    else:
        args = [as_argument(res, "res", write=True), as_argument(a, "a", read=True)]
        GpuElemwise(
            a.context,
            oper or (op_tmpl or "res = %(op)sa") % {"op": op},
            args,
            convert_f16=convert_f16,
        )(res, a)
    return res


def elemwise2(
    a: Any,
    op: str,
    b: Any,
    ary: GpuArray,
    odtype: Any = None,
    oper: str | None = None,
    op_tmpl: str | None = None,
    broadcast: bool = False,
    convert_f16: bool = True,
) -> GpuArray:
    """``res = a <op> b`` in ``odtype``, or the C statement ``oper``, in the class and context of
    ``ary``."""
    dtype = get_common_dtype(a, b, True) if odtype is None else np.dtype(odtype)
    res = ary._wrap(rd.empty(_shape(a, b, broadcast), dtype, device=ary.array.device))
    if oper is None and op_tmpl is None and (function := _built_in(op, dtype)):
        function(
            *(
                rd.asarray(unwrapped(x), device=ary.array.device).astype(dtype, copy=False)
                for x in (a, b)
            ),
            out=res.array,
        )
        return res
    names = {
        "op": op,
        "out_t": dtype_to_ctype(np.float32 if convert_f16 and dtype == np.float16 else dtype),
    }
    statement = oper or (op_tmpl or "res = (%(out_t)s)a %(op)s (%(out_t)s)b") % names
    args = [
        arg("res", dtype, write=True),
        as_argument(a, "a", read=True),
        as_argument(b, "b", read=True),
    ]
    GpuElemwise(ary.context, statement, args, convert_f16=convert_f16)(res, a, b)
    return res


def ielemwise2(
    a: GpuArray,
    op: str,
    b: Any,
    oper: str | None = None,
    op_tmpl: str | None = None,
    broadcast: bool = False,
    convert_f16: bool = True,
) -> GpuArray:
    """``a = a <op> b``, or the C statement ``oper``."""
    _shape(a, b, broadcast)
    if oper is None and op_tmpl is None and (function := _built_in(op, a.dtype)):
        apply_binary(function, a.array, unwrapped(b), a.array)
    else:
        args = [as_argument(a, "a", read=True, write=True), as_argument(b, "b", read=True)]
        GpuElemwise(
            a.context,
            oper or (op_tmpl or "a = a %(op)s b") % {"op": op},
            args,
            convert_f16=convert_f16,
        )(a, b)
    return a


def compare(
    a: GpuArray, op: str, b: Any, broadcast: bool = False, convert_f16: bool = True
) -> GpuArray:
    if op not in _COMPARISONS:
        return elemwise2(a, op, b, a, np.bool, None, "res = a %(op)s b", broadcast, convert_f16)
    _shape(a, b, broadcast)
    return a._wrap_in_c_order(_COMPARISONS[op](a.array, unwrapped(b)))
