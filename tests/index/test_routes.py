"""Forces each of the CPU's gather and scatter routes in turn, and compares it with NumPy."""

import contextlib

import numpy as np
import pytest
import raddle as rd
from raddle._raddle import _force_route
from support.oracle import Twins, assert_equal, random_array

ROWS = 700
# Each layout is a shape, the view to take of it, and the axes before the indexed one.
LAYOUTS = {
    "scalars": ((ROWS,), lambda x: x, 0),
    "reversed scalars": ((3 * ROWS,), lambda x: x[::-3], 0),
    "pairs": ((ROWS, 2), lambda x: x, 0),
    "wide": ((ROWS, 150), lambda x: x[:, 3:], 0),
    "stepped": ((ROWS, 3, 8), lambda x: x[:, ::2, ::3], 0),
    "transposed": ((5, ROWS), lambda x: x.T, 0),
    "columns": ((3, ROWS), lambda x: x, 1),
}
ANY = list(LAYOUTS)
SCALARS = ["scalars", "reversed scalars"]
# The layouts that each route can run.
GATHERS = {
    "Fused": [*SCALARS, "pairs"],
    "Blocked": ANY,
    "ByOuterPosition": ["columns"],
    "HugeRows": ["wide", "stepped", "columns"],
    "TransposedBuffer": ["transposed"],
}
ASSIGNMENTS = GATHERS | {
    "PartitionValues": [*SCALARS, "pairs"],
    "PartitionRowNumbers": ANY,
    "LastWrites": ANY,
}
UPDATES = {
    "Fused": SCALARS,
    "Blocked": ANY,
    "ByOuterPosition": ["columns"],
    "TransposedBuffer": ["transposed"],
    "PartitionValues": SCALARS,
    "PartitionRowNumbers": ANY,
    "PrivateCopies": ANY,
}


def each(routes):
    pairs = [(route, layout) for route, layouts in routes.items() for layout in layouts]
    return pytest.mark.parametrize(("route", "layout"), pairs)


@contextlib.contextmanager
def forced(route):
    """Forces a route, and asserts that some call took it."""
    _force_route(route)
    try:
        yield
    finally:
        taken = _force_route(None)
    assert taken


