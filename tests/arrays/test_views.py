"""Views, copies and casts: values, strides and flags."""

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import (
    DTYPES,
    INTEGERS,
    ONE_PER_SIZE,
    VIEWS,
    Twins,
    assert_equal,
    assert_same_layout,
    assert_same_order,
    check,
    outcome,
    random_array,
)

orders = st.sampled_from("CFAK")
axes = st.integers(-4, 4) | st.lists(st.integers(-3, 3), max_size=2).map(tuple)


def check_function(x, name, *arguments, **options):
    actual, expected = check(
        lambda: getattr(rd, name)(x.ours, *arguments, **options),
        lambda: getattr(np, name)(x.numpy, *arguments, **options),
    )
    if isinstance(expected, np.ndarray):
        is_view = np.may_share_memory(expected, x.numpy_base)
        assert rd.may_share_memory(actual, x.base) == is_view
        (assert_same_layout if is_view else assert_same_order)(actual, expected)


@st.composite
def factorings(draw, size):
    shape = []
    for _ in range(draw(st.integers(0, 4))):
        shape.append(draw(st.sampled_from([n for n in range(1, 13) if size % n == 0])))
        size //= shape[-1]
    shape.append(draw(st.sampled_from([size, size, size, -1, size + 1])))
    return tuple(draw(st.permutations(shape)))


@given(
    data=st.data(), order=st.sampled_from("CCFA"), copy=st.sampled_from([None, None, True, False])
)
def test_reshape(device, data, order, copy):
    x = data.draw(sts.twins(device))
    check_function(x, "reshape", data.draw(factorings(x.numpy.size)), order=order, copy=copy)


@given(data=st.data(), name=st.sampled_from(["squeeze", "expand_dims", "flip"]))
def test_axis_functions(device, data, name):
    axis = data.draw(axes if name == "expand_dims" else st.none() | axes)
    check_function(data.draw(sts.twins(device)), name, axis)


@given(data=st.data())
def test_transpose(device, data):
    x = data.draw(sts.twins(device))
    order = st.permutations(range(x.numpy.ndim)) | st.lists(st.integers(-3, 3), max_size=3)
    check_function(x, "transpose", data.draw(st.none() | order))
    check_function(x, "swapaxes", data.draw(st.integers(-3, 3)), data.draw(st.integers(-3, 3)))
    assert_same_layout(x.ours.T, x.numpy.T)
    check(lambda: x.ours.mT, lambda: x.numpy.mT)


@given(data=st.data(), shape=sts.small_shapes)
def test_broadcast_to(device, data, shape):
    x = data.draw(sts.twins(device, sts.broadcastable(shape) | sts.small_shapes))
    check_function(x, "broadcast_to", shape)


@given(data=st.data(), order=orders)
def test_copies_and_flattening(device, data, order):
    x = data.draw(sts.twins(device))
    for name in ("ravel", "copy"):
        check_function(x, name, order)
    for name in ("ascontiguousarray", "asfortranarray"):
        check_function(x, name)
    assert_equal(x.ours.flatten(order), x.numpy.flatten(order))
    assert_same_layout(x.ours.copy(order), x.numpy.copy(order))


@given(data=st.data(), dtype=st.sampled_from([*INTEGERS, np.dtype("complex128")]))
def test_view_as_another_dtype(device, data, dtype):
    x = data.draw(sts.twins(device))
    expected = outcome(lambda: x.numpy.view(dtype))
    if isinstance(expected, np.ndarray) and not expected.flags.aligned:
        with pytest.raises(ValueError, match=r"view: .* misalign"):
            x.ours.view(dtype)
    elif check(lambda: x.ours.view(dtype), lambda: x.numpy.view(dtype))[1] is not None:
        assert_same_layout(x.ours.view(dtype), expected)


def test_as_strided_is_checked_against_the_buffer(device):
    x = rd.arange(6, dtype="int32", device=device)
    assert rd.as_strided(x, (4, 3), (4, 4)).tolist() == [[n, n + 1, n + 2] for n in range(4)]
    assert x[4:].as_strided((3,), (-8,)).tolist() == [4, 2, 0]
    assert not x.as_strided((2, 3), writeable=False).flags.writeable
    for shape, strides in [((7,), (4,)), ((2,), (-4,)), ((3, 3), (2**62, 2**62))]:
        with pytest.raises(ValueError, match=r"as_strided: .* outside the buffer of 24 bytes"):
            x.as_strided(shape, strides)
    with pytest.raises(ValueError, match="misalign int32"):
        x.as_strided((2,), (6,))


