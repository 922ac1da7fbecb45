"""Distributions of vectors. Their sums run in a fixed order, which is the same on every device."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from raddle._api.comparison import allclose
from raddle._api.creation import empty
from raddle._compiler.frontend.intrinsics import global_id
from raddle._compiler.kernel import kernel
from raddle._compiler.streams import stream
from raddle._raddle import Array, asarray
from raddle.random import _continuous, _discrete
from raddle.random._elementary import exp
from raddle.random._parameters import (
    COUNT,
    NON_NEGATIVE,
    PROBABILITY,
    REAL,
    as_shape,
    parameter,
    result_shape,
)
from raddle.random._source import Source


@kernel(boundscheck=False)
def _split_trials(out: Any, seed: int, key: int, trials: Any, p: Any) -> None:
    i, last = global_id(0), out.shape[1] - 1
    rng = stream(seed, key + i)
    left, mass = trials[i], 1.0
    for j in range(last):
        count = _discrete.binomial(rng, left, p[i, j] / mass if p[i, j] < mass else 1.0)
        out[i, j] = count
        left -= count
        mass -= p[i, j]
    out[i, last] = left


def multinomial(source: Source, n: Any, pvals: Any, size: Any, device: Any) -> Array:
    p = parameter("multinomial", "pvals", pvals, PROBABILITY, device)
    if not isinstance(p, Array) or p.shape[-1] == 0:
        raise ValueError("multinomial: pvals must have a last axis that is not empty")
    if (p[..., :-1].sum(axis=-1) > 1 + 1e-12).any():
        raise ValueError("multinomial: sum(pvals[:-1]) > 1.0, when it is computed in float64")
    trials = asarray(parameter("multinomial", "n", n, COUNT, device), device=device)
    shape, width = result_shape("multinomial", size, trials.shape, p.shape[:-1]), p.shape[-1]
    out = empty((math.prod(shape), width), "int64", device=device)
    if rows := len(out):
        trials, p = trials.broadcast_to(shape), p.broadcast_to((*shape, width))
        _split_trials.forall(rows)(
            out, *source.reserve(rows), trials.reshape(rows), p.reshape(rows, width)
        )
    return out.reshape((*shape, width))


@kernel(boundscheck=False)
def _draw_shares(out: Any, powers: Any, seed: int, key: int, alpha: Any, least: float) -> None:
    """Normalizes gamma draws, after a scaling that keeps the largest from underflowing."""
    i = global_id(0)
    rng = stream(seed, key + i)
    top, total = -math.inf, 0.0
    for j in range(len(alpha)):
        out[i, j], power = _continuous.gamma_factors(rng, alpha[j])
        powers[i, j] = power * (least / alpha[j]) if alpha[j] > 0.0 else -math.inf
        top = max(top, powers[i, j])
    for j in range(len(alpha)):
        out[i, j] = out[i, j] * exp((powers[i, j] - top) / least)
        total += out[i, j]
    for j in range(len(alpha)):
        out[i, j] = out[i, j] / total if alpha[j] != 0.0 else 0.0


def dirichlet(source: Source, alpha: Any, size: Any, device: Any) -> Array:
    alpha = parameter("dirichlet", "alpha", alpha, NON_NEGATIVE, device)
    if not isinstance(alpha, Array) or alpha.ndim != 1:
        raise ValueError("dirichlet: alpha must have one axis")
    shape = as_shape(size)
    out = empty((math.prod(shape), len(alpha)), device=device)
    if out.size:
        positive = alpha[alpha > 0]
        least = min(float(positive.min()), 1.0) if len(positive) else 1.0
        powers = empty(out.shape, device=device)
        _draw_shares.forall(len(out))(out, powers, *source.reserve(len(out)), alpha, least)
    return out.reshape((*shape, len(alpha)))


@kernel(boundscheck=False)
def _factor_row(factor: Any, unexplained: Any, cov: Any, step: int) -> None:
    """One step of Cholesky's method. Pivoting lets it factor a singular covariance too.

    ``unexplained[step]`` holds the variances that the earlier rows of the factor leave.
    """
    i, width = global_id(0), len(cov)
    pivot, largest_share = -1, width * 2.0**-50
    for j in range(width):
        if cov[j, j] > 0.0 and unexplained[step, j] / cov[j, j] > largest_share:
            pivot, largest_share = j, unexplained[step, j] / cov[j, j]
    value = 0.0
    if pivot >= 0:
        value = cov[pivot, i]
        for k in range(step):
            value -= factor[k, pivot] * factor[k, i]
        value /= np.sqrt(unexplained[step, pivot])
    factor[step, i] = value
    unexplained[step + 1, i] = 0.0 if i == pivot else unexplained[step, i] - value * value


@kernel(boundscheck=False)
def _correlate(out: Any, normals: Any, factor: Any, mean: Any) -> None:
    j, i = global_id(0), global_id(1)
    total = 0.0
    for k in range(len(factor)):
        total += normals[k, i] * factor[k, j]
    out[i, j] = mean[j] + total


def normal(
    source: Source, mean: Any, cov: Any, size: Any, check_valid: str, tol: float, device: Any
) -> Array:
    name = "multivariate_normal"
    mean, cov = (
        parameter(name, "mean", mean, REAL, device),
        parameter(name, "cov", cov, REAL, device),
    )
    if not isinstance(mean, Array) or mean.ndim != 1 or not len(mean):
        raise ValueError(f"{name}: mean must have one axis, which is not empty")
    width, shape = len(mean), as_shape(size)
    if not isinstance(cov, Array) or cov.shape != (width, width):
        raise ValueError(f"{name}: mean has {width} elements, so cov must be {width} by {width}")
    if check_valid not in ("warn", "raise", "ignore"):
        raise ValueError(f"{name}: check_valid must be 'warn', 'raise' or 'ignore'")
    if not (abs(cov) < math.inf).all():
        raise np.linalg.LinAlgError(f"{name}: cov must be finite")
    factor, unexplained = empty(cov.shape, device=device), empty((width + 1, width), device=device)
    unexplained[0] = cov.ravel()[:: width + 1]
    for step in range(width):
        _factor_row.forall(width)(factor, unexplained, cov, step)
    if check_valid != "ignore" and not allclose(factor.T @ factor, cov, rtol=tol, atol=tol):
        message = f"{name}: the covariance is not symmetric positive-semidefinite"
        if check_valid == "raise":
            raise np.linalg.LinAlgError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    rows = math.prod(shape)
    out = empty((rows, width), device=device)
    if rows:
        normals = source.draw(_continuous.normal, (0.0, 1.0), (width, rows), "float64", device)
        _correlate.forall((width, rows))(out, normals, factor, mean)
    return out.reshape((*shape, width))
