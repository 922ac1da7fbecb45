"""Kernels that only stream memory touch at most 1.25 times the bytes that they need."""

import numpy as np
import pytest
import raddle as rd

DEVICE = "cuda:0"
# The least size at which kernels are specialized.
SIZE = 1 << 20
LIMIT = 1.25


def ones(shape, dtype="f4"):
    return rd.asarray(np.ones(shape, dtype), device=DEVICE)


def random(shape):
    return np.random.default_rng(0).random(shape)


def row_gather(width):
    rows = SIZE // width
    ids = rd.asarray(random(rows).argsort(), device=DEVICE)
    return lambda x, ids: x[ids], ones((rows, width)), ids


def mask_select(shape, density):
    return (
        lambda x, keep: x[keep],
        ones(shape),
        rd.asarray(random(shape[0]) < density, device=DEVICE),
    )


# Each gives a function and its operands. The call needs to read each operand and write its result.
JOBS = {
    "add": lambda: (rd.add, ones(SIZE), ones(SIZE)),
    "negative at an odd offset": lambda: (rd.negative, ones(SIZE + 1)[1:]),
    "compare": lambda: (lambda x: x > 0, ones(SIZE)),
    "copy": lambda: (rd.Array.copy, ones(SIZE)),
    "copy of part of each row": lambda: (rd.Array.copy, ones((1024, 2048))[:, :1024]),
    "transpose": lambda: (rd.Array.copy, ones((1024, 1024)).T),
    "transpose of bytes": lambda: (rd.Array.copy, ones((1024, 1024), "u1").T),
    "transpose to three columns": lambda: (rd.Array.copy, ones((3, SIZE // 2)).T),
    "narrowing cast": lambda: (lambda x: x.astype("f2"), ones(SIZE)),
    "widening cast": lambda: (lambda x: x.astype("f8"), ones(SIZE, "u1")),
    "gather of rows of 64": lambda: row_gather(64),
    "gather of rows of 16": lambda: row_gather(16),
    "mask select of half": lambda: mask_select((SIZE,), 0.5),
    "mask select of most": lambda: mask_select((SIZE,), 0.9),
    "mask select of rows": lambda: mask_select((SIZE // 16, 32), 0.9),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_streaming_kernel_wastes_few_bytes(standin, job):
    call, *operands = JOBS[job]()
    with standin.counting_sectors() as traffic:
        result = call(*operands)
    needed = sum(array.nbytes for array in (*operands, result))
    assert 0.9 <= traffic.bytes / needed <= LIMIT, traffic.by_kernel
