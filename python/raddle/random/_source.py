"""The state of a generator, and the kernel that fills an array from its streams."""

from __future__ import annotations

import hashlib
import operator
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from raddle._compiler.frontend.intrinsics import global_id
from raddle._compiler.kernel import kernel
from raddle._compiler.streams import stream
from raddle._raddle import Array, _allocate
from raddle.random import _continuous, _discrete

Sampler = Callable[..., Any]

# A tile of the result takes its elements from `_LANES` streams in turn. Each stream thus uses all
# the bits of its blocks, and neighbouring work-items write neighbouring elements.
_LANES, _TILE = 64, 512

# Single numbers are drawn this many at a time, since a launch costs more than a hundred draws.
_POOL_SIZE = 512
_POOLED: dict[str, tuple[Sampler, tuple[float, ...], str]] = {
    "uniform": (_continuous.uniform, (0.0, 1.0), "float64"),
    "normal": (_continuous.normal, (0.0, 1.0), "float64"),
    "exponential": (_continuous.exponential, (1.0,), "float64"),
    "bits": (_discrete.bits, (), "uint64"),
}


@kernel(boundscheck=False)
def _fill(out: Any, seed: int, key: int, sampler: Sampler, numbers: Any, arrays: Any) -> None:
    tile, lane = global_id(0), global_id(1)
    rng = stream(seed, key + tile * _LANES + lane)
    for row in range(tile * _TILE, min((tile + 1) * _TILE, len(out)), _LANES):
        at = row + lane
        if len(arrays) == 0:
            # Draw before the bounds test, so that all SIMD lanes advance their streams together.
            value = sampler(rng, *numbers)
            if at < len(out):
                out[at] = out.dtype(value)
        elif at < len(out):
            out[at] = out.dtype(sampler(rng, *[x[at] for x in arrays]))


class Source:
    """Hands out the streams of one seed, each of them once."""

    def __init__(self, origin: int, used: int = 0, children: int = 0) -> None:
        # The origin has 126 bits, which give the streams' seed and their first key as int64.
        self._origin, self._used, self._children = origin, used, children
        self._seed, self._first_key = (origin & 2**64 - 1) - 2**63, origin >> 64
        self._pools: dict[str, list[Any]] = {name: [] for name in _POOLED}
        # A cache for single draws. For each sampler, it holds the last arguments, the dtype, the
        # number of a stream, and the first draw of that stream and of those that follow it.
        # It never changes a result, so `state` leaves it out.
        self._ahead: dict[Sampler, tuple[tuple[Any, ...], str, int, list[Any]]] = {}
        self._lock = threading.RLock()

    @classmethod
    def seeded(cls, seed: Any) -> Source:
        if seed is None:
            return cls(int.from_bytes(os.urandom(16)) >> 2)
        if isinstance(seed, np.random.SeedSequence):
            return cls(_digest("seed", *_words(seed.entropy), *seed.spawn_key))
        if isinstance(seed, np.random.BitGenerator):
            return cls.seeded(seed.random_raw(4))
        if isinstance(seed, np.random.Generator | np.random.RandomState):
            return cls.seeded(list(seed.bytes(16)))
        return cls(_digest("seed", *_words(seed)))

    def state(self) -> tuple[Any, ...]:
        """The state as plain numbers. Stored pickles hold this tuple."""
        with self._lock:
            pools = {name: pool.copy() for name, pool in self._pools.items()}
            return self._origin, self._used, self._children, pools

    @classmethod
    def restored(cls, state: tuple[Any, ...]) -> Source:
        origin, used, children, pools = state
        source = cls(origin, used, children)
        source._pools |= {name: list(pool) for name, pool in pools.items()}
        return source

    def spawn(self) -> Source:
        with self._lock:
            self._children += 1
            return Source(_digest("child", self._origin, self._children))

    def reserve(self, count: int) -> tuple[int, int]:
        """Returns the seed and the first key of ``count`` unused streams."""
        with self._lock:
            key = self._first_key + self._used
            self._used += count
        return self._seed, key

    def draw(
        self,
        sampler: Sampler,
        numbers: tuple[Any, ...],
        shape: Any,
        dtype: Any,
        device: Any,
        arrays: tuple[Array, ...] = (),
    ) -> Array:
        """Fills a new array. The sampler gets the numbers, or else an element of each array."""
        out = _allocate("empty", shape, dtype, "C", device, None)
        if size := out.size:
            if arrays:
                arrays = tuple(x.broadcast_to(out.shape).reshape(-1) for x in arrays)
            tiles, lanes = -(-size // _TILE), min(size, _LANES)
            seed, key = self.reserve(tiles * lanes)
            flat = out if out.ndim == 1 else out.reshape(-1)
            _fill.forall((tiles, lanes))(flat, seed, key, sampler, numbers, arrays)
        return out

    def single(self, sampler: Sampler, numbers: tuple[Any, ...], dtype: str) -> Any:
        """Draws one Python number. When the arguments repeat, it also draws ahead for ``ready``."""
        with self._lock:
            if (value := self.ready(sampler, numbers, dtype)) is not None:
                return value
            lanes = _LANES if self._ahead.get(sampler, ())[:2] == (numbers, dtype) else 1
            out = _allocate("empty", lanes, dtype, "C", "cpu", None)
            _fill.forall((1, lanes))(out, *self.reserve(1), sampler, numbers, ())
            values = out.tolist()
            self._ahead[sampler] = numbers, dtype, self._used - 1, values
            return values[0]

    def ready(self, sampler: Sampler, numbers: tuple[Any, ...], dtype: str) -> Any:
        """Draws as ``single`` does if that needs no launch, and otherwise returns None."""
        with self._lock:
            if sampler in self._ahead:
                known, known_dtype, start, values = self._ahead[sampler]
                nth = self._used - start
                if nth < len(values) and known == numbers and known_dtype == dtype:
                    self._used += 1
                    return values[nth]
        return None

    def next(self, kind: str) -> Any:
        """Draws one Python number of a kind in ``_POOLED``."""
        while True:
            try:
                return self._pools[kind].pop()
            except IndexError:
                sampler, numbers, dtype = _POOLED[kind]
                with self._lock:
                    self._pools[kind] += self.draw(
                        sampler, numbers, _POOL_SIZE, dtype, "cpu"
                    ).tolist()

    def below(self, count: int) -> int:
        """Draws one Python int from ``range(count)`` without bias, by Lemire's method."""
        while True:
            product: int = self.next("bits") * count
            fraction = product & 0xFFFF_FFFF_FFFF_FFFF
            if fraction >= count or fraction >= 2**64 % count:
                return product >> 64


def _words(seed: Any) -> Iterator[int]:
    if isinstance(seed, Array | np.ndarray):
        seed = seed.tolist()
    if isinstance(seed, list | tuple | range):
        for part in seed:
            yield from _words(part)
    elif not hasattr(seed, "__index__"):
        raise TypeError(f"a seed must be an integer or a sequence of integers, not {seed!r}")
    elif seed < 0:
        raise ValueError(f"a seed must be non-negative, not {seed}")
    else:
        yield operator.index(seed)


def _digest(purpose: str, *words: int) -> int:
    text = " ".join([purpose, *map(hex, words)])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest()) >> 2
