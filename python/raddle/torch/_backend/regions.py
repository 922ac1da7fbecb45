"""Finds the edge work that ends in one scatter, as a formula for one group."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

import torch
from torch import fx

from raddle._compiler.arrays.frontend.library import shapes
from raddle._compiler.arrays.frontend.library.conversions import converted
from raddle._compiler.arrays.frontend.library.indexing import known_rows
from raddle._compiler.arrays.frontend.values import Tensor as Symbolic
from raddle._compiler.arrays.frontend.values import held_as, to_dtype
from raddle._compiler.ir import DType
from raddle.torch._backend import formulas
from raddle.torch._backend.graphs import Effects, are_equal, example, is_tensor, name_of
from raddle.torch._backend.indexing import (
    SCATTERS,
    Gather,
    Scatter,
    UnfusableError,
    as_gather,
    as_scatter,
)
from raddle.torch._backend.products import linear_operands
from raddle.torch._memory import dtype_name

# A larger matrix does not stay in the first cache, and PyTorch's own product is then faster.
_MAX_MATRIX = 64 * 64
# A longer chain of operations is cut, which bounds the recursion.
_MAX_DEPTH = 60
_WHERE_METHOD = "input", "condition", "other"


class Role(Enum):
    """How a fused function receives a value that is computed outside it."""

    # Rows that belong to the structure, or indices, sorted by group.
    SORTED = "sorted"
    # Other edge values, which the function reads through the plan's order.
    EDGES = "edges"
    # One row for each group.
    GROUPS = "groups"
    # A tensor that is gathered from.
    TABLE = "table"
    # A tensor that is broadcast, or the transpose of one.
    WHOLE = "whole"
    TRANSPOSED = "transposed"
    NUMBER = "number"


class Leaf(NamedTuple):
    role: Role
    node: fx.Node
    # For sorted indices, their gather.
    gather: Gather | None = None


class Term(NamedTuple):
    """One step of a formula. Its operands may nest terms and leaves in lists and tuples."""

    compute: Callable[..., Any]
    operands: tuple[Any, ...]


class Reference(NamedTuple):
    """The position of a term, or else of a leaf."""

    nth: int
    is_leaf: bool = False


# Stands for the array of one group's edge numbers.
EDGE_NUMBERS = Reference(-1, is_leaf=True)


def _row_shape(node: fx.Node, skipped: int = 1) -> tuple[int, ...]:
    """The lengths after the first, which the compiled graph may then assume."""
    lengths = example(node).shape[skipped:]
    if any(isinstance(n, torch.SymInt) and n.node.hint is None for n in lengths):
        raise UnfusableError(f"the rows of {node.name} have a length that depends on the data")
    return tuple(map(int, lengths))


def held_dtype(dtype: torch.dtype) -> DType:
    return held_as(to_dtype(dtype_name(dtype)))


def _is_real(x: fx.Node) -> bool:
    value = example(x)
    if isinstance(value, torch.SymInt | torch.SymFloat):
        return True
    is_narrow_float = is_tensor(x) and value.is_floating_point() and value.element_size() == 1
    return is_tensor(x) and not value.is_complex() and not is_narrow_float


class Region:
    def __init__(
        self,
        sink: fx.Node,
        effects: Effects,
        equal: Mapping[fx.Node, fx.Node],
        structure: set[fx.Node],
    ) -> None:
        """``equal`` maps each node to the first with its value."""
        self.sink, self.scatter = sink, as_scatter(sink, effects)
        self._effects, self._equal, self._structure = effects, equal, structure
        self._count, self._device = example(sink).shape[0], example(sink).device
        if self._device.type not in ("cpu", "cuda"):
            raise UnfusableError(f"it is on {self._device}")
        if not effects.has_stable_operands(sink):
            raise UnfusableError("the graph later changes one of its operands in place")
        if not _is_real(sink):
            raise UnfusableError(f"it is {example(sink).dtype}")
        if not example(sink).is_contiguous():
            raise UnfusableError("its result is not contiguous")
        self.leaves: list[Leaf] = []
        self.terms: list[Term] = []
        # The nodes that the formula replaces, and those where it stops, with the reason.
        self.absorbed: dict[fx.Node, None] = {}
        self.boundary: dict[fx.Node, str] = {}
        self._references: dict[tuple[fx.Node, bool], Reference] = {}
        self._depth = 0
        self._has_scatter = functools.cache(self._find_scatter)
        self._scattered(sink, self.scatter)
        self.absorbed[sink] = None

    def _leaf(self, role: Role, node: fx.Node, gather: Gather | None = None) -> Reference:
        if is_tensor(node):
            _row_shape(node, skipped=role not in (Role.WHOLE, Role.TRANSPOSED))
        leaf = Leaf(role, node, gather)
        keys = [self._key(own) for own in self.leaves]
        if self._key(leaf) not in keys:
            self.leaves.append(leaf)
            keys.append(self._key(leaf))
        return Reference(keys.index(self._key(leaf)), is_leaf=True)

    def _key(self, leaf: Leaf) -> Any:
        if leaf.gather is None:
            return leaf
        return self._equal[leaf.node], leaf.gather.wraps, str(example(leaf.gather.table).shape[0])

    def _term(self, compute: Callable[..., Any], *operands: Any) -> Reference:
        self.terms.append(Term(compute, operands))
        return Reference(len(self.terms) - 1)

    def _value(self, node: fx.Node, is_edge: bool) -> Reference:
        """An edge value, or else a value with one row for each group."""
        if (node, is_edge) not in self._references:
            sizes = len(self.leaves), len(self.terms), len(self.absorbed), len(self._references)
            self._depth += 1
            try:
                found = self._absorb(node, is_edge)
                self.absorbed[node] = None
            except UnfusableError as reason:
                self._undo(*sizes)
                is_expected = node in self._structure or node.meta.get("is_dropout_mask")
                if not is_expected and name_of(node) and str(reason):
                    self.boundary[node] = str(reason)
                found = self._outside(node, is_edge)
            finally:
                self._depth -= 1
            self._references[node, is_edge] = found
        return self._references[node, is_edge]

    def _undo(self, leaves: int, terms: int, absorbed: int, references: int) -> None:
        del self.leaves[leaves:], self.terms[terms:]
        self.absorbed = dict([*self.absorbed.items()][:absorbed])
        self._references = dict([*self._references.items()][:references])

    def _outside(self, node: fx.Node, is_edge: bool) -> Reference:
        if not is_edge:
            return self._term(lambda row: shapes.expand_dims(row, 0), self._leaf(Role.GROUPS, node))
        if node in self._structure and example(node).dtype not in (torch.float16, torch.bfloat16):
            return self._leaf(Role.SORTED, node)
        return self._term(known_rows, self._leaf(Role.EDGES, node), EDGE_NUMBERS)

    def _absorb(self, node: fx.Node, is_edge: bool) -> Reference:
        name, effects = name_of(node), self._effects
        if name in ("full", "zeros", "ones") and effects.is_stable(node):
            return self._filled(node, is_edge)
        if node in self._structure or not name or not (is_edge or self._has_scatter(node)):
            raise UnfusableError
        if name in ("batch_norm", "instance_norm"):
            raise UnfusableError("it combines different rows")
        if not effects.is_stable(node):
            raise UnfusableError("the graph changes it or one of its operands in place")
        if effects.modes[node] != effects.modes[self.sink]:
            raise UnfusableError("it runs under another mode of autograd or autocast")
        tensors = [x for x in node.all_input_nodes if is_tensor(x)]
        if not all(_is_real(x) and example(x).device == self._device for x in [node, *tensors]):
            raise UnfusableError("it has an operand of another kind, or on another device")
        if self._depth > _MAX_DEPTH:
            raise UnfusableError("the chain of operations is too long")
        if is_edge and (gather := as_gather(node, effects)):
            return self._gathered(gather)
        if name in SCATTERS and not is_edge:
            return self._scattered(node, as_scatter(node, self._effects))
        if not example(node).is_floating_point() and example(node).dtype != torch.bool:
            raise UnfusableError("it gives integers")
        if name in formulas.ELEMENTWISE:
            return self._elementwise(node, is_edge)
        if name in formulas.ALONG_AXES:
            return self._along_axes(node, is_edge)
        if name in formulas.RESHAPES:
            return self._reshaped(node, is_edge)
        if name == "getitem":
            return self._sliced(node, is_edge)
        if name in ("linear", "matmul") and is_edge:
            return self._product(node)
        raise UnfusableError(f"raddle has no formula for {name}")

    def _filled(self, node: fx.Node, is_edge: bool) -> Reference:
        name, shape, dtype = name_of(node), _row_shape(node), held_dtype(example(node).dtype)
        value = (
            [*node.args[1:], node.kwargs.get("fill_value")][0] if name == "full" else name == "ones"
        )
        if not isinstance(value, int | float) or node.kwargs.get("requires_grad"):
            raise UnfusableError

        def filled(edges: Symbolic) -> Any:
            rows = shapes.shape_of(edges)[0] if is_edge else 1
            return shapes.broadcast_to(converted(value, dtype), (rows, *shape))

        return self._term(filled, EDGE_NUMBERS)

    def _is_own_index(self, index: fx.Node, rows: fx.Node) -> bool:
        """Whether an index is the sink's, into as many rows."""
        is_same = self._equal[index] is self._equal[self.scatter.index]
        return is_same and are_equal(example(rows).shape[0], self._count)

    def _find_scatter(self, node: fx.Node) -> bool:
        """Whether a value with one row for each group should be computed inside the region.

        It must come from a scatter by the sink's index, and be used only by gathers with that
        index. A value with other users is stored anyway, so reading it is cheaper.
        """
        if not name_of(node) or node in self._structure or not self._only_returns_to_edges(node):
            return False
        if name_of(node) not in SCATTERS:
            is_local = name_of(node) in formulas.ELEMENTWISE or name_of(node) in formulas.RESHAPES
            return is_local and any(map(self._has_scatter, filter(is_tensor, node.all_input_nodes)))
        try:
            scatter = as_scatter(node, self._effects)
        except UnfusableError:
            return False
        return self._is_own_index(scatter.index, node) and scatter.wraps >= self.scatter.wraps

    def _only_returns_to_edges(self, node: fx.Node) -> bool:
        pending, seen = [node], {node}
        while pending:
            for user in pending.pop().users:
                if gather := as_gather(user, self._effects):
                    if not self._is_own_index(gather.index, gather.table):
                        return False
                elif name_of(user) not in {*formulas.ELEMENTWISE, *formulas.RESHAPES}:
                    return False
                elif user not in seen:
                    seen.add(user)
                    pending.append(user)
        return True

    def _scattered(self, node: fx.Node, scatter: Scatter) -> Reference:
        _row_shape(node)
        start, rows = self._value(scatter.start, False), self._value(scatter.rows, True)
        reduce = functools.partial(formulas.scattered, scatter.reduction, scatter.includes_start)
        return self._term(reduce, start, rows)

    def _gathered(self, gather: Gather) -> Reference:
        if are_equal(example(gather.index).shape[0], 1):
            raise UnfusableError("it gathers a single row")
        if self._is_own_index(gather.index, gather.table) and gather.wraps >= self.scatter.wraps:

            def repeated(row: Symbolic, edges: Symbolic) -> Any:
                return shapes.broadcast_to(row, (shapes.shape_of(edges)[0], *row.shape[1:]))

            return self._term(repeated, self._value(gather.table, False), EDGE_NUMBERS)
        table = self._leaf(Role.TABLE, gather.table)
        return self._term(known_rows, table, self._leaf(Role.SORTED, gather.index, gather))

    def _operand(self, x: fx.Node, result: fx.Node, is_edge: bool) -> Reference:
        """An operand that is broadcast against the result."""
        if not _is_real(x):
            raise UnfusableError(f"its operand {x.name} is neither a number nor a dense tensor")
        if not is_tensor(x):
            return self._leaf(Role.NUMBER, x)
        shape = example(x).shape
        if len(shape) == example(result).dim() and not are_equal(shape[0], 1):
            return self._value(x, is_edge)
        return self._leaf(Role.WHOLE, x)

    def _elementwise(self, node: fx.Node, is_edge: bool) -> Reference:
        name, row_shape = name_of(node), _row_shape(node)
        formula, args, kwargs = formulas.ELEMENTWISE[name], node.args, node.kwargs
        if name in formulas.CONVERSIONS:
            args, kwargs = args[:1], {}
        elif name == "where" and node.target is not torch.where:
            # `a.where(condition, b)` means `torch.where(condition, a, b)`.
            args, kwargs = (), {**dict(zip(_WHERE_METHOD, args, strict=False)), **kwargs}
        arguments = _bound(formula, args, kwargs)
        dtype = example(node).dtype
        if name in formulas.COMPARISONS:
            dtype = torch.result_type(*map(example, arguments.values()))
        if not (dtype.is_floating_point or name.startswith("bitwise")):
            raise UnfusableError("it computes with integers")
        if is_tensor(arguments.get("min")) or is_tensor(arguments.get("max")):
            raise UnfusableError("its bound is a tensor")
        held = held_dtype(dtype)

        def promoted(key: str, x: Any) -> Any:
            is_mask = key in ("condition", "mask")
            return converted(x, held) if isinstance(x, Symbolic) and not is_mask else x

        def compute(edges: Symbolic, values: Mapping[str, Any]) -> Any:
            result = formula(**{key: promoted(key, x) for key, x in values.items()})
            result = result if name in formulas.COMPARISONS else converted(result, held)
            rows = shapes.shape_of(edges)[0] if is_edge else 1
            return shapes.broadcast_to(result, (rows, *row_shape))

        operands = fx.map_arg(dict(arguments), lambda x: self._operand(x, node, is_edge))
        return self._term(compute, EDGE_NUMBERS, operands)

    def _along_axes(self, node: fx.Node, is_edge: bool) -> Reference:
        formula = formulas.ALONG_AXES[name_of(node)]
        arguments = _bound(formula, node.args, node.kwargs)
        first, *options = arguments.values()
        parts = [*first] if isinstance(first, Sequence) else [first]
        dim, ndim = arguments["dim"], max(example(x).dim() for x in [node, *parts])
        axes = dim if isinstance(dim, Sequence) else [dim]
        if not axes or not all(isinstance(axis, int) and axis % ndim for axis in axes):
            raise UnfusableError("it combines different rows")
        is_plain = arguments.get("p", arguments.get("ord", 2)) in (1, 2, "fro")
        has_one_dtype = all(example(x).dtype == example(node).dtype for x in parts)
        if not (is_plain and has_one_dtype and example(node).is_floating_point()):
            raise UnfusableError("raddle has no formula for it with these options")
        if len(node.all_input_nodes) > len(set(parts)) or any(example(x).dim() < 1 for x in parts):
            raise UnfusableError("its options are known only at run time")
        if any(example(x).dim() != example(parts[0]).dim() for x in parts):
            raise UnfusableError("its operands have different numbers of axes")
        values = fx.map_arg(first, lambda x: self._value(x, is_edge))
        return self._term(lambda x: formula(x, *options), values)

    def _reshaped(self, node: fx.Node, is_edge: bool) -> Reference:
        source, row_shape = node.args[0], _row_shape(node)
        assert isinstance(source, fx.Node)
        is_typed = example(source).dtype == example(node).dtype
        size = math.prod(row_shape)
        if not (is_typed and example(source).dim() and size == math.prod(_row_shape(source)) > 0):
            raise UnfusableError("it changes the number of rows")
        value = self._value(source, is_edge)
        return self._term(lambda x: shapes.reshape(x, (shapes.shape_of(x)[0], *row_shape)), value)

    def _sliced(self, node: fx.Node, is_edge: bool) -> Reference:
        source, key = node.args
        key = key if isinstance(key, tuple) else (key,)
        is_basic = all(x is None or x is ... or type(x) in (int, slice) for x in key)
        if not is_tensor(source) or len(node.all_input_nodes) > 1 or not is_basic or not key:
            raise UnfusableError("it is neither a gather of whole rows nor a slice of each row")
        assert isinstance(source, fx.Node)
        skips_rows = key[0] is ... and sum(x is not None for x in key) <= example(source).dim()
        if not skips_rows and key[0] != slice(None):
            raise UnfusableError("it selects some of the rows")
        return self._term(lambda x: x[key], self._value(source, is_edge))

    def _product(self, node: fx.Node) -> Reference:
        rows, matrix, bias = linear_operands(*_bound(_matmul, node.args, node.kwargs).values())
        if example(rows).dim() < 2 or example(matrix).dim() > 2:
            raise UnfusableError("it is not a product of each row with one matrix")
        if math.prod(_row_shape(matrix, 0)) > _MAX_MATRIX:
            raise UnfusableError(f"its matrix has over {_MAX_MATRIX} elements")
        is_vector, dtype = example(matrix).dim() == 1, held_dtype(example(node).dtype)
        role = Role.TRANSPOSED if name_of(node) == "linear" and not is_vector else Role.WHOLE

        def multiply(x: Any, by: Any, offset: Any) -> Any:
            x, by = converted(x, dtype), converted(by, dtype)
            result = (
                formulas.product(x, by[:, None])[..., 0] if is_vector else formulas.product(x, by)
            )
            return result if offset is None else result + converted(offset, dtype)

        added = None if bias is None else self._operand(bias, node, True)
        return self._term(multiply, self._value(rows, True), self._leaf(role, matrix), added)


def _matmul(input: Any, weight: Any, bias: Any = None) -> None:
    """Has the signature that ``linear`` and ``matmul`` share."""


def _bound(formula: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    try:
        bound = inspect.signature(formula).bind(*args, **kwargs)
    except TypeError:
        raise UnfusableError("raddle has no formula for it with these arguments") from None
    bound.apply_defaults()
    return bound.arguments
