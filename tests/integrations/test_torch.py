"""raddle.torch, beside PyTorch and beside plain loops that follow torch_scatter's rules."""

import numpy as np
import pytest
import raddle as rd
from tools import library

torch = library("torch")
rt = library("raddle.torch")
# PyTorch's compiler warns about its own affairs.
pytestmark = pytest.mark.filterwarnings("default")

IDS = torch.tensor([2, 0, 2, 4, 0, 2, 4])
SMOOTH = ["sum", "mean", "prod", "max", "min", "first", "last", "logsumexp", "var", "std"]


def floats(*shape):
    return torch.tensor(np.random.default_rng(shape).normal(size=shape), requires_grad=True)


@pytest.mark.parametrize("op", SMOOTH)
@pytest.mark.parametrize("indices", [None, torch.tensor([1, 5, 3, 0, 6, 2, 3])])
def test_reductions_and_their_gradients(op, indices):
    x, segments = floats(7, 3), rd.Segments.from_ids(IDS)
    expected = rd.segment_reduce(x.detach(), segments, op, indices=indices, empty=0)
    assert rt.segment_reduce(x, IDS, op, indices=indices, empty=0).tolist() == expected.tolist()
    assert torch.autograd.gradcheck(
        lambda x: rt.segment_reduce(x, segments, op, indices=indices, empty=0), x
    )


def test_weights_and_softmax():
    assert torch.autograd.gradcheck(
        lambda x, w: rt.segment_reduce(x, IDS, "mean", weights=w * w + 1, empty=0),
        (floats(7, 2), floats(7)),
    )
    assert torch.autograd.gradcheck(lambda x: rt.segment_softmax(x.T, IDS), floats(2, 7))
    x = floats(7, 2)
    torch.testing.assert_close(rt.segment_softmax(x, IDS)[IDS == 2], x[IDS == 2].softmax(0))
    assert not rt.segment_reduce(x, IDS, "argmax", empty=0).requires_grad


def test_a_changed_operand_is_noticed():
    x = floats(7) * 1
    pooled = rt.segment_reduce(x, IDS, "prod")
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        pooled.sum().backward()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_tensors_are_shared(dtype):
    tensor = torch.ones(3, 2, dtype=dtype).T
    rd.asarray(tensor, device="cpu")[0] = 5
    rd.add(rd.asarray(tensor, device="cpu") + tensor, 1, out=tensor)
    assert tensor.tolist() == [[11] * 3, [3] * 3]
    assert rt.segment_reduce(tensor, IDS[:2], "sum").dtype == dtype
    assert rd.asarray(torch.tensor([1j]).conj().imag).tolist() == [-1]


@pytest.mark.parametrize(
    ("mode", "sparse", "weighted"),
    [("sum", True, True), ("mean", False, False), ("max", False, False)],
)
@pytest.mark.parametrize("offsets", [torch.tensor([0, 2, 2]), None])
def test_embedding_bag(mode, sparse, weighted, offsets):
    ids = IDS[:6].reshape(2, 3) if offsets is None else IDS
    outcomes = []
    for function in (rt.embedding_bag, torch.nn.functional.embedding_bag):
        table, weights = floats(6, 4), floats(*ids.shape)
        pooled = function(
            ids,
            table,
            offsets,
            mode=mode,
            sparse=sparse,
            per_sample_weights=weights if weighted else None,
        )
        pooled.square().sum().backward()
        outcomes.append((pooled, table.grad.is_sparse, table.grad.to_dense(), weights.grad))
    torch.testing.assert_close(*outcomes)


def by_loops(src, index, dim, size, reduce, out=None):
    src, index = src.numpy(), index.expand_as(src).numpy()
    shape = (*src.shape[:dim], size, *src.shape[dim + 1 :])
    start = {"mul": 1, "max": -np.inf, "min": np.inf}.get(reduce, 0)
    result = np.full(shape, float(start)) if out is None else out.double().numpy().copy()
    places, counts = np.full(shape, src.shape[dim]), np.zeros(shape)
    for own in np.ndindex(src.shape):
        to = (*own[:dim], index[own], *own[dim + 1 :])
        counts[to] += 1
        if reduce not in ("min", "max"):
            result[to] = result[to] * src[own] if reduce == "mul" else result[to] + src[own]
        elif src[own] > result[to] if reduce == "max" else src[own] < result[to]:
            result[to], places[to] = src[own], own[dim]
    result = np.where(result == start, 0, result) if reduce in ("min", "max") else result
    result = result / np.maximum(counts, 1) if reduce == "mean" else result
    return torch.tensor(
        (result if src.dtype.kind == "f" else np.floor(result)).astype(src.dtype)
    ), torch.tensor(places)


