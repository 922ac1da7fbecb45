"""Matrix products through cuBLAS, whose stand-in checks the arguments and settings."""

import numpy as np
import pytest
import raddle as rd
from cuda_standin import Counts
from support.oracle import assert_equal
from support.processes import python, succeeds

NOT_INITIALIZED, ALLOC_FAILED, EXECUTION_FAILED, NOT_SUPPORTED = 1, 3, 13, 15


def factors(rng, dtype, *shapes):
    """Returns arrays of small integers, whose products are exact in any order."""
    parts = [1, 1j] if np.dtype(dtype).kind == "c" else [1, 0]
    return [(rng.integers(-2, 3, (*shape, 2)) @ parts).astype(dtype) for shape in shapes]


def kernels_of_product(standin, a, b, view_a=lambda x: x, view_b=lambda x: x):
    """Checks a product of two views, and returns the names of raddle's kernels that it ran."""
    x, y = (rd.asarray(own, device="cuda:0") for own in (a, b))
    with standin.counting_sectors() as traffic:
        product = view_a(x) @ view_b(y)
    assert_equal(product, (view_a(a) @ view_b(b)).astype(a.dtype))
    return set(traffic.by_kernel)


@pytest.mark.parametrize("dtype", ["f2", rd.bfloat16, "f4", "f8", "c8", "c16"], ids=str)
def test_every_float_is_multiplied_without_a_copy(standin, cost, rng, dtype):
    a, b = factors(rng, dtype, (7, 9), (9, 5))
    assert kernels_of_product(standin, a, b) == set()
    x, y = (rd.asarray(own, device="cuda:0") for own in (a, b))
    assert cost(lambda: x @ y) == Counts(launches=1)


VIEWS = {
    "whole": lambda x: x[:, :9, :9],
    "transposed": lambda x: x[:, 1:10, 2:11].mT,
    "alternate rows": lambda x: x[:, ::2, 3:12],
    "one matrix": lambda x: x[1, :9, :9],
    "batch inside": lambda x: x.reshape(18, 3, 18).transpose(1, 0, 2)[:, :9, :9],
}


@pytest.mark.parametrize("left", VIEWS)
@pytest.mark.parametrize("right", VIEWS)
def test_batches_and_transposes(standin, rng, left, right):
    a, b = factors(rng, "f4", (3, 18, 18), (3, 18, 18))
    narrow = lambda x: VIEWS[right](x)[..., :4]  # noqa: E731
    assert kernels_of_product(standin, a, b, VIEWS[left], narrow) == set()


def test_an_outer_product(standin, rng):
    assert kernels_of_product(standin, *factors(rng, "f8", (20, 1), (1, 30))) == set()


def test_large_batches_that_cannot_be_merged_take_a_call_each(standin, rng):
    a, b = factors(rng, "f4", (2, 1, 128, 256), (2, 256, 256))
    assert kernels_of_product(standin, a, b, lambda x: x[::-1]) == set()


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, ::-1, :9],
        lambda x: x[::-1, :, :9],
        lambda x: x[:, :, ::2],
        lambda x: np.broadcast_to(x[:, :1, :9], (3, 8, 9)),
        lambda x: x[:, None, :, :9],
    ],
    ids=[
        "reversed rows",
        "reversed batch",
        "no contiguous axis",
        "broadcast rows",
        "small batches",
    ],
)
def test_other_layouts_use_our_kernel(standin, rng, view):
    a, b = factors(rng, "f4", (3, 8, 18), (3, 9, 4))
    assert kernels_of_product(standin, a, b, view) == {"matmul"}


def test_misaligned_complex_numbers_use_our_kernel(standin, rng):
    (a,) = factors(rng, "f4", (163,))
    view = lambda x: x[1:].view("c8").reshape(9, 9)  # noqa: E731
    x = view(rd.asarray(a, device="cuda:0"))
    assert_equal(x @ x, view(a) @ view(a))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_an_unsupported_product_uses_our_kernel(standin, rng, dtype):
    with standin.failing(NOT_SUPPORTED, "cublasGemmEx", times=2):
        assert "matmul" in kernels_of_product(standin, *factors(rng, dtype, (7, 9), (9, 5)))


def test_a_failure_is_reported_and_leaves_the_device_usable(standin):
    x = rd.ones((8, 8), "f4", device="cuda:0")
    message = "matmul: cuBLAS failed with error 13: the function failed to launch"
    with (
        standin.failing(EXECUTION_FAILED, "cublasGemmEx"),
        pytest.raises(RuntimeError, match=message),
    ):
        x @ x
    assert (x @ x)[0, 0] == 8


USES_OUR_KERNEL = """
    import cuda_standin
    from raddle._raddle import _built_kernels
    x = rd.ones((8, 8), "f4")
    with cuda_standin.failing({status}, "{function}"):
        try:
            x @ x
        except MemoryError as error:
            print(error)
    assert (x @ x).tolist() == [[8] * 8] * 8
    print("matmul" in [name for _, _, name in _built_kernels()])
"""


@pytest.mark.parametrize(
    ("function", "status", "setting", "output"),
    [
        ("cublasCreate", 0, "0", "True"),
        ("cublasCreate", NOT_INITIALIZED, "", "True"),
        ("cublasLtGetProperty", NOT_INITIALIZED, "", "True"),
        ("cublasCreate", ALLOC_FAILED, "1", "matmul: the GPU has no memory left for cuBLAS\nFalse"),
    ],
    ids=["turned off", "cannot start", "wrong companion", "out of memory"],
)
def test_starting_cublas(standin_process, function, status, setting, output):
    script = USES_OUR_KERNEL.format(status=status, function=function)
    assert succeeds(script, RADDLE_CUBLAS=setting, **standin_process).strip() == output


def test_a_bad_setting_is_named():
    finished = python("-c", "import raddle; raddle.devices()", RADDLE_CUBLAS="no")
    assert 'RADDLE_CUBLAS: "no" is not 0 or 1' in finished.stderr
