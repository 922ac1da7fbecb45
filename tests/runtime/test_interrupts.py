"""Signal handlers, including Ctrl-C's, run during long calls on the CPU."""

import signal
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest
import raddle as rd
from support.kernel_source import HEADER
from support.processes import succeeds

# Python merges all signals that arrive during one uninterruptible call. So if a handler runs for a
# third time, raddle must be running the handlers from inside the call.
THIRD_SIGNAL_RAISES = """
        import contextlib, signal
        def broadcast_ones(shape, dtype):
            return rd.ones((), dtype).broadcast_to(shape)
        @contextlib.contextmanager
        def ticking(on_tick):
            signal.signal(signal.SIGALRM, lambda *_: on_tick())
            signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
            try:
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        def interrupt(call):
            ticks = []
            def on_tick():
                ticks.append(rd.ones(300_000).sum().item())
                if len(ticks) == 3:
                    raise KeyboardInterrupt("third")
            with pytest.raises(KeyboardInterrupt, match="third"), ticking(on_tick):
                call()
            assert set(ticks) == {300_000}
"""


@pytest.mark.parametrize("threads", [1, 3])
def test_a_long_call_can_be_interrupted(threads):
    script = """
        long = broadcast_ones(2**36, "u1")
        wide, tall = broadcast_ones((200, 2**20), "i8"), broadcast_ones((2**20, 200), "i8")
        groups = rd.Segments.from_lengths([2**35])
        for call in (
            long.sum, long.argmax, lambda: wide @ tall,
            lambda: broadcast_ones((64, 2**31), "f4") @ broadcast_ones((2**31, 64), "f4"),
            lambda: rd.segment_reduce(broadcast_ones(2**35, "f4"), groups, "sum"),
        ):
            interrupt(call)
            assert rd.arange(10**6).cumsum()[-1] == 499_999_500_000
    """
    succeeds(THIRD_SIGNAL_RAISES + script, RADDLE_NUM_THREADS=threads)


def test_ctrl_c_raises_keyboard_interrupt_before_the_call_ends():
    script = """
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(60)
        with pytest.raises(KeyboardInterrupt):
            broadcast_ones((64, 2**44), "f4") @ broadcast_ones((2**44, 64), "f4")
    """
    succeeds(THIRD_SIGNAL_RAISES + script)


def test_a_handler_that_returns_lets_the_call_finish():
    script = """
        ticks, size = [], 2**26
        while len(ticks) < 3:
            ticks, size = [], 2 * size
            with ticking(lambda: ticks.append(1)):
                assert broadcast_ones(size, "u1").sum() == size
            assert size < 2**38
    """
    succeeds(THIRD_SIGNAL_RAISES + script)


def test_an_interrupted_write_is_left_whole():
    script = """
        def stop():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt
        x, ids = rd.zeros((2, 1024), "i4"), broadcast_ones(2**21, "i8")
        with pytest.raises(KeyboardInterrupt), ticking(stop):
            while True:
                rd.add.at(x, ids, 1)
        assert not (x % ids.size).any()
    """
    succeeds(THIRD_SIGNAL_RAISES + script)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_a_product_is_right_across_the_points_where_it_can_stop(rng, dtype):
    a, b = (rng.integers(-3, 4, shape).astype(dtype) for shape in [(5, 4500), (4500, 7)])
    b *= 1 + 1j if b.dtype.kind == "c" else 1
    product = rd.asarray(a, device="cpu") @ rd.asarray(b, device="cpu")
    np.testing.assert_array_equal(product, a @ b)


@pytest.mark.parametrize(
    ("items", "loop"),
    [
        (1, "while x[0] == 0: pass"),
        (10**6, "while x[0] == 0: pass"),
        # These loops run with an element in a variable, and with private bins.
        (10**6, "for k in range(2**62 * int(x[0] == 0)): out[i] = out[i] * k + out[i]"),
        (10**6, "while x[0] == 0: bins[i % 3] += 1"),
    ],
)
def test_ctrl_c_stops_an_endless_loop(tmp_path, items, loop):
    script = f"""
        @rd.kernel
        def spin(out, bins, x):
            i = rd.global_id(0)
            {loop}
        outputs = np.zeros({items}), np.zeros(3)
        spin.forall(1)(*outputs, np.ones(1))
        try:
            print("started", flush=True)
            spin.forall({items})(*outputs, np.zeros(1))
        except KeyboardInterrupt:
            spin.forall({items})(*outputs, np.ones(1))
            print("stopped")
    """
    preamble = (
        "import os, signal\nos.environ['RADDLE_DEVICE'] = 'cpu'\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    )
    (tmp_path / "spin.py").write_text(preamble + HEADER + textwrap.dedent(script))
    with subprocess.Popen(
        [sys.executable, tmp_path / "spin.py"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline() == "started\n"
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "stopped\n"
        finally:
            process.kill()
