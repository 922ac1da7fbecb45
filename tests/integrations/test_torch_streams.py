"""``raddle.torch`` on CUDA tensors: PyTorch's stream, its allocator, and CUDA graphs.

PyTorch's dispatcher is real here, but its streams and allocator are those of `torch_on_standin`.
"""

import textwrap

import pytest
from support.processes import python
from support.requirements import library

torch = library("torch")

SCRIPT = """
    import pytest, torch, raddle as rd, raddle.torch as rt
    from cuda_standin import LEGACY_STREAM, Counts, counting
    from support.torch_on_standin import other, stream, to_gpu, to_host, write

    def check(result, expected):
        torch.testing.assert_close(to_host(result), expected)

    def cost(call):
        call()
        with counting() as counts:
            call()
        return counts

    torch.manual_seed(0)
    values, ids = torch.randn(100, 4), torch.randint(0, 10, (100,))
    groups = rd.Segments.from_ids(ids.numpy(), 10)
    x, indices = to_gpu(values), to_gpu(ids)

    # A result is written straight into its tensor.
    assert cost(lambda: rt.segment_reduce(x, groups, "sum")) == Counts(launches=1)
    assert cost(lambda: rt.gather(x, indices)).launches == 1
    check(rt.gather(x, indices), values[ids])
    expected = rt.segment_reduce(values, ids, "sum", count=10)
    check(rt.segment_reduce(x, indices, "sum", count=10), expected)

    @rt.per_segment
    def energy(rows):
        return (rows * rows).sum(axis=0)

    halves = rd.Segments.from_lengths([40, 60])
    check(energy(rt.Ragged(x, halves)), energy(rt.Ragged(values, halves)))

    def table_gradient(values, ids):
        dy = rt.segment_reduce(values, groups, "sum")
        operands = dy, values, *groups._torch_groups, "sum", ids, None, None, None, True, False
        return torch.ops.raddle.segment_reduce_backward(*operands)[0]

    check(table_gradient(x, indices), table_gradient(values, ids))

    def step(x):
        weights = rt.segment_softmax(x, groups)
        offsets, ids = groups._torch_groups
        gradient = torch.ops.raddle.segment_softmax_backward(x, weights, offsets, ids)
        return rt.segment_reduce(rt.segment_cumsum(gradient, groups), groups, "sum")

    step(x)
    assert other.is_idle(LEGACY_STREAM)
    with other.capture(stream) as graph:
        for waiting in (
            lambda: rt.gather(x, indices),
            lambda: rt.segment_softmax(x, indices, count=10),
            lambda: torch.ops.raddle.last_offset(indices),
        ):
            with pytest.raises(RuntimeError, match="a CUDA graph cannot capture this call"):
                waiting()
        result = step(x)
    for _ in range(2):
        write(x, values := torch.randn(100, 4))
        graph.launch(stream)
        check(result, step(values))
"""


@pytest.mark.skipif(torch.version.cuda is not None, reason="it needs a CPU build of PyTorch")
def test_operators_run_on_the_current_stream_and_in_a_graph(standin_process, tmp_path):
    (tmp_path / "main.py").write_text(textwrap.dedent(SCRIPT))
    finished = python(tmp_path / "main.py", **standin_process | {"RADDLE_DEVICE": "cpu"})
    assert finished.returncode == 0, finished.stderr
