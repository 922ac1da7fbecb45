"""`raddle.torch` under PyTorch's transforms and tracers, against formulas in pure PyTorch."""

import io

import pytest
import raddle as rd
from support.requirements import library

torch = library("torch")
rt = library("raddle.torch")
make_fx = library("torch.fx.experimental.proxy_tensor").make_fx
forward_ad = torch.autograd.forward_ad
assert_close = torch.testing.assert_close
# PyTorch emits warnings unrelated to raddle here, so do not treat warnings as errors.
pytestmark = pytest.mark.filterwarnings("default")

# Group 1 is empty.
IDS, COUNT = torch.tensor([2, 0, 2, 3, 0, 2, 3]), 4
OTHER_IDS = torch.tensor([1, 1, 0, 3, 3, 0, 1])
INDICES = torch.tensor([1, 5, 3, 0, -1, 2, 4])
FORMULAS = {
    "sum": lambda x: x.sum(0),
    "mean": lambda x: x.mean(0),
    "prod": lambda x: x.prod(0),
    "max": lambda x: x.amax(0),
    "min": lambda x: x.amin(0),
    "first": lambda x: x[0],
    "last": lambda x: x[-1],
    "logsumexp": lambda x: x.logsumexp(0),
    "var": lambda x: x.var(0, correction=0),
    "std": lambda x: x.var(0, correction=0).sqrt(),
}


def floats(*shape, seed=0, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def members(ids):
    return [[row for row, id in enumerate(ids.tolist()) if id == group] for group in range(COUNT)]


MEMBERS = members(IDS)


def reference(x, op, empty=0.0, groups=MEMBERS):
    blank = x.new_zeros(x.shape[1:]) + empty
    return torch.stack([FORMULAS[op](x[rows]) if rows else blank for rows in groups])


def reference_softmax(x):
    return (x - reference(x, "logsumexp")[IDS]).exp()


def reference_weighted_mean(x, w, groups=MEMBERS):
    return reference(x * w[:, None], "sum", 0.0, groups) / reference(w, "sum", 1.0, groups)[:, None]


def reduction(op, groups, indices):
    return (
        lambda x: rt.segment_reduce(x, groups, op, indices=indices, empty=0, count=COUNT),
        lambda x: reference(x if indices is None else x[indices], op),
    )


# This mask excludes the first row of group 2, and every row of group 3.
KEPT, KEPT_MEMBERS = torch.tensor([0, 1, 1, 0, 1, 1, 0]).bool(), [[1, 4], [], [2, 5], []]


def padded(x):
    """Adds NaN to the rows that `KEPT` excludes. Gradients still flow through those rows."""
    padding = torch.where(KEPT, 0, torch.nan).to(x)
    return x + (padding if x.dim() == 1 else padding[:, None])


def masked(op):
    return (
        lambda x: rt.segment_reduce(padded(x), IDS, op, where=KEPT, empty=x[0], count=COUNT),
        lambda x: reference(x, op, x[0], KEPT_MEMBERS),
    )


def weights_from(x):
    return x[:, 0].square() + 1


SEGMENTS = rd.Segments.from_ids(IDS)
BAGS = [[0, 1], [], [2, 3, 4, 5, 6]]
# Each entry is a pair of functions of a 7 x 2 tensor: one uses raddle, and one only PyTorch.
CALLS = {op: reduction(op, IDS, None) for op in FORMULAS}
CALLS |= {f"{op}-indices": reduction(op, SEGMENTS, INDICES) for op in FORMULAS}
CALLS |= {f"{op}-where": masked(op) for op in FORMULAS}
CALLS |= {
    "weighted-where": (
        lambda x: rt.segment_reduce(
            x,
            SEGMENTS,
            "mean",
            indices=torch.where(KEPT, INDICES, 99),
            weights=padded(weights_from(x)),
            where=KEPT,
            empty=0,
        ),
        lambda x: reference_weighted_mean(x[INDICES], weights_from(x), KEPT_MEMBERS),
    ),
    "weighted-sum": (
        lambda x: rt.segment_reduce(x, SEGMENTS, "sum", indices=INDICES, weights=weights_from(x)),
        lambda x: reference(x[INDICES] * weights_from(x)[:, None], "sum"),
    ),
    "weighted-mean": (
        lambda x: rt.segment_reduce(x, IDS, "mean", weights=weights_from(x), empty=0, count=COUNT),
        lambda x: reference_weighted_mean(x, weights_from(x)),
    ),
    "empty": (
        lambda x: rt.segment_reduce(x, SEGMENTS, "max", empty=x[0].sin()),
        lambda x: reference(x, "max", x[0].sin()),
    ),
    "softmax": (lambda x: rt.segment_softmax(x, SEGMENTS), reference_softmax),
    "scatter_softmax": (lambda x: rt.scatter_softmax(x.T, IDS, 1, COUNT).T, reference_softmax),
    "scatter_max": (
        lambda x: rt.scatter_max(x, IDS, 0, None, COUNT)[0],
        lambda x: reference(x, "max"),
    ),
    "scatter_min-out": (
        lambda x: rt.scatter_min(x, IDS, 0, x[:COUNT].cos())[0],
        lambda x: reference(x, "min", 9.0).minimum(x[:COUNT].cos()),
    ),
    "scatter_mul-out": (
        lambda x: rt.scatter_mul(x, IDS, 0, x[:COUNT] * 2),
        lambda x: reference(x, "prod", 1.0) * x[:COUNT] * 2,
    ),
    "scatter_sum-scalars": (
        lambda x: rt.scatter_sum(x[:, 1], IDS, dim_size=COUNT),
        lambda x: reference(x[:, 1], "sum"),
    ),
    "scatter_mean-lines": (
        lambda x: rt.scatter_mean(x, torch.stack([IDS, OTHER_IDS], 1), 0, dim_size=COUNT),
        lambda x, others=members(OTHER_IDS): torch.stack(  # noqa: B008
            [reference(x[:, 0], "mean"), reference(x[:, 1], "mean", groups=others)], 1
        ),
    ),
    "segment_csr": (
        lambda x: rt.segment_csr(x, torch.tensor([1, 3, 3, 6]), reduce="mean"),
        lambda x: reference(x, "mean", groups=[[1, 2], [], [3, 4, 5]]),
    ),
    "embedding_bag": (
        lambda x: rt.embedding_bag(
            IDS, x, torch.tensor([0, 2, 2]), mode="sum", per_sample_weights=weights_from(x)
        ),
        lambda x: reference(x[IDS] * weights_from(x)[:, None], "sum", groups=BAGS),
    ),
}
every_call = pytest.mark.parametrize(("ours", "theirs"), CALLS.values(), ids=CALLS)


def loss(f):
    return lambda x: f(x).sin().sum()


def directional(f):
    return lambda x: torch.func.jvp(f, (x,), (floats(7, 2, seed=1),))[1]


def with_dual_tensors(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, x.cos()))).tangent


