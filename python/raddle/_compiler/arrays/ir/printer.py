"""Prints the array IR as text, for people to read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim, Node, Program, Region


class Names:
    """Numbers the nodes in the order in which they are first named."""

    def __init__(self) -> None:
        self._numbers: dict[Node, int] = {}

    def __call__(self, x: Dim) -> str:
        match x:
            case int():
                return str(x)
            case nodes.Constant():
                return repr(x.value)
            case nodes.Number():
                return f"numbers[{x.slot}]"
            case nodes.Parameter():
                return x.name
            case nodes.GroupIndex():
                return "group"
        return f"%{self._numbers.setdefault(x, len(self._numbers))}"

    def listed(self, items: Iterable[Dim]) -> str:
        return ", ".join(map(self, items))

    def typed(self, node: Node) -> str:
        return f"{self(node)}: {node.dtype}" + f"[{self.listed(node.shape)}]" * bool(node.shape)

    def coordinate(self, coordinate: Coordinate) -> str:
        offset, steps, indices = coordinate
        terms = [f"{step}*" * (step != 1) + f"i{axis}" for axis, step in enumerate(steps) if step]
        terms += [self(indices)] if indices else []
        return " + ".join([self(offset)] * (self(offset) != "0" or not terms) + terms)


def operation_name(node: Node) -> str:
    match node:
        case nodes.Map():
            return node.op.name
        case nodes.Reduce():
            return f"{node.op.name}.reduce" if node.op else "argmin"
        case nodes.Scan():
            return f"{node.op.name}.accumulate"
        case nodes.Index():
            return "gather" if node.is_gather else "view"
        case nodes.Write() if node.combine:
            return f"{node.combine.name}.at"
        case nodes.CheckIndex():
            return "check_index"
    return type(node).__name__.lower()


def format_program(program: Program) -> str:
    names = Names()
    lines = [f"{program.name}({', '.join(map(names.typed, program.parameters))}):"]
    return "\n".join([*lines, *_lines(program.body, names, "    ")])


def _lines(region: Region, names: Names, indent: str) -> Iterator[str]:
    for node in region.nodes:
        where = f"  # line {node.position.line}" if node.position else ""
        yield indent + _heading(node, names) + where
        for nth, inner in enumerate(node.regions):
            if nth:
                yield indent + "else:"
            yield from _lines(inner, names, indent + "    ")
    if region.results:
        yield f"{indent}yield {names.listed(region.results)}"


def _heading(node: Node, names: Names) -> str:
    if isinstance(node, nodes.If | nodes.Loop):
        outputs = ", ".join(map(names.typed, node.outputs)) + " = " * bool(node.outputs)
        if isinstance(node, nodes.If):
            return f"{outputs}if {names(node.inputs[0])}:"
        # The verifier also prints programs in which these lists differ in length.
        pairs = zip(node.carried, node.inputs[1:], strict=False)
        carried = "".join(f", {names.typed(own)} = {names(first)}" for own, first in pairs)
        return f"{outputs}loop {names(node.counter)} < {names(node.inputs[0])}{carried}:"
    text = f"{operation_name(node)}({names.listed(node.inputs)})"
    if isinstance(node, nodes.Addressed):
        text += f" at [{', '.join(map(names.coordinate, node.coordinates))}]"
    if isinstance(node, nodes.Reduce):
        text += f" along {node.axes}"
    if isinstance(node, nodes.Scan | nodes.Concatenate):
        text += f" along {node.axis}"
    return (
        text if isinstance(node, nodes.Require | nodes.Write) else f"{names.typed(node)} = {text}"
    )
