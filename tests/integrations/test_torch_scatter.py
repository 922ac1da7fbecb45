"""torch_scatter's functions in `raddle.torch`, against a loop over the groups."""

import inspect

import numpy as np
import pytest
from support.processes import succeeds
from support.requirements import library
from test_docs import ROOT

from integrations.test_torch_transforms import RECORDERS, floats, reloaded

torch = library("torch")
rt = library("raddle.torch")
assert_close = torch.testing.assert_close
# PyTorch emits warnings unrelated to raddle here, so do not treat warnings as errors.
pytestmark = pytest.mark.filterwarnings("default")

NAMES = library("raddle.compat.torch_scatter").__all__
# Two lines of sorted ids, and their offsets. Each line has an empty group and a group of one.
INDEX = torch.tensor([[0, 0, 2, 2, 2, 3], [0, 1, 1, 1, 3, 3]])
INDPTR = torch.tensor([[0, 2, 2, 5, 6], [0, 1, 4, 4, 6]])
SHUFFLED = INDEX[:, [3, 0, 5, 1, 4, 2]]
INF = float("inf")


def by_loop(src, index, formula):
    """Applies `formula(rows, positions)` to each of the four groups along axis 1."""
    lines = [
        [formula(line[ids == group], (ids == group).nonzero()[:, 0]) for group in range(4)]
        for line, ids in zip(src, index.expand(2, -1), strict=True)
    ]
    return torch.stack([torch.stack(line) for line in lines])


def or_zero(formula):
    return lambda rows, _: formula(rows) if len(rows) else rows.sum(0)


def with_gradient(function, src):
    src = src.clone().requires_grad_()
    result = function(src)
    first = result[0] if isinstance(result, tuple) else result
    return result, torch.autograd.grad(first.sin().sum(), src)


@pytest.mark.parametrize("lines", [1, 2])
@pytest.mark.parametrize("layout", ["coo", "csr"])
@pytest.mark.parametrize("reduce", ["sum", "add", "mean", "min", "max"])
def test_sorted_reductions(reduce, layout, lines):
    def expected(src):
        if reduce not in ("min", "max"):
            return by_loop(
                src, index, or_zero(lambda x: x.mean(0) if reduce == "mean" else x.sum(0))
            )

        def position(rows, at):
            return at[getattr(rows, reduce)(0).indices] if len(rows) else torch.full((3,), 6)

        extreme = or_zero(lambda x: getattr(x, reduce)(0).values)
        return by_loop(src, index, extreme), by_loop(src, index, position)

    index, groups = INDEX[:lines], (INDEX if layout == "coo" else INDPTR)[:lines]
    function, src = getattr(rt, f"segment_{reduce}_{layout}"), floats(2, 6, 3)
    assert_close(with_gradient(lambda x: function(x, groups), src), with_gradient(expected, src))


def test_positions_count_from_the_start_of_the_axis():
    src, out = torch.tensor([9, 4, 7, 7, 9]), torch.full((2,), 8)
    found = rt.segment_max_csr(src, torch.tensor([1, 1, 4]), out)
    assert found[0] is out
    assert [x.tolist() for x in found] == [[0, 7], [5, 2]]


@pytest.mark.parametrize("lines", [1, 2])
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.int16])
def test_gathers(dtype, lines):
    src, index = (floats(2, 4, 3) * 9).to(dtype), INDEX[:lines]
    expected = src.gather(1, index[..., None].expand(2, 6, 3))
    for function, groups in [(rt.gather_coo, index), (rt.gather_csr, INDPTR[:lines])]:
        out = torch.ones_like(expected)
        assert function(src, groups, out) is out
        found = function(src, groups), out, function(src[0], groups[0])
        assert_close(found, (expected, expected, expected[0]), rtol=0, atol=0)
        if dtype == torch.float64:
            assert torch.autograd.gradcheck(
                function, (src.clone().requires_grad_(), groups), fast_mode=True
            )


def test_positions_outside_every_range():
    src, indptr = torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([[1, 2, 4], [0, 1, 2]])
    assert rt.gather_csr(src, indptr).tolist() == [[0, 1, 2, 2], [3, 4, 0, 0]]
    out = torch.full((2, 5), 9.0)
    assert rt.gather_csr(src, indptr, out).tolist() == [[9, 1, 2, 2, 9], [3, 4, 9, 9, 9]]