@pytest.mark.parametrize("reduce", ["sum", "mul", "mean", "min", "max"])
@pytest.mark.parametrize(
    ("dim", "shape"),
    [(0, (4, 1, 1)), (1, (1, 5, 1)), (1, (4, 5, 1)), (2, (4, 5, 3)), (0, (4, 1, 3))],
)
@pytest.mark.parametrize("dtype", [torch.float64, torch.int32])
def test_scatter(rng, reduce, dim, shape, dtype):
    src, index = (
        torch.tensor(rng.integers(-4, 5, (4, 5, 3))).to(dtype),
        torch.tensor(rng.integers(0, 3, shape)),
    )
    given = index.flatten() if index.numel() == shape[dim] else index.squeeze(-1)
    expected = by_loops(src, index, dim, 4, reduce)
    torch.testing.assert_close(
        rt.scatter(src, given, dim - 3, dim_size=4, reduce=reduce), expected[0]
    )
    function, is_pair = getattr(rt, f"scatter_{reduce}"), reduce in ("min", "max")
    out = torch.full_like(expected[0], 2)
    expected = by_loops(src, index, dim, 4, reduce, out)
    found = function(src, given, dim, out)
    torch.testing.assert_close(
        (out, found[1]) if is_pair else out, expected if is_pair else expected[0]
    )
    if dtype.is_floating_point:
        assert torch.autograd.gradcheck(
            lambda x: rt.scatter(x, given, dim, reduce=reduce), floats(4, 5, 3), fast_mode=True
        )


def test_extremes_pass_over_nan_and_nothing():
    src = torch.tensor([np.nan, 1, 3, -np.inf, 2, 3, np.nan])
    assert [x.tolist() for x in rt.scatter_max(src, IDS)] == [[2, 0, 3, 0, 0], [4, 7, 2, 7, 7]]
    assert [x.tolist() for x in rt.scatter_min(src[:0], IDS[:0], dim_size=2)] == [[0, 0], [0, 0]]
    assert rt.scatter_sum(torch.ones(0, 3), IDS[:0], 0).shape == (0, 3)
    with pytest.raises(ValueError, match="4"):
        rt.scatter_sum(src, IDS, dim_size=3)


def test_scatter_softmax():
    src, index = floats(2, 7, 3), torch.stack([IDS, IDS.flip(0)])
    torch.testing.assert_close(
        rt.scatter_softmax(src, index, 1)[1, index[1] == 2], src[1, index[1] == 2].softmax(0)
    )


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
def test_sorted_segments(reduce):
    src, index = floats(2, 6, 3).detach(), torch.tensor([[0, 0, 2, 2, 2, 3], [0, 1, 1, 1, 3, 3]])
    indptr = torch.tensor([[0, 2, 2, 5, 6], [0, 1, 4, 4, 6]])
    expected = by_loops(src, index[..., None], 1, 4, reduce)[0]
    torch.testing.assert_close(rt.segment_coo(src, index, reduce=reduce), expected)
    torch.testing.assert_close(
        rt.segment_csr(src, indptr, torch.ones(2, 4, 3).double(), reduce), expected
    )
    torch.testing.assert_close(
        rt.segment_csr(src[0], indptr[0, 1:-1], reduce=reduce), expected[0, 1:-1]
    )
    assert torch.autograd.gradcheck(
        lambda x: rt.segment_csr(x, indptr[:1, 1:], reduce=reduce), floats(2, 6)
    )
    assert rt.segment_csr(torch.tensor([-1, -2]), torch.tensor([0, 2]), reduce="mean").item() == -1


