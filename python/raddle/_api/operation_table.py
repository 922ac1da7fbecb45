"""The table of elementwise operations, for the code that generates kernels.

The table itself is ``crates/raddle-core/src/ops/table.rs``.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from raddle._raddle import _c_functions, _operation_table


class Operation(NamedTuple):
    """One entry of the table. Its operands are named ``a``, ``b`` and ``c``."""

    name: str
    # NumPy's other names, such as "arcsin" for "asin".
    aliases: tuple[str, ...]
    arity: int
    # What eager calls promote booleans and integers to. See `Promotion` in raddle-core.
    promotion: Literal["Keep", "BoolToInt8", "ToFloat", "ToFloat64", "ToBool"]
    returns_bool: bool
    # NumPy's letters ("buifc") for the kinds of dtype that have a CPU loop and C text.
    kinds: str
    # The operator that C and Python both use for the operation, if they share one.
    operator: str | None
    # Compiled CPU code finds the float32 loop at `2 * loop_index` in its table of function
    # pointers, and the float64 loop just after. A loop takes `(out, a, b, count)`, and writes one
    # byte for each result if the operation returns bools.
    loop_index: int | None
    # The partial derivative for each operand, as a Python expression that may use the result `y`.
    derivatives: tuple[str, ...]


OPERATIONS = {fields["name"]: Operation(**fields) for fields in _operation_table()}
# The operations by raddle's name and by each alias.
BY_ANY_NAME = {name: op for op in OPERATIONS.values() for name in (op.name, *op.aliases)}
# The operations by operator and arity, since `-` is both `subtract` and `negative`.
BY_OPERATOR = {(op.operator, op.arity): op for op in OPERATIONS.values() if op.operator}


def c_functions(operations: Iterable[Operation], c_type: Literal["f32", "f64"]) -> str:
    """C that defines ``apply_NAME_f32``, or ``apply_NAME_f64``, from each operation's C text.

    Each operation must have ``"f"`` among its kinds. A source may hold this text once per type.
    """
    return _c_functions([operation.name for operation in operations], c_type == "f64")
