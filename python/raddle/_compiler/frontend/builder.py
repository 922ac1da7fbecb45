"""Holds the IR that is being built, and appends statements to it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, NamedTuple, Protocol, TypeVar

from raddle._compiler import ir
from raddle._compiler.arguments import Launch
from raddle._compiler.columns import Layout
from raddle._compiler.frontend.extensions import Dialect
from raddle._compiler.frontend.guards import LaunchNumbers
from raddle._compiler.frontend.values import Number, Type, View, dtype_in_memory, from_python
from raddle._compiler.ir import DType, Op, Var, dtypes
from raddle._compiler.reading.captures import CaptureRecorder, Table
from raddle._compiler.reading.errors import LoweringError
from raddle._raddle import Array, _profile

# The dtype of the two parts of each complex dtype, which the IR lacks.
COMPLEX_PARTS = {"complex64": DType.FLOAT32, "complex128": DType.FLOAT64}

# The most shared memory in a work-group on the CPU. Each thread allocates that much.
_CPU_SHARED_BYTES = 1 << 20


class VariableType(NamedTuple):
    """What is known about all the values that are assigned to one variable."""

    type: Type
    serves_as_int: bool
    may_be_python_int: bool


class BufferOwner(Protocol):
    """Provides an array that the kernel writes and the host reads, such as for ``print``."""

    # The owners finish in the order of their ranks.
    @property
    def rank(self) -> int: ...

    def take(self, device: str) -> Array:
        """Returns a contiguous 1-d array of uint32 for one launch."""

    def finish(self, array: Array, fault: tuple[int, int, int] | None) -> None:
        """Reads the array after the launch, and before the error of a failed check is raised."""


Owner = TypeVar("Owner", bound=BufferOwner)


@dataclass
class Compilation:
    """What all the attempts to lower one kernel share."""

    launch: Launch
    numbers: LaunchNumbers
    dialect: Dialect
    # `inlining.inline_call` and `complex_numbers.complex_array` are passed in, since their modules
    # import this one.
    inline_call: Callable[..., Any]
    complex_array: Callable[[Builder, View], Any]
    # The attempts gradually widen these types.
    variable_types: dict[Any, VariableType] = field(default_factory=dict)
    # What else an attempt has found out too late to use, and hands to the next one.
    facts: dict[Any, Any] = field(default_factory=dict)


class Builder:
    """The state of one attempt to lower a kernel. ``lower`` retries until no type widens."""

    def __init__(self, kernel: ir.Kernel, compilation: Compilation, checks_bounds: bool) -> None:
        self.kernel, self.checks_bounds, self._compilation = kernel, checks_bounds, compilation
        self.dialect, self.device = compilation.dialect, compilation.launch.device
        self.variable_types, self.facts = compilation.variable_types, compilation.facts
        self.inline_call = compilation.inline_call
        # The list that receives new statements, and the source position that they get.
        self.body, self.position = kernel.top.body, kernel.top.position
        # The lists that are being filled, from the kernel's own to `body`.
        self.open_bodies = [self.body]
        # Statements that go before all others, once the kernel has been lowered.
        self.prologue: list[ir.Statement] = []
        # The arrays and numbers that the launch passes.
        self.arguments: list[Any] = []
        # The arrays that follow those, which the user does not pass.
        self.hidden: list[Table | BufferOwner] = []
        self._hidden_values: dict[Any, Any] = {}
        # Which of those values stand for lists and records. It is empty if none does.
        self.layout: Layout = ()
        self.call_stack: list[FunctionType] = []
        self.captures = CaptureRecorder()
        # The highest dimension of the launch whose id or size the kernel has asked for.
        self.highest_dimension = 0
        # Whether a variable's type changed after this attempt had used the old type.
        self.has_widened = False
        # The error for the first constant that did not fit its type. It is raised only if the last
        # attempt has one, since the type may yet widen.
        self.overflow: Exception | None = None

    @property
    def is_in_library(self) -> bool:
        """Whether the current function is one of the compiler's own."""
        module = self.call_stack[-1].__globals__.get("__name__") if self.call_stack else None
        return isinstance(module, str) and module.startswith("raddle._compiler.")

    @property
    def shared_limit(self) -> int:
        """The most bytes of shared memory that a work-group can have on this device."""
        if self.device == "cpu":
            return _CPU_SHARED_BYTES
        return int(_profile(self.device)["most_shared_memory"])

    def launch_operand(self, argument: ir.Argument) -> ir.Operand:
        """Returns a slot, or its constant if ``launch_value`` has compiled it in."""
        return self._compilation.numbers.operand(argument)

    def launch_value(self, x: Number, most: int) -> int | None:
        """Returns the value of an integer constant or slot, if that is from 0 to ``most``.

        The code then serves only launches that give the same answer. A slot whose value was
        returned is a constant from the next attempt on.
        """
        if not x.dtype.is_integer or not isinstance(x.operand, ir.Const | ir.Argument):
            return None
        if isinstance(x.operand, ir.Const):
            return int(x.constant) if 0 <= x.constant <= most else None
        before = self.launch_operand(x.operand)
        value = self._compilation.numbers.compile_in(x.operand, most)
        self.has_widened |= self.launch_operand(x.operand) != before
        return value

    def capture_array(self, array: Any, label: str = "a global array") -> Any:
        """Makes a NumPy or raddle array a read-only argument, whose shape is compiled in."""
        if id(array) not in self._hidden_values:
            dtype, shape = array.dtype, array.shape
            if dtype.name not in dtypes.BY_NAME and dtype.name not in COMPLEX_PARTS:
                raise LoweringError(f"{label} has dtype {dtype}, but a kernel needs numbers")
            is_contiguous = array.flags.c_contiguous
            strides = [dtype.itemsize * math.prod(shape[d + 1 :]) for d in range(len(shape))]
            known = [*shape, *(strides if is_contiguous else [None] * len(shape))]
            self._hidden_values[id(array)] = self.global_array(label, dtype.name, known)
            self.hidden.append(Table(array, label, dtype.name, shape, is_contiguous))
        return self._hidden_values[id(array)]

    def launch_buffer(self, owner_class: type[Owner]) -> tuple[Owner, View]:
        """Returns the kernel's one instance of a class, and the array that it provides."""
        if owner_class not in self._hidden_values:
            view = self.global_array("a buffer", DType.UINT32.value, [None, DType.UINT32.size])
            self.hidden.append(owner := owner_class())
            self._hidden_values[owner_class] = owner, view
        found: tuple[Owner, View] = self._hidden_values[owner_class]
        return found

    def global_array(self, label: str, dtype_name: str, known: list[int | None]) -> Any:
        """Gives the next argument, an array, its slots: the address, the shape and the strides.

        ``known`` has the lengths and then the strides, with None for those that may vary.
        """
        kernel, ndim, nth = self.kernel, len(known) // 2, len(self.arguments) + len(self.hidden)
        start, part = kernel.slot_count, COMPLEX_PARTS.get(dtype_name)
        kernel.slot_count += 1 + len(known)
        numbers = tuple(
            self.launch_operand(ir.Argument(slot)) if number is None else ir.Const(number)
            for slot, number in enumerate(known, start + 1)
        )
        dtype, shape, strides = part or DType(dtype_name), numbers[:ndim], numbers[ndim:]
        if part:
            shape, strides = (*shape, ir.Const(2)), (*strides, ir.Const(part.size))
        stored, space = dtype_in_memory(dtype), ir.Space.GLOBAL
        array = ir.Array(f"argument{nth}", stored, space, shape, strides, start, nth, label)
        kernel.arrays.append(array)
        view = View(array, dtype)
        return self._compilation.complex_array(self, view) if part else view

    def inline(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        """Inlines a call of a Python function, and returns its result."""
        return self.inline_call(self, function, [*map(from_python, arguments)], keywords)

    @contextlib.contextmanager
    def into(self, body: list[ir.Statement]) -> Iterator[None]:
        """Sends new statements to ``body`` for the length of a ``with`` block."""
        outer, self.body = self.body, body
        self.open_bodies.append(body)
        yield
        self.open_bodies.pop()
        self.body = outer

    def variable(self, dtype: DType, name: str = "t") -> Var:
        return self.kernel.new_variable(dtype, self.position, name)

    def let(self, op: Op, result: Type, *operands: Number) -> Number:
        """Appends an operation whose operands already have the right dtypes."""
        target = self.variable(result.storage)
        reads = tuple([x.operand for x in operands])
        self.body.append(ir.Let(target, op, reads, position=self.position))
        return Number(target, result)

    def block(self, *body: ir.Statement) -> ir.Block:
        """Makes a block, but does not append it."""
        return ir.Block(list(body), position=self.position)

    def exit_if(self, condition: Number, block: ir.Block) -> None:
        jump = ir.Exit(block, position=self.position)
        self.body.append(ir.If(condition.operand, [jump], [], position=self.position))

    def require(
        self, condition: Number, error: type[Exception], message: str, shown: Number | None = None
    ) -> None:
        """Appends a check that raises ``error`` at run time unless the condition holds.

        ``shown`` fills the ``{}`` in the message. Library code is trusted, and gets no checks.
        """
        if not condition.constant and not self.is_in_library:
            checks, operand = self.kernel.checks, shown.operand if shown else ir.Const(0)
            require = ir.Require(condition.operand, len(checks), operand, position=self.position)
            self.body.append(require)
            checks.append(ir.Check(self.position, error, message, operand.dtype))
