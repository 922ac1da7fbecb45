"""The exception with which a front end rejects a user's code."""


class LoweringError(Exception):
    """A mistake in the kernel. ``lower`` adds the source position and raises a ``KernelError``."""
