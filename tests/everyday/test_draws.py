"""Generators: their distributions, their arguments, and equal draws everywhere.

Each statistical bound is about five standard deviations, and every seed is fixed.
"""

import copy
import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import raddle as rd
from raddle.random import default_rng
from support.processes import TESTS

N = 200_000


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def assert_counts(counts, probabilities):
    """A chi-square test, in which the rare outcomes and the unlisted ones share a cell."""
    expected = np.asarray(probabilities) * np.sum(counts)
    is_common = expected >= 10
    counts, expected, total = np.asarray(counts)[is_common], expected[is_common], np.sum(counts)
    rest = max(total - expected.sum(), 0)
    assert abs(total - counts.sum() - rest) <= 5 * math.sqrt(rest) + 3 * (rest > 1e-3) + 1e-3
    cells = len(counts)
    assert ((counts - expected) ** 2 / expected).sum() < cells + 5 * math.sqrt(2 * cells) + 10


def assert_uniform(u):
    """A Kolmogorov-Smirnov test, and a count of each tail."""
    u = np.sort(u)
    assert np.abs(u - (np.arange(len(u)) + 0.5) / len(u)).max() < 2.5 / math.sqrt(len(u))
    edges = [0, 1e-4, 1e-3, 1e-2, 1 - 1e-2, 1 - 1e-3, 1 - 1e-4, 1]
    assert_counts(np.histogram(u, edges)[0], np.diff(edges))


def assert_alike(ours, theirs):
    """The two-sample form of ``assert_uniform``."""
    ours, theirs = np.sort(ours), np.sort(theirs)
    size, ranks = len(ours), np.searchsorted(theirs, theirs, "right")
    gaps = np.abs(np.searchsorted(ours, theirs, "right") - ranks)
    assert gaps.max() < 2.5 * math.sqrt(2 * size)
    for tail in 200, -200:
        # Ties make the rank larger than the position, and so widen its distribution.
        assert gaps[tail] <= 5 * math.sqrt(2 * ranks[tail] * (1 - ranks[tail] / size))


def assert_equally_often(rows, outcomes):
    counts = np.unique(np.asarray(rows), axis=0, return_counts=True)[1]
    assert len(counts) == outcomes
    assert_counts(counts, np.full(outcomes, 1 / outcomes))


normal_cdf = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)


@pytest.mark.parametrize(
    ("method", "arguments", "cdf"),
    [
        ("random", (), lambda x: x),
        ("uniform", (-2, 6), lambda x: (x + 2) / 8),
        ("normal", (3, 2), lambda x: normal_cdf((x - 3) / 2)),
        ("exponential", (4,), lambda x: -np.expm1(-x / 4)),
    ],
)
def test_floats_follow_their_distribution(method, arguments, cdf):
    draw = getattr(default_rng(1), method)
    assert_uniform(cdf(np.asarray(draw(*arguments, size=N))))
    singles = [draw(*arguments) for _ in range(20_000)]
    assert {type(x) for x in singles} == {float}
    assert_uniform(cdf(np.array(singles)))


