"""The names of ``numba.cuda`` that host code uses."""

from raddle.compat.numba._device_arrays import device_array, device_array_like, to_device

__all__ = ["device_array", "device_array_like", "to_device"]