def test_read_only_arrays_refuse_every_write(device):
    x = rd.arange(3, device=device)
    x.flags.writeable = False
    for write in (
        lambda: x.__setitem__(0, 1),
        lambda: x[1:].fill(1),
        lambda: x.__iadd__(1),
        lambda: rd.add.at(x, [0], 1),
        lambda: rd.put_along_axis(x, [0], 1, 0),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert x.tolist() == [0, 1, 2]


def saturated(values, dtype):
    limits = np.iinfo(dtype)
    reals = np.nan_to_num(values.astype(complex).real).tolist()
    return np.array([min(max(int(real), limits.min), limits.max) for real in reals], dtype)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_every_cast(target, rng, source):
    values = random_array(rng, 1031, source, special=True)
    if source.kind not in "biu":
        edges = [
            sign * 2.0**n + d
            for n in (7, 8, 15, 16, 31, 32, 63, 64)
            for sign in (1, -1)
            for d in (-1, -0.5, 0)
        ]
        values[: len(edges)] = np.array(edges).astype(source)
    x = rd.asarray(values, device=target)
    for dtype in DTYPES:
        if dtype.kind in "iu" and source.kind not in "biu":
            expected = saturated(values, dtype)
        else:
            expected = outcome(lambda dtype=dtype: values.astype(dtype))
        assert_equal(x.astype(dtype), expected)
        assert_equal(x[::-3].astype(dtype), expected[::-3])


@pytest.mark.parametrize("half", [np.float16, rd.bfloat16])
def test_every_half_value_and_every_tie_between_two(target, half):
    every = np.arange(2**16, dtype=np.uint16).view(half)
    for wide in (np.float32, np.float64):
        exact = every.astype(wide)
        assert_equal(rd.asarray(every, device=target).astype(wide), exact)
        ties = exact[:-1] / 2 + exact[1:] / 2
        is_between = np.isfinite(ties) & (np.abs(exact[:-1]) < np.abs(exact[1:]))
        ties, inner, outer = ties[is_between], every[:-1][is_between], every[1:][is_between]
        for values, expected in [
            (exact, every),
            (ties, np.where(inner.view(np.uint16) % 2, outer, inner)),
            (np.nextafter(ties, wide(0)), inner),
            (np.nextafter(ties, 2 * ties), outer),
        ]:
            assert_equal(rd.asarray(values, device=target).astype(half), expected)


@pytest.mark.parametrize("dtype", ONE_PER_SIZE, ids=str)
@pytest.mark.parametrize(
    "shape", [(517, 1031), (70_001, 2), (70_001, 3), (70_001, 4), (9001, 5), (17, 19)], ids=str
)
def test_copies_between_layouts(target, rng, dtype, shape):
    for base in (random_array(rng, shape, dtype), random_array(rng, shape[::-1], dtype)):
        for view in VIEWS.values():
            x = Twins(base, target, view)
            for order in "CF":
                assert_equal(x.ours.copy(order), x.numpy)
            x.ours[...] = x.numpy[...] = random_array(rng, x.numpy.shape, dtype)
            assert_equal(x.base, x.numpy_base)


def test_copies_too_large_for_the_cache(target, rng):
    images = Twins(random_array(rng, (21, 447, 449, 3), np.uint8), target)
    assert_equal(images.ours.transpose(0, 3, 1, 2).copy(), images.numpy.transpose(0, 3, 1, 2))
    for view in VIEWS.values():
        x = Twins(random_array(rng, (2051, 1777), np.int32), target, view)
        assert_equal(x.ours.copy(), x.numpy)
        assert_equal(x.ours.astype(float, "C"), x.numpy.astype(float))


def test_reduction_of_a_reversed_view(target, n):
    a = np.arange(12 * n).reshape(n, 3, 4)
    assert_equal(rd.asarray(a, device=target)[::-1].sum(axis=1), a[::-1].sum(axis=1))


def test_sixty_four_axes(device):
    x = rd.arange(4, device=device).reshape((1,) * 62 + (2, 2))
    assert (x.T + x)[..., [1]].numpy().shape == (2, 2, *(1,) * 60, 2, 1)
