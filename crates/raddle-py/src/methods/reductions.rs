//! The reductions and running totals as methods of `Array`. Each calls the function of its name.

// The lint would fire on the code that PyO3 generates, because that code is inside our macro.
#![allow(unsafe_op_in_unsafe_fn)]

use pyo3::prelude::*;

use crate::arguments::{Argument, truthy};
use crate::array::PyArray;
use crate::functions::{cumulative, reductions};
use crate::interpreter::exceptions::Result;

/// Defines the methods, in groups that share a signature.
macro_rules! methods {
    (
        like_sum { $($(#[doc = $sum_doc:tt])+ $sum:ident)+ }
        like_mean { $($(#[doc = $mean_doc:tt])+ $mean:ident)+ }
        like_max { $($(#[doc = $max_doc:tt])+ $max:ident)+ }
        like_any { $($(#[doc = $any_doc:tt])+ $any:ident)+ }
        like_argmax { $($(#[doc = $argmax_doc:tt])+ $argmax:ident)+ }
        like_var { $($(#[doc = $var_doc:tt])+ $var:ident => $var_function:ident)+ }
        like_cumsum { $($(#[doc = $cumsum_doc:tt])+ $cumsum:ident)+ }
    ) => {
        #[pymethods]
        impl PyArray {
            $($(#[doc = $sum_doc])+
            #[pyo3(signature = (axis=None, dtype=None, out=None, keepdims=false, initial=None, r#where=None))]
            fn $sum<'py>(
                this: &Bound<'py, Self>,
                axis: Argument<'_, 'py>,
                dtype: Argument<'_, 'py>,
                out: Argument<'_, 'py>,
                #[pyo3(from_py_with = truthy)] keepdims: bool,
                initial: Argument<'_, 'py>,
                r#where: Argument<'_, 'py>,
            ) -> Result<Bound<'py, PyAny>> {
                reductions::$sum(this, axis, dtype, out, keepdims, initial, r#where)
            })+

            $($(#[doc = $mean_doc])+
            #[pyo3(signature = (axis=None, dtype=None, out=None, keepdims=false, *, r#where=None))]
            fn $mean<'py>(
                this: &Bound<'py, Self>,
                axis: Argument<'_, 'py>,
                dtype: Argument<'_, 'py>,
                out: Argument<'_, 'py>,
                #[pyo3(from_py_with = truthy)] keepdims: bool,
                r#where: Argument<'_, 'py>,
            ) -> Result<Bound<'py, PyAny>> {
                reductions::$mean(this, axis, dtype, out, keepdims, r#where)
            })+

            $($(#[doc = $max_doc])+
            #[pyo3(signature = (axis=None, out=None, keepdims=false, initial=None, r#where=None))]
            fn $max<'py>(
                this: &Bound<'py, Self>,
                axis: Argument<'_, 'py>,
                out: Argument<'_, 'py>,
                #[pyo3(from_py_with = truthy)] keepdims: bool,
                initial: Argument<'_, 'py>,
                r#where: Argument<'_, 'py>,
            ) -> Result<Bound<'py, PyAny>> {
                reductions::$max(this, axis, out, keepdims, initial, r#where)
            })+

            $($(#[doc = $any_doc])+
            #[pyo3(signature = (axis=None, out=None, keepdims=false, *, r#where=None))]
            fn $any<'py>(
                this: &Bound<'py, Self>,
                axis: Argument<'_, 'py>,
                out: Argument<'_, 'py>,
                #[pyo3(from_py_with = truthy)] keepdims: bool,
                r#where: Argument<'_, 'py>,
            ) -> Result<Bound<'py, PyAny>> {
                reductions::$any(this, axis, out, keepdims, r#where)
            })+

            $($(#[doc = $argmax_doc])+
            #[pyo3(signature = (axis=None, out=None, *, keepdims=false))]
            fn $argmax<'py>(
                this: &Bound<'py, Self>,
                axis: Argument<'_, '_>,
                out: Argument<'_, 'py>,
                #[pyo3(from_py_with = truthy)] keepdims: bool,
            ) -> Result<Bound<'py, PyAny>> {
                reductions::$argmax(this, axis, out, keepdims)
            })+

            $($(#[doc = $var_doc])+
            #[pyo3(
                signature = (axis=None, dtype=None, out=None, ddof=None, keepdims=false, *, r#where=None, mean=None, correction=None),
                text_signature = "($self, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=None, mean=None, correction=0.0)"
            )]
            #[allow(clippy::too_many_arguments, reason = "NumPy's signature")]
            fn $var<'py>(
                this: &Bound<'py, Self>,
                axis: Argument<'_, 'py>,
                dtype: Argument<'_, 'py>,
                out: Argument<'_, 'py>,
                ddof: Argument<'_, '_>,
                #[pyo3(from_py_with = truthy)] keepdims: bool,
                r#where: Argument<'_, 'py>,
                mean: Argument<'_, 'py>,
                correction: Argument<'_, '_>,
            ) -> Result<Bound<'py, PyAny>> {
                reductions::$var_function(
                    this, axis, dtype, out, ddof, keepdims, r#where, mean, correction,
                )
            })+

            $($(#[doc = $cumsum_doc])+
            #[pyo3(signature = (axis=None, dtype=None, out=None))]
            fn $cumsum<'py>(
                this: &Bound<'py, Self>,
                axis: Argument<'_, '_>,
                dtype: Argument<'_, '_>,
                out: Argument<'_, 'py>,
            ) -> Result<Bound<'py, PyAny>> {
                cumulative::$cumsum(this, axis, dtype, out)
            })+
        }
    };
}

methods! {
    like_sum {
        /// The sum along `axis`, or of all elements. Integers widen to 64 bits.
        sum
        /// The product along `axis`, or of all elements. Integers widen to 64 bits.
        prod
    }
    like_mean {
        /// The mean along `axis`, or of all elements. The mean of integers is float64.
        mean
    }
    like_max {
        /// The greatest element along `axis`, or of all elements.
        max
        /// The least element along `axis`, or of all elements.
        min
    }
    like_any {
        /// Whether some element is not zero, along `axis` or in the whole array.
        any
        /// Whether no element is zero, along `axis` or in the whole array.
        all
    }
    like_argmax {
        /// The index of the first greatest element along `axis`, or in the flattened array.
        argmax
        /// The index of the first least element along `axis`, or in the flattened array.
        argmin
    }
    like_var {
        /// The variance along `axis`, or of all elements.
        ///
        /// The sum of squared deviations from the mean is divided by the count minus `correction`.
        /// `ddof` is another name for `correction`.
        var => variance
        /// The standard deviation, which is the square root of `var`.
        std => standard_deviation
    }
    like_cumsum {
        /// Running sums along `axis`, or along the flattened array.
        cumsum
        /// Running products along `axis`, or along the flattened array.
        cumprod
    }
}
