"""``Ragged``: the public methods and operators, which delegate to the modules beside this one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex, final

import numpy as np

from raddle._raddle import Array, Batch, _default_device, segment_reduce
from raddle._ragged import arrow_trees, numpy_dispatch, operands, printing, selection, structure
from raddle._ragged.construction import ListReader
from raddle._ragged.operands import aligned, map_rows
from raddle._ragged.ordering import Ordering, quantile
from raddle._ragged.running import Running

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike, DTypeLike
    from raddle._ragged.column import Composite


def _unary(op: Callable[[Any], Any]) -> Callable[[Ragged], Ragged]:
    def method(self: Ragged) -> Ragged:
        return self._with_leaves(op(self._numbers("Ragged")[0]))

    return method


def _operator(
    op: Callable[[Any, Any], Any], reflected: bool = False
) -> Callable[[Ragged, Any], Ragged]:
    def method(self: Ragged, other: Any) -> Ragged:
        result: Ragged = map_rows(op, (other, self) if reflected else (self, other))
        return result

    return method


def _in_place(op: Callable[[Any, Any], Any]) -> Callable[[Ragged, Any], Ragged]:
    def method(self: Ragged, other: Any) -> Ragged:
        leaves, _ = self._numbers("Ragged")
        op(leaves, aligned(other, self, leaves.ndim))
        return self

    return method


def _reduction(op: str) -> Callable[..., Any]:
    def method(
        self: Ragged,
        *,
        empty: ArrayLike | None = None,
        weights: Ragged | ArrayLike | None = None,
        where: Ragged | ArrayLike | None = None,
        ddof: float = 0,
        skipna: bool = False,
        keepdims: bool = False,
    ) -> Any:
        return self.reduce(
            op,
            empty=empty,
            weights=weights,
            where=where,
            ddof=ddof,
            skipna=skipna,
            keepdims=keepdims,
        )

    method.__name__, method.__doc__ = op, f'``reduce("{op}")``: one row for each list.'
    return method


@final
class Ragged(Ordering, Running):
    """Lists of different lengths, whose rows lie one after another in ``values``.

    ``values`` is an array, a ``Records`` or another ``Ragged``. Its memory is shared, unless the
    segments come from unsorted ids. In that case the rows are copied in sorted order. Methods act
    on the innermost lists, and keep the outer levels.
    """

    __slots__ = ()
    # This makes raddle's arrays and masked arrays defer to the reflected operators of `Ragged`.
    __array_priority__ = 100
    # pandas defers in the same way to a type whose priority is higher than its own.
    __pandas_priority__ = 5000
    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    @classmethod
    def from_list(
        cls,
        sequences: Iterable[Any],
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        *,
        depth: SupportsIndex | None = None,
    ) -> Ragged:
        """Copies nested lists of numbers, arrays or dicts.

        Inner lists that all have one length become a fixed axis, unless ``depth`` gives the number
        of levels. Empty lists do not affect the dtype, and integers stay integers.
        """
        return ListReader(cls, dtype, device).read(sequences, depth)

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
        return object.__sizeof__(self) + int(self.values.__sizeof__()) + 8 * len(self)

    @property
    def lengths(self) -> Array:
        """The length of each outermost list."""
        return self.segments.lengths

    @property
    def offsets(self) -> Array:
        """Where each outermost list starts, followed by the end of the last."""
        return self.segments.offsets

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._numbers("Ragged.dtype")[0].dtype

    @property
    def real(self) -> Ragged:
        """A view of the real parts."""
        return self._with_leaves(self._numbers("Ragged.real")[0].real)

    @property
    def imag(self) -> Ragged:
        """A view of the imaginary parts, or read-only zeros if the values are real."""
        return self._with_leaves(self._numbers("Ragged.imag")[0].imag)

    @property
    def fields(self) -> list[str]:
        """The names of the fields if the lists hold records, and otherwise none."""
        return [] if isinstance(self._leaves, Array) else list(self._leaves.fields)

    def with_fields(self, /, **columns: Ragged) -> Ragged:
        """The same lists of records, with these fields added or replaced."""
        return structure.with_fields(self, columns)

    def astype(self, dtype: DTypeLike) -> Ragged:
        """A copy with the values cast."""
        return self._with_leaves(self._numbers("Ragged.astype")[0].astype(dtype))

    def broadcast(self, per_list: ArrayLike | Composite) -> Ragged:
        """Repeats one value for each list, so that the result has the lengths of these lists.

        An array or ``Records`` has a row for each outermost list. A ``Ragged`` of a smaller depth
        has one for each list of an inner level, as the result of a reduction does.
        """
        return operands.broadcast(self, per_list)

    def local_index(self) -> Ragged:
        """The position of each row in its list, as int64."""
        return structure.local_index(self)

    def flatten(self) -> Any:
        """Removes the outermost level of lists. The result is ``values``, not a copy."""
        return self.values

    def to_padded(self, fill: ArrayLike = 0, length: SupportsIndex | None = None) -> Any:
        """Turns the innermost lists into a fixed axis, with ``fill`` past the end of each list.

        ``length`` is that of the longest list by default, and cuts any list that is longer.
        """
        return structure.to_padded(self, fill, length)

    def combinations(self, k: SupportsIndex) -> tuple[Ragged, ...]:
        """The ways to choose ``k`` rows of each list, as one ``Ragged`` for each member.

        The order is that of ``itertools.combinations``. ``k`` may be 1 to 8.
        """
        return structure.combinations(self, k)

    def reduce(
        self,
        op: str,
        *,
        empty: ArrayLike | None = None,
        weights: Ragged | ArrayLike | None = None,
        where: Ragged | ArrayLike | None = None,
        ddof: float = 0,
        skipna: bool = False,
        keepdims: bool = False,
    ) -> Any:
        """One row for each list, as ``segment_reduce`` gives it.

        With ``keepdims``, that row is a list of its own, which broadcasts against these lists.
        """
        reduce = partial(
            segment_reduce,
            op=op,
            weights=aligned(weights, self, max(1, getattr(weights, "ndim", 1))),
            where=aligned(where, self, 1),
            empty=empty,
            ddof=ddof,
            skipna=skipna,
        )
        return self._per_list(f"Ragged.{op}", reduce, keepdims)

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
        keepdims: bool = False,
    ) -> Any:
        """Each list's quantile at ``q``, from 0 to 1. A sequence of ``q`` adds a last axis.

        ``method`` is linear, lower, higher, nearest or midpoint, as in NumPy.
        """
        where = aligned(where, self, 1)
        reduce = partial(quantile, q=q, method=method, empty=empty, where=where, skipna=skipna)
        return self._per_list("Ragged.quantile", reduce, keepdims)

    def __iter__(self) -> Iterator[Any]:
        return selection.iterate(self)

    def __getitem__(self, key: Any) -> Any:
        """Selects lists by the key's first entry, and rows within them by the next. A ``Ragged``
        key is a mask of the rows, or holds positions in each list. A name gives a field."""
        return selection.read(self, key)

    def __setitem__(self, key: Any, value: Ragged | ArrayLike) -> None:
        selection.write(self, key, value)

    def __getattr__(self, name: str) -> Any:
        # Python and other libraries probe for private names, also before the slots are filled.
        if name.startswith("_") or not (fields := self.fields):
            raise AttributeError(f"'Ragged' object has no attribute {name!r}", name=name, obj=self)
        if name not in fields:
            raise AttributeError(f"Ragged: there is no field {name!r}; the fields are {fields}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self.fields)]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return numpy_dispatch.array_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return numpy_dispatch.array_function(function, args, options)

    def __bool__(self) -> bool:
        raise ValueError("bool: the truth of a Ragged is ambiguous; use len(r), any() or all()")

    def __repr__(self) -> str:
        return printing.ragged_repr(self)

    def __divmod__(self, other: Any) -> tuple[Ragged, Ragged]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Ragged, Ragged]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __copy__(self) -> Ragged:
        return self.copy()

    __neg__, __pos__ = _unary(operator.neg), _unary(operator.pos)
    __abs__, __invert__ = _unary(operator.abs), _unary(operator.invert)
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
