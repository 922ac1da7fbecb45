"""`raddle.compat.pygpu`, the interface of pygpu, on every device."""

import copy
import importlib
import operator
import pickle

import numpy as np
import pytest
from raddle._raddle import _compile_for_cuda
from raddle.compat import pygpu
from raddle.compat.pygpu import (
    _gpu_kernel,
    basic,
    dtypes,
    elemwise,
    gpuarray,
    operations,
    reduction,
    tools,
)
from raddle.compat.pygpu.gpuarray import SIZE, GpuArray, GpuArrayException, GpuKernel


def context_on(device):
    return pygpu.init(device.replace("cuda:", "cuda").replace("opencl:", "opencl0:"))


@pytest.fixture
def put(device):
    context = context_on(device)
    return lambda x, **options: pygpu.array(x, context=context, cls=pygpu.ndgpuarray, **options)


@pytest.fixture
def context(gpu):
    return context_on(gpu)


def same(found, expected):
    assert isinstance(found, GpuArray)
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


def test_contexts(device):
    context = context_on(device)
    assert (context.device, context.kind) == (device, device.partition(":")[0].encode())
    assert 0 < context.free_gmem <= context.total_gmem >= context.largest_memblock
    assert context.numprocs >= 1 <= context.maxlsize0
    with pytest.raises(TypeError, match="No context"):
        pygpu.zeros(3)
    pygpu.set_default_context(context)
    try:
        assert pygpu.zeros(3).context is pygpu.get_default_context() is context
    finally:
        pygpu.set_default_context(None)
    with pytest.raises(RuntimeError, match="pickled"):
        pickle.dumps(context)


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("gpu", ValueError),
        ("opencl0", ValueError),
        ("opencl99:0", ValueError),
        ("cuda99", GpuArrayException),
    ],
)
def test_missing_devices(name, error):
    with pytest.raises(error, match=name.rstrip("9")):
        pygpu.init(name)


def test_numpy_never_shares_memory(put):
    host = np.arange(6.0)
    x = pygpu.asarray(host, context=put(0).context)
    host[0], np.asarray(x)[1] = 9, 9
    same(x, np.arange(6.0))
    with pytest.raises(TypeError):
        memoryview(x)
    moved = x.transfer(pygpu.init("cpu"))
    x[0] = 5
    x.sync()
    same(moved, np.arange(6.0))
    assert moved.context.kind == b"cpu"


def test_views_and_setters(put):
    x = put(np.arange(12, dtype="i4").reshape(3, 4), order="F")
    assert (x.flags["FNC"], x.flags.num, copy.copy(x).strides, x.copy().strides) == (
        True,
        1282,
        (4, 12),
        (16, 4),
    )
    element = x[1, 2]
    element[...] = -1
    assert (np.asarray(x)[1, 2], element.offset, type(element), type(x.view())) == (
        -1,
        28,
        type(x),
        GpuArray,
    )
    with pytest.raises(GpuArrayException):
        x.shape = (12,)
    with pytest.raises(ValueError, match="buffer"):
        x.strides = (400, 4)
    with pytest.raises(NotImplementedError):
        x[[0]]
    with pytest.raises(IndexError, match="index 3"):
        x.take1(put([3]))
    x.write(np.arange(12, dtype=">i4").reshape(3, 4))
    host = np.empty((3, 4), "i4", "F")
    x.read(host)
    assert host.tolist() == np.arange(12).reshape(3, 4).tolist()
    assert put(1, ndmin=2).shape == (1, 1)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "eq"])
def test_operators(put, rng, name):
    function = getattr(operator, name)
    a, b = rng.integers(1, 9, (3, 4), "i2"), rng.uniform(1, 9, 4).astype("f4")
    same(function(put(a), put(b)), function(a, b))
    same(function(3, put(a)[::-1]), function(3, a[::-1]))
    same(function(np.float64(2), put(b)), function(np.float64(2), b))
    if name not in ("lt", "eq"):
        x = put(a)
        assert getattr(operator, f"i{name}")(x, put(b)) is x
        same(x, function(a, b).astype("i2"))


def test_unary_operators_and_reductions(put, rng):
    a = rng.integers(-3, 4, (3, 4, 2), "i1")
    for function in (
        operator.neg,
        operator.pos,
        abs,
        lambda x: divmod(x, 2)[1],
        lambda x: divmod(7, abs(x) + 1)[0],
    ):
        same(function(put(a)), function(a))
    for name in ("sum", "prod", "all", "any"):
        for axis in (None, -1, (0, 2)):
            same(getattr(put(a), name)(axis=axis), getattr(a, name)(axis=axis))
    out = put(np.zeros((4, 2), "f4"))
    assert put(a).sum(0, "f4", out) is out
    same(out, a.sum(0, "f4"))
    with pytest.raises(TypeError, match="out is"):
        put(a).sum(out=out)