@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize("start", [None, 0.0, 2.0])
def test_std(unbiased, start):
    def std(rows, _):
        squares = (rows - rows.mean(0)).square().sum(0) + (start or 0)
        # The gradient of a group without spread is zero.
        return (
            (squares / (max(len(rows) - unbiased, 1) + 1e-6)).sqrt() if squares.any() else squares
        )

    def ours(src):
        out = None if start is None else torch.full((2, 4, 3), start, dtype=src.dtype)
        result = rt.scatter_std(src, SHUFFLED, 1, out, unbiased=unbiased)
        return result if out is None else out

    src = floats(2, 6, 3)
    assert_close(with_gradient(ours, src), with_gradient(lambda x: by_loop(x, SHUFFLED, std), src))


def test_std_of_integers():
    found = rt.scatter_std(torch.tensor([2**40, 2**40 + 2]), torch.tensor([0, 0]), unbiased=False)
    assert_close(found, torch.ones(1))


@pytest.mark.parametrize("eps", [0.0, 0.5])
def test_logsumexp_and_log_softmax(eps):
    def logsumexp(x):
        return ((x - x.amax(0)).exp().sum(0) + eps).log() + x.amax(0)

    def expected(src):
        return by_loop(src, SHUFFLED, or_zero(logsumexp))

    src, each_row = floats(2, 6, 3) + 1000, SHUFFLED[..., None].expand(2, 6, 3)
    assert_close(
        with_gradient(lambda x: rt.scatter_logsumexp(x, SHUFFLED, 1, eps=eps), src),
        with_gradient(expected, src),
    )
    assert_close(
        with_gradient(lambda x: rt.scatter_log_softmax(x, SHUFFLED, 1, eps), src),
        with_gradient(lambda x: x - expected(x).gather(1, each_row), src),
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_logarithms_of_extreme_values(dtype):
    src, index = torch.tensor([-INF, INF, np.nan, 1], dtype=dtype), torch.tensor([0, 1, 2, 4])
    found = rt.scatter_logsumexp(src, index)
    assert_close(found, src.new_tensor([-INF, INF, np.nan, 0, 1]), equal_nan=True)
    out = src.new_tensor([-5, 0, 0, -INF, 1])
    rt.scatter_logsumexp(src, index, out=out)
    assert_close(out, src.new_tensor([-5, INF, np.nan, -INF, 1 + np.log(2)]), equal_nan=True)
    large = src.new_tensor([1e7, 1e7 + 1, -INF])
    assert_close(rt.scatter_log_softmax(large, torch.tensor([0, 0, 0])), large.log_softmax(0))


def operands(name):
    """Returns the arguments of a call of any function."""
    src = floats(2, 4 if name.startswith("gather") else 6, 3)
    if name.startswith("scatter"):
        return src, SHUFFLED, 1
    return src, INDEX if name.endswith("coo") else INDPTR


@pytest.mark.parametrize("name", NAMES)
def test_script(name):
    function, (src, *rest) = getattr(rt, name), operands(name)
    scripted = torch.jit.script(function)
    expected = with_gradient(lambda x: function(x, *rest), src)
    # The later calls run the optimized graph.
    for _ in range(3):
        assert_close(with_gradient(lambda x: scripted(x, *rest), src), expected, rtol=0, atol=0)
    if "out" in inspect.signature(function).parameters:
        first = expected[0][0] if isinstance(expected[0], tuple) else expected[0]
        outs = torch.full_like(first, 0.5), torch.full_like(first, 0.5)
        scripted(src, *rest, out=outs[0])
        function(src, *rest, out=outs[1])
        assert_close(*outs)


def test_a_script_knows_that_out_is_written_and_returned():
    @torch.jit.script
    def twice(src, index):
        out = torch.zeros(2)
        rt.scatter_sum(src, index, 0, out)
        rt.scatter_sum(src, index, 0, out).mul_(10)
        return out

    loaded = reloaded(twice, torch.jit.save, torch.jit.load)
    for _ in range(3):
        assert loaded(torch.tensor([1.0, 2]), torch.tensor([1, 0])).tolist() == [40, 20]


@pytest.mark.parametrize("name", NAMES)
def test_no_rows(name):
    src, nothing = torch.ones(0, 3, requires_grad=True), torch.zeros(0, dtype=torch.int64)
    rest = (nothing, 0) if name.startswith("scatter") else (nothing,)
    result, (gradient,) = with_gradient(lambda x: getattr(rt, name)(x, *rest), src)
    assert (result[0] if isinstance(result, tuple) else result).shape == gradient.shape == (0, 3)


def several(x, ids):
    indptr = torch.searchsorted(ids.sort()[0], torch.arange(10))
    spread = rt.scatter_std(x, ids, 0, dim_size=9)
    return (
        rt.scatter_logsumexp(x, ids, 0),
        rt.scatter_log_softmax(x, ids, 0),
        rt.gather_coo(spread, ids),
        rt.gather_csr(spread, indptr),
        *rt.segment_min_csr(x.T, indptr[None]),
    )


@pytest.mark.parametrize("record", RECORDERS.values(), ids=RECORDERS)
def test_recordings_take_other_groups(record):
    recorded = record(several, floats(6, 2), SHUFFLED[0].clone())
    x, ids = floats(9, 2), torch.tensor([8, 0, 0, 1, 5, 8, 2, 2, 2])
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_close(recorded(x, ids), several(x, ids))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, t: rt.gather_coo(x, t([2])), r"ids\[0\] is 2"),
        (lambda x, t: rt.gather_coo(x, t([[-1]])), "index holds -1"),
        (lambda x, t: rt.gather_coo(x, t([0.5])), "index must be integers"),
        (lambda x, t: rt.gather_coo(x, t([0]), x), r"out has shape \(2, 3\)"),
        (lambda x, t: rt.gather_coo(x, t([0, 0]), x.long()), "out is torch.int64"),
        (lambda x, t: rt.gather_csr(x, t([0, 1])), "describes 1 groups, but src has 2"),
        (lambda x, t: rt.gather_csr(x, t([0, 2, 1])), "indptr holds 2"),
        (lambda x, t: rt.gather_csr(x, t([0, 1, 3]), x), "indptr holds 3"),
        (lambda x, t: rt.gather_csr(x, t(0)), "indptr has 0 dimensions"),
        (lambda x, t: rt.scatter_logsumexp(x.long(), t([0, 0]), 0), "src must hold floats"),
        (lambda x, t: rt.scatter_log_softmax(x.long(), t([0, 0]), 0), "src must hold floats"),
        (lambda x, t: rt.scatter_std(x, t([0, 0]), 0, x.long()), "out must hold floats"),
    ],
)
def test_bad_operands_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(torch.ones(2, 3), torch.tensor)


