"""`raddle.compat.torch`, the indexing interface of PyTorch 1.0, on the default device."""

import numpy as np
import pytest
from raddle.compat import torch


def same(found, expected):
    np.testing.assert_array_equal(found.numpy(), expected, strict=True)


@pytest.fixture
def a():
    return np.arange(24).reshape(2, 3, 4)


def test_integers_are_applied_before_index_tensors(a):
    x = torch.tensor(a)
    same(x[0, :, [0, 1]], a[0][:, [0, 1]])
    same(x[[[0], slice(None), 1]], a[[0], :, 1])
    same(x[:, x[0] > 5], a[:, a[0] > 5])
    x[1, 2, 3].zero_()
    assert (x[1, 2, 3].item(), x[1].storage_offset(), x[1].data_ptr() - x.data_ptr()) == (0, 12, 96)
    assert x.transpose(0, 2).stride() == (1, 4, 12)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x[::-1], ValueError, "negative step"),
        (lambda x: x[0, 3], IndexError, "index 3 is out of bounds for dimension 1 with size 3"),
        (lambda x: x[:, [3]], RuntimeError, "index 3 is out of bounds for dimension 1 with size 3"),
        (lambda x: x[0, 0, 0, 0], IndexError, "too many indices"),
        (lambda x: x[torch.IntTensor([0])], RuntimeError, "long or byte"),
        (
            lambda x: x[:, torch.ByteTensor([1])],
            RuntimeError,
            r"mask \[1\] at index 0 .* at index 1",
        ),
        (lambda x: x.index_select(0, torch.tensor([-1])), RuntimeError, "out of bounds"),
        (lambda x: x.gather(0, torch.zeros(1, 4, 1).long()), RuntimeError, "does not fit"),
        (lambda x: x.index_add_(0, torch.tensor([0]), x), RuntimeError, "source has size"),
        (lambda x: x.scatter_(2, x, 1), RuntimeError, "out of bounds"),
        (lambda x: x.masked_select(x), RuntimeError, "byte tensor"),
        (lambda x: x.t().view(-1), RuntimeError, "copy"),
        (lambda x: x.size(3), RuntimeError, "Dimension out of range"),
        (lambda x: x.backward(), AttributeError, "no autograd"),
        (lambda x: torch.nn, AttributeError, "it covers"),
        (lambda x: torch.ones(1, requires_grad=True), NotImplementedError, "autograd"),
    ],
)
def test_mistakes_change_nothing(a, call, error, message):
    x = torch.tensor(a)
    with pytest.raises(error, match=message):
        call(x)
    same(x, a)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_gathers_and_scatters(a, rng, dim):
    index, src = rng.integers(0, 2, (2, 2, 3)), rng.integers(0, 99, (3, 3, 3))
    gathered, assigned, added = np.empty_like(index), a.copy(), a.copy()
    for own in np.ndindex(index.shape):
        there = list(own)
        there[dim] = index[own]
        gathered[own], assigned[*there] = a[*there], src[own]
        added[*there] += src[own]
    x, i, s = map(torch.tensor, (a, index, src))
    same(torch.gather(x, dim, i), gathered)
    same(x.scatter(dim, i, s), assigned)
    assert x.scatter_add_(dim, i, s) is x
    same(x, added)


def test_slices_and_masks(a):
    x, index = torch.tensor(a), torch.tensor([2, 0, 2])
    same(x.index_select(1, index), a[:, [2, 0, 2]])
    same(x.index_add(1, index, torch.ones_like(x)), np.add(a, [[1], [0], [2]]))
    same(x.index_fill(-1, index, 7), np.where([1, 0, 1, 0], 7, a))
    same(
        x.index_put((index[1:2], index), torch.tensor(1), accumulate=True)[0],
        a[0] + [[1], [0], [2]],
    )
    mask = torch.ByteTensor([[2], [0], [1]])
    same(x.masked_select(mask), a[:, ::2].ravel())
    same(x.masked_fill_(mask, -1), np.where([[1], [0], [1]], -1, a))
    same((x[0] > 5).nonzero(), np.array([[1, 2], [1, 3]]))


def test_dtypes_and_arithmetic():
    x = torch.tensor([-7, 7])
    assert [(x / 2).tolist(), (x * 2.5).tolist(), (1 - x).tolist(), (~(x > 0)).tolist()] == [
        [-3, 3],
        [-14, 14],
        [8, -6],
        [1, 0],
    ]
    assert [
        t.dtype
        for t in (x > 0, (x > 0).sum(), torch.tensor([1.0]), x.half() + x[0], torch.arange(2.0))
    ] == [torch.uint8, torch.long, torch.float32, torch.half, torch.float]
    assert (isinstance(x, torch.LongTensor), isinstance(x, torch.FloatTensor)) == (True, False)
    x.add_(1).div_(4)
    assert (x.tolist(), repr(x), [t.item() for t in x.max(0)]) == (
        [-1, 2],
        "tensor([-1,  2])",
        [2, 1],
    )


