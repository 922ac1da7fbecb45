"""The instructions in which the lanes of a warp exchange values."""

# The lane that a shuffle reads, and whether that lane is in range.
_SHUFFLES = {
    "up": ("lane - offset", "source >= bound"),
    "down": ("lane + offset", "source <= bound"),
    "bfly": ("lane ^ offset", "source <= bound"),
    "idx": ("(lane & segment) | (offset & ~segment)", "source <= bound"),
}
_REDUCTIONS = {
    "add": "total + value",
    "min": "value < total ? value : total",
    "max": "value > total ? value : total",
    "and": "total & value",
    "or": "total | value",
    "xor": "total ^ value",
}


def shuffle(instruction, scope):
    target, _, in_range = instruction.operands[0].partition("|")
    value, offset, limits, mask = (scope.read(x, "u32") for x in instruction.operands[1:])
    source, is_in_range = instruction.choose(_SHUFFLES)
    shuffled = f"ptx_shuffle({mask}, {value}, {is_in_range} ? source : lane)"
    return (
        f"int lane = ptx_special.laneid, offset = {offset} & 31, segment = {limits} >> 8 & 31;"
        f"int bound = (lane & segment) | ({limits} & 31 & ~segment), source = {source};"
        + scope.write(target, "u32", shuffled)
        + scope.write(in_range or "_", "pred", is_in_range)
    )


def vote(instruction, scope):
    target, choice, mask = instruction.operands
    choice, mask = scope.read(choice, "pred"), scope.read(mask, "u32")
    results = {
        "ballot": "ayes",
        "any": "ayes != 0",
        "all": "ayes == lanes->members",
        "uni": "ayes == 0 || ayes == lanes->members",
    }
    return (
        f"const Exchange* lanes = ptx_exchange({mask}, {choice}); u32 ayes = lanes->nonzero;"
        + scope.write(target, instruction.type, instruction.choose(results))
    )


def match(instruction, scope):
    targets, value, mask = instruction.operands
    target, _, are_all_equal = targets.partition("|")
    value, mask = scope.read(value, instruction.type), scope.read(mask, "u32")
    return (
        f"const Exchange* lanes = ptx_exchange({mask}, {value});"
        f"u32 equal = ptx_lanes_with(lanes, {value}), is_unanimous = equal == lanes->members;"
        + scope.write(target, "u32", "equal" if instruction.has("any") else "is_unanimous * equal")
        + scope.write(are_all_equal or "_", "pred", "is_unanimous")
    )


def reduce(instruction, scope):
    target, value, mask = instruction.operands
    ptx_type = {"s32": "s32", "u32": "u32", "b32": "u32"}[instruction.type]
    value, mask = scope.read(value, ptx_type), scope.read(mask, "u32")
    return (
        f"const Exchange* lanes = ptx_exchange({mask}, {value}); {ptx_type} total = {value};"
        "u32 others = lanes->members & ~(1u << ptx_special.laneid);"
        f"for (; others; others &= others - 1) {{"
        f"{ptx_type} value = lanes->values[__builtin_ctz(others)];"
        f"total = {instruction.choose(_REDUCTIONS)}; }}" + scope.write(target, ptx_type, "total")
    )


def active_mask(instruction, scope):
    return scope.write(instruction.operands[0], "u32", f"ptx_active_mask({scope.instance})")


TRANSLATORS = {
    "shfl": shuffle,
    "vote": vote,
    "match": match,
    "redux": reduce,
    "activemask": active_mask,
}
