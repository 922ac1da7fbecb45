"""`raddle.torch`, against PyTorch and against simple loops that follow torch_scatter's rules."""

import numpy as np
import pytest
import raddle as rd
from support.requirements import library

torch = library("torch")
rt = library("raddle.torch")
# PyTorch's compiler emits warnings unrelated to raddle, so do not treat warnings as errors.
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


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_median_has_no_gradient(create_graph):
    x = floats(7)
    pooled = rt.segment_reduce(x, IDS, "median", empty=0)
    with pytest.raises(ValueError, match="median has no gradient"):
        torch.autograd.grad(pooled.sum(), x, create_graph=create_graph)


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
    positions, counts = np.full(shape, src.shape[dim]), np.zeros(shape)
    for own in np.ndindex(src.shape):
        to = (*own[:dim], index[own], *own[dim + 1 :])
        counts[to] += 1
        if reduce not in ("min", "max"):
            result[to] = result[to] * src[own] if reduce == "mul" else result[to] + src[own]
        elif src[own] > result[to] if reduce == "max" else src[own] < result[to]:
            result[to], positions[to] = src[own], own[dim]
    result = np.where(result == start, 0, result) if reduce in ("min", "max") else result
    result = result / np.maximum(counts, 1) if reduce == "mean" else result
    return torch.tensor(
        (result if src.dtype.kind == "f" else np.floor(result)).astype(src.dtype)
    ), torch.tensor(positions)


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


def test_extremes_of_nan_and_nothing():
    src = torch.tensor([np.nan, 1, 3, -np.inf, 2, 3, np.nan])
    greatest, positions = rt.scatter_max(src, IDS)
    np.testing.assert_array_equal(greatest, [2, 0, np.nan, 0, np.nan])
    assert positions.tolist() == [4, 7, 0, 7, 6]
    out = torch.tensor([np.nan, 5, 5, 5, np.nan])
    assert rt.scatter_min(src, IDS, 0, out)[1].tolist() == [7, 7, 0, 7, 7]
    np.testing.assert_array_equal(out, [np.nan, 5, np.nan, 5, np.nan])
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
        (lambda x, t: rt.embedding_bag(t([0]), x, t([[0]])), "offsets must be 1-d"),
        (lambda x, t: rt.embedding_bag(t([0]), x, t([0.5])), "offsets must be integers"),
        (
            lambda x, t: rt.embedding_bag(t([[0, 0]]), x, mode="sum", per_sample_weights=x.T),
            r"per_sample_weights has shape \(2, 1\), but input has \(1, 2\)",
        ),
        (lambda x, t: rt.segment_csr(x, t([0, 1]), torch.zeros(3, 2)), "out has shape"),
        (lambda x, t: rt.segment_csr(x, t([[[0, 1]]])), "indptr has 3 dimensions"),
        (lambda x, t: rt.segment_csr(x, t([0, 1]), x.long()), "out is torch.int64"),
        (lambda x, t: rt.scatter_max(x, t([0]), 0, x.long()), "out is torch.int64"),
        (
            lambda x, t: rt.segment_reduce(x, rd.Segments.from_ids([0]), "sum", count=2),
            "count is 2, but there are 1",
        ),
        (lambda x, t: rt.scatter_max(x.long(), t([0]), 0, x.byte()), "out is torch.uint8"),
        (lambda x, t: rt.segment_reduce(x[0], t([0, 3]), "max", empty=x[0]), "empty has shape"),
        (lambda x, t: rt.segment_softmax(x, [0]), "segments is a list"),
    ],
)
def test_bad_groups_are_named(call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        call(torch.ones(1, 2), torch.tensor)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int64, torch.float32])
def test_a_limit_is_not_taken_for_an_empty_group(dtype):
    limits = (-np.inf, np.inf)
    if not dtype.is_floating_point:
        limits = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    for op, limit in zip(("max", "min"), limits, strict=True):
        src, index = torch.tensor([limit], dtype=dtype), torch.tensor([1])
        found = getattr(rt, f"scatter_{op}")(src, index)
        assert [x.tolist() for x in found] == [[0, limit], [1, 0]]
        assert rt.segment_coo(src, index, reduce=op).tolist() == [0, limit]
        assert rt.segment_csr(src, torch.tensor([0, 0, 1]), reduce=op).tolist() == [0, limit]


