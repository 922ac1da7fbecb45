"""The statements that make the kernel IR a *loop IR*, in which vectors and memory are explicit.

A variable may be a vector, and a scalar operand of a vector operation is repeated in every lane.
Branches and loops have scalar conditions. Nothing is checked implicitly, and offsets are in bytes.
On a GPU, each lane is one work-item of a *team*, and private memory belongs to the whole team.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from raddle._compiler.ir.dtypes import DType
from raddle._compiler.ir.nodes import Block, Kernel, Operand, Statement, Var


class MemoryKind(Enum):
    # An array of the launch. `Memory.number` is the slot of its address.
    ARGUMENT = "argument"
    # Private memory with a fixed size, which `Memory.number` gives in bytes.
    STACK = "stack"
    # Private memory that `Reserve` grows. `Memory.number` counts these from 0.
    SCRATCH = "scratch"


class Memory(NamedTuple):
    name: str
    kind: MemoryKind
    number: int


class Slab(NamedTuple):
    """On a GPU, the place of scratch memory whose size has a bound that the host knows."""

    # The bytes for each row that the offsets cover, or for each team if there are no offsets.
    size: int
    offsets: Memory | None = None


class Address(NamedTuple):
    """The elements of one access: consecutive from ``offset``, unless there are ``indices``."""

    memory: Memory
    offset: Operand
    # A vector of int64. Lane `n` is at `offset + scale * indices[n]`.
    indices: Operand | None = None
    scale: int = 1
    # If it is set, only this many of the first lanes access memory. It may be 0 or less.
    active: Operand | None = None
    # If it is set, the indices lie in `range(extent)`, and all of that range may be read.
    extent: Operand | None = None

    @property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(x for x in (self.offset, self.indices, self.active, self.extent) if x)


@dataclass(eq=False, slots=True)
class Load(Statement):
    """Inactive lanes get 0."""

    target: Var
    address: Address
    # On a GPU, a load may run ahead of its iteration. This bool says whether that iteration exists.
    is_wanted: Operand | None = None

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.address.operands + ((self.is_wanted,) if self.is_wanted else ())


@dataclass(eq=False, slots=True)
class Store(Statement):
    address: Address
    value: Operand
    lanes: int

    @property
    def reads(self) -> tuple[Operand, ...]:
        return *self.address.operands, self.value


@dataclass(eq=False, slots=True)
class Compress(Statement):
    """Stores the selected int64 lanes one after another. It may overwrite a whole vector."""

    address: Address
    value: Operand
    mask: Operand

    @property
    def reads(self) -> tuple[Operand, ...]:
        return *self.address.operands, self.value, self.mask


@dataclass(eq=False, slots=True)
class Prefetch(Statement):
    """A hint, for which no address is invalid."""

    address: Address

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.address.operands


class LaneOp(Enum):
    # The integers 0, 1, 2, ..., from no operand.
    RAMP = "ramp"
    # A mask of as many of the first lanes as the operand says.
    FIRST = "first"
    # The number of true lanes in a mask, as an int64.
    COUNT = "count"
    # The lanes `picks` of the two operands, joined. A scalar target has one pick.
    SHUFFLE = "shuffle"
    # A GPU has the following instead of SHUFFLE. Lane `n` gets lane `n ^ picks[0]`.
    SWAP = "swap"
    # Lane `n` gets lane `n - picks[0]`, if there is one.
    SHIFT = "shift"
    # Every lane, or a scalar target, gets lane `picks[0]`.
    PICK = "pick"
    # The scalar that every lane holds.
    SAME = "same"


@dataclass(eq=False, slots=True)
class AcrossLanes(Statement):
    """An operation that treats the lanes differently, or that combines them."""

    target: Var
    op: LaneOp
    operands: tuple[Operand, ...]
    picks: tuple[int, ...] = ()

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.operands


@dataclass(eq=False, slots=True)
class Reserve(Statement):
    """Gives scratch memory at least this many bytes. If it has to grow, it loses its contents."""

    memory: Memory
    size: Operand
    # The group's first row, if the memory has a slab with offsets.
    first_row: Operand | None = None

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.size, self.first_row) if self.first_row else (self.size,)


@dataclass(eq=False, slots=True)
class Synchronize(Statement):
    """Makes the loads and stores of a team's lanes finish before those that follow."""


@dataclass(eq=False, slots=True)
class Sort(Statement):
    """Writes items ``first`` to ``end`` of the stable order of uint64 keys, in scratch memory."""

    keys: Address
    order: Address
    length: Operand
    first: Operand
    end: Operand

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.keys.offset, self.order.offset, self.length, self.first, self.end


@dataclass(eq=False, slots=True)
class Fail(Statement):
    """Stops this group and those after it, with ``Kernel.checks[check]`` and two int64 to show."""

    check: int
    group: Operand
    shown: tuple[Operand, Operand]

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.group, *self.shown


@dataclass(eq=False, slots=True)
class Poll(Statement):
    """Lets Ctrl-C stop the code. About ``weight`` iterations have run since the last ``Poll``."""

    weight: int


@dataclass
class Loops:
    """A program in the loop IR."""

    # Holds the checks, the statements that run once for all groups, and lastly `body`.
    kernel: Kernel
    # What runs for each group.
    body: Block
    group: Var = field(default_factory=lambda: Var("group", DType.INT64))
    memories: list[Memory] = field(default_factory=list)
    # The work-items that run one group on a GPU. It is 0 on the CPU.
    team: int = 0
    slabs: dict[Memory, Slab] = field(default_factory=dict)
    # The variables that hold the number of a group's rows.
    group_lengths: set[Operand] = field(default_factory=set)
