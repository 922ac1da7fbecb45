"""Measures the math functions' errors against mpmath, in units in the last place (ULP).

Run as `accuracy.py DEVICE COUNT [FUNCTION...]`, it prints the table of docs/functions.md.
"""

import functools
import sys

import mpmath as mp
import numpy as np
import raddle as rd

ANY = (-np.inf, np.inf)
POSITIVE = (0, np.inf)
# Each entry is the mpmath function, then for each operand the ranges to sample arguments from.
FUNCTIONS = {
    "sqrt": (mp.sqrt, [POSITIVE]),
    "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), [ANY, (-9, 9)]),
    "exp": (mp.exp, [(-750, 710), (-105, 89), (-2, 2)]),
    "exp2": (lambda x: 2**x, [(-1076, 1024), (-151, 128), (-2, 2)]),
    "expm1": (mp.expm1, [(-40, 710), (-20, 89), (-2, 2)]),
    "log": (mp.log, [POSITIVE, (0.5, 3)]),
    "log2": (lambda x: mp.log(x, 2), [POSITIVE, (0.5, 3)]),
    "log10": (mp.log10, [POSITIVE, (0.5, 3)]),
    "log1p": (mp.log1p, [(-1, np.inf), (-1, 3)]),
    "sin": (mp.sin, [ANY, (-7, 7), (-2e5, 2e5)]),
    "cos": (mp.cos, [ANY, (-7, 7), (-2e5, 2e5)]),
    "tan": (mp.tan, [ANY, (-7, 7), (-2e5, 2e5)]),
    "asin": (mp.asin, [(-1, 1), (0.99, 1)]),
    "acos": (mp.acos, [(-1, 1), (0.99, 1)]),
    "atan": (mp.atan, [ANY, (-4, 4)]),
    "sinh": (mp.sinh, [(-711, 711), (708, 710.5), (87, 89.5), (-3, 3)]),
    "cosh": (mp.cosh, [(-711, 711), (708, 710.5), (87, 89.5), (-3, 3)]),
    "tanh": (mp.tanh, [(-25, 25), (-1.5, 1.5)]),
    "asinh": (mp.asinh, [ANY, (-4, 4)]),
    "acosh": (mp.acosh, [(1, np.inf), (1, 3)]),
    "atanh": (mp.atanh, [(-1, 1), (0.99, 1)]),
    "erf": (mp.erf, [(-7, 7), (0.6, 1.3)]),
    "erfc": (mp.erfc, [(-7, 28), (8, 10.5), (25, 27.5)]),
    "gamma": (mp.gamma, [(0, 172), (0, 36), (0, 3)]),
    "lgamma": (mp.loggamma, [POSITIVE, (0, 9), (0.999, 1.001), (1.999, 2.001)]),
    "atan2": (mp.atan2, [ANY, (-4, 4)], [ANY, (-4, 4)]),
    "hypot": (
        mp.hypot,
        [ANY, (-4, 4), (0, 1e-307), (0, 1e-37)],
        [ANY, (-4, 4), (0, 1e-307), (0, 1e-37)],
    ),
    "pow": (mp.power, [POSITIVE, (0, 9), (0.9, 1.1)], [(-2, 2), (-300, 300), (-7000, 7000)]),
}


def arguments(rng, dtype, spans, count):
    """Samples each range `count` times uniformly, and `count` times with uniform exponents."""
    limits, parts = np.finfo(dtype), []
    for low, high in spans:
        low, high = max(low, float(limits.min)), min(high, float(limits.max))
        even = 2 * rng.uniform(low / 2, high / 2, count)
        exponents = rng.uniform(
            *sorted([limits.minexp - limits.nmant, np.log2(max(-low, high))]), count
        )
        scattered = rng.choice([-1, 1], count) * 2**exponents
        parts += [even, np.where((low < scattered) & (scattered < high), scattered, even[::-1])]
    return np.concatenate(parts).astype(dtype)


@functools.cache
def exact_values(name, dtype, count):
    function, *spans = FUNCTIONS[name]
    rng = np.random.default_rng(0)
    operands = np.array([arguments(rng, dtype, own, count) for own in spans])
    operands = operands[:, (operands != 0).all(axis=0)]
    with mp.workprec(100):
        return operands, [function(*map(mp.mpf, point)) for point in operands.T.tolist()]


def worst_error(name, dtype, device, count):
    """Returns the function's largest error in ULP, and the arguments that give that error."""
    operands, exact = exact_values(name, dtype, count)
    results = getattr(rd, name)(*(rd.asarray(x, device=device) for x in operands)).tolist()
    limits = np.finfo(dtype)

    def error(result, wanted):
        if (
            abs(wanted) > float(limits.max)
            and abs(result) >= float(limits.max)
            and result * wanted > 0
        ):
            return 0.0
        exponent = max(mp.frexp(wanted)[1] - 1, limits.minexp) if wanted else limits.minexp
        return float(abs(result - wanted) / mp.ldexp(1, exponent - limits.nmant))

    with mp.workprec(100):
        errors = np.nan_to_num([*map(error, results, exact)], nan=np.inf)
    return errors.max(), operands[:, errors.argmax()].tolist()


if __name__ == "__main__":
    device, count = sys.argv[1], int(sys.argv[2])
    print("| function | float32 | float64 |\n|---|---|---|")
    for name in sys.argv[3:] or FUNCTIONS:
        errors = (worst_error(name, dtype, device, count)[0] for dtype in ("float32", "float64"))
        print(f"| `{name}` |", " | ".join(f"{error:.2f}" for error in errors), "|", flush=True)
