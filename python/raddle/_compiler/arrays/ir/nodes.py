"""The nodes of the array IR.

A program describes the work of one group. A node is a value with a dtype and a shape, in which each
length is a Python int or an int64 scalar node. No node changes another: a store into an array gives
a new array. Only checks and writes of results have effects.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, TypeAlias

from raddle._compiler.ir import Check, DType, Op, Position

# The message of a check that fails only if another thread writes an argument.
ARGUMENT_CHANGED = "an argument changed during the call"


@dataclass(eq=False, repr=False)
class Node:
    dtype: DType
    shape: Shape
    inputs: tuple[Node, ...] = ()
    position: Position | None = field(default=None, kw_only=True)
    # The region that defines the node. Constants and arguments belong to none.
    region: Region | None = field(default=None, kw_only=True)
    # If it is set, every element is known to lie in `range(bound)`, and needs no check as an index.
    bound: Dim | None = field(default=None, kw_only=True)

    # Whether the node must run even if nothing uses its value.
    has_effect: ClassVar[bool] = False

    @property
    def operands(self) -> Iterator[Node]:
        """Every node that this one reads, including its lengths, but not those its regions read."""
        yield from self.inputs
        yield from variable_lengths(self.shape)

    @property
    def regions(self) -> tuple[Region, ...]:
        return ()

    def replace_operands(self, new: Callable[[Node], Node]) -> None:
        self.inputs = tuple(map(new, self.inputs))
        self.shape = replaced_shape(self.shape, new)
        if isinstance(self.bound, Node):
            self.bound = new(self.bound)


Dim: TypeAlias = int | Node
Shape: TypeAlias = tuple[Dim, ...]


def variable_lengths(shape: Shape) -> list[Node]:
    return [length for length in shape if isinstance(length, Node)]


def replaced_shape(shape: Shape, new: Callable[[Node], Node]) -> Shape:
    return tuple(new(length) if isinstance(length, Node) else length for length in shape)


def fixed_size(shape: Shape) -> int:
    """The product of the lengths that are known at compile time."""
    return math.prod(length for length in shape if isinstance(length, int))


@dataclass(eq=False, repr=False)
class Region:
    """Nodes in the order of the source, and the values that they hand to the enclosing node."""

    parent: Region | None = None
    nodes: list[Node] = field(default_factory=list)
    results: list[Node] = field(default_factory=list)

    def can_see(self, node: Node) -> bool:
        return node.region is None or self.is_within(node.region)

    def is_within(self, other: Region) -> bool:
        return self is other or (self.parent is not None and self.parent.is_within(other))


@dataclass(eq=False, repr=False)
class Constant(Node):
    value: int | float = 0


@dataclass(eq=False, repr=False)
class Number(Node):
    """A scalar that is the same for all groups: a number argument, or the length of an argument."""

    # The position of the scalar in the launch's list of numbers.
    slot: int = 0


@dataclass(eq=False, repr=False)
class Parameter(Node):
    """A whole array that the launch passes: an argument, its offsets, or a result."""

    name: str = ""
    # The position of the array's address in the launch's numbers. Its shape and strides follow.
    slot: int = 0
    is_contiguous: bool = True


@dataclass(eq=False, repr=False)
class GroupIndex(Node):
    """The number of the group that is running."""


@dataclass(eq=False, repr=False)
class Undefined(Node):
    """What a region gives for a variable that nothing reads after that region has run."""


@dataclass(eq=False, repr=False)
class Iota(Node):
    """The vector ``0, 1, 2, ...``."""


@dataclass(eq=False, repr=False)
class Map(Node):
    """Applies an elementwise operation. Each input is a scalar or has the shape of the result."""

    op: Op = field(kw_only=True)


@dataclass(eq=False, repr=False)
class Choose(Node):
    """The second input if the first, a scalar, is true, and otherwise the third.

    Unlike a ``select``, it reads only the array that it chooses. The other may be a view whose
    coordinates are out of bounds, so such a view must never be stored.
    """


class Coordinate(NamedTuple):
    """Gives, for each position ``p`` of a domain, ``offset + dot(steps, p) + indices[p]``."""

    offset: Node
    steps: tuple[int, ...]
    indices: Node | None = None

    def replaced(self, new: Callable[[Node], Node]) -> Coordinate:
        return Coordinate(new(self.offset), self.steps, self.indices and new(self.indices))


@dataclass(eq=False, repr=False)
class Addressed(Node):
    """A node that selects elements of its first input, by a coordinate for each axis of that input.

    The coordinates are always in bounds.
    """

    coordinates: tuple[Coordinate, ...] = ()

    @property
    def operands(self) -> Iterator[Node]:
        yield from super().operands
        for offset, _, indices in self.coordinates:
            yield offset
            if indices:
                yield indices

    def replace_operands(self, new: Callable[[Node], Node]) -> None:
        super().replace_operands(new)
        self.coordinates = tuple(coordinate.replaced(new) for coordinate in self.coordinates)

    @property
    def is_gather(self) -> bool:
        return any(coordinate.indices for coordinate in self.coordinates)


@dataclass(eq=False, repr=False)
class Index(Addressed):
    """Any slice, transpose, broadcast or gather. The domain of the coordinates is the shape."""


@dataclass(eq=False, repr=False)
class Update(Addressed):
    """The first input, with the elements of the second stored at the coordinates, in C order."""

    # If it is set, each element is combined with the one that it would replace.
    combine: Op | None = None


@dataclass(eq=False, repr=False)
class Write(Addressed):
    """Stores the second input into the first, which is a result of the launch."""

    # If it is set, each element is combined with the one that it would replace.
    combine: Op | None = None
    has_effect = True


@dataclass(eq=False, repr=False)
class Concatenate(Node):
    axis: int = 0


@dataclass(eq=False, repr=False)
class Reduce(Node):
    """Folds the axes, in any order that depends only on the program and the group's lengths."""

    # None stands for `argmin` of integers along one axis, which finds the first minimum.
    op: Op | None = None
    axes: tuple[int, ...] = ()


