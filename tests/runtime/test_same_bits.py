"""Every parallel path gives the same bits on any thread count, and without AVX-512's extensions."""

import math

import numpy as np
import pytest
import raddle as rd
from raddle._raddle import _allow_avx512_extensions, _has_avx512_extensions, _record_tasks

SIZE = 600_000
CASES = {}


def case(make):
    """Registers a function that takes a generator, and returns a dictionary of calls."""
    CASES[make.__name__] = make
    return make


def floats(rng, *shape):
    """Values of many magnitudes, so that a change in the order of additions changes the sum."""
    return rd.asarray(np.ldexp(rng.random(shape, "f4") - 0.5, rng.integers(-8, 8, shape, "i4")))


def uniform_ids(rng, count, limit):
    return rd.asarray(rng.integers(0, limit, count))


def skewed_ids(rng, count, limit):
    return rd.asarray(rng.zipf(1.3, count) % limit)


def updated(target, update):
    """Returns a call that applies `update` to a fresh copy of `target`."""

    def call():
        own = target.copy()
        update(own)
        return own

    return call


@case
def elementwise(rng):
    x, wide = floats(rng, 1000, 600), floats(rng, SIZE).astype("f8")
    return {
        "exp": lambda: rd.exp(x),
        "sin": lambda: rd.sin(wide),
        "atan2": lambda: rd.atan2(x, x[::-1]),
        "broadcast": lambda: x * x[0],
        "cast": lambda: x.T.astype("f2"),
        "transpose": lambda: x.T.copy("C"),
    }


@case
def reductions(rng):
    x = floats(rng, 30_000, 20)
    return {
        "sum": x.sum,
        "sum of columns": lambda: x.sum(0),
        "sum of rows": lambda: x.sum(1),
        "variance": lambda: x.var(0),
        "argmax": lambda: x.argmax(0),
        "vector product": lambda: x.T @ x[:, 0],
    }


@case
def scans(rng):
    x, counts = floats(rng, 4 * SIZE), uniform_ids(rng, SIZE, 1000)
    segments = rd.Segments.from_lengths([7, 0, 2 * SIZE, 5001, 300, 2 * SIZE - 5308])
    wide, few = x.reshape(-1, 4000), rd.Segments.from_lengths([590, 10])
    return {
        "long axis": x.cumsum,
        "integers": counts.cumsum,
        "columns": lambda: x.reshape(-1, 3).cumsum(0),
        "rows": lambda: x.reshape(30, -1).cumsum(1),
        "long segments": lambda: rd.segment_cumsum(x, segments),
        "reversed segments": lambda: rd.segment_cumsum(x, segments, reverse=True),
        "wide segments": lambda: rd.segment_cumsum(wide, few),
    }


@case
def products(rng):
    tall, a, b = floats(rng, 20_000, 21), floats(rng, 300, 520), floats(rng, 520, 270)
    stack, mixed = floats(rng, 500, 9, 17), a + 1j * a[::-1]
    return {
        "gram matrix": lambda: tall.T @ tall,
        "long inner axis": lambda: tall.T @ tall[::-1, :7],
        "square": lambda: a @ b,
        "float64": lambda: a.astype("f8") @ b,
        "complex": lambda: mixed @ mixed.T,
        "batch": lambda: stack @ stack.mT,
        "batch of larger matrices": lambda: stack.mT @ stack,
    }


@case
def selections(rng):
    x, ids = floats(rng, SIZE), uniform_ids(rng, SIZE, SIZE)
    mask, narrow = x > 0, ids.astype("u1")
    kept = x[mask] * 2
    return {
        "mask": lambda: x[mask],
        "mask of bytes": lambda: narrow[mask],
        "nonzero": lambda: mask.nonzero()[0],
        "mask fill": updated(x, lambda own: own.__setitem__(mask, 1)),
        "mask fill of bytes": updated(narrow, lambda own: own.__setitem__(mask, 1)),
        "mask write": updated(x, lambda own: own.__setitem__(mask, kept)),
        "gather": lambda: x[ids],
        "repeat": lambda: rd.repeat(x, ids % 3),
    }


