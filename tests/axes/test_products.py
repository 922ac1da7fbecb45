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


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", [2, 3, 4, 7, 16, 45, 300])
def test_a_matrix_and_a_vector_in_any_layout(rng, dtype, width):
    matrix = rng.integers(-9, 9, (1201, 2 * width)).astype(dtype)
    for a in (matrix[:, :width].copy(), matrix[:, :width], matrix[::-1, ::2], matrix[:width].T):
        left, right = (rng.integers(-9, 9, 2 * n).astype(dtype) for n in a.shape)
        x = rd.asarray(a, device="cpu")
        for u, v in [(left[: len(a)], right[: a.shape[1]]), (left[::2], right[::-2])]:
            assert_equal(x @ v, a @ v)
            assert_equal(rd.matmul(u, x), u @ a)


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


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(7, 9001, 5), (48, 2500, 48), (131, 530, 277), (1100, 3, 700)], ids=str
)
def test_products_across_blocks_and_threads(rng, dtype, m, k, n):
    # Sums of products of small integers are exact in any order.
    a, b = (rng.integers(-3, 4, (*shape, 2)) @ [1, 1j] for shape in [(m, k), (k, n)])
    a, b = (own.astype(dtype) if dtype[0] == "c" else own.real.astype(dtype) for own in (a, b))
    for view in (lambda x: x, np.asfortranarray, lambda x: np.repeat(x, 2, 1)[::-1, ::-2]):
        x, y = (rd.asarray(view(own), device="cpu") for own in (a, b))
        np.testing.assert_array_equal(x @ y, view(a) @ view(b), strict=True)
        np.testing.assert_array_equal(x @ x.T, view(a) @ view(a).T, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_the_simd_level_changes_no_bit_of_a_product(rng, dtype):
    a, b = (rd.asarray(random_array(rng, s, dtype), device="cpu") for s in [(13, 2100), (2100, 37)])
    expected = (a @ b).numpy()
    for level in rd.simd_levels():
        rd.set_simd_level(level)
        assert_equal(a @ b, expected)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(3000, 50), (300, 333), (4, 70, 40)], ids=str)
def test_a_gram_matrix_has_the_bits_of_any_other_product(rng, dtype, shape):
    x = rd.asarray(random_array(rng, shape, dtype), device="cpu")
    assert_equal(x.mT @ x, (x.mT @ x.copy()).numpy())


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
@pytest.mark.parametrize("n", [2, 3, 5, 8, 11])
def test_batches_of_small_matrices(target, rng, dtype, n):
    a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in [(3, 1, 4, 3), (900, 3, n)])
    for right in (b, b.mT.copy().mT):
        x, y = (rd.asarray(own, device=target) for own in (a, right))
        np.testing.assert_array_equal(x @ y, a @ right, strict=True)
