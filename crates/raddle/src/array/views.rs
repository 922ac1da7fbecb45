//! Views: other shapes, axis orders and dtypes for the same memory.

use raddle_core::{
    DType, During, Input, Item, Kind, Layout, Result, Shape, Tuple, View, ensure, error,
};

use super::{Array, Blank, Order, resolve_axes, resolve_axis};

impl Array {
    /// A view with the axes reversed.
    pub fn t(&self) -> Self {
        self.with_layout(self.layout().with_axes((0..self.ndim()).rev()))
            .expect("the same elements fit the same buffer")
    }

    /// A view with the axes in this order.
    pub fn transpose(&self, axes: &[isize]) -> Result<Self> {
        let ndim = self.ndim();
        if axes.len() != ndim {
            return Err(error!(
                Value,
                "{} does not list all {ndim} axes of the array",
                Tuple(axes)
            )
            .during("transpose"));
        }
        self.with_layout(self.layout().with_axes(resolve_axes(axes, ndim).during("transpose")?))
    }

    /// A view with two axes exchanged.
    pub fn swap_axes(&self, first: isize, second: isize) -> Result<Self> {
        let mut axes: Shape = (0..self.ndim()).collect();
        let resolve = |axis| resolve_axis(axis, self.ndim()).during("swapaxes");
        axes.swap(resolve(first)?, resolve(second)?);
        self.with_layout(self.layout().with_axes(axes))
    }

    /// A view in which the axes `sources` move to `destinations`. The other axes keep their order.
    pub fn move_axes(&self, sources: &[isize], destinations: &[isize]) -> Result<Self> {
        let run = || {
            let (from, to) =
                (resolve_axes(sources, self.ndim())?, resolve_axes(destinations, self.ndim())?);
            ensure!(
                from.len() == to.len(),
                Value,
                "{} and {} list different numbers of axes",
                Tuple(sources),
                Tuple(destinations)
            );
            let mut unmoved = (0..self.ndim()).filter(|axis| !from.contains(axis));
            let axis_at = |position| {
                to.iter()
                    .position(|&own| own == position)
                    .map(|nth| from[nth])
                    .or_else(|| unmoved.next())
            };
            self.with_layout(self.layout().with_axes((0..self.ndim()).filter_map(axis_at)))
        };
        run().during("moveaxis")
    }

    /// A view without the given axes, which must have length one. `None` drops every axis of length
    /// one.
    pub fn squeeze(&self, axes: Option<&[isize]>) -> Result<Self> {
        let shape = self.shape();
        let dropped = match axes {
            Some(axes) => resolve_axes(axes, shape.len()).during("squeeze")?,
            None => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
        };
        if let Some(&axis) = dropped.iter().find(|&&axis| shape[axis] != 1) {
            return Err(
                error!(Value, "axis {axis} has length {}, not 1", shape[axis]).during("squeeze")
            );
        }
        self.with_layout(
            self.layout().with_axes((0..shape.len()).filter(|axis| !dropped.contains(axis))),
        )
    }

    /// A view with new axes of length one. `axes` are their positions in the result.
    pub fn expand_dims(&self, axes: &[isize]) -> Result<Self> {
        let ndim = self.ndim() + axes.len();
        let added = resolve_axes(axes, ndim).during("expand_dims")?;
        let mut old = self.shape().iter().copied();
        let len_of = |axis| if added.contains(&axis) { None } else { old.next() };
        let shape: Shape = (0..ndim).map(len_of).map(|len| len.unwrap_or(1)).collect();
        self.reshape_to(&shape, Order::C, None).during("expand_dims")
    }

    /// A read-only view that is broadcast to `shape`.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        let view =
            self.layout().broadcast_to(shape).and_then(|layout| self.view.with_layout(layout));
        Ok(Self::borrowing(view.during("broadcast_to")?, false))
    }

    /// A view with the same first element and any shape and strides (in bytes). Fails unless every
    /// element is inside the buffer.
    pub fn as_strided(&self, shape: &[usize], strides: &[isize]) -> Result<Self> {
        Layout::new(shape, strides, self.layout().offset())
            .and_then(|layout| self.with_layout(layout))
            .during("as_strided")
    }

    /// Like [`as_strided`](Self::as_strided), with C-contiguous strides.
    pub fn as_packed(&self, shape: &[usize]) -> Result<Self> {
        self.as_strided(shape, Layout::c_order(shape, self.dtype().size()).strides())
    }

    /// Returns the array's whole buffer as `uint8`, and the byte offset of the array's first
    /// element.
    pub fn whole_buffer(&self) -> Result<(Self, usize)> {
        let buffer = self.view.buffer();
        let view =
            View::new(buffer.clone(), Layout::c_order(&[buffer.byte_len()], 1), DType::UInt8)?;
        Ok((Self::borrowing(view, self.is_writeable()), self.layout().offset() as usize))
    }

    /// A view of the same bytes as another dtype. If the element size changes, so does the length
    /// of the last axis.
    pub fn view_as(&self, dtype: DType) -> Result<Self> {
        let layout = self.layout().reinterpreted(self.dtype(), dtype);
        let view = layout.and_then(|layout| View::new(self.view.buffer().clone(), layout, dtype));
        Ok(self.sharing(view.during("view")?))
    }

    /// A view of the real parts.
    pub fn real(&self) -> Result<Self> {
        if self.dtype().kind() == Kind::Complex { self.complex_part(0) } else { Ok(self.clone()) }
    }

    /// A view of the imaginary parts, or read-only zeros for a real array.
    pub fn imag(&self) -> Result<Self> {
        if self.dtype().kind() == Kind::Complex {
            return self.complex_part(1);
        }
        let zeros = Blank::like(self, Order::Keep).uninitialized()?;
        self.backend().copy(Input::Item(Item::zero(self.dtype())), &zeros.view)?;
        zeros.set_writeable(false).map(|()| zeros)
    }

    /// A view of the real (`nth` is 0) or imaginary (`nth` is 1) parts of a complex array.
    fn complex_part(&self, nth: isize) -> Result<Self> {
        let mut layout = self.layout().clone();
        layout.advance(nth, self.dtype().alignment() as isize);
        View::new(self.view.buffer().clone(), layout, self.dtype().real_part())
            .map(|view| self.sharing(view))
    }
}