class Module(torch.nn.Module):
    def __init__(self, f):
        super().__init__()
        self.f = f

    def forward(self, x, ids=None):
        return self.f(x) if ids is None else self.f(x, ids)


def value_and_gradient(f, x):
    x = x.clone().requires_grad_()
    y = f(x)
    return y, *torch.autograd.grad(y.sin().sum(), x)


def other_input():
    return floats(7, 2, seed=2)


func = torch.func
TRANSFORMS = {
    "backward": value_and_gradient,
    "dual": with_dual_tensors,
    "grad": lambda f, x: func.grad(loss(f))(x),
    "jacrev": lambda f, x: func.jacrev(f)(x),
    "jacfwd": lambda f, x: func.jacfwd(f)(x),
    "hessian": lambda f, x: func.hessian(loss(f))(x),
    "jvp-of-jvp": lambda f, x: directional(directional(loss(f)))(x),
    "third-order": lambda f, x: func.grad(directional(loss(func.grad(loss(f)))))(x),
    "vmap": lambda f, x: func.vmap(f, 2)(torch.stack([x, x * 2, -x], 2)),
    "per-sample": lambda f, x: func.vmap(func.grad(loss(f)))(torch.stack([x, x.cos()])),
    "functionalize": lambda f, x: func.functionalize(lambda x: f(x.clone().mul_(2)))(x),
    "make_fx": lambda f, x: make_fx(func.grad(loss(f)))(other_input())(x),
    "jit.trace": lambda f, x: value_and_gradient(torch.jit.trace(f, other_input()), x),
    "export": lambda f, x: value_and_gradient(
        torch.export.export(Module(f), (other_input(),)).module(), x
    ),
}


