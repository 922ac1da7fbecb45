"""The GPU kernels that pass rows through shared memory, at sizes around their tiles and routes."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal
from support.processes import succeeds

SCANS = [
    (4096,),
    (4097,),
    (9 * 1024,),
    (700, 3),
    (3, 4100),
    (4100, 3),
    (130, 33),
    (2, 17, 300),
    (40, 129, 2),
]

# The lengths fill less than one window, exactly one, and several, with long segments in between.
LENGTHS = {
    "tiny": lambda rng: rng.integers(0, 4, 600),
    "even": lambda rng: np.full(300, 16),
    "clustered": lambda rng: np.repeat([1, 256, 0, 255, 2], [300, 20, 300, 20, 300]),
    "gaps": lambda rng: rng.choice([0, 5, 40, 256, 257, 600], 60),
    "blocks": lambda rng: np.array([5000, 1, 10_001, 257, 5001]),
}


def on_both(gpu, call, array):
    """Returns the results of `call` on the GPU and on the CPU."""
    return call(rd.asarray(array, device=gpu)), call(rd.asarray(array, device="cpu")).numpy()


@pytest.mark.parametrize("shape", SCANS, ids=str)
def test_running_totals_have_the_bits_of_the_cpu(gpu, rng, shape):
    floats, integers = 1 + rng.normal(0, 0.01, shape).astype("f4"), rng.integers(-9, 9, shape, "i1")
    for axis in range(len(shape)):
        assert_equal(*on_both(gpu, lambda x, axis=axis: x[::-1].cumsum(axis), floats))
        assert_equal(rd.asarray(floats, device=gpu).cumprod(axis), floats.cumprod(axis))
        assert_equal(rd.asarray(integers, device=gpu).cumsum(axis), integers.cumsum(axis))


def test_a_running_sum_keeps_negative_zeros(gpu):
    zeros = rd.full(5001, -0.0, "f4", device=gpu)
    for sums in (zeros.cumsum(), rd.segment_cumsum(zeros, rd.Segments.from_lengths([1, 5000]))):
        assert np.signbit(sums.numpy()).all()


@pytest.mark.parametrize("size", [1, 2048, 2049, 4096, 4097])
def test_running_sums_of_a_vector_of_integers_wrap(gpu, rng, size):
    a = rng.integers(-(2**63), 2**63, 2 * size)
    x = rd.asarray(a, device=gpu)
    for dtype in ("i8", "u4"):
        assert_equal(x[::-2].cumsum(dtype=dtype), a[::-2].cumsum(dtype=dtype))
    assert_equal((x > 0).cumsum(), (a > 0).cumsum())


@pytest.mark.parametrize("width", [1, 3, 5, 8])
@pytest.mark.parametrize("name", LENGTHS)
def test_segments_have_the_bits_of_the_cpu(gpu, rng, name, width):
    lengths = LENGTHS[name](rng)
    values, segments = rng.random((lengths.sum(), width), "f4"), rd.Segments.from_lengths(lengths)
    indices, weights = rng.permutation(len(values)), 2 ** rng.integers(0, 4, len(values), "i1")
    for call in (
        lambda x: rd.segment_reduce(x, segments, "sum"),
        lambda x: rd.segment_reduce(x, segments, "sum", indices=indices, weights=weights),
        lambda x: rd.segment_cumsum(x, segments),
        lambda x: rd.segment_cumsum(x, segments, reverse=True),
        lambda x: rd.segment_broadcast(x[: len(lengths)], segments),
    ):
        assert_equal(*on_both(gpu, call, values))
    ids = rd.Segments.from_ids(segments.ids[indices], len(lengths))
    np.testing.assert_allclose(*on_both(gpu, lambda x: rd.segment_softmax(x, ids), values), 1e-5)


@pytest.mark.parametrize("shape", [(8192,), (8193,), (129, 70), (4200, 3), (3, 8200)], ids=str)
def test_reductions_of_one_piece_and_of_several(gpu, rng, shape):
    a = rng.integers(-50, 50, shape).astype("f4")
    x = rd.asarray(a, device=gpu)
    for axis in range(a.ndim):
        assert_equal(x.sum(axis), a.sum(axis))
        assert_equal(x.argmax(axis), a.argmax(axis))


def test_reductions_of_short_rows(gpu):
    """Only specialized kernels stage the rows."""
    script = """
        rng = np.random.default_rng(0)
        for dtype, name, widths in [
            ("f4", "sum", [2, 3, 7]), ("u1", "argmax", [33, 63]), ("f8", "min", [129, 255])
        ]:
            for width in widths:
                for rows in [2, 257]:
                    a = rng.integers(0, 200, (rows + 1, width)).astype(dtype)
                    found = getattr(rd.asarray(a)[1:], name)(1)
                    assert found.tolist() == getattr(a[1:], name)(1).tolist(), (dtype, width)
    """
    succeeds(script, RADDLE_DEVICE=gpu, RADDLE_SPECIALIZE_FROM=0)
