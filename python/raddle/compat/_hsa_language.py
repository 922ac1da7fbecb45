"""What the kernel language of ``numba.hsa`` adds to raddle's, and where the two differ."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from raddle._compiler import ir
from raddle._compiler.frontend import arithmetic, intrinsics
from raddle._compiler.frontend.accesses import as_number
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.conversions import cast
from raddle._compiler.frontend.errors import LoweringError
from raddle._compiler.frontend.extensions import Dialect, Intrinsic
from raddle._compiler.frontend.lower import KernelDefinition
from raddle._compiler.frontend.values import (
    BOOL,
    Number,
    Type,
    View,
    as_dtype,
    describe,
    literal,
    promote,
)
from raddle._compiler.frontend.work_items import along_dimension
from raddle._compiler.ir import DType
from raddle._compiler.kernel import Kernel

# The name of a dtype, and a number of axes, which is 0 for a scalar.
DeclaredType = tuple[str, int]

_FENCE_IN_C = """#ifdef __CUDACC__
__threadfence();
#else
mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif"""


def _intrinsic(name: str, lower: Callable[..., Any]) -> Intrinsic:
    def outside_kernel(*args: Any) -> Any:
        intrinsics.raise_outside_kernel(name)

    outside_kernel.__name__ = name
    return Intrinsic(outside_kernel, lower)


def _lower_fence(builder: Builder) -> None:
    builder.body.append(ir.InlineCode("fence seq_cst", _FENCE_IN_C, position=builder.position))


# Returns the number of dimensions of the launch.
launch_ndim = _intrinsic("get_work_dim", lambda builder: literal(builder.kernel.ndim))
# Orders this work-item's earlier memory accesses before its later ones.
fence = _intrinsic("mem_fence", _lower_fence)


def with_signature(
    function: Callable[..., Any], parameters: list[DeclaredType], result: DeclaredType | None
) -> Intrinsic:
    """Returns a device function whose calls cast the scalars and check the arrays."""

    def lower(builder: Builder, /, *arguments: Any, **keywords: Any) -> Any:
        def convert(values: list[Any]) -> list[Any]:
            if len(values) != len(parameters):
                raise LoweringError(
                    f"the signature has {len(parameters)} arguments, not {len(values)}"
                )
            return [_as_declared(builder, *pair) for pair in zip(values, parameters, strict=True)]

        returned = builder.inline_call(builder, function, [*arguments], keywords, convert=convert)
        return _as_declared(builder, returned, result) if result else returned

    return Intrinsic(function, lower)


def _as_declared(builder: Builder, value: Any, declared: DeclaredType) -> Number | View:
    dtype, ndim = as_dtype(declared[0]), declared[1]
    if ndim == 0:
        return cast(builder, as_number(builder, value), Type(dtype))
    if not isinstance(value, View) or (value.dtype, len(value.shape)) != (dtype, ndim):
        found = describe(value) + (f" of {value.dtype}" if isinstance(value, View) else "")
        raise LoweringError(f"the signature has a {ndim}-d array of {dtype}, not {found}")
    return value


def _widened_type(op: ir.Op, a: Type, b: Type) -> Type | None:
    """Numba widens the operands of integer arithmetic to 64 bits."""
    common = promote(a, b)
    stays_bool = common == BOOL and op in arithmetic.BITWISE
    if common.weakness or common.dtype.is_float or common.dtype.size == 8 or stays_bool:
        return None
    are_unsigned = all(x.dtype.is_integer and not x.dtype.is_signed for x in (a, b))
    return Type(DType.UINT64 if are_unsigned else DType.INT64)


class NumbaKernel(Kernel):
    """A kernel whose integers behave as Numba's."""

    _dialect = Dialect(wraps_integers=True, operand_type=_widened_type)

    def _definition(self) -> KernelDefinition:
        return super()._definition()._replace(dialect=self._dialect)


def _lower_requested_size(builder: Builder, d: Any = None, /) -> Number:
    return along_dimension(builder, d, lambda axis: builder.arguments[axis], 1)


class PartialGroupsKernel(NumbaKernel):
    """A kernel whose launch is rounded up to whole groups.

    The first three arguments are the numbers of work-items that the user asked for, fastest axis
    first. ``global_size`` returns those numbers instead of the rounded ones.
    """

    _dialect = dataclasses.replace(
        NumbaKernel._dialect,
        substitutes={intrinsics.global_size: _intrinsic("global_size", _lower_requested_size)},
    )
