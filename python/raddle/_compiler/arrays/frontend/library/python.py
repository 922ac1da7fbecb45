"""Python's built-in functions and the ``math`` module, and the attributes of arrays."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, MappingView
from dataclasses import dataclass
from typing import Any

import numpy as np

from raddle._api.operation_table import BY_ANY_NAME
from raddle._compiler.arrays.frontend.library import nested, reductions, shapes, sorting
from raddle._compiler.arrays.frontend.library.conversions import (
    cast,
    common_dtype,
    converted,
    is_numeric,
    length_of,
    literal_of,
    same_length,
    tensor,
    widened,
)
from raddle._compiler.arrays.frontend.library.creation import range_length
from raddle._compiler.arrays.frontend.library.elementwise import apply, round_, select
from raddle._compiler.arrays.frontend.library.indexing import get_item, nonzero
from raddle._compiler.arrays.frontend.library.operators import python_number
from raddle._compiler.arrays.frontend.library.registry import IMPLEMENTATIONS, implements, is_joiner
from raddle._compiler.arrays.frontend.values import (
    MAX_UNROLLED,
    Counted,
    LocalDict,
    LocalList,
    Nested,
    Opaque,
    PathError,
    Tensor,
    as_length,
    fixed,
    graph,
    launch_slots,
    number,
    to_numpy,
    trace,
)
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Dim
from raddle._compiler.ir import DType, ops
from raddle._compiler.reading.errors import LoweringError
from raddle._raddle import Array


def require_container(x: Any) -> None:
    """Refuses another library's container, whose items could change unnoticed after compiling."""
    if not isinstance(
        x, tuple | list | dict | frozenset | str | bytes | range | MappingView | np.dtype
    ):
        raise LoweringError(
            f"a per_segment function cannot read the items of this {type(x).__name__};"
            " pass an array or a Ragged by keyword"
        )


def counted(x: Any) -> Counted:
    """Converts anything that a ``for`` can run over."""
    if isinstance(x, Counted):
        return x
    if isinstance(x, Nested):
        return Counted(nested.length_of_nested(x), functools.partial(nested.item_of_nested, x))
    if isinstance(x, Tensor | np.ndarray | Array):
        rows = tensor(x)
        if not rows.ndim:
            raise TypeError("a number has no length, and is not iterable")
        return Counted(rows.shape[0], functools.partial(get_item, rows))
    if isinstance(x, range):
        return range_(x.start, x.stop, x.step)
    if x is None:
        raise PathError(TypeError, "None is not iterable")
    if isinstance(x, Opaque | int | float):
        raise TypeError(f"{x!r} is not iterable")
    require_container(x)
    items = list(x)
    return Counted(len(items), functools.partial(item_of, items))


def as_list(rows: Tensor, is_weak: bool = False) -> Counted:
    """A list that has the rows of an array as its items."""
    return Counted(
        rows.shape[0], lambda nth: python_number(rows[nth]) if is_weak else rows[nth], rows, is_weak
    )


def can_list(items: Counted) -> bool:
    """Whether the number of items is small and fixed. This may compile a number argument in."""
    length = items.length
    if not isinstance(length, int) and launch_slots(length):
        length = fixed(length)
    return isinstance(length, int) and length <= MAX_UNROLLED


def listed(x: Any, expected: int | None = None) -> list[Any]:
    """The items of an iterable. If their number varies, it must be ``expected`` at run time."""
    if isinstance(x, tuple | list):
        return list(x)
    items = counted(x)
    if can_list(items):
        return [items.item(nth) for nth in range(fixed(items.length))]
    if expected is None:
        raise LoweringError(
            f"this needs a fixed number of items, at most {MAX_UNROLLED};"
            " use operations on whole arrays, or a for loop"
        )
    same_length(items.length, expected, "cannot unpack {} values into {} names")
    return [items.item(nth) for nth in range(expected)]


