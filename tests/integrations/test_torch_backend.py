"""`torch.compile(backend="raddle")` against eager PyTorch, on plain models and on PyG's layers."""

import copy
import subprocess
import sys
import warnings

import numpy as np
import pytest
from support.requirements import library

torch = library("torch")
rt = library("raddle.torch")
with warnings.catch_warnings(action="ignore"):
    library("torch_geometric")
    geometric = library("torch_geometric.nn")
nn, functional, assert_close = torch.nn, torch.nn.functional, torch.testing.assert_close
# PyTorch emits warnings unrelated to raddle here, so do not treat warnings as errors.
pytestmark = pytest.mark.filterwarnings("default")

NODES, EDGES, WIDTH = 300, 1500, 20


@pytest.fixture(autouse=True)
def fuse_small_graphs(monkeypatch):
    monkeypatch.setenv("RADDLE_TORCH_MIN_FUSED", "0")
    torch.compiler.reset()
    torch.manual_seed(0)


def floats(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def edges(nodes=NODES, count=EDGES):
    """The last five nodes have no edges."""
    return torch.randint(nodes - 5, (2, count))


def outcome(model, args):
    """The result, and the gradients of the arguments and the parameters."""
    torch.manual_seed(1)
    y = model(*args)
    parameters = model.parameters() if isinstance(model, nn.Module) else ()
    leaves = [x for x in [*args, *parameters] if getattr(x, "requires_grad", False)]
    return y, torch.autograd.grad(y.sin().sum(), leaves, materialize_grads=True)


def check(model, *args, fused=1):
    """Asserts that the back end agrees with eager mode, with at least this many fused calls."""
    compiled = torch.compile(model, backend="raddle")
    assert_close(outcome(compiled, args), outcome(model, args))
    with torch.profiler.profile() as profile:
        compiled(*args)
    calls = sum(event.name == "raddle::run_computation" for event in profile.events())
    assert calls >= fused if fused else not calls
    return compiled


def mlp(*widths):
    layers = [nn.Linear(*widths[:2]), nn.ReLU(inplace=True), nn.Linear(*widths[1:])]
    return nn.Sequential(*layers)


W = WIDTH
# Each layer, and the width of the edge features that it takes. A width of 0 stands for weights.
LAYERS = {
    "gcn": (lambda: geometric.GCNConv(W, 8), None),
    "weighted gcn": (lambda: geometric.GCNConv(W, 8), 0),
    "sage": (lambda: geometric.SAGEConv(W, 8, aggr=["mean", "max", "std"]), None),
    "gat": (lambda: geometric.GATConv(W, 8, heads=2, dropout=0.3), None),
    "gatv2": (lambda: geometric.GATv2Conv(W, 8, heads=2), None),
    "transformer": (lambda: geometric.TransformerConv(W, 4, heads=2, edge_dim=3), 3),
    "gine": (lambda: geometric.GINEConv(mlp(W, 8, 8)), W),
    "edge": (lambda: geometric.EdgeConv(mlp(2 * W, 8, 8)), None),
    "gated": (lambda: geometric.ResGatedGraphConv(W, 8), None),
    "crystal": (lambda: geometric.CGConv(W, 3), 3),
    "chebyshev": (lambda: geometric.ChebConv(W, 8, 3), None),
    "appnp": (lambda: geometric.APPNP(2, 0.1), None),
    "generalized": (lambda: geometric.GENConv(W, W, learn_t=True, norm=None), None),
    "cosine": (lambda: geometric.AGNNConv(), None),
}


@pytest.mark.parametrize("name", LAYERS)
def test_pytorch_geometric_layers(name):
    make, edge_width = LAYERS[name]
    extras = (
        []
        if edge_width is None
        else [floats(EDGES, edge_width) if edge_width else floats(EDGES).exp()]
    )
    check(make().double(), floats(NODES, WIDTH), edges(), *extras)


def summed(x, index):
    return torch.zeros_like(x).index_add_(0, index[1], x[index[0]])


def test_spellings_of_gathers_and_scatters():
    def model(x, index, weights):
        source, target = index.unbind()
        wide = target[:, None].expand(-1, WIDTH)
        rows = torch.gather(x, 0, source.unsqueeze(1).expand(-1, WIDTH)) * weights[:, None]
        first = x.clone().scatter_add_(0, wide, rows)
        second = torch.index_put(
            x, (target - NODES,), functional.embedding(source, x), accumulate=True
        )
        third = x.new_zeros(NODES, WIDTH)
        third.index_add_(0, target, functional.silu(x[source - NODES] - x[target]))
        return first * second + third

    check(model, floats(NODES, WIDTH), edges(), floats(EDGES), fused=3)


@pytest.mark.parametrize("include_self", [False, True])
def test_reductions_follow_pytorch_on_ties_and_empty_groups(include_self):
    def model(x, start, index):
        wide, rows = index[1, :, None].expand(-1, 2), x[index[0]]
        kinds = ["sum", "mean", "amax", "amin", "prod"]
        return torch.cat(
            [start.scatter_reduce(0, wide, rows, own, include_self=include_self) for own in kinds]
        )

    x, start = (torch.randint(-1, 2, (NODES, 2)).double().requires_grad_() for _ in range(2))
    check(model, x, start, edges(), fused=5)


def test_activations_and_work_within_rows():
    def model(x, index, matrix):
        a, b = x[index[0]], x[index[1]]
        parts = [
            *(
                f(a * 40)
                for f in (torch.sigmoid, functional.softplus, functional.elu, functional.gelu)
            ),
            (a - b).norm(dim=-1, keepdim=True) * a.softmax(1),
            torch.where(a > b, a.clamp(-0.5, 0.5), (b @ matrix).rsqrt().nan_to_num()).detach() * a,
            torch.stack([a[:, 0], b[..., 1].abs()], -1).mean(1, keepdim=True)
            + b.masked_fill(a < 0, 2),
        ]
        rows = torch.cat(parts, 1)
        return x.new_zeros(NODES, 28).index_add(0, index[1], rows)

    check(model, floats(NODES, 4), edges(), floats(4, 4))


EDGE_FORMULAS = {
    "where as a method": lambda a, b: a.where(a > b, b * 2) + a.where(other=b, condition=~(b > 0)),
    "keywords": lambda a, b: torch.gt(a, other=b) * a.sum(axis=1, keepdims=True),
    "clamp at its bounds": lambda a, b: a.clamp(-1, 1) + b.clamp_min(0) + (a - b).clamp(max=0),
    "clamp at a tensor": lambda a, b: a.clamp(min=b),
    "comparison in place": lambda a, b: (a - b).detach().gt_(0).add((a + b).detach().lt_(1)) * a,
    "inplace by position": lambda a, b: functional.leaky_relu(a - b, 0.3, True),
    "an empty part": lambda a, b: torch.cat([a[:, :2], a.new_zeros(0), b[:, 2:]], 1),
}
UNFUSED_FORMULAS = {
    "a shape that changes": lambda a, b: (a * b).unsqueeze_(1).sum(1),
    "torch.func": lambda a, b: torch.func.vmap(torch.sin)(a) * b,
}


@pytest.mark.parametrize("name", [*EDGE_FORMULAS, *UNFUSED_FORMULAS])
def test_spellings_of_edge_work(name):
    formula = (EDGE_FORMULAS | UNFUSED_FORMULAS)[name]

    def model(x, index):
        return torch.zeros_like(x).index_add(0, index[1], formula(x[index[0]], x[index[1]]))

    whole_numbers = floats(NODES, 4).detach().round().requires_grad_()
    check(model, whole_numbers, edges(), fused=name in EDGE_FORMULAS)


def test_an_index_that_changes_after_it_was_copied():
    def model(x, index):
        source, target = index[0] + 1, index[1] + 1
        wide = [own[:, None].repeat(1, 4) for own in (source, target)]
        source.zero_(), target.zero_()
        return torch.zeros_like(x).scatter_add(0, wide[1], x.gather(0, wide[0])) + target.sum()

    check(model, floats(NODES, 4), edges(), fused=0)


def test_a_result_has_the_strides_and_history_of_eager_mode():
    def model(x, index):
        by_columns = x.new_zeros(4, NODES).T.index_add_(0, index[1], x[index[0]])
        return by_columns, x.new_zeros(NODES, 4).index_add(0, index[1], x[index[0]].detach())

    args = floats(NODES, 4), edges()
    pairs = zip(torch.compile(model, backend="raddle")(*args), model(*args), strict=True)
    for ours, eager in pairs:
        assert_close(ours, eager, check_stride=True)
        assert ours.requires_grad == eager.requires_grad


def test_a_batch_of_output_gradients():
    x, index, dys = floats(NODES, 4), edges(), floats(3, NODES, 4)

    def gradients(y):
        return torch.func.vmap(lambda dy: torch.autograd.grad(y, x, dy, retain_graph=True))(dys)

    fused = torch.compile(summed, backend="raddle")(x, index)
    assert_close(gradients(fused), gradients(summed(x, index)))


def test_explaining_leaves_room_to_compile():
    args = floats(NODES, 4), edges()
    assert all("Fused" in rt.explain(summed, *args) for _ in range(10))
    check(summed, *args)


def test_a_mode_is_refused():
    with pytest.raises(Exception, match='the only option is "dense"'):
        torch.compile(summed, backend="raddle", mode="max-autotune")(floats(NODES, 4), edges())


def test_second_derivatives():
    def forces(energy, positions, index):
        (first,) = torch.autograd.grad(energy(positions, index).sum(), positions, create_graph=True)
        return first, torch.autograd.grad(first.square().sum(), positions)

    def energy(positions, index):
        squares = (positions[index[0]] - positions[index[1]]).square().sum(1)
        return positions.new_zeros(NODES).index_add_(0, index[1], torch.exp(-squares)).tanh()

    arguments = floats(NODES, 3), edges()
    assert_close(forces(check(energy, *arguments), *arguments), forces(energy, *arguments))


def test_an_edit_of_the_index_is_noticed():
    x, index = floats(NODES, WIDTH), edges()
    compiled = check(summed, x, index)
    index.numpy()[:, :100] = 3
    assert_close(outcome(compiled, (x, index)), outcome(summed, (x, index)))
    with torch.inference_mode():
        assert_close(compiled(x, index.flip(0)), summed(x, index.flip(0)))
    assert_close(outcome(compiled, (x, index.flip(0))), outcome(summed, (x, index.flip(0))))


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_new_graph_at_every_step(dynamic):
    layers = geometric.GATConv(W, 4, heads=2), geometric.GCNConv(8, 8), geometric.SAGEConv(8, 3)
    model = geometric.Sequential("x, index", [(own, "x, index -> x") for own in layers]).double()
    compiled = torch.compile(model, backend="raddle", dynamic=dynamic)
    for nodes, count in [(300, 1500), (211, 900), (350, 1700), (40, 0)]:
        args = floats(nodes, W), edges(nodes, count)
        assert_close(outcome(compiled, args), outcome(model, args))
    with torch.profiler.profile() as profile:
        compiled(floats(100, W), edges(100, 777))
    names = [event.name for event in profile.events()]
    assert names.count("raddle::run_computation") == 3
    assert "aten::index_select" not in names


def test_changes_in_place_keep_their_order():
    def model(x, index, totals):
        h = x * 2
        rows = h[index[0]]
        h[:7] = 0
        rows[0] = 5
        with torch.no_grad():
            scale = rows.abs() + 1
        totals.index_add_(0, index[1], rows.detach())
        first = torch.zeros_like(x).index_add_(0, index[1], rows / scale)
        return first.relu_() + summed(h, index)

    x, index, totals = floats(NODES, 4), edges(), torch.zeros(2, NODES, 4, dtype=torch.float64)
    compiled = torch.compile(model, backend="raddle")
    found, expected = totals[0].clone(), totals[1].clone()
    assert_close(outcome(compiled, (x, index, found)), outcome(model, (x, index, expected)))
    assert_close(found, expected)
    text = rt.explain(model, x, index, found)
    assert text.count("Fused: ") == 2
    assert "because it changes a tensor that is an input" in text


def test_a_result_that_derives_from_the_indices_is_new_each_time():
    def model(x, index):
        return summed(x, index), index[0] + 1

    x, index, compiled = floats(NODES, 4), edges(), torch.compile(model, backend="raddle")
    compiled(x, index)[1].zero_()
    assert_close(compiled(x, index), model(x, index))


def test_a_bad_index_raises():
    x, index = floats(NODES, 4), edges()
    compiled = check(summed, x, index)
    for row in (0, 1):
        bad = index.clone()
        bad[row, 9] = NODES
        with pytest.raises(IndexError, match=f"index {NODES} is out of bounds"):
            compiled(x, bad)


def test_what_is_not_fused_still_runs_and_is_explained():
    def model(x, index):
        rows = functional.layer_norm(x[index[0]], (4,))
        by_columns = torch.zeros_like(x.T).index_add(1, index[1], rows.T)
        return torch.zeros_like(x).index_add(0, index[1], rows * 2) + by_columns.T

    x, index = floats(NODES, 4), edges()
    check(model, x, index)
    text = rt.explain(model, x, index)
    assert "because it works along axis 1, and not along the first" in text
    assert "because raddle has no formula for layer_norm" in text
    check(lambda x: x.sin(), x, fused=0)


def test_small_graphs_run_unfused(monkeypatch):
    monkeypatch.delenv("RADDLE_TORCH_MIN_FUSED")
    check(geometric.GATConv(W, 8).double(), floats(NODES, W), edges(), fused=0)


def test_autocast():
    model, x, index = geometric.GATConv(W, 8), floats(NODES, W).float(), edges()
    with torch.autocast("cpu", torch.bfloat16):
        found, expected = torch.compile(model, backend="raddle")(x, index), model(x, index)
    assert_close(found, expected, atol=0.05, rtol=0.05)


def test_inductor_compiles_the_rest():
    model, args = geometric.SAGEConv(W, 8).double(), (floats(NODES, W), edges())
    compiled = torch.compile(model, backend="raddle", options={"dense": "inductor"})
    assert_close(outcome(compiled, args), outcome(model, args))


def test_training_on_zacharys_karate_club_reaches_the_same_accuracy():
    club = library("torch_geometric.datasets").KarateClub()[0]
    untrained = geometric.GCN(34, 16, 2, 4, dropout=0.2)

    def trained(compile_model):
        torch.manual_seed(2)
        model = copy.deepcopy(untrained)
        forward, optimizer = compile_model(model), torch.optim.Adam(model.parameters(), 0.02)
        for _ in range(60):
            optimizer.zero_grad()
            scores = forward(club.x, club.edge_index)
            functional.cross_entropy(scores[club.train_mask], club.y[club.train_mask]).backward()
            optimizer.step()
        model.eval()
        return (forward(club.x, club.edge_index).argmax(1) == club.y).float().mean().item()

    accuracy = trained(lambda model: torch.compile(model, backend="raddle"))
    assert accuracy == trained(lambda model: model) > 0.7


def test_the_back_end_needs_no_import_and_no_c_compiler():
    program = """if True:
        import os, torch
        os.environ.update(CXX="/no/compiler", RADDLE_TORCH_MIN_FUSED="0")
        f = torch.compile(lambda x, i: (x * 0).index_add(0, i, x[i]), backend="raddle")
        print(*f(torch.ones(3), torch.tensor([2, 0, 2, 2])).tolist())
    """
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert np.array(printed.stdout.split(), float).tolist() == [1, 0, 3]