def test_float32_and_out():
    rng, out = default_rng(2), np.zeros((N // 4, 2), np.float32, order="F")
    assert rng.random(dtype="f4", out=out) is out
    assert_uniform(out.ravel())
    x = rng.standard_normal(N, np.float32)
    assert x.dtype == np.float32
    assert_uniform(normal_cdf(np.asarray(x, float)))


RELATIVES = [
    *[("gamma", (shape, 3)) for shape in (0, 0.02, 0.7, 1, 2.5, 1e6)],
    *[slow("beta", pair) for pair in [(0.01, 0.02), (0.5, 3), (2, 0.3), (4, 9)]],
    *[slow("geometric", (p,)) for p in (1, 0.6, 1e-3, 1e-17)],
    slow("lognormal", (1, 30)),
    slow("chisquare", (3,)),
    slow("standard_t", (1.5,)),
    slow("f", (3, 7)),
    slow("standard_cauchy", ()),
    slow("laplace", (1, 2)),
    slow("logistic", (1, 2)),
    slow("gumbel", (1, 2)),
    slow("rayleigh", (2,)),
    slow("pareto", (3,)),
    slow("pareto", (2000,)),
    slow("weibull", (0.7,)),
    slow("triangular", (-1, 0, 4)),
    slow("negative_binomial", (2.5, 0.1)),
]


@pytest.mark.parametrize(("method", "arguments"), RELATIVES)
def test_relatives_agree_with_numpy(method, arguments, rng):
    ours, theirs = (getattr(g, method)(*arguments, size=N) for g in (default_rng(3), rng))
    assert ours.dtype == theirs.dtype
    # The libraries round differently at the ends of the beta distribution.
    assert_alike(*(np.asarray(x, np.float32) for x in (ours, theirs)))


def log_factorial(k):
    return np.array([math.lgamma(x + 1) for x in np.atleast_1d(k)])


@pytest.mark.parametrize("lam", [1e-3, 0.8, 15.9, 16, 40.5, 3000])
def test_poisson(lam):
    counts = np.bincount(default_rng(4).poisson(lam, 5 * N).numpy())
    k = np.arange(len(counts))
    assert_counts(counts, np.exp(k * math.log(lam) - lam - log_factorial(k)))


@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.3), (31, 0.5), (32, 0.5), (20, 0.9), (200, 0.85), (10**6, 1e-5), (9000, 0.3)]
)
def test_binomial(n, p):
    counts = np.bincount(default_rng(5).binomial(n, p, 5 * N).numpy())
    k = np.arange(len(counts))
    ways = log_factorial(n) - log_factorial(k) - log_factorial(n - k)
    assert_counts(counts, np.exp(ways + k * math.log(p) + (n - k) * math.log1p(-p)))


