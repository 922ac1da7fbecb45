"""Programs that reach each way of arranging a loop nest, at the lengths where the ways differ."""

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import WITH_EMPTY, check, check_expressions, ragged

rng = np.random.default_rng(5)


def test_pairwise_sums_span_several_blocks(device):
    lengths = [*WITH_EMPTY, 255, 256, 257, 300]
    points, masses = ragged(
        lengths, rng.normal(size=(sum(lengths), 3)), rng.random(sum(lengths)), device=device
    )
    texts = [
        "(m[:, None] * m / np.sqrt(((p[:, None] - p) ** 2).sum(axis=-1) + 0.01)).sum()",
        "(p[:, None, 0] < p[:, 1]).sum()",
        "(m[:, None] - p[:, 2]).max(initial=0)",
    ]
    check_expressions(texts, {"p": points, "m": masses})


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_folds_of_narrow_integers_at_each_vector_width(device, dtype):
    lengths = [1, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 64 * 256, 64 * 256 + 1]
    values = rng.integers(1, 100, sum(lengths)).astype(dtype)
    # Each group's extremes are at its end, where a wrong mask would miss them or pass them on.
    values[np.cumsum(lengths) - 1] = 100 + np.arange(len(lengths))[::-1]
    texts = ["x.max()", "(-x).min()", "x.argmax()", "(x > 110).any()", "(x > 0).all()"]
    texts += ["x[::-2].max()", "np.bincount(x)", "np.bincount(x[:0])", "np.bincount(x > 50)"]
    check_expressions(texts, {"x": ragged(lengths, values, device=device)[0]})


@pytest.mark.parametrize("terms", [0, 3, 7, 8, 9, 40])
def test_a_shared_axis_may_be_shorter_or_longer_than_a_vector(device, terms):
    [tokens] = ragged(WITH_EMPTY, rng.integers(0, 9, sum(WITH_EMPTY), np.int32), device=device)
    query = rd.asarray(rng.integers(0, 9, terms, np.int32), device=device)
    texts = ["np.log1p((t[:, None] == q).sum(axis=0)).sum()", "(t[:, None] == q).sum(axis=0)"]
    check_expressions(texts, {"t": tokens}, {"q": query})


def test_a_cheap_mask_may_skip_a_math_function(device):
    lengths = [0, 1, 2, 3, 9, 40] * 8
    flags = rng.random(sum(lengths)) < 0.1
    x, flags = ragged(lengths, rng.normal(size=sum(lengths)), flags, device=device)
    texts = [
        "(f & (np.cosh(x) > 1.2) & (np.cosh(x) < 3)).any()",
        "(~f | (np.sin(x) > 0)).all()",
        "(np.exp(x) > 1) & f",
        "((np.tan(x) > 0) & f | (x > 2)).sum()",
        "np.where(f & (np.cos(x) > 0.5), np.cos(x), 0)",
    ]
    check_expressions(texts, {"x": x, "f": flags})


@pytest.mark.parametrize("width", [8, 21])
def test_rows_with_repeated_indices_are_stored_in_order(device, width):
    def scattered(ids, rows):
        last, total = np.zeros((3, width), rows.dtype), np.zeros((3, width), rows.dtype)
        last[ids] = rows
        np.add.at(total, ids, rows)
        return last, total

    count = sum(WITH_EMPTY)
    columns = rng.integers(-3, 3, count), rng.normal(size=(count, width)).astype(np.float32)
    check(scattered, *ragged(WITH_EMPTY, *columns, device=device))


def test_a_load_never_moves_above_the_check_of_its_index(device):
    @rd.per_segment
    def total(at, repeats, *, table):
        result = 0.0
        for _ in range(repeats):
            result += table[at]
        return result

    at, table = rd.asarray([1, 2**44], device=device), rd.arange(4.0, device=device)
    check(total, at, rd.asarray([2, 0], device=device), table=table)
    with pytest.raises(IndexError, match="in segment 1"):
        total(at, rd.asarray([2, 1], device=device), table=table)
