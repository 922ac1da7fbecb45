"""`rd.vjp`: the derivative of each kind of operation, and of branches and loops."""

import numpy as np
import pytest
import raddle as rd
from support.gradient_oracle import check_gradients, check_gradients_of, values_of
from support.per_segment_oracle import (
    LENGTHS,
    WITH_EMPTY,
    Functions,
    expressions,
    function_of,
    host,
    ragged,
)
from support.random_smooth_programs import random_arrays, random_source


def arguments(lengths, device):
    rng, rows, count = np.random.default_rng(0), sum(lengths), len(lengths)
    columns = rng.normal(size=rows), rng.uniform(0.1, 0.9, rows), rng.normal(size=(rows, 3))
    columns += (rng.integers(-6, 6, rows),)
    mapped = dict(zip("xpmi", ragged(lengths, *columns, device=device), strict=True))
    mapped |= {"r": rng.normal(size=(count, 3)), "t": rng.normal(size=(count, 2, 3, 4))}
    shared = {"w": rng.normal(size=(6, 3)), "v": rng.normal(size=3), "c": np.array(0.7), "s": 0.3}
    return mapped, shared


WITH_EMPTY_GROUPS = {
    "arithmetic": """
        x + p; x - c; x * p * s; x / p; x % 0.7; x % p; p ** x; x ** 2; p ** -3.5; -x; abs(x); m * r
        np.where(x > 0, x, p); np.clip(x, -p, p); np.maximum(x, p); np.minimum(x, c); m - p[:, None]
        (x[:, None] * p).ravel(); np.floor(x) * x; np.copysign(p, x); np.nextafter(x, 9); i * x
    """,
    "functions": """
        np.sqrt(p); np.cbrt(x); np.hypot(x, p); np.exp(x); np.exp2(x); np.expm1(x); np.log(p)
        np.log2(p); np.log10(p); np.log1p(p); np.logaddexp(x, p); np.sin(x); np.cos(x); np.tan(p)
        np.arcsin(p); np.arccos(p); np.arctan(x); np.arctan2(x, p); np.sinh(x); np.cosh(x)
        np.tanh(x); np.arcsinh(x); np.arccosh(p + 1); np.arctanh(p); rd.erf(x); rd.erfc(x)
        rd.gamma(p); rd.lgamma(p - 3); rd.lgamma(30 * p); np.square(x); np.reciprocal(p)
    """,
    "selection": """
        r[1]; x[1:]; x[::2]; np.exp(x)[::-1]; m[:, 1]; np.sin(m)[:, [2, 0, 2]]; x[x > 0]; m[i > 2]
        w[i]; w[i, 1]; w[i, i % 3]; (w * 2)[i]; np.exp(w)[i]; t.T; np.cos(t).reshape(6, 4); w[2]
        np.sin(m).ravel(); (w @ v)[i]; w[len(x) % 6]; (w - w.mean(axis=0))[i]; np.diagonal(t[0] * 2)
    """,
    "reductions": """
        x.sum(); (p + 0.5).prod(); x.min(initial=9); m.max(axis=1); t.max(axis=(0, 2)); t.prod()
        m.sum(axis=0, keepdims=True); np.linalg.norm(m, axis=1); np.linalg.norm(x); rd.softmax(x)
        rd.logsumexp(m, axis=1); np.log(x[x > 0]).sum(); m.prod(axis=0); m.sum(where=m > 0)
    """,
    "products": """
        x @ p; m @ r; m.T @ m; m @ w.T; w @ r; t @ t[0].T; np.outer(x, r); np.cross(m, v)
        np.linalg.solve(w[:3] + np.outer(r, r), r); np.linalg.det(t[0, :, :3])
    """,
    "order": """
        np.cumsum(x); np.cumprod(p); np.maximum.accumulate(x); m.cumsum(axis=1); m.cumprod(axis=0)
        np.minimum.accumulate(m, axis=1); np.diff(x); np.sort(x); np.sort(m, axis=0); np.unique(x)
        p[np.argsort(x)[:3]]; np.concatenate([x, r, p]); np.stack([x, p], axis=1); np.roll(x, 2)
        np.bincount(abs(i), x, 7); np.array([x.sum(), r[0]])
    """,
}
WITHOUT_EMPTY_GROUPS = """
    x.max(); m.min(axis=0); x.mean(); m.var(axis=0); x.std(); np.median(x); np.quantile(x, 0.3)
    x[x.argmax()]; m[-1]; rd.logsumexp(x); np.average(m, axis=0, weights=p)
"""


@pytest.mark.sweep
@pytest.mark.parametrize("kind", WITH_EMPTY_GROUPS)
def test_operations(kind, device):
    check_gradients_of(expressions(WITH_EMPTY_GROUPS[kind]), *arguments(WITH_EMPTY, device))


