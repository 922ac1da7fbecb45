"""``numba.cuda.cudadrv.devicearray``."""

from raddle.compat.numba._device_arrays import DeviceNDArray

__all__ = ["DeviceNDArray", "is_cuda_ndarray"]


def is_cuda_ndarray(obj: object) -> bool:
    return isinstance(obj, DeviceNDArray)
