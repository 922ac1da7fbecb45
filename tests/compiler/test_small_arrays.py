"""Rows, slices and other small arrays as values in a kernel, compared with NumPy.

`support.kernel_oracle` describes the cases, and the arrays that they read.
"""

import textwrap

import numpy as np
import pytest
import raddle as rd
from support.kernel_oracle import check_cases, lines, load, paragraphs, run_both
from support.kernel_source import HEADER, kernel_of

DEFINITIONS = """
    def unit(v):
        return v / np.linalg.norm(v)

    def negate(v):
        v *= -1

    def later(v):
        return lambda: v

    def head(v):
        return v[:2]

    def shorter(a, b):
        if a @ a < b @ b:
            return a * 1
        return b * 1

    def parts(v, axis):
        along = (v @ axis) * axis
        return along, v - along
"""

ARITHMETIC = lines("""
    x[i] - x[i - 1]
    x[i] * y[i] + 1
    x[i] * 0.1 + i
    x[i] * y[i, 0]
    2 / (abs(x[i]) + 1) ** 1.5
    u[i] + u[0], u[i] + n[i, :3], -u[i]
    n[i] // 7, n[i] % -7, n[i] / 2
    n[i] // (n[i] % 2), n[i] % (n[i] % 2)
    n[i] >> 2 ^ ~n[0]
    (x[i] > 0) & (y[i] <= 1), (x[i] > 0) + (y[i] > 0)
    x[i] + (1, 2, 3), [0.5, 1, 2] * x[i]
    x[i][:, None] * y[i, :2]
    m[i] - x[i, :1]
    np.where(x[i] > 0, x[i], 0), np.where(i % 2, u[i], y[i])
    np.clip(x[i], -1, 1), np.minimum(x[i], y[i]), np.maximum(n[i], 0)
    np.sqrt(np.abs(x[i])), np.exp(y[i]), np.floor(x[i]), np.arctan2(x[i], y[i])
    x[i].astype(np.int32), n[i].astype(np.uint8), x[i].astype(np.float16) / 3
""")

REDUCTIONS = lines("""
    x[i].sum(), np.sum(u[i]), n[i].prod(), (x[i] > 0).sum()
    x[i].min(), np.max(n[i]), x[i].argmax(), np.argmin(abs(n[i]) // 64)
    u[i].mean(), x[i].mean(), y[i].var(), y[i].std(ddof=1)
    (x[i] > 0).any(), np.all(x[i] > -4), np.count_nonzero(n[i] % 3)
    m[i].sum(axis=0), m[i].max(axis=-1, keepdims=True), m[i].argmin(axis=1)
    v = x[i] / x[i].astype(np.int8) * 0; v.max(), v.argmax(), np.argmin(v), np.sort(v)
    x[i, :0].sum(), x[i, 3:].max(initial=-2), x[i].min(initial=0)
    np.linalg.norm(x[i]), np.linalg.norm(u[i]), np.linalg.norm(m[i], axis=1)
    min(x[i]), max(y[i]), sum(y[i]), any(x[i] > 4), all(x[i])
    x[i] @ y[i], np.dot(u[i], u[i]), x[i].dot(x[0]), np.vecdot(m[i], y[i])
    m[i] @ x[i], x[i] @ m[i], m[i, :2] @ m[0].T
    np.cross(x[i], y[i]), np.outer(x[i], n[i, :2]), np.trace(m[i])
    np.linalg.det(m[i]), np.linalg.inv(m[i, :2, :2]), np.linalg.solve(m[i], y[i])
    np.cumsum(u[i]), np.diff(n[i]), np.maximum.accumulate(x[i])
    np.sort(n[i]), np.argsort(n[i] // 64, stable=True), np.median(n[i])
""")