def test_creation_and_shapes():
    torch.manual_seed(1)
    first = torch.randn(2, 3)
    torch.manual_seed(1)
    assert torch.equal(first, torch.randn((2, 3)))
    assert sorted(torch.randperm(5).tolist()) == [0, 1, 2, 3, 4]
    assert 0 <= torch.rand(99).min() < torch.rand(99).max() < 1
    assert set(torch.randint(1, 3, (99,)).tolist()) == {1, 2}
    assert torch.cat([first, torch.tensor([]), first], 1).shape == (2, 6)
    assert first.unsqueeze(-1).expand(5, -1, 3, 4).narrow(0, 1, 2).permute(3, 2, 1, 0).squeeze(
        0
    ).size() == (4, 3, 2, 2)
    assert torch.where(first > 9, first, torch.full_like(first, 2)).repeat(2, 1).sum().item() == 24


def test_mixed_dtypes():
    three, half = torch.tensor(3), torch.tensor(0.5)
    assert [
        (three * half).item(),
        (half * three).item(),
        (torch.tensor(200).byte() + three * 40).item(),
    ] == [1.5, 1.5, 320]
    assert (torch.arange(3) < torch.full((3,), 1.5)).tolist() == [1, 1, 0]
    assert torch.tensor([half.double()]).type() == "torch.DoubleTensor"


@pytest.mark.parametrize(
    "call",
    [
        lambda x, i, v: x.index_add_(0, i, v),
        lambda x, i, v: x.index_copy_(0, i, v),
        lambda x, i, v: x.index_put_((i,), v),
        lambda x, i, v: x.index_put_((i,), v, accumulate=True),
        lambda x, i, v: x.scatter_(0, i, v),
        lambda x, i, v: x.scatter_add_(0, i, v),
        lambda x, i, v: x.add_(v),
        lambda x, i, v: x * v,
        lambda x, i, v: x - v.numpy(),
    ],
)
@pytest.mark.parametrize(("own", "other", "value"), [("long", "float", 0.5), ("char", "byte", 200)])
def test_tensors_of_two_dtypes_are_refused(call, own, other, value):
    x, v = getattr(torch.ones(1), own)(), getattr(torch.tensor([value]), other)()
    with pytest.raises(RuntimeError, match="Expected object of scalar type") as refusal:
        call(x, torch.tensor([0]), v)
    assert own.title() in str(refusal.value)
    assert other.title() in str(refusal.value)
    assert x.tolist() == [1]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x + torch.tensor(200).byte(),
        lambda x: x[0] + torch.tensor(200).byte(),
        lambda x: x * torch.tensor(0.5),
        lambda x: x[0].mul_(torch.tensor(0.5)),
        lambda x: x.fill_(200),
        lambda x: x.fill_(float("nan")),
        lambda x: x.masked_fill_(x > 0, 200),
        lambda x: x.index_fill_(0, torch.tensor([0]), -129),
        lambda x: x.scatter_(0, torch.tensor([0]), 200),
    ],
)
def test_a_value_that_does_not_fit_is_refused(call):
    x = torch.ones(1).char()
    with pytest.raises(RuntimeError, match="value cannot be converted to type int8"):
        call(x)
    assert x.tolist() == [1]


def test_assignment_casts():
    x = torch.zeros(3).long()
    x[:2] = torch.tensor([1.5, 2.5])
    x[2:].copy_(torch.tensor([3.5]))
    assert x.tolist() == [1, 2, 3]


def test_a_0d_result_changes_in_place():
    total = alias = torch.ones(3).sum()
    total += 1
    assert (total.zero_() is alias, alias.item()) == (True, 0)


def test_other_call_forms(a):
    x = torch.tensor(a)
    same(x.flatten(1).add(2, x.new_ones(12)), a.reshape(2, 12) + 2)
    same(torch.arange(end=4).sub(1, alpha=3) << 1, (np.arange(4) - 3) * 2)
    same(x.permute(2, 1, 0).sum(1).view(-1), a.T.sum(1).ravel())
    same(x.sort(1, descending=True)[0].chunk(2, 1)[1], a[:, :1])
    assert (23 in x, 24 in x, torch.LongTensor(np.int64(3)).shape) == (True, False, (3,))
    x.to(torch.long, copy=True).zero_()
    same(x.type(torch.IntTensor), a.astype("i4"))
