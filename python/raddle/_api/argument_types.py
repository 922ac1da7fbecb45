"""Type aliases for arguments."""

from collections.abc import Sequence
from typing import Literal, SupportsIndex, TypeAlias

import numpy.typing as npt

from raddle._raddle import Array, Device

ArrayLike: TypeAlias = Array | npt.ArrayLike
DTypeLike: TypeAlias = npt.DTypeLike
DeviceLike: TypeAlias = Device | str
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Order: TypeAlias = Literal["C", "F", "A", "K"]
