"""Calls that run on another library's stream and allocator, and graphs that capture them.

The stand-in delays each stream's work as long as CUDA allows, so a missing dependency gives a
wrong value.
"""

import functools
import threading

import numpy as np
import pytest
import raddle as rd
from cuda_standin import LEGACY_STREAM, Counts, CudaError, StreamPool
from raddle._raddle import _address, _on_stream

SIZE, GPU = 1000, "cuda:0"


class Side:
    """A stream of another library, with its allocator. Calling it runs a function there."""

    def __init__(self, library, **options):
        self.library, self.stream = library, library.create_stream(**options)
        self.pool = StreamPool(library)

    def __call__(self, function, *arguments):
        return _on_stream(0, self.stream, self.pool.allocate, function, *arguments)

    def read(self, x):
        return self.library.download(_address(x)[0], x.size, x.dtype, self.stream).reshape(x.shape)

    def write(self, x, values):
        self.library.upload(_address(x)[0], values, self.stream)

    def capture(self):
        return self.library.capture(self.stream)


@pytest.fixture
def other(standin):
    return standin.OtherLibrary()


@pytest.fixture
def side(other):
    return Side(other)


def filled(value):
    return rd.full(SIZE, value, "f4", device=GPU)


def test_work_and_memory_are_the_other_librarys(standin, other, side):
    def call():
        return (filled(1) + 1) * 2

    side(call)
    rd.synchronize()
    with standin.counting() as counts:
        result = side(call)
    assert counts == Counts(launches=3)
    assert side.pool.live_blocks == 1
    assert other.is_idle(LEGACY_STREAM)
    assert set(side.read(result)) == {4}


def test_a_stream_does_not_follow_other_work_on_the_default_stream(other, side):
    rd.synchronize()
    other.memset(other.allocate(8), 0, 8, LEGACY_STREAM)
    assert side(lambda: filled(1).sum().item()) == SIZE
    assert not other.is_idle(LEGACY_STREAM)


def test_an_array_passes_between_streams(other, side):
    second = Side(other)
    x = second(rd.add, side(rd.add, filled(1), 1), 1)
    other.call("cuStreamDestroy_v2", second.stream)
    assert set(side.read(side(rd.add, x + 1, 1))) == {5}


def test_our_block_is_not_reused_while_a_stream_reads_it(side):
    x = filled(1)
    result, address = side(rd.add, x, 1), _address(x)
    del x
    reused = filled(9)
    assert _address(reused) == address
    assert reused[0] == 9
    assert set(side.read(result)) == {2}


def test_their_block_is_not_returned_while_another_stream_reads_it(other, side):
    second, x = Side(other), side(filled, 1)
    result = second(rd.add, x, 1)
    del x
    assert side.pool.live_blocks == 1
    assert set(second.read(result)) == {2}
    rd.empty(1, device=GPU)
    assert side.pool.live_blocks == 0


def test_a_cached_copy_of_segments_serves_every_stream(other, side, rng):
    ids = rng.integers(0, 50, SIZE)
    groups, second = rd.Segments.from_ids(ids, 50), Side(other)

    def count():
        return rd.segment_reduce(filled(1), groups, "sum")

    results = side(count), second(count), count()
    for result in results:
        np.testing.assert_array_equal(result, np.bincount(ids, minlength=50))


def test_a_thread_follows_the_work_of_another_threads_open_scope(other, side):
    second, seen = Side(other), []

    def share():
        x = filled(3)
        thread = threading.Thread(target=lambda: seen.append(second.read(second(rd.add, x, 1))))
        thread.start()
        thread.join()

    side(share)
    assert set(seen[0]) == {4}


def test_transfers_and_errors_work_on_a_stream(side):
    def call():
        x = rd.asarray(np.arange(5), device=GPU)
        with pytest.raises(IndexError, match="index 7 is out of bounds"):
            x[[1, 7]]
        return x[x > 2].tolist()

    assert side(call) == [3, 4]


@pytest.mark.parametrize("is_inside", [False, True])
def test_a_consumer_on_the_default_stream_sees_the_work(other, side, is_inside):
    x = side(filled, 5)
    export = side(x.__dlpack__) if is_inside else x.__dlpack__()
    assert set(other.download(_address(x)[0], SIZE, "f4", LEGACY_STREAM)) == {5}
    del export


def test_the_allocators_exception_reaches_the_caller(side):
    class FullError(RuntimeError):
        pass

    def refuse(size):
        raise FullError

    # The second size is computed without the GIL.
    for x in (filled(1), rd.zeros(1 << 16, "f4", device=GPU)):
        with pytest.raises(FullError):
            _on_stream(0, side.stream, refuse, rd.add, x, 1)
    with pytest.raises(ValueError, match="gave the address 0x8, not a positive multiple of 256"):
        _on_stream(0, side.stream, lambda size: (8, None), filled, 1)
    assert filled(1)[0] == 1


def attend(x, groups, indices):
    weights = rd.segment_softmax(x, groups)
    pooled = rd.segment_reduce(weights * rd.take(x, indices, mode="clip"), groups, "sum")
    totals = rd.cumsum(rd.sort(pooled)) + rd.zeros(len(groups), "f4", device=x.device)
    return totals.reshape(5, 8) @ pooled.reshape(8, 5)


