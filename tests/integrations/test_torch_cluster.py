"""torch_cluster's functions in ``raddle.torch``, against distance matrices."""

import pytest
from support.requirements import library

torch = library("torch")
rt = library("raddle.torch")


@pytest.fixture(params=["cpu", "cuda:0"][: 1 + torch.cuda.is_available()])
def clouds(request):
    """Points and queries in four clouds, of which some are empty on one side."""
    torch.manual_seed(0)
    batch_x = torch.repeat_interleave(torch.tensor([30, 0, 3, 40]))
    batch_y = torch.repeat_interleave(torch.tensor([25, 4, 6]))
    x, y = (torch.randn(len(batch), 3, dtype=torch.float64) for batch in (batch_x, batch_y))
    return [tensor.to(request.param) for tensor in (x.requires_grad_(), y, batch_x, batch_y)]


def nearest(x, y, batch_x, batch_y, most, r=torch.inf, skips_own=False):
    """The pairs of a query and a point, in order of query and then of distance."""
    distances = (y[:, None] - x).norm(dim=2).masked_fill(batch_y[:, None] != batch_x, torch.inf)
    pairs = []
    for i, row in enumerate(distances.tolist()):
        near = sorted((d, j) for j, d in enumerate(row) if d < r and not (skips_own and i == j))
        pairs += [[i, j] for _, j in near[:most]]
    return pairs


@pytest.mark.parametrize("skips_own", [False, True])
def test_radius_keeps_the_nearest(clouds, skips_own):
    x, y, batch_x, batch_y = clouds
    edges = rt.radius(x, y, 2, batch_x, batch_y, 9, ignore_same_index=skips_own)
    assert (edges.dtype, edges.device) == (torch.int64, x.device)
    assert edges.T.tolist() == sorted(nearest(*clouds, 9, 2, skips_own))


def test_knn(clouds):
    x, y, batch_x, batch_y = clouds
    assert rt.knn(x, y, 5, batch_x, batch_y, batch_size=6).T.tolist() == nearest(*clouds, 5)
    unit = torch.nn.functional.normalize
    by_angle = nearest(unit(x), unit(y), batch_x, batch_y, 5)
    assert rt.knn(x, y, 5, batch_x, batch_y, cosine=True).T.tolist() == by_angle


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_cosine_ignores_length_and_puts_a_zero_vector_at_a_right_angle(scale):
    x, y = torch.tensor([[0.0, 0], [-1, 9], [1, 9], [3, 1]]) * scale, torch.tensor([[scale, 0.0]])
    assert rt.knn(x, y, 4, cosine=True)[1].tolist() == [3, 2, 0, 1]
    for points, queries in [(x, y[:0]), (x[:0], y), (torch.empty(0), y)]:
        assert rt.knn(points, queries, 1, cosine=True).shape == (2, 0)


@pytest.mark.parametrize("loop", [False, True])
def test_graphs(clouds, loop):
    x, _, batch, _ = clouds
    pairs = nearest(x, x, batch, batch, 4, skips_own=not loop)
    assert rt.knn_graph(x, 4, batch, loop).flip(0).T.tolist() == pairs
    assert rt.knn_graph(x, 4, batch, loop, "target_to_source").T.tolist() == pairs
    pairs = sorted(nearest(x, x, batch, batch, 4, 1.0, not loop))
    assert rt.radius_graph(x, 1.0, batch, loop, 4).flip(0).T.tolist() == pairs
    assert rt.radius_graph(x, 1.0, batch, loop, 4, "target_to_source").T.tolist() == pairs


def test_vectors_and_empty_tensors():
    x = torch.tensor([0.0, 1.0, 5.0], dtype=torch.bfloat16)
    assert rt.knn_graph(x, 1).tolist() == [[1, 0, 1], [0, 1, 2]]
    for points, queries in [(torch.empty(0), torch.ones(2, 3)), (torch.ones(2, 3), torch.empty(0))]:
        assert rt.radius(points, queries, 1.0).shape == rt.knn(points, queries, 1).shape == (2, 0)
    assert rt.fps(torch.empty(0, 3)).shape == (0,)


def test_fps(clouds):
    device = clouds[0].device
    x = torch.arange(15.0, device=device)
    batch = torch.tensor([0] * 10 + [2] * 5, device=device)
    assert rt.fps(x, batch, random_start=False).tolist() == [0, 9, 4, 2, 6, 10, 14, 12]
    assert rt.fps(x, ratio=0.1, random_start=False, ptr=[0, 10, 15]).tolist() == [0, 10]
    ratios = torch.tensor([0.2, 1, 0], device=device)
    assert rt.fps(x, batch, ratios, False).tolist() == [0, 9]

    def firsts():
        torch.manual_seed(1)
        return [rt.fps(x, batch, 0.1).tolist() for _ in range(80)]

    assert firsts() == firsts()
    assert {row for rows in firsts() for row in rows} == set(range(15))


@pytest.mark.filterwarnings("default")
def test_scripts_and_compiled_graphs(clouds):
    x, y, batch_x, batch_y = clouds
    calls = [
        (rt.radius, x, y, 1.0, batch_x, batch_y),
        (rt.radius_graph, x, 1.0, batch_x),
        (rt.knn, x, y, 3),
        (rt.knn_graph, x, 3, batch_x, True),
        (rt.fps, x, batch_x, 0.25, False),
        (rt.fps, x, None, torch.tensor(0.25), False, None, [0, 3, 73]),
    ]
    for function, *args in calls:
        compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
        assert torch.equal(compiled(*args), function(*args))
        assert torch.equal(torch.jit.script(function)(*args), function(*args))


def test_bad_arguments():
    x, batch = torch.rand(4, 2), torch.tensor([0, 0, 1, 1])
    with pytest.raises(ValueError, match="knn: the batch must be sorted"):
        rt.knn_graph(x, 1, batch.flip(0))
    with pytest.raises(ValueError, match="radius: there are 2 clouds"):
        rt.radius(x, x, 1.0, batch)
    with pytest.raises(ValueError, match=r"the batch of 4 points has shape \(3,\)"):
        rt.radius_graph(x, 1.0, batch[:3])
    with pytest.raises(ValueError, match="flow is 'up'"):
        rt.knn_graph(x, 1, flow="up")
    with pytest.raises(ValueError, match=r"fps: ratio must be between 0 and 1, not 1\.5"):
        rt.fps(x, ratio=1.5)
