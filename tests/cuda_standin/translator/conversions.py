"""The instructions whose result has another type than their operands: `cvt` and `setp`."""

from float_arithmetic import read_number, write_float
from operands import c_type, is_float, width
from ptx_syntax import UnsupportedError

_ROUND_TO_WHOLE = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_ORDERED = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNSIGNED = {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_COMPARISONS = {name: f"{{0}} {sign} {{1}}" for name, sign in (_ORDERED | _UNSIGNED).items()}
# A float comparison is false for NaN, unless its name ends in "u", for unordered.
_HAS_NAN = "{0} != {0} || {1} != {1}"
_FLOAT_COMPARISONS = {
    **_COMPARISONS,
    **{f"{name}u": f"{_HAS_NAN} || {_COMPARISONS[name]}" for name in _ORDERED},
    "ne": "{0} < {1} || {0} > {1}",
    "nan": _HAS_NAN,
    "num": f"!({_HAS_NAN})",
}
_CONNECTIVES = {"and": "&", "or": "|", "xor": "^"}


def convert(instruction, scope):
    (target, source), (to_type, from_type) = instruction.operands, instruction.types
    if (to_type, from_type) == ("f32", "bf16"):
        return scope.write(target, "u32", f"(u32){scope.read(source, 'u16')} << 16")
    value = read_number(instruction, scope, source)
    if (to_type, from_type) == ("bf16", "f32") and instruction.has("rn"):
        return scope.write(target, "u16", f"ptx_to_bfloat16({value})")
    if rounding := instruction.choose(_ROUND_TO_WHOLE):
        value = f"__builtin_{rounding}({value})"
    if is_float(to_type):
        return write_float(instruction, scope, to_type, f"({c_type(to_type)}){value}")
    if is_float(from_type):
        bits = width(to_type)
        nan_result = 1 << bits - 1 if 64 in (bits, width(from_type)) else 0
        value = f"ptx_to_integer({value}, {bits}, {int(to_type[0] == 's')}, {nan_result:#x}ul)"
    elif instruction.has("sat"):
        raise UnsupportedError("saturation between integer types")
    return scope.write(target, to_type, value)


def compare(instruction, scope):
    target, left, right, *other = instruction.operands
    table = _FLOAT_COMPARISONS if is_float(instruction.type) else _COMPARISONS
    values = (read_number(instruction, scope, operand) for operand in (left, right))
    result = table[instruction.modifiers[0]].format(*values)
    if other:
        result = f"({result}) {instruction.choose(_CONNECTIVES)} {scope.read(other[0], 'pred')}"
    return scope.write(target, "pred", result)


TRANSLATORS = {"cvt": convert, "setp": compare}
