"""Joining, splitting, padding, choosing and converting indices, each beside NumPy's function."""

import ml_dtypes
import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal, assert_same_order, outcome
from support.per_segment_oracle import expressions

# These run on every dtype. `v` is a vector of 6, `m` is 3 by 4, and `t` is 2 by 3 by 4.
ARRANGING = expressions("""
    np.atleast_1d(v[0]); np.atleast_2d(v, m, t); np.atleast_3d(v[0], v, m, t)
    np.shape(t); np.ndim(m); np.size(t); np.size(t, -1); np.size(t, (0, 2)); np.size(t, 3)
    np.fliplr(m); np.flipud(t); np.fliplr(v); [np.rot90(t, k, (2, 0)) for k in range(-1, 4)]
    np.rot90(m, 1, (0, -2)); np.rot90(v); np.rot90(t, 1, (0, 1, 2))
    np.vstack([m, v[:4]]); np.vstack(t); np.vstack([m, v]); np.vstack([]); np.vstack(iter([v]))
    np.hstack([v[0], v]); np.hstack([m, m[:, :0], m]); np.dstack([v, v]); np.dstack([m, m])
    np.column_stack([v[:3], m]); np.append(m, v); np.append(m, m[:1], 0); np.append(m, v, 0)
    np.block([[m, m[:, :1]], [v[:5]]]); np.block([[[v[0]]], [[v[1]]]]); np.block(m)
    np.block([[m], m]); np.block([[m], []]); np.block([(m, m)]); np.block([m, m.T])
    np.split(v, 3); np.split(m, i[:2], -1); np.split(v, [4, 2, 9]); np.split(v, 4)
    np.array_split(v, 4); np.array_split(v, 8); np.array_split(v, 0)
    np.hsplit(v, 2); np.hsplit(t, 3); np.vsplit(m, [1]); np.vsplit(v, 2); np.dsplit(t, 2)
    np.resize(m, (5, 5)); np.resize(m.T, 5); np.resize(v[:0], 2); np.resize(v, -1)
    np.delete(m, -1); np.delete(m, np.s_[3:0:-1], 1); np.delete(v, 6); np.delete(m, 0, 2)
    np.insert(m, 1, v[:3], 1); np.insert(m, [-1], v[:4], 0); np.insert(v, 7, v); np.insert(v, 6, v)
    np.pad(m, 1); np.pad(m, ((1, 2), (0, 3)), constant_values=((1, 0), (0, 1))); np.pad(m, {-1: 2})
    np.pad(m, (2, 1), "edge"); np.pad(m[:1], 3, "reflect"); np.pad(m[:0], ((0, 0), (1, 1)), "wrap")
    [np.pad(m, ((9, 1), (2, 14)), mode) for mode in ("reflect", "symmetric", "wrap")]
    np.pad(m, -1); np.pad(m, 1.0); np.pad(m, [1, 2, 3]); np.pad(m[:0], 1, "edge")
    np.pad(m, 1, "mirror"); np.pad(m, 1, "edge", end_values=1)
    np.pad(v, (i[0], 2), constant_values=(v[0], v[1])); np.shape([v, v]); np.shape([v, m])
    np.copyto(m, v[:4]); np.copyto(v[1:], v[:-1]); np.copyto(v, m); np.copyto([1], v)
    np.fill_diagonal(m, v[0]); np.fill_diagonal(t[:, :2, :2], v); np.fill_diagonal(t, 1)
""")
CHOOSING = expressions("""
    np.delete(m, i[:3], 1); np.delete(v, b); np.delete(v, np.s_[::2]); np.delete(v, [])
    np.delete(v, b[:2]); np.delete(v, [0, 6]); np.delete(v, [0.0, 1.0])
    np.insert(v, i, v); np.insert(m, [-1, 3, 0], v[0], 1); np.insert(v, b, v[0])
    np.insert(v, np.s_[::2], v[:3]); np.insert(v, [], []); np.insert(v, [0, 7], v[0])
    np.compress(b, v); np.compress(b[:2], m, 1); np.compress(b, m, 0); np.compress(m, m)
    np.extract(b.reshape(2, 3), m); np.argwhere(t); np.argwhere(v); np.argwhere(v[1])
    np.select([b, i > 0], [v, v[::-1]], v[0]); np.select([i], [v]); np.select([b], [])
    np.choose(i, v); np.choose(i[:4], m, mode="wrap"); np.choose(i, [v, v[0]], mode="clip")
    np.choose(i, [v, v]); np.choose(i[:3, None] % 2, [v, v[::-1]]); np.choose(b, [v, v[0]], v)
    np.put(m.T, i - 2, v[:4]); np.put(v, [0, 6], v[3]); np.put(v, [-7, 8], v[:2], "wrap")
    np.put(v, [-7, 8], v[2:4], "clip"); np.put(v, i, []); np.put(v[:0], 0, v, "wrap")
    np.putmask(v, b, m[0]); np.putmask(v, b, v[2]); np.putmask(m, b, v); np.place(v, b, m[1, :2])
    np.copyto(v, v[::-1], where=b); np.copyto(v, v, where=i); np.fill_diagonal(v[:, None], m, True)
    m[np.ix_(i[:2], b[:4])]; np.ix_(m)
""")
COMPUTING = expressions("""
    [np.pad(m, (1, 2), mode) for mode in ("maximum", "minimum", "mean", "median")]
    np.pad(t, 1, "median", stat_length=(1, 2)); np.pad(v, 1, "maximum", stat_length=0)
    np.pad(m, (2, 4), "linear_ramp", end_values=(8, 0))
    [np.pad(m, (7, 2), mode, reflect_type="odd") for mode in ("reflect", "symmetric")]
    np.degrees(m); np.radians(m); np.rad2deg(v[1]); np.deg2rad(v)
    np.r_[v, 1, 0:3]; np.c_[v, v]; np.r_["1,2,0", v, v]; np.r_["0,3,1", v, v]; np.r_[v, "0"]
    np.select([b], [v], 1); np.choose(b, [v, 1.5]); np.copyto(v, 1); np.copyto(v, 1.5, "unsafe")
    np.copyto(v, 1.5); np.hstack([v, i]); np.vstack([v, i], dtype="int64")
""")
INDEXING = expressions("""
    np.unravel_index(i * 7, (2, 3, 4)); np.unravel_index(i, (2, 3), "F"); np.unravel_index(i, 9)
    np.unravel_index(m.argmax(), m.shape); np.unravel_index(i, 3); np.unravel_index(i - 1, (3, 3))
    np.unravel_index(i * 1.0, 9); np.unravel_index(i[2], ()); np.unravel_index(i, (2**40, 2**40))
    np.ravel_multi_index((i, 1, i[:, None]), (4, 2, 5)); np.ravel_multi_index((i, i), (3, 4))
    np.ravel_multi_index((i - 2, i), (3, 2), ("wrap", "clip"), "F"); np.ravel_multi_index([i], ())
    np.tril_indices_from(m); np.triu_indices_from(m, 1); np.diag_indices_from(m[:, :3])
    np.mgrid[: i[1], 0:1:3j]; np.ogrid[i[0] : 2 : 0.25, 1:3]; np.mgrid[i[0] : 9 : 2]
""")
CREATING = expressions("""
    np.identity(3, int); np.tri(0); [np.tri(3, 4, k, "int8") for k in range(-4, 6)]
    np.tril_indices(4, -1, 3); np.triu_indices(3, 1); np.diag_indices(2, 3)
    np.indices((2, 3)); np.indices((2, 0), "int8", True); np.indices(()); list(np.ndindex(2, 1))
    np.mgrid[-1:1:5j]; np.mgrid[0:1:0.3, 3:0:-1]; np.ogrid[0:1:1j, :2]; np.r_[0:1:3j, 2, [3]]
    np.logspace(0, 15, 16, dtype=int); np.geomspace(1, 1000, 4); np.logspace(0, 1, -1)
    np.geomspace(0, 1); np.geomspace(1, 2, 0); np.geomspace(3, 5, 1); np.shape([[1, 2]])
""")
ROUNDED = expressions("""
    np.angle(v - 2); np.angle(v - 1j * v[::-1], True); np.logspace(v[0], 2, 7, False, 3)
    np.logspace(v[:2], 1, 4, base=v[3:, None] + 2, axis=-1); np.geomspace(-v - 1, -100, 5, axis=1)
    np.geomspace(v[0] + 1j, -4, 5)
""")
DTYPES = [np.dtype(code) for code in "?bhilBHILefdFD"]


