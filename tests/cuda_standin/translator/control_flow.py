"""Branches, calls, barriers and fences."""

from operands import c_name
from ptx_syntax import UnsupportedError, split_list


def branch(instruction, scope):
    return f"goto {c_name(instruction.operands[0])};"


def indirect_branch(instruction, scope):
    index, targets = instruction.operands
    labels = enumerate(scope.branch_targets[targets])
    cases = " ".join(f"case {k}: goto {c_name(label)};" for k, label in labels)
    return f"switch ({scope.read(index, 'u32')}) {{ {cases} }}"


def call(instruction, scope):
    """`call (results), name, (arguments)`, where either list may be absent."""
    (name,) = (operand for operand in instruction.operands if operand[0] != "(")
    lists = (split_list(operand) for operand in instruction.operands if operand[0] == "(")
    arguments = ", ".join(c_name(item) for items in lists for item in items)
    return f"ptx_special.call_trip = {scope.instance}; {c_name(name)}({arguments});"


def barrier(instruction, scope):
    operands = instruction.operands
    if instruction.has("warp"):
        return f"ptx_exchange({scope.read(operands[0], 'u32')}, 0);"
    if instruction.has("arrive") or len(operands) != (3 if instruction.has("red") else 1):
        raise UnsupportedError("a barrier for part of a block")
    if not instruction.has("red"):
        return "ptx_barrier(0);"
    vote = scope.read(operands[2], "pred")
    results = {
        "popc": f"ptx_barrier({vote})",
        "or": f"ptx_barrier({vote}) != 0",
        "and": f"ptx_barrier(!{vote}) == 0",
    }
    return scope.write(operands[0], instruction.type, instruction.choose(results))


def _always(code):
    return lambda instruction, scope: code


TRANSLATORS = {
    "bra": branch,
    "brx": indirect_branch,
    "call": call,
    "ret": _always("return;"),
    "exit": _always("ptx_exit();"),
    "trap": _always('ptx_fault(719, "the kernel trapped");'),
    "bar": barrier,
    "barrier": barrier,
    # One thread runs at a time, so memory is always consistent.
    "membar": _always(""),
    "fence": _always(""),
}
