"""`RawKernel`, which runs a kernel written in CUDA C++ or OpenCL C."""

import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES

AXPY = rd.RawKernel(
    """
    KERNEL void axpy(GLOBAL f32* y, GLOBAL const f32* x, f32 a, i64 n) {
        if (global_id(0) < n) y[global_id(0)] += a * x[global_id(0)];
    }
    """,
    "axpy",
)
TWO, FOUR = np.float32(2), np.int64(4)


def test_arrays_start_at_their_first_element(gpu):
    x, y = rd.arange(8, dtype="f4", device=gpu), rd.zeros(8, "f4", device=gpu)
    AXPY[2, 3](y[3:], x[1:], TWO, FOUR)
    assert y.tolist() == [0, 0, 0, 2, 4, 6, 8, 0]
    AXPY[0, 3](y, x, TWO, FOUR)
    pickle.loads(pickle.dumps(AXPY))[1, 4](y, y, TWO, FOUR)
    assert y.tolist() == [0, 0, 0, 6, 4, 6, 8, 0]


def test_numpy_arrays_are_written_in_place(gpu):
    y = np.ones(8, ">f4")
    AXPY[1, 4](y[::2], rd.arange(4, dtype="f4", device=gpu), TWO, FOUR)
    assert y.tolist() == [1, 1, 3, 1, 5, 1, 7, 1]


def test_groups_share_memory_in_two_dimensions(gpu):
    source = """
    KERNEL void flip(GLOBAL i32* x) {
        SHARED i32 tile[2][3];
        const i64 at = global_id(1) * global_size(0) + global_id(0);
        tile[local_id(1)][local_id(0)] = x[at];
        local_barrier();
        x[at] = tile[local_size(1) - 1 - local_id(1)][2 - local_id(0)];
        x[at] += 100 * group_id(0) * num_groups(1);
    }
    """
    x = rd.arange(12, dtype="i4", device=gpu).reshape(2, 6)
    rd.RawKernel(source, "flip")[(2, 1), (3, 2)](x)
    assert x.tolist() == [[8, 7, 6, 111, 110, 109], [2, 1, 0, 105, 104, 103]]


def test_the_devices_own_dialect(gpu):
    if gpu.startswith("cuda"):
        source = "__global__ void count(int* x) { int Word = threadIdx.x; x[Word] = Word; }"
    else:
        source = (
            "__kernel void count(__global int* x) { int Word = get_global_id(0); x[Word] = Word; }"
        )
    x = rd.zeros(3, "i4", device=gpu)
    rd.RawKernel(source, "count")[1, 3](x)
    assert x.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("source", "name", "error", "message"),
    [
        ("\n\nKERNEL void k(GLOBAL f32* x) { oops; }", "k", rd.KernelError, r"(?s)[:(]3[:)].*oops"),
        ("KERNEL void k(GLOBAL f32* x) {}", "other", rd.KernelError, '"other"'),
        ("KERNEL void k(GLOBAL f32* x) {}\0", "k", ValueError, "NUL"),
    ],
)
def test_a_source_that_cannot_be_built(gpu, source, name, error, message):
    for _ in range(2):
        with pytest.raises(error, match=message):
            rd.RawKernel(source, name)[1, 1](rd.zeros(1, "f4", device=gpu))


def test_bad_launches(gpu):
    x, a = rd.zeros(8, "f4", device=gpu), np.zeros(8, "f4")
    for grid, args, error, message in [
        ((1, 4), (x, x, TWO), TypeError, "takes 4 arguments, not 3"),
        ((1, 4), (x, x, 2.0, FOUR), TypeError, "argument 2 is 2.0, .* NumPy type"),
        ((1, 4), (x, x, np.float64(2), FOUR), TypeError, "argument 2 "),
        ((1, 4), (x, x, x, FOUR), TypeError, "argument 2 is an array"),
        ((1, 4), (x, x[::2], TWO, FOUR), ValueError, "argument 1 .* must be C-contiguous"),
        ((1, 4), (x, x.to_device("cpu"), TWO, FOUR), ValueError, f"argument 1 is on cpu, .* {gpu}"),
        ((1, 4), (x, a, a[1:], FOUR), ValueError, "two NumPy arguments overlap"),
        ((1, (1, 1, 65)), (x, x, TWO, FOUR), ValueError, "a group is 65 deep"),
        ((1, 0), (x, x, TWO, FOUR), ValueError, "a group of 0 work-items"),
        ((1, 2**20), (x, x, TWO, FOUR), ValueError, "a group of 1048576 work-items"),
        ((2**40, 1), (x, x, TWO, FOUR), ValueError, "groups exceed the limit"),
        (((1,) * 4, 1), (x, x, TWO, FOUR), ValueError, "4 dimensions"),
    ]:
        with pytest.raises(error, match=f"RawKernel: .*{message}"):
            AXPY[grid](*args)
    assert not x.numpy().any()