def static_key(key: Any) -> Any:
    """Converts the key of a dict or a list, which must be known at compile time."""
    if isinstance(key, tuple):
        return tuple(map(static_key, key))
    what = "a key of a dict or a list (an array takes any index)"
    return fixed(key, what) if isinstance(key, Tensor) else key


def item_of(items: Any, key: Any) -> Any:
    """``items[key]``, for any value."""
    if isinstance(items, Tensor):
        return items[key]
    if isinstance(items, Nested):
        return nested.item_of_nested(items, key)
    if isinstance(items, Counted) and items.elements is not None:
        if isinstance(key, slice):
            return as_list(items.elements[key], items.is_weak)
        return as_list(items.elements, items.is_weak).item(number(length_of(key, "an index")))
    if isinstance(items, Opaque):
        raise LoweringError(f"{items!r} cannot be indexed here; use np.arange or np.array")
    if items is None:
        raise PathError(TypeError, "None cannot be indexed")
    if is_joiner(items):
        parts = [*map(tensor, key if isinstance(key, tuple) else [key])]
        dtype = common_dtype(*parts)
        return shapes.concatenate([shapes.atleast_1d(converted(x, dtype)) for x in parts])
    if isinstance(items, int | float):
        raise TypeError("a number cannot be indexed")
    require_container(items)
    if isinstance(items, bytes) and isinstance(key, Tensor):
        items = tuple(items)
    if _is_table(items) and isinstance(key, Tensor) and not isinstance(key.node, nodes.Constant):
        dtype = common_dtype(*map(tensor, items))
        item = tensor([converted(x, dtype) for x in items])[_scalar(key)]
        return python_number(item) if all(tensor(x).is_weak for x in items) else item
    return items[static_key(key)]


def _is_table(items: Any) -> bool:
    """Whether a value is a sequence of numbers, which can take an index from the data."""
    if not isinstance(items, tuple | list) or not items:
        return False
    return all(is_numeric(x) and not tensor(x).ndim for x in items)


def attribute_of(x: Tensor | Nested, name: str) -> Any:
    if isinstance(x, Nested):
        return Method(name, x) if name == "with_fields" else nested.attribute_of_nested(x, name)
    getters: dict[str, Any] = {
        "shape": shapes.shape_of,
        "size": shapes.size,
        "ndim": lambda x: x.ndim,
        "dtype": lambda x: to_numpy(x.dtype),
        "itemsize": lambda x: x.dtype.size,
        "T": shapes.transpose,
        "mT": lambda x: shapes.swapaxes(x, -1, -2),
        "real": lambda x: x,
    }
    if name in getters:
        return getters[name](x)
    if f".{name}" not in IMPLEMENTATIONS:
        raise LoweringError(
            f"an array has no .{name} in {trace().subject}; the manual lists what it has"
        )
    return Method(name, x)


@dataclass(eq=False, repr=False)
class Method(Opaque):
    name: str
    owner: Tensor | Nested

    def __repr__(self) -> str:
        return f"the method .{self.name}"


@implements("where")
def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    return nonzero(condition) if x is None and y is None else select(condition, x, y)


@implements("argwhere")
def argwhere(x: Any) -> Any:
    return shapes.stack(nonzero(x), 1)


@implements(".fill")
def _fill(x: Tensor, value: Any) -> None:
    x[...] = value


@implements("builtins.len")
def len_(x: Any) -> Any:
    return as_length(counted(x).length)


@implements("builtins.range")
def range_(start: Any, stop: Any = None, step: Any = 1) -> Counted:
    given = (0, start, step) if stop is None else (start, stop, step)
    first, last, stride = (length_of(x, "a range's argument") for x in given)
    length = range_length(first, last, stride)

    def item(nth: Any) -> Any:
        result = nth * number(stride) + number(first)
        # The check of `x[i]` is left out for `i in range(len(x))`.
        if isinstance(result, Tensor) and isinstance(first, int) and isinstance(stride, int):
            is_bounded = first >= 0 and stride > 0 and result.node.bound is None
            result.node.bound = last if is_bounded else result.node.bound
        return result

    if isinstance(length, int) and length <= MAX_UNROLLED:
        return Counted(length, item)
    return Counted(length, item, item(Tensor(graph().iota(length))), is_weak=True)


