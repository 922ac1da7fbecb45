"""The names of ``numba.cuda`` that programs use outside their kernels."""

from raddle._raddle import synchronize
from raddle.compat.numba._device_arrays import (
    as_cuda_array,
    device_array,
    device_array_like,
    is_cuda_array,
    to_device,
)
from raddle.compat.numba.cuda._devices import Context as current_context
from raddle.compat.numba.cuda._devices import (
    close,
    defer_cleanup,
    detect,
    get_current_device,
    gpus,
    is_available,
    list_devices,
    select_device,
)
from raddle.compat.numba.cuda._host_memory import (
    managed_array,
    mapped,
    mapped_array,
    mapped_array_like,
    pinned,
    pinned_array,
    pinned_array_like,
)
from raddle.compat.numba.cuda._reduce import Reduce
from raddle.compat.numba.cuda._streams import Event as event
from raddle.compat.numba.cuda._streams import Stream as stream
from raddle.compat.numba.cuda._streams import default_stream, event_elapsed_time
from raddle.compat.numba.cuda._vectorize import guvectorize, vectorize
from raddle.compat.numba.cuda.cudadrv import devicearray
from raddle.compat.numba.cuda.cudadrv.error import CudaSupportError

reduce = Reduce
legacy_default_stream = per_thread_default_stream = default_stream

__all__ = [
    "CudaSupportError",
    "Reduce",
    "as_cuda_array",
    "close",
    "current_context",
    "default_stream",
    "defer_cleanup",
    "detect",
    "device_array",
    "device_array_like",
    "devicearray",
    "event",
    "event_elapsed_time",
    "get_current_device",
    "gpus",
    "guvectorize",
    "is_available",
    "is_cuda_array",
    "legacy_default_stream",
    "list_devices",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "per_thread_default_stream",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "reduce",
    "select_device",
    "stream",
    "synchronize",
    "to_device",
    "vectorize",
]
