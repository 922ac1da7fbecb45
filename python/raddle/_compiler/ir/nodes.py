"""The typed IR: operations on named values, under structured control flow.

``break``, ``continue`` and ``return`` are all an ``Exit`` from some ``Block``. The dtypes are bool,
the integers, float32 and float64. Axis 0 of a launch is the one that varies fastest.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from raddle._compiler.frontend.source import Site

SIZES = {"bool": 1, "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
SIZES |= {f"{sign}int{8 * size}": size for sign in ("", "u") for size in (1, 2, 4, 8)}
# The operations that are calls of raddle's math functions on the CPU, with their operand counts.
_UNARY = "exp exp2 expm1 log log2 log10 log1p cbrt erf erfc tgamma lgamma"
_UNARY += " sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
MATH = dict.fromkeys(_UNARY.split(), 1)
MATH |= dict.fromkeys(["pow", "hypot", "atan2", "fmod", "floor_divide", "remainder"], 2)
COMPARISONS = ("less", "less_equal", "equal", "not_equal")


@dataclass(eq=False, slots=True)
class Var:
    name: str
    dtype: str


# Not tuples, since a constant must never equal the argument of that number.
@dataclass(frozen=True, slots=True)
class Const:
    value: int | float
    dtype: str


@dataclass(frozen=True, slots=True)
class Argument:
    """One of the launch's numbers. The first six are the groups and the group size."""

    slot: int
    dtype: str = "int64"


@dataclass(frozen=True, slots=True)
class Id:
    """``kind`` is ``global``, ``local`` or ``group``."""

    kind: str
    axis: int
    dtype: str = "int64"


Operand: TypeAlias = Var | Const | Argument | Id


class Array(NamedTuple):
    name: str
    dtype: str
    # "global", "shared" or "local".
    space: str
    shape: tuple[Operand, ...]
    # In bytes.
    strides: tuple[Operand, ...]
    # The slot of an argument's start, or else the bytes before it in its space.
    start: int


@dataclass(eq=False, slots=True)
class Let:
    """An operation that cannot fail."""

    target: Var
    op: str
    operands: tuple[Operand, ...]


@dataclass(eq=False, slots=True)
class Access:
    """A ``load``, a ``store``, or an atomic operation. Negative indices count from the end."""

    op: str
    array: Array
    indices: tuple[Operand, ...]
    values: tuple[Operand, ...]
    target: Var | None
    # The number of its first axis's check, unless it is unchecked.
    check: int | None


@dataclass(eq=False, slots=True)
class Require:
    """Stops the launch, with the error of a check, unless the condition holds."""

    condition: Operand
    check: int
    # The number that the error's message shows.
    shown: Operand


@dataclass(eq=False, slots=True)
class If:
    condition: Operand
    then: list[Statement]
    otherwise: list[Statement]


@dataclass(eq=False, slots=True)
class Block:
    body: list[Statement] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Loop:
    """Repeats until something exits."""

    body: list[Statement]
    # The most turns that it can take, if that is known.
    turns: int | None = None


@dataclass(eq=False, slots=True)
class Exit:
    block: Block


@dataclass(eq=False, slots=True)
class Barrier:
    site: Site


@dataclass(eq=False, slots=True)
class Fence:
    pass


Statement: TypeAlias = Let | Access | Require | If | Block | Loop | Exit | Barrier | Fence


class Check(NamedTuple):
    site: Site
    error: type[Exception]
    # A template for the number that failed, which has `dtype`, and for an index its axis's length.
    message: str
    dtype: str = "int64"


class Range(NamedTuple):
    start: Operand
    stop: Operand
    step: Operand


class Update(NamedTuple):
    """An atomic operation, or a statement such as ``a[j] += v``."""

    array: Array
    argument: int | None
    indices: tuple[Operand, ...]
    # For such a statement: a branch on a constant, to the plain form or else the atomic one.
    branch: If | None


@dataclass
class Kernel:
    top: Block = field(default_factory=Block)
    arrays: list[Array] = field(default_factory=list)
    slots: int = 6
    checks: list[Check] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)
    # What the statements no longer show: the variables of `for` loops, and the results of integer
    # `//` and `%`, each with its operation and operands.
    ranges: dict[Operand, Range] = field(default_factory=dict)
    divisions: dict[Operand, tuple[str, Operand, Operand]] = field(default_factory=dict)
    # Where each argument is first written, and where a group feature is first used.
    writes: dict[int, Site] = field(default_factory=dict)
    group_site: Site | None = None
    space_bytes: dict[str, int] = field(default_factory=lambda: {"shared": 0, "local": 0})


def walk(body: list[Statement]) -> Iterator[Statement]:
    """Every statement, at any depth."""
    for statement in body:
        yield statement
        if isinstance(statement, If):
            yield from walk(statement.then + statement.otherwise)
        elif isinstance(statement, Block | Loop):
            yield from walk(statement.body)


def reads_of(statement: Statement) -> tuple[Operand, ...]:
    """What it reads itself, without the statements inside it."""
    if isinstance(statement, Let):
        return statement.operands
    if isinstance(statement, Access):
        return statement.indices + statement.values
    if isinstance(statement, Require):
        return statement.condition, statement.shown
    return (statement.condition,) if isinstance(statement, If) else ()


def operands_of(body: list[Statement]) -> Iterator[Operand]:
    """All that its statements read."""
    return (x for statement in walk(body) for x in reads_of(statement))


def is_cheap(body: list[Statement]) -> bool:
    """Whether it is harmless to run, and quicker than asking whether to."""
    return len(body) <= 24 and all(isinstance(s, Let) and s.op not in MATH for s in body)


def is_float(dtype: str) -> bool:
    return "float" in dtype


def is_signed(dtype: str) -> bool:
    return dtype.startswith("int")


def integer_range(dtype: str) -> tuple[int, int]:
    bits = 8 * SIZES[dtype]
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if is_signed(dtype) else (0, (1 << bits) - 1)
