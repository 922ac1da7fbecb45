"""The values that a traced function computes with, and the state of the trace.

A value is a ``Tensor``, a container of values, or any Python object that is known at compile time.
"""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import ml_dtypes
import numpy as np

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim, Node, Region, Shape
from raddle._compiler.ir import DType
from raddle._compiler.ir.dtypes import BY_NAME
from raddle._compiler.reading.captures import CaptureRecorder
from raddle._compiler.reading.errors import LoweringError

# The most items that are unpacked, or that a comprehension or a loop is unrolled for.
MAX_UNROLLED = 256


class SpecializeError(Exception):
    """The trace must start again, with the numbers in these slots as constants."""

    def __init__(self, slots: set[int]) -> None:
        self.slots = slots


class PathError(Exception):
    """Python would raise ``error`` here. In a branch or loop, that becomes a run-time check."""

    def __init__(self, error: type[Exception], message: str) -> None:
        self.error, self.message = error, message


class Opaque:
    """The base of the front end's own values, which may hold nodes but cannot be merged."""


@dataclass(eq=False)
class Unusable(Opaque):
    """Stands for a value that the compiler could not keep. Reading it is an error."""

    reason: str


@dataclass(eq=False)
class Storage:
    """The elements that an array and its views share."""

    # The elements before any store. `Trace.stores` has the later versions.
    initial: Node
    region: Region
    # If the function may not write to the array, the noun that the error message calls it.
    read_only: str | None = None
    # Storages that are this one on some paths only. A store into one makes the others unusable.
    aliases: set[Storage] = field(default_factory=set)
    # Whether NumPy's array would certainly be C-contiguous, so that reshaping it gives a view.
    is_c_order: bool = False

    def may_be(self, other: Storage) -> None:
        self.aliases.add(other)
        other.aliases.add(self)
        self.read_only = self.read_only or other.read_only


@dataclass(eq=False)
class Trace:
    graph: Graph
    captures: CaptureRecorder
    # Makes a tensor of an array that the function reads from outside its arguments.
    capture_array: Callable[[Any], Any]
    is_differentiated: bool = False
    # What an error message calls the function.
    subject: str = "a per_segment function"
    # The current elements of each storage that has been written, or why they are unusable.
    stores: dict[Storage, Node | Unusable] = field(default_factory=dict)
    # Maps the slot of each scalar of the launch to the argument whose value or length it holds.
    slot_owners: dict[int, int] = field(default_factory=dict)
    # For the scalars that have served as a length: the region in which they cannot be negative.
    lengths: dict[Node, Region] = field(default_factory=dict)
    call_stack: list[Any] = field(default_factory=list)

    current: ClassVar[contextvars.ContextVar[Trace]] = contextvars.ContextVar("trace")


def trace() -> Trace:
    return Trace.current.get()


def graph() -> Graph:
    return Trace.current.get().graph


def held_as(dtype: DType) -> DType:
    """The dtype of a tensor's node. A 16-bit float is held as a float32 with the same value."""
    return DType.FLOAT32 if dtype.is_half else dtype


def to_numpy(dtype: DType) -> np.dtype[Any]:
    result: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16 if dtype is DType.BFLOAT16 else dtype.value)
    return result


def to_dtype(given: Any) -> DType:
    name = np.dtype(given).name
    if name not in BY_NAME:
        raise LoweringError(f"the arrays of {trace().subject} hold real numbers, not {name}")
    return BY_NAME[name]


