"""``RandomState``, which has the older names of a generator's methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from raddle.random._generator import Generator
from raddle.random._source import Source

if TYPE_CHECKING:
    from raddle._api.argument_types import DTypeLike, Integers


class RandomState(Generator):
    """A generator that also has the methods of ``numpy.random.RandomState``."""

    __module__ = "raddle.random"

    def seed(self, seed: Any = None) -> None:
        """Restarts the draws from a seed, or from the system's entropy."""
        self._source = Source.seeded(seed)

    def get_state(self) -> tuple[Any, ...]:
        """Returns a value from which ``set_state`` repeats the draws."""
        return "Philox4x32", self._source.state()

    def set_state(self, state: tuple[Any, ...]) -> None:
        """Restores a result of ``get_state``."""
        if not isinstance(state, tuple | list) or len(state) != 2 or state[0] != "Philox4x32":
            raise ValueError("set_state: the state must come from raddle's get_state")
        self._source = Source.restored(state[1])

    def rand(self, *shape: int) -> Any:
        """``random``, with the lengths as separate arguments."""
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        """``standard_normal``, with the lengths as separate arguments."""
        return self.standard_normal(shape or None)

    def random_sample(self, size: Integers | None = None) -> Any:
        """Another name for ``random``."""
        return self.random(size)

    def randint(
        self, low: Any, high: Any = None, size: Integers | None = None, dtype: DTypeLike = int
    ) -> Any:
        """Draws from ``range(low, high)`` or ``range(low)``."""
        return self.integers(low, high, size, dtype)

    def random_integers(self, low: Any, high: Any = None, size: Integers | None = None) -> Any:
        """Draws from ``low`` to ``high`` inclusive, or from 1 to ``low``."""
        low, high = (1, low) if high is None else (low, high)
        return self.integers(low, high, size, int, endpoint=True)

    def _check_interval(self, width: Any, device: Any) -> None:
        """The older ``uniform`` takes its bounds in either order."""