def test_the_cpu_runs_no_c():
    x = rd.zeros(4, "f4", device="cpu")
    with pytest.raises(ValueError, match="RawKernel: C kernels run on cuda:N or opencl:N"):
        AXPY[1, 4](x, x, TWO, FOUR)


def taking(parameters, preamble=""):
    """Returns a launcher for an empty kernel that has these C parameters."""
    return rd.RawKernel(f"{preamble}\nKERNEL void k({parameters}) {{}}", "k")[1, 1]


def test_arguments_must_have_their_parameters_types(gpu):
    x = rd.ones(4, "f4", device=gpu)
    for args, message in [
        ((x, x, np.int32(2), FOUR), "argument 2 is a scalar of int32, .* takes float32"),
        ((x, x, TWO, np.float64(4)), "argument 3 is a scalar of float64, .* takes int64"),
        ((x, x.astype("f8"), TWO, FOUR), "argument 1 is an array of float64, .* one of float32"),
        ((x, np.ones(4, "i4"), TWO, FOUR), "argument 1 is an array of int32, .* one of float32"),
        ((x, FOUR, TWO, FOUR), "argument 1 is a scalar, but the kernel takes an array"),
        ((x, x, TWO, x), "argument 3 is an array, but the kernel takes a scalar"),
    ]:
        with pytest.raises(TypeError, match=f"RawKernel: {message}"):
            AXPY[1, 4](*args)
    assert x.tolist() == [1] * 4


def test_types_are_seen_through_typedefs(gpu):
    launch = taking(
        "GLOBAL const real* x, real a, GLOBAL id* i", "typedef f32 real; typedef u16 id;"
    )
    x, ids = rd.ones(1, "f4", device=gpu), rd.ones(1, "u2", device=gpu)
    launch(x, TWO, ids)
    for nth, args in enumerate([(ids, TWO, ids), (x, np.int32(2), ids), (x, TWO, x)]):
        with pytest.raises(TypeError, match=f"argument {nth} is"):
            launch(*args)


@pytest.mark.parametrize(
    ("c_type", "accepted"),
    [
        ("u8", {"bool", "uint8"}),
        ("i8", {"bool", "int8"}),
        ("u16", {"uint16", "float16", "bfloat16"}),
        ("i64", {"int64"}),
        ("f64", {"float64", "complex128"}),
        ("float2", {"float32", "complex64"}),
        *((c_type, set(map(str, DTYPES))) for c_type in ("void", "char", "Pair")),
    ],
)
def test_the_arrays_that_a_pointer_takes(gpu, c_type, accepted):
    launch = taking(f"GLOBAL {c_type}* x", "typedef struct { i32 key; f32 value; } Pair;")
    for dtype in DTYPES:
        refused = pytest.raises(TypeError, match=f"an array of {dtype}")
        with nullcontext() if str(dtype) in accepted else refused:
            launch(rd.empty(16, dtype, device=gpu))


def test_an_integer_may_differ_in_signedness_if_its_value_fits(gpu):
    launch, x = taking("GLOBAL f32* x, u64 n, i32 k"), rd.ones(1, "f4", device=gpu)
    launch(x, np.int64(5), np.uint32(7))
    for args in [(np.int64(-1), np.int32(7)), (np.uint64(5), np.uint32(2**31))]:
        with pytest.raises(TypeError, match="is a scalar of"):
            launch(x, *args)


def test_only_a_pointer_to_const_takes_a_read_only_array(gpu):
    x, y, a = rd.ones(4, "f4", device=gpu), rd.zeros(4, "f4", device=gpu), np.ones(4, "f4")
    x.flags.writeable = a.flags.writeable = False
    for read_only in (x, a):
        AXPY[1, 4](y, read_only, TWO, FOUR)
        with pytest.raises(ValueError, match=r"argument 0 is read-only, .* not point to const"):
            AXPY[1, 4](read_only, y, TWO, FOUR)
    assert (x.tolist(), y.tolist()) == ([1] * 4, [4] * 4)


def test_options_reach_the_compiler(gpu):
    source, x = "KERNEL void k(GLOBAL i32* x) { x[0] = VALUE; }", rd.zeros(1, "i4", device=gpu)
    for value in (1, 2):
        kernel = rd.RawKernel(source, "k", options=[f"-DVALUE={value}"])
        pickle.loads(pickle.dumps(kernel))[1, 1](x)
        assert x.item() == value
    with pytest.raises(rd.KernelError, match="no-such-option"):
        rd.RawKernel(source, "k", options=["--no-such-option"])[1, 1](x)
    with pytest.raises(TypeError, match="options must be a sequence of str"):
        rd.RawKernel(source, "k", options="-DVALUE=1")


def test_an_edited_header_takes_effect(gpu, tmp_path):
    header, x = tmp_path / "value.h", rd.zeros(1, "i4", device=gpu)
    source = f'#include "{header}"\nKERNEL void k(GLOBAL i32* x) {{ x[0] = VALUE; }}'
    for value in (1, 2):
        header.write_text(f"#define VALUE {value}\n")
        rd.RawKernel(source, "k")[1, 1](x)
        assert x.item() == value
