"""What a launch can pass to a kernel, when that compiles again, and how errors name it."""

import gc
import weakref
from typing import NamedTuple

import numpy as np
import pytest
import raddle as rd
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.values import literal
from support.oracle import assert_equal


class Body(NamedTuple):
    mass: float
    count: int
    parts: tuple


def compilations_of(kernel):
    """Returns a list that gets one item each time the kernel is compiled."""
    requests, compile_variant = [], kernel._compile
    kernel._compile = lambda *request: requests.append(None) or compile_variant(*request)
    return requests


def double(x):
    return 2 * x


def mixed(out, body, scale=3, *rest, f=double, mode="add", dtype=np.int8, bias=None):
    i = rd.global_id(0)
    weights, (small, exact) = body.parts
    out[i, 0] = f(weights[i] * body.mass) * scale
    out[i, 1] = exact - body.count
    out[i, 2] = small + small if mode == "add" else small - small
    out[i, 3] = dtype(body.count) + len(rest)
    out[i, 4] = -1 if bias is None else bias[i]


@pytest.mark.filterwarnings("ignore:overflow")
def test_arguments_mean_what_they_do_in_python(device, monkeypatch):
    weights, kernel = np.float32([0.1, 0.7]), rd.kernel(mixed)
    parts = weights, (np.uint8(200), 2**60 + 9)
    body = Body(0.3, 7, parts)
    for args, keywords in [
        ((body,), {}),
        ((), {"bias": weights, "body": body, "mode": "subtract", "f": abs, "scale": 0.5}),
        ((body, 2, None, ()), {"dtype": np.float32}),
    ]:
        out, expected = rd.zeros((2, 5), device=device), np.zeros((2, 5))
        kernel.forall(2)(out, *args, **keywords)
        assert "run" in kernel.source(out, *args, **keywords)
        with monkeypatch.context() as patch:
            for i in range(2):
                patch.setattr(rd, "global_id", lambda d, i=i: i)
                mixed(expected, *args, **keywords)
        assert_equal(out, expected)


def test_tuples_hold_written_arrays_lists_and_records(device):
    @rd.kernel
    def total(pair, *, table):
        out, lists = pair
        i = rd.global_id(0)
        out[i] = lists[i][0] + table.a[i]

    values = rd.asarray([1, 2, 3], device=device)
    lists = rd.Ragged(values, rd.Segments.from_lengths(values[:2]))
    out = np.zeros(2)
    total.forall(2)((out, lists), table=rd.Records({"a": 10 * values[:2]}))
    assert out.tolist() == [11, 22]


def test_a_long_tuple_of_one_type_is_an_array():
    @rd.kernel
    def last(out, items):
        out[0] = items[len(items) - 1]

    out, compiled = rd.zeros(1, device="cpu"), compilations_of(last)
    for length in [17, 5000]:
        last.forall(1)(out, tuple(range(length)))
        assert (out.item(), len(compiled)) == (length - 1, 1)
    with pytest.raises(ValueError, match=r"more than 256 items.*pass an array"):
        last.forall(1)(out, (1, 2.5) * 200)


@rd.kernel
def apply(out, f):
    out[0] = f(3)


def test_a_function_is_compiled_once_for_each_behaviour():
    def times(factor):
        def scaled(x, offset=0):
            return x * factor + offset if scaled is not None else 0

        return scaled

    kernel, out = rd.kernel(apply), rd.zeros(1, device="cpu")
    compiled = compilations_of(kernel)
    for factor, count in [(2, 1), (2, 1), (5, 2), (2, 2), (2.0, 3)]:
        kernel.forall(1)(out, times(factor))
        assert (out.item(), len(compiled)) == (3 * factor, count)
    shifted = times(2)
    shifted.__defaults__ = (1,)
    kernel.forall(1)(out, shifted)
    assert out.item() == 7


def test_a_kernel_keeps_a_bounded_number_of_functions():
    kernel, out, passed = rd.kernel(apply, lanes=1), rd.zeros(1, device="cpu"), []
    for nth in range(70):

        def identity(x, unused=str(nth), cycle=kernel):
            return x

        kernel.forall(1)(out, identity)
        passed.append(weakref.ref(identity))
    del identity
    gc.collect()
    assert sum(function() is not None for function in passed) == 64
    del kernel
    gc.collect()
    assert not any(function() for function in passed)


def _lower_known(builder, x):
    value = builder.launch_value(x, 300)
    return literal(-1 if value is None else value)


# Returns the number that was compiled in, or -1.
known = Intrinsic(lambda x: x, _lower_known)


