"""Lets a test use the CUDA driver beside raddle, as PyTorch or CuPy would."""

import contextlib
import ctypes
from ctypes import byref, c_int, c_uint64
from types import SimpleNamespace

import numpy as np

LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
_NOT_READY = 600


class CudaError(RuntimeError):
    def __init__(self, function, status):
        super().__init__(f"{function} failed with status {status}")
        self.status = status


class OtherLibrary:
    """A user of one device's primary context. Addresses and handles are integers.

    Each call leaves the thread's current context as it was, so it cannot hide a missing push.
    """

    def __init__(self, device=0):
        self.driver = ctypes.CDLL("libcuda.so.1")
        context = c_uint64()
        self._call_here("cuInit", 0)
        self._call_here("cuDevicePrimaryCtxRetain", byref(context), device)
        self.context = context.value

    def _call_here(self, function, *arguments):
        # On x86-64 a narrower integer parameter accepts 64 bits too.
        widened = [c_uint64(x) if isinstance(x, int) else x for x in arguments]
        if status := getattr(self.driver, function)(*widened):
            raise CudaError(function, status)

    def call(self, function, *arguments):
        """Calls any function of the driver in this library's context."""
        self._call_here("cuCtxPushCurrent_v2", self.context)
        try:
            self._call_here(function, *arguments)
        finally:
            self._call_here("cuCtxPopCurrent_v2", None)

    def get(self, function, *arguments, result=c_uint64):
        """Calls a function that gives its result through its first parameter."""
        value = result()
        self.call(function, byref(value), *arguments)
        return value.value

    def make_current(self):
        """Leaves the context current on this thread, as CUDA's runtime library does."""
        self._call_here("cuCtxSetCurrent", self.context)

    def allocate(self, size):
        return self.get("cuMemAlloc_v2", size)

    def free(self, address):
        self.call("cuMemFree_v2", address)

    def device_of(self, address):
        device_ordinal = 9
        return self.get("cuPointerGetAttribute", device_ordinal, address, result=c_int)

    def create_stream(self, *, blocking=False):
        """Non-blocking by default, like PyTorch's: the legacy stream does not wait for it."""
        return self.get("cuStreamCreate", int(not blocking))

    def memset(self, address, byte, size, stream):
        self.call("cuMemsetD8Async", address, byte, size, stream)

    def copy(self, to, source, size, stream):
        self.call("cuMemcpyDtoDAsync_v2", to, source, size, stream)

    def upload(self, address, values, stream):
        values = np.ascontiguousarray(values)
        self.call("cuMemcpyHtoDAsync_v2", address, values.ctypes.data, values.nbytes, stream)

    def download(self, address, count, dtype, stream):
        """Copies device memory to the host on `stream`, and waits for that stream alone."""
        values = np.empty(count, dtype)
        self.call("cuMemcpyDtoHAsync_v2", values.ctypes.data, address, values.nbytes, stream)
        self.synchronize(stream)
        return values

    def peek(self, address, count, dtype):
        """Reads device memory as it is now, without running any queued work."""
        stream = self.create_stream()
        values = self.download(address, count, dtype, stream)
        self.call("cuStreamDestroy_v2", stream)
        return values

    def synchronize(self, stream=None):
        """Waits for one stream, or for the whole context."""
        if stream is None:
            self.call("cuCtxSynchronize")
        else:
            self.call("cuStreamSynchronize", stream)

    def is_idle(self, stream):
        try:
            self.call("cuStreamQuery", stream)
        except CudaError as error:
            if error.status != _NOT_READY:
                raise
            return False
        return True

    def record_event(self, stream):
        event = self.get("cuEventCreate", 0)
        self.call("cuEventRecord", event, stream)
        return event

    def wait_event(self, stream, event):
        """Orders the stream's later work after the event. The host does not wait."""
        self.call("cuStreamWaitEvent", stream, event, 0)

    @contextlib.contextmanager
    def capture(self, stream):
        """Captures the block's work on `stream` in CUDA's strictest mode, as PyTorch does.

        Yields a graph. Once the block has ended, `graph.launch(stream)` queues that work.
        """
        graph, captured = SimpleNamespace(), c_uint64()
        self.call("cuStreamBeginCapture_v2", stream, 0)
        try:
            yield graph
        finally:
            self.call("cuStreamEndCapture", stream, byref(captured))
        instance = self.get("cuGraphInstantiateWithFlags", captured.value, 0)
        graph.launch = lambda on: self.call("cuGraphLaunch", instance, on)