@pytest.mark.parametrize(
    ("reduce", "src", "dtype", "start", "expected"),
    [
        ("sum", [1] * 257, torch.bfloat16, torch.zeros(1), 257),
        ("sum", [1] * 257, torch.bfloat16, torch.ones(1).bfloat16(), 258),
        ("sum", [2**24, 1], torch.float32, torch.zeros(1).double(), 2**24 + 1),
        ("sum", [200, 200], torch.uint8, torch.zeros(1).int(), 400),
        ("mul", [200, 200], torch.uint8, torch.ones(1).long(), 40000),
        ("mul", [512, 512], torch.float16, torch.ones(1), 2**18),
        ("mean", [60000, 60000], torch.float16, torch.zeros(1).half(), 60000),
        ("mean", [200, 200], torch.uint8, None, 200),
        ("mean", [200, 200], torch.uint8, torch.zeros(1).byte(), 200),
        ("mean", [1, 2], torch.int64, torch.zeros(1), 1.5),
        ("mean", [2**63 - 1, 2**63 - 4], torch.int64, None, 2**63 - 3),
    ],
)
def test_results_are_narrowed_once(reduce, src, dtype, start, expected):
    src, index = torch.tensor(src, dtype=dtype), torch.zeros(len(src), dtype=torch.int64)
    out = None if start is None else start.clone()
    assert rt.scatter(src, index, out=out, reduce=reduce).item() == expected
    if start is None or start.item() == (reduce == "mul"):
        assert rt.segment_csr(src, torch.tensor([0, len(src)]), out, reduce).item() == expected


def test_integer_means_are_exact(rng):
    src, index = rng.integers(-(2**63), 2**63, 60), np.arange(60) // 3
    sums = [sum(src[index == group].tolist()) for group in range(20)]
    src, index = torch.tensor(src), torch.tensor(index)
    assert rt.scatter_mean(src, index).tolist() == [total // 3 for total in sums]
    truncated = [total // 3 if total >= 0 else -(-total // 3) for total in sums]
    assert rt.segment_coo(src, index, reduce="mean").tolist() == truncated


@pytest.mark.parametrize("op", ["sum", "mean", "logsumexp"])
def test_tracked_gradients_are_narrowed_once(op):
    table = torch.ones(1, dtype=torch.bfloat16, requires_grad=True)
    zeros = torch.zeros(1001, dtype=torch.int64)
    pooled = rt.segment_reduce(table, zeros, op, indices=zeros)
    (gradient,) = torch.autograd.grad(pooled, table, table * 1, create_graph=True)
    assert gradient.item() == (1000 if op == "sum" else 1)


def test_tensors_without_memory_of_their_own():
    x, ids = torch.tensor([1.0, 2, 4], requires_grad=True), torch.tensor([0, 0, 1])
    for call in (rt.scatter_sum, rt.scatter_softmax):
        # PyTorch represents the gradient of sgn as a zero tensor that has no storage.
        call(x, ids).sgn().sum().backward()
    assert x.grad.tolist() == [0, 0, 0]
    assert rt.scatter_sum(torch._efficientzerotensor(3), ids).tolist() == [0, 0]
    assert torch.func.functionalize(rt.scatter_sum)(x, ids).tolist() == [3, 4]
    conjugate = (x * 1j).conj()
    assert rt.scatter_sum(conjugate, ids).tolist() == [-3j, -4j]
    assert rt.scatter_sum(conjugate.imag, ids).tolist() == [-3, -4]


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("read", [rd.asarray, rd.from_dlpack, lambda x: rd.asarray([x, x])])
def test_arrays_refuse_tensors_without_memory(read, start):
    freed = torch.ones(3)[start:]
    freed.untyped_storage().resize_(0)
    for call in (
        lambda: read(torch._efficientzerotensor(3)[start:]),
        lambda: torch.func.functionalize(lambda x: read(x[start:]))(torch.ones(3)),
        lambda: read(freed),
        lambda: rt.segment_softmax(freed, IDS[start:3]),
    ):
        with pytest.raises(BufferError, match="no memory of its own"):
            call()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64])
@pytest.mark.parametrize("indices", [None, torch.arange(300_000).flip(0)])
def test_large_results(dtype, indices):
    """Large results are written directly into PyTorch's memory, by several threads."""
    x = (torch.arange(1_200_000) % 7).reshape(-1, 4).to(dtype).requires_grad_()
    pooled = rt.segment_reduce(x, torch.arange(len(x)).flip(0), "sum", indices=indices)
    expected = x.flip(0) if indices is None else x
    assert torch.equal(pooled, expected)
    assert torch.equal(torch.autograd.grad(pooled, x, expected)[0], x)


def test_a_sparse_gradient_for_the_result():
    x = floats(7, 2)
    pooled = rt.segment_reduce(x, IDS, "sum")
    torch.nn.functional.embedding(torch.tensor([2]), pooled, sparse=True).sum().backward()
    assert x.grad[:, 0].tolist() == (IDS == 2).tolist()


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_the_gradient_of_empty(shape):
    empty = torch.full(shape, 2.0, requires_grad=True)
    pooled = rt.segment_reduce(torch.ones(7, 3), IDS, "mean", empty=empty)
    pooled.sum().backward()
    assert pooled[:, 0].tolist() == [1, 2, 1, 2, 1]
    assert empty.grad.tolist() == torch.full(shape, 6 / empty.numel()).tolist()


