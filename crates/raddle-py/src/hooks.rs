//! The table of Python functions that the extension calls, for the work that only Python can do.
//!
//! The extension imports no module of the `raddle` package. Instead, `python/raddle/_hooks.py`
//! passes these functions in while the package is imported.

// The lint would fire on the code that PyO3 generates, because that code is inside our macro.
#![allow(unsafe_op_in_unsafe_fn)]

use std::sync::OnceLock;

use pyo3::exceptions::{PyAttributeError, PyImportError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::array::PyArray;
use crate::interpreter::invoke::Invoke;

type Object<'py> = Bound<'py, PyAny>;

/// Defines `_install_hooks` with one keyword argument for each entry, and for each entry a Rust
/// function of the same name, which returns the object or calls the Python function.
macro_rules! hooks {
    (
        objects { $($(#[$object_doc:meta])* $object:ident;)* }
        functions { $($(#[$doc:meta])* $function:ident($($argument:ident: $type:ty),*);)* }
    ) => {
        struct Hooks {
            $($object: Py<PyAny>,)*
            $($function: Py<PyAny>,)*
        }

        /// Stores the hooks. Only the first call has an effect.
        #[pyfunction]
        #[pyo3(signature = (*, $($object,)* $($function),*))]
        #[allow(clippy::too_many_arguments, reason = "they are the keywords of the table")]
        pub fn _install_hooks($($object: Py<PyAny>,)* $($function: Py<PyAny>),*) {
            let _ = HOOKS.set(Hooks { $($object,)* $($function),* });
        }

        $($(#[$object_doc])*
        #[inline]
        pub fn $object(py: Python<'_>) -> PyResult<&Object<'_>> {
            Ok(installed()?.$object.bind(py))
        })*

        $($(#[$doc])*
        pub fn $function<'py>(py: Python<'py>, $($argument: $type),*) -> PyResult<Object<'py>> {
            installed()?.$function.bind(py).invoke(($($argument,)*))
        })*
    };
}

hooks! {
    objects {
        /// Returns the module `raddle`.
        namespace;
        /// Returns the class `raddle.Ragged`.
        ragged_class;
        /// Returns the base class of `raddle.Ragged` and `raddle.Records`.
        composite_class;
    }
    functions {
        /// Formats an array for `str`.
        array_str(array: &Bound<'py, PyArray>);
        /// Formats an array for `repr`.
        array_repr(array: &Bound<'py, PyArray>);
        /// Returns the function and arguments that rebuild an array from a pickle.
        pickle_array(array: &Bound<'py, PyArray>, protocol: i32);
        /// Returns the function and arguments that rebuild a `Segments` from a pickle.
        pickle_segments(
            segments: &Object<'py>,
            is_consecutive: bool,
            keys: Option<&Bound<'py, PyTuple>>
        );
        /// Implements `Segments.from_keys`.
        segments_from_keys(columns: &Bound<'py, PyTuple>);
        /// Returns the value of `Segments.keys`, given the columns that it keeps.
        copy_keys(columns: &Bound<'py, PyTuple>);
        /// Implements NumPy's `__array_ufunc__` protocol.
        array_ufunc(
            ufunc: &Object<'py>,
            method: &str,
            inputs: &Bound<'py, PyTuple>,
            options: &Bound<'py, PyDict>
        );
        /// Implements NumPy's `__array_function__` protocol.
        array_function(
            array: &Bound<'py, PyArray>,
            function: &Object<'py>,
            types: &Object<'py>,
            arguments: &Object<'py>,
            options: &Object<'py>
        );
        /// Completes a call that has an option which Python implements, such as `where=`. `name`
        /// chooses the Python function that receives `arguments`.
        with_options(name: &str, arguments: Bound<'py, PyTuple>);
        /// Implements the member `name` of `owner`, which is an array or an elementwise function.
        call_member(
            name: &str,
            owner: &Object<'py>,
            arguments: &Bound<'py, PyTuple>,
            options: Option<&Bound<'py, PyDict>>
        );
        /// Lets the type of `other` evaluate an operator. `name` is the operator's function, such as
        /// "add", and `reflected` says that `array` is the right operand.
        defer_operator(name: &str, array: PyArray, other: &Object<'py>, reflected: bool);
        /// Applies an elementwise function to operands of which at least one is a `Ragged`.
        map_ragged(
            function: &Object<'py>,
            operands: Bound<'py, PyTuple>,
            out: Option<&Object<'py>>
        );
        /// Implements `concat` for columns of which at least one is a `Ragged` or a `Records`.
        concat_columns(columns: Vec<Object<'py>>, axis: Option<isize>, out: Option<&Object<'py>>);
        /// Implements `_allocate_like` for a `Ragged`, with the same arguments.
        allocate_like_ragged(arguments: Bound<'py, PyTuple>);
        /// Returns the schema and array capsules that export `values` as an Arrow column.
        export_arrow(
            values: &Bound<'py, PyArray>,
            requested_schema: Option<&Object<'py>>
        );
        /// Checks an object that may hold missing values, such as a pandas or Arrow column. Returns
        /// a raddle array of its numbers, or an object that NumPy can read without loss.
        unwrap_foreign(
            source: &Object<'py>,
            dtype: Option<&Object<'py>>,
            must_share: bool,
            nan_for_null: bool
        );
        /// Raises ValueError for a masked array that hides an element.
        check_unmasked(ndarray: &Object<'py>);
        /// Raises ValueError for a pandas object with NaN, which NumPy's reductions would skip.
        check_reducible(source: &Object<'py>);
        /// Returns a phrase that says why an object is not an array of numbers, or `None`.
        why_not_numeric(source: &Object<'py>);
        /// Collects an iterator or a dict's values into a list, and a set too if `is_unordered`.
        collect_to_list(items: &Object<'py>, is_unordered: bool);
        /// Returns nested lists of integers as an int64 or uint64 array, and `None` for other lists.
        integer_array(nested: &Object<'py>);
        /// Returns nested lists with each raddle array replaced by a NumPy array.
        replace_arrays(nested: &Object<'py>);
        /// Empties the cache of the plans that gradients through gathered rows use.
        drop_gradient_plans();
    }
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

#[inline]
fn installed() -> PyResult<&'static Hooks> {
    HOOKS.get().ok_or_else(|| PyImportError::new_err("raddle has not finished importing"))
}

/// The one hook that is installed later, by `raddle.torch`, since `raddle` never imports PyTorch.
static TORCH_GROUPS: OnceLock<Py<PyAny>> = OnceLock::new();

/// Stores the hook behind `Segments._torch_groups`. Only the first call has an effect.
#[pyfunction]
pub fn _install_torch_hook(torch_groups: Py<PyAny>) {
    let _ = TORCH_GROUPS.set(torch_groups);
}

/// Returns a `Segments` as PyTorch tensors. `twin` is a second `Segments` object with the same plan,
/// which the hook may keep without keeping `segments` alive.
pub fn torch_groups<'py>(
    segments: &Object<'py>,
    twin: &Object<'py>,
    is_consecutive: bool,
) -> PyResult<Object<'py>> {
    let hook = TORCH_GROUPS.get().ok_or_else(|| {
        PyAttributeError::new_err("_torch_groups exists only once raddle.torch is imported")
    })?;
    hook.bind(segments.py()).invoke((segments, twin, is_consecutive))
}