def test_extreme_counts():
    rng = default_rng(6)
    assert_uniform(normal_cdf((rng.poisson(1e18, N).numpy() - 10**18) / 1e9))
    assert_uniform(normal_cdf((rng.binomial(2**62, 0.5, N).numpy() - 2**61) / 2**30))
    assert abs(float(rng.binomial(2**62, 2.0**-61, N).mean()) - 2) < 0.02
    assert [rng.poisson(0), rng.binomial(0, 0.5), rng.binomial(99, 0)] == [0, 0, 0]
    assert rng.binomial(2**63 - 1, 1) == 2**63 - 1
    assert rng.binomial([1e3, 2.5], 1).tolist() == [1000, 2]


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (-3, 4, "int64"),
        (0, 2, "bool"),
        (-128, 128, "int8"),
        (5, 13, "uint16"),
        (0, 2**25 - 5, "int64"),
        (-(2**63), 2**62, "int64"),
        slow(0, 2**64, "uint64"),
    ],
)
def test_integers(low, high, dtype):
    rng = default_rng(7)
    many = rng.integers(low, high - 1, N, dtype, endpoint=True)
    singles = np.array([rng.integers(low, high, dtype=dtype) for _ in range(5000)])
    cells = min(high - low, 256)
    for x in many, singles:
        assert x.dtype == dtype
        cell = [(value - low) * cells // (high - low) for value in x.tolist()]
        assert_equally_often(cell, cells)
    # Without rejection, a range of 3 * 2**62 would favour one remainder.
    if high - low > 256:
        assert_equally_often(many.numpy() % 3, 3)
        assert_equally_often(singles % 3, 3)


def test_parameters_broadcast():
    rng, size = default_rng(8), (N // 4, 2)
    for x, means, variances in [
        (rng.normal([0, 10], rd.asarray([1, 2]), size), [0, 10], [1, 4]),
        (rng.uniform(0, np.array([6, 12], ">i2"), size), [3, 6], [3, 12]),
        (rng.poisson([2, 200], size), [2, 200], [2, 200]),
        (rng.integers([-5, 0], 2, size), [-2, 0.5], [4, 0.25]),
    ]:
        assert np.all(
            np.abs(x.numpy().mean(0) - means) < 5 * np.sqrt(np.divide(variances, size[0]))
        )
        np.testing.assert_allclose(x.numpy().var(0), variances, 0.04)
    assert rng.normal(np.zeros((3, 1)), np.ones(4)).shape == (3, 4)
    assert rng.poisson(np.ones((0, 2))).shape == (0, 2)
    assert rng.integers(0, 0, (2, 0)).shape == (2, 0)
    assert rng.random(()).shape == ()
    assert rng.integers([2**63 - 1], 2**63).tolist() == [2**63 - 1]
    assert math.isnan(rng.gamma(math.nan))


def test_permutations_are_uniform():
    rng = default_rng(9)
    assert_equally_often([rng.permutation(4).tolist() for _ in range(3000)], 24)
    assert_equally_often(rng.permuted(np.tile(np.arange(4), (5000, 1)).T, axis=0).T, 24)
    # These rows are dealt into buckets first.
    for order in rng.permutation(N).numpy(), rng.permuted(np.tile(np.arange(N), (2, 1)), axis=1)[1]:
        order = np.asarray(order)
        assert np.array_equal(np.sort(order), np.arange(N))
        cells = np.arange(N) * 20 // N * 20 + order * 20 // N
        assert_counts(np.bincount(cells), np.full(400, 1 / 400))
        assert abs((np.diff(order) > 0).sum() - N / 2) < 5 * math.sqrt(N / 12)


def test_shuffles_move_whole_slices():
    rng, table = default_rng(10), np.arange(60).reshape(3, 20)
    for x in table.copy(), rd.array(table):
        assert rng.shuffle(x, axis=1) is None
        assert x.tolist() != table.tolist()
        assert np.array_equal(np.asarray(x)[:, np.argsort(np.asarray(x)[0])], table)
    words = [*"abcdefghijklmnop"]
    shuffled = words.copy()
    rng.shuffle(shuffled)
    assert sorted(shuffled) == words != shuffled
    assert sorted(rng.permutation(words)) == words
    assert set(rng.choice(words[:2], 99)) == {"a", "b"}
    assert rng.choice(words) in words
    assert rng.choice(table, (2, 4), axis=1).shape == (3, 2, 4)
    assert rng.choice(table).tolist() in table.tolist()


def test_shuffles_lose_no_rows_that_are_views():
    class Table:
        def __init__(self):
            self.rows = np.arange(40).reshape(20, 2)

        def __len__(self):
            return len(self.rows)

        def __getitem__(self, key):
            return self.rows[key]

        def __setitem__(self, key, value):
            self.rows[key] = value

    rng, table = default_rng(10), Table()
    rng.shuffle(table)
    assert sorted(table.rows.tolist()) == Table().rows.tolist() != table.rows.tolist()
    lists = rd.Ragged.from_list(table.rows.tolist())
    for method in rng.shuffle, rng.permutation, rng.choice:
        with pytest.raises(TypeError, match=r"x\[rng.permutation"):
            method(lists)
    assert sorted(lists[rng.permutation(len(lists))].tolist()) == Table().rows.tolist()


def test_one_choice_from_a_list_is_a_numpy_scalar():
    rng = default_rng(11)
    for items in [3], (0.5,), [True], range(7, 8), np.ones(1, "f4"):
        for item in rng.choice(items), rng.choice(items, p=[1]):
            assert type(item) is type(np.asarray(items)[0])
            assert item == items[0]
    assert isinstance(rng.choice(rd.arange(3)), rd.Array)


def test_choice():
    rng, p = default_rng(11), [0, 0.5, 0.3, 0, 0.2, 0]
    counts = np.bincount(rng.choice(6, N, p=p).numpy(), minlength=6)
    assert_counts(counts, p)
    assert_counts(np.bincount([rng.choice(6, p=p) for _ in range(1000)], minlength=6), p)
    pairs = [rng.choice(6, 2, False, p).numpy() @ [6, 1] for _ in range(2000)]
    chances = [
        p[i] * p[j] / (1 - p[i]) * (i != j) for i, j in itertools.product(range(6), repeat=2)
    ]
    assert_counts(np.bincount(pairs, minlength=36), chances)
    assert rng.choice(3, 3, False, [1e-300, 1, 1e-30]).tolist() == [1, 2, 0]
    assert_equally_often([rng.choice(4, 2, False).tolist() for _ in range(1000)], 12)
    for population in 50_000, 200_000, 1_700_000, 10**15:
        sample = rng.choice(population, 50_000, replace=False).numpy()
        assert len(np.unique(sample)) == 50_000
        assert_uniform(sample[:10_000] / population)


def test_multivariate_normal():
    rng = default_rng(12)
    # The covariance is singular, and its scales are far apart.
    factor = np.array([[1, 2, 0, 1e-9], [0, 1, 0, 3e-9]])
    x = rng.multivariate_normal([1, 2, 3, 0], factor.T @ factor, N, "raise").numpy()
    np.testing.assert_allclose(np.cov(x.T), factor.T @ factor, 0.03)
    np.testing.assert_allclose(x.mean(0), [1, 2, 3, 0], atol=0.03)
    assert_uniform(normal_cdf((x[:, 1] - 2) / math.sqrt(5)))
    with pytest.warns(RuntimeWarning, match="positive-semidefinite"):
        assert rng.multivariate_normal([0, 0], [[1, 2], [2, 1]]).shape == (2,)
    with pytest.raises(np.linalg.LinAlgError):
        rng.multivariate_normal([0, 0], [[1, 2], [2, 1]], method="cholesky")


@pytest.mark.slow
def test_multinomial_and_dirichlet(rng):
    for method, arguments in [
        ("multinomial", (100, [0.05, 0, 0.6, 0.35])),
        ("dirichlet", ([0.3, 2, 5],)),
        ("dirichlet", ([0.002, 0.001],)),
    ]:
        ours, theirs = (getattr(g, method)(*arguments, N) for g in (default_rng(13), rng))
        np.testing.assert_allclose(ours.sum(axis=1), theirs.sum(axis=1))
        for pair in zip(ours.numpy().T, theirs.T, strict=True):
            assert_alike(*(x.round(6) for x in pair))
    assert default_rng(0).multinomial([[3], [4]], np.eye(2)).tolist() == [
        [[3, 0], [0, 3]],
        [[4, 0], [0, 4]],
    ]


def test_draws_are_independent():
    rng = default_rng(14)
    first, second = rng.random(N), rng.random(N)
    others = [g.random(N) for g in [default_rng(15), default_rng([14, 0]), *rng.spawn(2)]]
    pairs = [*itertools.combinations([first, second, *others], 2)]
    pairs += [(first[:-lag], first[lag:]) for lag in (1, 64, 128, 512)]
    for x, y in pairs:
        cells = (x.numpy() * 16).astype(int) * 16 + (y.numpy() * 16).astype(int)
        assert_counts(np.bincount(cells), np.full(256, 1 / 256))
    small = [x for size in range(1, 600, 7) for x in [rng.random(), *rng.random(size).tolist()]]
    assert len(set(small)) == len(small)


def test_threads_never_share_a_draw():
    rng = default_rng(16)

    def draw(_):
        return [
            x for _ in range(500) for x in [rng.random(), rng.gamma(2), *rng.random(3).tolist()]
        ]

    with ThreadPoolExecutor(4) as pool:
        values = [*itertools.chain(*pool.map(draw, range(4)))]
    assert len(set(values)) == len(values)


def mixed_draws(rng):
    singles = [(rng.random(), rng.poisson(3), rng.normal(), rng.gamma(2)) for _ in range(70)]
    return singles, rng.random(3).tolist(), rng.spawn(1)[0].random()


def test_copies_repeat_the_draws():
    rng = default_rng(17)
    mixed_draws(rng)
    copies = [copy.copy(rng), copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))]
    expected = mixed_draws(rng)
    assert all(mixed_draws(other) == expected for other in copies)
    assert default_rng(rng) is rng
    assert default_rng().random() != default_rng().random()