def operands(dtype):
    t = (np.arange(24).reshape(2, 3, 4) * 7 % 11).astype(dtype)
    i = np.array([1, 3, 0, 3, 2, 1])
    return {"v": t.ravel()[3:9].copy(), "m": t[1].copy(), "t": t, "i": i, "b": i % 2 == 1}


def assert_same(ours, theirs, device, rtol):
    if isinstance(theirs, Exception):
        assert isinstance(ours, type(theirs) if "._" not in type(theirs).__module__ else TypeError)
    elif isinstance(ours, Exception):
        raise ours
    elif isinstance(theirs, list | tuple):
        assert type(ours) is type(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, device, rtol)
    elif isinstance(theirs, np.ndarray | np.generic):
        assert (ours.device, ours.shape, ours.dtype) == (device, theirs.shape, theirs.dtype)
        if rtol:
            np.testing.assert_allclose(ours.numpy(), theirs, rtol)
        else:
            assert_equal(ours, theirs)
    else:
        assert ours == theirs


def compare(texts, device, dtype, rtol=0):
    """Evaluates each text in both libraries, and compares the results and the operands after."""
    for text in texts:
        theirs = operands(dtype)
        ours = {name: rd.array(x, device=device) for name, x in theirs.items()}
        try:
            expected = outcome(lambda: eval(text, {"np": np, **theirs}))
            actual = outcome(lambda: eval(text, {"np": rd, **ours}))
            assert_same(actual, expected, device, rtol)
            if not isinstance(expected, Exception):
                assert_same([*ours.values()], [*theirs.values()], device, 0)
        except Exception as error:
            error.add_note(text)
            raise


