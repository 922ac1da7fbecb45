"""Appends operations to a kernel, by NumPy's rules for numbers."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from raddle._compiler.frontend import conversions as checks
from raddle._compiler.frontend import library
from raddle._compiler.frontend.captures import Recorder
from raddle._compiler.frontend.source import Refusal, Site
from raddle._compiler.frontend.values import (
    BOOL,
    FLOAT,
    INDEX,
    INT,
    PYTHON_BOOL,
    Number,
    Type,
    View,
    from_python,
    is_half,
    promote,
)
from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import SIZES, Const, Let, Var, integer_range, is_float, is_signed
from raddle._raddle import asarray

MOST_OPERATIONS = 50_000
FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "pow": operator.pow,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
BITWISE = ("and", "or", "xor", "shift_left", "shift_right")
DIVISIONS = ("floor_divide", "remainder")
# The operations that give whole numbers from whole numbers.
CLOSED = ("add", "subtract", "multiply", *DIVISIONS)


class VariableType(NamedTuple):
    """What is known of all the values that are assigned to a variable."""

    type: Type
    serves_as_int: bool
    may_be_python_int: bool


Types = dict[Any, VariableType]


class Builder:
    """One attempt at a kernel. ``types`` carries what earlier attempts learned of its variables."""

    def __init__(
        self, types: Types, ndim: int, is_checked: bool, inline: Callable[..., Any]
    ) -> None:
        self.kernel = ir.Kernel()
        self.body = self.kernel.top.body
        self.types, self.ndim, self.is_checked, self.inline_call = types, ndim, is_checked, inline
        self.site = Site("", 0, "")
        self.calls: list[Any] = []
        self.outside = Recorder()
        self.highest_dimension = 0
        # Whether a variable's type changed after this attempt had used it.
        self.has_widened = False
        # Numba computes with integers of 64 bits, and lets them wrap when they are narrowed.
        self.follows_numba = False
        # A constant that does not fit is only an error once its variables have their final types.
        self.overflow: Exception | None = None
        # The number of work-items along each dimension, if fewer run than are launched.
        self.extent: tuple[Number, ...] | None = None
        self._count = 0

    def inline(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        return self.inline_call(self, function, [*map(from_python, arguments)], keywords)

    @property
    def is_in_library(self) -> bool:
        return bool(self.calls) and self.calls[-1].__globals__ is vars(library)

    @contextlib.contextmanager
    def into(self, body: list[ir.Statement]) -> Iterator[None]:
        outer, self.body = self.body, body
        yield
        self.body = outer

    def variable(self, dtype: str, name: str = "t") -> Var:
        self._count += 1
        if self._count > MOST_OPERATIONS:
            raise Refusal(
                f"with its calls inlined, the kernel exceeds {MOST_OPERATIONS} operations"
            )
        # Users' names go into generated source, where only plain ones are safe.
        is_plain = name.isascii() and name.isidentifier() and name[0] != "_"
        return Var(f"{name if is_plain else 'v'}_{self._count}", dtype)

    def let(self, op: str, result: Type, *operands: Number) -> Number:
        target = self.variable(result.storage)
        self.body.append(Let(target, op, tuple(x.operand for x in operands)))
        return Number(target, result)

    def assign(self, target: Number, value: Number) -> None:
        assert isinstance(target.operand, Var)
        if target.is_whole:
            checks.require_unrounded_if_widened(self, target.type, value)
        self.body.append(Let(target.operand, "copy", (self.cast(value, target.type).operand,)))

    def require(
        self, condition: Number, error: type[Exception], message: str, shown: Number | None = None
    ) -> None:
        """Raises ``error`` at run time unless the condition holds. The library needs no checks."""
        if not condition.constant and not self.is_in_library:
            operand = shown.operand if shown else Const(0, "int64")
            self.body.append(ir.Require(condition.operand, len(self.kernel.checks), operand))
            self.kernel.checks.append(ir.Check(self.site, error, message, operand.dtype))

    def rounded(self, op: str, result: Type, *operands: Number) -> Number:
        """An operation whose operands and result have one type."""
        exact = self.let(op, Type(result.storage), *(self.cast(x, result) for x in operands))
        return self.cast(exact, result)

    def cast(self, x: Number, to: Type, only_if: Number | None = None) -> Number:
        """One of Python's ints must fit an integer type, wherever ``only_if`` holds."""
        narrows = x.type in (INT, INDEX) and "int" in to.dtype and to.dtype != "int64"
        if narrows and not self.follows_numba and not self.is_in_library:
            return checks.exact_integer(self, x, to, only_if)
        return self.unchecked_cast(x, to)

    def unchecked_cast(self, x: Number, to: Type) -> Number:
        """As ``astype``: an integer wraps around, a float saturates, and NaN gives 0."""
        own = x.type.dtype
        if x.constant is not None:
            return self._cast_constant(x, to)
        if own == to.dtype or (is_half(own) and to.dtype == "float32"):
            return Number(x.operand, to)
        if to.dtype == "bool":
            return self.let("not_equal", to, x, self.cast(from_python(0), x.type))
        if is_half(to.dtype):
            return Number(self.decode(self._encode(x, to.dtype), to.dtype).operand, to)
        return self.let("cast", to, x)

    def _cast_constant(self, x: Number, to: Type) -> Number:
        value = x.constant
        if x.type == INT and "int" in to.dtype:
            low, high = integer_range(to.dtype)
            if not low <= value <= high:
                message = f"{value} is out of bounds for {to.dtype}, which holds {low} to {high}"
                self.overflow, value = self.overflow or self.site.error(message), 1
        elif x.type.dtype != to.dtype:
            exact = float(value) if x.type == INT and abs(value) >> 63 else value
            value = (
                asarray(exact, None if x.type == INT else x.type.dtype, "cpu")
                .astype(to.dtype)
                .item()
            )
        return Number(Const(value, to.storage), to)

    def _encode(self, x: Number, half: str) -> Number:
        if SIZES[x.type.dtype] == 8 or (SIZES[x.type.dtype] == 4 and not is_float(x.type.dtype)):
            x = self.inline(library.for_rounding, self.cast(x, Type("float64")))
        bits: Number = self.inline(getattr(library, f"to_{half}"), self.cast(x, Type("float32")))
        return bits

    def decode(self, bits: Number, half: str) -> Number:
        return Number(self.inline(getattr(library, f"from_{half}"), bits).operand, Type(half))

    def select(self, condition: Number, yes: Number, no: Number) -> Number:
        common = promote(yes.type, no.type)
        is_whole = is_float(common.dtype) and yes.serves_as_int and no.serves_as_int
        if is_whole:
            checks.require_unrounded_if_widened(self, common, yes, no)
        flag = self.select_flag(condition, yes.is_python_int, no.is_python_int)
        if condition.constant is not None:
            chosen = self.cast(yes if condition.constant else no, common)
        else:
            yes = self.cast(yes, common, condition)
            if no.type != common:
                no = self.cast(no, common, self.logical_not(condition))
            chosen = self.let("select", common, condition, yes, no)
        return Number(chosen.operand, common, is_whole, python_int_flag=flag)

    def select_flag(self, condition: Number, yes: Number, no: Number) -> Number:
        """Chooses between two values of ``is_python_int``. The library has no use for them."""
        if condition.constant is not None:
            return yes if condition.constant else no
        if yes == no or self.is_in_library:
            return no
        return self.let("select", BOOL, condition, yes, no)

    def arithmetic(self, op: str, a: Number, b: Number) -> Number:
        if self.is_in_library:
            return self._arithmetic(op, a, b)
        is_whole = (a.is_whole or b.is_whole) and a.serves_as_int and b.serves_as_int
        no = Number(Const(False, "bool"), BOOL)
        are_python_ints = self.select_flag(a.is_python_int, b.is_python_int, no)
        common = promote(a.type, b.type)
        if op == "divide" or (op in DIVISIONS and is_float(common.dtype)):
            self.require_divisor(b, are_python_ints)
        if is_whole and op in CLOSED:
            checks.require_unrounded_if_widened(self, common, a, b)
        if is_whole and op in DIVISIONS and not a.is_exact:
            # The result can be small, which would hide that the dividend was rounded.
            checks.require_unrounded(self, replace(self.cast(a, common), is_whole=True))
        if self.follows_numba:
            a, b = self._as_numba_widens(op, a, b)
        result = self._arithmetic(op, a, b)
        flag = None if op == "divide" else are_python_ints
        return Number(result.operand, result.type, is_whole and op in CLOSED, python_int_flag=flag)

    def _as_numba_widens(self, op: str, a: Number, b: Number) -> tuple[Number, Number]:
        common = promote(a.type, b.type)
        stays_bool = common == BOOL and op in BITWISE[:3]
        if common.weakness or is_float(common.dtype) or SIZES[common.dtype] == 8 or stays_bool:
            return a, b
        wide = Type("uint64" if all("uint" in x.type.dtype for x in (a, b)) else "int64")
        return self.cast(a, wide), self.cast(b, wide)

    def _arithmetic(self, op: str, a: Number, b: Number) -> Number:
        common = promote(a.type, b.type)
        if common == PYTHON_BOOL and op not in BITWISE[:3]:
            common = INT
        if op in BITWISE and is_float(common.dtype):
            raise Refusal(
                f"bit operations need integers, but {a.type.dtype}"
                f" and {b.type.dtype} make {common.dtype}"
            )
        if common.weakness and (folded := _fold(op, a, b)):
            return folded if folded.type == FLOAT or common == INT else self.cast(folded, common)
        if common == BOOL:
            if op == "subtract":
                raise Refusal("bool has no minus; use ^, or cast first")
            op = {"add": "or", "multiply": "and"}.get(op, op)
            common = common if op in BITWISE[:3] else Type("int8")
        if op in DIVISIONS and not is_float(common.dtype):
            self.require_divisor(b)
        if op in BITWISE[3:] and common.weakness:
            is_natural = self.compare("less_equal", from_python(0), b)
            self.require(is_natural, ValueError, "the shift count {} is negative", b)
        if op == "divide" and not is_float(common.dtype):
            common = FLOAT if common.weakness else Type("float64")
        if op == "pow":
            return self._power(a, b, common)
        if is_float(common.dtype) or op in ("add", "subtract", "multiply", *BITWISE[:3]):
            return self.rounded(op, common, a, b)

        strong, width = Type(common.dtype), 8 * SIZES[common.dtype]
        a, b = self.cast(a, strong), self.cast(b, strong)
        known = -1 if b.constant is None else b.constant
        if op in BITWISE:
            result = (
                self.let(op, strong, a, b)
                if 0 <= known < width
                else self.inline(getattr(library, op), a, b, width)
            )
            return self.cast(result, common)
        if known <= 0 or known & (known - 1):
            result = self.let("copy", strong, self.inline(getattr(library, op), a, b))
        elif op == "remainder":
            result = self.rounded("and", strong, a, from_python(known - 1))
        else:
            result = self.rounded("shift_right", strong, a, from_python(known.bit_length() - 1))
        self.kernel.divisions[result.operand] = op, a.operand, b.operand
        return self.cast(result, common)

    def require_divisor(self, divisor: Number, only_if: Number | None = None) -> None:
        if divisor.constant or (only_if and only_if.constant is False):
            return
        holds = self.cast(divisor, BOOL)
        if only_if:
            holds = self.select(only_if, holds, from_python(True))
        self.require(holds, ZeroDivisionError, "integer division by zero")

    def _power(self, a: Number, b: Number, common: Type) -> Number:
        if b.constant == 2:
            return self.rounded("multiply", common, a, a)
        if is_float(common.dtype):
            return (
                self.rounded("sqrt", common, a)
                if b.constant == 0.5
                else self.rounded("pow", common, a, b)
            )
        if b.constant is not None and b.constant < 0:
            raise Refusal(
                f"an integer cannot be raised to the power {b.constant}; cast it to a float"
            )
        if b.constant is None and is_signed(b.type.dtype):
            message = "an integer cannot be raised to the power {}; cast it to a float"
            self.require(self.compare("less_equal", from_python(0), b), ValueError, message, b)
        strong = Type(common.dtype)
        return self.cast(
            self.inline(library.power, self.cast(a, strong), self.cast(b, strong)), common
        )

    def compare(self, op: str, a: Number, b: Number) -> Number:
        """Integers are compared exactly, whatever their types."""
        result = PYTHON_BOOL if a.type.weakness and b.type.weakness else BOOL
        return Number(self._compare(op, a, b).operand, result)

    def _compare(self, op: str, a: Number, b: Number) -> Number:
        common = promote(a.type, b.type)
        if common.weakness and (folded := _fold(op, a, b)):
            return folded
        if is_float(a.type.dtype) or is_float(b.type.dtype):
            return self.let(op, BOOL, self.cast(a, common), self.cast(b, common))
        low, high = (
            integer_range(common.dtype) if not is_float(common.dtype) else integer_range("uint64")
        )
        for nth, x in enumerate((a, b)):
            # What the comparison says if this operand is below the other, and if it is above.
            below, above = (
                from_python(FOLDS[op](*pair[:: -1 if nth else 1])) for pair in [(0, 1), (1, 0)]
            )
            if x.type == INT and x.constant is not None:
                if not low <= x.constant <= high:
                    verdict: Number = below if x.constant < low else above
                    return verdict
            elif is_signed(x.type.dtype) and "uint64" in (a.type.dtype, b.type.dtype):
                bits = (self.unchecked_cast(y, Type("uint64")) for y in (a, b))
                unsigned = self.let(op, BOOL, *bits)
                return self.select(self.compare("less", x, from_python(0)), below, unsigned)
            elif x.type == INT:
                common = Type("int64")
        common = Type("uint8") if common.dtype == "bool" else common
        return self.let(op, BOOL, self.cast(a, common), self.cast(b, common))

    def negative(self, x: Number) -> Number:
        if x.type == BOOL:
            raise Refusal("bool has no minus; use not, or cast first")
        x = self.positive(x)
        if x.type.weakness and x.constant is not None:
            return replace(x, operand=from_python(-x.constant).operand)
        if is_float(x.type.dtype):
            return replace(x, operand=self.let("negative", x.type, x).operand)
        return self.arithmetic("subtract", from_python(0), x)

    def positive(self, x: Number) -> Number:
        """``+x``, which makes an int of one of Python's bools."""
        return self.cast(x, INT) if x.type == PYTHON_BOOL else x

    def logical_not(self, x: Number) -> Number:
        """The opposite of a bool, of the same type."""
        if x.constant is not None:
            return Number(Const(not x.constant, "bool"), x.type)
        return self.let("xor", x.type, x, from_python(True))

    def invert(self, x: Number) -> Number:
        if x.type == BOOL:
            return self.logical_not(x)
        ones = integer_range(x.type.dtype)[1] if x.type.dtype.startswith("uint") else -1
        return self._arithmetic("xor", x, from_python(ones))

    def index(self, x: Number) -> Number:
        if x.is_whole and x.constant is None:
            return checks.whole_float_as_index(self, x)
        if "int" not in x.type.dtype and not x.is_whole:
            raise Refusal(f"an integer is needed here, not {x.type.dtype}; use int()")
        if x.type.dtype == "uint64":
            # It must not pass for a negative one.
            most = from_python(2**63 - 1)
            x = self.select(self.compare("less", x, most), x, most)
        return self.cast(x, INDEX)

    def stored(self, x: Number, dtype: str) -> Number:
        """``x`` as an array of ``dtype`` holds it."""
        return self._encode(x, dtype) if is_half(dtype) else checks.for_element(self, x, dtype)

    def access(self, op: str, view: View, *values: Number) -> Number:
        """``op`` of the one element of ``view``. It gives what was there, unless it is a store."""
        kernel, array, own = self.kernel, view.array, Type(view.dtype)
        if op != "load" and view.argument is not None:
            kernel.writes.setdefault(view.argument, self.site)
        stored = [self.stored(x, own.dtype) for x in values]
        check = len(kernel.checks) if self.is_checked and view.indices else None
        if check is not None:
            message = "index {{}} is out of bounds for axis {} with size {{}}"
            kernel.checks += [
                ir.Check(self.site, IndexError, message.format(axis))
                for axis in range(len(view.indices))
            ]
        target = self.variable(array.dtype)
        indices, operands = (
            tuple(x.operand for x in numbers) for numbers in (view.indices, stored)
        )
        self.body.append(
            ir.Access(op, array, indices, operands, None if op == "store" else target, check)
        )
        old = Number(target, Type(array.dtype))
        return self.decode(old, own.dtype) if is_half(own.dtype) and op == "load" else old


def _fold(op: str, a: Number, b: Number) -> Number | None:
    """Python's own result for two of its constants, unless it has none or that is too large."""
    if a.constant is None or b.constant is None:
        return None
    if op in ("pow", "shift_left") and FLOAT not in (a.type, b.type) and abs(b.constant) > 1100:
        return None
    with contextlib.suppress(ArithmeticError, ValueError):
        folded = from_python(FOLDS[op](a.constant, b.constant))
        return folded if isinstance(folded, Number) else None
    return None