@pytest.mark.sweep
def test_operations_that_need_an_element(device):
    check_gradients_of(expressions(WITHOUT_EMPTY_GROUPS), *arguments(LENGTHS, device))


STATEMENTS = Functions()


@STATEMENTS
def early_return(x, m, i, w):
    if len(x) == 0:
        return w[0]
    if x[0] > 0:
        return (w[i] * m).sum(axis=0)
    return np.tanh(m).mean(axis=0) * x[-1]


@STATEMENTS
def branches_of_different_lengths(x, m, i, w):
    y = np.exp(x[1:]) if x.sum() > 0 else np.sin(m).ravel()
    return (y * y).sum()


@STATEMENTS
def recurrence(x, m, i, w):
    state = np.zeros(3)
    for nth in range(len(x)):
        state = np.tanh(w[:3] @ state + m[nth] * x[nth] + w[i[nth]])
    return state


@STATEMENTS
def loop_that_stops_early(x, m, i, w):
    total, squares = 1.0, x * x
    for nth in range(len(x)):
        if x[nth] > 1:
            break
        if x[nth] < -1:
            continue
        total = total * 0.9 + np.sin(squares[nth] * total)
    return total


@STATEMENTS
def newtons_method(x, m, i, w):
    goal, root = 2 + x @ x, 1.0
    while abs(root * root - goal) > 1e-13 * goal:
        root = (root + goal / root) / 2
    return root


@STATEMENTS
def nested_loops_with_stores(x, m, i, w):
    y = np.zeros(len(x))
    for a in range(len(x)):
        for b in range(max(0, a - 2), a):
            y[a] += np.sin(y[b] + x[a]) * m[b, 0]
    return y


@STATEMENTS
def repeated_stores(x, m, i, w):
    last, sums, greatest = w[:, 0].copy(), w * 2, w[:, 1].copy()
    last[i] = x * x
    np.add.at(sums, i, m)
    np.maximum.at(greatest, i, x)
    sums[1:3] = np.cos(sums[2:4])
    return last, sums, greatest


@pytest.mark.sweep
@pytest.mark.parametrize("function", STATEMENTS, ids=lambda f: f.__name__)
def test_statements(function, device):
    mapped, shared = arguments(WITH_EMPTY, device)
    check_gradients(function, mapped["x"], mapped["m"], mapped["i"], w=shared["w"])


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(2, 8))
def test_random_programs(seed, device):
    lengths = [3, 0, 1, 9, 17, 2]
    *columns, r, table, square = random_arrays(seed, lengths)
    function = function_of(random_source(seed))
    check_gradients(
        function, *ragged(lengths, *columns, device=device), r, table=table, square=square
    )


def gradient_of(function, values, lengths=None, device="cpu"):
    values = np.array(values, float)
    y, backward = rd.vjp(function, *ragged(lengths or [len(values)], values, device=device))
    return values_of(backward(np.ones(values_of(y).shape))[0][0]).tolist()


def test_a_tie_sends_the_gradient_to_the_first_extreme(device):
    assert gradient_of(lambda x: x.max(), [1, 3, 3, 2, 2], [3, 2], device) == [0, 1, 0, 1, 0]
    assert gradient_of(lambda x: x.min(), [[2, 1], [1, 1]], None, device) == [[0, 1], [0, 0]]
    assert gradient_of(lambda x: np.maximum.accumulate(x), [2, 2, 5, 5]) == [2, 0, 2, 0]


def test_products_with_zeros():
    assert gradient_of(lambda x: x.prod(), [2, 0, 3, 0, 0, 4], [3, 3]) == [0, 6, 0, 0, 0, 0]
    assert gradient_of(lambda x: x.cumprod(), [2, 0, 3]) == [1, 8, 0]


def test_what_is_not_chosen_gives_no_nan(device):
    def branch(x):
        roots = np.sqrt(x)
        return roots.sum() if x.min() > 0 else x.sum()

    assert gradient_of(branch, [4, -1, 0, 4], [3, 1], device) == [1, 1, 1, 0.25]
    for function in [lambda x: np.where(x > 0, np.sqrt(x), 0), lambda x: np.sqrt(x)[x > 0]]:
        assert gradient_of(function, [4, -1, 0], None, device) == [0.25, 0, 0]


def test_the_norm_and_the_deviation_of_zeros_have_no_slope():
    assert gradient_of(lambda x: np.linalg.norm(x) + x.std(), [0, 0]) == [0, 0]


def test_a_loop_whose_array_grows_is_refused_with_its_line():
    def grows(x):
        y = x
        for _ in range(len(x)):
            y = np.concatenate([y, y[:1] * 2])
        return y.sum()

    with pytest.raises(rd.KernelError, match=r"(?s)changes its length.*for _ in range"):
        gradient_of(grows, [1, 2])