def test_broadcast():
    broadcast = library("raddle.compat.torch_scatter.utils").broadcast
    src = floats(2, 6, 3)
    for function in (broadcast, torch.jit.script(broadcast)):
        assert_close(function(INDEX[0], src, -2), INDEX[0, :, None].expand(2, 6, 3))
        assert_close(function(INDEX, src, 1), INDEX[..., None].expand(2, 6, 3))


def test_install_and_its_guide():
    succeeds(
        f"""
        import raddle.compat
        assert "torch" not in sys.modules
        raddle.compat.install("torch_scatter")
        raddle.compat.install("torch_scatter")
        import raddle.torch as rt
        import torch_scatter.composite.std
        from torch_scatter.composite import scatter_softmax
        from torch_scatter.scatter import scatter_max
        from torch_scatter.segment_csr import gather_csr
        from torch_scatter.testing import tensor
        assert (scatter_softmax, scatter_max) == (rt.scatter_softmax, rt.scatter_max)
        assert torch_scatter.composite.std.scatter_std is rt.scatter_std
        assert len(torch_scatter.__all__) == 25
        assert all(getattr(torch_scatter, n) is getattr(rt, n) for n in torch_scatter.__all__)
        assert callable(torch_scatter.utils.broadcast)

        import pathlib
        sys.path.insert(0, {str(ROOT / "tests")!r})
        from test_docs import run_examples
        run_examples(pathlib.Path({str(ROOT / "docs/migrating/torch-scatter.md")!r}))
        """
    )