def test_a_compiled_in_number_serves_only_its_own_launches(device):
    @rd.kernel
    def report(out, x, n):
        out[0], out[1], out[2], out[3] = known(len(x)), known(n), len(x), n

    out, compiled = rd.zeros(4, "int64", device=device), compilations_of(report)
    launches = [(3, 5, 1), (301, 5, 2), (3, 5, 2), (999, 5, 2), (3, -1, 3), (3, -100, 3), (0, 5, 4)]
    for length, n, count in launches:
        report.forall(1)(out, rd.zeros(length, device=device), np.int8(n))
        assert out.tolist() == [length if length <= 300 else -1, max(n, -1), length, n]
        assert len(compiled) == count


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_arrays_and_numbers(device, dtype):
    @rd.kernel
    def accumulate(out, total, x, a, b):
        i = rd.global_id(0)
        out[i] = x[i] * a + b
        total[0] += x[i]

    x = (np.arange(400) * (1 - 2j)).astype(dtype)
    a, b = 2 + 0.5j, np.dtype(dtype).type(1 - 3j)
    out, total = rd.zeros(200, dtype, device=device), np.zeros(1, dtype)
    accumulate.forall(200)(out, total, rd.asarray(x, device=device)[::-2], a, b)
    assert_equal(out, x[::-2] * a + b)
    assert total[0] == x[::-2].sum()
    product = rd.vectorize(lambda z, w: z * w)(rd.asarray(x, device=device).reshape(8, 50).T, a)
    assert_equal(product, x.reshape(8, 50).T * a)


def test_vectorize_takes_functions_none_and_keywords(device):
    @rd.vectorize
    def combine(x, f, *, bias=None):
        return f(x) if bias is None else f(x) + bias

    x = rd.arange(3, device=device)
    assert_equal(combine(x, double), np.array([0, 2, 4]))
    assert_equal(combine(x, lambda v: v / 2), np.array([0, 0.5, 1]))
    assert_equal(combine(x, bias=[[0], [10]], f=double), np.array([[0, 2, 4], [10, 12, 14]]))
    lists = rd.Ragged(x, rd.Segments.from_lengths(x[1:]))
    assert combine(lists, double).tolist() == [[0], [2, 4]]


def test_a_launch_sees_the_current_elements_of_a_table(device):
    host, resident = np.arange(6.0), rd.arange(3, device=device)
    strided, swapped = host[::-2], np.array([1, 2, 3], ">i4")

    @rd.kernel
    def look_up(out):
        i = rd.global_id(0)
        out[i] = host[i] + 10 * strided[i] + 100 * resident[i] + 1000 * swapped[i]

    out, compiled = rd.zeros(3, device=device), compilations_of(look_up)
    for changed in [None, None, host, resident, swapped, None]:
        if changed is not None:
            changed[1] += 1
        look_up.forall(3)(out)
        assert_equal(out, host[:3] + 10 * strided + 100 * resident.numpy() + 1000 * swapped)
    assert len(compiled) == 1


def test_a_table_that_is_resized_in_place(device):
    table = np.arange(4.0)

    @rd.kernel
    def last(out):
        out[0] = table[-1]

    out = rd.zeros(1, device=device)
    last.forall(1)(out)
    table.resize(400, refcheck=False)
    table[-1] = 9
    last.forall(1)(out)
    assert out.item() == 9


def test_tables_that_a_kernel_cannot_use(gpu):
    table = np.zeros(4)

    @rd.kernel
    def write(out):
        table[0] = 1

    @rd.kernel
    def read(out, placed):
        out[0] = table[1]

    on_gpu = rd.zeros(1, device=gpu)
    with pytest.raises(rd.KernelError, match="can only read table; pass it as an argument"):
        write.forall(1)(on_gpu)
    with pytest.raises(ValueError, match="out overlaps table on the host"):
        read.forall(1)(table, on_gpu)
    table = on_gpu
    with pytest.raises(ValueError, match=f"table is on {gpu}, but the kernel runs on cpu"):
        read.forall(1)(rd.zeros(1, device="cpu"), None)


@rd.kernel
def move(positions, params):
    positions[0] = params.parts[0][0, 0] * params.mass
    params.parts[1][0] = 0


FROZEN = np.broadcast_to(0.0, 1)


@pytest.mark.parametrize(
    ("mass", "parts", "error", "message"),
    [
        ({}, (), TypeError, r"^kernel: params\.mass: .*pass an array, a number"),
        (2**70, (), OverflowError, r"^kernel: params\.mass: "),
        (1.0, (np.ones(1),), rd.KernelError, r"the 1-d array params\.parts\[0\]"),
        (1.0, (np.ones((1, 1)), FROZEN), ValueError, r"^params\.parts\[1\] is read-only"),
    ],
)
def test_errors_name_the_parameter(mass, parts, error, message):
    with pytest.raises(error, match=message):
        move.forall(1)(rd.zeros(1, device="cpu"), params=Body(mass, 0, parts))


def test_a_call_that_does_not_fit_the_parameters():
    with pytest.raises(TypeError, match=r"move: .* unexpected keyword argument 'mass'"):
        move.forall(1)(np.zeros(1), None, mass=1)


def test_private_bins_are_merged_into_a_strided_array(rng):
    @rd.kernel
    def count(bins, ids):
        j = ids[rd.global_id(0)]
        bins[j // 70, j // 7 % 10, j % 7] += 1

    ids = rng.integers(0, 3 * 70, 100_000)
    bins = rd.zeros((7, 20, 3), "int32", device="cpu").T[:, ::-2]
    count.forall(len(ids))(bins, ids)
    assert bins.ravel().tolist() == np.bincount(ids).tolist()
