"""The programs that the benchmarks feature, with small inputs. As a script, it runs each once."""

from typing import NamedTuple

import numpy as np
import raddle as rd

from support.per_segment_oracle import ragged


@rd.per_segment
def attend(own, neighbors, *, x, a):
    others = x[neighbors]
    z = others + own
    scores = (np.maximum(z, 0.2 * z) * a).sum(axis=-1)
    weights = np.exp(scores - scores.max(axis=0))
    return ((weights / weights.sum(axis=0))[:, :, None] * others).sum(axis=0)


@rd.per_segment
def convolve(neighbors, weights, *, x):
    return (x[neighbors] * weights[:, None]).sum(axis=0)


@rd.per_segment
def pair_energy(own, neighbors, *, positions):
    sixth = (1 / ((positions[neighbors] - own) ** 2).sum(axis=1)) ** 3
    return (4 * (sixth * sixth - sixth)).sum()


@rd.per_segment
def composite(density, step, rgb):
    depth = density * step
    weights = np.exp(-(np.cumsum(depth) - depth)) * (1 - np.exp(-depth))
    return (weights[:, None] * rgb).sum(axis=0)


@rd.per_segment
def has_pair(pt, eta, phi):
    i, j = rd.combinations(len(pt), 2)
    mass = np.sqrt(2 * pt[i] * pt[j] * (np.cosh(eta[i] - eta[j]) - np.cos(phi[i] - phi[j])))
    return ((mass > 0.6) & (mass < 1.2)).any()


@rd.per_segment
def gain(score, relevance):
    top = np.argsort(-score, stable=True)[:10]
    return ((2.0 ** relevance[top] - 1) / np.log2(np.arange(len(top)) + 2)).sum()


@rd.per_segment
def count_outliers(values):
    return (np.abs(values - values.mean()) > 1.5 * values.std()).sum()


class Call(NamedTuple):
    function: rd.PerSegment
    args: list
    shared: dict

    def __call__(self):
        return self.function(*self.args, **self.shared)

    def backward(self):
        """Runs the forward pass, and returns a function that runs the backward pass."""
        y, backward = rd.vjp(self.function, *self.args, **self.shared)
        dy = rd.ones_like(y)
        return lambda: backward(dy)


NAMES = "attend", "convolve", "pair_energy", "composite", "has_pair", "gain", "count_outliers"


def call_of(name, lengths, device):
    """There is one row of each table for each group."""
    rng, count, rows = np.random.default_rng(0), len(lengths), int(np.sum(lengths))

    def floats(*shape):
        return rd.asarray(rng.random(shape, np.float32), device=device)

    def columns(*arrays):
        return ragged(lengths, *arrays, device=device)

    neighbors = rng.integers(0, count, rows)
    match name:
        case "attend":
            shared = {"x": floats(count, 4, 16), "a": floats(4, 16)}
            return Call(attend, [floats(count, 4, 16) - 1, *columns(neighbors)], shared)
        case "convolve":
            return Call(convolve, columns(neighbors, floats(rows)), {"x": floats(count, 64)})
        case "pair_energy":
            args = [floats(count, 3) + 1.5, *columns(neighbors)]
            return Call(pair_energy, args, {"positions": floats(count, 3)})
        case "composite":
            return Call(composite, columns(floats(rows), floats(rows), floats(rows, 3)), {})
    function = globals()[name]
    arity = function.py_func.__code__.co_argcount
    return Call(function, columns(*(floats(rows) for _ in range(arity))), {})


if __name__ == "__main__":
    for name in NAMES:
        call = call_of(name, [12] * 40, rd.empty(0).device)
        call()
        if name in NAMES[:4]:
            call.backward()()
    rd.synchronize()
