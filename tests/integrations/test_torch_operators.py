"""Gathers, broadcasts, running sums and attention heads, and the work that backward saves."""

import functools
import gc

import pytest
import raddle as rd
from support.requirements import library

from integrations import test_torch_transforms as transforms
from integrations.test_torch_transforms import (
    COUNT,
    IDS,
    INDICES,
    KEPT,
    KEPT_MEMBERS,
    SEGMENTS,
    floats,
    reference,
    value_and_gradient,
)

torch = library("torch")
rt = library("raddle.torch")
assert_close = torch.testing.assert_close
# PyTorch emits warnings unrelated to raddle here, so do not treat warnings as errors.
pytestmark = pytest.mark.filterwarnings("default")

CONSECUTIVE = rd.Segments.from_lengths([2, 0, 3, 2])
SORTED, LENGTHS = IDS.sort()[0], IDS.bincount().double()[:, None]
CONSTANT = floats(7, 2, seed=4)
# Says whether row `j` is in the group of row `i`, and not after it.
PRECEDES = (IDS[:, None] == IDS).tril()


def by_head(x):
    return torch.stack([x, x.cos()], 2)


def head_weights(x):
    return x.square() + 1


# Each entry is a pair of functions of a 7 x 2 tensor: one uses raddle, and one only PyTorch.
CALLS = {
    "gather": (lambda x: rt.gather(x, INDICES[1:].view(2, 3)), lambda x: x[INDICES[1:].view(2, 3)]),
    "broadcast": (lambda x: rt.segment_broadcast(x[:COUNT], IDS), lambda x: x[IDS]),
    "broadcast-consecutive": (
        lambda x: rt.segment_broadcast(x[:COUNT], CONSECUTIVE) * x,
        lambda x: x[SORTED] * x,
    ),
    "cumsum": (lambda x: rt.segment_cumsum(x, SEGMENTS), lambda x: PRECEDES.to(x) @ x),
    "cumsum-reverse": (
        lambda x: rt.segment_cumsum(x, IDS, reverse=True, count=COUNT),
        lambda x: PRECEDES.to(x).T @ x,
    ),
    "gather_csr": (
        lambda x: rt.gather_csr(x[:COUNT], torch.tensor([0, 2, 2, 5, 7]), x.sin()),
        lambda x: x[SORTED],
    ),
    "scatter_std": (
        lambda x: rt.gather_coo(rt.scatter_std(x, IDS, 0, None, COUNT, False), IDS),
        lambda x: (reference(x, "std") * (LENGTHS / (LENGTHS + 1e-6)).sqrt().to(x))[IDS],
    ),
    "scatter_log_softmax": (
        lambda x: (
            rt.scatter_log_softmax(x, IDS, 0, dim_size=COUNT)
            + rt.scatter_logsumexp(x.sin(), IDS, 0, dim_size=COUNT)[IDS]
        ),
        lambda x: x + (reference(x.sin(), "logsumexp") - reference(x, "logsumexp"))[IDS],
    ),
    "heads": (
        lambda x: rt.segment_reduce(by_head(x), SEGMENTS, "sum", indices=INDICES, weights=x),
        lambda x: reference(by_head(x)[INDICES] * x[..., None], "sum"),
    ),
    "heads-mean-where": (
        lambda x: rt.segment_reduce(
            x, SEGMENTS, "mean", weights=head_weights(x), where=KEPT, empty=x[0]
        ),
        lambda x: (
            reference(x * head_weights(x), "sum", x[0], KEPT_MEMBERS)
            / reference(head_weights(x), "sum", 1.0, KEPT_MEMBERS)
        ),
    ),
    "constant-weights": (
        lambda x: rt.segment_reduce(x, SEGMENTS, "sum", weights=CONSTANT[:, 0].to(x)),
        lambda x: reference(x * CONSTANT[:, :1].to(x), "sum"),
    ),
    "constant-values": (
        lambda x: rt.segment_reduce(CONSTANT.to(x), SEGMENTS, "sum", weights=x[:, 0]),
        lambda x: reference(CONSTANT.to(x) * x[:, :1], "sum"),
    ),
}
every_call = pytest.mark.parametrize(("ours", "theirs"), CALLS.values(), ids=CALLS)


@every_call
@pytest.mark.parametrize("transform", transforms.TRANSFORMS.values(), ids=transforms.TRANSFORMS)
def test_transforms(ours, theirs, transform):
    assert_close(transform(ours, floats(7, 2)), transform(theirs, floats(7, 2)))


@every_call
def test_meta_tensors(ours, theirs):
    transforms.test_meta_tensors(ours, theirs)


def test_one_compiled_graph():
    def everything(x):
        return torch.cat([ours(x).flatten() for ours in calls])

    calls = [
        ours for name, (ours, _) in CALLS.items() if not name.startswith(("constant", "scatter"))
    ]
    compiled = torch.compile(everything, fullgraph=True, backend="aot_eager")
    x = floats(7, 2)
    assert_close(value_and_gradient(compiled, x), value_and_gradient(everything, x))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.bfloat16, torch.complex64])
