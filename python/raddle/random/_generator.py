"""``Generator``, with the methods of NumPy's."""

from __future__ import annotations

import builtins
import math
import operator
import pickle
from collections.abc import Mapping, MutableSequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from raddle._api.creation import empty
from raddle._raddle import Array, asarray, devices, take
from raddle._ragged import Ragged
from raddle.random import (
    _continuous,
    _discrete,
    _distributions,
    _integers,
    _multivariate,
    _selection,
)
from raddle.random._distributions import Distribution
from raddle.random._parameters import (
    NON_NEGATIVE,
    as_shape,
    check_out,
    check_width,
    device_of,
    float_dtype,
    is_anywhere,
    parameter,
    result_shape,
)
from raddle.random._source import Sampler, Source

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike, DTypeLike, Integers

_PICKLE_VERSION = 1
_PLAIN = frozenset([float, int])
# NumPy's dtype kinds for objects, strings, dates and durations.
_NOT_NUMERIC = "OSUTMm"


class Generator:
    """Draws random arrays, with the signatures of ``numpy.random.Generator`` but not its draws.

    Without a ``size`` or an array parameter, a method returns one number, as NumPy's does.
    """

    # Stored pickles name the class by this public module.
    __module__ = "raddle.random"

    def __init__(self, seed: Any = None, *, device: DeviceLike | None = None) -> None:
        self._source: Source = seed._source if isinstance(seed, Generator) else Source.seeded(seed)
        self._device = None if device is None else str(empty(0, "uint8", device=device).device)

    def __getstate__(self) -> tuple[Any, ...]:
        return _PICKLE_VERSION, self._device, self._source.state()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != _PICKLE_VERSION:
            raise pickle.UnpicklingError(
                f"this Generator was pickled in format {state[0]}, but this raddle reads up to"
                f" {_PICKLE_VERSION}; upgrade raddle"
            )
        _, device, source = state
        self._source = Source.restored(source)
        # On a machine without the stored device, the generator draws on the CPU.
        self._device = device if device in (None, "cpu") or device in devices() else "cpu"

    def __repr__(self) -> str:
        place = f" on {self._device}" if self._device else ""
        return f"<raddle.random.{type(self).__name__}{place}>"

    def spawn(self, n_children: int) -> list[Self]:
        """Makes independent generators, which do not depend on what this one has drawn."""
        children = [type(self)(self, device=self._device) for _ in range(n_children)]
        for child in children:
            child._source = self._source.spawn()
        return children

    def _checked(self, distribution: Distribution, *given: Any) -> tuple[list[Any], Any]:
        """Returns the parameters as numbers or arrays, and the device of the draws."""
        device = device_of(self._device, *given)
        return [
            parameter(distribution.method, name, value, domain, device)
            for value, (name, domain) in zip(given, distribution.domains.items(), strict=True)
        ], device

    def _sample(self, distribution: Distribution, size: Any, *given: Any) -> Any:
        if size is None and _PLAIN.issuperset(map(type, given)):
            # A cached draw needs no check, since its parameters were checked when it was made.
            ready = self._source.ready(distribution.sampler, given, distribution.dtype)
            if ready is not None:
                return ready
        return self._draw(distribution, size, *self._checked(distribution, *given))

    def _draw(self, distribution: Distribution, size: Any, values: list[Any], device: Any) -> Any:
        sampler, dtype = distribution.sampler, distribution.dtype
        if Array not in map(type, values):
            if size is None:
                return self._source.single(sampler, tuple(values), dtype)
            return self._source.draw(sampler, tuple(values), size, dtype, device)
        arrays = tuple(asarray(x, device=device) for x in values)
        shape = result_shape(distribution.method, size, *(x.shape for x in arrays))
        return self._source.draw(sampler, (), shape, dtype, device, arrays)

    def _scaled(self, distribution: Distribution, size: Any, values: list[Any], device: Any) -> Any:
        """Draws ``offset + scale * x``, without expanding parameters that broadcast."""
        if Array not in map(type, values):
            return self._draw(distribution, size, values, device)
        shapes = [x.shape for x in values if isinstance(x, Array)]
        shape = result_shape(distribution.method, size, *shapes)
        result = self._draw(distribution, shape, [0.0, 1.0], device)
        result *= values[1]
        result += values[0]
        return result

    def _standard(
        self, method: str, sampler: Sampler, size: Any, dtype: Any, out: Any, *values: Any
    ) -> Any:
        """Serves the methods that take ``dtype`` and ``out``."""
        own = Distribution(method, sampler, float_dtype(method, dtype))
        device = device_of(self._device, out, *values)
        if out is None:
            return self._draw(own, size, [*values], device)
        check_out(method, out, size, own.dtype)
        out[...] = self._draw(own, out.shape, [*values], device)
        return out

    def random(
        self, size: Integers | None = None, dtype: DTypeLike = np.float64, out: Any = None
    ) -> Any:
        """Draws floats from 0 up to, but not including, 1."""
        if size is None and dtype is np.float64 and out is None:
            return self._source.next("uniform")
        if float_dtype("random", dtype) == "float32":
            return self._standard("random", _continuous.uniform32, size, dtype, out)
        return self._standard("random", _continuous.uniform, size, dtype, out, 0.0, 1.0)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws ``low + (high - low) * random()``."""
        is_plain = size is None and type(low) in _PLAIN and type(high) in _PLAIN
        if is_plain and 0 <= high - low < math.inf:
            return low + (high - low) * self._source.next("uniform")
        (low, high), device = self._checked(_distributions.UNIFORM, low, high)
        width = high - low
        check_width(width)
        self._check_interval(width, device)
        return self._scaled(_distributions.UNIFORM, size, [low, width], device)

    def _check_interval(self, width: Any, device: Any) -> None:
        parameter("uniform", "high - low", width, NON_NEGATIVE, device)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Integers | None = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> Any:
        """Draws from ``range(low, high)`` or ``range(low)``. ``endpoint`` includes the bound."""
        return _integers.integers(self._source, low, high, size, dtype, endpoint, self._device)

    def bytes(self, length: int) -> builtins.bytes:
        """Draws bytes, which are not fit for cryptography."""
        words = self._source.draw(_discrete.bits, (), -(-as_shape(length)[0] // 8), "uint64", "cpu")
        return words.numpy().tobytes()[:length]

    def standard_normal(
        self, size: Integers | None = None, dtype: DTypeLike = np.float64, out: Any = None
    ) -> Any:
        """Draws from the normal distribution with mean 0 and standard deviation 1."""
        if size is None and dtype is np.float64 and out is None:
            return self._source.next("normal")
        if float_dtype("standard_normal", dtype) == "float32":
            return self._standard("standard_normal", _continuous.normal32, size, dtype, out)
        return self._standard("standard_normal", _continuous.normal, size, dtype, out, 0.0, 1.0)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws from the normal distribution with mean ``loc`` and standard deviation ``scale``."""
        if size is None and type(loc) in _PLAIN and type(scale) in _PLAIN and scale > 0:
            return loc + scale * self._source.next("normal")
        checked = self._checked(_distributions.NORMAL, loc, scale)
        return self._scaled(_distributions.NORMAL, size, *checked)

    def standard_exponential(
        self,
        size: Integers | None = None,
        dtype: DTypeLike = np.float64,
        method: str = "zig",
        out: Any = None,
    ) -> Any:
        """Draws from the exponential distribution with mean 1. ``method`` has no effect."""
        if size is None and dtype is np.float64 and out is None:
            return self._source.next("exponential")
        sampler = _continuous.exponential
        return self._standard("standard_exponential", sampler, size, dtype, out, 1.0)

    def exponential(self, scale: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws from the exponential distribution with mean ``scale``."""
        if size is None and type(scale) in _PLAIN and scale > 0:
            return scale * self._source.next("exponential")
        return self._sample(_distributions.EXPONENTIAL, size, scale)

    def standard_gamma(
        self,
        shape: Any,
        size: Integers | None = None,
        dtype: DTypeLike = np.float64,
        out: Any = None,
    ) -> Any:
        """Draws from the gamma distribution with scale 1."""
        device = device_of(self._device, shape, out)
        shape = parameter("standard_gamma", "shape", shape, NON_NEGATIVE, device)
        return self._standard("standard_gamma", _continuous.gamma, size, dtype, out, shape, 1.0)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws from the gamma distribution, whose mean is ``shape * scale``."""
        return self._sample(_distributions.GAMMA, size, shape, scale)

    def beta(self, a: Any, b: Any, size: Integers | None = None) -> Any:
        """Draws from the beta distribution, whose mean is ``a / (a + b)``."""
        return self._sample(_distributions.BETA, size, a, b)

    def chisquare(self, df: Any, size: Integers | None = None) -> Any:
        """Draws from the chi-square distribution with ``df`` degrees of freedom."""
        return self._sample(_distributions.CHISQUARE, size, df)

    def standard_t(self, df: Any, size: Integers | None = None) -> Any:
        """Draws from Student's t distribution with ``df`` degrees of freedom."""
        return self._sample(_distributions.STANDARD_T, size, df)

    def f(self, dfnum: Any, dfden: Any, size: Integers | None = None) -> Any:
        """Draws from the F distribution with these degrees of freedom."""
        return self._sample(_distributions.F, size, dfnum, dfden)

    def standard_cauchy(self, size: Integers | None = None) -> Any:
        """Draws from the Cauchy distribution with mode 0 and scale 1."""
        return self._sample(_distributions.STANDARD_CAUCHY, size)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws ``exp(normal(mean, sigma))``."""
        return self._sample(_distributions.LOGNORMAL, size, mean, sigma)

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws from the Laplace, or double exponential, distribution."""
        return self._sample(_distributions.LAPLACE, size, loc, scale)

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws from the logistic distribution."""
        return self._sample(_distributions.LOGISTIC, size, loc, scale)

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws from the Gumbel distribution of maxima."""
        return self._sample(_distributions.GUMBEL, size, loc, scale)

    def rayleigh(self, scale: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws from the Rayleigh distribution with mode ``scale``."""
        return self._sample(_distributions.RAYLEIGH, size, scale)

    def pareto(self, a: Any, size: Integers | None = None) -> Any:
        """Draws from the Pareto II, or Lomax, distribution, which starts at 0."""
        return self._sample(_distributions.PARETO, size, a)

    def weibull(self, a: Any, size: Integers | None = None) -> Any:
        """Draws from the Weibull distribution with shape ``a`` and scale 1."""
        return self._sample(_distributions.WEIBULL, size, a)

    def poisson(self, lam: Any = 1.0, size: Integers | None = None) -> Any:
        """Draws from the Poisson distribution with mean ``lam``."""
        return self._sample(_distributions.POISSON, size, lam)

    def binomial(self, n: Any, p: Any, size: Integers | None = None) -> Any:
        """Draws the number of successes in ``n`` trials, each of probability ``p``."""
        return self._sample(_distributions.BINOMIAL, size, n, p)

    def geometric(self, p: Any, size: Integers | None = None) -> Any:
        """Draws the number of trials up to and including the first success."""
        return self._sample(_distributions.GEOMETRIC, size, p)

    def negative_binomial(self, n: Any, p: Any, size: Integers | None = None) -> Any:
        """Draws the number of failures before ``n`` successes, each of probability ``p``."""
        (n, p), device = self._checked(_distributions.NEGATIVE_BINOMIAL, n, p)
        if is_anywhere((1 - p) / p * (n + 10 * n**0.5) > _discrete.LARGEST_MEAN):
            raise ValueError("negative_binomial: n is too large or p too small for int64 draws")
        return self._draw(_distributions.NEGATIVE_BINOMIAL, size, [n, p], device)

    def triangular(self, left: Any, mode: Any, right: Any, size: Integers | None = None) -> Any:
        """Draws from the triangular distribution between ``left`` and ``right``."""
        values, device = self._checked(_distributions.TRIANGULAR, left, mode, right)
        left, mode, right = values
        if is_anywhere((left > mode) | (mode > right) | (left == right)):
            raise ValueError("triangular: left <= mode <= right and left < right must hold")
        return self._draw(_distributions.TRIANGULAR, size, values, device)

    def multinomial(self, n: Any, pvals: ArrayLike, size: Integers | None = None) -> Array:
        """Draws the counts of each outcome in ``n`` trials. The last takes the remaining mass."""
        device = device_of(self._device, n, pvals)
        return _multivariate.multinomial(self._source, n, pvals, size, device)

    def dirichlet(self, alpha: ArrayLike, size: Integers | None = None) -> Array:
        """Draws vectors that sum to 1, from the Dirichlet distribution."""
        return _multivariate.dirichlet(self._source, alpha, size, device_of(self._device, alpha))

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Integers | None = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Array:
        """Draws normal vectors. Every ``method`` is Cholesky's, and ``cov`` may be singular."""
        if method not in ("svd", "eigh", "cholesky"):
            raise ValueError("multivariate_normal: method must be 'svd', 'eigh' or 'cholesky'")
        check_valid = "raise" if method == "cholesky" else check_valid
        device = device_of(self._device, mean, cov)
        return _multivariate.normal(self._source, mean, cov, size, check_valid, tol, device)

    def choice(
        self,
        a: Any,
        size: Integers | None = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Draws items of ``a`` along an axis, or of ``range(a)``, with the probabilities ``p``.

        The sample is in random order, whatever ``shuffle`` is. A single number is a NumPy scalar,
        unless ``a`` is a raddle array.
        """
        device = device_of(self._device, a, p)
        items = None if type(a) is int else _items(a, device)
        if items is not None and items.ndim:
            axis = normalize_axis_index(axis, items.ndim)
            population = items.shape[axis]
        elif items is None or items.dtype.kind in "biu":
            items, population = None, int(a)
        else:
            raise ValueError(f"choice: a must be a sequence or an integer, not {a!r}")
        if size is None and p is None and 0 < population <= 2**63:
            indices: Any = self._source.below(population)
        else:
            indices = self._indices(population, as_shape(size), replace, p, device)
            indices = int(indices) if size is None else indices
        if items is None:
            return indices
        if size is not None:
            return _take(items, indices, axis)
        item = items[(slice(None),) * axis + (indices,)]
        is_number = isinstance(items, Array) and items.ndim == 1
        return item.numpy()[()] if is_number and not isinstance(a, Array) else item

    def _indices(
        self, population: int, shape: tuple[int, ...], replace: bool, p: Any, device: Any
    ) -> Array:
        count = math.prod(shape)
        if count and not 0 < population <= 2**63:
            raise ValueError(f"choice: a has {population} items, but must have from 1 to 2**63")
        if p is not None:
            p = _selection.probabilities(p, population, device)
        if count == 0:
            return empty(shape, "int64", device=device)
        if replace:
            if p is None:
                return _integers.consecutive(self._source, 0, population, shape, "int64", device)
            return _selection.weighted(self._source, p, shape)
        if count > population:
            raise ValueError(
                f"choice: cannot take {count} of {population} items with replace=False"
            )
        if p is None:
            return _selection.distinct(self._source, population, count, device).reshape(shape)
        return _selection.weighted_distinct(self._source, p, count).reshape(shape)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        """Returns a copy of ``x`` that is shuffled along an axis, or a shuffled ``arange(x)``."""
        device = device_of(self._device, x)
        if isinstance(x, int | np.integer) or (
            isinstance(x, Array) and x.ndim == 0 and x.dtype.kind in "iu"
        ):
            return _selection.shuffled_rows(self._source, 1, max(operator.index(x), 0), device)
        items = _items(x, device)
        axis = normalize_axis_index(axis, items.ndim)
        order = _selection.shuffled_rows(self._source, 1, items.shape[axis], device)
        return _take(items, order, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Shuffles an array along an axis, or a list, in place."""
        _refuse_ragged(x)
        length = len(x)
        if isinstance(x, Array | np.ndarray):
            if not x.flags.writeable:
                raise ValueError("shuffle: the array is read-only")
            axis = normalize_axis_index(axis, x.ndim)
            device = device_of("cpu", x)
            order = _selection.shuffled_rows(self._source, 1, x.shape[axis], device)
            x[...] = _take(x, order, axis)
            return
        if axis != 0:
            raise NotImplementedError("shuffle: only an array can be shuffled along another axis")
        if isinstance(x, Mapping) or not hasattr(x, "__setitem__"):
            raise TypeError(f"shuffle: x must be an array or a list, not {type(x).__name__}")
        order = _selection.shuffled_rows(self._source, 1, length, "cpu")
        if hasattr(x, "__dlpack__"):
            x[...] = x[order.tolist()]
            return
        items = [x[j] for j in order.tolist()]
        if not isinstance(x, MutableSequence):
            # These items may be views of `x`, which the loop would overwrite.
            items = [item.copy() if getattr(item, "ndim", 0) else item for item in items]
        for i, item in enumerate(items):
            x[i] = item

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Any:
        """Shuffles each slice along an axis on its own, or all elements if ``axis`` is None."""
        device = device_of(self._device, x, out)
        items = _items(x, device)
        if out is not None:
            if not isinstance(out, Array | np.ndarray):
                raise TypeError(f"permuted: out must be an array, not {type(out).__name__}")
            if out.shape != items.shape:
                raise ValueError(
                    f"permuted: out has the shape {out.shape}, but x has {items.shape}"
                )
            if not np.can_cast(items.dtype, out.dtype):
                raise TypeError(f"permuted: cannot cast {items.dtype} to out's {out.dtype} safely")
        rows = items.ravel() if axis is None else items.swapaxes(axis, -1)
        length = rows.shape[-1]
        order = _selection.shuffled_rows(self._source, rows.size // (length or 1), length, device)
        result = _take(rows.ravel(), order, 0)
        if axis is None:
            result = result.reshape(items.shape)
        else:
            result = result.reshape(rows.shape).swapaxes(axis, -1)
        if out is None:
            return result
        out[...] = result
        return out


def _refuse_ragged(x: Any) -> None:
    if isinstance(x, Ragged):
        raise TypeError(
            "a Ragged cannot be shuffled or sampled directly; index it with draws, as in"
            " x[rng.permutation(len(x))]"
        )


def _items(x: Any, device: Any) -> Any:
    """Returns a raddle array, or a NumPy array for strings and other items that raddle lacks."""
    _refuse_ragged(x)
    if isinstance(x, list | tuple | range | str):
        x = np.asarray(x)
    if isinstance(x, np.ndarray) and x.dtype.kind in _NOT_NUMERIC:
        return x
    try:
        return asarray(x, device=device)
    except TypeError:
        return np.asarray(x)
    except ValueError:
        # raddle refuses a column with nulls, even if its other items are not numbers.
        if (items := np.asarray(x)).dtype.kind in _NOT_NUMERIC:
            return items
        raise


def _take(items: Any, indices: Array, axis: int) -> Any:
    if isinstance(items, Array):
        return take(items, indices, axis=axis)
    return items.take(indices.numpy(), axis)


def default_rng(seed: Any = None, *, device: DeviceLike | None = None) -> Generator:
    """Makes a generator from an integer, a sequence of integers, or else the system's entropy.

    It draws on ``device``, unless a parameter is a raddle array. A generator is returned as it is.
    """
    if isinstance(seed, Generator) and device is None:
        return seed
    return Generator(seed, device=device)
