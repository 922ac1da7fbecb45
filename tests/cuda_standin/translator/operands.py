"""PTX's operands and types as C expressions."""

import re

from ptx_syntax import UnsupportedError

_SPECIAL = re.compile(r"%(n?tid\.[xyz]|n?ctaid\.[xyz]|laneid|dynamic_smem_size)")
_LANE_MASKS = {
    "%lanemask_eq": "1u << ptx_special.laneid",
    "%lanemask_lt": "(1u << ptx_special.laneid) - 1",
    "%lanemask_le": "(2u << ptx_special.laneid) - 1",
    "%lanemask_gt": "~1u << ptx_special.laneid",
    "%lanemask_ge": "~0u << ptx_special.laneid",
}
_FLOAT_BITS = ("0f", "0F", "0d", "0D")


def c_type(ptx_type):
    if ptx_type in ("f16x2", "bf16", "bf16x2"):
        raise UnsupportedError(f"arithmetic on .{ptx_type}")
    return "u8" if ptx_type == "pred" else ptx_type.replace("b", "u")


def width(ptx_type):
    return int(c_type(ptx_type)[1:])


def is_float(ptx_type):
    return ptx_type[0] == "f"


def c_name(name):
    """Adds a prefix, so that a PTX name cannot clash with a C name."""
    return "r_" + name[1:] if name[0] == "%" else "v_" + name


def constant_bits(operand):
    """The bits of a literal, or None for any other operand."""
    if operand.startswith(_FLOAT_BITS):
        return int(f"0x{operand[2:]}", 16)
    if operand[0] in "-0123456789":
        return int(operand.rstrip("U"), 0) % 2**64
    return 32 if operand == "WARP_SZ" else None


class Scope:
    """The symbol table of a function. Any name that is not in the table is a register."""

    def __init__(self):
        # The C expression for each variable's address in its own state space.
        self.addresses = {}
        self.branch_targets = {}
        # The C expression for the instance of the instruction that is being translated.
        self.instance = None

    def read(self, operand, ptx_type):
        """The operand's value, as the given type."""
        member = c_type(ptx_type)
        if operand[0] == "!":
            return f"!{self.read(operand[1:], ptx_type)}"
        if special := _SPECIAL.fullmatch(operand):
            return f"(({member})ptx_special.{special[1]})"
        if operand in _LANE_MASKS:
            return f"(({member})({_LANE_MASKS[operand]}))"
        if operand in self.addresses:
            return f"(({member}){self.addresses[operand]})"
        bits = constant_bits(operand)
        if bits is None:
            return f"{c_name(operand)}.{member}"
        if is_float(ptx_type):
            return f"((Register){{{bits:#x}ul}}).{member}"
        return str(int(bits != 0)) if ptx_type == "pred" else f"(({member}){bits:#x}ul)"

    def write(self, operand, ptx_type, value):
        """The statement that assigns to a register. The operand `_` discards the value."""
        if operand == "_":
            return f"(void)({value});"
        if is_float(ptx_type):
            return f"{c_name(operand)}.{ptx_type} = {value};"
        # The register may be wider than the type, so an integer extends to 64 bits.
        return f"{c_name(operand)}.u64 = ({c_type(ptx_type)})({value});"

    def address(self, operand, ptx_type):
        """The value of `[base+offset]`."""
        base, _, offset = operand.strip("[]").partition("+")
        start = self.read(base.strip(), ptx_type)
        return f"{start} + {self.read(offset.strip(), ptx_type)}" if offset else start
