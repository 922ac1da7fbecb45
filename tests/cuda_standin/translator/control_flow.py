"""Branches, calls, and the instructions in which threads wait for each other."""

from operands import c_name
from ptx_syntax import UnsupportedError, split_list

# The lane that a shuffle reads, and whether that lane is in range.
_SHUFFLES = {
    "up": ("lane - offset", "source >= bound"),
    "down": ("lane + offset", "source <= bound"),
    "bfly": ("lane ^ offset", "source <= bound"),
    "idx": ("(lane & segment) | (offset & ~segment)", "source <= bound"),
}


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
    return f"{c_name(name)}({', '.join(c_name(item) for items in lists for item in items)});"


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


def shuffle(instruction, scope):
    target, _, in_range = instruction.operands[0].partition("|")
    value, offset, limits, mask = (scope.read(x, "u32") for x in instruction.operands[1:])
    source, is_in_range = instruction.choose(_SHUFFLES)
    return (
        f"int lane = ptx_special.laneid, offset = {offset} & 31, segment = {limits} >> 8 & 31;"
        f"int bound = (lane & segment) | ({limits} & 31 & ~segment), source = {source};"
        + scope.write(
            target, "u32", f"ptx_exchange({mask}, {value})[{is_in_range} ? source : lane]"
        )
        + scope.write(in_range or "_", "pred", is_in_range)
    )


def vote(instruction, scope):
    target, choice, mask = instruction.operands
    choice, mask = scope.read(choice, "pred"), scope.read(mask, "u32")
    ayes, noes = f"ptx_ballot({mask}, {choice})", f"ptx_ballot({mask}, !{choice})"
    results = {"ballot": ayes, "any": f"!!{ayes}", "all": f"!{noes}", "uni": f"!{ayes} | !{noes}"}
    return scope.write(target, instruction.type, instruction.choose(results))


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
    "shfl": shuffle,
    "vote": vote,
    # One thread runs at a time, so memory is always consistent.
    "membar": _always(""),
    "fence": _always(""),
}
