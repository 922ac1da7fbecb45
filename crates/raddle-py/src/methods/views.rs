//! The methods of `Array` that return a view: the same memory with another layout.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Order, ensure};

use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::ArrayLike;

#[pymethods]
impl PyArray {
    /// The elements with another shape: a view if possible. One length may be -1.
    #[pyo3(signature = (*shape, order="C", copy=None))]
    fn reshape(
        &self,
        shape: &Bound<'_, PyTuple>,
        order: Option<&str>,
        copy: Option<bool>,
    ) -> Result<Self> {
        named("reshape", || {
            ensure!(!shape.is_empty(), Type, "a shape is needed; () gives a 0-d array");
            let (lens, order) =
                (arguments::variadic_integers(shape)?, arguments::order(order, Order::C)?);
            let is_view = self.0.is_c_contiguous() && order == Order::C && copy != Some(true);
            let cost = if is_view { 0 } else { self.0.size() };
            Self::view_result(compute(shape.py(), cost, || {
                self.0.reshape_with(&lens, order, copy)
            })?)
        })
    }

    /// A view with the axes in this order, or reversed.
    #[pyo3(signature = (*axes))]
    fn transpose(&self, axes: &Bound<'_, PyTuple>) -> Result<Self> {
        if axes.is_empty() || axes.len() == 1 && axes.get_item(0)?.is_none() {
            return Ok(self.transposed());
        }
        named("transpose", || Ok(Self(self.0.transpose(&arguments::variadic_integers(axes)?)?)))
    }

    /// A view with two axes exchanged.
    pub fn swapaxes(&self, axis1: isize, axis2: isize) -> Result<Self> {
        Ok(Self(self.0.swap_axes(axis1, axis2)?))
    }

    /// A view of the same bytes as another dtype. A change of item size rescales the last axis.
    #[pyo3(signature = (dtype=None))]
    fn view(&self, dtype: Argument<'_, '_>) -> Result<Self> {
        let Some(spec) = dtype else { return Ok(Self(self.0.clone())) };
        named("view", || Ok(Self(self.0.view_as(arguments::requested_dtype(spec)?)?)))
    }

    /// A view without these axes of length one, or without all such axes.
    #[pyo3(signature = (axis=None))]
    fn squeeze(&self, axis: Argument<'_, '_>) -> Result<Self> {
        named("squeeze", || {
            let axes = arguments::optional_integers(axis)?;
            // NumPy accepts axis 0 or -1 for a 0-d array, provided that the axis is not in a tuple.
            let is_bare = axis.is_some_and(|axis| !axis.is_instance_of::<PyTuple>());
            let is_ignored =
                is_bare && self.0.ndim() == 0 && matches!(axes.as_deref(), Some([0 | -1]));
            Ok(Self(self.0.squeeze(axes.as_deref().filter(|_| !is_ignored))?))
        })
    }

    /// A view with axes of length one inserted at these positions of the result.
    fn expand_dims(&self, axis: &Bound<'_, PyAny>) -> Result<Self> {
        named("expand_dims", || Self::view_result(self.0.expand_dims(&arguments::integers(axis)?)?))
    }

    /// A view that is reversed along these axes, or along all axes.
    #[pyo3(signature = (axis=None))]
    fn flip(&self, axis: Argument<'_, '_>) -> Result<Self> {
        named("flip", || Ok(Self(self.0.flip(arguments::optional_integers(axis)?.as_deref())?)))
    }

    /// A read-only view that repeats the elements to fill `shape`.
    fn broadcast_to(&self, shape: &Bound<'_, PyAny>) -> Result<Self> {
        named("broadcast_to", || Ok(Self(self.0.broadcast_to(&arguments::shape(shape)?)?)))
    }

    /// A view with any shape and strides, in bytes, that stay inside the array's buffer.
    #[pyo3(signature = (shape=None, strides=None, *, writeable=true))]
    fn as_strided(
        &self,
        shape: Argument<'_, '_>,
        strides: Argument<'_, '_>,
        writeable: bool,
    ) -> Result<Self> {
        named("as_strided", || {
            let shape = shape.map_or(Ok(self.0.shape().into()), arguments::shape)?;
            let view = match arguments::optional_integers(strides)? {
                Some(strides) => self.0.as_strided(&shape, &strides)?,
                None if self.0.is_c_contiguous() => self.0.as_packed(&shape)?,
                None => self.0.as_strided(&shape, self.0.strides())?,
            };
            view.set_writeable(writeable && self.0.is_writeable())?;
            Self::view_result(view)
        })
    }

    /// Whether the address ranges of the two arrays intersect. They may still share no element.
    fn may_share_memory(&self, other: &Bound<'_, PyAny>) -> Result<bool> {
        named("may_share_memory", || {
            Ok(self.0.may_share_memory(ArrayLike::new(other, Some(raddle::Device::Cpu))?.get()))
        })
    }
}