@dataclass(eq=False, repr=False)
class Scan(Node):
    """The running fold along an axis, from first to last."""

    op: Op = field(kw_only=True)
    axis: int = 0


@dataclass(eq=False, repr=False)
class ArgSort(Node):
    """The stable order of uint64 keys along the last axis.

    The inputs are the keys, then the start and the end of the part of the order that is defined.
    """


@dataclass(eq=False, repr=False)
class Filter(Node):
    """The positions of the true elements of a vector. Its length is their count."""


@dataclass(eq=False, repr=False)
class Search(Node):
    """For each element of the second input, how many of the first, a sorted vector, precede it."""

    counts_equal: bool = False


@dataclass(eq=False, repr=False)
class CheckIndex(Node):
    """The first input as int64 from 0, or a failure if it is no index for the second, a length."""

    check: Check = field(kw_only=True)
    has_effect = True


@dataclass(eq=False, repr=False)
class Require(Node):
    """Fails unless the first input is true. The error message shows any other inputs."""

    check: Check = field(kw_only=True)
    has_effect = True


@dataclass(eq=False, repr=False)
class Result(Node):
    """One value that an ``If`` or a ``Loop`` gives."""

    owner: If | Loop = field(kw_only=True)


@dataclass(eq=False, repr=False)
class Carried(Node):
    """A loop's counter, or a value at the start of an iteration."""

    owner: Loop = field(kw_only=True)


@dataclass(eq=False, repr=False)
class If(Node):
    """Runs one of two regions. ``outputs[n]`` is result ``n`` of the region that ran."""

    then: Region = field(kw_only=True)
    otherwise: Region = field(kw_only=True)
    outputs: list[Result] = field(default_factory=list)

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.then, self.otherwise


@dataclass(eq=False, repr=False)
class Loop(Node):
    """Repeats a region. The inputs are the most iterations, then the first carried values.

    The region's first result says whether to go on, and its others are the next carried values.
    ``outputs`` are the carried values after the last iteration.
    """

    body: Region = field(kw_only=True)
    counter: Carried = field(init=False)
    carried: list[Carried] = field(default_factory=list)
    outputs: list[Result] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.counter = Carried(DType.INT64, (), owner=self, region=self.body)

    @property
    def regions(self) -> tuple[Region, ...]:
        return (self.body,)


class Chunks(NamedTuple):
    # The number of the chunk that is running.
    current: GroupIndex
    # The most groups in one chunk, and the number in all chunks.
    size: Node
    group_count: Node


class LengthLimit(NamedTuple):
    """Makes a launch skip its long groups, which other programs then run in pieces."""

    # The length of a group, which `offsets` gives.
    length: Node
    offsets: Parameter
    # A group runs only if its length is at most this.
    longest: Number
    # The value of `longest` in every launch whose results are used.
    usual: int


@dataclass(eq=False)
class Program:
    name: str
    body: Region = field(default_factory=Region)
    group: Node = field(default_factory=lambda: GroupIndex(DType.INT64, ()))
    parameters: list[Parameter] = field(default_factory=list)
    # The length of the launch's list of numbers, whose first item is the launch's count.
    slot_count: int = 1
    # If it is set, the launch counts chunks of groups, and one thread runs each chunk. Its groups
    # are consecutive on the CPU. On a GPU they are dealt out in turn, so neighbours run together.
    chunks: Chunks | None = None
    limit: LengthLimit | None = None
    # Whether a launch on a GPU may give the order in which the groups run.
    takes_order: bool = False
    # The checks that cannot fail in the launches of this form of the program.
    proved: frozenset[Node] = frozenset()


def walk(region: Region) -> Iterator[Node]:
    """Yields every node at any depth, in order. An ``If`` or ``Loop`` precedes its contents."""
    for node in region.nodes:
        yield node
        for inner in node.regions:
            yield from walk(inner)


def identity(op: Op, dtype: DType) -> int | float:
    """The value that a fold by ``op`` starts from."""
    least, greatest = (-math.inf, math.inf) if dtype.is_float else dtype.bounds
    all_bits = -1 if dtype.is_signed else greatest
    starts = {"multiply": 1, "minimum": greatest, "maximum": least, "bitwise_and": all_bits}
    return starts.get(op.name, 0)