def test_arranging(device):
    compare(ARRANGING, device, np.int64)


@pytest.mark.sweep
def test_choosing_computing_and_indexing(device):
    compare(CHOOSING + INDEXING, device, np.int64)
    compare(COMPUTING, device, np.float64, 1e-14)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_dtype(dtype):
    compare(ARRANGING + CHOOSING, "cpu", dtype)
    compare(COMPUTING, "cpu", dtype, 4 * np.finfo(dtype).eps if dtype.kind in "fc" else 0)


def test_bfloat16():
    compare(ARRANGING + CHOOSING, "cpu", ml_dtypes.bfloat16)


def test_creating():
    compare(CREATING, "cpu", np.int64)


@pytest.mark.parametrize(("dtype", "rtol"), [("int64", 1e-13), ("float32", 1e-5)])
def test_angles_and_logarithmic_scales(dtype, rtol):
    compare(ROUNDED, "cpu", dtype, rtol)


@pytest.mark.parametrize(
    "text",
    expressions("""
        np.pad(m, 1); np.delete(m, 1, 0); np.insert(m, 1, 0, 1); np.block([m, m]); np.rot90(m)
        np.split(m, 2)[1]; np.atleast_3d(m); np.resize(m.T, 3); np.argwhere(m)
    """),
)
def test_views_and_memory_order(text):
    m = operands(float)["m"].T
    x = rd.array(m)
    ours, theirs = eval(text, {"np": rd, "m": x}), eval(text, {"np": np, "m": m})
    assert_same_order(ours, theirs)
    assert rd.may_share_memory(ours, x) == np.may_share_memory(theirs, m)


@pytest.mark.parametrize("dtype", ["<f8", ">f8", object])
def test_numpys_functions_still_write_into_numpy_arrays(dtype):
    def write(target, source):
        np.copyto(target, source)
        np.put(target, [1], source[2:])
        np.putmask(target, source > 2, -source)
        return target.tolist()

    source = np.array([1.0, 2, 3])
    assert write(np.zeros((3,), dtype), rd.asarray(source)) == write(np.zeros(3, dtype), source)


def test_a_function_can_fill_the_margins():
    def number(line, widths, axis, options):
        line[: widths[0]] = options["first"] + axis

    m = operands(int)["m"]
    assert_equal(rd.pad(m, 2, number, first=5), np.pad(m, 2, number, first=5))


def test_a_median_of_nan_is_nan():
    m = np.array([[1, np.nan, 3], [4, 5, 9]])
    for x in (m, m.astype("float16")):
        assert_equal(rd.pad(x, 1, "median"), np.pad(x, 1, "median"))


def test_an_unsigned_index_is_never_negative():
    with pytest.raises(ValueError, match="index 18446744073709551615 is out of bounds for size 6"):
        rd.unravel_index(np.array([1, 2**64 - 1], np.uint64), (2, 3))


@pytest.mark.parametrize("density", [0, 0.01, 0.5])
def test_sparse_and_dense_masks_of_a_large_array(rng, density):
    start, mask = rng.random((200, 100)), rng.random((200, 100)) < density

    def write(xp):
        x = xp.array(start)
        xp.copyto(x, x[::-1], where=mask)
        xp.putmask(x.T, mask, -1)
        return xp.select([mask[::-1], mask[0]], [x[0], 2], x)

    assert_equal(write(rd), write(np))


@pytest.mark.parametrize("limit", [2**31, 2**32, 2**62])
@pytest.mark.parametrize("length", [1, 2, 3, 7, 2**16 + 1, 2**30 + 1, 2**31 - 1, 2**31])
def test_unravel_index_divides_the_largest_indices_exactly(limit, length):
    shape = (limit // length, length)
    indices = shape[0] * length - np.array([1, 2, length, min(length + 1, shape[0] * length)])
    assert_same(rd.unravel_index(indices, shape), np.unravel_index(indices, shape), "cpu", 0)


def test_raddles_names_also_work_in_a_per_segment_function():
    @rd.per_segment
    def ends(v):
        return rd.r_[v[:1], rd.append(v[-1:], rd.size(v))].sum()

    lists = rd.Ragged(rd.arange(5), rd.Segments.from_lengths([2, 3]))
    assert ends(lists).tolist() == [0 + 1 + 2, 2 + 4 + 3]
