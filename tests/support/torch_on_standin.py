"""Gives a CPU build of PyTorch just enough of a CUDA device to call ``raddle.torch``'s operators.

Tensors can be allocated on the stand-in and passed through the dispatcher, but PyTorch cannot
compute with them. Importing this module patches PyTorch for good, so do it in a subprocess.
"""

import ctypes
import math
from types import SimpleNamespace

import numpy as np
import torch
from cuda_standin import OtherLibrary, StreamPool

other = OtherLibrary()
stream = other.create_stream()
pool = StreamPool(other)

_KDL_CUDA = 2
_LIBRARY = torch.library.Library("aten", "IMPL")


def _empty(size, dtype=None, **_):
    dtype = np.dtype(str(dtype or torch.float32).removeprefix("torch."))
    address, owner = pool.allocate(max(math.prod(size) * dtype.itemsize, 1))
    # NumPy wraps the address without reading it, and its capsule is then relabelled as CUDA memory.
    interface = {"version": 3, "shape": (*size,), "typestr": dtype.str, "data": (address, False)}
    capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).__dlpack__()
    get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
    get_pointer.restype = ctypes.c_void_p
    tensor = get_pointer(ctypes.py_object(capsule), b"dltensor")
    ctypes.c_int.from_address(tensor + ctypes.sizeof(ctypes.c_void_p)).value = _KDL_CUDA
    return torch._C._from_dlpack(capsule)


def _is_capturing():
    status = ctypes.c_int()
    other.call("cuStreamIsCapturing", stream, ctypes.byref(status))
    return bool(status.value)


_LIBRARY.impl("empty.memory_format", _empty, "CUDA")
torch._C._ensureCUDADeviceGuardSet()
torch._C._cuda_getCurrentRawStream = lambda number: stream
torch.cuda._lazy_init = lambda: None
torch.cuda.is_initialized = lambda: True
torch.cuda.is_current_stream_capturing = _is_capturing


def write(tensor, values):
    other.upload(tensor.data_ptr(), values.numpy(), stream)
    return tensor


def to_gpu(values):
    return write(torch.empty(values.shape, dtype=values.dtype, device="cuda:0"), values)


def to_host(tensor):
    dtype = str(tensor.dtype).removeprefix("torch.")
    values = other.download(tensor.data_ptr(), tensor.numel(), dtype, stream)
    return torch.from_numpy(values).reshape(tensor.shape)
