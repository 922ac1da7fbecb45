"""A caching allocator for one stream, with the rule of PyTorch's."""

import collections
import ctypes

_CAPTURE_MODE_RELAXED = 2


class StreamPool:
    """Gives a dropped block to the next request of its size at once. That is safe only if all work
    on the block was on the pool's stream, or precedes that stream's later work."""

    def __init__(self, library):
        self._library, self._free = library, collections.defaultdict(list)
        self.live_blocks = 0

    def allocate(self, size):
        """Returns an address and the object that owns it. It may be called during a capture."""
        free = self._free[size]
        address = free.pop() if free else self._new_block(size)
        self.live_blocks += 1
        return address, _Owner(self, address, size)

    def _new_block(self, size):
        mode = ctypes.byref(ctypes.c_int(_CAPTURE_MODE_RELAXED))
        self._library.call("cuThreadExchangeStreamCaptureMode", mode)
        try:
            return self._library.allocate(size)
        finally:
            self._library.call("cuThreadExchangeStreamCaptureMode", mode)

    def release(self, address, size):
        self.live_blocks -= 1
        self._free[size].append(address)


class _Owner:
    def __init__(self, pool, address, size):
        self._pool, self._block = pool, (address, size)

    def __del__(self):
        self._pool.release(*self._block)
