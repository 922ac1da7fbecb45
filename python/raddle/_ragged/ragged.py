"""``Ragged``: the methods and operators around the extension's ``Batch`` of sequences."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex, final, overload

import numpy as np

from raddle._api.creation import arange
from raddle._interchange import lists, printing
from raddle._raddle import (
    Array,
    Batch,
    Segments,
    _default_device,
    _operand,
    asarray,
    segment_reduce,
)
from raddle._ragged import arrow_trees
from raddle._ragged.ordering import Ordering, quantile
from raddle._ragged.running import Running

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike, DTypeLike

# Iteration reads the offsets of up to this many sequences at a time, which on a GPU means a wait.
_ITERATION_BLOCK = 1024


def map_rows(function: Callable[..., Any], operands: Sequence[Any], out: object = None) -> Ragged:
    """Applies an elementwise function to operands of which at least one is a ``Ragged``."""
    if out is not None and not isinstance(out, Ragged):
        raise TypeError(f"out must be a Ragged, as an operand is, not {type(out).__name__}")
    batches = [operand for operand in (out, *operands) if isinstance(operand, Ragged)]
    model, ndim = batches[0], max(batch.values.ndim for batch in batches)
    arrays = [_aligned(operand, model, ndim) for operand in operands]
    if out is None:
        return Ragged(function(*arrays), model.segments)
    function(*arrays, out=out.values)
    return out


def _aligned(operand: Any, model: Ragged, ndim: int) -> Any:
    """Returns ``operand`` in a form that broadcasts against values that have ``ndim`` axes."""
    if isinstance(operand, Ragged):
        model._batch.check_same_lengths(operand._batch)
        # Rows broadcast against rows, so new axes go after the first rather than before it.
        return operand.values.expand_dims(range(1, 1 + ndim - operand.values.ndim))
    if not hasattr(operand, "__len__") or isinstance(operand, str):
        return operand
    array, rows = _operand(operand, model.device), len(model.values)
    if array.ndim == ndim and len(array) == len(model) != 1 and (model.lengths != 1).any():
        raise ValueError(
            f"Ragged: shape {array.shape} has one entry for each of the {len(model)} sequences,"
            " but a plain array lines up with the rows. Pass a Ragged operand:"
            " Ragged(segment_broadcast(x, r.segments), r.segments) for a value per sequence,"
            " or Ragged(x, r.segments) for a value per row"
        )
    if array.ndim > ndim or (array.ndim == ndim and rows == 1 != len(array)):
        raise ValueError(
            f"Ragged: shape {array.shape} would add rows or axes to {model.values.shape}"
        )
    return array


def _operator(
    op: Callable[[Any, Any], Any], reflected: bool = False
) -> Callable[[Ragged, Any], Ragged]:
    def method(self: Ragged, other: Any) -> Ragged:
        return map_rows(op, (other, self) if reflected else (self, other))

    return method


def _in_place(op: Callable[[Any, Any], Any]) -> Callable[[Ragged, Any], Ragged]:
    def method(self: Ragged, other: Any) -> Ragged:
        op(self.values, _aligned(other, self, self.values.ndim))
        return self

    return method


def _exact_array(items: Any, dtype: DTypeLike | None, device: DeviceLike | None) -> Array:
    """Like ``asarray``, but a mix of int64 and uint64 stays integer instead of becoming float64."""
    array = asarray(items, dtype, device)
    may_be_rounded = dtype is None and array.dtype == np.float64
    integers = lists.as_integers(items) if may_be_rounded else None
    return array if integers is None else integers.to_device(array.device)


def _reduction(op: str) -> Callable[..., Array]:
    def method(
        self: Ragged,
        *,
        empty: ArrayLike | None = None,
        weights: Ragged | ArrayLike | None = None,
        where: Ragged | ArrayLike | None = None,
        ddof: float = 0,
        skipna: bool = False,
    ) -> Array:
        return self.reduce(op, empty=empty, weights=weights, where=where, ddof=ddof, skipna=skipna)

    method.__name__, method.__doc__ = op, f'``reduce("{op}")``: one row for each sequence.'
    return method


@final
class Ragged(Ordering, Running):
    """A batch of sequences of different lengths, whose rows lie one after another in ``values``.

    The memory of ``values`` is shared, unless the segments come from unsorted ids. In that case the
    rows are copied in sorted order.
    """

    __slots__ = ()
    # This makes NumPy's and raddle's arrays defer to the reflected operators of `Ragged`.
    __array_ufunc__: ClassVar[None] = None
    # pandas defers in the same way to a type whose priority is higher than its own.
    __pandas_priority__ = 5000
    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    @classmethod
    def from_list(
        cls,
        sequences: Iterable[ArrayLike],
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Ragged:
        """Copies a list of arrays or lists. Empty sequences do not affect the dtype, and integers
        stay integers."""
        items: list[Any] = list(sequences)
        if all(isinstance(item, list | tuple) for item in items):
            values = _exact_array(list(chain.from_iterable(items)), dtype, device)
            return cls(values, Segments.from_lengths([len(item) for item in items]))
        if joined := Batch.join_short(items):
            values, lengths = joined
            if device is None and not isinstance(items[0], Array):
                device = _default_device()
            return cls(asarray(values, dtype, device), Segments.from_lengths(lengths))
        return cls._of(Batch.from_sequences([_exact_array(item, dtype, device) for item in items]))

    @classmethod
    def from_padded(cls, x: ArrayLike, lengths: ArrayLike) -> Ragged:
        """Copies ``x[i, :lengths[i]]`` for each ``i``."""
        return cls._of(Batch.from_padded(x, lengths))

    @classmethod
    def from_arrow(cls, obj: Any, device: DeviceLike | None = None) -> Ragged:
        """Reads a column of lists of numbers from PyArrow, Polars, Awkward or any Arrow library.

        Unlike ``rd.from_arrow``, it also gives a ``Ragged`` for fixed-size lists.
        """
        return arrow_trees.read_lists(cls, obj).to_device(device or _default_device())

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        """An Arrow large list, or the requested type. Contiguous values on the CPU are shared."""
        return arrow_trees.export(self, requested_schema)

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.values.__sizeof__() + 8 * len(self)

    def to_padded(self, fill: ArrayLike = 0) -> Array:
        """An array of shape ``(len, longest, ...)``, with ``fill`` past each sequence's end."""
        return self._batch.to_padded(fill)

    @property
    def lengths(self) -> Array:
        """The number of rows in each sequence."""
        return self.segments.lengths

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        dtype: np.dtype[Any] = self._numbers("Ragged.dtype")[0].dtype
        return dtype

    def astype(self, dtype: DTypeLike) -> Ragged:
        """A copy with the values cast."""
        return Ragged(self.values.astype(dtype), self.segments)

    def reduce(
        self,
        op: str,
        *,
        empty: ArrayLike | None = None,
        weights: Ragged | ArrayLike | None = None,
        where: Ragged | ArrayLike | None = None,
        ddof: float = 0,
        skipna: bool = False,
    ) -> Array:
        """One row for each sequence, as ``segment_reduce`` gives it."""
        weights, where = _aligned(weights, self, 1), _aligned(where, self, 1)
        return segment_reduce(
            self.values,
            self.segments,
            op,
            weights=weights,
            where=where,
            empty=empty,
            ddof=ddof,
            skipna=skipna,
        )

    sum = _reduction("sum")
    mean = _reduction("mean")
    prod = _reduction("prod")
    max = _reduction("max")
    min = _reduction("min")
    first = _reduction("first")
    last = _reduction("last")
    argmax = _reduction("argmax")
    argmin = _reduction("argmin")
    logsumexp = _reduction("logsumexp")
    var = _reduction("var")
    std = _reduction("std")
    any = _reduction("any")
    all = _reduction("all")
    median = _reduction("median")
    nunique = _reduction("nunique")
    count = _reduction("count")

    def quantile(
        self,
        q: ArrayLike,
        *,
        method: str = "linear",
        empty: ArrayLike | None = None,
        where: Ragged | ArrayLike | None = None,
        skipna: bool = False,
    ) -> Array:
        """Each list's quantile at ``q``, from 0 to 1. A sequence of ``q`` adds a last axis.

        ``method`` is linear, lower, higher, nearest or midpoint, as in NumPy.
        """
        values, segments = self._numbers("quantile")
        where = _aligned(where, self, 1)
        return quantile(values, segments, q, method=method, empty=empty, where=where, skipna=skipna)

    def __iter__(self) -> Iterator[Array]:
        first = 0
        while first < len(self):
            count = min(first + 16, _ITERATION_BLOCK)
            block, first = self._batch.select(slice(first, first + count)), first + count
            values = block.values
            for start, end in pairwise(block.segments.offsets.tolist()):
                yield values[start:end]

    @overload
    def __getitem__(self, key: int | np.integer[Any]) -> Array: ...
    @overload
    def __getitem__(self, key: slice | Ragged | ArrayLike) -> Ragged: ...
    def __getitem__(self, key: Any) -> Array | Ragged:
        """An integer gives a view of one sequence. A slice, indices or a mask select sequences,
        and a ragged mask selects rows within each sequence."""
        if isinstance(key, str) or (isinstance(key, list) and key and isinstance(key[0], str)):
            return self._with_leaves(self._leaves[key])
        if not isinstance(self._values, Array):
            rows = Ragged(arange(len(self._values), device=self.device), self.segments)[key]
            if isinstance(rows, Array):
                return self._values._take(rows)  # type: ignore[no-any-return]
            return Ragged(self._values._take(rows.values), rows.segments)
        if isinstance(key, Ragged):
            return self._of(self._batch.filter(key._batch))
        if (
            isinstance(key, SupportsIndex)
            and getattr(key, "ndim", 0) == 0
            and not isinstance(key, bool)
        ):
            return self._batch.sequence(key)
        return self._of(self._batch.select(key))

    def __getattr__(self, name: str) -> Ragged:
        if name.startswith("_") or name not in getattr(self._leaves, "fields", ()):
            raise AttributeError(f"'Ragged' object has no attribute {name!r}")
        return self._with_leaves(self._leaves[name])

    def __bool__(self) -> bool:
        raise ValueError("bool: the truth of a Ragged is ambiguous; use len(r), any() or all()")

    def __repr__(self) -> str:
        return printing.ragged_repr(self._batch)

    def __copy__(self) -> Ragged:
        return self.copy()

    def __neg__(self) -> Ragged:
        return Ragged(-self.values, self.segments)

    def __pos__(self) -> Ragged:
        return Ragged(+self.values, self.segments)

    def __abs__(self) -> Ragged:
        return Ragged(abs(self.values), self.segments)

    def __invert__(self) -> Ragged:
        return Ragged(~self.values, self.segments)

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, True)
    __truediv__, __rtruediv__ = _operator(operator.truediv), _operator(operator.truediv, True)
    __and__, __rand__ = _operator(operator.and_), _operator(operator.and_, True)
    __or__, __ror__ = _operator(operator.or_), _operator(operator.or_, True)
    __xor__, __rxor__ = _operator(operator.xor), _operator(operator.xor, True)
    __floordiv__, __rfloordiv__ = (
        _operator(operator.floordiv),
        _operator(operator.floordiv, True),
    )
    __mod__, __rmod__ = _operator(operator.mod), _operator(operator.mod, True)
    __pow__, __rpow__ = _operator(operator.pow), _operator(operator.pow, True)
    __lshift__, __rlshift__ = _operator(operator.lshift), _operator(operator.lshift, True)
    __rshift__, __rrshift__ = _operator(operator.rshift), _operator(operator.rshift, True)
    __iadd__ = _in_place(operator.iadd)
    __isub__ = _in_place(operator.isub)
    __imul__ = _in_place(operator.imul)
    __itruediv__ = _in_place(operator.itruediv)
    __ifloordiv__ = _in_place(operator.ifloordiv)
    __imod__ = _in_place(operator.imod)
    __ipow__ = _in_place(operator.ipow)
    __iand__ = _in_place(operator.iand)
    __ior__ = _in_place(operator.ior)
    __ixor__ = _in_place(operator.ixor)
    __ilshift__ = _in_place(operator.ilshift)
    __irshift__ = _in_place(operator.irshift)
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)
    __eq__ = _operator(operator.eq)  # type: ignore[assignment]
    __ne__ = _operator(operator.ne)  # type: ignore[assignment]
