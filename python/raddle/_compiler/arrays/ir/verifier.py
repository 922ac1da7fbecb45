"""Checks that a program obeys the rules of the array IR. The tests run this after every pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Node, Program, Region
from raddle._compiler.arrays.ir.printer import format_program, operation_name
from raddle._compiler.ir import DType
from raddle._compiler.ir.verifier import InvalidIRError

_FREE = nodes.Constant | nodes.Number | nodes.Parameter | nodes.GroupIndex


def verify(program: Program) -> None:
    for problem in _region_problems(program.body, set()):
        raise InvalidIRError(f"{problem}\n{format_program(program)}")


def _region_problems(region: Region, outer: set[Node]) -> Iterator[str]:
    defined = set(outer)

    def undefined(operands: Sequence[Node]) -> bool:
        return any(x not in defined and not isinstance(x, _FREE) for x in operands)

    for node in region.nodes:
        where = f"{operation_name(node)} of line {node.position and node.position.line}"
        if undefined([*node.operands]):
            yield f"{where} reads a node that is not defined before it"
        if node.region is not region:
            yield f"{where} is listed in a region that is not its own"
        if not _are_lengths(nodes.variable_lengths(node.shape)):
            yield f"{where} has a length that is not an int64 scalar"
        if problem := _type_problem(node):
            yield f"{where}: {problem}"
        carried = {node.counter, *node.carried} if isinstance(node, nodes.Loop) else set()
        for inner in node.regions:
            yield from _region_problems(inner, defined | carried)
        defined.update(node.outputs if isinstance(node, nodes.If | nodes.Loop) else [node])
    if undefined(region.results):
        yield "a region gives a node that it does not define"


def _is_scalar(node: Node, dtype: DType) -> bool:
    return not node.shape and node.dtype is dtype


def _are_lengths(scalars: Sequence[Node]) -> bool:
    return all(_is_scalar(x, DType.INT64) for x in scalars)


def _agree(*lists: Sequence[Node]) -> bool:
    return len({tuple((x.dtype, len(x.shape)) for x in own) for own in lists}) == 1


def _type_problem(node: Node) -> str | None:
    if not isinstance(node, nodes.Map):
        return None if _fits(node) else "its shapes or dtypes do not fit"
    if any(x.shape not in ((), node.shape) for x in node.inputs):
        return "an input has another shape"
    return node.op.mismatch([x.dtype for x in node.inputs], node.dtype)


def _fits(node: Node) -> bool:
    if not node.inputs:
        return isinstance(node, nodes.Iota | nodes.Undefined)
    first, *rest = node.inputs
    axes, has_same_shape = range(len(first.shape)), node.shape == first.shape
    match node:
        case nodes.Index():
            return node.dtype is first.dtype and _coordinates_fit(node, node.shape)
        case nodes.Update() | nodes.Write():
            is_typed = node.dtype is first.dtype is rest[0].dtype
            is_shaped = has_same_shape or isinstance(node, nodes.Write)
            return is_typed and is_shaped and _coordinates_fit(node, rest[0].shape)
        case nodes.Reduce():
            kept = tuple(first.shape[axis] for axis in axes if axis not in node.axes)
            dtype = first.dtype if node.op else DType.INT64
            return set(node.axes) <= set(axes) and (node.shape, node.dtype) == (kept, dtype)
        case nodes.Concatenate():
            return node.axis in axes and _agree(*([x] for x in (node, *node.inputs)))
        case nodes.Scan():
            return node.axis in axes and has_same_shape and node.dtype is first.dtype
        case nodes.CheckIndex():
            return has_same_shape and not first.dtype.is_float and _are_lengths(rest)
        case nodes.ArgSort():
            return has_same_shape and first.dtype is DType.UINT64 and _are_lengths(rest)
        case nodes.Filter():
            return len(axes) == 1 and first.dtype is DType.BOOL
        case nodes.Search():
            return len(axes) == 1 and (first.dtype, node.shape) == (rest[0].dtype, rest[0].shape)
        case nodes.Require() | nodes.Choose():
            return _is_scalar(first, DType.BOOL)
        case nodes.If():
            sides = node.then.results, node.otherwise.results
            return _is_scalar(first, DType.BOOL) and _agree(node.outputs, *sides)
        case nodes.Loop():
            goes_on, *results = node.body.results
            is_controlled = _is_scalar(first, DType.INT64) and _is_scalar(goes_on, DType.BOOL)
            return is_controlled and _agree(node.outputs, node.carried, rest, results)
    return True


def _coordinates_fit(node: nodes.Addressed, domain: nodes.Shape) -> bool:
    return len(node.coordinates) == len(node.inputs[0].shape) and all(
        _is_scalar(offset, DType.INT64)
        and len(steps) == len(domain)
        and (indices is None or (indices.shape, indices.dtype) == (domain, DType.INT64))
        for offset, steps, indices in node.coordinates
    )
