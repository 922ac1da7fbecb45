"""How raddle reports the CUDA driver's errors and limits."""

import subprocess

import pytest
import raddle as rd
from support.processes import succeeds


def test_the_toolkits_link_stub_is_not_taken_for_the_driver(standin_process, tmp_path):
    (tmp_path / "stub.c").write_text("int cuInit(unsigned flags) { return 34; }")
    command = ["gcc", "-shared", "-fPIC", "-o", "libcuda.so", "stub.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    standin_process["LD_LIBRARY_PATH"] = f"{tmp_path}:{standin_process['LD_LIBRARY_PATH']}"
    succeeds("assert rd.zeros(2).tolist() == [0, 0]", **standin_process)


def test_a_status_from_a_newer_driver_is_an_ordinary_error(standin):
    x = rd.zeros(1, device="cuda:0")
    for status in (916, 12345):
        message = f"CUDA failed with error {status}: [^;]*$"
        with standin.failing(status, "cuMemcpyDtoH_v2"), pytest.raises(RuntimeError, match=message):
            x.item()
    assert x.item() == 0


@pytest.mark.parametrize("status", [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721])
def test_a_fatal_error_asks_for_a_new_process(standin_process, status):
    script = f"""
        from cuda_standin import failing
        x = rd.zeros(1)
        with failing({status}, "cuStreamSynchronize"):
            with pytest.raises(RuntimeError, match="error {status}: .* needs a new process"):
                rd.synchronize()
    """
    succeeds(script, **standin_process)


def test_a_kernel_that_cannot_fill_a_group_names_the_setting(standin_process):
    """A driver may limit one kernel to smaller groups than the device allows in general."""
    script = """
        with pytest.raises(RuntimeError, match="at most 128 work-items, not 256; set RADDLE_"):
            rd.arange(3)
    """
    standin_process["CUDA_STANDIN_GROUP_LIMIT"] = 128
    succeeds(script, **standin_process)
    succeeds("assert rd.arange(3).tolist() == [0, 1, 2]", RADDLE_GROUP_SIZE=128, **standin_process)
