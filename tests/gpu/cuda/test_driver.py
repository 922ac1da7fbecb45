"""The calls that raddle makes to the CUDA driver, checked on the stand-in."""

import os
import textwrap
from pathlib import Path

import cuda_standin
import pytest
from support.processes import python, succeeds


@pytest.fixture
def traced(tmp_path, standin_process):
    """Returns an environment with an empty kernel cache, in which the stand-in logs its calls."""
    return standin_process | {"RADDLE_CACHE_DIR": tmp_path, "CUDA_STANDIN_TRACE": 1}


def test_memory_and_launches(traced):
    script = """
        from cuda_standin import OtherLibrary
        assert "cuda:0" in rd.devices()
        OtherLibrary().allocate(32 << 20)
        x = rd.asarray(np.arange(300, dtype="f4"))
        assert x[5:8].tolist() == [5, 6, 7] and rd.zeros(2).tolist() == [0, 0]
        with pytest.raises(MemoryError, match="cuda:0 has no room for 50000000 bytes"):
            rd.empty(50_000_000, "u1")
        x + x
        source = "template <class T> __global__ void probe(T* x, T a) { x[1] = *x, x[2] = a; }"
        probe = rd.RawKernel(source, "probe<float>")
        probe[(2, 3), 4](x[7:], np.float32(0.5))
        assert x[7:11].tolist() == [7, 7, 0.5, 10]
        with pytest.raises(TypeError, match="argument 1 .* 8 bytes, but the kernel takes 4"):
            probe[1, 1](x, np.float64(1))
        with pytest.raises(rd.KernelError, match=r"(?s)NVRTC could not build.*\\(2\\).*oops"):
            rd.RawKernel("\\n__global__ void k() { oops; }", "k")[1, 1]()
        del probe
        rd.empty_cache()
    """
    for _ in ("compiled", "cached"):
        assert succeeds(script, CUDA_STANDIN_MEMORY=64 << 20, **traced).splitlines() == [
            "map[(2, 1, 1), (256, 1, 1)]",
            "_Z5probeIfEvPT_S0_[(2, 3, 1), (4, 1, 1)]",
        ]


@pytest.mark.parametrize(
    ("device", "setting", "message"),
    [
        ("cuda:1", {}, "CUDA numbers its devices 0 to 0"),
        ("cuda:0", {"INIT_STATUS": 100}, "CUDA found no device"),
        ("cuda:0", {"INIT_STATUS": 3}, "GPU drivers do not survive fork"),
        (
            "cuda:0",
            {"INIT_STATUS": 803},
            "CUDA failed with error 803: the driver.s versions do not",
        ),
        ("cuda:0", {"VERSION": 11080}, "NVIDIA.s driver is for CUDA 11; upgrade"),
        (
            "cuda:0",
            {"VERSION": 13000, "ARCHITECTURE": 400},
            r"no libnvrtc.so.13 .* pip install .*nvidia-cuda-nvrtc",
        ),
    ],
)
def test_each_obstacle_is_named(traced, device, setting, message):
    script = f"""
        with pytest.raises(RuntimeError, match="ones: there is no {device}: {message}"):
            rd.ones(1, device="{device}")
    """
    succeeds(script, **traced, **{f"CUDA_STANDIN_{name}": x for name, x in setting.items()})


@pytest.mark.skipif(cuda_standin.has_real_driver(), reason="a driver is installed")
def test_a_missing_driver_says_what_to_install():
    script = """
        with pytest.raises(RuntimeError, match="libcuda.so.1 was not found; install NVIDIA"):
            rd.ones(1, device="cuda:0")
    """
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    without_driver = [folder for folder in folders if not Path(folder, "libcuda.so.1").exists()]
    succeeds(script, LD_LIBRARY_PATH=os.pathsep.join(without_driver))


def test_the_cuda_array_interface(traced):
    script = """
        from types import SimpleNamespace as Lender
        from cuda_standin import OtherLibrary
        other = OtherLibrary()
        other.make_current()
        print(stream := other.create_stream(), flush=True)
        x = rd.asarray(np.arange(6, dtype="f4").reshape(2, 3))
        whole, part = x.__cuda_array_interface__, x[:, ::-2].__cuda_array_interface__
        address = whole["data"][0]
        assert whole == dict(version=3, shape=(2, 3), strides=None, typestr="<f4",
                             data=(address, False), stream=1)
        assert (part["data"][0] - address, part["strides"]) == (8, (12, -8))
        assert not hasattr(x.to_device("cpu"), "__cuda_array_interface__")

        def borrowed(**changes):
            return rd.asarray(Lender(__cuda_array_interface__=whole | changes))

        assert borrowed(**part).__cuda_array_interface__ == part
        y = borrowed(stream=stream, data=(address, True))
        assert (y.device, y.tolist(), y.flags.writeable) == ("cuda:0", x.tolist(), False)
        assert borrowed(shape=(0, 3), data=(0, False)).shape == (0, 3)
        for changes in ({"stream": 0}, {"typestr": ">f4"}, {"mask": x}, {"strides": (4,)}):
            with pytest.raises((TypeError, ValueError)):
                borrowed(**changes)
    """
    stream, trace = succeeds(script, **traced).split("\n", 1)
    assert trace == f"waited for stream {stream}\n"


def test_borrowed_memory_may_be_returned_after_the_interpreter_has_gone(traced):
    script = """
        from types import SimpleNamespace as Lender
        from cuda_standin import OtherLibrary
        OtherLibrary().make_current()
        x = rd.zeros(4)
        lender = Lender(__cuda_array_interface__=x.__cuda_array_interface__)
        kept = rd.asarray(lender).__dlpack__()
    """
    succeeds(script, **traced)


def test_a_large_group_gets_a_kernel_with_fewer_registers(traced, tmp_path):
    script = """
        import raddle as rd
        @rd.kernel(boundscheck=False)
        def fill(x):
            x[rd.local_id(0)] = 1
            rd.barrier()
        for size in (512, 1024, 1024):
            fill[1, size](rd.empty(1024))
    """
    (tmp_path / "main.py").write_text(textwrap.dedent(script))
    finished = python(tmp_path / "main.py", CUDA_STANDIN_MAX_THREADS=768, **traced)
    assert finished.stdout.count("(1024, 1, 1)") == 2, finished.stderr
    assert len(list((tmp_path / "gpu").iterdir())) == 2
