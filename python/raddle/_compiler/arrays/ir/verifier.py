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
        if not all(_is_scalar(x, DType.INT64) for x in nodes.variable_lengths(node.shape)):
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


def _agree(*lists: Sequence[Node]) -> bool:
    return len({tuple((x.dtype, len(x.shape)) for x in own) for own in lists}) == 1


def _type_problem(node: Node) -> str | None:
    inputs = node.inputs
    match node:
        case nodes.Map():
            if any(x.shape not in ((), node.shape) for x in inputs):
                return "an input has another shape"
            return node.op.mismatch([x.dtype for x in inputs], node.dtype)
        case nodes.Addressed():
            domain = inputs[-1].shape if len(inputs) == 2 else node.shape
            fits = len(node.coordinates) == len(inputs[0].shape) and all(
                _is_scalar(offset, DType.INT64)
                and len(steps) == len(domain)
                and (indices is None or (indices.shape, indices.dtype) == (domain, DType.INT64))
                for offset, steps, indices in node.coordinates
            )
            fits &= inputs[0].dtype is inputs[-1].dtype
        case nodes.Reduce():
            kept = tuple(n for axis, n in enumerate(inputs[0].shape) if axis not in node.axes)
            fits = kept == node.shape and node.dtype is (
                inputs[0].dtype if node.op else DType.INT64
            )
        case nodes.Concatenate():
            fits = _agree(*([x] for x in (node, *inputs)))
        case nodes.Scan() | nodes.CheckIndex():
            fits = node.shape == inputs[0].shape
        case nodes.ArgSort():
            fits = node.shape == inputs[0].shape and inputs[0].dtype is DType.UINT64
        case nodes.Filter():
            fits = len(inputs[0].shape) == 1 and inputs[0].dtype is DType.BOOL
        case nodes.Search():
            fits = len(inputs[0].shape) == 1 and inputs[0].dtype is inputs[1].dtype
        case nodes.Require() | nodes.Choose():
            fits = _is_scalar(inputs[0], DType.BOOL)
        case nodes.If():
            fits = _agree(node.outputs, node.then.results, node.otherwise.results)
        case nodes.Loop():
            fits = _agree(node.outputs, node.carried, inputs[1:], node.body.results[1:])
        case _:
            fits = True
    return None if fits else "its shapes or dtypes do not fit"
