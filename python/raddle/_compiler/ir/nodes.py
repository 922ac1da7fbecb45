"""The operands and statements of the IR, and functions that traverse them.

The IR is a tree of statements that one work-item runs. Control flow is structured: ``break``,
``continue`` and ``return`` are all an ``Exit`` from an enclosing ``Block``. A variable may be
assigned many times. Axis 0 of a launch is the axis that varies fastest.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, TypeAlias

import numpy as np

from raddle._compiler.ir import ops
from raddle._compiler.ir.dtypes import DType
from raddle._compiler.ir.positions import Position

# Every operation assigns a new variable, so this limits the size of a kernel.
MAX_VARIABLES = 50_000


@dataclass(eq=False, slots=True)
class Var:
    name: str
    dtype: DType
    # The length of a vector, or 0 for a scalar. Only the loop IR has vectors; see `vectors.py`.
    lanes: int = 0


# Operands are not named tuples, since `Const(3, INT64)` would then equal `Argument(3, INT64)`.
@dataclass(frozen=True, slots=True)
class Const:
    value: int | float
    dtype: DType = DType.INT64


@dataclass(frozen=True, slots=True)
class Argument:
    """A number that the launcher passes in an 8-byte slot: a scalar, a length or a stride."""

    slot: int
    dtype: DType = DType.INT64


# The first six slots hold the number of groups, and the size of a group, along each axis.
GROUP_COUNTS = Argument(0), Argument(1), Argument(2)
GROUP_SIZES = Argument(3), Argument(4), Argument(5)


class IdKind(Enum):
    GLOBAL = "global"
    LOCAL = "local"
    GROUP = "group"


@dataclass(frozen=True, slots=True)
class Id:
    """The index of the work-item, or of its group, along one axis of the launch."""

    kind: IdKind
    axis: int
    dtype: DType = DType.INT64


Operand: TypeAlias = Var | Const | Argument | Id


class Space(Enum):
    """Who can access an array: all work-items, one group, or one work-item."""

    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"


class Array(NamedTuple):
    name: str
    dtype: DType
    space: Space
    shape: tuple[Operand, ...]
    # The strides are in bytes.
    strides: tuple[Operand, ...]
    # For a global array, the slot that holds its address. For any other array, its byte offset
    # within its space.
    start: int
    # The position of a global array among the kernel's arguments.
    argument: int | None = None
    # What an error message calls the array. Unlike `name`, it never goes into generated source.
    label: str = ""


class AccessKind(Enum):
    LOAD = "load"
    STORE = "store"
    ATOMIC_ADD = "add"
    ATOMIC_MIN = "min"
    ATOMIC_MAX = "max"
    ATOMIC_EXCHANGE = "exchange"
    # Takes two values: the new one, then the expected one.
    ATOMIC_COMPARE_EXCHANGE = "compare_exchange"

    @property
    def is_atomic(self) -> bool:
        return self is not AccessKind.LOAD and self is not AccessKind.STORE


@dataclass(eq=False, slots=True)
class Statement:
    position: Position = field(kw_only=True)

    @property
    def reads(self) -> tuple[Operand, ...]:
        """The operands of this statement, without those of the statements nested in it."""
        return ()

    @property
    def bodies(self) -> tuple[list[Statement], ...]:
        """The lists of statements that are nested in this one."""
        return ()


@dataclass(eq=False, slots=True)
class Let(Statement):
    """Assigns the result of an operation, which has no side effect and cannot fail."""

    target: Var
    op: ops.Op
    operands: tuple[Operand, ...]

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.operands

    @property
    def is_math_call(self) -> bool:
        """Whether the operation calls a function such as ``exp``, which takes many instructions."""
        return self.op.is_math_function and self.operands[0].dtype.is_float


@dataclass(eq=False, slots=True)
class Access(Statement):
    """Reads or writes one element. A negative index counts from the end of its axis."""

    kind: AccessKind
    array: Array
    indices: tuple[Operand, ...]
    values: tuple[Operand, ...]
    # Receives the element's old value. A store has no target.
    target: Var | None
    # The bounds check of axis `n` is `Kernel.checks[first_check + n]`. None means unchecked.
    first_check: int | None
    # The axes whose indices are proved to be at least 0, and less than the axis's length.
    inside_axes: frozenset[int] = frozenset()

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.indices + self.values


@dataclass(eq=False, slots=True)
class Update(Statement):
    """A statement such as ``a[j] += v``, in two forms, of which the ownership pass keeps one."""

    array: Array
    non_atomic: list[Statement]
    atomic: list[Statement]

    @property
    def bodies(self) -> tuple[list[Statement], ...]:
        return self.non_atomic, self.atomic


@dataclass(eq=False, slots=True)
class Require(Statement):
    """Stops the launch with the error ``Kernel.checks[check]``, unless the condition holds."""

    condition: Operand
    check: int
    # The number that the error message shows.
    shown: Operand

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.condition, self.shown


@dataclass(eq=False, slots=True)
class If(Statement):
    condition: Operand
    then: list[Statement]
    otherwise: list[Statement]

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.condition,)

    @property
    def bodies(self) -> tuple[list[Statement], ...]:
        return self.then, self.otherwise


@dataclass(eq=False, slots=True)
class Block(Statement):
    """Statements that an ``Exit`` can leave early."""

    body: list[Statement]

    @property
    def bodies(self) -> tuple[list[Statement], ...]:
        return (self.body,)


@dataclass(eq=False, slots=True)
class Exit(Statement):
    """Jumps to the end of an enclosing block."""

    block: Block


@dataclass(eq=False, slots=True)
class Loop(Statement):
    """Repeats its body until an ``Exit`` leaves the loop."""

    body: list[Statement]
    # An estimate of the number of iterations, for a loop that is known to end soon.
    trip_count: int | None = None

    @property
    def bodies(self) -> tuple[list[Statement], ...]:
        return (self.body,)


@dataclass(eq=False, slots=True)
class For(Statement):
    """Runs its body with ``counter`` set to each value of Python's ``range(start, stop, step)``.

    All four are int64, and the step is not 0. The counter exists only in the body. The body assigns
    neither the counter nor the bounds.
    """

    counter: Var
    start: Operand
    stop: Operand
    step: Operand
    body: list[Statement]

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.start, self.stop, self.step

    @property
    def bodies(self) -> tuple[list[Statement], ...]:
        return (self.body,)

    @property
    def trip_count(self) -> int | None:
        """The number of iterations, if the bounds and the step are constants."""
        match self.reads:
            case Const(start), Const(stop), Const(step):
                return max(0, -int((start - stop) // step))
        return None

    @property
    def may_overflow(self) -> bool:
        """Whether adding the step to the counter's last value could overflow int64."""
        match self.stop, self.step:
            case _, Const(1 | -1):
                return False
            case Const(stop), Const(step):
                return abs(stop + step) >= 2**63
        return True


