"""Loops over rows and tuples, comprehensions and constant tables, compared with Python.

`support.kernel_oracle` describes the cases, and the arrays that they read.
"""

import numpy as np
import pytest
import raddle as rd
from support.kernel_oracle import check_cases, lines, paragraphs
from support.kernel_source import kernel_of

DEFINITIONS = """
    import itertools

    WEIGHTS = (0.25, 0.5, 0.125)
    MIXED = (1, 2.5, True)
    STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))
    SQUARES = tuple(k * k for k in range(300))
    PRIMES = [2, 3, 5, 7]
    BYTES = np.array([200, 100, 250], np.uint8)
    STENCIL = np.arange(9, dtype=np.float32).reshape(3, 3)
    RAMP = np.linspace(0, 1, 500)

    def position(row, wanted):
        for nth, value in enumerate(row):
            if value > wanted:
                return nth
        return -1
"""

LOOPS = paragraphs("""
    for j in range(3):
        last, row = y[i, j] * j, y[j]
        if last > 0:
            break
    last, row[1]

    for j in range(40):
        v = y[i] * j
        if i % 2:
            continue
        v = v + 1
    v[0], v[2]

    t = 0
    for value in u[i]:
        t += int(value)
    t

    t = 0.0
    for value in wide[i]:
        t = t * 0.5 + value
    t

    t = 0.0
    for row in m[i]:
        for value in reversed(row):
            t = t * 2 + value
    t

    t = 0.0
    for a, b, c in y:
        t += a * b - c * i
    t

    t = 0.0
    for value in y[i] * 2 + 1:
        t = t * 3 + value
    t, value

    t = 0.0
    for j, (a, b) in enumerate(zip(y[i], wide[i]), start=i):
        t += j * a - b
    t

    t = 0.0
    for j, value, weight in zip(range(i), reversed(wide[i]), WEIGHTS):
        t += j * value * weight
    t

    t = 0
    for j in reversed(range(1, i, 3)):
        t = t * 2 + j
    t

    t = 0.0
    for value in y[i : i + 4, 1]:
        t = t * 2 + value
    t

    t = 0.0
    for di, dj in STEPS:
        if not 0 <= i + di < len(y):
            continue
        if y[i + di, dj] > 3:
            break
        t += y[i + di, dj]
    else:
        t -= 100
    t

    t = 0.0
    for array in (x, y, wide):
        t = t * 2 + array[i, -1]
    t

    t = 0.0
    for function in (math.sin, abs):
        t += function(y[i, 0])
    t

    t = 0
    for _ in ():
        t = 1
    for _ in x[i, :0]:
        t = 2
    t

    position(x[i], 1), position(wide[i], 4.5), position((1, 5, 9), i)

    for j, value in enumerate(w[i]):
        w[i, (j + 1) % 4] += value
    0

    v = y[i] + 0
    for j, value in enumerate(v):
        v[(j + 1) % 3] += value
    v

    a = m[i] + 0
    for row in a:
        row -= row[0]
    a

    row, t = y[i], 0.0
    for value in row:
        row = y[0]
        t += value * row[0]
    t

    t = 0.0
    for a, b in np.ndindex(2, 1 + i % 3):
        t = t * 2 + m[i, a, b]
    t

    t = 0.0
    for a, b in itertools.product(range(3), repeat=2):
        if m[i, a, b] < -4:
            break
        t = t * 2 + WEIGHTS[a] * m[i, a, b]
    t

    t = 0.0
    for value, _ in itertools.product(w[i], range(2)):
        w[i, 3] += 1
        t += value
    t

    t = 0.0
    for a, b in itertools.combinations(range(3), 2):
        t = t * 2 + m[i, a, b]
    t

    t = 0.0
    for j in range(5):
        if j + i < 3:
            t += WEIGHTS[j]
    t

    count, t = 3, 0
    for j, k in enumerate(range(count)):
        count, j = 9, j + 5
        t += j * k
    t
""")