def test_plain_operators_need_no_c(put):
    a = np.arange(6, dtype="f4").reshape(2, 3)
    x = put(a)
    same(elemwise.elemwise1(x, "-"), -a)
    same(elemwise.elemwise2(x, "/", 4, x), a / 4)
    same(elemwise.compare(x, "<", x[:1], broadcast=True), a < a[:1])
    same(elemwise.ielemwise2(x, "*", x), a * a)
    with pytest.raises(ValueError, match="broadcast is off"):
        elemwise.elemwise2(x, "+", x[:1], x)


def test_operations(put):
    a = np.arange(48).reshape(2, 6, 4)
    for name, arguments in [
        ("array_split", (4, 1)),
        ("split", ([1, 9], -1)),
        ("hsplit", (3,)),
        ("vsplit", (2,)),
        ("dsplit", (2,)),
    ]:
        for pair in zip(
            getattr(pygpu, name)(put(a), *arguments), getattr(np, name)(a, *arguments), strict=True
        ):
            same(*pair)
    for name in ("concatenate", "hstack", "vstack", "dstack"):
        for part in (a, a[0], a[0, 0]):
            same(
                getattr(pygpu, name)([put(part), put(part / 2)]),
                getattr(np, name)([part, part / 2]),
            )
    same(operations.atleast_3d(put(1)), np.ones((1, 1, 1), int))
    with pytest.raises(ValueError, match="equal"):
        pygpu.split(put(a), 4, 1)
    x = put(a[0], order="F")
    same(basic.tril(x, inplace=False), np.tril(a[0]))
    assert basic.triu(x) is x
    same(x, np.triu(a[0]))


def test_tools_and_dtypes(put):
    x = put(np.zeros((2, 3, 4), "f4"))
    assert tools.check_args([x, 1, x[:1]], True, True) == (
        24,
        2,
        (2, 12),
        ((48, 4), None, (0, 4)),
        (0, None, 0),
    )
    with pytest.raises(ValueError, match="differ"):
        tools.check_args([x, x[:1]])
    assert reduction.parse_c_args("const float *x, unsigned long n") == (
        tools.as_argument(x, "x"),
        tools.ScalarArg(np.dtype("u8"), "n"),
    )
    assert tools.ArrayArg(np.dtype("i1"), "a").decltype() == "GLOBAL_MEM ga_byte *"
    assert (
        dtypes.upcast("i4", "f4"),
        dtypes.get_common_dtype(x, 1.0, True),
        dtypes.get_common_dtype(x, np.float64(1), False),
    ) == ("f8", "f4", "f4")
    assert (x.typecode, gpuarray.dtype_to_ctype(SIZE)) == (11, "ga_size")


def test_what_is_absent_says_so():
    for name in ("blas", "collectives"):
        with pytest.raises(ImportError, match="it covers contexts"):
            importlib.import_module(f"raddle.compat.pygpu.{name}")
    with pytest.raises(AttributeError, match="it covers contexts"):
        gpuarray.open_ipc_handle  # noqa: B018
    with pytest.raises(gpuarray.UnsupportedException, match="not on cpu"):
        GpuKernel("", "k", [], context=pygpu.init("cpu"))


@pytest.fixture
def _also_for_cuda(nvrtc, monkeypatch):
    """Each C kernel that the test makes must also compile with NVRTC."""
    real = _gpu_kernel.CompiledKernel

    def both(source, name, device, **options):
        kernel = real(source, name, device, **options)
        assert _compile_for_cuda("", source, name, 90)[0].startswith(b"\x7fELF")
        return kernel

    monkeypatch.setattr(_gpu_kernel, "CompiledKernel", both)


REVERSE = """
#include "cluda.h"
WITHIN_KERNEL ga_float scaled(ga_float x, ga_float by) { return x * by; }
KERNEL void reverse(GLOBAL_MEM ga_float* x, ga_size offset,
                    ga_float by GA_DECL_SHARED_PARAM(ga_float, tile)) {
    GA_DECL_SHARED_BODY(ga_float, tile)
    const ga_size local_id = LID_0;
    x += offset / 4 + (GID_1 * GDIM_0 + GID_0) * LDIM_0;
    tile[local_id] = scaled(x[LID_0], by);
    local_barrier();
    x[LID_0] = tile[LDIM_0 - 1 - LID_0];
}
"""