@implements("builtins.enumerate")
def enumerate_(iterable: Any, start: Any = 0) -> Counted:
    items = counted(iterable)
    return Counted(items.length, lambda nth: (nth + start, items.item(nth)))


@implements("builtins.zip")
def zip_(*iterables: Any, strict: bool = False) -> Counted:
    parts = [*map(counted, iterables)]
    join: Callable[[Dim, Dim], Dim] = functools.partial(graph().dim, ops.MINIMUM)
    if strict:
        join = functools.partial(same_length, message="zip got {} items and {} items")
    length = functools.reduce(join, (part.length for part in parts))
    return Counted(length, lambda nth: tuple(part.item(nth) for part in parts))


@implements("builtins.reversed")
def reversed_(x: Any) -> Counted:
    items = counted(x)
    return Counted(items.length, lambda nth: items.item(number(items.length) - 1 - nth))


@implements("builtins.sorted")
def sorted_(items: Any, *, reverse: bool = False) -> Counted:
    if (values := tensor(items)).ndim != 1:
        raise LoweringError("sorted takes numbers here; use np.argsort or np.lexsort")
    return as_list(sorting.sort(values, descending=reverse), _are_weak(items))


def _are_weak(items: Any) -> bool:
    if isinstance(items, tuple | list):
        return all(tensor(x).is_weak for x in items)
    return isinstance(items, Counted) and items.is_weak


def _rows(items: Any) -> Tensor | None:
    """The array whose rows an iterable yields, if there is one."""
    rows = items.elements if isinstance(items, Counted) else items
    return rows if isinstance(rows, Tensor) and rows.ndim else None


def _vector(name: str, rows: Tensor) -> Tensor:
    if rows.ndim != 1:
        raise ValueError(f"Python's {name} cannot take the rows of {rows!r}; use NumPy's")
    return rows


