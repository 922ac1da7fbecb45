"""Arithmetic on integers, bits and predicates. With -fwrapv, signed overflow wraps."""

from operands import width
from ptx_syntax import UnsupportedError

# The operands are {0} to {3}.
_FORMULAS = {
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "~{0}",
    "neg": "-{0}",
    "abs": "{0} < 0 ? -{0} : {0}",
    "min": "{0} < {1} ? {0} : {1}",
    "max": "{0} > {1} ? {0} : {1}",
    "brev": "ptx_reverse_bits({0}, {width})",
    "fns": "ptx_find_set_bit({0}, {1}, {2})",
    "bfe": "ptx_extract_bits({0}, {1}, {2}, {width}, {is_signed})",
    "bfi": "ptx_insert_bits({0}, {1}, {2}, {3})",
}


def _sources(instruction, scope):
    return [scope.read(operand, instruction.type) for operand in instruction.operands[1:]]


def _write(instruction, scope, value):
    return scope.write(instruction.operands[0], instruction.type, value)


def _is_signed(instruction):
    return instruction.type[0] == "s"


def formula(instruction, scope):
    is_negation = instruction.opcode == "not" and instruction.type == "pred"
    template = "!{0}" if is_negation else _FORMULAS[instruction.opcode]
    facts = {"width": width(instruction.type), "is_signed": int(_is_signed(instruction))}
    return _write(instruction, scope, template.format(*_sources(instruction, scope), **facts))


def _write_sum(instruction, scope, left, sign, right):
    """`addc`, `subc` and `madc` read the carry flag, and `.cc` sets it."""
    reads_carry, bits = instruction.opcode.endswith("c"), width(instruction.type)
    if not reads_carry and not instruction.has("cc"):
        return _write(instruction, scope, f"{left} {sign} {right}")
    code = f"u128 sum = (u128)(u{bits}){left} {sign} (u{bits}){right}"
    code += f" {sign} carry;" if reads_carry else ";"
    if instruction.has("cc"):
        code += f"carry = sum >> {bits} & 1;"
    return code + _write(instruction, scope, "sum")


def add(instruction, scope):
    left, right = _sources(instruction, scope)
    sign = "-" if instruction.opcode.startswith("sub") else "+"
    return _write_sum(instruction, scope, left, sign, right)


def multiply(instruction, scope):
    """`mul`, and `mad`, which adds a third operand to the product."""
    target, left, right, *addend = instruction.operands
    ptx_type, bits = instruction.type, width(instruction.type)
    left, right = scope.read(left, ptx_type), scope.read(right, ptx_type)
    double_type = f"{ptx_type[0]}{2 * bits}"
    full_product = f"({double_type}){left} * {right}"
    if instruction.has("wide"):
        terms = [full_product, *(scope.read(operand, double_type) for operand in addend)]
        return scope.write(target, double_type, " + ".join(terms))
    product = f"({full_product} >> {bits})" if instruction.has("hi") else f"({left} * {right})"
    if not addend:
        return _write(instruction, scope, product)
    return _write_sum(instruction, scope, product, "+", scope.read(addend[0], ptx_type))


def divide(instruction, scope):
    """A GPU does not trap on a zero divisor or on overflow, as x86 does."""
    left, right = _sources(instruction, scope)
    is_quotient = instruction.opcode == "div"
    result = f"{left} {'/' if is_quotient else '%'} {right}"
    if _is_signed(instruction):
        result = f"{right} == -1 ? {f'-{left}' if is_quotient else 0} : {result}"
    return _write(instruction, scope, f"{right} == 0 ? -1 : {result}")


def shift(instruction, scope):
    """A count past the width shifts everything out."""
    value = scope.read(instruction.operands[1], instruction.type)
    count, bits = scope.read(instruction.operands[2], "u32"), width(instruction.type)
    if instruction.opcode == "shr" and _is_signed(instruction):
        return _write(instruction, scope, f"{value} >> ({count} < {bits} ? {count} : {bits - 1})")
    operator = "<<" if instruction.opcode == "shl" else ">>"
    return _write(instruction, scope, f"{count} < {bits} ? {value} {operator} {count} : 0")


def funnel_shift(instruction, scope):
    low, high, count = _sources(instruction, scope)
    count = f"({count} & 31)" if instruction.has("wrap") else f"({count} < 32 ? {count} : 32)"
    shifted = f"<< {count} >> 32" if instruction.has("l") else f">> {count}"
    return _write(instruction, scope, f"((u64){high} << 32 | {low}) {shifted}")


def permute_bytes(instruction, scope):
    if instruction.modifiers != ["b32"]:
        raise UnsupportedError("a mode of prmt")
    return _write(
        instruction, scope, f"ptx_permute_bytes({', '.join(_sources(instruction, scope))})"
    )


def count_bits(instruction, scope):
    """The result has 32 bits, whatever the operand's width."""
    (value,), bits = _sources(instruction, scope), width(instruction.type)
    if _is_signed(instruction):
        value = f"({value} < 0 ? ~{value} : {value})"
    leading_zeros = f"__builtin_clzl({value}) - {64 - bits}"
    top_bit = leading_zeros if instruction.has("shiftamt") else f"63 - __builtin_clzl({value})"
    results = {
        "popc": f"__builtin_popcountl({value})",
        "clz": f"{value} ? {leading_zeros} : {bits}",
        "bfind": f"{value} ? {top_bit} : -1",
    }
    return scope.write(instruction.operands[0], "u32", results[instruction.opcode])


TRANSLATORS = {
    **dict.fromkeys(_FORMULAS, formula),
    **dict.fromkeys(["add", "addc", "sub", "subc"], add),
    **dict.fromkeys(["mul", "mad", "madc"], multiply),
    **dict.fromkeys(["div", "rem"], divide),
    **dict.fromkeys(["shl", "shr"], shift),
    **dict.fromkeys(["popc", "clz", "bfind"], count_bits),
    "shf": funnel_shift,
    "prmt": permute_bytes,
}