def attend(own, neighbors, *, x, a):
    if len(neighbors) == 0:
        return own
    others = x[neighbors]
    z = others + own
    scores = (np.maximum(z, 0.2 * z) * a).sum(axis=-1)
    return (rd.softmax(scores, axis=0)[:, :, None] * others).sum(axis=0)


def pair_energy(own, neighbors, *, x, a):
    return (np.exp(-((x[neighbors, 0, :3] - own[0, :3]) ** 2).sum(axis=1)) * a[0, 0]).sum()


def one_row_each(own, neighbors, *, x, a):
    return np.sin(x[neighbors.sum() % len(x)] * own * a) + x[neighbors[neighbors > 5]].sum(axis=0)


def graph(node_count, table_rows, device):
    rng = np.random.default_rng(3)
    lengths = rng.integers(0, 6, node_count)
    (neighbors,) = ragged(
        lengths, rng.integers(-table_rows, table_rows, lengths.sum()), device=device
    )
    own, x, a = (rng.normal(size=(*rows, 2, 8)) for rows in [[node_count], [table_rows], []])
    return (own, neighbors), {"x": x, "a": a}


@pytest.mark.parametrize("table_rows", [7, 900])
@pytest.mark.parametrize("function", [attend, pair_energy, one_row_each])
def test_gathered_tables(function, table_rows, device):
    args, shared = graph(1100, table_rows, device)
    check_gradients(function, *args, **shared)


@pytest.mark.parametrize("table_rows", [7, 9000])
def test_the_thread_count_changes_no_bit(table_rows):
    (args, shared), seen = graph(20_000, table_rows, "cpu"), set()
    for threads in (1, 2, 3, 16):
        rd.set_num_threads(threads)
        y, backward = rd.vjp(attend, *args, **shared)
        (d_own, _), d_shared = backward(y)
        seen.add(b"".join(host(x).tobytes() for x in [d_own, *d_shared.values()]))
    assert len(seen) == 1


def test_an_edit_of_the_indices_between_calls_is_noticed():
    (own, neighbors), shared = graph(1100, 900, "cpu")

    def total(own, neighbors, *, x, a):
        return x[neighbors].sum(axis=0) * own

    check_gradients(total, own, neighbors, **shared)
    neighbors.values[5] = 17
    check_gradients(total, own, neighbors, **shared)


SCALES = np.array([1.0, 2.0])


def test_arguments_and_globals_may_change_before_the_backward_pass():
    x = np.array([[1.0, 2.0], [3.0, 4.0]])
    y, backward = rd.vjp(lambda x: (x * x * SCALES).sum(), x)
    x[:], y[:], SCALES[:] = 0, 0, 0
    (d_x,), _ = backward([1, 1])
    SCALES[:] = 1, 2
    assert d_x.tolist() == [[2, 8], [6, 16]]


@pytest.mark.parametrize("dtype", [np.float16, rd.bfloat16, np.float32])
def test_a_gradient_has_its_arguments_dtype(dtype, device):
    x = rd.asarray([[1, 2, 3], [4, 5, 6]], dtype, device)[:, ::-1]
    y, backward = rd.vjp(lambda x, k: (x * x).astype(np.float64).sum() * k, x, k=2)
    (d_x,), d_shared = backward(rd.ones(2, device=device))
    assert (y.tolist(), d_shared) == ([28, 154], {"k": None})
    assert (d_x.dtype, d_x.tolist()) == (x.dtype, [[12, 8, 4], [24, 20, 16]])


def test_results_in_containers_and_missing_gradients():
    (x,) = ragged([2, 1], np.array([1.0, 2.0, 3.0]))
    y, backward = rd.vjp(lambda x: {"squares": x * x, "rest": (x.sum(), len(x))}, x)
    assert backward({"squares": y["squares"], "rest": None})[0][0].tolist() == [[2, 16], [54]]
    assert backward({"squares": None, "rest": ([1, 2], None)})[0][0].tolist() == [[1, 1], [2]]
    with pytest.raises(TypeError, match="dy must be a dict with the keys"):
        backward((1, 2))
    with pytest.raises(ValueError, match=r"dy has shape \(3,\), but the result has shape \(2,\)"):
        backward({"squares": None, "rest": ([1, 2, 3], None)})


def test_a_launch_that_is_repeated_for_more_scratch_adds_only_once(gpu):
    (x,) = ragged([3, 5000, 2], np.linspace(0, 1, 5005), device=gpu)
    check_gradients(lambda x, c: np.sort(x * c)[::2].sum(), x, c=np.array(2.0))


def test_no_groups(device):
    (x,) = ragged([], np.zeros(0), device=device)
    _, backward = rd.vjp(lambda x, w: x.sum() * w.sum(), x, w=np.ones(2))
    (d_x,), d_shared = backward(np.zeros(0))
    assert (len(d_x), d_shared["w"].tolist()) == (0, [0, 0])