def test_a_stored_generator_continues():
    stored = pickle.loads((TESTS / "pickles/generators/format1.pickle").read_bytes())
    for rng, expected in stored:
        assert [rng.random(), *rng.random(2).tolist(), rng.spawn(1)[0].random()] == expected


def test_the_module_functions_share_one_generator():
    random = rd.random
    random.seed(18)
    state, own = random.get_state(), random.RandomState(18)
    first = [random.rand(), random.randn(2, 3).tolist(), random.randint(9), random.uniform(3, 1)]
    assert first == [own.rand(), own.randn(2, 3).tolist(), own.randint(9), own.uniform(3, 1)]
    assert type(first[2]) is int
    assert 1 < first[3] <= 3
    random.set_state(state)
    assert random.random_sample() == first[0]
    with pytest.raises(AttributeError, match=r"numpy\.random\.zipf"):
        _ = random.zipf


@pytest.mark.parametrize(
    "call",
    [
        *["random(-1)", "random(2.0)", "random(2, 'int32')", "random(2, out=np.zeros(3))"],
        *["normal(0, -1)", "normal(0, [1, -0.0])", "normal([1, 2], 1, 3)", "normal([1, 2], 1, 1)"],
        *["uniform(2, 1)", "uniform(0, np.inf)", "uniform([0], [np.nan])", "exponential(-1)"],
        *["integers(0)", "integers(257, dtype='u1')", "integers(3, dtype=float)"],
        *["integers([1, 5], 5)", "integers([-1], 5, dtype='u8')", "integers([0], [0], dtype='u8')"],
        *["poisson(-1)", "poisson([np.nan])", "poisson(1e19)", "binomial(-1, 0.5)"],
        *["binomial(3, 1.1)", "binomial(np.array([2.5]), 0.5)", "geometric(0)", "beta(0, 1)"],
        *["binomial([1, np.nan], 0.5)", "binomial([np.inf], 0.5)", "binomial([-1.0], 0.5)"],
        *["choice(0)", "choice(2.5)", "choice(3, 4, False)", "choice(2, p=[0.5, 0.6])"],
        *["choice(2, p=[1])", "choice(2, p=[2, -1])", "choice(2, 2, False, [1, 0])"],
        *["shuffle(3)", "shuffle((1, 2))", "shuffle(np.zeros(2), 1)", "permutation(1.5)"],
        *["multinomial(3, [0.7, 0.7, 0])", "multivariate_normal([0, 0], [[1]])"],
    ],
)
def test_errors_are_numpys(call, rng):
    with pytest.raises((ValueError, TypeError, OverflowError)) as theirs:
        eval(f"rng.{call}")
    with pytest.raises(theirs.type):
        eval(f"default_rng(0).{call}")