@dataclass(eq=False, slots=True)
class Barrier(Statement):
    """Waits for the other work-items of the group, and makes their writes visible."""

    # What an error message calls the barrier, which may be part of a group operation.
    name: str = "this barrier"


@dataclass(eq=False, slots=True)
class Fold(Statement):
    """Folds ``source`` into ``target[0]`` as ``fold_order`` says, and resets it to ``identity``.

    The statement acts once for all the lanes of a SIMD batch, and only the CPU has it. Both
    arrays are shared. The operation is an addition, or the maximum or minimum of integers.
    """

    op: ops.Op
    source: Array
    target: Array
    identity: Const


@dataclass(eq=False, slots=True)
class InlineCode(Statement):
    """Text that the back ends copy into their output, like inline assembly.

    Extensions of the language use this statement. The code must not read or assign any variable.
    """

    # One LLVM instruction with no result, for the CPU.
    llvm: str
    # Statements that both CUDA and OpenCL compile.
    c: str


class Check(NamedTuple):
    """The error that a launch raises when a run-time check fails."""

    position: Position
    error: type[Exception]
    # A format string. It receives the number that failed and, for an index, the axis's length.
    message: str
    # The dtype of the number that failed.
    dtype: DType = DType.INT64
    # For the user's own `assert` or `raise`, this makes the exception from that number.
    make_error: Callable[[np.generic], BaseException] | None = None

    def exception(self, bits: int, length: int) -> BaseException:
        """Returns the error of a failure. ``bits`` holds the number that failed."""
        value = np.frombuffer(bits.to_bytes(8, "little", signed=True), self.dtype.value)[0]
        if self.make_error:
            return self.make_error(value)
        text = self.position.describe(self.message.format(str(value), length))
        return (ValueError if math.isnan(value) else self.error)(text)


