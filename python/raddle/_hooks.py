"""Gives the extension the Python functions that it calls.

``crates/raddle-py/src/hooks.rs`` declares the table, and says what each hook does. The extension
imports no module of this package, so imports only ever point from Python to the extension.
"""

import sys
from functools import partial
from types import ModuleType

from raddle import _pickle
from raddle._everyday.ufuncs import members
from raddle._interchange import foreign, lists, numpy_dispatch, operators, printing
from raddle._interchange.arrow import writing
from raddle._raddle import _install_hooks
from raddle._ragged import Ragged, keys, operands, structure
from raddle._ragged.column import Composite


def _drop_gradient_plans() -> None:
    # The compiler is imported on first use, and until then there are no plans.
    if inversions := sys.modules.get("raddle._compiler.arrays.derivatives.inversions"):
        inversions.clear()


def install(namespace: ModuleType) -> None:
    """Fills the table. ``namespace`` is the ``raddle`` module, which calls this once."""
    _install_hooks(
        namespace=namespace,
        ragged_class=Ragged,
        composite_class=Composite,
        array_str=printing.array_str,
        array_repr=printing.array_repr,
        pickle_array=_pickle.reduce_array,
        pickle_segments=_pickle.reduce_segments,
        segments_from_keys=keys.from_keys,
        copy_keys=keys.copy_keys,
        array_ufunc=partial(numpy_dispatch.array_ufunc, namespace),
        array_function=partial(numpy_dispatch.array_function, namespace),
        with_options=members.with_options,
        call_member=partial(members.call_member, namespace),
        defer_operator=operators.defer,
        map_ragged=operands.map_rows,
        concat_columns=structure.concat_columns,
        allocate_like_ragged=operands.allocate_like,
        export_arrow=writing.export_array,
        unwrap_foreign=foreign.unwrap,
        check_unmasked=foreign.unmasked,
        check_reducible=foreign.check_reducible,
        why_not_numeric=foreign.why_not_numeric,
        collect_to_list=lists.listed,
        integer_array=lists.as_integers,
        replace_arrays=lists.without_arrays,
        drop_gradient_plans=_drop_gradient_plans,
    )