def model(x, ids, offsets):
    attention = rt.scatter_softmax(x.tanh(), ids, 0, 5)
    pooled = (
        rt.scatter_mean(x * attention, ids, 0, dim_size=5)
        + rt.scatter_max(x, ids, 0, dim_size=5)[0]
    )
    return (
        pooled.sum()
        + rt.embedding_bag(ids, pooled, offsets, mode="sum", per_sample_weights=x[:, 0])
        .square()
        .sum()
    )


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_under_compile(backend):
    compiled = torch.compile(model, fullgraph=True, backend=backend, dynamic=backend == "aot_eager")
    for rows in (7, 6)[: 1 + (backend == "aot_eager")]:
        outcomes = []
        for function in (model, compiled):
            x = floats(rows, 3)
            loss = function(x, IDS[:rows], torch.tensor([0, 3]))
            outcomes.append((loss, *torch.autograd.grad(loss, x)))
        torch.testing.assert_close(*outcomes)


def test_segments_under_compile():
    def pooled(x, segments):
        return rt.segment_reduce(rt.segment_softmax(x * 2, segments), segments, "max", empty=0) + 1

    compiled, x = torch.compile(pooled, backend="aot_eager"), floats(7, 3)
    for ids in (IDS, IDS.flip(0) // 2):
        segments = rd.Segments.from_ids(ids)
        torch.testing.assert_close(
            *[
                (y, *torch.autograd.grad(y.sum(), x))
                for y in (compiled(x, segments), pooled(x, segments))
            ]
        )


def test_forked_loader_workers():
    rows, ids = torch.ones(200_000, 8), torch.arange(200_000) % 4
    expected = rt.scatter_sum(rows, ids, 0)
    loader = torch.utils.data.DataLoader(
        range(4),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
        collate_fn=lambda batch: rt.scatter_sum(rows, ids, 0) * batch[0],
    )
    torch.testing.assert_close(list(loader), [expected * n for n in range(4)])


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w: rt.scatter_sum(x, IDS, 0) * w[0],
        lambda x, w: rt.scatter_mean(x * w[:, None], IDS, 0) ** 2,
        lambda x, w: rt.scatter_max(x * w[:, None], IDS, 0)[0],
        lambda x, w: rt.scatter_softmax(x * w[:, None], IDS, 0),
        lambda x, w: rt.segment_reduce(x, IDS, "sum", indices=IDS - 2, weights=w),
    ],
)
def test_second_derivatives(call):
    operands = floats(7, 3), floats(7)
    usual, tracked = (
        torch.autograd.grad(call(*operands).square().sum(), operands, create_graph=tracks)
        for tracks in (False, True)
    )
    torch.testing.assert_close(tracked, usual)
    assert torch.autograd.gradgradcheck(call, operands)


def test_a_missing_second_derivative_is_refused():
    x = floats(7)
    with pytest.raises(NotImplementedError, match="logsumexp has no second derivative"):
        torch.autograd.grad(rt.segment_reduce(x, IDS, "logsumexp")[0], x, create_graph=True)


@pytest.mark.parametrize("op", ["sum", "max", "var"])
def test_the_backward_pass_frees_its_operands(op):
    hidden = floats(7, 3) * 2
    storage = torch.multiprocessing.reductions.StorageWeakRef(hidden.untyped_storage())
    loss = rt.segment_reduce(hidden, IDS, op, empty=0).sum()
    del hidden
    assert storage.expired() == (op == "sum")
    loss.backward()
    assert storage.expired()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, t: rt.scatter_sum(x, t([[0.9, 1.7]]), 0), "index must be integers"),
        (lambda x, t: rt.scatter_sum(x, t([[0, 2**62]]), 0, dim_size=2), f"index holds {2**62},"),
        (lambda x, t: rt.scatter_sum(x, t([0]), -3), "dim is -3, but src has 2"),
        (lambda x, t: rt.scatter_sum(x, t([0]), 0, torch.zeros(2, 3)), "out has shape"),
        (lambda x, t: rt.segment_csr(x, t([0, 5])), "indptr holds 5, which is outside 0 to 1"),
        (lambda x, t: rt.segment_csr(x, t([1, 0])), "indptr falls"),
        (lambda x, t: rt.embedding_bag(t([[-1]]), x), "input holds -1"),
    ],
)
def test_bad_groups_are_named(call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        call(torch.ones(1, 2), torch.tensor)