@pytest.mark.parametrize("empty", [[7, 7], np.array([7.0]), np.float32(7), rd.asarray([7, 7])])
def test_empty_need_not_be_a_tensor(empty):
    assert rt.segment_reduce(torch.ones(7, 2), IDS, "max", empty=empty)[1].tolist() == [7, 7]


@pytest.mark.parametrize("changed", ["values", "indices", "weights"])
def test_each_changed_operand_is_noticed(changed):
    operands = {"values": floats(7) * 1, "indices": IDS.clone(), "weights": floats(7) * 1}
    pooled = rt.segment_reduce(segments=IDS, op="sum", **operands)
    operands[changed].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        pooled.sum().backward()


@pytest.mark.parametrize("create_graph", [False, True])
def test_groups_and_results_may_change_before_backward(create_graph):
    x = torch.tensor([1.0, 5, 2], requires_grad=True)
    ids, indptr = torch.tensor([1, 0, 1]), torch.tensor([0, 1, 3])
    pooled = rt.scatter(x, ids, reduce="max").mul_(2) + rt.segment_csr(x, indptr, reduce="min")
    ids.numpy()[:], indptr[1] = 0, 2
    (gradient,) = torch.autograd.grad(pooled.sum(), x, create_graph=create_graph)
    assert gradient.tolist() == [1, 2, 3]


def test_ids_of_scalars_may_change_before_backward():
    x, ids = torch.tensor([1.0, 5, 2], requires_grad=True), torch.tensor([1, 0, 1])
    means = rt.scatter_mean(x, ids)
    ids.numpy()[:] = 0
    assert torch.autograd.grad(means, x, torch.tensor([3.0, 8]))[0].tolist() == [4, 3, 4]


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("long_rows", [0, 200_000])
def test_sums_of_scalars_are_accurate_in_long_groups(dtype, long_rows):
    ids = torch.cat([torch.arange(300_000) % 5000, torch.full((long_rows,), 7)])
    x = torch.full(ids.shape, 0.1, dtype=dtype)
    expected = (torch.bincount(ids) * x[0].double()).to(dtype)
    tolerance = 5e-12 if dtype == torch.float64 else 2e-6
    torch.testing.assert_close(rt.scatter_sum(x, ids), expected, rtol=tolerance, atol=0)


@pytest.mark.parametrize(("bad", "count"), [(-1, None), (-1, 300), (3, 3)])
def test_a_bad_id_of_a_scalar_is_named(bad, count):
    ids = torch.tensor([0, bad], dtype=torch.int8)
    with pytest.raises(ValueError, match=rf"ids\[1\] is {bad}"):
        rt.scatter_sum(torch.ones(2), ids, dim_size=count)


def test_refilled_ids_are_planned_again():
    x, ids = torch.tensor([1.0, 2, 4]), torch.tensor([0, 0, 1])
    assert rt.scatter_sum(x, ids).tolist() == [3, 4]
    ids.numpy()[0] = 1
    assert rt.scatter_sum(x, ids).tolist() == [2, 5]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("given", ["ids", "segments"])
def test_backward_reuses_the_plan(monkeypatch, given, compiled):
    def loss(x):
        groups = IDS if given == "ids" else segments
        return rt.segment_reduce(x, groups, "var", empty=0, count=5).sum()

    x, segments = floats(7), rd.Segments.from_ids(IDS)
    found = (torch.compile(loss, backend="aot_eager", fullgraph=True) if compiled else loss)(x)
    (expected,) = torch.autograd.grad(loss(x), x)
    segments = None
    monkeypatch.delattr(rd, "Segments")
    torch.testing.assert_close(torch.autograd.grad(found, x)[0], expected)


def test_segments_first_used_in_inference_mode():
    x, segments = floats(7), rd.Segments.from_ids(IDS)
    with torch.inference_mode():
        expected, ids = rt.segment_reduce(x, segments, "sum"), IDS.clone()
    for groups in (segments, ids):
        pooled = rt.segment_reduce(x, groups, "sum")
        assert pooled.tolist() == expected.tolist()
        assert torch.autograd.grad(pooled.sum(), x)[0].tolist() == [1] * 7


def test_results_are_pytorchs_own_memory():
    x = floats(7, 2)
    results = [*rt.scatter_max(x, IDS, 0), rt.segment_softmax(x, IDS)]
    results += torch.autograd.grad(results[0].sum(), x)
    assert all(result.untyped_storage().resizable() for result in results)
