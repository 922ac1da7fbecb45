"""`raddle.torch.per_segment`, against PyTorch's autograd on the Python loop."""

import collections

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import function_of
from support.random_smooth_programs import TorchAsNumpy, random_arrays, random_source
from support.requirements import library

torch = library("torch")
rt = library("raddle.torch")
assert_close = torch.testing.assert_close
# PyTorch emits warnings unrelated to raddle here, so do not treat warnings as errors.
pytestmark = pytest.mark.filterwarnings("default")

LENGTHS = [3, 0, 1, 9, 17, 2]
SEGMENTS = rd.Segments.from_lengths(LENGTHS)


def floats(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=torch.float64, generator=generator, requires_grad=True)


def to_second_order(results, leaves):
    loss = sum((y.sin() * floats(*y.shape).detach()).sum() for y in results)
    first = torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
    along = sum((g * floats(*g.shape, seed=1)).sum() for g in first)
    return results, first, torch.autograd.grad(along, leaves, materialize_grads=True)


@pytest.mark.parametrize("seed", range(100, 112))
def test_random_programs_to_second_order(seed):
    # The longer batches have enough rows for the table's gradient to be transposed.
    lengths = LENGTHS if seed % 4 else [30, 0, 5] * 32
    source, segments = random_source(seed, size=7), rd.Segments.from_lengths(lengths)
    x, m, ids, r, table, square = map(torch.tensor, random_arrays(seed, lengths))
    leaves = [own.requires_grad_() for own in (x, m, r, table, square)]
    batches = [rt.Ragged(own, segments) for own in (x, m, ids)]
    s, row, column, matrix = rt.per_segment(function_of(source))(
        *batches, r, table=table, square=square
    )
    plain = function_of(source, np=TorchAsNumpy(torch))
    groups = zip(*(own.split(lengths) for own in (x, m, ids)), r, strict=True)
    parts = [*zip(*(plain(*own, table=table, square=square) for own in groups), strict=True)]
    expected = [*map(torch.stack, parts[:2]), *map(torch.cat, parts[2:])]
    assert_close(
        to_second_order([s, row, column.values, matrix.values], leaves),
        to_second_order(expected, leaves),
    )


def energy(x, *, scale):
    return np.sin(x * scale).sum(axis=0) * np.exp(-(x**2)).sum()


def ours(x, scale):
    return rt.per_segment(energy)(rt.Ragged(x, SEGMENTS), scale=scale)


def looped(x, scale):
    return torch.stack([(v * scale).sin().sum(0) * (-(v**2)).exp().sum() for v in x.split(LENGTHS)])


def test_third_derivatives():
    def first(x, scale):
        return torch.autograd.grad(ours(x, scale).square().sum(), (x, scale), create_graph=True)

    assert torch.autograd.gradgradcheck(first, (floats(32, 2), floats(2)), fast_mode=True)


def test_the_second_derivative_is_right_where_the_first_is_zero():
    function = rt.per_segment(lambda x: (np.where(x > 0, np.sqrt(x), 0) - 2) ** 2)
    x = torch.tensor([4.0, -1.0])
    assert torch.func.hessian(lambda x: function(x).sum())(x).tolist() == [[0.125, 0], [0, 0]]


