"""Reads the stand-in's counts of the sectors of global memory that kernels touch."""

import contextlib
import ctypes
import dataclasses
import itertools

from .other_library import CudaError

SECTOR_BYTES = 32


@dataclasses.dataclass
class Sectors:
    """Counts of 32-byte sectors. A request is one load, store or atomic of one warp."""

    # The distinct sectors of each request, added up over loads, stores and atomics.
    read: int = 0
    written: int = 0
    atomic: int = 0
    # The distinct sectors that each block loads, which is `read` behind a perfect L1 cache.
    fetched: int = 0
    requests: int = 0

    @property
    def bytes(self):
        """The bytes of the sectors of all requests, with no help from a cache."""
        return SECTOR_BYTES * (self.read + self.written + self.atomic)

    @property
    def bytes_past_l1(self):
        """The bytes that pass a perfect L1 cache, which holds no stores or atomics."""
        return SECTOR_BYTES * (self.fetched + self.written + self.atomic)


@dataclasses.dataclass
class Traffic(Sectors):
    """The total, and the part of each kernel. Copies and fills are `memcpy` and `memset`."""

    by_kernel: dict[str, Sectors] = dataclasses.field(default_factory=dict)


_COUNTS = [field.name for field in dataclasses.fields(Sectors)]


class _Record(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), *((count, ctypes.c_long) for count in _COUNTS))


def _records(driver):
    read = driver.standin_sector_record
    read.argtypes, read.restype = [ctypes.c_long], ctypes.POINTER(_Record)
    return [found.contents for found in itertools.takewhile(bool, map(read, itertools.count()))]


@contextlib.contextmanager
def counting_sectors():
    """Yields a `Traffic`, which is filled in with the block's device work when the block ends."""
    driver, traffic = ctypes.CDLL("libcuda.so.1"), Traffic()
    driver.standin_count_sectors(True)
    try:
        yield traffic
    finally:
        status = driver.standin_count_sectors(False)
    if status:
        raise CudaError("a counted kernel", status)
    for record in _records(driver):
        for sums in (traffic, traffic.by_kernel.setdefault(record.name.decode(), Sectors())):
            for count in _COUNTS:
                setattr(sums, count, getattr(sums, count) + getattr(record, count))
