"""The error for a name that only NumPy has, and the advice that it gives."""

import numpy as np
import pytest
import raddle as rd


@pytest.mark.parametrize("name", ["fft", "loadtxt", "load", "save", "genfromtxt", "polyfit"])
def test_the_error_points_to_numpy(name):
    with pytest.raises(AttributeError, match=rf"Use numpy\.{name}: .* own memory"):
        getattr(rd, name)


def test_a_name_that_numpy_lacks_too_gets_no_advice():
    with pytest.raises(AttributeError, match=r"^module 'raddle' has no attribute 'summ'$"):
        _ = rd.summ


def test_importing_fft_points_to_numpy():
    with pytest.raises(ImportError, match=r"Use numpy\.fft"):
        import raddle.fft  # noqa: F401
    with pytest.raises(ImportError, match=r"Use numpy\.fft"):
        from raddle import fft  # noqa: F401


def test_numpy_works_on_a_cpu_array(tmp_path):
    values = np.arange(8.0) ** 2
    x = rd.array(values)
    np.testing.assert_array_equal(np.fft.fft(x), np.fft.fft(values))
    np.testing.assert_allclose(np.polyfit(rd.arange(8), x, 2), [1, 0, 0], atol=1e-12)
    np.save(tmp_path / "x.npy", x)
    np.savetxt(tmp_path / "x.txt", x)
    for loaded in np.load(tmp_path / "x.npy"), np.loadtxt(tmp_path / "x.txt"):
        assert rd.array_equal(loaded, x)
        assert np.shares_memory(rd.asarray(loaded).numpy(), loaded)


def test_numpy_writes_to_the_array_itself():
    spectrum = rd.zeros(4, complex)
    np.fft.fft(rd.ones(4), out=spectrum)
    assert spectrum.tolist() == [4, 0, 0, 0]
