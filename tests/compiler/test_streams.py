"""Random streams: their bits, their statistics, and equal draws everywhere."""

import math
import re

import numpy as np
import pytest
import raddle as rd
from raddle._compiler import streams
from support.kernel_source import kernel_of

LOW_64 = 2**64 - 1


def two_dice(rng):
    return rng.integers(1, 7) + rng.integers(1, 6, endpoint=True)


def mixed_draws(floats, integers, seed, i):
    rng = rd.random.stream(seed, i - 3)
    alias, other = rng, rd.random.stream(2**64 - 1, key=np.uint8(i))
    for k in range(i % 5 + 1):
        if rng.random(dtype=np.float32) < 0.5:
            floats[i, 0] += alias.standard_normal()
        else:
            floats[i, 1] += rng.normal(k, 2, dtype="float32")
    while rng.uniform(-1, 3) > 0:
        integers[i, 0] += two_dice(rng)
    floats[i, 2] = rng.random() if i % 2 else other.random()
    # Almost half of these draws are rejected.
    integers[i, 1] = rng.integers(-1 - i, 2**63)
    integers[i, 2] = rng.integers(2**64, dtype=np.uint64) >> 1


def draw_mixed(floats, integers, seed):
    mixed_draws(floats, integers, seed, rd.global_id(0))


@pytest.fixture(scope="module")
def python_draws():
    floats, integers = np.zeros((101, 3)), np.zeros((101, 3), int)
    for i in range(101):
        mixed_draws(floats, integers, 2**40 + 7, i)
    return floats, integers


def check_mixed_draws(python_draws, device, lanes=None):
    outputs = [rd.zeros(x.shape, x.dtype, device=device) for x in python_draws]
    rd.kernel(draw_mixed, lanes=lanes).forall(101)(*outputs, 2**40 + 7)
    assert [x.tolist() for x in outputs] == [x.tolist() for x in python_draws]


def test_a_kernel_draws_the_same_bits_as_python(python_draws, device):
    check_mixed_draws(python_draws, device)


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [1, 4, 16])
def test_the_draws_do_not_depend_on_the_lanes(python_draws, lanes):
    check_mixed_draws(python_draws, "cpu", lanes)


def test_the_bits_are_the_published_ones_of_philox():
    """The known answers for `philox4x32 10` come with Random123."""
    for seed, key, block, bits in [
        (0, 0, 0, 0x9B00DBD8_BC57AC4C_E169C58D_6627E8D5),
        (LOW_64, LOW_64, LOW_64, 0x6D5451FD_A20BC7C6_41C83B0E_408F276D),
        (
            0x299F31D0_A4093822,
            0x03707344_13198A2E,
            0x85A308D3_243F6A88,
            0x24126EA1_5001E420_94FDCCEB_D16CFE09,
        ),
    ]:
        assert streams.philox(seed, key, block) == (bits & LOW_64, bits >> 64)
    halves = rd.random.stream(0, 0).integers(2**64, size=2, dtype=np.uint64)
    assert halves.tolist() == [0xE169C58D_6627E8D5, 0x9B00DBD8_BC57AC4C]
    words = rd.random.stream(0, 0).random(4, np.float32) * 2**24
    assert words.tolist() == [0x6627E8, 0xE169C5, 0xBC57AC, 0x9B00DB]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-6), ("float64", 2e-14)])
def test_normal_draws_are_the_box_muller_transform_of_the_bits(dtype, tolerance):
    draws = rd.random.stream(5).standard_normal((500, 2), dtype)
    if dtype == "float32":
        bits = rd.random.stream(5).integers(2**64, size=500, dtype=np.uint64)
        first, second = bits & 2**32 - 1, bits >> 32
        uniform, fraction = (
            np.float64((np.float32(first >> 1) + 0.5) / 2**31),
            (second >> 8) / 2**24,
        )
    else:
        first, second = np.array([streams.philox(5, 0, LOW_64 - n) for n in range(500)], "u8").T
        uniform, fraction = 1 - (first >> 12) / 2**52, (second >> 12) / 2**52
    points = np.sqrt(-2 * np.log(uniform)) * np.exp(1j * np.pi * (fraction - 0.5 + (second & 1)))
    assert np.abs(draws[:, 0] + 1j * draws[:, 1] - points).max() < tolerance


@rd.kernel
def fill(out, seed_step, key_step):
    i = rd.global_id(0)
    rng = rd.random.stream(1 + i * seed_step, i * key_step)
    for k in range(out.shape[2]):
        out[0, i, k] = rng.random()
        out[1, i, k] = rng.random(dtype=np.float32)
        out[2, i, k] = rng.standard_normal()
        out[3, i, k] = rng.standard_normal(dtype=np.float32)
        out[4, i, k] = rng.integers(-3, 97)
        # A multiplication without rejection would make every third value twice as likely.
        out[5, i, k] = rng.integers(3 * 2**62, dtype=np.uint64) % 3


def assert_evenly_spread(cells, count):
    expected = cells.size / count
    observed = np.bincount(cells.ravel().astype(int), minlength=count)
    assert len(observed) == count
    chi_square = ((observed - expected) ** 2).sum() / expected
    assert abs(chi_square - (count - 1)) < 5 * math.sqrt(2 * (count - 1))


