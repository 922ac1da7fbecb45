"""NumPy's functions and ufuncs, called on raddle arrays."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal

A = np.array([[3.0, -1, 2], [0, 5, 2]])
KEPT = [
    lambda x: np.sum(x),
    lambda x: np.sum(x, 0, "f4", None, True),
    lambda x: np.amax(x, axis=1, keepdims=False),
    lambda x: np.var(x, 0, ddof=1),
    lambda x: np.concatenate([x, A], axis=1),
    lambda x: np.stack([x, x], -1),
    lambda x: np.where(x > 0, x, 0),
    lambda x: np.clip(x, a_min=0, a_max=2),
    lambda x: np.clip(x, None, 2),
    lambda x: np.sort(x, 0, "stable"),
    lambda x: np.unique(x, False, False, True)[1],
    lambda x: np.take(x, [2, 0], 1),
    lambda x: np.reshape(x, (3, 2), order="F"),
    lambda x: np.transpose(x) @ x,
    lambda x: np.dot(x, A.T),
    lambda x: np.zeros_like(x, "i2", "K", True, (4,)),
    lambda x: np.ones(2, like=x),
    lambda x: np.asarray([1, 2], like=x),
    lambda x: np.repeat(x, 2),
    lambda x: np.roll(x, 1),
    lambda x: np.linalg.vector_norm(x, ord=1),
    lambda x: np.add.reduce(x),
    lambda x: np.multiply.accumulate(x, 1),
    np.median,
    lambda x: np.sum(x, initial=3),
    lambda x: np.mean(x, where=x > 0),
    lambda x: np.unique(x, axis=1),
    lambda x: np.block([[x], [x]]),
    lambda x: np.einsum("ij,kj", x, x),
    lambda x: np.concatenate([x, x], dtype="f4"),
]


@pytest.mark.parametrize("call", KEPT)
def test_functions_that_raddle_has_run_on_the_device(device, call):
    result = call(rd.asarray(A, device=device))
    assert result.device == device
    assert_equal(result, call(A))


LACKED = [
    np.fft.rfft,
    np.linalg.pinv,
    lambda x: np.sum(x, dtype=np.longdouble, initial=3),
    lambda x: np.add(x, x, signature="dd->d"),
    lambda x: np.concatenate([x, x], dtype="U8", casting="unsafe"),
]


@pytest.mark.parametrize("call", LACKED)
def test_other_functions_fall_back_to_numpy_only_on_the_cpu(device, call):
    x = rd.asarray(A, device=device)
    if device == "cpu":
        np.testing.assert_array_equal(call(x), call(A), strict=True)
    else:
        with pytest.raises(TypeError, match=f"cannot run on {device}"):
            call(x)


def test_metadata_queries_need_no_transfer(device):
    x = rd.asarray(A, device=device)
    assert (np.shape(x), np.ndim(x), np.size(x), np.iscomplexobj(x), np.result_type(x, 1)) == (
        (2, 3),
        2,
        6,
        False,
        "f8",
    )


def test_writes_and_subclasses():
    x = rd.zeros((2, 2), device="cpu")
    np.fill_diagonal(x, 7)
    assert x.tolist() == [[7, 0], [0, 7]]
    assert np.concatenate([x[0], np.array(["a"])]).tolist() == ["7.0", "0.0", "a"]
    assert np.add(x[0], np.ma.masked_equal([1, 2], 1)).tolist() == [None, 2]


def test_python_objects_go_to_numpy():
    x = rd.asarray([3.0, 1.0], device="cpu")
    assert np.where(x > 2, x, None).tolist() == [3, None]
    assert np.equal(x, [None, 1]).tolist() == [False, True]