@case
def scatters(rng):
    calls = {}
    for draw in (uniform_ids, skewed_ids):
        for rows, width in [(1000, 1), (4_000_000, 1), (5000, 3), (3000, 40)]:
            ids, values = draw(rng, 2 * SIZE // width, rows), floats(rng, 2 * SIZE // width, width)
            target, name = rd.zeros((rows, width), "f4"), f"{draw.__name__} into {rows} x {width}"
            calls[f"add.at, {name}"] = updated(
                target, lambda own, ids=ids, values=values: rd.add.at(own, ids, values)
            )
            calls[f"write, {name}"] = updated(
                target, lambda own, ids=ids, values=values: own.__setitem__(ids, values)
            )
    bins, weights = skewed_ids(rng, SIZE, 5000), floats(rng, SIZE)
    calls["bincount"] = lambda: rd.bincount(bins)
    calls["weighted bincount"] = lambda: rd.bincount(bins, weights)
    return calls


@case
def segments(rng):
    x, calls = floats(rng, SIZE // 2, 3), {}
    for name, ids in [
        ("short", uniform_ids(rng, len(x), 100_000)),
        ("skewed", skewed_ids(rng, len(x), 1000)),
    ]:

        def pooled(op, ids=ids):
            y, backward = rd.segment_reduce_vjp(x, rd.Segments.from_ids(ids), op, empty=0)
            return y, backward(y)

        calls[f"sum, {name}"] = lambda pooled=pooled: pooled("sum")
        calls[f"max, {name}"] = lambda pooled=pooled: pooled("max")
        calls[f"prod, {name}"] = lambda pooled=pooled: pooled("prod")
        calls[f"std, {name}"] = lambda pooled=pooled: pooled("std")
        calls[f"softmax, {name}"] = lambda ids=ids: rd.segment_softmax(x, rd.Segments.from_ids(ids))
    return calls


@case
def sorting(rng):
    x, ids = floats(rng, SIZE), skewed_ids(rng, SIZE, 1 << 40)
    short, few = ids.astype("i2"), uniform_ids(rng, SIZE, 3000).astype("i4")
    ordered = rd.sort(x)
    return {
        "floats": lambda: rd.sort(x),
        "integers": lambda: rd.sort(ids),
        "short integers": lambda: rd.sort(short),
        "rows": lambda: rd.sort(x.reshape(-1, 60)),
        "argsort": lambda: rd.argsort(x),
        "argsort of ids": lambda: rd.argsort(few),
        "argsort of runs": lambda: rd.argsort(rd.concat([ordered, ordered])),
        "unique": lambda: tuple(rd.unique_all(ids)),
        "isin": lambda: rd.isin(ids, few),
        "searchsorted": lambda: rd.searchsorted(ordered, x),
    }


@case
def compiled(rng):
    @rd.kernel
    def smooth(out, x):
        i = rd.global_id(0)
        out[i] = math.tanh(x[i]) + x[max(i - 1, 0)] / 3

    @rd.per_segment
    def spread(x):
        return np.exp(x - x.max()).sum() + np.sort(x)[len(x) // 2]

    x = floats(rng, SIZE)
    lists = rd.Ragged(x, rd.Segments.from_lengths([10, 50] * (SIZE // 60)))
    return {
        "kernel": updated(x, lambda own: smooth.forall(SIZE)(own, x)),
        "per_segment": lambda: spread(lists),
    }


def bits(call):
    results = call()
    return [own.numpy().tobytes() for own in (results if type(results) is tuple else [results])]


@pytest.mark.parametrize("name", CASES)
def test_the_thread_count_changes_no_bit(rng, name):
    for label, call in CASES[name](rng).items():
        rd.set_num_threads(1)
        expected = bits(call)
        for threads in (2, 3, 16, 64):
            rd.set_num_threads(threads)
            is_same = bits(call) == expected
            assert is_same, f"{label} differs on {threads} threads"
        assert _record_tasks(call), f"{label} is too small to use threads"


@pytest.mark.parametrize("name", CASES)
def test_the_extensions_of_avx512_change_no_bit(name):
    if not _has_avx512_extensions():
        pytest.skip("needs AVX-512 with the extensions of Ice Lake")
    results = []
    for allowed in (True, False):
        _allow_avx512_extensions(allowed)
        assert (rd.get_simd_level(), _has_avx512_extensions()) == ("avx512", allowed)
        # The case is made again, so that its functions are compiled again.
        calls = CASES[name](np.random.default_rng(0))
        results.append({label: hash(tuple(bits(call))) for label, call in calls.items()})
    assert results[0] == results[1]
