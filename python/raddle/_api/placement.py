"""The device that a call's lists, numbers and NumPy arrays follow."""

from raddle._raddle import Array, Device


def device_of(*operands: object) -> Device | None:
    """Returns the device of the first raddle array, or None for the default device."""
    return next((x.device for x in operands if isinstance(x, Array)), None)
