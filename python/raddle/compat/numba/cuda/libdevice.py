"""NVIDIA's math library, each of whose functions a kernel refuses by name."""

from raddle._compiler.frontend.extensions import Intrinsic
from raddle.compat.numba.cuda._refusals import refused


def __getattr__(name: str) -> Intrinsic:
    if name.startswith("_"):
        raise AttributeError(name)
    return refused(f"libdevice.{name}", "raddle has no libdevice; use the math module")
