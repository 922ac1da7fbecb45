"""Segment operations that write into a given array, as `raddle.torch` needs for its results."""

import numpy as np
import pytest
import raddle as rd
from raddle import _raddle

SEGMENTS = rd.Segments.from_ids([2, 0, 2, 3, 0])
LAYOUTS = {
    "contiguous": lambda rows, device: rd.full((rows, 4), 9, "float32", device=device),
    "strided": lambda rows, device: rd.full((4, rows), 9, "float32", device=device).T,
    "offset": lambda rows, device: rd.full(rows * 4 + 1, 9, "float32", device=device)[1:].reshape(
        rows, 4
    ),
}


@pytest.mark.parametrize("blank", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("op", ["sum", "max", "last", "var"])
@pytest.mark.parametrize("indices", [None, [4, 4, 0, 1, 2]])
@pytest.mark.parametrize("where", [None, [True, False, True, False, True]])
def test_reductions(device, rng, blank, op, indices, where):
    x = rd.asarray(rng.random((5, 4), "float32"), device=device)
    y, backward = rd.segment_reduce_vjp(x, SEGMENTS, op, indices=indices, where=where, empty=x[0])
    pooled, gradient = blank(4, device), blank(5, device)
    _raddle._reduce_into(pooled, x, SEGMENTS, op, (indices, None, where, x[0]))
    _raddle._gradients_into(gradient, backward, y)
    assert (pooled.tolist(), gradient.tolist()) == (y.tolist(), backward(y).tolist())


@pytest.mark.parametrize("blank", LAYOUTS.values(), ids=LAYOUTS)
def test_softmax(device, rng, blank):
    x = rd.asarray(rng.random((5, 4), "float32"), device=device)
    y, backward = rd.segment_softmax_vjp(x, SEGMENTS)
    shares, gradient = blank(5, device), blank(5, device)
    _raddle._softmax_into(shares, x, SEGMENTS)
    _raddle._softmax_backward_into(gradient, y, SEGMENTS, x)
    assert (shares.tolist(), gradient.tolist()) == (y.tolist(), backward(x).tolist())


def test_an_unsuitable_destination_is_refused():
    x = rd.ones((5, 4), device="cpu")
    with pytest.raises(ValueError, match=r"out is float64 of shape \(4, 5\)"):
        _raddle._softmax_into(rd.zeros((4, 5), device="cpu"), x, SEGMENTS)
    frozen = np.zeros((5, 4))
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        _raddle._softmax_into(rd.asarray(frozen, device="cpu"), x, SEGMENTS)
    assert not frozen.any()