def test_other_dtypes(dtype):
    x = (torch.arange(14).reshape(7, 2) % 3).to(dtype)
    assert_close(rt.gather(x, INDICES), x[INDICES])
    assert_close(rt.segment_broadcast(x[:COUNT], SEGMENTS), x[IDS])
    assert_close(rt.segment_cumsum(x, IDS * 0), x.cumsum(0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: rt.gather(x, IDS + 5), "7"),
        (lambda x: rt.gather(x, KEPT), "indices must be integers"),
        (lambda x: rt.segment_broadcast(x, SEGMENTS), r"4 segments, but .* \(7, 2\)"),
        (lambda x: rt.segment_broadcast(x[0, 0], IDS), "is 0-d"),
        (lambda x: rt.segment_reduce(x, IDS, "sum", weights=x[:, :1]), r"weights has shape \(7, 1"),
        (lambda x: rt.segment_reduce(x, IDS, "sum", weights=x[1:]), "needs 7 rows"),
        (lambda x: rt.segment_reduce(x, IDS, "max", weights=x), "weights"),
    ],
)
def test_bad_operands_are_named(call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        call(floats(7, 2))


def graph(edges, nodes=50):
    generator = torch.Generator().manual_seed(edges)
    return torch.randint(nodes, (2, edges), generator=generator)


@pytest.mark.parametrize("needed", ["values", "weights", "values weights"])
@pytest.mark.parametrize(
    ("op", "edges", "heads", "is_gathered", "dtype"),
    [
        ("mean", 40, (), True, torch.complex128),
        ("mean", 40, (2, 4), False, torch.float64),
        ("mean", 5000, (), True, torch.float64),
        # These are large enough for the compiled loops.
        ("sum", 9000, (2,), True, torch.float64),
        ("sum", 9000, (2,), False, torch.float64),
        ("sum", 9000, (2,), True, torch.bfloat16),
    ],
)
def test_weighted_gradients(op, edges, heads, is_gathered, dtype, needed):
    def theirs(x, w):
        w = w.reshape(*w.shape, *[1] * (x.dim() - w.dim()))
        terms = (x[sources] if is_gathered else x) * w
        sums = terms.new_zeros(51, *x.shape[1:]).index_add(0, targets, terms)
        totals = w.new_zeros(51, *w.shape[1:]).index_add(0, targets, w)
        return sums if op == "sum" else sums / totals.where(totals != 0, 1)

    def ours(x, w):
        options = {"indices": sources if is_gathered else None, "weights": w, "count": 51}
        return rt.segment_reduce(x, targets, op, empty=0 if op == "mean" else None, **options)

    def outcome(function, x, w):
        x, w = x.requires_grad_("values" in needed), w.requires_grad_("weights" in needed)
        y = function(x, w)
        dy = floats(*y.shape, seed=1, dtype=dtype).to(y.dtype)
        return y, *torch.autograd.grad(y, [z for z in (x, w) if z.requires_grad], dy)

    sources, targets = graph(edges)
    sources = sources - 25
    x = floats(50 if is_gathered else edges, 2, 4, 16, dtype=dtype)
    w = head_weights(floats(edges, *heads, dtype=dtype.to_real()))
    wide = [z.to(torch.promote_types(z.dtype, torch.float64), copy=True) for z in (x, w)]
    tolerances = {"rtol": 0.01, "atol": 1e-3} if dtype == torch.bfloat16 else {}
    for found, expected in zip(outcome(ours, x, w), outcome(theirs, *wide), strict=True):
        assert found.dtype in (dtype, dtype.to_real())
        assert_close(found, expected.to(found.dtype), **tolerances)


class LargestResult(torch.utils._python_dispatch.TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        results = op(*args, **(kwargs or {}))
        if op.namespace == "raddle":
            self.size = max(
                self.size, *(x.numel() for x in torch.utils._pytree.tree_leaves(results))
            )
        return results


def test_unneeded_gradients_are_skipped():
    # No machine has the memory for the gradient of this table.
    table, w = floats(1, 2).expand(10**14, 2), floats(7).requires_grad_()
    for sparse in (False, True):
        pooled = rt.segment_reduce(table, IDS, "sum", indices=IDS, weights=w, sparse=sparse)
        assert_close(torch.autograd.grad(pooled.sum(), w)[0], table[0].sum().expand(7))
    x, (sources, targets) = floats(50).requires_grad_(), graph(500)
    hidden = x * 2
    pooled = rt.segment_reduce(hidden, targets, "sum", indices=sources, weights=floats(500))
    # Only the weights' gradient would read the values.
    hidden.zero_()
    with LargestResult() as largest:
        pooled.sum().backward()
    assert largest.size == 50


@pytest.fixture
def plans(monkeypatch):
    """A list that grows whenever a transposed plan is built for the cache."""
    transposed, built = library("raddle.torch._transposed"), []
    build = transposed.uses_of_all_rows
    monkeypatch.setattr(transposed, "uses_of_all_rows", lambda *a: built.append(0) or build(*a))
    return built


@pytest.mark.parametrize("is_fused", [False, True])
def test_the_transposed_plan_is_kept_until_the_indices_change(plans, is_fused):
    def check(targets):
        def theirs(x):
            return x.new_zeros(50, 2).index_add(0, targets, x[edges[0]])

        def ours(x):
            if is_fused:
                return rt.segment_reduce(x, targets, "sum", indices=edges[0], count=50)
            return rt.segment_reduce(rt.gather(x, edges[0]), targets, "sum", count=50)

        assert_close(*[value_and_gradient(f, floats(50, 2)) for f in (ours, theirs)])

    edges = graph(5000)
    check(edges[1])
    check(edges[1].flip(0))
    assert len(plans) == 1
    edges.numpy()[0, -1] ^= 1
    check(edges[1])
    assert len(plans) == 2


def test_the_cache_of_transposed_plans_is_bounded(plans, monkeypatch):
    transposed, x = library("raddle.torch._transposed"), floats(50).requires_grad_()
    # This is room for two plans.
    monkeypatch.setattr(transposed, "_CACHE_BYTES", 300_000)
    graphs = [graph(edges) for edges in (5000, 5001, 5002, 20_000)]
    for nth, total in [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (0, 4), (1, 5), (3, 6)]:
        rt.gather(x, graphs[nth][0]).sum().backward()
        assert len(plans) == total
    assert len(transposed._CACHE) == 2
    graphs.clear()
    gc.collect()
    assert not transposed._CACHE


def threads_after_a_call(_):
    before = rd.get_num_threads()
    rt.scatter_sum(torch.ones(7), IDS)
    return before, rd.get_num_threads()


def choose_threads(count, _):
    rd.set_num_threads(count)


@pytest.mark.parametrize(
    ("context", "chosen", "expected"),
    [("fork", None, (1, 1)), ("fork", 3, (3, 3)), ("spawn", None, (5, 1))],
)
def test_loader_workers_use_one_thread(monkeypatch, context, chosen, expected):
    monkeypatch.setenv("RADDLE_NUM_THREADS", "5")
    threads = rd.get_num_threads()
    loader = torch.utils.data.DataLoader(
        range(1),
        num_workers=1,
        multiprocessing_context=context,
        timeout=120,
        collate_fn=threads_after_a_call,
        worker_init_fn=chosen and functools.partial(choose_threads, chosen),
    )
    assert list(loader) == [expected]
    assert threads_after_a_call(None) == (threads, threads)


def operator_samples():
    x, w, dy = (floats(*shape).requires_grad_() for shape in [(7, 2), (7, 2), (COUNT, 2)])
    offsets, seven = torch.tensor([0, 2, 2, 5, 7]), torch.empty(7, 0)
    heads = offsets, IDS, "sum", INDICES, w, None, None
    step = INDICES[:4], dy.detach(), 0.1
    return [
        ("last_offset", (offsets,)),
        ("gather_rows", (x, INDICES)),
        ("gather_rows_backward", (x, INDICES, seven)),
        ("segment_broadcast", (dy, offsets, None, seven)),
        ("segment_cumsum", (x, offsets, IDS, True)),
        ("segment_reduce", (x, *heads, None, False)),
        ("segment_reduce_backward", (dy, x, *heads, False, True)),
        ("sgd_step_", (floats(7, 2), *step)),
        ("adagrad_step_", (floats(7, 2), floats(7, 2).abs(), *step, 1e-3)),
        ("scatter", (x, IDS, 0, None, COUNT, "mean")),
        ("scatter", (x.detach(), IDS, 0, floats(COUNT, 2), None, "sum")),
        ("scatter_extremes", (x, IDS, 0, None, COUNT, "max")),
        ("scatter_std", (x, IDS, 0, None, COUNT, True)),
        ("scatter_logsumexp", (x, IDS, 0, None, COUNT, 0.0)),
        ("scatter_softmax", (x, IDS, 0, COUNT)),
        ("scatter_log_softmax", (x, IDS, 0, 0.0, COUNT)),
        ("segment_coo", (x, IDS, None, COUNT, "sum")),
        ("segment_csr", (x, offsets, None, "sum")),
        ("segment_csr_extremes", (x, offsets, None, "min")),
        ("gather_coo", (dy, IDS, None)),
        ("gather_csr", (dy, offsets, None)),
        ("pool_bags", (IDS, x, offsets, "mean", False, None, True, 2)),
    ]


@pytest.mark.parametrize(
    ("name", "args"), operator_samples(), ids=[name for name, _ in operator_samples()]
)
def test_opcheck(name, args):
    transforms.test_opcheck(name, args)
