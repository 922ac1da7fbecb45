"""The GPU's merge sort, radix sort and `from_ids`, at sizes near tile and algorithm boundaries."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import REAL, assert_equal, random_array
from support.processes import TESTS, python

# With groups of 256, the merge sort takes 9 keys for each work-item up to 2304, and 17 up to 4352.
# The radix sort has tiles of 4096 keys, or 2048 of 8 bytes, and a scan from 17 tiles in a row. Its
# specialized tiles on CUDA have up to 9216 keys.
SHAPES = [(600, 1), (300, 9), (131, 10), (75, 60), (3, 1153), (2, 2304), (2, 2305), (1, 4352)]
SHAPES += [(3, 4353), (1, 8192), (2, 8193), (1, 9217), (1, 65_537)]


def check_sorts(a, gpu, descending):
    """The CPU's `sort` also fixes the order of the two zeros, and of NaNs with different bits."""
    x, on_cpu = rd.asarray(a, device=gpu), rd.asarray(a, device="cpu")
    keys = a if a.dtype.kind in "biu" else a.astype("f8")
    if descending:
        keys = ~keys if a.dtype.kind in "biu" else -keys
    assert_equal(rd.argsort(x, descending=descending), np.argsort(keys, stable=True))
    ours, cpus = (rd.sort(y, descending=descending).numpy() for y in (x, on_cpu))
    assert ours.tobytes() == cpus.tobytes()


def with_any_bits(rng, shape, dtype):
    """Mixes special values, which have many ties, with any bits, which include many NaNs."""
    special = random_array(rng, shape, dtype, special=True)
    if special.dtype == bool:
        return special
    bits = rng.integers(0, 256, special.nbytes, "u1").view(dtype).reshape(shape)
    return np.where(rng.random(shape) < 0.5, special, bits)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_rows_of_each_length(gpu, rng, shape):
    check_sorts(with_any_bits(rng, shape, "f4"), gpu, descending=shape[0] % 2 == 0)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", REAL, ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_every_dtype(gpu, rng, dtype, descending):
    for shape in [(40, 70), (1, 4000), (2, 6145)]:
        check_sorts(with_any_bits(rng, shape, dtype), gpu, descending)


@pytest.mark.parametrize("varying", [0, 0xFF, 0xFF00, 0xFF0000FF, 0xFFFF00, 0xFF00FF00], ids=hex)
def test_bytes_that_are_the_same_in_a_whole_row(gpu, rng, varying):
    """The radix sort skips such bytes, which changes the buffers that its other passes use."""
    fixed = random_array(rng, (2, 1), "u4") & ~np.uint32(varying)
    check_sorts(random_array(rng, (2, 4400), "u4") & np.uint32(varying) | fixed, gpu, False)


def test_a_byte_that_differs_only_in_the_last_key(gpu):
    a = np.full((2, 9000), 0x01010101, "u4")
    a[1, -1] = 0x01000101
    check_sorts(a, gpu, False)


@pytest.mark.parametrize("varying", [0xFF, 0xFFFF00, 0xFFFFFFFF, 0x1FFFFFFFF], ids=hex)
@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_wide_keys_that_differ_in_their_low_halves(gpu, rng, varying, dtype):
    """Between its passes, the radix sort stores only those halves."""
    fixed = np.array([[0x4005_0002 << 32], [-0x3FF0_0002 << 32]])
    a = rng.integers(0, 2**40, (2, 4400)) & varying | fixed
    check_sorts(a.view(dtype), gpu, descending=varying == 0xFFFF00)


@pytest.mark.parametrize("run", [2, 64, 65, 200])
@pytest.mark.parametrize("place", [0, 1000, 4200])
def test_wide_keys_that_share_their_high_bytes(gpu, rng, run, place):
    """A specialized sort skips the low bytes, and starts again if over 64 keys share the others."""
    a = np.sort(rng.integers(-(2**63), 2**63, (2, 4200 + run)))
    a[1, place : place + run] = a[1, place] ^ rng.integers(0, 3 * run, run)
    # The sort's sample has no pair of these keys, because they stay next to one another.
    check_sorts(a[:, ::-1].copy(), gpu, descending=run == 2)


@pytest.mark.parametrize("dtype", ["u1", "i4", "u8", "f2", "f8"])
def test_searches_with_many_queries(gpu, rng, dtype):
    """A specialized search first finds one of many equal parts of the range."""
    queries = with_any_bits(rng, 3000, dtype)
    for a in (queries[:999], np.sort(queries)[1000:2000], np.repeat(queries[0], 600)):
        x, y = (rd.asarray(b, device=gpu) for b in (np.sort(a), queries))
        for side in ("left", "right"):
            assert_equal(rd.searchsorted(x, y, side=side), np.sort(a).searchsorted(queries, side))


@pytest.mark.parametrize(
    ("rows", "count"), [(0, 3), (1, 1), (900, 70), (5000, 256), (5000, 257), (9000, 70_000)]
)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_grouping_by_ids(gpu, rng, rows, count, is_sorted):
    ids = np.where(rng.random(rows) < 0.3, count - 1, rng.integers(0, count, rows))
    ids = np.sort(ids).astype("i4") if is_sorted else ids
    groups = rd.Segments.from_ids(rd.asarray(ids, device=gpu), count)
    assert_equal(groups.lengths, np.bincount(ids, minlength=count))
    ragged = rd.Ragged(rd.arange(rows, device=gpu), groups)
    assert_equal(ragged.values, np.argsort(ids, stable=True))


@pytest.mark.parametrize(("bad", "dtype"), [(-1, "i4"), (300, "i4"), (-1, "i8"), (2**32, "i8")])
def test_a_bad_id_is_named(gpu, bad, dtype):
    ids = np.arange(5000, dtype=dtype) % 300
    ids[4999] = bad
    with pytest.raises(ValueError, match=rf"ids\[4999\] is {bad}, but .* less than 300"):
        rd.Segments.from_ids(rd.asarray(ids, device=gpu), 300)


@pytest.mark.long
@pytest.mark.parametrize(("specialize_from", "group"), [(0, 256), (2**60, 64)])
def test_other_forms_of_the_kernels(gpu, specialize_from, group):
    """With one multiprocessor, each group of the stand-in has to take several tiles."""
    files = [__file__, TESTS / "gpu/test_scatters.py"]
    finished = python(
        *("-m", "pytest", "-q", "-m", "not sweep", "-k", f"{gpu} and not other_forms", *files),
        RADDLE_SPECIALIZE_FROM=specialize_from,
        RADDLE_GROUP_SIZE=group,
        CUDA_STANDIN_PROCESSORS=1,
    )
    assert finished.returncode == 0, finished.stdout