COMPREHENSIONS = lines("""
    sum(value * value for value in y[i]), max(abs(value) for value in wide[i])
    sum(y[j, 0] for j in range(i)), sum(1 for value in wide[i] if value > 0)
    sum(a * b for a, b in zip(WEIGHTS, y[i])), min([y[i, j] - j for j in range(3)])
    any(value > 4 for value in x[i]), all(y[j, 0] < 4 for j in range(i))
    any(j >= i or y[len(y) - i + j, 0] > 99 for j in range(30))
    np.array([value + 1 for value in x[i]]), tuple(j * i for j in range(3))
    np.array([[a * b for a in y[i]] for b in (1, 2)])
    sum(m[i, a, b] * b for a in range(3) for b in range(a))
    a, b = [y[i, j] for j in (2, 0)]; a - b
    np.array([a * b for a, b in zip(x[i], y[i])]), [sum(column) for column in zip(*m[i])][0]
    max((y[i, j] for j in range(i % 3)), default=np.float64(-9)), sum((j for j in range(i)), 10)
    j = i; t = sum(j for j in range(3)); j + t
""")

TABLES = lines("""
    WEIGHTS[i % 3], WEIGHTS[i % 3 - 3] * x[i, 0], WEIGHTS[ids[i, 0]]
    MIXED[i % 3] + 0.0, PRIMES[i % 4], len(PRIMES)
    di, dj = STEPS[i % 4]; di * 10 + dj, STEPS[i % 4][i % 2], STEPS[1][i % 2]
    SQUARES[i * 15], SQUARES[-1 - i], SQUARES[7]
    (y[i, 0], y[i, 2], y[0, 1])[i % 3], (y[i], y[0])[i % 2][1]
    WEIGHTS[1:], WEIGHTS[::-1][i % 3], (*STEPS[0], i), STEPS[0] + STEPS[1]
    i in (1, 5), i not in PRIMES, 0.25 in x[i], (i % 2, 1) == STEPS[0]
    BYTES[i % 3] + BYTES[0], BYTES + u[i], BYTES.sum(), len(BYTES)
    STENCIL[i % 3, 1], STENCIL[i % 3], STENCIL @ x[i], (STENCIL * m[i]).sum()
    RAMP[i * 20], RAMP[-1], RAMP.shape[0], RAMP[math.floor(abs(y[i, 0]) * 7)]
""")

GROUPS = {"loops": LOOPS, "comprehensions": COMPREHENSIONS, "tables": TABLES}


@pytest.mark.sweep
@pytest.mark.parametrize("group", GROUPS)
def test_cases_agree_with_python(tmp_path, device, group):
    check_cases(tmp_path, device, GROUPS[group], DEFINITIONS)


def test_a_launch_sees_the_current_elements_of_a_table(device):
    table, factors = np.array([1.0, 2, 3]), [1, 10]

    @rd.kernel
    def look_up(out):
        i = rd.global_id(0)
        out[i] = table[i] * factors[i % 2] + table.sum()

    def check():
        out = rd.zeros(3, device=device)
        look_up.forall(3)(out)
        assert out.tolist() == [table[i] * factors[i % 2] + table.sum() for i in range(3)]

    check()
    table[1] = 7
    check()
    table = np.array([4.0, 5, 6])
    check()
    factors[1] = 100
    check()


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("out[0] = (1, 2)[2]", IndexError),
        ("out[0] = (1, 2)[i + 2]", IndexError),
        ("out[0] = (1, 2)[i - 3]", IndexError),
        ("out[0] = LONG[i + 300]", IndexError),
        ("out[0] = max(x[j] for j in range(i))", ValueError),
        ("for a, b in zip(x, range(i), strict=True): out[0] = a", ValueError),
    ],
)
def test_a_mistake_in_the_data_raises_pythons_error(tmp_path, statement, error):
    kernel = kernel_of(tmp_path, f"i = rd.global_id(0)\n{statement}", "LONG = tuple(range(300))")
    with pytest.raises(error, match="line 6"):
        kernel.forall(1)(rd.zeros(1, device="cpu"), np.ones(3))
