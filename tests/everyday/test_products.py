"""Products, diagonals, norms, convolution and interpolation, compared with NumPy."""

import itertools
import operator

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES, NUMPY_DTYPES, assert_equal, assert_same_layout, outcome


def whole(shape, dtype="float64", seed=0):
    """Small whole numbers, whose sums of products are exact in any order."""
    parts = np.random.default_rng(seed).integers(-2, 4, (2, *np.broadcast_shapes(shape)))
    return np.asarray(parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(
        dtype
    )


def compare(device, name, *args, rtol=0, **options):
    """Calls a function of both libraries, and compares their results or exception types."""
    find = operator.attrgetter(name)
    expected = outcome(lambda: find(np)(*args, **options))
    moved = [rd.asarray(x, device=device) if isinstance(x, np.ndarray) else x for x in args]
    if isinstance(expected, Exception):
        with pytest.raises(TypeError if isinstance(expected, TypeError) else type(expected)):
            find(rd)(*moved, **options)
        return
    actual = find(rd)(*moved, **options)
    if not isinstance(expected, tuple):
        actual, expected = [actual], [expected]
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype, ours.device) == (theirs.shape, theirs.dtype, device)
        if rtol:
            np.testing.assert_allclose(ours.numpy(), theirs, rtol, rtol)
        else:
            np.testing.assert_array_equal(ours.numpy(), theirs)
        if isinstance(theirs, np.generic):
            hash(ours)


LENGTHS = {"i": 2, "j": 3, "k": 4, "l": 5, "A": 3, "u": 1, "z": 0, ".": 2}
SUBSCRIPTS = """
    ij,jk ij,jk->ki ij,ij ij,ij->i ij,ji-> i,j i,j-> ii iij->j iji,jk jA ij-> iu->i ,ij ,
    ...ij,...jk i...,i... ...i,j->j... ijk,jil->kl lij,ljk->lik i,i,i->i ij,ik,il->jkl iz,zj i,z->i
    ij,jk,kl,li ijk,k,j,l->li iu,uj ij,kj,kl->il ij,k,jk,i,l,l->j
""".split()  # noqa: SIM905


def operands_for(subscripts, dtype):
    terms = subscripts.split("->")[0].replace("...", "..").split(",")
    return [whole([LENGTHS[x] for x in term], dtype, nth) for nth, term in enumerate(terms)]


def test_einsum(device):
    for subscripts in SUBSCRIPTS:
        compare(device, "einsum", subscripts, *operands_for(subscripts, "float64"))
    compare(device, "einsum", "ij,ij->j", whole((1, 3)), whole((4, 1)))
    compare(device, "einsum", "...i,...i", whole((5, 1, 3)), whole((4, 3)))
    compare(device, "einsum", whole((2, 3)), [30, 1], whole((3, 4)), [1, 2])
    compare(device, "einsum", whole((2, 3, 4)), [..., 0], [1.0, 2, 3, 4], [0], [0, ...])


@pytest.mark.parametrize("dtype", NUMPY_DTYPES, ids=str)
def test_each_dtype_gives_numpys_result(dtype):
    a, b, matrix = whole(7, dtype), whole(3, dtype, 1), whole((3, 3), dtype, 2)
    for subscripts in ["ij,jk", "ij->j", "ii", "i,j->", "ij,ik,il->jkl"]:
        compare("cpu", "einsum", subscripts, *operands_for(subscripts, dtype))
    for name in ["outer", "kron", "convolve", "correlate", "polyval"]:
        compare("cpu", name, b, a)
        compare("cpu", name, b, a.real.astype("int8"))
    for name in ["inner", "vdot", "cross", "trapezoid", "linalg.vecdot", "linalg.matmul"]:
        compare("cpu", name, matrix, matrix.T)
    for name in ["trace", "diag", "gradient", "linalg.norm"]:
        compare("cpu", name, matrix, rtol=1e-3 if name == "linalg.norm" else 0)
    compare("cpu", "linalg.matrix_power", matrix, 3)
    compare("cpu", "interp", a.real, [-1, 1, 2], b)


