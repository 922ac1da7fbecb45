"""The cases, in a module for each family. Each module lists its most important cases first."""

from itertools import chain, zip_longest

from raddle._check.case import Case
from raddle._check.cases import (
    axes,
    elementwise,
    errors,
    gathers,
    kernels,
    masks,
    neighbors,
    programs,
    pytorch,
    scatters,
    segments,
    sorting,
)


def _interleaved(*families: list[Case]) -> list[Case]:
    """Takes a case from each family in turn, so that a check that runs out of time is broad."""
    return [case for case in chain.from_iterable(zip_longest(*families)) if case]


_BUILT_IN = elementwise, gathers, segments, scatters, masks, axes, sorting, neighbors, errors
BUILT_IN = _interleaved(*(module.CASES for module in _BUILT_IN))
COMPILED = _interleaved(kernels.CASES, programs.CASES)
PYTORCH = pytorch.CASES
BY_NAME = {case.name: case for case in BUILT_IN + COMPILED + PYTORCH}
