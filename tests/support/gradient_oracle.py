"""Checks `rd.vjp` against central differences of the Python loop."""

import numpy as np
import raddle as rd

from support.per_segment_oracle import function_of, host, loop

_STEP = 1e-6


def values_of(x):
    return host(x.values if isinstance(x, rd.Ragged) else x)


def _leaves(result):
    if isinstance(result, dict | tuple):
        items = result.values() if isinstance(result, dict) else result
        return [leaf for item in items for leaf in _leaves(item)]
    return [result]


def _like(result, make):
    if isinstance(result, dict):
        return {key: _like(x, make) for key, x in result.items()}
    return tuple(_like(x, make) for x in result) if isinstance(result, tuple) else make(result)


def _moved(x, step):
    if isinstance(x, rd.Ragged):
        return rd.Ragged(values_of(x) + step, rd.Segments.from_lengths(host(x.lengths)))
    return values_of(x) + step


def check_gradients(function, /, *args, **shared):
    """Compares the derivative along a random direction of each float64 argument."""
    rng, given = np.random.default_rng(7), [*args, *shared.values()]
    result, backward = rd.vjp(function, *args, **shared)
    dy = _like(result, lambda y: rng.normal(size=values_of(y).shape))
    d_args, d_shared = backward(dy)
    assert list(d_shared) == list(shared)

    def loss(nth, step):
        moved = [_moved(x, step) if own == nth else x for own, x in enumerate(given)]
        keywords = dict(zip(shared, moved[len(args) :], strict=True))
        groups = loop(getattr(function, "py_func", function), *moved[: len(args)], **keywords)
        columns = zip(*map(_leaves, groups), strict=True)
        flat = (np.concatenate([np.ravel(host(x)) for x in column]) for column in columns)
        return np.array([x @ w.ravel() for x, w in zip(flat, _leaves(dy), strict=True)])

    for nth, (x, gradient) in enumerate(zip(given, [*d_args, *d_shared.values()], strict=True)):
        if not isinstance(x, rd.Ragged | rd.Array | np.ndarray) or x.dtype.kind != "f":
            assert gradient is None
            continue
        assert isinstance(gradient, rd.Ragged) == isinstance(x, rd.Ragged)
        assert (gradient.dtype, values_of(gradient).shape) == (x.dtype, values_of(x).shape)
        direction = rng.normal(size=values_of(x).shape)
        slopes = (loss(nth, _STEP * direction) - loss(nth, -_STEP * direction)) / (2 * _STEP)
        found, tolerance = (values_of(gradient) * direction).sum(), 2e-6 * (1 + abs(slopes).sum())
        assert abs(found - slopes.sum()) < tolerance, f"argument {nth}: {found}, not {slopes.sum()}"
    return d_args, d_shared


def check_gradients_of(texts, mapped, shared=None):
    """Checks expressions of the named arguments, in one function that has a line for each."""
    shared = shared or {}
    lines = "".join(f"        ({text}),\n" for text in texts)
    source = f"def f({', '.join([*mapped, *shared])}):\n    return (\n{lines}    )"
    return check_gradients(function_of(source), *mapped.values(), **shared)