@pytest.mark.parametrize("dtype", [x for x in DTYPES if x not in NUMPY_DTYPES], ids=str)
def test_bfloat16_stays_bfloat16(dtype):
    a = whole(3)
    for name in ["outer", "kron", "convolve", "cross", "vdot", "polyval", "trapezoid"]:
        expected = np.asarray(getattr(np, name)(a, a[::-1])).astype(dtype)
        assert (getattr(rd, name)(a.astype(dtype), a[::-1].astype(dtype)) == expected).all()
        assert getattr(rd, name)(a.astype(dtype), a.astype(dtype)).dtype == dtype
    assert rd.einsum("i,i,i", *[a.astype(dtype)] * 3).dtype == dtype


def test_einsum_gives_views_where_numpy_does(device):
    a = whole((3, 3, 2))
    for subscripts in ["ijk", "kji", "iij->ji", "ii...->...i"]:
        x = rd.asarray(a, device=device, copy=True)
        view = rd.einsum(subscripts, x)
        assert_same_layout(view, np.einsum(subscripts, a))
        view[...] = 9
        assert int((x == 9).sum()) == view.size
    assert not rd.may_share_memory(rd.einsum("iu->i", x[:, :1, 0]), x)
    assert not rd.einsum("ii->i", x[0, 0].broadcast_to((2, 2))).flags.writeable


def test_einsum_options():
    a = np.full((2, 3), 100, "int8")
    compare("cpu", "einsum", "ij,ij->i", a, a, dtype="int32")
    compare("cpu", "einsum", "ij,ij->i", a / 3, a, dtype="int32")
    compare("cpu", "einsum", "ij,ij->i", a / 3, a, dtype="int32", casting="unsafe")
    compare("cpu", "einsum", "ij,kj", a, a, optimize="greedy")
    for out in [rd.zeros(2), np.zeros(2, ">f8")]:
        assert rd.einsum("ij,ij->i", a, a, out=out) is out
        assert out.tolist() == [30000, 30000]
    assert rd.einsum("ij,kj", a, a, order="F").flags.f_contiguous
    assert rd.einsum("ij,kj->ki", a, a, order="C").flags.c_contiguous
    with pytest.raises(TypeError, match="float64 to int8"):
        rd.einsum("ij->i", a / 3, out=rd.zeros(2, "int8"))


@pytest.mark.parametrize(
    "subscripts", ["i", "ijk", "ii", "ij,j", "i1", "i..j", "ij->k", "ij->ii", "...j->j", "ij->i->"]
)
def test_einsum_refuses_bad_subscripts(subscripts):
    with pytest.raises(ValueError, match="einsum: "):
        rd.einsum(subscripts, rd.ones((2, 3)))


def test_einsum_keeps_its_partial_products_small():
    # Multiplied from the left, this chain would need 80 GB.
    v = rd.ones(100_000)
    assert rd.einsum("i,j,j,k,k->i", v, v, v, v, v)[0] == 1e10
    # Every pair of these has a product that is much larger than the operands and the result.
    a = whole((9001, 16))
    compare("cpu", "einsum", "ia,ib,ic->abc", a, a[::-1], a + 1)
    b = whole((104, 104))
    expected = np.einsum("ia,ib,ic,ab,bc,ac->i", *[b] * 6, optimize=("greedy", 1 << 30))
    assert_equal(rd.einsum("ia,ib,ic,ab,bc,ac->i", *[b] * 6), expected)