class Tensor:
    """An array or a number whose elements are known only at run time.

    ``library/operators.py`` adds Python's operators to this class.
    """

    __array_ufunc__ = None

    def __init__(self, node: Node, dtype: DType | None = None, is_weak: bool = False) -> None:
        self.dtype = dtype or node.dtype
        # Whether this is a Python number, which takes the dtype of the array that it meets.
        self.is_weak = is_weak
        # For a total that starts from `0`: whether it is still that Python int, with nothing added.
        # Dividing it by a count of 0 then raises, as it does in Python.
        self.is_still_int: Node | None = None
        self.storage = Storage(node, graph().region)
        self.shape: Shape = node.shape
        # For a view, the coordinates in the storage of each element.
        self.coordinates: Sequence[Coordinate] | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def contents(self) -> Node:
        """The current elements of the whole storage."""
        stored = trace().stores.get(self.storage)
        if isinstance(stored, Unusable):
            raise LoweringError(stored.reason)
        return self.storage.initial if stored is None else stored

    @property
    def node(self) -> Node:
        if self.coordinates is None:
            return self.contents
        return graph().index(self.contents, self.shape, self.coordinates)

    def in_storage(self, shape: Shape, coordinates: Sequence[Coordinate]) -> Sequence[Coordinate]:
        """Converts coordinates of this tensor, over the domain ``shape``, to its storage's."""
        if self.coordinates is None:
            return coordinates
        return [graph().compose(own, shape, coordinates) for own in self.coordinates]

    def view(self, shape: Shape, coordinates: Sequence[Coordinate]) -> Tensor:
        if not shape:
            return self.like(graph().index(self.node, shape, coordinates))
        view = Tensor(self.storage.initial, self.dtype)
        view.storage, view.shape = self.storage, shape
        view.coordinates = self.in_storage(shape, coordinates)
        return view

    def like(self, node: Node) -> Tensor:
        """A new array of this dtype."""
        return Tensor(node, self.dtype)

    def possible_view(self, node: Node, read_only: str | None = None) -> Tensor:
        """A new array, where NumPy may give a view. A store into one makes the other unusable."""
        result = self.like(node)
        for storage in [self.storage, *self.storage.aliases]:
            result.storage.may_be(storage)
        result.storage.read_only = read_only or self.storage.read_only
        return result

    def replace_contents(self, node: Node) -> None:
        if self.storage.read_only:
            raise LoweringError(
                f"{trace().subject} may not write to {self.storage.read_only};"
                " write to a copy, made with .copy()"
            )
        trace().stores[self.storage] = node
        for alias in self.storage.aliases:
            trace().stores[alias] = Unusable(
                "this array may share its elements with another that has been written since;"
                " assign one of them with .copy()"
            )

    def __bool__(self) -> bool:
        if isinstance(node := self.node, nodes.Constant):
            return bool(node.value)
        if slots := launch_slots(node):
            raise SpecializeError(slots)
        raise LoweringError("this argument must be known at compile time; write it as a literal")

    def __index__(self) -> int:
        return fixed(self)

    def __repr__(self) -> str:
        if not self.shape:
            return f"a {self.dtype}"
        return f"a {self.dtype} array of shape {describe_shape(self.shape)}"

    if TYPE_CHECKING:
        # These declarations stand for the operators that `library/operators.py` adds.
        def __getitem__(self, key: Any) -> Tensor: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...
        def __iter__(self) -> Iterator[Tensor]: ...
        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...
        def __hash__(self) -> int: ...
        def __add__(self, other: Any) -> Tensor: ...
        def __radd__(self, other: Any) -> Tensor: ...
        def __sub__(self, other: Any) -> Tensor: ...
        def __rsub__(self, other: Any) -> Tensor: ...
        def __mul__(self, other: Any) -> Tensor: ...
        def __rmul__(self, other: Any) -> Tensor: ...
        def __truediv__(self, other: Any) -> Tensor: ...
        def __rtruediv__(self, other: Any) -> Tensor: ...
        def __floordiv__(self, other: Any) -> Tensor: ...
        def __pow__(self, other: Any) -> Tensor: ...
        def __and__(self, other: Any) -> Tensor: ...
        def __or__(self, other: Any) -> Tensor: ...
        def __rshift__(self, other: Any) -> Tensor: ...
        def __lt__(self, other: Any) -> Tensor: ...
        def __le__(self, other: Any) -> Tensor: ...
        def __gt__(self, other: Any) -> Tensor: ...
        def __ge__(self, other: Any) -> Tensor: ...
        def __invert__(self) -> Tensor: ...
        def __abs__(self) -> Tensor: ...