@pytest.mark.parametrize("blocking", [False, True])
def test_a_graph_replays_on_new_inputs(other, rng, blocking):
    side, indices = Side(other, blocking=blocking), rng.integers(0, SIZE, SIZE)
    groups = rd.Segments.from_ids(rng.integers(0, 40, SIZE), 40)
    x = side(filled, 0)
    call = functools.partial(attend, x, groups, rd.asarray(indices, device=GPU))
    side(call)
    with side.capture() as graph:
        result = side(call)
    for _ in range(2):
        values = rng.standard_normal(SIZE, "f4")
        side.write(x, values)
        graph.launch(side.stream)
        expected = attend(rd.asarray(values, device="cpu"), groups, indices)
        np.testing.assert_allclose(side.read(result), expected, atol=1e-4)


def test_a_graph_follows_work_that_was_queued_before_its_capture(side):
    x = filled(2)
    with side.capture() as graph:
        result = side(rd.add, x, 1)
    graph.launch(side.stream)
    assert set(side.read(result)) == {3}


def test_a_graph_keeps_the_table_that_it_was_captured_with(side):
    table, x = np.float32([5, 6]), filled(0)

    @rd.kernel(boundscheck=False)
    def look_up(out):
        out[rd.global_id(0)] = table[rd.global_id(0) % 2]

    look_up.forall(SIZE)(x)
    with side.capture() as graph:
        side(look_up.forall(SIZE), x)
    table += 2
    look_up.forall(SIZE)(x)
    rd.synchronize()
    rd.empty_cache()
    graph.launch(side.stream)
    assert set(side.read(x)) == {5, 6}


def test_a_blocking_streams_capture_refuses_to_follow_the_default_stream(other):
    side, x = Side(other, blocking=True), filled(2)
    with side.capture(), pytest.raises(RuntimeError, match=r"raddle.synchronize\(\) before"):
        side(rd.add, x, 1)


WAITING = {
    "download": lambda x: x.tolist(),
    "upload": lambda x: x + np.ones(SIZE, "f4"),
    "index check": lambda x: x[rd.arange(3, device=GPU)],
    "mask count": lambda x: x[x > 0],
    "new segments": lambda x: rd.segment_reduce(x, rd.Segments.from_lengths([SIZE]), "sum"),
    "synchronize": lambda x: rd.synchronize(),
}


@pytest.mark.parametrize("call", WAITING.values(), ids=WAITING)
def test_a_call_that_must_wait_fails_and_leaves_the_capture_intact(side, call):
    x = filled(2)
    with side.capture() as graph:
        with pytest.raises(RuntimeError, match="a CUDA graph cannot capture this call"):
            side(call, x)
        result = side(rd.add, x, 1)
    graph.launch(side.stream)
    assert set(side.read(result)) == {3}


def test_housekeeping_leaves_a_capture_intact(other, side):
    source = "KERNEL void double_it(GLOBAL f32* x) { x[global_id(0)] *= 2; }"
    x, exported = filled(2), filled(0)
    garbage = [
        filled(0).__dlpack__(),
        exported.__dlpack__(stream=side.stream),
        Side(other)(filled, 0),
    ]
    garbage.append(rd.empty(7 << 29, "u1", device=GPU))

    def call():
        garbage.clear()
        rd.empty_cache()
        # The kernel is compiled, loaded and dropped during the capture.
        rd.RawKernel(source, "double_it")[10, 100](x)

    with side.capture() as graph:
        side(call)
    graph.launch(side.stream)
    assert set(side.read(x)) == {4}
    rd.empty_cache()


def test_releasing_an_import_between_calls_leaves_a_capture_intact(side):
    class Producer:
        """raddle cannot ask this producer for its stream, so the release waits."""

        __dlpack__ = (exported := filled(1)).__dlpack__
        __dlpack_device__ = exported.__dlpack_device__

    x, imported = filled(2), rd.from_dlpack(Producer())
    imported += 1
    with side.capture() as graph:
        del imported
        result = side(rd.add, x, 1)
    graph.launch(side.stream)
    assert set(side.read(result)) == {3}


FORBIDDEN = {
    "allocation": (900, lambda other, stream, event: other.allocate(8)),
    "stream wait": (900, lambda other, stream, event: other.synchronize(stream)),
    "context wait": (900, lambda other, stream, event: other.synchronize()),
    "poll": (900, lambda other, stream, event: other.call("cuEventQuery", event)),
    "outside event": (905, lambda other, stream, event: other.wait_event(stream, event)),
    "legacy stream": (906, lambda other, stream, event: other.record_event(LEGACY_STREAM)),
}


@pytest.mark.parametrize(("status", "call"), FORBIDDEN.values(), ids=FORBIDDEN)
def test_the_stand_in_enforces_the_rules_of_capture(other, status, call):
    stream, event = other.create_stream(blocking=True), other.record_event(LEGACY_STREAM)
    with (
        pytest.raises(CudaError, match="cuStreamEndCapture failed with status 901"),
        other.capture(stream),
        pytest.raises(CudaError, match=f"status {status}"),
    ):
        call(other, stream, event)