implements("builtins.tuple")(lambda x=(): tuple(listed(x)))
implements("builtins.list")(lambda x=(): LocalList(listed(x)))
implements("builtins.dict")(LocalDict)
setattr(Tensor, "__iter__", lambda x: iter(listed(x)))  # noqa: B010 (the class declares no body for it)
implements("builtins.slice")(slice)
implements("builtins.abs")(abs)
implements("builtins.pow")(operator.pow)
implements("builtins.divmod")(lambda a, b: (a // b, a % b))


def _scalar(x: Any) -> Tensor:
    x = tensor(x)
    if any(length != 1 for length in x.shape):
        raise TypeError(f"a number is needed here, not {x!r}; use NumPy's function for arrays")
    result: Tensor = x[(0,) * x.ndim] if x.ndim else x
    return result


@implements("builtins.int")
def int_(x: Any = 0) -> Any:
    x = _scalar(x)
    if x.dtype.is_float:
        emit, node = graph().map, x.node
        is_number = emit(ops.EQUAL, node, node)
        graph().require(is_number, ValueError, "cannot convert float NaN to integer")
        fits = emit(ops.LESS, emit(ops.ABS, node), 2.0**63)
        graph().require(fits, OverflowError, "cannot convert a float beyond 2**63 to integer")
    elif x.dtype is DType.UINT64:
        message = "cannot convert an integer beyond 2**63 to a Python int here"
        graph().require(graph().map(ops.LESS, x.node, 2**63), OverflowError, message)
    return python_number(converted(x, DType.INT64))


@implements("builtins.float")
def float_(x: Any = 0.0) -> Any:
    return float(x) if isinstance(x, str) else python_number(converted(_scalar(x), DType.FLOAT64))


@implements("builtins.bool")
def bool_(x: Any = False) -> Any:
    x = len_(x) if isinstance(x, Counted | Nested) else x
    return python_number(Tensor(cast(_scalar(x), DType.BOOL))) if isinstance(x, Tensor) else bool(x)


@implements(".tolist")
def _tolist(x: Tensor) -> Any:
    if x.ndim > 1 or x.dtype is DType.UINT64:
        raise LoweringError(f"tolist cannot take {x!r} here; loop over the array itself")
    dtype = DType.FLOAT64 if x.dtype.is_float else DType.INT64 if x.dtype.is_integer else x.dtype
    if not x.ndim:
        return _item(x)
    return as_list(converted(x, dtype), is_weak=True)


@implements(".item")
def _item(x: Tensor) -> Any:
    return (float_ if x.dtype.is_float else int_ if x.dtype.is_integer else bool_)(x)


@implements("builtins.round")
def _round(x: Any, ndigits: Any = None) -> Any:
    rounded = round_(_scalar(x), ndigits or 0)
    if ndigits is None:
        return int_(rounded)
    return python_number(rounded) if tensor(x).is_weak else rounded


def _extreme(name: str, *items: Any, default: Any = None) -> Any:
    if len(items) == 1 and (rows := _rows(items[0])) is not None:
        x = _vector(name[:3], rows)
        start = nodes.identity(ops.TABLE[name], x.dtype)
        # A comparison with NaN is false, so a NaN wins only if it comes first.
        if x.dtype.is_float:
            x = select(~apply("isnan", x) | (Tensor(graph().iota(x.shape[0])) == 0), x, start)
        initial = None if default is None else converted(start, x.dtype)
        found = reductions.fold(name, x, initial=initial)
        found = python_number(found) if _are_weak(items[0]) else found
        return found if default is None else _either(len_(x), found, default)
    candidates = items if len(items) > 1 else listed(items[0])
    if not candidates and default is None:
        raise PathError(ValueError, f"{name[:3]}() arg is an empty sequence")
    best, *others = candidates or [default]
    for other in others:
        best = _either(other < best if name == "minimum" else other > best, other, best)
    return best


def _either(condition: Any, yes: Any, no: Any) -> Any:
    """``yes if condition else no``, for numbers."""
    if not isinstance(condition, Tensor):
        return yes if condition else no
    yes, no = tensor(yes), tensor(no)
    dtype = widened(common_dtype(yes, no), literal_of(yes) | literal_of(no))
    chosen = select(_scalar(condition), converted(yes, dtype), converted(no, dtype))
    return python_number(chosen) if yes.is_weak and no.is_weak else chosen


implements("builtins.min")(functools.partial(_extreme, "minimum"))
implements("builtins.max")(functools.partial(_extreme, "maximum"))


@implements("builtins.sum")
def sum_(items: Any, start: Any = 0) -> Any:
    if (rows := _rows(items)) is not None:
        total = reductions.fold("add", rows, 0)
        return start + (python_number(total) if _are_weak(items) else total)
    return functools.reduce(operator.add, listed(items), start)


def _any_or_all(name: str, items: Any) -> Any:
    rows = _rows(items)
    flags = tensor([*map(bool_, listed(items))]) if rows is None else _vector("any or all", rows)
    return bool_(reductions.fold(name, flags))


implements("builtins.any")(functools.partial(_any_or_all, "logical_or"))
implements("builtins.all")(functools.partial(_any_or_all, "logical_and"))


def _math_function(name: str, *given: Any) -> Any:
    operands = [*map(_scalar, given)]
    if name in ("floor", "ceil", "trunc"):
        return int_(apply(name, *operands))
    if name == "log" and len(operands) == 2:
        return _math_function("log", operands[0]) / _math_function("log", operands[1])
    result = apply(name, *(converted(x, DType.FLOAT64) for x in operands))
    return python_number(result)


for _name in set(dir(math)).intersection(BY_ANY_NAME) - {"remainder"}:
    implements(f"math.{_name}")(functools.partial(_math_function, BY_ANY_NAME[_name].name))
implements("math.fabs")(functools.partial(_math_function, "abs"))
implements("math.degrees")(lambda x: float_(x) * (180 / math.pi))
implements("math.radians")(lambda x: float_(x) * (math.pi / 180))