@dataclass(eq=False, repr=False)
class Counted(Opaque):
    """Something to iterate over, such as a range, whose length may be known only at run time."""

    length: Dim
    item: Callable[[Any], Any]
    # For a list or a range: its items as the rows of an array, and whether they are Python numbers.
    elements: Tensor | None = None
    is_weak: bool = False

    def __repr__(self) -> str:
        return "a range, an iterator or a list of varying length"


@dataclass(eq=False, repr=False)
class Column:
    """All the rows of a ``Ragged`` or a ``Records``."""

    length: Dim
    # The region in which the function made the column. It cannot be read outside that region.
    region: Region

    def __repr__(self) -> str:
        return "rows of one column"


@dataclass(eq=False, repr=False)
class ListColumn(Column):
    offsets: Tensor
    # A tensor or a `Nested`.
    values: Any


@dataclass(eq=False, repr=False)
class RecordColumn(Column):
    fields: tuple[str, ...]
    # Gives all the rows of a field, as a tensor or a `Nested`.
    read: Callable[[str], Any]


@dataclass(eq=False, repr=False)
class Nested(Opaque):
    """A ``Ragged``, a ``Records`` or a ``Record``, as the positions of some rows of a column."""

    column: ListColumn | RecordColumn
    positions: Tensor

    def __repr__(self) -> str:
        if isinstance(self.column, ListColumn):
            return "a Ragged"
        return "a Records" if self.positions.ndim else "a Record"


class LocalList(list[Any]):
    """A list. It can change only in the region that made it, and never if ``region`` is None."""

    def __init__(self, items: Sequence[Any] = ()) -> None:
        super().__init__(items)
        self.region: Region | None = graph().region


class LocalDict(dict[Any, Any]):
    """A dict. It can change only in the region that made it, and never if ``region`` is None."""

    def __init__(self, *items: Any, **named: Any) -> None:
        super().__init__(*items, **named)
        self.region: Region | None = graph().region


def describe_shape(shape: Shape) -> str:
    lengths = [str(length) if isinstance(length, int) else "n" for length in shape]
    return f"({', '.join(lengths)}{',' * (len(lengths) == 1)})"


def number(x: Dim) -> Any:
    """The Python int that a length is."""
    if isinstance(x, nodes.Constant):
        return int(x.value)
    return x if isinstance(x, int) else Tensor(x, is_weak=True)


def as_length(x: Dim) -> Any:
    """Like ``number``, for a scalar that cannot be negative from here on."""
    if isinstance(x, Node) and not is_natural(x):
        trace().lengths[x] = graph().region
    return number(x)


def is_natural(x: Dim) -> bool:
    """Whether a scalar is known not to be negative."""
    if isinstance(x, int):
        return x >= 0
    return x in trace().lengths and graph().region.is_within(trace().lengths[x])


def launch_slots(x: Node) -> set[int] | None:
    """The slots of the numbers that alone decide a scalar, or None if it also depends on data."""
    slots, seen, pending = set(), set(), [x]
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, nodes.Number) and node.slot in trace().slot_owners:
            slots.add(node.slot)
        elif not isinstance(node, nodes.Map | nodes.Constant):
            return None
        pending += node.inputs
    return slots


def fixed(x: Any, what: str = "this number") -> int:
    """Returns an integer at compile time. A number argument is compiled in, if it is needed."""
    node = x.node if isinstance(x, Tensor) else x
    if isinstance(node, nodes.Constant) and not node.dtype.is_float:
        return int(node.value)
    if not isinstance(node, Node):
        return range(node).stop
    if slots := launch_slots(node):
        raise SpecializeError(slots)
    raise LoweringError(f"{what} must be known at compile time, but depends on the data")
