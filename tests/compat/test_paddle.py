"""`raddle.compat.paddle`, the indexing interface of PaddlePaddle, on the default device."""

import numpy as np
import pytest
from raddle.compat import paddle
from raddle.compat.paddle import to_tensor
from support.oracle import random_array


def same(found, expected):
    np.testing.assert_array_equal(found.numpy(), expected, strict=True)


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int16", "int64", "float16", "uint16", "float64", "complex64"]
)
def test_reading_and_writing(rng, dtype):
    """The uint16 case tests bfloat16, because Paddle reads uint16 data as the bits of bfloat16."""
    a, mask = random_array(rng, (3, 4, 2), dtype), rng.random((3, 4)) < 0.5
    x = to_tensor(a)
    for key in [
        (mask,),
        (0, 1, 1),
        (np.array([2, 0]), slice(None, None, -1)),
        (..., None, 1),
        (True,),
    ]:
        own = tuple(to_tensor(part) if isinstance(part, np.ndarray) else part for part in key)
        same(x[own], a[key])
        a[key] = value = random_array(rng, a[key].shape, dtype)
        x[own] = to_tensor(value)
        same(x, a)


def test_tensors_are_copies_with_paddles_dtypes():
    a = np.ones(2)
    x = to_tensor(a)
    a[0], x.numpy()[1] = 5, 5
    assert (x.tolist(), x.shape, x.dtype) == ([1, 1], [2], paddle.float64)
    assert [to_tensor(v).dtype for v in (1.0, [1], [1j])] == [
        paddle.float32,
        paddle.int64,
        paddle.complex64,
    ]
    assert x.astype("bfloat16").numpy().tolist() == [0x3F80] * 2
    assert x[x * 2 > 1].reshape([0, 1]).shape == [2, 1]


def test_gathers(rng):
    a, index = rng.random((3, 4, 2)), np.array([[2, 0], [1, 3], [2, 0]])
    x, i = to_tensor(a), to_tensor(index)
    same(paddle.gather(x, i[:, :1]), a[index[:, 0]])
    same(paddle.gather(x, i[1, 1], to_tensor(1)), a[:, 3])
    same(x.index_select(i[1], 1), a[:, [1, 3]])
    same(paddle.gather_nd(x, i), a[*index.T])
    same(paddle.gather_nd(x, i[0]), a[2, 0])
    same(paddle.gather_nd(x, i[:, :0]), np.stack([a] * 3))
    same(paddle.masked_select(x, to_tensor([False, True])), a[..., 1].ravel())
    added = paddle.index_put(x, (i[:, 0], i[:, 1]), to_tensor(np.ones(2)), accumulate=True)
    same(x, a)
    np.add.at(a, tuple(index.T), 1)
    same(added, a)
    assert x.index_put_([i[0]], to_tensor(0.0))[::2].numpy().max() == 0


def test_mistakes():
    x = to_tensor([1.0, 2.0])
    with pytest.raises(IndexError, match="index 2"):
        paddle.gather(x, to_tensor([2]))
    with pytest.raises(TypeError, match="bool"):
        paddle.masked_select(x, x)
    with pytest.raises(AttributeError, match="it covers to_tensor"):
        paddle.nn  # noqa: B018


def test_assignments_keep_values():
    x = to_tensor([[0.0, 1], [3, 4]], "bfloat16")
    x[0] = x[1].numpy()
    assert x.tolist() == [[3, 4]] * 2
    y = alias = to_tensor([1])
    y /= 2
    assert (y.tolist(), alias.tolist()) == ([0.5], [1])


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize(
    "value", [to_tensor([0.5]), to_tensor([200], "uint8"), np.array([0.5]), 0.5, [0.5]]
)
def test_index_put_does_not_narrow(value, accumulate):
    x, key = to_tensor([1], "int8"), (to_tensor([0]),)
    with pytest.raises(TypeError, match=r"index_put: .*int8"):
        x.index_put_(key, value, accumulate)
    with pytest.raises(OverflowError):
        x.index_put_(key, 200, accumulate)
    assert x.index_put_(key, 2, accumulate).tolist() == [2 + accumulate]
    assert x.astype("bfloat16").index_put_(key, 0.5).tolist() == [0.5]
    x[key] = to_tensor([4.5])
    assert x.tolist() == [4]


def test_a_0d_result_can_be_assigned_to():
    total = to_tensor(1.0) + 1
    total[...] = 5
    assert total.item() == 5
