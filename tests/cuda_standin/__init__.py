"""A CUDA driver that runs NVRTC's PTX on the CPU. README.md in this folder describes it."""

from .controls import Counts, counting, failing
from .installation import activate, environment, has_real_driver, is_active, missing_requirement
from .other_library import LEGACY_STREAM, PER_THREAD_STREAM, CudaError, OtherLibrary
from .sectors import Sectors, Traffic, counting_sectors
from .stream_pool import StreamPool

__all__ = [
    "LEGACY_STREAM",
    "PER_THREAD_STREAM",
    "Counts",
    "CudaError",
    "OtherLibrary",
    "Sectors",
    "StreamPool",
    "Traffic",
    "activate",
    "counting",
    "counting_sectors",
    "environment",
    "failing",
    "has_real_driver",
    "is_active",
    "missing_requirement",
]
