"""Gives the extension the Python functions that it calls.

``crates/raddle-py/src/hooks.rs`` declares the table, and says what each hook does. The extension
imports no module of this package, so imports only ever point from Python to the extension.
"""

from functools import partial
from types import ModuleType

from raddle import _foreign, _formatting, _lists, _numpy_dispatch, _operators, _pickle, _ragged
from raddle._interchange.arrow import writing
from raddle._raddle import _install_hooks


def install(namespace: ModuleType) -> None:
    """Fills the table. ``namespace`` is the ``raddle`` module, which calls this once."""
    _install_hooks(
        namespace=namespace,
        ragged_class=_ragged.Ragged,
        array_str=_formatting.array_str,
        array_repr=_formatting.array_repr,
        pickle_array=_pickle.reduce_array,
        pickle_segments=_pickle.reduce_segments,
        array_ufunc=partial(_numpy_dispatch.array_ufunc, namespace),
        array_function=partial(_numpy_dispatch.array_function, namespace),
        defer_operator=_operators.defer,
        map_ragged=_ragged.map_rows,
        export_arrow=writing.export,
        unwrap_foreign=_foreign.unwrap,
        check_unmasked=_foreign.unmasked,
        why_not_numeric=_foreign.why_not_numeric,
        collect_to_list=_lists.listed,
        integer_array=_lists.as_integers,
        replace_arrays=_lists.without_arrays,
    )
