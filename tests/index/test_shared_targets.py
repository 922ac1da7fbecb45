"""Writes to targets that overlap themselves, or whose other elements another thread is writing."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import raddle as rd
from numpy.lib.stride_tricks import sliding_window_view
from support.oracle import ONE_PER_SIZE, assert_equal, random_array
from support.processes import succeeds

pytestmark = pytest.mark.sweep

# Views that overlap themselves, as (offset, shape, strides), all counted in elements.
WINDOWS = {
    "sliding": (0, (33, 32), (1, 1)),
    "large": (0, (3000, 200), (1, 1)),
    "stepped": (0, (20, 7), (6, 4)),
    "backwards": (90, (12, 9), (-2, 3)),
    "transposed": (0, (9, 12), (1, 4)),
    "repeated row": (0, (5, 40), (0, 1)),
    "one element": (3, (6, 4), (0, 0)),
    "interleaved": (0, (3, 2), (2, 3)),
}


@pytest.fixture(params=WINDOWS)
def window(request, device, rng):
    """Returns a vector, a self-overlapping view of it, and each view element's vector index."""
    first, shape, strides = WINDOWS[request.param]
    offsets = first + np.tensordot(strides, np.indices(shape), 1)
    x = rd.array(rng.integers(-9, 9, offsets.max() + 2).astype("f4"), device=device)
    return x, x[first:].as_strided(shape, [4 * stride for stride in strides]), offsets


def keys_for(shape, rng):
    rows, columns = (rng.integers(-n, n, 2 * shape[0]) for n in shape)
    masks = rng.random(shape) < 0.5, rng.random(shape[0]) < 0.5
    return [..., np.s_[::-1, 1:], np.s_[:, 0], rows, (rows, columns), (..., columns[:9]), *masks]


def test_an_in_place_operator_changes_a_shared_element_once():
    a = np.zeros(64)
    y = rd.asarray(sliding_window_view(a, 32, writeable=True), device="cpu")
    y += 1
    assert (a == 1).all()


@pytest.mark.parametrize(
    "write",
    [
        lambda xp, y, v: xp.add(y, v, out=y),
        lambda xp, y, v: xp.negative(v, out=y),
        lambda xp, y, v: xp.multiply(y[::-1], y, out=y),
        lambda xp, y, v: xp.clip(v, -3, 3, out=y),
        lambda xp, y, v: xp.sum(xp.stack([y, v]), axis=0, out=y),
    ],
)
def test_out_takes_its_results_in_c_order(window, rng, write):
    x, view, offsets = window
    expected, values = x.numpy().copy(), rng.integers(-9, 9, offsets.shape).astype("f4")
    expected[offsets.ravel()] = write(np, expected[offsets], values).ravel()
    write(rd, view, rd.asarray(values, device=x.device))
    assert_equal(x, expected)


def test_assignment_stores_in_c_order(window, rng):
    x, view, offsets = window
    expected = x.numpy().copy()
    for key in keys_for(offsets.shape, rng):
        values = rng.random(offsets[key].shape)
        expected[offsets[key].ravel()] = values.ravel()
        view[key] = values
        assert_equal(x, expected)
        expected[offsets[key]] = view[key] = 5
        assert_equal(x, expected)


def test_at_applies_every_update_in_c_order(window, rng):
    x, view, offsets = window
    expected = x.numpy().copy()
    for key in keys_for(offsets.shape, rng):
        values = rng.normal(size=offsets[key].shape).astype("f4")
        np.add.at(expected, offsets[key].ravel(), values.ravel())
        rd.add.at(view, key, values)
        assert_equal(x, expected)


def test_other_ways_to_assign_store_in_c_order(window, rng):
    x, view, offsets = window
    expected = x.numpy().copy()
    flat, values = rng.integers(-offsets.size, offsets.size, 50), rng.random(50)
    expected[offsets.ravel()[flat]] = values
    rd.put_along_axis(view, flat, values, None)
    assert_equal(x, expected)
    rows, values = [2, 0, 1], rng.random((3, 2))
    expected[offsets[np.ix_(rows, [1, 0])].ravel()] = values.ravel()
    view.oindex[rows, [1, 0]] = values
    assert_equal(x, expected)
    expected[offsets.ravel()] = expected[offsets[::-1]].ravel()
    view[...] = view[::-1]
    assert_equal(x, expected)


