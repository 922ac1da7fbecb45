"""Tidies the IR before it is analysed."""

from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import (
    Argument,
    Block,
    Const,
    Exit,
    Id,
    If,
    Let,
    Loop,
    Operand,
    Require,
    Statement,
    Var,
)
from raddle._compiler.passes.intervals import settle_checks


def simplify(kernel: ir.Kernel) -> None:
    _find_global_ids(kernel.top.body)
    settle_checks(kernel)
    kernel.top.body = _decided(kernel.top.body)
    statements = list(ir.walk(kernel.top.body))
    read = {x for own in statements if not isinstance(own, Let) for x in ir.reads_of(own)}
    sources: dict[Operand, list[Operand]] = {}
    for statement in statements:
        if isinstance(statement, Let):
            sources.setdefault(statement.target, []).extend(statement.operands)
    pending = list(read)
    while pending:
        found = set(sources.pop(pending.pop(), ()))
        read |= found
        pending += found
    exited = {statement.block for statement in statements if isinstance(statement, Exit)}
    kernel.top.body = _pruned(kernel.top.body, read, exited)


def _find_global_ids(body: list[Statement]) -> None:
    """``group_id * local_size + local_id`` is the global id, which the CPU knows to be
    consecutive."""
    lets = [statement for statement in ir.walk(body) if isinstance(statement, Let)]
    definitions: dict[Operand, Let | None] = {}
    for let in lets:
        definitions[let.target] = None if let.target in definitions else let

    def meaning(operand: Operand) -> object:
        let = definitions.get(operand) if isinstance(operand, Var) else None
        return meanings.get(let, operand) if let else operand

    meanings: dict[Let, object] = {}
    for let in lets:
        operands = frozenset(map(meaning, let.operands))
        if let.op == "copy":
            meanings[let] = meaning(let.operands[0])
        for axis in range(3):
            if let.op == "multiply" and operands == {Id("group", axis), Argument(3 + axis)}:
                meanings[let] = ("group start", axis)
            elif let.op == "add" and operands == {("group start", axis), Id("local", axis)}:
                let.op, let.operands = "copy", (Id("global", axis),)


def _decided(body: list[Statement]) -> list[Statement]:
    """Without checks that always pass, and with each branch on a constant taken."""
    kept: list[Statement] = []
    for statement in body:
        match statement:
            case Require(Const(value)) if value:
                continue
            case If(Const(value), then, otherwise):
                kept += _decided(then if value else otherwise)
                continue
            case If(_, then, otherwise):
                statement.then, statement.otherwise = _decided(then), _decided(otherwise)
            case Block(inner) | Loop(inner):
                statement.body = _decided(inner)
        kept.append(statement)
    return kept


def _pruned(body: list[Statement], read: set[Operand], exited: set[Block]) -> list[Statement]:
    """Without operations whose results go unused, and blocks that nothing exits."""
    kept: list[Statement] = []
    for statement in body:
        if isinstance(statement, If):
            statement.then, statement.otherwise = (
                _pruned(side, read, exited) for side in (statement.then, statement.otherwise)
            )
        elif isinstance(statement, Block | Loop):
            statement.body = _pruned(statement.body, read, exited)
        if isinstance(statement, Block) and statement not in exited:
            kept += statement.body
        elif not isinstance(statement, Let) or statement.target in read:
            kept.append(statement)
    return kept
