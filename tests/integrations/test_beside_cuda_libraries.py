"""raddle beside CUDA builds of PyTorch and CuPy. These tests need an NVIDIA GPU."""

import copy
import warnings

import numpy as np
import pytest
import raddle as rd
from support.requirements import library

torch = library("torch")
rt = library("raddle.torch")
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs PyTorch on an NVIDIA GPU"),
    # PyTorch emits warnings unrelated to raddle here, so do not treat warnings as errors.
    pytest.mark.filterwarnings("default"),
]
GPU = "cuda:0"
NODES, EDGES, WIDTH = 3000, 50_000, 24


@rt.per_segment
def attend(own, neighbors, *, x):
    scores = np.exp(np.tanh(x[neighbors] @ own))
    return (scores[:, None] * x[neighbors]).sum(axis=0) / (scores.sum() + 1)


def attention(x, sources, targets):
    groups = rd.Segments.from_lengths(torch.bincount(targets, minlength=NODES))
    return attend(x, rt.Ragged(sources, groups), x=x)


def bag(mode):
    def pool(x, sources, _):
        offsets = torch.arange(0, EDGES, 7, device=x.device)
        return rt.embedding_bag(sources, x, offsets, mode=mode)

    return pool


def scatter(op):
    return lambda x, sources, targets: rt.scatter(x[sources], targets, 0, None, NODES, op)


CALLS = {
    "attention": attention,
    "gather": lambda x, sources, _: rt.gather(x, sources),
    "softmax": lambda x, sources, targets: rt.segment_softmax(x[sources], targets),
    "cumsum": lambda x, sources, targets: rt.segment_cumsum(x[sources], targets),
    "std": lambda x, sources, targets: rt.scatter_std(x[sources], targets, 0),
    "weighted": lambda x, sources, targets: rt.segment_reduce(
        x, targets, "sum", indices=sources, weights=x[targets, 0]
    ),
    **{f"scatter {op}": scatter(op) for op in ("sum", "mean", "mul", "min")},
    **{f"bag {mode}": bag(mode) for mode in ("sum", "mean", "max")},
}


def graph():
    torch.manual_seed(0)
    return torch.randn(NODES, WIDTH, dtype=torch.float64), *torch.randint(NODES, (2, EDGES))


def with_gradient(function, x, *indices):
    x = x.detach().requires_grad_()
    y = function(x, *indices)
    return y.detach(), torch.autograd.grad(y.sin().sum(), x)[0]


def assert_matches(results, on_cpu):
    assert {str(result.device) for result in results} == {GPU}
    torch.testing.assert_close(results, on_cpu, check_device=False)


@pytest.mark.parametrize("name", CALLS)
def test_operators_and_gradients_on_a_busy_side_stream(name):
    inputs = graph()
    expected = with_gradient(CALLS[name], *inputs)
    x, *indices = (tensor.to(GPU) for tensor in inputs)
    assert_matches(with_gradient(CALLS[name], x, *indices), expected)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # The values arrive late, so a kernel on any other stream would read zeros.
        late = torch.zeros_like(x)
        torch.cuda._sleep(50_000_000)
        assert_matches(with_gradient(CALLS[name], late.copy_(x), *indices), expected)


@pytest.mark.parametrize("layer", ["GCNConv", "SAGEConv", "GATConv", "TransformerConv"])
def test_the_compile_back_end(layer, monkeypatch):
    monkeypatch.setenv("RADDLE_TORCH_MIN_FUSED", "0")
    with warnings.catch_warnings(action="ignore"):
        layers = pytest.importorskip("torch_geometric.nn")
    from raddle.torch._backend.entry import compile_graph

    x, *ends = graph()
    model, edges = getattr(layers, layer)(WIDTH, 8).double(), torch.stack(ends)
    compiled = torch.compile(copy.deepcopy(model).to(GPU), backend=compile_graph)
    results = with_gradient(compiled, x.to(GPU), edges.to(GPU))
    assert_matches(results, with_gradient(model, x, edges))


def test_a_bad_index_leaves_pytorch_usable():
    x = torch.ones(4, 2, device=GPU)
    with pytest.raises(IndexError, match="index 4"):
        rt.gather(x, torch.tensor([0, 4], device=GPU))
    assert x.sum().item() == 8


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_memory_is_shared_both_ways(name):
    other = pytest.importorskip(name)
    ours = rd.arange(1 << 20, device=GPU).reshape(-1, 4)[:, 1::2]
    theirs = other.from_dlpack(ours)
    theirs += 1
    assert ours[-1].tolist() == [(1 << 20) - 2, 1 << 20]
    back = rd.asarray(theirs.T)
    assert str(back.device) == GPU
    back[0, 0] = -5
    assert int(theirs[0, 0]) == -5


def test_cupy_reads_the_cuda_array_interface_on_a_stream_of_its_own():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        for step in range(20):
            theirs = cupy.asarray(rd.full(1 << 24, step, "int32", device=GPU) + 1)
            assert int(rd.asarray(theirs * 2).sum()) == (step + 1) << 25