@pytest.mark.usefixtures("_also_for_cuda")
def test_kernels(context):
    x = pygpu.array(np.arange(20, dtype="f4"), context=context)
    kernel = GpuKernel(REVERSE, "reverse", [GpuArray, SIZE, "float32"], context=context)
    kernel(x[4:], x[4:].offset, 2, gs=(2, 2), ls=(4, 1), shared=16)
    same(x, np.append(np.arange(4), 2 * np.arange(4, 20).reshape(4, 4)[:, ::-1]).astype("f4"))
    kernel(x, 0, 1, n=3, ls=4, shared=16)
    assert np.asarray(x)[:5].tolist() == [3, 2, 1, 0, 14]
    with pytest.raises(ValueError, match="gs and ls"):
        kernel(x, 0, 1, gs=1)
    with pytest.raises(GpuArrayException, match="shared memory"):
        kernel(x, 0, 1, n=1, shared=1 << 40)
    with pytest.raises(GpuArrayException, match=r"[:(]3[:)].*"):
        GpuKernel('\n#include "cluda.h"\nnonsense', "k", [], context=context)


@pytest.mark.usefixtures("_also_for_cuda")
def test_atomics(context):
    codes = dict(zip("iIlLfde", ["i4", "u4", "i8", "u8", "f4", "f8", "f2"], strict=True))
    arrays = [pygpu.zeros(4, dtype, context=context) for dtype in codes.values()]
    parameters = ", ".join(
        f"GLOBAL_MEM {dtypes.dtype_to_ctype(d)}* {code}" for code, d in codes.items()
    )
    one = dict.fromkeys(codes, "1") | {"e": "ga_float2half(1)"}
    body = "".join(
        f"atom_add_{c}g({c} + 1, {one[c]}); atom_xchg_{c}g({c} + 2, {one[c]});" for c in codes
    )
    source = (
        f'#include "cluda.h"\nKERNEL void k({parameters})'
        f" {{ if (GID_0 * LDIM_0 + LID_0 < 1000) {{ {body} }} }}"
    )
    GpuKernel(source, "k", [GpuArray] * 7, context=context)(*arrays, n=1000)
    assert [np.asarray(x).tolist() for x in arrays] == [[0, 1000, 1, 0]] * 7


@pytest.mark.usefixtures("_also_for_cuda")
def test_elemwise_in_c(context, rng):
    a, b = rng.integers(0, 9, (5, 6, 70)).astype("f2"), rng.integers(1, 9, 70, "i4")
    x, y = pygpu.array(a, context=context), pygpu.array(b, context=context)
    args = [
        elemwise.arg("x", "f2", read=True, write=True),
        elemwise.as_argument(y, "y", read=True),
        elemwise.arg("s", "f2", scalar=True),
    ]
    kernel = elemwise.GpuElemwise(
        context, "x = TWICE(x) + y * s", args, "#define TWICE(v) 2 * v", convert_f16=True
    )
    kernel(x[1:, ::-2], y, 0.5)
    a[1:, ::-2] = 2 * a[1:, ::-2] + b / 2
    same(x, a)
    kernel(x[:0], y, 0.5)
    with pytest.raises(ValueError, match="y has shape"):
        kernel(x, y, 1, broadcast=False)
    with pytest.raises(TypeError, match="GpuArray of int32"):
        kernel(x, x, 1)
    with pytest.raises(ValueError, match="C name"):
        elemwise.arg("a; b", "f4", read=True)
    same(elemwise.elemwise2(-7, "/", y, y), (-7 / b).astype("i4"))
    same(elemwise.elemwise1(y, None, oper="res = a << 2"), b << 2)
    same(elemwise.ielemwise2(y, "%", 4), b % 4)


@pytest.mark.usefixtures("_also_for_cuda")
@pytest.mark.parametrize(
    ("shape", "redux"),
    [
        ((300_000,), [True]),
        ((200, 3, 70), [True, False, False]),
        ((5, 3, 70), [True, False, True]),
        ((0, 3), [True, False]),
    ],
)
def test_reductions_in_c(context, rng, shape, redux):
    a, b = rng.integers(-9, 9, shape, "i4"), rng.integers(-9, 9, shape, "i1")
    kernel = reduction.ReductionKernel(
        context, "i8", "0", "a + b", redux, "x[i] * y[i] + s", "int *x, char *y, int s"
    )
    found = kernel(pygpu.array(a, context=context)[::-1], pygpu.array(b, context=context), 2)
    same(found, (a[::-1] * b + 2).sum(tuple(np.flatnonzero(redux))))