class Assumptions(NamedTuple):
    """Conditions that the code relies on, and that the launcher checks before each launch.

    ``crates/raddle-py/src/kernel/assumptions.rs`` reads these fields.
    """

    # The arguments that must not overlap themselves.
    distinct: list[int]
    # The pairs of arguments that must not overlap each other.
    disjoint: list[tuple[int, int]]
    # Each entry lists polynomials, of which at least one must be 0 or more. A polynomial is a list
    # of terms, and a term is a coefficient with the slots of its factors.
    inequalities: list[list[list[tuple[int, list[int]]]]]


@dataclass
class Kernel:
    # Exiting this block returns from the kernel.
    top: Block
    # The number of dimensions of the launch.
    ndim: int
    arrays: list[Array] = field(default_factory=list)
    slot_count: int = len(GROUP_COUNTS + GROUP_SIZES)
    variable_count: int = 0
    checks: list[Check] = field(default_factory=list)
    # The total size of the shared arrays, and of the local arrays.
    space_bytes: dict[Space, int] = field(default_factory=lambda: {Space.SHARED: 0, Space.LOCAL: 0})
    # The position of the first barrier or shared array. Either makes the kernel need work-groups.
    first_group_use: Position | None = None
    # Whether passes may add to `assumptions`.
    may_assume: bool = True
    assumptions: Assumptions = field(default_factory=lambda: Assumptions([], [], []))

    @property
    def uses_groups(self) -> bool:
        return self.first_group_use is not None

    def new_variable(self, dtype: DType, position: Position, name: str = "t") -> Var:
        self.variable_count += 1
        if self.variable_count > MAX_VARIABLES:
            raise position.error(
                f"with its calls inlined, the kernel exceeds {MAX_VARIABLES} operations"
            )
        # The name goes into generated C and LLVM text, so it must be a valid identifier in both.
        is_safe = name.isascii() and name.isidentifier() and name[0] != "_"
        return Var(f"{name if is_safe else 'v'}_{self.variable_count}", dtype)


def lanes_of(*operands: Operand | None) -> int:
    return max((x.lanes for x in operands if isinstance(x, Var)), default=0)


def walk(body: list[Statement]) -> list[Statement]:
    """Returns every statement at any depth, in source order."""
    found, pending = [], body[::-1]
    while pending:
        found.append(statement := pending.pop())
        for inner in reversed(statement.bodies):
            pending += reversed(inner)
    return found


def rewrite(body: list[Statement], replace: Callable[[Statement], list[Statement]]) -> None:
    """Replaces every statement in place with the result of ``replace``, innermost first."""
    replaced = []
    for statement in body:
        for inner in statement.bodies:
            rewrite(inner, replace)
        replaced += replace(statement)
    body[:] = replaced


def operands_of(body: list[Statement]) -> Iterator[Operand]:
    """Yields every operand that the statements read, at any depth."""
    return (x for statement in walk(body) for x in statement.reads)


def assigned_by(statement: Statement) -> Var | None:
    """Returns the variable that the statement itself assigns, if there is one."""
    if isinstance(statement, Let | Access):
        return statement.target
    return statement.counter if isinstance(statement, For) else None


def may_fail(statement: Statement) -> bool:
    """Whether the statement itself has a run-time check."""
    if isinstance(statement, Access) and statement.first_check is not None:
        return len(statement.inside_axes) < len(statement.indices)
    return isinstance(statement, Require)


def is_cheap(body: list[Statement]) -> bool:
    """Whether the statements have no side effect, and cost less than a branch around them."""
    cost = 0
    for statement in body:
        if not isinstance(statement, Let) or statement.is_math_call:
            return False
        match statement.op, statement.operands:
            case ops.FLOOR_DIVIDE | ops.REMAINDER, (_, Const(int(n))) if n > 0 and not n & n - 1:
                cost += 1
            case ops.FLOOR_DIVIDE | ops.REMAINDER | ops.FMOD, _:
                # An integer division expands to about this many operations.
                cost += 16
            case _:
                cost += 1
    return cost <= 24
