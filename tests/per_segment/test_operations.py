"""Every operation of the language, against NumPy."""

import numpy as np
import pytest
from support.per_segment_oracle import LENGTHS, WITH_EMPTY, check_expressions, expressions, ragged


def arguments(lengths, device):
    """Returns the mapped and the shared arguments that the expressions below name."""
    rng, rows, count = np.random.default_rng(0), sum(lengths), len(lengths)
    x, p = rng.normal(size=rows).astype("f4"), rng.uniform(0.1, 0.9, rows)
    i, m = rng.integers(0, 6, rows, "i4"), rng.normal(size=(rows, 3))
    gaps = np.where(rng.random(rows) < 0.15, np.nan, rng.integers(-2, 3, rows))
    mapped = dict(zip("xpimg", ragged(lengths, x, p, i, m, gaps, device=device), strict=True))
    (mapped["y"],) = ragged(lengths[::-1], rng.integers(-3, 9, rows), device=device)
    mapped |= {"r": rng.normal(size=(count, 3)), "t": rng.normal(size=(count, 2, 3, 4))}
    mapped["j"] = rng.integers(1, 4, count)
    return mapped, {"w": rng.normal(size=(6, 3)), "edges": np.linspace(-1, 1, 5), "k": 2, "s": 0.3}


# The operations of the language's table. These run on every device.
CORE = {
    "arithmetic": """
        x + p; x - 1; 2 * x; x / p; x // 0.3; x % 0.7; p ** x; x ** 2; -x; +x; abs(x); i // 2
        i % -4
        i ** i; i / 2; i & 3; i | j; i ^ 5; ~i; i << 2; i >> 1; x < p; x <= 0; x > s; i >= k; i == j
        i != 2; (x > 0) & ~(p > 0.5); np.where(x > 0, x, i); np.clip(x, -0.5, p); x.clip(min=0)
        (x * 9).astype(np.int16); i.astype(bool); m * r; m - p[:, None]
        (x[:, None] - y[None, :]).ravel()
    """,
    "functions": """
        np.sqrt(p); np.cbrt(x); np.hypot(x, p); np.exp(x); np.exp2(x); np.expm1(x); np.log(p)
        np.log2(p); np.log10(p); np.log1p(p); np.logaddexp(x, p); np.sin(x); np.cos(x); np.tan(p)
        np.arcsin(p); np.arccos(p); np.arctan(x); np.arctan2(x, p); np.sinh(x); np.cosh(x)
        np.tanh(x)
        np.arcsinh(x); np.arccosh(p + 1); np.arctanh(p); rd.erf(x); rd.erfc(x); rd.gamma(p)
        rd.lgamma(p); np.floor(x); np.ceil(x); np.trunc(x); np.rint(x); np.sign(x); np.square(x)
        np.reciprocal(p); np.fmod(x, p); np.copysign(p, x); np.nextafter(x, 9); np.signbit(x)
        np.isnan(g); np.isinf(1 / g); np.isfinite(g); np.maximum(g, 0); np.minimum(x, g); np.conj(x)
        np.logical_and(i, x); np.logical_or(i, 0); np.logical_xor(i, g); np.logical_not(i)
    """,
    "selection": """
        r[1]; r[-1]; r[j - 1]; x[1:]; x[:-1]; x[::2]; x[::-1]; x[j:]; x[:k]; m[:, 1]; m[..., ::-1]
        m[:, None]; t[1, ..., 2]; x[x > 0]; m[i > 2]; w[i]; w[i, 1]; w[i, i % 3]; (w * 2)[i - 6]
        m[:, [2, 0]]; len(x); m.shape; t.T; m.T.sum(axis=1); t.reshape(6, 4); m.reshape(-1, 3, 1)
    """,
    "reductions": """
        x.sum(); i.sum(); p.prod(); x.min(initial=9); x.max(initial=-9); x.mean(); x.var(); x.std()
        (x > 1).any(); (x > -1).all(); np.count_nonzero(i); m.sum(axis=0); m.max(axis=1)
        m.argmin(1)
        m.mean(axis=0, keepdims=True); t.sum(axis=(0, 2)); t.argmax(axis=1); np.sum(x, initial=2)
        np.linalg.norm(m, axis=1); np.linalg.norm(x); rd.logsumexp(x); rd.softmax(x)
        rd.softmax(m, axis=0); rd.logsumexp(m, axis=1, keepdims=True); np.median(x)
    """,
    "products": """
        x @ p; m @ r; p @ m; m.T @ m; m @ w.T; w @ r; t @ t[0].T; np.dot(m, r); x.dot(x); i @ i
        np.vecdot(m, m); np.outer(x, r); np.cross(m, r); np.cross(r, w[0]); (m @ m.T).sum(axis=1)
    """,
    "order": """
        np.cumsum(x); i.cumsum(); np.cumprod(p); np.maximum.accumulate(g); m.cumsum(axis=0)
        np.diff(x); np.diff(m, axis=0); np.sort(g); np.argsort(i, stable=True); np.unique(i)
        np.searchsorted(edges, x); np.isin(i, y); np.nonzero(i); np.flatnonzero(x > 0)
    """,
    "building": """
        np.arange(len(x)); np.arange(j, 9, 2); np.zeros(3); np.ones(len(x), int); np.full((j, 2), s)
        np.zeros_like(m); np.ones_like(i); np.full_like(x, 2); np.array([p.sum(), j, 1])
        np.concatenate([x, y]); np.concatenate([m, m[:, :1]], axis=1); np.stack([x, p], axis=1)
        np.bincount(i); np.bincount(i, p, minlength=4); rd.combinations(len(x), 2)
        rd.combinations(len(x), 3)
    """,
}
NEED_ELEMENTS = {
    "extremes": """
        x[0]; m[-1]; x[len(x) // 2]; x.min(); g.max(); m.max(axis=0); g.argmin(); g.argmax()
        i.argmax(); m.argmax(); m.argmin(axis=0); np.quantile(x, 0.3); np.quantile(g, [0, 0.5, 1])
    """,
    "more extremes": """
        np.ptp(x); np.nanargmax(np.append(g, 0)); np.nanargmin(x)
        np.nanmax(g); np.nanmin(g); x.argmax(keepdims=True); m.max(keepdims=True)
        np.average(x, weights=p); np.average(m, axis=0, weights=p); max(x); min(i)
        np.linalg.norm(x, -np.inf)
        np.percentile(i, 90); np.quantile(m, s, axis=0); np.quantile(m, 0.5, axis=1, keepdims=True)
        np.quantile(i, 0.4, method="lower"); np.quantile(x, 0.4, method="nearest")
        np.quantile(i, 0.4, method="higher"); np.quantile(i, 0.4, method="midpoint")
        np.percentile(p, [25, 75]); np.sort(x)[-1]; np.argsort(x)[0]; np.bincount(i).argmax()
        np.convolve(x, r); np.convolve(x, r, "same"); np.convolve(x, r, "valid"); np.correlate(x, r)
        np.correlate(x, r[:2], "full"); np.interp(edges, np.sort(x), p)
        np.interp(g, edges, edges ** 2)
    """,
}
# Other spellings and options, which the front end builds from the same nodes.
FURTHER = {
    "more elementwise": """
        np.round(p, 2); i.round(-1); round(s * j); np.isclose(x, x + 1e-6); np.nan_to_num(1 / g)
        np.fmax(g, x); np.fmin(g, 0); np.fabs(i); np.degrees(x); np.radians(p); np.divmod(i, 4)
        divmod(j, 2); np.float32(p); np.int64(j); np.add(i, 1, dtype=float); p ** -1; p ** 0.5
        2 ** i
        2.0 ** x; x ** 3; x ** 0; p ** s; x ** k; np.subtract.outer(x, r); np.where(i, 1, 0.5)
        np.clip(i, 1, None); np.clip(i, 0.5, 3); x.real; np.select([x > 1, x > 0], [p, 2], -1)
        np.array_equal(i, i[::-1]); np.array_equal(i, y); np.allclose(x, x + 1e-9); np.polyval(r, x)
        np.degrees(i.astype('u1'))
        np.nextafter(g, 1) - g > 0; (np.nextafter(x, 0) - x) * 2**24; np.nextafter(g, 1) == g
    """,
    "python": """
        int(r[0] * 9); float(j); bool(j - 1); min(j, 2); max(r[0], r[1], 0.5); abs(-j); sum(x)
        sum(m, r)
        any(x > 1); all(i); max(x, default=0); len(x) / 2; len(x) // k; len(x) ** 2; -len(x) % 3
        math.sqrt(j); math.floor(r[0]); math.log(j, 2); math.isnan(r[0]); math.hypot(j, k)
        math.pi * j
        r[0].item(); j in (1, 3); j not in i; j in {1, 2}; 1 < j <= 2; not j - 1; j - 1 or 7
        j and k
        (1, 2, 4, 8)[j]; (j, 1) < (2, k); m.shape == x.shape; (j, k) != (2, 2); x.size; m.ndim
        np.finfo(x.dtype).eps; np.iinfo(i.dtype).max; x.dtype == np.float32; round(r[0], 1)
        2 ** -len(x); np.array(range(len(x) + 1)); np.array(range(3)); sum(range(j, 9))
        3 in range(len(x)); sum(sorted(p, reverse=True)[:3]); sum(i.tolist()); np.float32("inf")
        np.nanmedian(g)
        sum(v * v for v in r); sum(v * v for v in p); sum(1 for v in x if v > 0)
        any(a < b for a, b in zip(x, y)); max((v for v in i if v < 4), default=-1)
        len([v for v in i if v]); np.sum([n * v for n, v in enumerate(p)], dtype=float)
    """,
    "more selection": """
        x[-2:]; x[3:1]; x[5:1:-2]; x[-99:99]; x[::j]; x[::-j]; x[-j::-1]; x[j - 2 : k]; x[:-k]
        x[[]]
        m[m > 0]; m[x > 0, 1:]; m[:, r > 0].sum(); t[:, [0, 2], [1, 3]]; t[[0, 1], :, [1, 3]]
        t[0, :, [1, 3]]; t[None, ..., None, 1]; w[i[:, None], [0, 2]]; x[np.arange(len(x))]
        np.take(w, i, axis=0); w.take(i); np.take_along_axis(m, (i % 3)[:, None], axis=1)
        x[:: -(2**63) + j - j]; x[:: -(2**63) + j // 9]; x[:: 2**70]; m[:: 2**40][:: -(2**40)]
        np.where(x > 0); np.nonzero(m > 0); np.argwhere(m > 1); x[x > 0][1:][::-1]
    """,
    "shapes": """
        m.ravel(); m.T.ravel(); m.flatten().reshape(-1, 3); t.reshape(4, -1); t.T.reshape(-1)
        t.transpose(1, 0, 2); t.swapaxes(0, 2); np.moveaxis(t, 0, -1); t.mT; np.expand_dims(x, 1)
        m[:, :1].squeeze(1); np.flip(m); np.roll(x, j); np.roll(m, -1, axis=0); np.roll(t, 5)
        np.repeat(x, 2); np.repeat(m, i, axis=0); np.tile(x, 2); np.tile(r, (j, 2))
        np.atleast_1d(j)
        np.broadcast_to(r, m.shape); np.append(x, 1); np.hstack([x, r]); np.vstack([m, r])
        np.column_stack([x, m]); np.pad(x, (1, j)); np.pad(m, 1, constant_values=2); np.diag(r)
        np.diag(w); np.trace(m.T @ m); np.meshgrid(r, edges); np.triu_indices(len(x), 1)
        np.lib.stride_tricks.sliding_window_view(np.append(x, r), 3); np.r_[0, x, 1.5]
        np.insert(r, j, 7); np.insert(i, 0, r); np.delete(r, j - 1); np.delete(m, i > 3, axis=0)
        np.unravel_index(i, (2, 3)); np.broadcast_arrays(m, r); np.unstack(m, axis=1)
    """,
    "more reductions": """
        m.sum(); t.prod(axis=-1); x.sum(dtype=float); x.sum(where=i > 2); i.mean(); (x > 0).mean()
        x.var(ddof=1); m.std(axis=0); m.var(axis=1, keepdims=True); m.std(); np.any(m > 1, axis=0)
        np.count_nonzero(m > 0, axis=1); np.nansum(g); np.nanmean(g); np.nanstd(g); np.add.reduce(m)
        np.bitwise_or.reduce(i); np.linalg.norm(x, 1); np.linalg.norm(m); np.linalg.norm(r, np.inf)
        np.linalg.norm(i, 3); np.median(g); np.median(i); np.median(m, axis=0)
        np.median(t, axis=(0, 2))
        rd.sum(x); rd.mean(m, axis=1); rd.logsumexp(m); rd.softmax(i); np.trapezoid(x, p)
    """,
    "more products": """
        np.inner(m, w); np.vdot(m, m); np.dot(2, x); np.dot(t, t[0].T); (i > 2) @ (x > 0)
        [1, 2, 3] @ w.T
        np.einsum("ij,ij->i", m, m); np.einsum("ni,nj", m, m); np.einsum("n,nd->d", i, m)
        np.einsum("ii", w[:3]); np.einsum("abc,b->ca", t, r); np.tensordot(r, t, (0, 1))
        np.linalg.solve(t[0, :, :3], r); np.linalg.solve(w[:3], w[3:]); np.linalg.det(t[1, :, 1:])
        np.linalg.det(w[[0, 1, 0]]); np.linalg.inv(w[:j, :j] + np.eye(j)).ravel(); np.cov(t[0])
        np.cov(w, rowvar=False); np.corrcoef(t[0, 0], t[1, 1]); np.cov(r, bias=True)
    """,
    "more order": """
        m.cumsum(); m.cumprod(axis=1); (x > 0).cumsum(); np.minimum.accumulate(m); np.diff(i, 2)
        np.logical_or.accumulate(x > 1); np.diff(x, prepend=0); np.diff(x > 0); np.sort(m, axis=0)
        np.sort(m); np.sort(m, axis=None); np.argsort(-g, kind="stable"); np.sort(x)[::-1][:k]
        np.argsort(x)[:3]; np.unique(g); np.unique(i, True, True, True); np.unique_counts(i)
        np.searchsorted(np.sort(y), i, side="right"); edges.searchsorted(r[0]); np.isin(i, [1, 4])
        np.isin(m, r, invert=True); np.lexsort((x, i)); np.intersect1d(i, y); np.union1d(i, y)
        np.isin(y, np.arange(len(x) * 30) - 1); np.isin(g, np.arange(200.0))
        np.setdiff1d(i, y); np.digitize(x, edges); np.digitize(x, edges, right=True)
    """,
    "more building": """
        np.arange(5); np.arange(k); np.arange(j, -1, -1); np.arange(0, 1, s); np.arange(0.5, j)
        np.arange(3, dtype="f4"); np.linspace(0, j, 4); np.linspace(0, 1, len(x), endpoint=False)
        np.eye(3); np.eye(2, 3, 1, int); np.tril(w); np.triu(m, 1); np.zeros((k, 2), bool)
        np.array([[j, 0], [1, s]]); np.array([r, r]); np.asarray(i, float); np.array(x, copy=True)
        np.stack([r, r]); np.concatenate([[0], i], dtype=float); np.full(2, j)
        np.bincount(i, minlength=k)[:k]
        np.histogram(g, edges)[0]; np.histogram(p, 4, (0, 1)); np.histogram(x, edges, weights=p)[0]
        rd.combinations(j, 1); rd.combinations(5, 4); rd.combinations(len(y) // 3, k)
    """,
}


@pytest.mark.parametrize("topic", CORE)
def test_operations(topic, device):
    check_expressions(expressions(CORE[topic]), *arguments(WITH_EMPTY, device))


def test_operations_that_need_elements(device):
    check_expressions(expressions(NEED_ELEMENTS["extremes"]), *arguments(LENGTHS, device))


@pytest.mark.sweep
@pytest.mark.parametrize("topic", [*FURTHER, "more extremes"])
def test_further_operations(topic, device):
    lengths = WITH_EMPTY if topic in FURTHER else LENGTHS
    check_expressions(expressions((FURTHER | NEED_ELEMENTS)[topic]), *arguments(lengths, device))


@pytest.mark.long
@pytest.mark.parametrize("topic", CORE)
def test_operations_on_long_groups_at_each_simd_level(topic, target):
    check_expressions(expressions(CORE[topic]), *arguments([130, 0, 67, 1], target))


def test_a_search_in_a_small_local_array(device):
    """NVRTC 12.9 has miscompiled this search after unrolling it."""
    text = 'np.searchsorted(np.array([-1, -0.5, 0, 0.5, 1]), g, "right")'
    check_expressions([text], *arguments(LENGTHS, device))