SELECTION = lines("""
    x[i, :2], x[i, 1:], x[i, ::-1], n[i, -3::2], x[i, 1:9]
    m[i, :, 1], m[i].T[0], m[i][..., -1], x[:2, i % 3]
    x[i % 5 : i % 5 + 2, 0].sum(), wide[i, i : i + 3].sum()
    v = x[i] * 2; v[0], v[-1], v[i % 3], v[i % 3 - 3], v[ids[i, 0]]
    a = m[i] + 1; a[i % 3], a[:, ids[i, 1]], a[ids[i, 0], i % 2]
    x[i][[2, 0]], (y[i] + 1)[ids[i]], x[ids[i]]
    m[i][np.triu_indices(3, 1)]
    a, b, c = x[i]; a - b * c
    (a, b), (c, d) = m[i, :2, 1:] * 2; a * d - b * c
    first, *rest = n[i]; first, len(rest), rest[-1]
    v = m[i, :2] + 0; len(v), v.size, v.reshape(3, 2), v.T.flatten()
    np.zeros(2), np.ones((2, 2), np.int8), np.full(2, x[i, 0]), np.zeros_like(u[i]), np.eye(2)
    np.array([x[i, 0], x[i, 1]]), np.array([x[i, 0], 1.0]), np.array((i, 2)), np.arange(3) * i
    np.array([[1, 0], [x[i, 0], 2]], np.float32), np.array([x[i], y[i]])
    np.concatenate((x[i], [1.0])), np.stack([u[i], u[0]], axis=1), np.roll(x[i], 1)
    unit(y[i] + 0.1), head(x[i] + 1), shorter(x[i], x[i - 1]), parts(x[i], y[i])
""")

STORES = lines("""
    w[i] = 7; 0
    w[i] = (x[i, 0], 1, i, 0.5); 0
    w[i] = [1, 2, 3, i]; 0
    w[i, :3] = x[i] * 2; 0
    w[i][::-2] = n[i, :2]; 0
    w[i] = x[i, :1]; 0
    w[i] += n[i]; w[i, 1:] *= x[i]; w[i, :2] /= 4; 0
    w[i, i % 3 : i % 3 + 2] = -1; 0
    w[i, 0], w[i, 3] = x[i, 1:]; 0
    v = np.zeros(3); v[i % 3] = 1; v[ids[i, 0]] += 2; v[:2] -= x[i, 1:]; v
    a = np.eye(3); a[i % 3] = x[i]; a[:, ids[i, 0]] *= 2; a
    v = x[i].copy(); v += y[i] / 3; v
    v = u[i].copy(); v += 200; v[0] = 7.9; v
    v = x[i] + 0; v[v < 0] = 0; v
    w[i, ids[i]] = y[i, :2]; w[i, w[i] > 5] *= 2; 0
    np.add.at(w[i], ids[i], 1); w[i][ids[i]] += 1; 0
    np.add(x[i], 1, out=w[i, :3]); w[i].sort(); 0
    v = rd.local(3, np.float32); v[:] = x[i]; v *= v; v + 1
""")

SHARING = lines("""
    a = x[i] + 1; b = a; b += 1; a
    a = x[i] + 1; b = a; b = b + 1; a
    a = x[i] + 1; b = a.copy(); c = np.array(a); d = np.asarray(a); a[0] = 9; b, c, d
    a = x[i] + 1; b = a[1:]; b[0] = 9; a[2] = 8; a, b
    a = m[i] + 1; b = a.T; b[0, 1] = 9; a[i % 3][2] = 8; a, b[2]
    a = m[i] + 1; row = a[i % 3]; row += 1; a[1, 1] = 0; a, row
    a = x[i] + 1; b = a[[0, 1]]; b[0] = 9; a
    a = x[i] + 1; first = a[0]; a[0] = 9; first
    a = x[i] + 1; pair = (a, a); pair[0][1] = 9; pair[1]
    a = x[i] + 1; negate(a); negate(head(a)); a
    row = w[i]; w[i, 0] = 9; row + 0
    row = w[i] + 0; w[i, 0] = 9; row
    row = w[i]; row += 1; negate(row[2:]); 0
    a, b = w[i, :2]; w[i] = 0; a, b
    w[i] = w[i, ::-1]; 0
    w[i, 1:] = w[i, :-1]; 0
    w[i, 1:] += w[i, :-1]; 0
    w[i] -= w[i, :1]; 0
    w[i] = (w[i, 3], w[i, 0], w[i, 1], w[i, 2]); 0
    w[i, :2], w[i, 2:] = w[i, 2:], w[i, :2]; 0
    a = n[i] + 0; a[1:] += a[:-1]; a[:] = a[::-1]; a
    a = m[i] + 0; a += a.T; a[0], a[1] = a[1], a[0]; a
""")