def test_a_bad_index_is_named_and_changes_nothing(window):
    x, view, offsets = window
    expected = x.numpy().copy()
    with pytest.raises(IndexError, match=f"index {len(offsets)} is out of bounds for axis 0"):
        view[[0, len(offsets)]] = 77
    with pytest.raises(IndexError, match=f"index {offsets.size} is out of bounds"):
        rd.put_along_axis(view, np.array([0, offsets.size]), 77, None)
    assert_equal(x, expected)


def test_complex_elements_that_overlap_by_half_are_refused():
    a = np.zeros(8, complex)
    y = rd.asarray(a, device="cpu").as_strided((8,), (8,))
    for write in (lambda: y.fill(1j), lambda: y.__iadd__(1), lambda: rd.add.at(y, [0, 1], 1)):
        with pytest.raises(ValueError, match="overlap by half"):
            write()
    assert not a.any()


@pytest.mark.skipif(sys.platform != "linux", reason="calls mprotect")
@pytest.mark.parametrize("level", rd.simd_levels())
def test_a_mask_write_stores_no_unselected_element(level):
    """The array's end is on a read-only page, and shares a SIMD vector with selected elements."""
    succeeds(f"""
        import ctypes, mmap
        rd.set_simd_level({level!r})
        memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), "u1")
        boundary = ctypes.c_void_p(memory.ctypes.data + mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(boundary, mmap.PAGESIZE, mmap.PROT_READ) == 0
        mask = (np.arange(256) < 131) & (np.arange(256) % 3 > 0)
        for dtype in map(np.dtype, ["u1", "i2", "f4", "i8", "c16"]):
            a = memory[mmap.PAGESIZE - 131 * dtype.itemsize :].view(dtype)[:256]
            for value in (1, np.array(2, dtype), np.full(mask.sum(), 3, dtype)):
                rd.asarray(a)[mask] = value
                assert (a[mask] == value).all()
    """)


def lost_updates(read, write, rounds=30):
    """Counts the writes that are lost when two threads write disjoint elements of one array.

    Thread 0 or 1 calls `write(side, number)`, and then `read(side)` must give `number` back.
    """

    def work(side):
        lost = 0
        for number in range(1, rounds):
            write(side, number)
            lost += int((read(side) != number).sum())
        return lost

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(work, (0, 1)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8", "c16"])
@pytest.mark.parametrize("form", ["number", "0-d", "values", "strided mask"])
def test_threads_lose_no_updates_through_opposite_masks(target, rng, dtype, form):
    size = 1_000_000 if target == "cpu" else 50_000
    x, mask = rd.zeros(size, dtype, device=target), rng.random(size) < 0.5
    masks = [rd.asarray(side, device=target) for side in (mask, ~mask)]
    keys = [side.repeat(2)[::2] for side in masks] if form == "strided mask" else masks
    shapes = [int(side.sum()) if form == "values" else () for side in masks]

    def write(side, number):
        is_array = form in ("0-d", "values")
        x[keys[side]] = rd.full(shapes[side], number, dtype, device=target) if is_array else number

    assert lost_updates(lambda side: x[masks[side]], write) == 0


def test_threads_lose_no_updates_through_flat_positions(device):
    x = rd.zeros((500, 400), "i4", device=device).T
    positions = [rd.arange(side, x.size, 2, device=device) for side in (0, 1)]
    assert not lost_updates(
        lambda side: x[:, side::2],
        lambda side, number: rd.put_along_axis(x, positions[side], number, None),
    )


@pytest.mark.parametrize("dtype", ONE_PER_SIZE)
def test_mask_writes_of_every_density(target, rng, dtype):
    densities = np.repeat([0, 0.004, 0.03, 1, 0.5, 0.99, 1, 0.9], 1100)
    for size in (255, 256, 257, 3400, len(densities)):
        a, mask = random_array(rng, size, dtype), rng.random(size) < densities[-size:]
        x = rd.array(a, device=target)
        a[mask] = x[mask] = random_array(rng, int(mask.sum()), dtype)
        assert_equal(x, a)
        a[mask] = x[mask] = 3
        assert_equal(x, a)
        a[mask] = x[mask] = np.array(4, dtype)
        assert_equal(x, a)
