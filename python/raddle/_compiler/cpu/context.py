"""The interface between compiled code and its launcher, ``crates/raddle-cpu/src/native/launch.rs``.

The code takes two pointers: ``NUMBERS`` to the launch's 8-byte slots, and ``CONTEXT`` to a struct
that says which work-items to run. The code returns ``DONE``, ``STOPPED``, or the code of a failed
check.
"""

from __future__ import annotations

from raddle._compiler.cpu.llvm_writer import POINTER, Scalar, Value, Writer
from raddle._compiler.ir import DType
from raddle._raddle import launch_layout

NUMBERS, CONTEXT = Value("%numbers", POINTER), Value("%context", POINTER)
DONE, STOPPED = 0, -1
# The byte offset of each field of the struct, by the field's name.
OFFSETS = launch_layout()


def field(out: Writer, name: str, nth: int = 0) -> Value:
    """Returns the address of a field, or of item ``nth`` of a field that is an array."""
    return out.offset(CONTEXT, OFFSETS[name] + 8 * nth)


def read(out: Writer, name: str, dtype: Scalar = DType.INT64, nth: int = 0) -> Value:
    return out.load(field(out, name, nth), dtype)


def fail(out: Writer, check: int, *shown: Value) -> None:
    """Returns from the code with a failed check, and the int64s that its error message shows."""
    for nth, x in enumerate(shown):
        out.store(field(out, "fault", nth), x)
    out.terminate(f"ret i32 {-2 - check}")
