"""``einsum``: its notation, dtypes and views. ``contraction`` computes the sums."""

from __future__ import annotations

import functools
import operator
import re
import string
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from raddle._api.creation import zeros
from raddle._api.placement import device_of
from raddle._everyday.products.contraction import Term, contract
from raddle._everyday.products.operands import scalar_or_array, widened
from raddle._raddle import Array, _operand, result_type

if TYPE_CHECKING:
    from raddle._api.argument_types import DTypeLike, Order

# The letter for each integer of the interleaved form.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
# The axes of an ellipsis are labelled with this character and those after it, from the last axis.
_FIRST_HIDDEN = 0x100


def einsum(
    *operands: Any,
    out: Any = None,
    optimize: object = False,
    dtype: DTypeLike | None = None,
    order: Order | None = "K",
    casting: Literal["no", "equiv", "safe", "same_kind", "unsafe"] = "safe",
) -> Array:
    """Sums products in Einstein's notation, as ``einsum("ij,jk->ik", a, b)`` does for ``a @ b``.

    raddle always chooses the order of the products itself, so ``optimize`` has no effect.
    """
    subscripts, given = _subscripts_and_operands(operands)
    device = device_of(*given, out)
    arrays = [_operand(x, device) for x in given]
    inputs, output = _parse(subscripts, tuple(x.ndim for x in arrays))
    terms = [_without_repeats(x, labels) for x, labels in zip(arrays, inputs, strict=True)]
    layout = _layout(order, arrays)
    if casting not in ("no", "equiv", "safe", "same_kind", "unsafe"):
        raise ValueError(f"einsum: casting is {casting!r}, which is not a rule of NumPy's")
    if len(terms) == 1 and len(terms[0].labels) == len(output) and out is None and dtype is None:
        return scalar_or_array(terms[0].arranged(output))

    lengths = _lengths(terms)
    shape = tuple(lengths[label] for label in output)
    if out is not None and not isinstance(out, Array | np.ndarray):
        raise TypeError(f"einsum: out must be an array, not {type(out).__name__}")
    if out is not None and out.ndim != len(shape):
        raise ValueError(f"einsum: out has shape {out.shape}, but the result has {shape}")
    common = _common_dtype(arrays, out, dtype, casting)
    if 0 in lengths.values():
        result = zeros(shape, common, device=arrays[0].device)
    else:
        working = widened(common) if len(terms) > 2 else common
        terms = [
            Term(x.astype(common, copy=False).astype(working, copy=False), labels).squeezed()
            for x, labels in terms
        ]
        result = contract(terms, "".join(label for label in output if lengths[label] > 1))
        result = result.reshape(shape).astype(common, layout, copy=False)
    if out is None:
        return scalar_or_array(result)
    result = result.astype(out.dtype.newbyteorder("="), copy=False)
    out[...] = result if isinstance(out, Array) else result.numpy()
    return cast(Array, out)