def index_arrays(rng, count, limit=ROWS):
    """Yields random, skewed, sorted and constant indices, each with a thread count to run on."""
    uniform = rng.integers(-limit, limit, count)
    for threads, ids in [
        (1, uniform[:1]),
        (2, uniform),
        (64, (rng.zipf(1.3, count) % limit).astype("i4")),
        (3, np.sort(uniform % limit)),
        (16, np.full(count // 3, limit - 1)),
    ]:
        rd.set_num_threads(threads)
        yield ids


def writes(rng, layout, dtype, values_dtype=None, count=2500):
    """Yields a target in both libraries, a key, and values for the key."""
    shape, view, outer = LAYOUTS[layout]
    for ids in index_arrays(rng, count):
        twins = Twins(random_array(rng, shape, dtype), "cpu", view)
        key = (*[slice(None)] * outer, ids)
        yield twins, key, random_array(rng, twins.numpy[key].shape, values_dtype or dtype)


def check_update(twins, name, key, values):
    twins.check_write(
        lambda x: getattr(rd, name).at(x, key, values),
        lambda a: getattr(np, name).at(a, key, values),
    )


def check_assignment(twins, key, values):
    twins.check_write(lambda x: x.__setitem__(key, values), lambda a: a.__setitem__(key, values))


@each(GATHERS)
def test_gathers(rng, route, layout):
    for twins, key, _ in writes(rng, layout, "f4"):
        with forced(route):
            found = twins.ours[key]
        assert_equal(found, twins.numpy[key])


@each(ASSIGNMENTS)
@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_assignments(rng, route, layout, dtype):
    for twins, key, values in writes(rng, layout, dtype):
        with forced(route):
            check_assignment(twins, key, values)
            check_assignment(twins, key, 7)


@each(UPDATES)
def test_updates(rng, route, layout):
    # Private copies change the order of the updates, so they never take an ordered float sum.
    first = ("subtract", "i2", "i2") if route == "PrivateCopies" else ("add", "f4", "f4")
    for name, dtype, values_dtype in [first, ("maximum", "f4", "f8"), ("multiply", "i8", "i8")]:
        for twins, key, values in writes(rng, layout, dtype, values_dtype, count=1200):
            with forced(route):
                check_update(twins, name, key, values)


@pytest.mark.parametrize("route", ["PartitionValues", "PartitionRowNumbers"])
@pytest.mark.parametrize("dtypes", [("f4", "f8"), ("f2", "f4"), ("c16", "c16")])
def test_partitions_of_many_rounds(rng, route, dtypes):
    twins = Twins(random_array(rng, 5000, dtypes[0]), "cpu")
    for threads, ids in [(2, rng.zipf(1.2, 300_001) % 5000), (1, rng.integers(0, 5000, 150_000))]:
        rd.set_num_threads(threads)
        with forced(route):
            check_update(twins, "add", ids, random_array(rng, len(ids), dtypes[1]))


@pytest.mark.parametrize("route", ["PartitionValues", "PartitionRowNumbers", "LastWrites"])
def test_two_index_arrays(rng, route):
    twins = Twins(random_array(rng, (60, 70), "i4"), "cpu", lambda x: x[::-1, 1::2])
    key = rng.integers(-60, 60, (90, 1)), rng.integers(-35, 35, 50, "i1")
    with forced(route):
        check_assignment(twins, key, random_array(rng, (90, 50), "i4"))


@pytest.mark.parametrize("route", ASSIGNMENTS | UPDATES)
@pytest.mark.parametrize("count", [50, 300_000])
def test_a_bad_index_changes_nothing(rng, route, count):
    rd.set_num_threads(2)
    x, ids = rd.zeros(ROWS, int, device="cpu"), rng.integers(0, ROWS, count)
    ids[-2:] = ROWS, -ROWS - 1
    _force_route(route)
    try:
        for write in (x.__setitem__, lambda key, value: rd.add.at(x, key, value)):
            with pytest.raises(IndexError, match=f"index {ROWS} is out of bounds"):
                write(ids, np.ones(count, int))
    finally:
        _force_route(None)
    assert not x.any()


@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
def test_unordered_updates_keep_signed_zeros_and_infinities(name):
    a = np.array([0.0, -0.0, np.inf, np.nan, -0.0, 0.0, -0.0, 2.0])
    ids, values = np.array([4, 5, 6, 7]), np.array([-0.0, -0.0, 0.0, np.inf])
    x = rd.array(a, device="cpu")
    # A product of floats never uses private copies, which could overflow.
    with forced("Blocked" if name == "multiply" else "PrivateCopies"):
        getattr(rd, name).at(x, ids, values, ordered=False)
    getattr(np, name).at(a, ids, values)
    assert_equal(x, a)


def test_an_unknown_route_is_refused():
    with pytest.raises(ValueError, match="not one of the routes"):
        _force_route("Fastest")


@pytest.mark.parametrize("route", ["SimdMask", "StridedMask", "Blocked"])
@pytest.mark.parametrize("density", [0.002, 0.5, 0.99])
def test_masks(rng, route, density):
    twins, mask = Twins(random_array(rng, (5000, 2), "f4"), "cpu"), rng.random(5000) < density
    with forced(route):
        found = twins.ours[mask]
    assert_equal(found, twins.numpy[mask])
    for shape in [(mask.sum(), 2), (2,)]:
        with forced(route):
            check_assignment(twins, mask, random_array(rng, shape, "f4"))


def test_an_unordered_product_keeps_a_zero():
    rd.set_num_threads(16)
    x, count = rd.zeros(1, device="cpu"), 400_000
    rd.multiply.at(x, np.zeros(count, int), np.full(count, 2.0), ordered=False)
    assert x.tolist() == [0]