TRANSFORMS = {
    "grad": lambda f: torch.func.grad(lambda *args: f(*args).square().sum(), (0, 1)),
    "jvp": lambda f: lambda x, scale: torch.func.jvp(f, (x, scale), (x.cos(), scale * 2)),
    "hessian": lambda f: torch.func.hessian(lambda *args: f(*args).sum(), 1),
    "vmap": lambda f: lambda x, scale: torch.func.vmap(f, (0, None))(torch.stack([x, -x]), scale),
    "functionalize": torch.func.functionalize,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    arguments = floats(32, 2).detach(), floats(2, seed=1).detach()
    assert_close(TRANSFORMS[name](ours)(*arguments), TRANSFORMS[name](looped)(*arguments))


def test_a_ragged_tensor_is_a_pytree():
    x, doubled = rt.Ragged(floats(32).detach(), SEGMENTS), rt.per_segment(lambda x: x * x)
    gradient = torch.func.grad(lambda x: doubled(x).values.sum())(x)
    assert_close((gradient.values, gradient.lengths), (2 * x.values, torch.tensor(LENGTHS)))


Pair = collections.namedtuple("Pair", "kept count")
OFFSET = np.array([0.5, -0.5])


def positives(x, limit, *, width, name):
    kept = x[x[:, 0] > limit] + OFFSET
    return {name: Pair(kept * kept, len(kept)), "first": np.zeros(width) + x[:1].sum()}


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile_makes_one_graph(dynamic):
    function = rt.per_segment(positives)

    def loss(x, segments):
        result = function(rt.Ragged(x.tanh(), segments), 0.1, width=3, name="rows")
        return (
            result["rows"].kept.values.sum() + (result["first"].sum(1) * result["rows"].count).sum()
        )

    compiled = torch.compile(loss, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for segments, rows in [(SEGMENTS, 32), (rd.Segments.from_ids([2, 0, 2, 2, 1]), 5)]:
        x = floats(rows, 2)
        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            found, expected = compiled(x, segments), loss(x, segments)
        assert_close(found, expected)
        assert_close(torch.autograd.grad(found, x), torch.autograd.grad(expected, x))


def test_autocast_and_half_floats():
    x, weight = floats(32, 2).float(), floats(2, 2).float()
    with torch.autocast("cpu", torch.bfloat16):
        y = ours(x @ weight, 0.5)
    assert y.dtype == torch.bfloat16
    expected = looped((x.bfloat16() @ weight.bfloat16()).float(), 0.5)
    assert_close(y.float(), expected, atol=0.1, rtol=0.05)
    found, wanted = (torch.autograd.grad(own.sum(), x)[0] for own in (y, expected))
    assert_close(found, wanted, atol=0.3, rtol=0.05)


def test_unsorted_ids_and_strided_tensors():
    x, ids = floats(2, 5).T, torch.tensor([2, 0, 2, 2, 0])
    y = rt.per_segment(lambda x: x.cumsum(axis=0))(rt.Ragged(x, ids, count=4))
    assert y.lengths.tolist() == y.segments.lengths.tolist() == [2, 0, 3, 0]
    assert_close(y[2], x[[0, 2, 3]].cumsum(0))
    assert torch.autograd.grad(y.values.sum(), x)[0][:, 0].tolist() == [3, 2, 2, 1, 1]


def test_an_edit_before_the_backward_pass_raises_unless_the_gradient_is_unaffected():
    x = floats(4, 2) * 1
    squares, sums = (rt.per_segment(f)(x) for f in (lambda x: x @ x, lambda x: x.sum()))
    x.mul_(2)
    sums.sum().backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        squares.sum().backward()


def test_arguments_that_disagree_are_refused():
    function = rt.per_segment(lambda x, y: x.sum() * y)
    with pytest.raises(ValueError, match="where the other arrays need"):
        function(rt.Ragged(floats(32), SEGMENTS), floats(5))
    with pytest.raises(ValueError, match="segments cover 32 rows"):
        function(rt.Ragged(floats(31), SEGMENTS), floats(6))
    with pytest.raises(TypeError, match="pass a tensor"):
        function(np.ones((6, 2)), floats(6))


def test_opcheck():
    calls = {}

    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "raddle":
                calls[op, str(args[0])] = args
            return op(*args, **(kwargs or {}))

    x, segments = floats(5, 2), rd.Segments.from_ids([2, 0, 2, 2, 1])
    with Recorder():
        result = rt.per_segment(positives)(rt.Ragged(x, segments), 0.1, width=3, name="rows")
        result["rows"].kept.values.sum().backward()
    assert {op._opname for op, _ in calls} == {"sorted_order", "own_operands", "run_computation"}
    for (op, _), args in calls.items():
        leaves = torch.utils._pytree.tree_map_only(
            torch.Tensor,
            lambda x: x.detach().clone().requires_grad_(x.is_floating_point() and x.dim() > 0),
            args,
        )
        torch.library.opcheck(op, leaves)
