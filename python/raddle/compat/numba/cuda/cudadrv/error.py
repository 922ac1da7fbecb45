"""``numba.cuda.cudadrv.error``."""


class CudaSupportError(ImportError):
    """Numba raises this where there is no GPU. raddle always has a device, and never raises it."""
