"""Arithmetic on floats. The `.approx` instructions give the host's results, not a GPU's."""

from operands import c_name, constant_bits

_DIRECTED_ROUNDING = {"rz": "ROUND_TO_ZERO", "rm": "ROUND_DOWN", "rp": "ROUND_UP"}
# The operands are {0}, {1} and {2}. {f} is the suffix of C's float32 functions.
_FORMULAS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "fma": "__builtin_fma{f}({0}, {1}, {2})",
    "mad": "__builtin_fma{f}({0}, {1}, {2})",
    "neg": "-{0}",
    "abs": "__builtin_fabs{f}({0})",
    "min": "ptx_min({0}, {1})",
    "max": "ptx_max({0}, {1})",
    "rcp": "1 / {0}",
    "sqrt": "__builtin_sqrt{f}({0})",
    "rsqrt": "1 / __builtin_sqrt({0})",
    "ex2": "__builtin_exp2({0})",
    "lg2": "__builtin_log2({0})",
    "sin": "__builtin_sin({0})",
    "cos": "__builtin_cos({0})",
    "tanh": "__builtin_tanh({0})",
}
_TESTS = {
    "finite": "__builtin_isfinite({0})",
    "infinite": "__builtin_isinf({0}) != 0",
    "number": "{0} == {0}",
    "notanumber": "{0} != {0}",
}


def read_number(instruction, scope, operand):
    """An operand of the instruction's own type, flushed to zero if the instruction says so."""
    value = scope.read(operand, instruction.type)
    flushes = instruction.type == "f32" and instruction.has("ftz")
    return f"ptx_flush_subnormal({value})" if flushes else value


def write_float(instruction, scope, ptx_type, value):
    """Computes and stores the result, as the instruction's modifiers say."""
    if instruction.has("sat"):
        value = f"ptx_saturate({value})"
    if instruction.has("ftz") and ptx_type == "f32":
        value = f"ptx_flush_subnormal({value})"
    target = instruction.operands[0]
    if ptx_type == "f64":
        code = scope.write(target, "f64", value)
    else:
        code = scope.write(target, f"u{ptx_type[1:]}", f"ptx_result_{ptx_type}({value})")
    if mode := instruction.choose(_DIRECTED_ROUNDING):
        registers = (c_name(x) for x in instruction.operands if constant_bits(x) is None)
        pins = "".join(f"PIN({name});" for name in registers)
        return f"ptx_set_rounding({mode}); {pins} {code} {pins} ptx_set_rounding(ROUND_NEAREST);"
    return code


def formula(instruction, scope):
    values = [read_number(instruction, scope, operand) for operand in instruction.operands[1:]]
    result = _FORMULAS[instruction.opcode].format(*values, f="f" * (instruction.type == "f32"))
    if instruction.has("NaN"):
        result = f'__builtin_isunordered({values[0]}, {values[1]}) ? __builtin_nan("") : {result}'
    return write_float(instruction, scope, instruction.type, result)


def reciprocal(instruction, scope):
    """With `.ftz.f64`, `rcp` and `rsqrt` read and write only the upper 32 bits."""
    if instruction.type != "f64" or not instruction.has("ftz"):
        return formula(instruction, scope)
    target, source = instruction.operands
    return (
        f"Register x = {{{scope.read(source, 'u64')} >> 32 << 32}};"
        f"x.f64 = {_FORMULAS[instruction.opcode].format('x.f64')};"
        + scope.write(target, "u64", "x.u64 >> 32 << 32")
    )


def copy_sign(instruction, scope):
    bits = int(instruction.type[1:])
    sign, magnitude = (scope.read(operand, f"u{bits}") for operand in instruction.operands[1:])
    mask = f"{1 << bits - 1:#x}ul"
    result = f"({sign} & {mask}) | ({magnitude} & ~{mask})"
    return scope.write(instruction.operands[0], f"u{bits}", result)


def classify(instruction, scope):
    target, source = instruction.operands
    test = _TESTS[instruction.modifiers[0]]
    return scope.write(target, "pred", test.format(scope.read(source, instruction.type)))


TRANSLATORS = dict.fromkeys(_FORMULAS, formula) | {
    "rcp": reciprocal,
    "rsqrt": reciprocal,
    "copysign": copy_sign,
    "testp": classify,
}