@pytest.mark.parametrize(("seed_step", "key_step"), [(0, 1), (1, 0), (0, 2**32), (1, -1)])
def test_neighbouring_streams_are_independent_and_have_the_right_distributions(seed_step, key_step):
    out = np.empty((6, 4096, 32))
    fill.forall(4096)(out, seed_step, key_step)
    # The launch is shared among threads, and the last of them draws as Python does.
    assert out[0, -1, 0] == rd.random.stream(1 + 4095 * seed_step, 4095 * key_step).random()
    error = 1 / math.sqrt(out[0].size)
    for normal in out[2:4]:
        for power, mean, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
            assert abs((normal**power).mean() - mean) < 4.5 * math.sqrt(variance) * error
    out[2:4] = np.asarray(rd.erfc(-out[2:4] / math.sqrt(2))) / 2
    for uniform in out[:4]:
        ordered = np.sort(uniform, axis=None)
        assert 0 <= ordered[0] <= ordered[-1] < 1
        kolmogorov_smirnov = np.abs(ordered - np.linspace(0, 1, ordered.size)).max()
        assert kolmogorov_smirnov < 2.2 * error
        cells = np.floor(uniform * 16)
        assert_evenly_spread(cells[:, ::2] * 16 + cells[:, 1::2], 256)
        assert_evenly_spread(cells[::2] * 16 + cells[1::2], 256)
    assert_evenly_spread(out[4] + 3, 100)
    assert_evenly_spread(out[5], 3)
    shifted = [out[:, 1:, 1:], out[:, :-1, 1:], out[:, 1:, :-1]]
    rows = np.concatenate(shifted).reshape(18, -1)
    rows = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
    correlations = np.einsum("ik,jk", rows, rows) / rows.shape[1]
    assert np.abs(correlations - np.eye(18)).max() < 4.5 * error


def test_float32_draws_need_no_float64(tmp_path):
    body = """
        rng = rd.random.stream(x, rd.global_id(0))
        out[0] = rng.uniform(1, 2, dtype=np.float32) + rng.standard_normal(dtype=out.dtype)
        out[1] = rng.integers(x)
    """
    source = kernel_of(tmp_path, body).source(np.zeros(2, "f4"), 1)
    # The CPU holds some masks in vectors of doubles, so only arithmetic and conversions count.
    arithmetic = re.findall("= (?:fadd|fsub|fmul|fdiv|.itofp|fpext) .*", source)
    assert arithmetic
    assert [line for line in arithmetic if "double" in line] == []


@pytest.mark.sweep
def test_a_size_gives_an_array_of_successive_draws(tmp_path, device):
    body = """
        rng = rd.random.stream(x, 1)
        out[:3] = rng.standard_normal(3, np.float32) * 2
        out[3:9] = rng.integers(5, 50, (2, 3))[::-1].ravel()
        out[9:] = rng.uniform(-1, 1, size=101)
    """
    k, expected, out = kernel_of(tmp_path, body), np.zeros(110), rd.zeros(110, device=device)
    k.py_func(expected, 8)
    k.forall(1)(out, 8)
    assert out.tolist() == expected.tolist()


@pytest.mark.sweep
def test_a_stream_survives_a_barrier(device):
    @rd.kernel
    def draw(out):
        rng = rd.random.stream(3, rd.global_id(0))
        for k in range(3):
            out[rd.global_id(0), k] = rng.random(dtype=np.float32)
            rd.barrier()

    out = rd.zeros((40, 3), "float32", device=device)
    draw[2, 20](out)
    assert out.tolist() == [rd.random.stream(3, i).random(3, "f4").tolist() for i in range(40)]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("integers(x, 3)", ValueError, "no integer lies between low and high, which is 3"),
        ("integers(-x, 3, dtype=np.uint8)", ValueError, "low is -3, which is out of bounds"),
        ("integers(256, dtype='u1', endpoint=True)", ValueError, "high is 256, which is out of"),
        ("integers(2.5)", TypeError, "integer"),
        ("integers(3, dtype=float)", TypeError, "dtype must be an integer type or bool"),
        ("random(dtype=np.float16)", TypeError, "dtype must be float32 or float64, not float16"),
    ],
)
def test_python_and_kernels_refuse_the_same_draws(tmp_path, call, error, message):
    k = kernel_of(tmp_path, f"out[0] = rd.random.stream(0, 0).{call}")
    with pytest.raises(error, match=message):
        k.py_func(np.zeros(1), 3)
    with pytest.raises(rd.KernelError if error is TypeError else error, match=message):
        k.forall(1)(np.zeros(1), 3)


def test_a_variable_holds_one_stream(tmp_path):
    body = """
        a, b = rd.random.stream(0, 0), rd.random.stream(0, 1)
        for k in range(x):
            out[0] += a.random()
            a, b = b, a
    """
    with pytest.raises(rd.KernelError, match="random stream"):
        kernel_of(tmp_path, body).forall(1)(np.zeros(1), 3)


@pytest.mark.parametrize(
    "draw", ["np.random.rand()", "np.random.default_rng(0).random()", "random()", "RNG.random()"]
)
def test_a_generator_from_outside_is_refused(tmp_path, draw):
    k = kernel_of(
        tmp_path, f"out[0] = {draw}", "from random import random\nRNG = rd.random.stream(0)"
    )
    with pytest.raises(rd.KernelError, match=r"write rng = rd\.random\.stream"):
        k.forall(1)(np.zeros(1), 0)
