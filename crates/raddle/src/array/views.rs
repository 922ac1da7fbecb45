//! Other shapes and orders for the same memory.

use std::borrow::Cow;

use raddle_core::{
    DType, During, Kind, Layout, Result, Shape, Tuple, View, checked_size, ensure, error,
};

use crate::array::common_axis_order;
use crate::{Array, Blank, Index, Order, Slice};

/// An axis number counted from the start.
pub(crate) fn resolve_axis(axis: isize, ndim: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + ndim as isize } else { axis } as usize;
    ensure!(resolved < ndim, Axis, "axis {axis} is out of bounds for an array with {ndim} axes");
    Ok(resolved)
}

/// Several axis numbers, none of which may repeat.
pub(crate) fn resolve_axes(axes: &[isize], ndim: usize) -> Result<Shape> {
    let mut resolved = Shape::new();
    for &axis in axes {
        let axis = resolve_axis(axis, ndim)?;
        ensure!(!resolved.contains(&axis), Value, "axis {axis} is repeated in {}", Tuple(axes));
        resolved.push(axis);
    }
    Ok(resolved)
}

/// The key that applies `index` to one axis.
pub(crate) fn along<'a>(axis: usize, index: impl Into<Index<'a>>) -> Vec<Index<'a>> {
    std::iter::repeat_n(Index::from(..), axis).chain([index.into()]).collect()
}

impl Array {
    /// The elements, in C order, under another shape: a view if possible. One length may be -1.
    pub fn reshape(&self, shape: &[isize]) -> Result<Self> {
        self.reshape_with(shape, Order::C, None)
    }

    /// [`reshape`](Self::reshape), counting elements in `order`. `copy` demands or forbids a copy.
    pub fn reshape_with(&self, shape: &[isize], order: Order, copy: Option<bool>) -> Result<Self> {
        self.infer_shape(shape)
            .and_then(|shape| self.reshape_to(&shape, order, copy))
            .during("reshape")
    }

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

    /// The elements along one axis: a view if they already lie contiguously in `order`.
    pub fn ravel(&self, order: Order) -> Result<Self> {
        let ordered = self.in_reading_order(order)?;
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

    /// A copy of the elements along one axis.
    pub fn flatten(&self, order: Order) -> Result<Self> {
        let packed = self.in_reading_order(order)?.copy(Order::C).during("flatten")?;
        let stride = if self.size() == 0 { 0 } else { self.dtype().size() as isize };
        packed.view.with_layout(Layout::from_axes([(self.size(), stride)], 0)).map(Self::owning)
    }

    /// The elements in C order along one axis: a view if the strides allow.
    pub(crate) fn flat(&self) -> Result<Cow<'_, Self>> {
        match self.ndim() {
            1 => Ok(Cow::Borrowed(self)),
            _ => self.reshape_to(&[self.size()], Order::C, None).map(Cow::Owned),
        }
    }

    fn in_reading_order(&self, order: Order) -> Result<Self> {
        let axes = match order {
            Order::Keep => common_axis_order(&[self], self.ndim()),
            _ => self.axes_in(order),
        };
        self.with_layout(self.layout().with_axes(axes))
    }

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

    /// A view with these axes at other places, and the rest in their order.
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
            let mut staying = (0..self.ndim()).filter(|axis| !from.contains(axis));
            let axis_at = |place| {
                to.iter()
                    .position(|&own| own == place)
                    .map(|nth| from[nth])
                    .or_else(|| staying.next())
            };
            self.with_layout(self.layout().with_axes((0..self.ndim()).filter_map(axis_at)))
        };
        run().during("moveaxis")
    }

    /// A view without these axes of length one, or without all such axes.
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

    /// A view with axes of length one at these places in the result.
    pub fn expand_dims(&self, axes: &[isize]) -> Result<Self> {
        let ndim = self.ndim() + axes.len();
        let added = resolve_axes(axes, ndim).during("expand_dims")?;
        let mut old = self.shape().iter().copied();
        let len_of = |axis| if added.contains(&axis) { None } else { old.next() };
        let shape: Shape = (0..ndim).map(len_of).map(|len| len.unwrap_or(1)).collect();
        self.reshape_to(&shape, Order::C, None).during("expand_dims")
    }

    /// A view with these axes, or all, running backwards.
    pub fn flip(&self, axes: Option<&[isize]>) -> Result<Self> {
        let flipped =
            axes.map(|axes| resolve_axes(axes, self.ndim())).transpose().during("flip")?;
        let step =
            |axis| if flipped.as_ref().is_none_or(|axes| axes.contains(&axis)) { -1 } else { 1 };
        let key: Vec<Index<'_>> =
            (0..self.ndim()).map(|axis| Slice::stepped(.., step(axis)).into()).collect();
        self.get(&key)
    }

    /// A read-only view that repeats the elements to fill `shape`.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        let view =
            self.layout().broadcast_to(shape).and_then(|layout| self.view.with_layout(layout));
        Ok(Self::borrowing(view.during("broadcast_to")?, false))
    }

    /// A view from the same first element with any strides, in bytes, that stay inside the buffer.
    pub fn as_strided(&self, shape: &[usize], strides: &[isize]) -> Result<Self> {
        Layout::new(shape, strides, self.layout().offset())
            .and_then(|layout| self.with_layout(layout))
            .during("as_strided")
    }

    /// As [`as_strided`](Self::as_strided), with the strides of C order.
    pub fn as_packed(&self, shape: &[usize]) -> Result<Self> {
        self.as_strided(shape, Layout::c_order(shape, self.dtype().size()).strides())
    }

    /// All the bytes of its buffer, and the place of its first element among them.
    pub fn whole_buffer(&self) -> Result<(Self, usize)> {
        let buffer = self.view.buffer();
        let view =
            View::new(buffer.clone(), Layout::c_order(&[buffer.byte_len()], 1), DType::UInt8)?;
        Ok((Self::borrowing(view, self.is_writeable()), self.layout().offset() as usize))
    }

    /// The same bytes as elements of another dtype. A change of size rescales the last axis.
    pub fn view_as(&self, dtype: DType) -> Result<Self> {
        let layout = self.layout().reinterpreted(self.dtype(), dtype);
        let view = layout.and_then(|layout| View::new(self.view.buffer().clone(), layout, dtype));
        Ok(self.sharing(view.during("view")?))
    }

    /// A view of the real parts.
    pub fn real(&self) -> Result<Self> {
        if self.dtype().kind() == Kind::Complex { self.part(0) } else { Ok(self.clone()) }
    }

    /// A view of the imaginary parts, or read-only zeros if it is real.
    pub fn imag(&self) -> Result<Self> {
        if self.dtype().kind() == Kind::Complex {
            return self.part(1);
        }
        let zeros = Blank::like(self, Order::Keep).full(false)?;
        zeros.set_writeable(false).map(|()| zeros)
    }

    fn part(&self, nth: isize) -> Result<Self> {
        let mut layout = self.layout().clone();
        layout.advance(nth, self.dtype().alignment() as isize);
        View::new(self.view.buffer().clone(), layout, self.dtype().real_part())
            .map(|view| self.sharing(view))
    }
}