def test_products_of_two_arrays(device):
    shapes = [(), (3,), (2, 3), (4, 1, 3), (0, 3), (3, 2)]
    for first, second in itertools.product(shapes, repeat=2):
        for name in ["outer", "inner", "vdot", "kron", "linalg.outer"]:
            compare(device, name, whole(first), whole(second, seed=1))
    compare(device, "vdot", whole(4, "complex64"), [1j, 2, 3, 4])
    compare(device, "vdot", *(whole(140_000, "complex128", seed)[::-1] for seed in (0, 1)))
    compare(device, "outer", [1, 2], whole(3))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_cross(device):
    a, b = whole((3, 4, 3)), whole((3, 4, 3), seed=1)
    for options in [{}, {"axis": 0}, {"axisc": 0}, {"axis": 1}, {"axisa": 3}, {"axisc": 3}]:
        compare(device, "cross", a, b, **options)
    compare(device, "cross", a, [1, 2, 3])
    compare(device, "cross", whole((3, 2, 25_000), "int8"), b[0, :3, :1], axis=0)
    compare(device, "linalg.cross", a, b, axis=0)
    compare(device, "linalg.cross", a[..., :2], b)
    flat_a, flat_b = a * [1, 1, 0], b * [1, 1, 0]
    x, y = rd.asarray(a, device=device), rd.asarray(b, device=device)
    assert (rd.cross(x[..., :2], y) == np.cross(flat_a, b)).all()
    assert (rd.cross(x, y[..., :2]) == np.cross(a, flat_b)).all()
    assert (rd.cross(x[..., :2], y[..., :2]) == np.cross(a, b)[..., 2]).all()


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "complex64"])
def test_many_cross_products_of_other_dtypes(dtype):
    compare("cpu", "cross", whole((50_000, 3), dtype), whole((50_000, 3), dtype, 1))


def test_diagonals(device):
    a = whole((3, 4, 2))[::-1]
    for offset, axes in itertools.product([0, 1, -2, 7], [(0, 1), (-1, 0), (1, 1), (0, 3)]):
        compare(device, "diagonal", a, offset, *axes)
        compare(device, "trace", a, offset, *axes)
    for offset, x in itertools.product([0, 2, -1], [a, a[0], a[0, 0], a[0, 0, :0]]):
        compare(device, "diag", x, offset)
        compare(device, "linalg.diagonal", x, offset=offset)
        compare(device, "linalg.trace", x, offset=offset)
    assert_same_layout(rd.diagonal(a, 1), np.diagonal(a, 1))


def test_norms(device):
    a = whole((3, 4, 2))
    for order in [None, 1, -1, np.inf, -np.inf, "fro", 0, 3]:
        for axis in [None, 1, (0, 1), (2, 0), (1, 1), (0, 1, 2), 3]:
            compare(device, "linalg.norm", a, order, axis, rtol=1e-13)
        compare(device, "linalg.norm", a[0], order, keepdims=True, rtol=1e-13)
        compare(device, "linalg.matrix_norm", a, ord=order, rtol=1e-13)


def test_matrix_power(device):
    for n in [0, 1, 2, 5, 6, 1.5]:
        compare(device, "linalg.matrix_power", whole((2, 3, 3)), n)
    compare(device, "linalg.matrix_power", whole((2, 3)), 2)


def test_decompositions_are_left_to_numpy():
    a = np.array([[4.0, 1], [1, 3]])
    x = rd.asarray(a, device="cpu")
    assert np.shares_memory(np.asarray(x), a)
    for name in ["svd", "inv", "solve", "eig", "eigh", "lstsq", "det", "qr", "cholesky", "pinv"]:
        with pytest.raises(AttributeError, match=rf"numpy\.linalg\.{name}\b.*own memory"):
            getattr(rd.linalg, name)
        count = 2 if name in ("solve", "lstsq") else 1
        function = getattr(np.linalg, name)
        np.testing.assert_equal(function(*[x] * count), function(*[a] * count))
    for name, order in [("norm", 2), ("norm", -2), ("norm", "nuc"), ("matrix_power", -1)]:
        with pytest.raises(TypeError, match=rf"Use numpy\.linalg\.{name}"):
            getattr(rd.linalg, name)(x, order)
        function = getattr(np.linalg, name)
        np.testing.assert_equal(function(x, order), function(a, order))


