"""`matmul` and the other products, against NumPy."""

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import assert_equal, check, random_array

from axes.common import assert_total, dtypes, fewer, widened

pytestmark = pytest.mark.sweep


@fewer
@given(data=st.data())
def test_matmul(target, data):
    m, k, n = (data.draw(st.sampled_from([0, 1, 1, 2, 3, 9, 33, 70, 300])) for _ in range(3))
    batch = data.draw(st.sampled_from([(), (), (3,), (2, 1)]))
    left, right = (
        data.draw(st.sampled_from([(k,), matrix, (*batch, *matrix)])) for matrix in [(m, k), (k, n)]
    )
    a = data.draw(sts.twins(target, st.just(left), dtypes))
    b = data.draw(
        sts.twins(target, st.just(right), st.sampled_from([a.numpy.dtype, np.dtype("f4")]))
    )
    wide = widened(a.numpy), widened(b.numpy)
    assert_total(
        a.ours @ b.ours,
        np.asarray(a.numpy @ b.numpy),
        wide[0] @ wide[1],
        abs(wide[0]) @ abs(wide[1]),
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("length", [33, 128, 5001])
def test_a_product_with_a_vector_is_the_sum_of_its_terms(rng, dtype, length):
    a, v = (rd.asarray(random_array(rng, s, dtype), device="cpu") for s in [(40, length), length])
    expected = np.asarray((a * v).sum(axis=1))
    assert_equal(a @ v, expected)
    assert_equal(v @ a.T, expected)


def test_the_other_products(device, rng):
    a, b = (rng.integers(-9, 9, (*shape, 2)) @ [1, 1j] for shape in [(2, 3, 4), (3, 4, 3)])
    x = rd.asarray(a, device=device)
    for name, other, options in [
        ("tensordot", b, {}),
        ("tensordot", b, {"axes": 0}),
        ("tensordot", b, {"axes": ([2, 1], [1, -1])}),
        ("tensordot", b, {"axes": 1}),
        ("vecdot", b[..., 0], {}),
        ("vecdot", b[..., 0], {"axis": -2}),
        ("dot", b, {}),
        ("dot", b[0], {}),
        ("dot", 2, {}),
        ("matmul", b, {}),
    ]:
        check(
            lambda: getattr(rd, name)(x, other, **options) + 0,
            lambda: getattr(np, name)(a, other, **options) + 0,
        )
    square = rd.asarray([[1, 2], [3, 4]], device=device)
    square @= square
    assert_equal(np.eye(2, dtype=int) @ square, [[7, 10], [15, 22]])
    with pytest.raises(ValueError, match=r"matmul: shapes \(2, 2\) and \(3,\) do not fit"):
        square @ [1, 2, 3]


def test_matmul_with_the_most_axes(device):
    x = rd.full((2, *[1] * 62, 1), 3, device=device)
    assert_equal(x @ x, np.full(x.shape, 9))
