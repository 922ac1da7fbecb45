"""Samplers of discrete distributions, in the kernel language.

Counts with a large mean come from Hörmann's transformed rejection (1993): PTRS for the Poisson
distribution and BTRS for the binomial.
"""

import math
from typing import Any

import numpy as np

from raddle._compiler import streams
from raddle.random._continuous import exponential, gamma, open_fraction
from raddle.random._elementary import exp, log, log1p

# Below this mean, a search of the cumulative probabilities is faster than rejection.
_SEARCHED_MEAN = 16.0
# A search ends at a term this small, since the rounded terms may sum to less than 1.
_NEGLIGIBLE = 2.0**-70
# NumPy's limit, which keeps a draw within int64.
LARGEST_MEAN = 2.0**63 - 10 * math.sqrt(2.0**63)


def bits(rng: Any) -> Any:
    return streams.next_bits(rng, 64)


def integer(rng: Any, first: Any, last: Any) -> Any:
    """Draws from ``first`` to ``first + last``, modulo 2**64."""
    return np.uint64(first) + streams.integer(rng, np.uint64(last))


def narrow_integer(rng: Any, first: Any, count: Any, rejected: Any) -> Any:
    """Lemire's method on 32 bits, where ``rejected`` is ``2**32 % count``."""
    factor = np.uint64(count) & streams.LOW_32
    product = streams.next_bits(rng, 32) * factor
    while product & streams.LOW_32 < np.uint64(rejected):
        product = (streams.far_block(rng)[0] & streams.LOW_32) * factor
    return np.uint64(first) + (product >> 32)


def geometric(rng: Any, p: Any) -> Any:
    trials = np.ceil(exponential(rng, 1.0) / -log1p(-p))
    return np.int64(1.0 if p == 1.0 else trials)


def poisson(rng: Any, mean: Any) -> Any:
    if mean >= _SEARCHED_MEAN:
        return np.int64(_poisson_by_rejection(rng, mean))
    u, term, k = rng.random(), exp(-mean), 0.0
    while u >= term > _NEGLIGIBLE:
        u -= term
        k += 1.0
        term *= mean / k
    return np.int64(k)


def negative_binomial(rng: Any, n: Any, p: Any) -> Any:
    return poisson(rng, min(gamma(rng, n, (1.0 - p) / p), LARGEST_MEAN))


def binomial(rng: Any, n: Any, p: Any) -> Any:
    trials, rarer = np.float64(n), min(p, 1.0 - p)
    if trials * rarer >= _SEARCHED_MEAN:
        k = _binomial_by_rejection(rng, trials, rarer)
    else:
        u, term, k = rng.random(), exp(trials * log1p(-rarer)), 0.0
        odds = rarer / (1.0 - rarer)
        while u >= term > _NEGLIGIBLE:
            u -= term
            term *= odds * (trials - k) / (k + 1.0)
            k += 1.0
    count = min(np.int64(k), n)
    return n - count if p > 0.5 else count


def _poisson_by_rejection(rng: Any, mean: Any) -> Any:
    b = 0.931 + 2.53 * np.sqrt(mean)
    a = 0.02483 * b - 0.059
    height, squeeze = 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2.0)
    while True:
        k, v, edge = _propose(rng, a, b, mean + 0.43)
        if edge >= 0.07 and v <= squeeze:
            return k
        if k >= 0.0:
            exponent, spread = _poisson_term(k, mean)
            if log(v * height * np.sqrt(spread) / (a / (edge * edge) + b)) <= -exponent:
                return k


def _binomial_by_rejection(rng: Any, n: Any, p: Any) -> Any:
    deviation = np.sqrt(n * p * (1.0 - p))
    b = 1.15 + 2.53 * deviation
    a = 0.0248 * b + 0.01 * p - 0.0873
    height, squeeze = (2.83 + 5.1 / b) * deviation, 0.92 - 4.2 / b
    mode_exponent, mode_spread = _binomial_term(np.floor((n + 1.0) * p), n, p)
    while True:
        k, v, edge = _propose(rng, a, b, n * p + 0.5)
        if edge >= 0.07 and v <= squeeze:
            return k
        if 0.0 <= k <= n:
            exponent, spread = _binomial_term(k, n, p)
            hat = height * np.sqrt(spread / mode_spread) / (a / (edge * edge) + b)
            if log(v * hat) <= mode_exponent - exponent:
                return k


def _propose(rng: Any, a: Any, b: Any, centre: Any) -> Any:
    """Returns a candidate, a uniform value to test it with, and how central the candidate is."""
    first, second = streams.far_block(rng)
    u = open_fraction(first) - 0.5
    edge = 0.5 - abs(u)
    return np.floor((2.0 * a / edge + b) * u + centre), open_fraction(second), edge


def _poisson_term(k: Any, mean: Any) -> Any:
    """Returns ``x`` and ``y`` such that the probability of ``k`` is ``exp(-x) / sqrt(y)``.

    This is Loader's form (2000), which does not cancel when the mean is large.
    """
    excess = k - mean
    s = excess / (k + mean)
    if abs(s) < 0.17:
        deviance = excess * s + k * s * (s * s) * streams.atanh_series(s * s, 64)
    else:
        deviance = k * log(k / mean) - excess
    r = 1.0 / k
    r2 = r * r
    stirling = r * (1 / 12 - r2 * (1 / 360 - r2 * (1 / 1260 - r2 * (1 / 1680))))
    if k <= 3.0:
        # Stirling's series is too coarse here.
        stirling = 0.081061466795 if k == 1.0 else 0.041340695955 if k == 2.0 else 0.027677925685
    return (mean, 1.0) if k == 0.0 else (deviance + stirling, math.tau * k)


def _binomial_term(k: Any, n: Any, p: Any) -> Any:
    """As ``_poisson_term``, up to a factor that does not depend on ``k``."""
    successes, failures = _poisson_term(k, n * p), _poisson_term(n - k, n - n * p)
    return successes[0] + failures[0], successes[1] * failures[1]
