"""`k.interpret`, which launches a kernel as plain Python."""

import _thread
import collections
import io
import pdb  # noqa: T100
import sys
import threading
import time
import traceback

import numpy as np
import pytest
import raddle as rd

Options = collections.namedtuple("Options", "scale bias")


@pytest.fixture(autouse=True)
def _leaves_no_thread():
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        thread.join(5)
        assert not thread.is_alive()


def rotated(value):
    tile = rd.shared((rd.local_size(0), rd.local_size(1)), rd.int64)
    tile[rd.local_id(0), rd.local_id(1)] = value
    rd.barrier()
    return tile, tile[rd.local_id(0) - 1, rd.local_id(1) - 1]


@rd.vectorize
def scaled(a, scale):
    return a * scale


@rd.kernel
def count(counts):
    rd.atomic.add(counts[::-1], -1, 2)


@rd.kernel
def everything(out, counts, options, last=2):
    i, j = rd.global_id(0), rd.global_id(1)
    own = rd.local(2, "int64")
    own[0] = rd.group_id(1) + rd.num_groups(0) + rd.global_size(1) + rd.local_size(last)
    first, a = rotated(i * 100 + j)
    _, b = rotated(scaled(a, options.scale) + options.bias[i])
    if rd.local_id(0) == 0:
        return
    for _ in range(20):
        b += rd.group.min(j)
    out[i, j] = out.dtype(b + first[0, 0] + own[0] + 0.5)
    count(counts)
    rd.atomic.max(counts, 1, j)
    rd.atomic.min(counts, 2, -i)
    if rd.atomic.compare_exchange(counts, 3, 0, 9) == 0:
        counts[4] = rd.atomic.exchange(counts, 5, 4) + 1


def test_an_interpreted_launch_gives_the_compiled_result():
    results = []
    for launcher in (everything, everything.interpret):
        out, counts = rd.zeros((4, 9), "int32"), np.zeros(6, np.int32)
        launcher[(2, 3), (2, 3)](out, counts, options=Options(3, [5, 6, 7, 8]))
        results.append((out.tolist(), counts.tolist()))
    assert results[0] == results[1]
    assert results[0][1] == [36, 8, -3, 9, 1, 4]


def test_work_items_run_in_order_up_to_each_barrier():
    seen = []

    @rd.kernel
    def k(x):
        seen.append((type(x), threading.current_thread(), rd.global_id(0), rd.global_id(1)))

    @rd.kernel
    def phases():
        for phase in "abc":
            if phase in ("ab", "b", "", "a")[rd.global_id(0)]:
                return
            seen.append(f"{phase}{rd.global_id(0)}")
            rd.barrier()

    k.interpret.forall((2, 2))(rd.zeros(1))
    assert [own[1:] for own in seen] == [(threading.current_thread(), *x) for x in np.ndindex(2, 2)]
    assert issubclass(seen[0][0], np.ndarray)
    seen.clear()
    phases.interpret[1, 4]()
    assert seen == ["a1", "a2", "b2", "c2"]
    seen.clear()
    phases.interpret[2, 2]()
    assert seen == ["a1", "a2", "b2", "c2"]


def test_views_stay_views_and_are_written_back_after_an_error(device):
    @rd.kernel
    def k(a, b):
        i = rd.global_id(0)
        a[i] = b[i] + 10

    x = rd.arange(6, device=device)
    with pytest.raises(IndexError):
        k.interpret.forall(4)(x[::-2], x[3:])
    assert x.tolist() == [0, 23, 2, 14, 4, 13]
    with pytest.raises(ValueError, match="read-only"):
        k.interpret.forall(1)([1], x)


@pytest.mark.sweep
def test_lists_and_records(device):
    @rd.kernel
    def k(events):
        i = rd.global_id(0)
        jets = events[i].jets
        for n in range(len(jets)):
            events.total[i] += jets[n].pt * events.jets.pt[i, -1]
            jets.pt[n] += len(events.jets.values)

    pt = rd.Records({"pt": rd.asarray([1.0, 2.0, 3.0], device=device)})
    jets = rd.Ragged(pt, rd.Segments.from_lengths(rd.asarray([2, 0, 1], device=device)))
    events = rd.Records({"jets": jets, "total": rd.zeros(3, device=device)})
    k.interpret.forall(3)(events)
    assert events.total.tolist() == [6, 0, 9]
    assert events.jets.pt.tolist() == [[4, 5], [], [6]]


def divide(a, b):
    return a // b


@rd.kernel
def fails_late(x, bad):
    rd.barrier()
    x[rd.global_id(0)] = divide(1, rd.global_id(0) - bad)
    rd.barrier()


@pytest.mark.parametrize("bad", [4, 6])
def test_a_traceback_has_the_frames_of_the_work_item_that_failed(bad):
    with pytest.raises(ZeroDivisionError, match=f"in work-item {bad - 4} of group 1") as caught:
        fails_late.interpret[2, 4](np.zeros(8), bad)
    frames = [frame for frame, _ in traceback.walk_tb(caught.tb)]
    assert [frame.f_code.co_name for frame in frames[-2:]] == ["fails_late", "divide"]
    assert sum(frame.f_code.co_name == "fails_late" for frame in frames) == 1
    assert frames[-1].f_locals == {"a": 1, "b": 0}


def test_pdb_stops_in_a_work_item_and_steps_over_a_barrier(monkeypatch):
    @rd.kernel
    def k(x):
        tile, i = rd.shared(3, x.dtype), rd.local_id(0)
        tile[i] = x[i]
        if i == 1:
            breakpoint()  # noqa: T100
        rd.barrier()
        x[i] = tile[2 - i]

    commands = io.StringIO("p 'before', i, tile.tolist()\nuntil\nuntil\np tile.tolist()\nc\n")
    shown = io.StringIO()
    debugger = pdb.Pdb(stdin=commands, stdout=shown, nosigint=True, readrc=False)
    monkeypatch.setattr(sys, "breakpointhook", lambda: debugger.set_trace(sys._getframe(1)))
    x = np.arange(3.0)
    k.interpret[1, 3](x)
    assert "('before', 1, [0.0, 1.0, nan])" in shown.getvalue()
    assert "[0.0, 1.0, 2.0]" in shown.getvalue()
    assert x.tolist() == [2, 1, 0]


def test_ctrl_c_stops_a_long_loop_after_a_barrier():
    @rd.kernel
    def k():
        rd.barrier()
        if rd.local_id(0) == 1:
            _thread.interrupt_main()
            end = time.monotonic() + 30
            while time.monotonic() < end:
                pass

    with pytest.raises(KeyboardInterrupt):
        k.interpret[1, 3]()


def test_mistakes_in_a_launch():
    @rd.kernel
    def split():
        if rd.local_id(0):
            rd.barrier()
        rd.barrier()

    with pytest.raises(rd.KernelError, match="differs within a group"):
        split.interpret[1, 2]()
    with pytest.raises(rd.KernelError, match="needs work-groups"):
        split.interpret.forall(2)()
    with pytest.raises(rd.KernelError, match="only works inside a running kernel"):
        rd.group.sum(1)
    with pytest.raises(TypeError, match=r"k\.interpret\.forall"):
        split.interpret()
    for grid in [(1, 0), (1, 1025), (-1, 1), ((1, 1), 1)]:
        with pytest.raises(ValueError, match="interpret: "):
            split.interpret[grid]()
    split.interpret.forall((2**40, 0))()
