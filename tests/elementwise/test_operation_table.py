"""Checks every entry of the table of operations, so that a new entry is tested at once."""

import math

import numpy as np
import pytest
import raddle as rd
from raddle._api.operation_table import OPERATIONS
from support.kernel_source import kernel_of

DIFFERENTIABLE = [op for op in OPERATIONS.values() if op.derivatives]
# The operations that a kernel calls through raddle-math's loops or computes with one instruction.
FLOAT_FUNCTIONS = [op for op in OPERATIONS.values() if op.loop_index is not None]
# The range to sample operands from, where it is not (-3, 3).
DOMAINS = {
    **dict.fromkeys(["sqrt", "log", "log2", "log10", "pow"], (0.1, 3)),
    **dict.fromkeys(["asin", "acos", "atanh", "log1p", "tan"], (-0.9, 0.9)),
    "acosh": (1.1, 3),
}
STEP = 1e-6


def call(op, operands):
    return getattr(rd, op.name)(*(rd.asarray(x, device="cpu") for x in operands)).numpy()


def evaluate(formula, op, operands):
    """Evaluates a derivative's text, which may name the operands, the result `y` and `pi`."""
    values = dict(zip("abc", operands, strict=False), y=call(op, operands))
    names = {name: getattr(rd, name) for name in OPERATIONS} | {"pi": math.pi}
    names |= {name: rd.asarray(value, device="cpu") for name, value in values.items()}
    return np.asarray(rd.asarray(eval(formula, names), device="cpu"), float)


@pytest.mark.parametrize("op", DIFFERENTIABLE, ids=lambda op: op.name)
def test_derivatives_match_finite_differences(rng, op):
    assert len(op.derivatives) == op.arity
    operands = rng.uniform(*DOMAINS.get(op.name, (-3, 3)), (op.arity, 200))
    # Stay away from zero, where several operations have a pole.
    operands = operands[:, (abs(operands) > 0.1).all(axis=0)]
    if op.name == "where":
        operands[0, ::2] = 0
    for nth, formula in enumerate(op.derivatives):
        # The step is relative, so that a condition of zero stays false.
        step = np.zeros_like(operands)
        step[nth] = STEP * operands[nth]
        rise = call(op, operands + step) - call(op, operands - step)
        slope = np.divide(rise, 2 * step[nth], out=np.zeros_like(rise), where=step[nth] != 0)
        np.testing.assert_allclose(evaluate(formula, op, operands), slope, 1e-6, 1e-6)


def test_only_known_float_operations_lack_a_derivative():
    real_valued = [op for op in OPERATIONS.values() if "f" in op.kinds and not op.returns_bool]
    assert {op.name for op in real_valued if not op.derivatives} == {"gamma", "lgamma"}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_kernel_gives_the_bits_of_the_eager_call(tmp_path, rng, dtype):
    special = [0.0, -0.0, 1, -1, 0.5, 2.5, 1e-40, 1e30, np.inf, -np.inf, np.nan]
    pairs = np.reshape(np.meshgrid(special, special), (2, -1))
    x = np.hstack([pairs, rng.normal(size=(2, 200)) * 3]).astype(dtype)
    lines = ["i = rd.global_id(0)", "a, b = x[0, i], x[1, i]"]
    for nth, op in enumerate(FLOAT_FUNCTIONS):
        lines.append(f"out[{nth}, i] = rd.{op.name}({', '.join('ab'[: op.arity])})")
    out = rd.zeros((len(FLOAT_FUNCTIONS), x.shape[1]), dtype, device="cpu")
    kernel_of(tmp_path, "\n".join(lines)).forall(x.shape[1])(out, x)

    for op, row in zip(FLOAT_FUNCTIONS, out.numpy(), strict=True):
        expected = call(op, x[: op.arity]).astype(dtype)
        np.testing.assert_array_equal(row, expected, op.name)
        assert (np.signbit(row) == np.signbit(expected))[~np.isnan(row)].all(), op.name
