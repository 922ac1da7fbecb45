"""Prints the fitted coefficients of `crates/raddle-math/src/fits.rs`. It needs mpmath."""

from collections.abc import Callable
from typing import Any

import mpmath as mp
import numpy as np

mp.mp.dps = 60
Curve = Callable[[Any], Any]
ERF_SPLIT = mp.mpf(7) / 8


def fit(name: str, dtype: str, terms: int, span: Any, target: Curve, weight: Curve) -> None:
    """Fits a polynomial to `target`, and prints its coefficients as a Rust constant.

    `span` is the interval, or its end if it starts at 0. Weighted least squares at Chebyshev nodes
    comes close to the minimax fit. The coefficients are rounded to `dtype` one at a time, lowest
    power first, and the rest are refitted to compensate for each rounding.
    """
    start, end = span if isinstance(span, tuple) else (0, span)
    nodes = [
        start + (end - start) * (1 - mp.cospi((k + 0.5) / (6 * terms))) / 2
        for k in range(6 * terms)
    ]
    weights, left = [weight(x) for x in nodes], [target(x) for x in nodes]
    found = []
    for power in range(terms):
        rows = [
            [w * x**p for p in range(power, terms)] for x, w in zip(nodes, weights, strict=True)
        ]
        wanted = [w * y for w, y in zip(weights, left, strict=True)]
        found.append(float(np.dtype(dtype).type(mp.lu_solve(mp.matrix(rows), wanted)[0])))
        left = [y - found[-1] * x**power for x, y in zip(nodes, left, strict=True)]
    error = max(abs(w * y) for w, y in zip(weights, left, strict=True))
    print(f"/// The maximum error of this fit is 2^{float(mp.log(error, 2)):.1f}.")
    print(f"pub const {name}: [f64; {terms}] = {found};")


def odd(function: Curve) -> Curve:
    """Returns the function P such that function(x) = x + x³ P(x²), for an odd `function`."""
    return lambda s: (function(mp.sqrt(s)) / mp.sqrt(s) - 1) / s


def erfc_past(u: Any) -> Any:
    return mp.erfc(ERF_SPLIT + u)


print("//! Polynomials, lowest power first, as `scripts/fit_polynomials.py` prints them.\n")
half = mp.log(2) / 2
for dtype, bits, exp, near in [("f4", 32, 5, 6), ("f8", 64, 10, 12)]:
    fit(
        f"EXP_{bits}",
        dtype,
        exp,
        (-half, half),
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.exp(r),
    )
    fit(
        f"ERF_NEAR_{bits}",
        dtype,
        near,
        ERF_SPLIT**2,
        lambda s: mp.erf(mp.sqrt(s)) / mp.sqrt(s) - 1,
        lambda s: 1,
    )
fit(
    "ERF_FAR_32",
    "f4",
    9,
    4 - ERF_SPLIT,
    lambda u: erfc_past(u) ** 0.25,
    lambda u: 4 * erfc_past(u) ** 0.75,
)
fit(
    "ERF_FAR_64",
    "f8",
    18,
    6 - ERF_SPLIT,
    lambda u: mp.log(erfc_past(u) / erfc_past(0)) / u,
    lambda u: u * erfc_past(u),
)
root = mp.sqrt(2)
fit("LOG_32", "f4", 9, (1 / root - 1, root - 1), lambda f: (mp.log1p(f) - f) / f**2, abs)
fit("LOG_64", "f8", 7, (3 - 2 * root) ** 2, lambda s: 2 * odd(mp.atanh)(s), lambda s: s / 2)
fit("TANH_32", "f4", 5, 0.625**2, odd(mp.tanh), lambda s: s)
fit("SIN_32", "f4", 3, 0.81**2, odd(mp.sin), lambda s: s)
fit("COS_32", "f4", 4, 0.81**2, lambda s: (mp.cos(mp.sqrt(s)) - 1) / s, lambda s: s)
fit("SIN_64", "f8", 6, 0.786**2, odd(mp.sin), lambda s: s)
fit("COS_64", "f8", 6, 0.786**2, lambda s: (mp.cos(mp.sqrt(s)) - 1 + s / 2) / s**2, lambda s: s**2)
print(f"/// erfc(7/8).\npub const ERFC_AT_SPLIT: f64 = {float(mp.erfc(ERF_SPLIT))};")