def _subscripts_and_operands(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Rewrites the form ``a, [0, 1], b, [1, 2], [0, 2]`` with letters."""
    if len(arguments) < 2:
        raise ValueError("einsum: the call needs subscripts and at least one operand")
    if isinstance(first := arguments[0], str | bytes):
        return first if isinstance(first, str) else first.decode(), arguments[1:]
    subscripts = ",".join(map(_spell, arguments[1::2]))
    if len(arguments) % 2:
        subscripts += f"->{_spell(arguments[-1])}"
    return subscripts, arguments[:-1:2]


def _spell(labels: Any) -> str:
    def letter(label: Any) -> str:
        if not 0 <= (nth := operator.index(label)) < len(_LETTERS):
            raise ValueError(f"einsum: the subscript {nth} is not in the range [0, 52)")
        return _LETTERS[nth]

    return "".join("..." if label is ... else letter(label) for label in labels)


@functools.lru_cache(256)
def _parse(subscripts: str, ndims: tuple[int, ...]) -> tuple[tuple[str, ...], str]:
    """Returns a character for each axis of each operand, and for each axis of the result."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    written = left.split(",")
    if len(written) != len(ndims):
        raise ValueError(
            f"einsum: {subscripts!r} describes {len(written)} operands, but there are {len(ndims)}"
        )
    inputs, hidden = [], ""
    for nth, (term, ndim) in enumerate(zip(written, ndims, strict=True)):
        before, dots, after = _split(term)
        spare = ndim - len(before + after)
        if spare < 0 or (spare and not dots):
            raise ValueError(f"einsum: operand {nth} is {ndim}-d, but its subscripts are {term!r}")
        own = "".join(chr(_FIRST_HIDDEN + axis) for axis in reversed(range(spare)))
        inputs.append(before + own + after)
        hidden = max(hidden, own, key=len)
    if not arrow:
        once = sorted(label for label in left if label.isalpha() and left.count(label) == 1)
        return tuple(inputs), hidden + "".join(once)
    before, dots, after = _split(right)
    if hidden and not dots:
        raise ValueError(f"einsum: the output of {subscripts!r} needs '...' for the other axes")
    for label in before + after:
        if right.count(label) > 1:
            raise ValueError(f"einsum: the output of {subscripts!r} repeats {label!r}")
        if label not in left:
            raise ValueError(
                f"einsum: the output of {subscripts!r} has {label!r}, but no input does"
            )
    return tuple(inputs), before + hidden + after


def _split(term: str) -> tuple[str, ...]:
    """Returns the letters before the ellipsis, the ellipsis if any, and the letters after it."""
    if not (found := _TERM.fullmatch(term)):
        raise ValueError(f"einsum: the subscripts {term!r} must be letters and at most one '...'")
    return found.groups("")


def _without_repeats(x: Array, labels: str) -> Term:
    """Takes the diagonal of the axes that share a label."""
    if len(set(labels)) == len(labels):
        return Term(x, labels)
    lengths: dict[str, int] = {}
    strides = dict.fromkeys(labels, 0)
    for label, length, stride in zip(labels, x.shape, x.strides, strict=True):
        if lengths.setdefault(label, length) != length:
            raise ValueError(
                f"einsum: the axes {label!r} of one operand have lengths {lengths[label]} and"
                f" {length}, which must agree"
            )
        strides[label] += stride
    return Term(x.as_strided([*lengths.values()], [*strides.values()]), "".join(lengths))


def _lengths(terms: list[Term]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for term in terms:
        for label, length in term.lengths.items():
            if lengths.get(label, 1) == 1:
                lengths[label] = length
            elif length not in (1, lengths[label]):
                name = label if ord(label) < _FIRST_HIDDEN else "..."
                raise ValueError(
                    f"einsum: the axes {name!r} have lengths {lengths[label]} and {length}, which"
                    " could not be broadcast together"
                )
    return lengths


def _layout(order: Any, arrays: list[Array]) -> Any:
    layout = "K" if order is None else str(order).upper()
    if layout not in ("C", "F", "A", "K"):
        raise ValueError(f"einsum: order is {order!r}, but must be 'C', 'F', 'A' or 'K'")
    if layout == "A":
        return "F" if all(x.flags.f_contiguous for x in arrays) else "C"
    return layout


def _common_dtype(arrays: list[Array], out: Any, dtype: Any, casting: Any) -> np.dtype[Any]:
    """Returns the dtype of the sums, which ``out`` can widen, and checks the casts."""
    targets = [] if out is None else [out.dtype.newbyteorder("=")]
    common = result_type(*arrays, *targets) if dtype is None else result_type(dtype)
    for source, target in [(x.dtype, common) for x in arrays] + [(common, x) for x in targets]:
        if not np.can_cast(source, target, casting):
            raise TypeError(f"einsum: casting={casting!r} does not allow {source} to {target}")
    return common
