"""Python's operators on tensors. Between Python numbers, they follow Python's rules."""

from __future__ import annotations

import operator
from typing import Any

from raddle._compiler.arrays.frontend.library import indexing, products
from raddle._compiler.arrays.frontend.library.conversions import tensor
from raddle._compiler.arrays.frontend.library.elementwise import apply
from raddle._compiler.arrays.frontend.values import Tensor, fixed, graph
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import is_constant
from raddle._compiler.ir import DType, ops

_BINARY = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "pow"}
_BINARY |= {"floordiv": "floor_divide", "mod": "remainder", "and": "bitwise_and"}
_BINARY |= {"or": "bitwise_or", "xor": "bitwise_xor", "lshift": "bitwise_left_shift"}
_BINARY |= {"rshift": "bitwise_right_shift"}
_ONE_SIDED = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"}
_ONE_SIDED |= {"ge": "greater_equal", "neg": "negative", "pos": "positive", "abs": "abs"}
_ONE_SIDED |= {"invert": "bitwise_invert"}
_KEEP_BOOLS = {"bitwise_and", "bitwise_or", "bitwise_xor"}


def operate(name: str, *given: Any) -> Any:
    if name in ("equal", "not_equal") and any(x is None or isinstance(x, str) for x in given):
        return name == "not_equal"
    for items, other in (given, given[::-1]) if name == "multiply" else ():
        if isinstance(items, list | tuple) and not other.ndim:
            return items * fixed(other, "the count of a repeated list (np.full takes any count)")
    operands = [*map(tensor, given)]
    is_weak = all(x.is_weak for x in operands)
    if is_weak and name not in _KEEP_BOOLS:
        operands = [_bool_as_int(x) for x in operands]
    if name in ("divide", "floor_divide", "remainder"):
        _check_divisor(name, *operands)
    if is_weak and name == "pow" and _looks_negative(operands[1].node):
        operands[1] = Tensor(graph().cast(operands[1].node, DType.FLOAT64), is_weak=True)
    if name == "pow" and type(given[1]) is int and given[1] == 2 and operands[0].ndim:
        name, operands = "square", operands[:1]
    result = apply(name, *operands)
    return python_number(result) if is_weak else result


def python_number(x: Tensor) -> Any:
    """Marks a bool, int64 or float64 scalar as a Python number."""
    node = x.node
    if isinstance(node, nodes.Constant):
        return bool(node.value) if node.dtype is DType.BOOL else node.value
    return Tensor(node, is_weak=True)


def _looks_negative(x: nodes.Node) -> bool:
    """Whether a Python int is written as in ``2 ** -1`` or ``2 ** -n``, which give floats."""
    if isinstance(x, nodes.Constant):
        return x.value < 0
    return isinstance(x, nodes.Map) and x.op is ops.SUBTRACT and is_constant(x.inputs[0], 0)


def _bool_as_int(x: Tensor) -> Tensor:
    return Tensor(graph().cast(x.node, DType.INT64), is_weak=True) if x.dtype is DType.BOOL else x


def _check_divisor(name: str, a: Tensor, b: Tensor) -> None:
    """Raises where Python would for two ints, and for ``//`` and ``%`` of any integer scalars."""
    if a.ndim or b.ndim or b.dtype.is_float:
        return
    emit = graph().map
    is_nonzero = graph().cast(b.node, DType.BOOL)
    if not a.dtype.is_float and (name != "divide" or (a.is_weak and b.is_weak)):
        graph().require(is_nonzero, ZeroDivisionError, "division by zero")
    elif a.is_still_int and b.is_weak:
        is_fine = emit(ops.OR, is_nonzero, emit(ops.XOR, a.is_still_int, True))
        graph().require(is_fine, ZeroDivisionError, "division by zero")


def _install() -> None:
    def method(name: str, is_reflected: bool = False) -> Any:
        return lambda *operands: operate(name, *operands[:: -1 if is_reflected else 1])

    for python_name, name in (_BINARY | _ONE_SIDED).items():
        setattr(Tensor, f"__{python_name}__", method(name))
    for python_name, name in _BINARY.items():
        setattr(Tensor, f"__r{python_name}__", method(name, is_reflected=True))
    others = {
        "__matmul__": products.matmul,
        "__rmatmul__": lambda b, a: operator.matmul(tensor(a), b),
        "__getitem__": indexing.get_item,
        "__setitem__": indexing.set_item,
    }
    for python_name, function in others.items():
        setattr(Tensor, python_name, function)


_install()