CONTROL_FLOW = paragraphs("""
    a, s = x[i] * 1, x[i, 0]
    f, g, total = later(a), later(s), a.sum
    for k in range(i):
        a, s = a + 1, s + 1
    f(), g(), total()

    v = w[i, :3] if i % 5 == 0 else y[i]
    a = n[i] if i % 2 else ids[i]
    first = int(a[0]), a.sum(), len(a), v * 2, (i, 1) == (2, 1)
    if i % 3:
        v = v + 1.0
    first, v[1]

    force = np.zeros(3)
    for other in y:
        d = other - y[i]
        force += d / (d @ d + 0.5) ** 1.5
    force

    v = x[i] * 2
    if v[0] > 0:
        v = -v
    elif i % 2:
        v[1] = 0
    v

    v = x[i]
    if i % 2:
        v = v + 1
    v * 1

    v = x[i] if i % 3 else x[0] * 2
    v + 0

    a, b = np.zeros(2), np.ones(2)
    for _ in range(i % 5):
        a, b = b, a + b
    a, b

    v = y[i]
    while v @ v > 1:
        v = v / 2
    v + 0

    previous = np.zeros(3)
    for j in range(i % 4):
        fresh = np.ones(3)
        fresh[j] += previous.sum()
        previous = fresh
    previous

    a = x[i] + 0
    b = a
    for j in range(i % 3):
        b[j] += 1
    a

    a = x[i] + 0
    b = a
    if i % 2:
        a = a + 1
    a - b

    a = x[i] + 0
    if i % 2:
        a = a + 1
    before, tail = a, a[1:]
    if i % 3:
        a = a * 2
    a, before, tail

    a, t = m[i] + 0, 0.0
    for row in a:
        a = a.T + 1
        t += row[0]
    a, t

    v = wide[i, :3]
    for _ in range(i % 3):
        v = v[::-1] + 1
    v + 0

    total = 0
    for j in range(1 + i % 3):
        total += x[j]
    total

    best = x[0]
    for j in range(i):
        if x[j, 0] > best[0]:
            best = x[j]
    best + 0
""")

LONG_ROWS = lines("""
    wide[i].sum(), wide[i].max(), wide[i].argmin(), wide[i].mean()
    wide[i] @ wide[i - 1], np.linalg.norm(wide[i] - wide[0])
    (wide[i] > 4.5).any(), np.abs(wide[i, 1:] - wide[i, :-1]).max()
    d = wide[i] * 2; d[i], d[-1], len(d)
    wide[i, :i].sum(), wide[:, i].sum(), x[:, 0] @ y[:, 1]
    wide[i, :3] + x[i]
    v = wide[i, :3] * 2; v += 1; v
    v = wide[i, i : i + 3] * 2; v += 1; v
    np.sort(wide[i, i : i + 5])[2], np.sort(wide[i, 51 + i : 55 + i])[-1]
    (wide[i % 9 : i % 9 + 3, i : i + 3] * m[i]).sum()
    v = y[i - 1 : i + 2, 0] * 2; v += 1; v.sum(), len(v)
    a, b, c = wide[i, 3 * i : 3 * i + 3]; a + b * c
    a = wide[i] + 0; a[1:] += a[:-1]; a[:] = a[::-1]; a[5], a[60]
    a = np.outer(wide[i, :6], wide[0, :6]); a += a.T; a[1, 4], a[4, 1]
""")

GROUPS = {
    "arithmetic": ARITHMETIC,
    "reductions": REDUCTIONS,
    "selection": SELECTION,
    "stores": STORES,
    "sharing": SHARING,
    "control flow": CONTROL_FLOW,
    "long rows": LONG_ROWS,
}


@pytest.mark.sweep
@pytest.mark.parametrize("group", GROUPS)
def test_cases_agree_with_numpy(tmp_path, device, group):
    check_cases(tmp_path, device, GROUPS[group], DEFINITIONS)


def test_each_launch_has_its_own_row_length(tmp_path, rng):
    kernel = kernel_of(tmp_path, "i = rd.global_id(0)\nout[i] = x[i] * x[i].sum() - x[0]")
    for width in [3, 2, 3, 0, 1, 70, 71, 3]:
        x = rng.integers(-9, 9, (5, width))
        out = rd.zeros(x.shape, int, device="cpu")
        kernel.forall(5)(out, x)
        assert out.tolist() == (x * x.sum(axis=1, keepdims=True) - x[0]).tolist()


@pytest.mark.parametrize("width", [4, 70])
def test_a_row_is_read_before_an_overlapping_argument_is_written(tmp_path, width):
    both = np.arange(5.0 * width).reshape(5, width)
    expected = both[:, ::-1] + 1
    kernel = kernel_of(tmp_path, "i = rd.global_id(0)\nout[i] = x[i] + 1")
    kernel.forall(5)(rd.asarray(both, device="cpu"), both[:, ::-1])
    assert both.tolist() == expected.tolist()


