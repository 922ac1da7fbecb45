"""Tidies the IR before it is analysed."""

from raddle._kernel import ir
from raddle._kernel.ir import Argument, Block, Exit, Id, If, Let, Loop, Operand, Statement, Var
from raddle._kernel.webs import split_variables


def simplify(kernel: ir.Kernel) -> None:
    split_variables(kernel)
    _find_global_ids(kernel.top.body)
    statements = list(ir.walk(kernel.top.body))
    read = {x for own in statements if not isinstance(own, Let) for x in ir.reads_of(own)}
    lets = [statement for statement in reversed(statements) if isinstance(statement, Let)]
    count = None
    while count != (count := len(read)):
        for let in lets:
            if let.target in read:
                read.update(let.operands)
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
