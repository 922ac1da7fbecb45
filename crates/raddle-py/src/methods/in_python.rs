//! The members of `Array` and of the elementwise functions that pass their arguments on to Python,
//! where `raddle/_everyday/ufuncs/members.py` implements them.

// The lint would fire on the code that PyO3 generates, because that code is inside our macro.
#![allow(unsafe_op_in_unsafe_fn)]

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};

use crate::array::PyArray;
use crate::functions::elementwise::Function;
use crate::hooks::call_member;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::imported;

/// Defines each method from its docstring, its name, and the signature that `help` shows.
macro_rules! methods {
    ($($class:ident { $($(#[doc = $doc:tt])+ $name:ident $signature:tt)+ })+) => {$(
        #[pymethods]
        impl $class {
            $($(#[doc = $doc])+
            #[pyo3(signature = (*arguments, **options), text_signature = $signature)]
            fn $name<'py>(
                this: &Bound<'py, Self>,
                arguments: &Bound<'py, PyTuple>,
                options: Option<&Bound<'py, PyDict>>,
            ) -> PyResult<Bound<'py, PyAny>> {
                call_member(this.py(), stringify!($name), this, arguments, options)
            })+
        }
    )+};
}

methods! {
    PyArray {
        /// The indices that would partition the array along `axis`.
        argpartition "($self, kth, axis=-1, kind='introselect', order=None)"
        /// For each element, the matching element of the choice that it numbers.
        choose "($self, choices, out=None, mode='raise')"
        /// The slices along `axis` at which `condition` is true.
        compress "($self, condition, axis=None, out=None)"
        /// A read-only view of a diagonal.
        diagonal "($self, offset=0, axis1=0, axis2=1)"
        /// Rearranges the array in place, so that element `kth` is where a sort would put it.
        partition "($self, kth, axis=-1, kind='introselect', order=None)"
        /// Writes `values` at these positions of the flattened array.
        put "($self, indices, values, mode='raise')"
        /// The bytes of the elements, in `order`.
        tobytes "($self, order='C')"
        /// The sum along a diagonal.
        trace "($self, offset=0, axis1=0, axis2=1, dtype=None, out=None)"
    }
    Function {
        /// Folds the elements along `axis` with the function, starting from `initial`.
        ///
        /// Only the elements at which `where` is true take part.
        reduce "($self, array, axis=0, dtype=None, out=None, keepdims=False, initial=None, where=True)"
        /// The running results of folding the elements along `axis` with the function.
        accumulate "($self, array, axis=0, dtype=None, out=None)"
        /// Folds the pieces of `axis` from each index to the next, and from the last to the end.
        ///
        /// If the next index is not greater, the piece is the one element at the index.
        reduceat "($self, array, indices, axis=0, dtype=None, out=None)"
        /// Applies the function to every pair of elements. The axes of `a` come first.
        outer "($self, a, b, /, **options)"
    }
}

#[pymethods]
impl PyArray {
    /// The elements as one sequence in C order, to iterate over, index or assign to.
    #[getter]
    fn flat<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call_member(this.py(), "flat", this, &PyTuple::empty(this.py()), None)
    }

    #[setter]
    fn set_flat(this: &Bound<'_, Self>, values: &Bound<'_, PyAny>) -> PyResult<()> {
        Self::flat(this)?.set_item(this.py().Ellipsis(), values)
    }

    /// Allows type hints such as `ndarray[Any, dtype[float64]]`.
    #[classmethod]
    #[pyo3(signature = (parameters, /))]
    fn __class_getitem__<'py>(
        class: &Bound<'py, PyType>,
        parameters: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        imported!(class.py(), "types", "GenericAlias")?.invoke((class, parameters))
    }
}

#[pymethods]
impl Function {
    /// The result of reducing no elements, or `None` if the function has none.
    #[getter]
    fn identity<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call_member(this.py(), "identity", this, &PyTuple::empty(this.py()), None)
    }
}
