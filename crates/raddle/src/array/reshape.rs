//! `reshape`, `ravel` and `flatten`. The first two return a view if the strides allow one.

use std::borrow::Cow;

use raddle_core::{During, Layout, Result, Shape, Tuple, checked_size, ensure};

use super::{Array, Order, common_axis_order};

impl Array {
    /// Returns the elements, in C order, with another shape. The result is a view if possible. One
    /// length may be -1, and is then inferred.
    pub fn reshape(&self, shape: &[isize]) -> Result<Self> {
        self.reshape_with(shape, Order::C, None)
    }

    /// Like [`reshape`](Self::reshape), but reads and places the elements in `order`. `Some(true)`
    /// for `copy` forces a copy, and `Some(false)` forbids one.
    pub fn reshape_with(&self, shape: &[isize], order: Order, copy: Option<bool>) -> Result<Self> {
        self.infer_shape(shape)
            .and_then(|shape| self.reshape_to(&shape, order, copy))
            .during("reshape")
    }

    /// Like [`reshape_with`](Self::reshape_with), for a shape that is known to have the right size.
    pub(crate) fn reshape_to(
        &self,
        shape: &[usize],
        order: Order,
        copy: Option<bool>,
    ) -> Result<Self> {
        ensure!(order != Order::Keep, Value, "order must be \"C\", \"F\" or \"A\", not \"K\"");
        if order == Order::F
            || order == Order::Auto && !self.is_c_contiguous() && self.is_f_contiguous()
        {
            let reversed: Shape = shape.iter().rev().copied().collect();
            return Ok(self.t().reshape_to(&reversed, Order::C, copy)?.t());
        }
        if copy != Some(true)
            && let Some(layout) = self.layout().reshaped(shape, self.dtype().size())
        {
            return self.with_layout(layout);
        }
        ensure!(
            copy != Some(false),
            Value,
            "shape {} with strides {} cannot become shape {} without a copy",
            Tuple(self.shape()),
            Tuple(self.strides()),
            Tuple(shape)
        );
        self.copy(Order::C)?.with_layout(Layout::c_order(shape, self.dtype().size()))
    }

    /// Replaces a negative length in `wanted` with the inferred length, and checks the size.
    fn infer_shape(&self, wanted: &[isize]) -> Result<Shape> {
        let unknown = wanted.iter().filter(|&&len| len < 0).count();
        ensure!(
            unknown <= 1,
            Value,
            "shape {} has {unknown} unknown lengths; one is the limit",
            Tuple(wanted)
        );
        let mut shape: Shape =
            wanted.iter().map(|&len| usize::try_from(len).unwrap_or(1)).collect();
        let known = checked_size(&shape, self.dtype())?;
        let fits = match wanted.iter().position(|&len| len < 0) {
            Some(axis) if known > 0 => {
                shape[axis] = self.size() / known;
                self.size().is_multiple_of(known)
            }
            Some(_) => false,
            None => known == self.size(),
        };
        ensure!(fits, Value, "{} elements do not make shape {}", self.size(), Tuple(wanted));
        Ok(shape)
    }

    /// Returns the elements as a 1-d array, which is a view if they are contiguous in `order`.
    pub fn ravel(&self, order: Order) -> Result<Self> {
        let ordered = self.transposed_for_order(order)?;
        let flat = Layout::from_axes(
            [(self.size(), self.dtype().size() as isize)],
            self.layout().offset(),
        );
        if ordered.is_c_contiguous() {
            self.with_layout(flat)
        } else {
            self.flatten(order).during("ravel")
        }
    }

    /// Returns a 1-d copy of the elements, read in `order`.
    pub fn flatten(&self, order: Order) -> Result<Self> {
        let packed = self.transposed_for_order(order)?.copy(Order::C).during("flatten")?;
        let stride = if self.size() == 0 { 0 } else { self.dtype().size() as isize };
        packed.view.with_layout(Layout::from_axes([(self.size(), stride)], 0)).map(Self::owning)
    }

    /// Returns the elements in C order as a 1-d array. Unlike [`ravel`](Self::ravel), this may
    /// return a strided view.
    pub(crate) fn flat(&self) -> Result<Cow<'_, Self>> {
        match self.ndim() {
            1 => Ok(Cow::Borrowed(self)),
            _ => self.reshape_to(&[self.size()], Order::C, None).map(Cow::Owned),
        }
    }

    /// Returns a transposed view whose C order visits the elements in `order`.
    fn transposed_for_order(&self, order: Order) -> Result<Self> {
        let axes = match order {
            Order::Keep => common_axis_order(&[self], self.ndim()),
            _ => self.axes_slowest_first(order),
        };
        self.with_layout(self.layout().with_axes(axes))
    }
}
