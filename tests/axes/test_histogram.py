"""`histogram` against NumPy's."""

import numpy as np
import pytest
import raddle as rd

MANY = 17_000


def check(device, a, *args, **options):
    """Checks the values, and enough repeats of them that a kernel counts them."""
    check_once(device, a, *args, **options)
    if 0 < a.size < MANY:
        if "weights" in options:
            options["weights"] = np.resize(options["weights"], MANY)
        check_once(device, np.resize(a, MANY), *args, **options)


def check_once(device, a, *args, **options):
    expected = np.histogram(a, *args, **options)
    found = rd.histogram(rd.asarray(a, device=device), *args, **options)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.device == device
        np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


def around(edges, dtype):
    """The edges, and their neighbours on both sides."""
    edges = np.asarray(edges, dtype)
    return np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values_at_the_edges_go_to_numpys_bins(device, rng, dtype):
    for bins, limits in [(100, (15, 60)), (7, (-0.1, 0.3)), (1, (0, 1)), (5000, (1e-3, 1e3))]:
        x = around(np.linspace(*limits, bins + 1), dtype)
        check(device, x, bins)
        check(device, np.append(x, np.array([np.nan, np.inf, -np.inf], dtype)), bins, limits)
    check(device, rng.normal(size=(300, 201)).astype(dtype).T, 64, (-2, 2))


@pytest.mark.parametrize(
    "edges",
    [
        [-np.inf, *np.linspace(0, 1, 11), np.inf],
        np.geomspace(1e-3, 1e3, 40),
        [0.0, 1, 1, 1, 2, 2],
        [-np.inf, -np.inf, -1, 1e-300, 1e-200, 0.5, 1e300, np.inf, np.inf],
        [-np.inf, np.inf],
        [-1e308, 0, 1e308],
        [3.0],
    ],
)
def test_any_edges(device, rng, edges):
    check(device, np.concatenate([around(edges, "f8"), rng.normal(size=999), [np.nan]]), edges)


def test_uneven_edges_that_are_finer_than_the_values(rng):
    for scale in (1e-42, 1e-3, 1e30):
        edges = np.sort(rng.normal(size=300) ** 5 + 1) * scale
        check("cpu", around(edges, "f4"), edges)
        check("cpu", around(edges, "f8"), edges.astype("f4"))


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64", "float16"])
def test_other_dtypes(device, rng, dtype):
    x = rng.integers(0 if "u" in dtype else -120, 120, 3000).astype(dtype)
    check(device, x, 13)
    check(device, x, 10, (-5, 95))
    check(device, x, [-7, 0, 1, 50, 99])


def test_empty_and_constant_data(device):
    check(device, np.zeros(0), 4)
    check(device, np.full(5, 2.0), 4)


def test_weights_and_density(device, rng):
    x = rng.normal(size=2000)
    for weights in (rng.random(2000), rng.integers(-9, 9, 2000), rng.random(2000, "float32")):
        check(device, x, 9, (-1, 2), weights=weights)
    check(device, x, [-1, 0, 0.5, 4], density=True)


def test_a_ragged_counts_all_its_values(device):
    r = rd.Ragged.from_list([[0.5, 1.5], [], [1.0, 9.0]], device=device)
    assert rd.histogram(r, 2, (0, 2))[0].tolist() == [1, 2]
    assert rd.histogram(r, 2, (0, 2), weights=r * 2)[0].tolist() == [1, 5]


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        (([1.0], 0), ValueError, "must be positive"),
        (([1.0], 2.5), TypeError, "must be an integer"),
        (([1.0], "best"), ValueError, "not a valid estimator"),
        (([1.0], "auto", None, None, [1]), TypeError, "weighted data"),
        (([1.0], [2, 1]), ValueError, "monotonically"),
        (([1.0], [[1, 2]]), ValueError, "1-d"),
        (([1.0], 2, (1, 0)), ValueError, "not decrease"),
        (([np.nan], 2), ValueError, "must be finite"),
        (([1.0], 9, (1, 1 + 2e-16)), ValueError, "too narrow"),
        (([1j], 2), TypeError, "must be real"),
        (([1.0], 2, None, None, [1, 2]), ValueError, "weights has shape"),
    ],
)
def test_mistakes(arguments, error, text):
    with pytest.raises(error, match=text):
        rd.histogram(*arguments)
