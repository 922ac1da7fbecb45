"""Lays out a parsed module as C: a function for each function, a statement for each instruction."""

import control_flow
import conversions
import data_movement
import float_arithmetic
import integer_arithmetic
import warps
from loops import Loops
from operands import Scope, c_name, constant_bits, is_float, width
from ptx_syntax import Function, Instruction, Label, Registers, UnsupportedError, Variable

_PREAMBLE = """#include "kernel.h"
extern __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];"""
_MAX_STATIC_SHARED_BYTES = 48 << 10
# Spreads the positions of instructions over 64 bits, so that instances do not collide.
_SCATTERING = 0xD1342543DE82EF95
_ANY_TYPE = control_flow.TRANSLATORS | conversions.TRANSLATORS | data_movement.TRANSLATORS
_ANY_TYPE |= warps.TRANSLATORS
_FLOAT = _ANY_TYPE | float_arithmetic.TRANSLATORS
_INTEGER = _ANY_TYPE | integer_arithmetic.TRANSLATORS
# CUDA's own device functions, which a module only declares.
_BUILT_IN = {"__assertfail": '{ ptx_fault(710, "an assertion failed"); }'}


def translate(items):
    scope, lines = Scope(), [_PREAMBLE]
    functions = [item for item in items if isinstance(item, Function)]
    variables = [item for item in items if isinstance(item, Variable)]
    # Any kernel may use the shared variables that are declared outside kernels, so they come first.
    common = variables + [v for f in functions if not f.is_kernel for v in _variables_of(f)]
    common_bytes = _place_shared_variables(common, 0, scope)
    lines += [_declare(variable, scope) for variable in variables]
    # The variables of CUDA's math library are constant tables.
    has_state = any(v.space == "global" and "__cudart" not in v.name for v in variables)
    for function in functions:
        if function.is_kernel:
            shared_bytes = _place_shared_variables(_variables_of(function), common_bytes, scope)
            lines += [*_define(function, scope), *_export(function, shared_bytes, has_state)]
        else:
            lines += _define(function, scope)
    return "\n".join(lines) + "\n"


def _variables_of(function):
    return [item for item in function.body or [] if isinstance(item, Variable)]


def _align(offset, alignment):
    return -(-offset // alignment) * alignment


def _place_shared_variables(variables, offset, scope):
    """Gives each shared variable an address from `offset` on, and returns where they end."""
    for variable in variables:
        if variable.space == "shared" and variable.is_extern:
            scope.addresses[variable.name] = "ptx_special.dynamic_smem_start"
        elif variable.space == "shared":
            offset = _align(offset, variable.alignment)
            scope.addresses[variable.name] = str(offset)
            offset += variable.size
    return offset


def _declare(variable, scope):
    if variable.space == "shared":
        return ""
    name = c_name(variable.name)
    scope.addresses[variable.name] = f"(u64){name}"
    storage = "static " if variable.space in ("global", "const") else ""
    values = ", ".join(_initial_value(value) for value in variable.values)
    array = f"_Alignas({variable.alignment}) u{width(variable.type)} {name}[{variable.count}]"
    return f"{storage}{array} = {{{values}}};" if values else f"{storage}{array};"


def _initial_value(text):
    """A literal, or the address of another variable, which may be written `generic(name)`."""
    bits = constant_bits(text)
    if bits is None:
        return "(u64)" + c_name(text.removeprefix("generic(").rstrip(")"))
    return f"{bits:#x}ul"


def _define(function, scope):
    """Each parameter, and each return value, is passed as a pointer to its bytes."""
    parameters = ", ".join(f"void* {c_name(p.name)}" for p in function.parameters)
    signature = f"static void {c_name(function.name)}({parameters})"
    if function.body is None:
        return [signature + _BUILT_IN.get(function.name, ";")]
    scope.addresses |= {p.name: f"(u64){c_name(p.name)}" for p in function.parameters}
    scope.branch_targets = function.branch_targets
    loops = Loops(function)
    lines = [signature, "{ u8 carry = 0;" + loops.prologue()]
    for position, item in enumerate(function.body):
        scope.instance = f"{loops.trip(position)} ^ {position * _SCATTERING % 2**64:#x}ul"
        lines.append(_statement(item, scope))
        if isinstance(item, Label):
            lines.append(loops.next_iteration(position))
    return [*lines, "}"]


def _statement(item, scope):
    if isinstance(item, Instruction):
        return _instruction(item, scope)
    if isinstance(item, Label):
        return f"{c_name(item.name)}:;"
    if isinstance(item, Registers):
        return f"Register {', '.join(map(c_name, item.names))};"
    if isinstance(item, Variable):
        return _declare(item, scope)
    return item  # The only other items are braces, which are the same in C.


def _instruction(instruction, scope):
    translators = _FLOAT if is_float(instruction.type) else _INTEGER
    if instruction.opcode not in translators:
        raise UnsupportedError(instruction.text)
    try:
        code = translators[instruction.opcode](instruction, scope)
    except (UnsupportedError, KeyError, ValueError) as error:
        raise UnsupportedError(f"{instruction.text} ({error!r})") from error
    guard = f"if ({scope.read(instruction.guard, 'pred')}) " if instruction.guard else ""
    return f"{guard}{{ {code} }}"


def _export(kernel, shared_bytes, has_state):
    """The `Kernel` that the driver looks up."""
    if shared_bytes > _MAX_STATIC_SHARED_BYTES:
        raise UnsupportedError(f"{kernel.name} has {shared_bytes} bytes of static shared memory")
    offsets, end = [], 0
    for parameter in kernel.parameters:
        offsets.append(_align(end, parameter.alignment))
        end = offsets[-1] + parameter.size
    arguments = ", ".join(f"parameters + {offset}" for offset in offsets)
    sizes = [parameter.size for parameter in kernel.parameters]
    name = kernel.name
    return [
        f"static void run_{name}(char* parameters) {{ {c_name(name)}({arguments}); }}",
        f"static const u32 offsets_{name}[] = {{{', '.join(map(str, offsets))}}};",
        f"static const u32 sizes_{name}[] = {{{', '.join(map(str, sizes))}}};",
        f'const Kernel kernel_{name} = {{"{name}", run_{name}, {kernel.max_threads},',
        f"    {shared_bytes}, {len(sizes)}, offsets_{name}, sizes_{name}, {int(has_state)},",
        "    __ehdr_start, _end};",
    ]