@every_call
@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_transforms(ours, theirs, transform):
    assert_close(transform(ours, floats(7, 2)), transform(theirs, floats(7, 2)))


@every_call
def test_derivatives_match_finite_differences(ours, theirs):
    x = floats(7, 2).requires_grad_()
    assert torch.autograd.gradcheck(
        ours,
        x,
        check_forward_ad=True,
        check_batched_grad=True,
        check_batched_forward_grad=True,
        fast_mode=True,
    )
    assert torch.autograd.gradgradcheck(
        ours, x, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True
    )


@pytest.mark.parametrize("op", ["sum", "mean", "prod", "last"])
def test_complex_derivatives(op):
    def call(x, w):
        weights = w * w + 1 if op in ("sum", "mean") else None
        return rt.segment_reduce(x, IDS, op, indices=INDICES, weights=weights, empty=w[0])

    operands = floats(7, 2, dtype=torch.complex128).requires_grad_(), floats(7).requires_grad_()
    assert torch.autograd.gradcheck(call, operands, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(call, operands, check_fwd_over_rev=True, fast_mode=True)
    usual, tracked = (
        torch.autograd.grad(call(*operands).abs().sum(), operands, create_graph=tracks)
        for tracks in (False, True)
    )
    assert_close(tracked, usual)


def test_products_with_zeros_have_exact_derivatives():
    x, ids = torch.tensor([0.0, 3, 0, 5, 2]), torch.tensor([0, 0, 0, 1, 1])
    assert_close(
        func.hessian(lambda x: rt.scatter_mul(x, ids).sum())(x),
        func.hessian(lambda x: x[0] * x[1] * x[2] + x[3] * x[4])(x),
    )


@pytest.mark.parametrize("op", FORMULAS)
def test_both_backward_passes_agree_on_ties_and_infinities(op):
    inf = float("inf")
    x = torch.tensor([1, 2, 1, -inf, 2, 0, 3.0], requires_grad=True)
    y = rt.segment_reduce(x, IDS, op, empty=0)
    usual, tracked = (
        torch.autograd.grad(y, x, torch.ones(COUNT), True, tracks) for tracks in (False, True)
    )
    assert_close(tracked, usual, equal_nan=True)


def test_a_sparse_gradient_can_be_differentiated():
    def curvature(sparse):
        x = floats(7, 2).requires_grad_()
        y = rt.segment_reduce(x, IDS, "var", indices=INDICES, empty=0, sparse=sparse)
        (dx,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
        assert dx.is_sparse == sparse
        return torch.autograd.grad(dx.to_dense().square().sum(), x)[0].to_dense()

    assert_close(curvature(True), curvature(False))


def test_vmap_over_groups_indices_and_weights():
    def call(x, ids, indices, w):
        return rt.segment_reduce(x, ids, "sum", indices=indices, weights=w, count=COUNT).sin().sum()

    x, batches = (
        floats(7, 2),
        (torch.stack([IDS, OTHER_IDS]), torch.stack([INDICES, IDS]), floats(2, 7)),
    )
    gradients = func.grad(call, (0, 3))
    one_by_one = [gradients(x, *sample) for sample in zip(*batches, strict=True)]
    assert_close(
        func.vmap(gradients, (None, 0, 0, 0))(x, *batches),
        tuple(map(torch.stack, zip(*one_by_one, strict=True))),
    )
    with pytest.raises(ValueError, match="pass count or dim_size"):
        func.vmap(lambda ids: rt.scatter_sum(x, ids, 0))(torch.stack([IDS, IDS // 2]))


def by_index(x, ids):
    return (
        rt.scatter_mean(x, ids, 0),
        rt.scatter_mean(x[:, 0], ids),
        *rt.scatter_max(x, ids[:, None].expand(x.shape) + 0, 0),
        rt.scatter_sum(x, ids, 0, dim_size=x.shape[0] + 1),
        rt.segment_csr(x, ids.sort()[0]),
        rt.embedding_bag(ids[None], x),
    )


def exported(f, *args):
    rows = {0: torch.export.Dim.AUTO}
    return torch.export.export(Module(f), args, dynamic_shapes=(rows, rows)).module()


RECORDERS = {
    "jit.trace": lambda f, *args: torch.jit.trace(f, args),
    "make_fx": lambda f, *args: make_fx(f, tracing_mode="symbolic")(*args),
    "export": exported,
    "compile": lambda f, *_: torch.compile(f, fullgraph=True, dynamic=True, backend="aot_eager"),
}


@pytest.mark.parametrize("record", RECORDERS.values(), ids=RECORDERS)
def test_a_recording_keeps_no_ids_and_no_counts(record):
    recorded = record(by_index, floats(7, 2), IDS)
    for ids in (OTHER_IDS, IDS // 2, torch.tensor([8, 0, 0, 1, 5, 8, 2, 2, 2])):
        x = floats(len(ids), 2, seed=3)
        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            assert_close(recorded(x, ids), by_index(x, ids))


@pytest.mark.parametrize("recorder", ["jit.trace", "make_fx", "export"])
def test_a_recording_keeps_no_strides(recorder):
    x, index = floats(7, 2), torch.stack([IDS, OTHER_IDS], 1)
    recorded = RECORDERS[recorder](
        lambda x, index: rt.scatter_sum(x, index, 0, dim_size=COUNT), x, IDS[:, None].expand(7, 2)
    )
    assert_close(recorded(x, index), x.new_zeros(COUNT, 2).scatter_add(0, index, x))


def test_segments_beside_fake_tensors():
    ours, theirs = CALLS["softmax"]
    recorded = make_fx(ours, tracing_mode="fake")(other_input())
    assert_close(recorded(floats(7, 2)), theirs(floats(7, 2)))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_segments_in_one_compiled_graph(backend):
    def pooled(x, segments):
        attention = rt.segment_softmax(x * 2, segments)
        return rt.segment_reduce(attention, segments, "max", empty=-float("inf")).exp()

    torch.compiler.reset()
    compiled = torch.compile(pooled, fullgraph=True, backend=backend)
    for nth, ids in enumerate((IDS, OTHER_IDS, IDS.flip(0))):
        segments = rd.Segments.from_ids(ids)
        with torch.compiler.set_stance("fail_on_recompile" if nth else "default"):
            found = value_and_gradient(lambda x: compiled(x, segments), floats(7, 2))
        assert_close(found, value_and_gradient(lambda x: pooled(x, segments), floats(7, 2)))


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("name", ["dual", "hessian"])
def test_transforms_inside_a_compiled_graph(name, backend):
    torch.compiler.reset()
    (ours, theirs), transform = CALLS["weighted-mean"], TRANSFORMS[name]
    compiled = torch.compile(lambda x: transform(ours, x), fullgraph=True, backend=backend)
    assert_close(compiled(floats(7, 2)), transform(theirs, floats(7, 2)))


def test_graph_breaks():
    def call(x):
        return rt.embedding_bag(IDS[None], x, sparse=True) * rt.scatter_sum(x.detach(), IDS, 0)

    found = value_and_gradient(torch.compile(call, backend="aot_eager"), floats(7, 2))
    assert_close(found, value_and_gradient(call, floats(7, 2)))


@every_call
def test_meta_tensors(ours, theirs):
    x = floats(7, 2, dtype=torch.float32)
    for found, expected in zip(
        value_and_gradient(ours, x.to("meta")), value_and_gradient(theirs, x), strict=True
    ):
        assert (found.is_meta, found.shape, found.dtype) == (True, expected.shape, expected.dtype)


def test_meta_tensors_are_checked():
    x, ids = torch.ones(7, device="meta"), IDS.to("meta")
    assert rt.segment_reduce(x.int(), ids, "mean", count=9).dtype == torch.float64
    with pytest.raises(ValueError, match="pass count or dim_size"):
        rt.scatter_sum(x, ids)
    with pytest.raises(ValueError, match="weights has shape"):
        rt.segment_reduce(x, ids, "sum", weights=x[1:], count=COUNT)


@every_call
def test_autocast(ours, theirs):
    """Under autocast, a call keeps its operands' dtype and rounds its result only once."""
    x = floats(7, 2, dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        hidden = x @ torch.eye(2)
        wide, narrow = value_and_gradient(ours, x), value_and_gradient(ours, hidden)
    assert_close(wide, value_and_gradient(theirs, x))
    assert_close(narrow, value_and_gradient(ours, hidden), rtol=0, atol=0)
    assert narrow[0].dtype == torch.bfloat16


def operator_samples():
    x, w, dy = (floats(*shape).requires_grad_() for shape in [(7, 2), (7,), (COUNT, 2)])
    offsets, four = torch.tensor([0, 2, 2, 5, 7]), torch.empty(COUNT, 0)
    bag = offsets, IDS, "mean", INDICES, w, None
    return [
        ("plan_ids", (IDS, four)),
        ("plan_ids", (IDS, None)),
        ("sum_by_ids", (w, IDS, four)),
        ("sum_by_ids", (w, IDS, None)),
        ("line_ids", (torch.stack([IDS, OTHER_IDS]).T, None)),
        ("plan_lines", (offsets.expand(2, -1), torch.empty(7, 0))),
        ("plan_bags", (IDS, offsets[:-1], w, False)),
        ("segment_reduce", (x, *bag, dy[0].detach().requires_grad_(), None, False)),
        ("segment_reduce", (x, offsets, None, "argmax", None, None, None, None, 0, False)),
        ("segment_reduce_backward", (dy, x, *bag, None, True, True)),
        ("segment_reduce_backward", (dy, x, offsets, None, "var", *[None] * 4, True, False)),
        (
            "segment_reduce_sparse_backward",
            (dy.detach(), x.detach(), *bag[:4], None, None, None, False),
        ),
        ("segment_extreme_rows", (x, offsets, IDS, "min")),
        ("segment_softmax", (x, offsets, IDS)),
        ("segment_softmax_backward", (x, floats(7, 2, seed=1), offsets, IDS)),
    ]


@pytest.mark.parametrize(
    ("name", "args"), operator_samples(), ids=[name for name, _ in operator_samples()]
)
def test_opcheck(name, args):
    outcomes = torch.library.opcheck(getattr(torch.ops.raddle, name).default, args)
    assert set(outcomes.values()) == {"SUCCESS"}


def reloaded(value, save=torch.save, load=torch.load):
    file = io.BytesIO()
    save(value, file)
    file.seek(0)
    return load(file)


@pytest.mark.parametrize("ids", [[2, 0, 2], [0, 0, 3], []])
def test_torch_load_accepts_segments(ids):
    segments = rd.Segments.from_ids(ids)
    loaded, ragged = reloaded([segments, rd.Ragged(rd.ones(len(ids)), segments)])
    assert (loaded.ids.tolist(), len(loaded)) == (ids, len(segments))
    assert ragged.lengths.tolist() == segments.lengths.tolist()


def test_saved_graphs_keep_their_segments():
    (ours, theirs), x = CALLS["weighted-sum"], floats(7, 2)
    traced = reloaded(torch.jit.trace(ours, other_input()), torch.jit.save, torch.jit.load)
    program = torch.export.export(Module(ours), (other_input(),))
    program = reloaded(program, torch.export.save, torch.export.load)
    assert_close((traced(x), program.module()(x)), (theirs(x),) * 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, meta: rt.embedding_bag(torch.tensor([0, 1]), x, meta[:1]),
        lambda x, meta: rt.embedding_bag(
            torch.tensor([[0, 1]]), x, mode="sum", per_sample_weights=meta[None].float()
        ),
        lambda x, meta: rt.scatter_sum(x, meta, 0, dim_size=2),
        lambda x, meta: rt.segment_reduce(x, torch.tensor([0, 1]), "sum", count=2, weights=meta),
    ],
)
def test_one_operand_on_meta_is_refused(call):
    with pytest.raises(ValueError, match="meta"):
        call(torch.ones(2, 2), torch.zeros(2, dtype=torch.int64, device="meta"))


def test_equal_values_have_no_std_gradient():
    x, ids = torch.full((3,), 0.1, dtype=torch.float64), torch.zeros(3, dtype=torch.int64)
    assert torch.func.grad(lambda x: rt.segment_reduce(x, ids, "std").sum())(x).tolist() == [0] * 3