def test_short_convolutions(device):
    for name, mode in itertools.product(["convolve", "correlate"], ["full", "same", "valid", "no"]):
        for n, m in [(7, 3), (7, 4), (4, 7), (3, 6), (4, 4), (1, 1), (0, 2)]:
            compare(device, name, whole(n), whole(m, seed=1), mode)
    compare(device, "correlate", whole(2, "complex128"), whole(5, "complex128", 1), "same")
    compare(device, "convolve", whole((2, 2)), [1])


def test_long_convolutions(device):
    for n, m, mode in [(60_000, 5, "same"), (3001, 130, "full"), (700, 801, "same")]:
        a, v = whole(n), whole(m, seed=1)
        compare(device, "convolve", a, v, mode)
        # A NaN or an infinity reaches only the windows that hold it.
        a[n // 2] = np.nan
        compare(device, "correlate", a, v, mode)
    compare(device, "convolve", np.arange(1.0, 6), [np.inf, 1, 2])


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "complex64"])
def test_long_convolutions_of_other_dtypes(dtype):
    for width in [7, 100]:
        compare("cpu", "convolve", whole(40_000, dtype)[::-1], whole(width, dtype, 1))


@pytest.mark.parametrize("repeats", [1, 1000], ids=["few", "many"])
def test_interp(device, repeats):
    xp = np.array([0, 1, 1, 2, 3, 4, 5, 6.5, 7])
    fp = np.array([1, 2, 5, np.inf, np.inf, 3, np.nan, 0.1, -4])
    x = np.tile(np.r_[np.arange(-1, 8, 0.25), np.nan, np.inf, -np.inf], repeats)
    for points in [x, np.sort(x), np.random.default_rng(0).permutation(x).reshape(3, -1)]:
        compare(device, "interp", points, xp, fp, rtol=1e-14)
    compare(device, "interp", x, xp, fp, -7, 9, rtol=1e-14)
    compare(device, "interp", x, [5, -1, 2.5], [1, 2, 4], period=-4, rtol=1e-14)
    compare(device, "interp", np.linspace(-1, 8, 40 * repeats), xp, fp, -7, 9, rtol=1e-14)
    compare(device, "interp", x, [2], [3], right=1)


def test_interp_of_scalars_and_bad_samples():
    compare("cpu", "interp", np.array(0.5), [0, 1], [2, 4j])
    compare("cpu", "interp", np.array([-1, np.nan]), [0, 1], [2, 4j], 1j)
    for xp, fp in [([], []), ([0, 1], [1]), ([[0, 1]], [[0, 1]]), (np.array([1j]), [1])]:
        compare("cpu", "interp", np.ones(2), xp, fp)
    compare("cpu", "interp", np.ones(2), [0], [1], period=0)


def test_trapezoid_and_polyval(device):
    y = whole((3, 4))
    for axis in [0, -1]:
        compare(device, "trapezoid", y, dx=0.25, axis=axis)
        compare(device, "trapezoid", y, whole(y.shape[axis], seed=1), axis=axis)
        compare(device, "trapezoid", y, y**2, axis=axis)
    compare(device, "trapezoid", y[0, :1])
    for p, x in [([1, 2, 3], y), (y, y[0]), (y[0], 2), ([], y), ([2], np.array([np.inf]))]:
        compare(device, "polyval", p, x)


def test_gradient(device):
    f, uneven = whole((4, 5)), np.array([0, 1, 3, 3.5, 6])
    for edge_order in [1, 2, 3]:
        for spacings in [(), (0.5,), (2, uneven), (np.arange(4), 3), (1, 2, 3), (uneven, 1)]:
            compare(device, "gradient", f, *spacings, edge_order=edge_order, rtol=1e-14)
        compare(device, "gradient", f, uneven, axis=-1, edge_order=edge_order, rtol=1e-14)
        compare(device, "gradient", f[0, :2], edge_order=edge_order)


def test_numpys_functions_stay_on_the_device(device):
    x = rd.asarray(whole((3, 3)), device=device)
    results = np.einsum("ij,jk", x, x), np.linalg.norm(x, axis=0), np.interp(x, [0, 1], [1, 0])
    assert all(result.device == device for result in results)
    assert_equal(np.trace(x, 1), np.trace(x.numpy(), 1))