def test_rows_of_a_shared_array_across_barriers(device, rng):
    @rd.kernel
    def exchange(out, x):
        tile, i, own = rd.shared((8, 3), x.dtype), rd.global_id(0), rd.local_id(0)
        tile[own] = x[i]
        rd.barrier()
        view, copy = tile[7 - own], tile[7 - own] + 0
        rd.barrier()
        tile[own] *= 100
        rd.barrier()
        out[i] = view + copy

    x, out = rng.integers(-9, 9, (24, 3)), rd.zeros((24, 3), int, device=device)
    exchange[3, 8](out, x)
    assert out.tolist() == (101 * x.reshape(3, 8, 3)[:, ::-1]).reshape(24, 3).tolist()


def test_no_update_of_a_shared_row_is_lost(tmp_path, device):
    x, out = np.arange(60_000).reshape(-1, 3), rd.zeros((2, 3), int, device=device)
    kernel_of(tmp_path, "i = rd.global_id(0)\nout[i % 2] += x[i]").forall(len(x))(out, x)
    assert out.tolist() == [x[::2].sum(axis=0).tolist(), x[1::2].sum(axis=0).tolist()]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("out[0] = (x[0] + 1)[i + 3]", IndexError),
        ("v = np.zeros(3); v[i - 4] = 1; out[0] = v", IndexError),
        ("out[0] = x[i + 2] + 1", IndexError),
        ("out[0] = x[0, 1:][i + 2]", IndexError),
        ("out[0] = x[0, :i].max()", ValueError),
        ("out[0] = np.zeros([2**62 - 1, -1]).sum()", ValueError),
        ("out[0] = x[0] + x[0, : i + 2]", ValueError),
    ],
)
def test_a_mistake_in_the_data_raises_numpys_error(tmp_path, statement, error):
    kernel = kernel_of(tmp_path, f"i = rd.global_id(0)\n{statement}")
    with pytest.raises(error, match="line 6"):
        kernel.forall(1)(rd.zeros((2, 3), device="cpu"), np.ones((2, 3)))


ROW_WRITES = """
    def rows(out, x):
        i = rd.global_id(0)
        a = b = np.zeros(x.shape[1])
        a[0] = 5
        x[i] = x[i] * 2 + b
        v = x[i]
        v[v < 0] = 0
        x[i, 1:] += x[i, :-1]
        x[i], out[i] = out[i].copy(), x[i].copy()
        p, q = x[i] + 1, out[i] + 0
        for _ in range(i):
            p, q = q, p + q
        out[i] = p
"""


@pytest.mark.parametrize("width", [3, 20, 33, 40])
def test_rows_of_any_length_are_written_alike(tmp_path, rng, width):
    function = load(tmp_path, HEADER + textwrap.dedent(ROW_WRITES))["rows"]
    arguments = [rng.integers(-9, 9, (5, width)).astype(float) for _ in range(2)]
    np.testing.assert_array_equal(*run_both(function, 5, arguments, "cpu"))


def test_a_row_too_long_to_store_is_updated_in_place(tmp_path, rng):
    x, out = rng.integers(-9, 9, (2, 3, 5000))
    expected = out * 2 + x
    kernel_of(tmp_path, "i = rd.global_id(0)\nout[i] = out[i] * 2 + x[i]").forall(3)(out, x)
    assert out.tolist() == expected.tolist()


def test_variables_switch_between_arrays(device, rng):
    @rd.kernel
    def scan(evens, odds, x):
        source, target = rd.shared(8, x.dtype), rd.shared(8, x.dtype)
        own, step = rd.local_id(0), 1
        source[own] = x[rd.global_id(0)]
        while step < len(source):
            rd.barrier()
            target[own] = source[own]
            if own >= step:
                target[own] += source[own - step]
            source, target = target, source
            step *= 2
        out = odds if own % 2 else evens
        row = out[rd.group_id(0)]
        rd.atomic.add(row, own // 2, source[own] + out.shape[1])

    x = rng.integers(-9, 9, 24)
    evens, odds = rd.zeros((3, 4), int, device=device), rd.zeros((3, 5), "f4", device=device)
    scan[3, 8](evens, odds, x)
    sums = x.reshape(3, 8).cumsum(axis=1)
    assert evens.tolist() == (sums[:, ::2] + 4).tolist()
    assert odds[:, :4].tolist() == (sums[:, 1::2] + 5).tolist()


def test_a_number_in_a_stored_tuple_must_fit(tmp_path):
    kernel = kernel_of(tmp_path, "out[0] = x[0], x[1]")
    with pytest.raises(ValueError, match="nan is out of bounds for int32"):
        kernel.forall(1)(np.zeros((1, 2), "i4"), np.array([1, np.nan]))
