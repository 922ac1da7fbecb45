"""Augmented assignments are atomic, unless only one work-item can update each element."""

from types import SimpleNamespace

import numpy as np
import pytest
import raddle as rd
from numpy.lib.stride_tricks import as_strided
from support.kernel_source import kernel_of
from support.oracle import REAL, assert_equal

IDS = "i, j = rd.global_id(0), rd.global_id(1)\n"


def record_sources(kernel):
    """Returns a list that collects the code generated for each launch of `kernel`.

    A missing atomic seldom loses an update, so the tests look for the atomic in the code.
    """
    sources, compile_variant = [], kernel._compile

    def record(*request):
        variant = compile_variant(*request)
        sources.append(variant.source)
        return variant

    kernel._compile = record
    return sources


def test_all_add_to_one_element(tmp_path, device):
    out = rd.zeros(1, device=device)
    kernel_of(tmp_path, "out[0] += x[rd.global_id(0)]").forall(8)(out, np.ones(8))
    assert out.item() == 8


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_a_histogram_of_every_dtype(tmp_path, device, rng, dtype):
    ids = rng.permutation(np.arange(30_000) // 120)
    out = rd.zeros(251, dtype, device=device)[1:]
    kernel = kernel_of(tmp_path, "out[x[rd.global_id(0)]] += True", lanes=8)
    kernel.forall(len(ids))(out, ids)
    assert_equal(out, np.full(250, 120).astype(dtype))


@pytest.mark.parametrize(
    ("op", "dtype", "operand_dtype"),
    [
        ("-=", "u4", "u1"),
        ("-=", "f8", "f8"),
        ("+=", "f4", "f8"),
        ("+=", "i4", "i8"),
        ("*=", "i8", "i8"),
        ("/=", "f4", "f4"),
        ("^=", "u2", "u2"),
        ("<<=", "u8", "u1"),
    ],
)
def test_every_operator(tmp_path, device, op, dtype, operand_dtype):
    statement = f"out[i % 3 // 2] {op} x[i]"
    x, expected = np.full(29, 2, operand_dtype), np.ones(2, dtype)
    out = rd.array(expected, device=device)
    kernel_of(tmp_path, IDS + statement, lanes=8).forall(29)(out, x)
    for i in range(29):
        exec(statement, {"out": expected, "x": x, "i": i})
    assert_equal(out, expected)


def test_a_nan_and_subnormals_are_updated(tmp_path, device):
    tiny = np.float32(1e-44)
    out = rd.asarray([np.nan, 0], "f4", device=device)
    kernel_of(tmp_path, "out[0] *= 2\nout[1] += x").forall(8)(out, tiny)
    assert_equal(out, np.array([np.nan, 8 * tiny], "f4"))


def test_shared_arrays(tmp_path, device):
    body = """
        count, own = rd.shared(2, rd.int16), rd.local_id(0)
        count[own % 2] = 0
        rd.barrier()
        count[own % 2] += x[own]
        rd.barrier()
        out[rd.group_id(0)] = count[1]
    """
    out = rd.zeros(3, device=device)
    kernel_of(tmp_path, body, lanes=8)[3, 32](out, np.ones(32, "i2"))
    assert out.tolist() == [16] * 3


# In each case, the shapes and the argument make several work-items update the same element.
@pytest.mark.parametrize(
    ("body", "shape", "launch", "x"),
    [
        ("out[i] += 1", 4, (4, 16), 0),
        ("out[j, 0] += 1", (16, 1), (40, 16), 0),
        ("out[i + j] += 1", 60, (40, 16), 0),
        ("out[i * x + j] += 1", 400, (40, 16), 5),
        ("out[i * x] += 1", 1, 64, 0),
        ("out[i - x] += 1", 4, 8, 4),
        ("out[3 - i] += 1", 4, 8, 0),
        ("out[i // 2] += 1", 8, 16, 0),
        ("out[i] += 1\nout[i + 1] += 1", 17, 16, 0),
        ("out[i] += 1\nout[rd.global_size(0) - 1 - i] += 1", 16, 16, 0),
        ("out[i // 4, i % x] += 1", (4, 2), 16, 2),
        ("out[i // x, i % x] += 1", (2, 4), 8, -4),
        ("out[rd.local_id(0)] += 1", 1, 16, 0),
        ("for k in range(x): out[2 * i + k] += 1", 90, 40, 3),
        ("for k in range(i, x, 5): out[k] += 1", 400, 64, 400),
        ("k = i\nif i > 2: k = 2\nout[k] += 1", 3, 16, 0),
    ],
)
def test_an_index_that_only_looks_like_the_work_items_own(tmp_path, device, body, shape, launch, x):
    out, expected = rd.zeros(shape, int, device=device), np.zeros(shape, int)
    kernel = kernel_of(tmp_path, IDS + body, lanes=8)
    sources = record_sources(kernel)
    kernel.forall(launch)(out, x)
    assert device != "cpu" or "atomicrmw" in sources[-1]
    ids = SimpleNamespace(local_id=lambda _: 0, global_size=lambda _: launch)
    for i, j in np.ndindex(*np.append(launch, 1)[:2]):
        exec(body, {"rd": ids, "out": expected, "x": x, "i": i, "j": j})
    assert_equal(out, expected)


def test_arrays_that_overlap(tmp_path, device):
    kernel = kernel_of(tmp_path, IDS + "out[i] += 1\nx[i] += 1", lanes=8)
    a, b = rd.zeros(17, int, device=device), rd.zeros(16, int, device=device)
    kernel.forall(16)(a.as_strided([16], [0]), b)
    assert (a[0], b.tolist()) == (16, [1] * 16)

    kernel = rd.kernel(kernel.py_func)
    sources = record_sources(kernel)
    kernel.forall(16)(a[1:], a[:-1])
    assert a.tolist() == [17, *[2] * 15, 1]
    assert device != "cpu" or "atomicrmw" in sources[-1]


def test_a_copy_would_lose_updates_to_overlapping_arrays(tmp_path, device):
    kernel, swapped = kernel_of(tmp_path, IDS + "out[i] += 1\nx[i] += 1"), np.zeros(9, ">i8")
    if device == "cpu":
        kernel.forall(9)(swapped, swapped)
        assert swapped.tolist() == [2] * 9
        with pytest.raises(ValueError, match="out and x overlap"):
            kernel.forall(8)(swapped[1:], swapped[:-1])
    else:
        with pytest.raises(ValueError, match="overlaps itself"):
            kernel.forall(8)(as_strided(np.zeros(1), [8], [0]), rd.zeros(8, device=device))


@pytest.mark.parametrize(
    "body",
    [
        "out[rd.global_id(0), 0] += x[0]",
        "i = rd.global_id(0)\nout[i, 0] *= 2\nfor k in range(len(x)): out[i, k] += x[k]",
        "out[0, rd.group_id(0) * 64 + rd.local_id(0)] += 1",
        "out[0, len(x) - 1 - rd.global_id(0)] += 1",
        "for k in range(rd.global_id(0), len(x), rd.global_size(0)): out[0, k] += 1",
        "for k in range(len(x)): out[0, rd.global_id(0) * len(x) + k] += 1",
        "row, column = divmod(rd.global_id(0), len(x))\nout[row, column] += 1",
        "out[rd.global_id(0) % 4, rd.global_id(0) // 4] += 1",
        IDS + "out[i + 1, j + 1] += 1",
        IDS + "out[0, i * len(x) + j] += 1",
        "s = rd.shared(8, rd.int32)\ns[rd.local_id(0)] |= 1",
    ],
)
def test_the_work_items_own_element_needs_no_atomic(tmp_path, body):
    kernel = kernel_of(tmp_path, body)
    sources = record_sources(kernel)
    launch = kernel[(1, 1), (4, 8)] if "global_id(1)" in body else kernel[1, 8]
    launch(rd.zeros((9, 64), device="cpu"), np.zeros(8))
    [source] = sources
    assert "atomicrmw" not in source
    assert "cmpxchg" not in source
