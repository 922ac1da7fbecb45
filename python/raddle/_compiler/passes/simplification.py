"""Small clean-up passes: a peephole rule for ids, constant branches, and dead code."""

from raddle._compiler import ir
from raddle._compiler.ir import Block, Const, Exit, Id, IdKind, If, Let, Operand, Statement, ops


def recognize_global_ids(kernel: ir.Kernel) -> None:
    """Replaces ``group_id * local_size + local_id`` with the global id.

    The CPU back end knows that the global id is consecutive across lanes, and so uses vector loads.
    """
    lets = [statement for statement in ir.walk(kernel.top.body) if isinstance(statement, Let)]
    # The assignment of each variable, or None for a variable that has several.
    definitions: dict[Operand, Let | None] = {}
    for let in lets:
        definitions[let.target] = None if let.target in definitions else let

    # What an assignment is known to compute: a copy of an operand, or `("group start", axis)`,
    # which stands for `group_id * local_size` along that axis.
    meanings: dict[Let, object] = {}

    def meaning(operand: Operand) -> object:
        let = definitions.get(operand)
        return meanings.get(let, operand) if let else operand

    for let in lets:
        if let.op is ops.COPY:
            meanings[let] = meaning(let.operands[0])
        elif let.op in (ops.MULTIPLY, ops.ADD):
            operands = set(map(meaning, let.operands))
            for axis in range(kernel.ndim):
                factors = {Id(IdKind.GROUP, axis), ir.GROUP_SIZES[axis]}
                terms = {("group start", axis), Id(IdKind.LOCAL, axis)}
                if let.op is ops.MULTIPLY and operands == factors:
                    meanings[let] = ("group start", axis)
                elif let.op is ops.ADD and operands == terms:
                    let.op, let.operands = ops.COPY, (Id(IdKind.GLOBAL, axis),)


def fold_constant_branches(kernel: ir.Kernel) -> None:
    """Replaces each branch on a constant with the side that is taken."""

    def folded(statement: Statement) -> list[Statement]:
        match statement:
            case If(Const(value), then, otherwise):
                return then if value else otherwise
        return [statement]

    ir.rewrite(kernel.top.body, folded)


def remove_dead_code(kernel: ir.Kernel) -> None:
    """Removes operations whose results are unused, and flattens blocks that nothing exits."""
    remove_unused_operations(kernel)
    exited = {s.block for s in ir.walk(kernel.top.body) if isinstance(s, Exit)}
    ir.rewrite(
        kernel.top.body, lambda s: s.body if isinstance(s, Block) and s not in exited else [s]
    )


def remove_unused_operations(kernel: ir.Kernel) -> None:
    statements = ir.walk(kernel.top.body)
    used: set[Operand] = set()
    inputs: dict[Operand, list[Operand]] = {}
    for statement in statements:
        if isinstance(statement, Let):
            inputs.setdefault(statement.target, []).extend(statement.operands)
        else:
            used.update(statement.reads)
    pending = list(used)
    while pending:
        found = inputs.pop(pending.pop(), [])
        used.update(found)
        pending += found
    ir.rewrite(
        kernel.top.body, lambda s: [] if isinstance(s, Let) and s.target not in used else [s]
    )
