"""Samplers of continuous distributions, in the kernel language.

Each takes a stream and the distribution's parameters, and returns one draw. Every rejection loop
ends when a parameter is NaN.
"""

from typing import Any

import numpy as np

from raddle._compiler import streams
from raddle.random._elementary import exp, log


def open_fraction(bits: Any) -> Any:
    """Makes a float that lies strictly between 0 and 1."""
    return streams.fraction(bits, 64) + 2.0**-53


def _open_uniform(rng: Any) -> Any:
    return open_fraction(streams.next_bits(rng, 64))


def uniform(rng: Any, low: Any, width: Any) -> Any:
    return low + width * rng.random()


def uniform32(rng: Any) -> Any:
    return rng.random(dtype=np.float32)


def normal(rng: Any, loc: Any, scale: Any) -> Any:
    return loc + scale * rng.standard_normal()


def normal32(rng: Any) -> Any:
    return rng.standard_normal(dtype=np.float32)


def exponential(rng: Any, scale: Any) -> Any:
    return scale * -log(_open_uniform(rng))


def lognormal(rng: Any, mean: Any, sigma: Any) -> Any:
    return exp(normal(rng, mean, sigma))


def laplace(rng: Any, loc: Any, scale: Any) -> Any:
    bits = streams.next_bits(rng, 64)
    distance = scale * log(open_fraction(bits))
    return loc + distance if bits & 1 else loc - distance


def logistic(rng: Any, loc: Any, scale: Any) -> Any:
    u = _open_uniform(rng)
    return loc + scale * log(u / (1.0 - u))


def gumbel(rng: Any, loc: Any, scale: Any) -> Any:
    return loc - scale * log(exponential(rng, 1.0))


def rayleigh(rng: Any, scale: Any) -> Any:
    return scale * np.sqrt(exponential(rng, 2.0))


def pareto(rng: Any, a: Any) -> Any:
    x = exponential(rng, 1.0) / a
    # For a small argument, the series of `expm1` avoids the cancellation.
    return x + x * x * (1 / 2 + x * (1 / 6 + x * (1 / 24))) if x < 1e-3 else exp(x) - 1.0


def weibull(rng: Any, a: Any) -> Any:
    x = exp(log(exponential(rng, 1.0)) / a)
    return 0.0 if a == 0.0 else x


def cauchy(rng: Any) -> Any:
    return rng.standard_normal() / rng.standard_normal()


def triangular(rng: Any, left: Any, mode: Any, right: Any) -> Any:
    u, base = rng.random(), right - left
    if u * base < mode - left:
        return left + np.sqrt(u * base * (mode - left))
    return right - np.sqrt((1.0 - u) * base * (right - mode))


def gamma_factors(rng: Any, shape: Any) -> Any:
    """Returns ``x`` and ``y`` such that ``x * exp(y / shape)`` has the gamma distribution.

    The method is Marsaglia and Tsang's (2000). Small shapes would make the product underflow.
    """
    d = shape + 2 / 3 if shape < 1.0 else shape - 1 / 3
    c = 1.0 / np.sqrt(9.0 * d)
    while True:
        z, u = rng.standard_normal(), _open_uniform(rng)
        root = 1.0 + c * z
        cube, square = root * root * root, z * z
        if root <= 0.0:
            continue
        if u < 1.0 - 0.0331 * square * square:
            break
        if not log(u) >= 0.5 * square + d * (1.0 - cube + log(cube)):
            break
    return d * cube, log(_open_uniform(rng)) if shape < 1.0 else 0.0


def gamma(rng: Any, shape: Any, scale: Any) -> Any:
    x, y = gamma_factors(rng, shape)
    return scale * (x * exp(y / shape) if shape < 1.0 else x)


def beta(rng: Any, a: Any, b: Any) -> Any:
    x, x_power = gamma_factors(rng, a)
    y, y_power = gamma_factors(rng, b)
    least = min(a, b)
    if least < 1.0:
        power = (y_power * (least / b) - x_power * (least / a)) / least
        factor = exp(-abs(power))
        x, y = (x * factor, y) if power > 0.0 else (x, y * factor)
    return x / (x + y)


def chisquare(rng: Any, df: Any) -> Any:
    return gamma(rng, 0.5 * df, 2.0)


def student(rng: Any, df: Any) -> Any:
    return rng.standard_normal() / np.sqrt(chisquare(rng, df) / df)


def fisher(rng: Any, dfnum: Any, dfden: Any) -> Any:
    return chisquare(rng, dfnum) * dfden / (chisquare(rng, dfden) * dfnum)