def test_reduce1_in_c(context, rng):
    a = rng.random((7, 300), "f4")
    same(
        reduction.reduce1(pygpu.array(a, context=context), "", "-1", "f4", 1, oper="a > b ? a : b"),
        a.max(1),
    )


def test_positions_in_c(context):
    x = pygpu.array(np.array([[0, 0, 1], [0, 2, 0]], "i4"), context=context)
    where = reduction.ReductionKernel(
        context, "i4", "0", "a + b", [False, True], "x[i] * (i + n)", "int *x"
    )
    same(where(x), np.array([5, 8], "i4"))
    elemwise.GpuElemwise(context, b"x = i", [elemwise.arg(b"x", "i4", write=True)])(x.T)
    same(x, np.arange(6, dtype="i4").reshape(3, 2).T)


@pytest.mark.usefixtures("_also_for_cuda")
def test_a_source_may_take_any_name(context):
    source = b"""#define LOCAL 2
    #include "cluda.h"
    typedef float u64;
    WITHIN_KERNEL u64 global_id(void) { return LOCAL + LID_0; }
    KERNEL void k(GLOBAL_MEM u64* x) { x[LID_0] = global_id(); }"""
    x = pygpu.zeros(2, "f4", context=context)
    GpuKernel(source, b"k", [GpuArray], context=context)(x, n=2, ls=(2,))
    same(x, np.array([2, 3], "f4"))


def test_results_are_in_c_order(put):
    x = put(np.zeros((2, 3, 4))).T
    for result in (
        x + 1,
        -x,
        x < 1,
        x.sum(1),
        pygpu.asarray(np.zeros((2, 3)).T, context=x.context),
    ):
        assert result.flags.c_contiguous


def test_a_kernel_refuses_types_that_its_source_does_not_declare(context):
    x = pygpu.zeros(4, "f4", context=context)
    kernel = GpuKernel(REVERSE, "reverse", [GpuArray, SIZE, "int32"], context=context)
    with pytest.raises(TypeError, match="argument 2 is a scalar of int32"):
        kernel(x, 0, 1, n=4, ls=4, shared=16)
    with pytest.raises(TypeError, match="argument 0 is an array of float64"):
        kernel(x.astype("f8"), 0, 1, n=4, ls=4, shared=16)


def test_c_expressions_read_but_do_not_write_a_read_only_array(context):
    x, y = (pygpu.array(np.arange(3, dtype="f4"), context=context) for _ in range(2))
    x.array.flags.writeable = False
    args = [elemwise.arg("to", "f4", write=True), elemwise.arg("given", "f4", read=True)]
    double = elemwise.GpuElemwise(context, "to = 2 * given", args)
    double(y, x)
    with pytest.raises(ValueError, match="to is written, but the array is read-only"):
        double(x, y)
    assert (np.asarray(x).tolist(), np.asarray(y).tolist()) == ([0, 1, 2], [0, 2, 4])


def test_declared_shared_memory_counts_towards_the_limit(context):
    source = """
    #include "cluda.h"
    KERNEL void k(GLOBAL_MEM ga_int* x, ga_size last GA_DECL_SHARED_PARAM(ga_int, given)) {
        GA_DECL_SHARED_BODY(ga_int, given)
        LOCAL_MEM ga_int declared[4096];
        declared[4095 - LID_0] = 1;
        given[last - LID_0] = 2;
        local_barrier();
        x[LID_0] = declared[4094 + LID_0] + given[last - 1 + LID_0];
    }
    """
    kernel = GpuKernel(source, "k", [GpuArray, SIZE], context=context)
    x = pygpu.zeros(2, "i4", context=context)
    with pytest.raises(GpuArrayException, match="exceed the limit") as refusal:
        kernel(x, 1, gs=1, ls=2, shared=1 << 40)
    limit = int(str(refusal.value).split()[-1])
    with pytest.raises(GpuArrayException, match="the 16384 that the kernel declares"):
        kernel(x, 1, gs=1, ls=2, shared=limit)
    shared = min(limit - 16384, 64 << 10)
    kernel(x, shared // 4 - 1, gs=1, ls=2, shared=shared)
    assert np.asarray(x).tolist() == [3, 3]