BEST_LEVEL = rd.get_simd_level()


def assert_same_draws(calls, device):
    """Compares draws on the device with those of one thread at the best SIMD level."""

    def draw(rng):
        return [eval(f"rng.{call}", {"rng": rng, "np": np}) for call in calls]

    ours = draw(default_rng(19, device=device))
    rd.set_simd_level(BEST_LEVEL)
    rd.set_num_threads(1)
    for call, x, y in zip(calls, ours, draw(default_rng(19, device="cpu")), strict=True):
        assert str(x.device) == device
        assert x.numpy().tobytes() == y.numpy().tobytes(), call


def test_every_device_gives_the_same_bits(device):
    size = N if device == "cpu" else 700
    calls = [f"normal(1, 3, {size})", f"poisson(3, {size})", f"poisson(20, {size})"]
    assert_same_draws(calls, device)


@pytest.mark.slow
@pytest.mark.parametrize(
    "calls",
    [
        ["random(700)", "random(700, 'f4')", "standard_normal(700, 'f4')", "uniform([1, 2], 3)"],
        ["integers(7, size=700)", "integers(-5, 2**63, 700)", "integers(2, size=9, dtype=bool)"],
        ["binomial(np.arange(700), 0.6)", "poisson(np.arange(700) / 9)", "geometric(0.1, 700)"],
        ["beta(0.3, 2, 700)", "standard_t(3, 700)", "lognormal(0, 9, 700)", "laplace(0, 1, 700)"],
        [
            "permutation(9000)",
            "choice(9000, 99, False)",
            "choice(9000, 999, False)",
            "choice(7, 99, p=np.arange(7) / 21)",
        ],
        ["choice(7, 4, False, np.arange(7) / 21)", "permuted(np.eye(9), axis=0)"],
        ["multinomial(99, [0.1, 0.5, 0.4], 99)", "dirichlet([0.1, 2], 99)"],
        ["multivariate_normal([1, 2], [[2, 1], [1, 3]], 99)"],
    ],
    ids=lambda calls: calls[0].partition("(")[0],
)
def test_every_method_gives_the_same_bits(calls, target):
    assert_same_draws(calls, target)


def test_draws_follow_their_parameters(one_gpu):
    loc = rd.zeros(3, device=one_gpu)
    assert default_rng(0).normal(loc).device == loc.device
    rng = pickle.loads(pickle.dumps(default_rng(0, device=one_gpu)))
    assert rng.spawn(1)[0].normal(size=2).device == loc.device
    with pytest.raises(ValueError, match="different devices"):
        rng.normal(loc, rd.ones(3, device="cpu"))
