"""Fuzzes indexing, views, segments and every public function, often with invalid arguments."""

import inspect

import numpy as np
import raddle as rd
from support.oracle import DTYPES

from fuzz.values import (
    REFUSALS,
    anything,
    integer,
    integers,
    numbers,
    positions,
    refusable,
    small_shape,
    touch,
)


def index(rng, shape):
    def bound():
        return rng.choice([None, integer(rng, 0.3)])

    return rng.choice(
        [
            lambda: integer(rng),
            lambda: slice(bound(), bound(), bound()),
            lambda: rng.choice([None, ..., True, False, []]),
            lambda: positions(rng, small_shape(rng)[1:]),
            lambda: numbers(rng, shape[: rng.randint(0, 2)], "?"),
        ]
    )()


def indices(rng):
    """Indexing must either agree with NumPy, or raise and leave the array unchanged."""
    theirs = numbers(rng)
    ours = rd.asarray(numbers(rng, theirs.shape, theirs.dtype))
    ours[...] = before = theirs.copy()
    key = tuple(index(rng, theirs.shape[axis:]) for axis in range(rng.randint(1, 3)))
    use = rng.choice(
        [
            lambda _, x: x[key],
            lambda _, x: x.__setitem__(key, 1) or x,
            lambda xp, x: xp.maximum.at(x, key, x.dtype.type(2)) or x,
        ]
    )
    try:
        actual = use(rd, ours)
    except REFUSALS:
        assert np.array_equal(ours.numpy(), before), key
    else:
        assert np.array_equal(actual.numpy(), use(np, theirs)), key


def layouts(rng):
    """No chain of views may reach outside its buffer, in which every byte is 1."""
    x = rd.ones(rng.choice([0, 16, 48, 240]), "u1")
    for _ in range(6):
        ndim = rng.randint(0, 3)
        with refusable():
            x = rng.choice(
                [
                    lambda x: x.as_strided(
                        *([integer(rng) * scale for _ in range(ndim)] for scale in (1, x.itemsize))
                    ),
                    lambda x: x.reshape(integers(rng), order=rng.choice("CF"), copy=False),
                    lambda x: x.view(rng.choice(DTYPES[1:])),
                    lambda x: x.broadcast_to(integers(rng, 2, 0.3) + x.shape),
                    lambda x: x[tuple(slice(*integers(rng, 2), integer(rng)) for _ in range(ndim))],
                    lambda x: x.transpose(rng.sample(range(x.ndim), x.ndim)),
                    lambda x: x.expand_dims(integers(rng, 2)).flip(),
                    lambda x: x.squeeze().real,
                    lambda x: rd.from_dlpack(x, copy=False),
                ]
            )(x)
        assert set(touch(x).numpy().tobytes()) <= {1}


def segments(rng):
    """Segments from arbitrary integers must either be refused or give correct sums."""
    given = positions(rng, (rng.randint(0, 9),), 0.05)
    given = rng.choice([given, abs(given), np.sort(abs(given)), np.r_[0, np.sort(abs(given))]])
    if rng.random() < 0.15:
        given = np.zeros_like(given)
    with refusable():
        groups = rng.choice(
            [
                rd.Segments.from_lengths,
                rd.Segments.from_offsets,
                lambda ids: rd.Segments.from_ids(ids, rng.choice([None, integer(rng)])),
            ]
        )(given)
        if len(groups) > 1000 or groups.offsets[-1] > 1000:
            return
        ids, width = groups.ids.numpy(), rng.choice([1, 3, 8, 9, 16, 33, 130])
        values = numbers(rng, (len(ids), width), "f4")
        expected = [values[ids == nth].sum(0).tolist() for nth in range(len(groups))]
        assert rd.segment_reduce(values, groups, "sum").tolist() == expected
        in_order = {"indices": np.arange(len(ids)), "weights": np.ones(len(ids), "f4")}
        for name, operand in in_order.items():
            assert rd.segment_reduce(values, groups, "sum", **{name: operand}).tolist() == expected
        options = {
            "indices": positions(rng, ids.shape),
            "weights": numbers(rng, ids.shape),
            "empty": anything(rng),
        }
        options = dict(rng.sample(list(options.items()), rng.randint(0, 2)))
        op = rng.choice(["sum", "mean", "max", "prod", "std", "argmin", "logsumexp"])
        row = rng.choice([small_shape(rng)[1:], [width]])
        result, backward = rd.segment_reduce_vjp(
            numbers(rng, (len(ids), *row)), groups, op, **options
        )
        backward(result)


# The setters and `empty_cache` are left out, because they change process-wide state.
CALLABLES = [
    (owner, name)
    for owner in (rd, rd.Array, rd.Ragged)
    for name, value in inspect.getmembers(owner, callable)
    if not name.startswith(("_", "set_", "empty_cache")) and not isinstance(value, type)
]
KEYWORDS = ["axis", "axis", "dtype", "out", "keepdims", "order", "k", "n", "copy"]


def functions(rng):
    """A public function called with arbitrary arguments may raise, but may not crash or panic."""
    owner, name = rng.choice(CALLABLES)
    first = rd.asarray(numbers(rng))
    if owner is rd.Ragged:
        first = rd.Ragged(numbers(rng, (5,)), rd.Segments.from_lengths([2, 0, 3]))
    elif owner is rd and rng.random() < 0.2:
        first = anything(rng)
    arguments = [anything(rng) for _ in range(rng.choice([0, 0, 1, 1, 1, 2, 3]))]
    options = {rng.choice(KEYWORDS): anything(rng) for _ in range(rng.choice([0, 0, 0, 1]))}
    with refusable(AttributeError, ZeroDivisionError, rd.KernelError):
        result = getattr(owner, name)(first, *arguments, **options)
        if isinstance(result, rd.Array):
            touch(result)
