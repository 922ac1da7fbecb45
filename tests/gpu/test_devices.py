"""Finding devices, choosing the device of a result, and moving arrays between devices."""

import pickle
import sys

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES, VIEWS, assert_equal, random_array
from support.processes import python, succeeds


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_arrays_go_there_and_back(gpu, rng, view):
    for dtype in DTYPES:
        a = random_array(rng, (6, 7), dtype)
        moved = view(rd.asarray(a, device="cpu")).to_device(gpu)
        assert moved.device == gpu
        assert moved.to_device(gpu) is moved
        assert_equal(moved, view(a))
        assert_equal(view(rd.asarray(a, device=gpu)).to_device("cpu"), view(a))


def test_only_an_index_may_be_on_another_device(gpu):
    x, y = rd.arange(3, device=gpu), rd.arange(3, device="cpu")
    assert x[y[::-1]].tolist() == [2, 1, 0]
    assert (x + np.ones(3, int)).device == gpu
    with pytest.raises(ValueError, match=f"add: one array is on {gpu} and another on cpu"):
        x + y
    with pytest.raises(ValueError, match=f"an index on {gpu} cannot be used on cpu"):
        y[x]


def test_a_numpy_target_follows_the_other_operands(gpu):
    a, x = np.ones(4), rd.arange(4.0, device=gpu)
    a += x
    rd.add.at(a, [0, 0], x[2:])
    assert a.tolist() == [6, 2, 3, 4]


def test_printing_downloads_only_the_printed_elements(device):
    endless = rd.arange(2, device=device).broadcast_to((2**40, 2))
    assert str(endless) == str(np.broadcast_to(np.arange(2), (2**40, 2)))


def test_segments_serve_values_on_any_device(gpu):
    for home, away in [(gpu, "cpu"), ("cpu", gpu)]:
        segments = rd.Segments.from_ids(rd.asarray([2, 0, 2], device=home))
        for device in (away, home, away):
            x = rd.asarray([1.0, 2, 4], device=device)
            pooled, batch = rd.segment_reduce(x, segments, "max", empty=-1), rd.Ragged(x, segments)
            assert (pooled.device, pooled.tolist()) == (device, [2, -1, 4])
            assert rd.segment_cumsum(x, segments).tolist() == [1, 2, 5]
            assert (batch.lengths.device, batch[batch > 1].tolist()) == (device, [[2], [], [4]])


def test_a_pickle_returns_to_its_device(gpu):
    x = pickle.loads(pickle.dumps(rd.arange(3, device=gpu)))
    assert (x.device, x.tolist()) == (gpu, [0, 1, 2])


def test_the_default_device(gpu):
    succeeds(
        f"assert (rd.ones(2) + [1, 2]).device == rd.asarray([1]).device == '{gpu}'",
        RADDLE_DEVICE=gpu,
    )


def test_a_wrong_device_number_says_which_there_are(gpu):
    family = gpu.partition(":")[0]
    with pytest.raises(RuntimeError, match=rf"there is no {family}:99: .* 0 to \d; raddle.devices"):
        rd.zeros(1, device=f"{family}:99")
    assert f"  {gpu} is " in python("-m", "raddle").stdout


def test_a_missing_opencl_driver_says_what_to_install(tmp_path):
    script = """
        assert not any("opencl" in str(device) for device in rd.devices())
        with pytest.raises(RuntimeError, match="there is no opencl:0: .* install .* PoCL"):
            rd.zeros(1, device="opencl:0")
    """
    succeeds(script, OCL_ICD_VENDORS=tmp_path, OCL_ICD_FILENAMES="")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_cpu_alone_loads_no_driver():
    succeeds("""
        rd.ones(3) + 1, rd.synchronize(), rd.empty_cache()
        libraries = open("/proc/self/maps").read()
        assert not any(name in libraries for name in ("libOpenCL", "libcuda", "libnvrtc"))
    """)
