//! Allocates new arrays: `empty` and `zeros`.

use std::sync::Arc;

use raddle_core::{
    Backend, Buffer, DType, Device, During, Input, Item, Layout, Result, Shape, View, checked_size,
};

use super::{Array, Order};
use crate::devices::backend_or_default;

/// A builder for a new array. It holds the shape, dtype, memory order and device, and
/// [`empty`](Self::empty), [`zeros`](Self::zeros) or [`full`](Self::full) allocates the array.
///
/// ```
/// use raddle::{Blank, DType};
///
/// let x = Blank::new(&[2, 3], DType::Int16).fortran_order().full(7)?;
/// assert_eq!(x.strides(), [2, 4]);
/// # Ok::<(), raddle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Blank {
    shape: Shape,
    dtype: DType,
    slowest_first: Shape,
    device: Option<Device>,
}

impl Blank {
    /// Describes an array in C order on the default device.
    pub fn new(shape: &[usize], dtype: DType) -> Self {
        Self { shape: shape.into(), dtype, slowest_first: (0..shape.len()).collect(), device: None }
    }

    /// Describes an array with the shape, dtype and device of `model`.
    pub fn like(model: &Array, order: Order) -> Self {
        let blank = Self::new(model.shape(), model.dtype()).device(model.device());
        blank.axis_order(model.axes_slowest_first(order))
    }

    /// Replaces the dtype.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    /// Replaces the shape. If the number of axes changes, the memory order becomes C order.
    pub fn shape(self, shape: &[usize]) -> Self {
        let fresh = Self { device: self.device, ..Self::new(shape, self.dtype) };
        if shape.len() == self.shape.len() { fresh.axis_order(self.slowest_first) } else { fresh }
    }

    /// Makes the first axis vary fastest.
    pub fn fortran_order(self) -> Self {
        let axes = (0..self.shape.len()).rev().collect();
        self.axis_order(axes)
    }

    /// Replaces the device.
    pub fn device(self, device: Device) -> Self {
        Self { device: Some(device), ..self }
    }

    pub(crate) fn axis_order(self, slowest_first: Shape) -> Self {
        Self { slowest_first, ..self }
    }

    /// Allocates an array whose elements are unspecified but safe to read: they are zeros, or data
    /// from an earlier raddle array.
    pub fn empty(&self) -> Result<Array> {
        let run = || {
            // A small block comes from the process's heap and could expose another library's data,
            // so it is zeroed.
            let bytes = checked_size(&self.shape, self.dtype)? * self.dtype.size();
            let is_on_cpu = backend_or_default(self.device)?.device() == Device::Cpu;
            self.allocate(is_on_cpu && bytes < raddle_cpu::MAPPED_BYTES)
        };
        run().during("empty")
    }

    /// Allocates an array and never clears the memory. The caller must write every element.
    pub(crate) fn uninitialized(&self) -> Result<Array> {
        self.allocate(false)
    }

    /// Allocates an array of zeros.
    pub fn zeros(&self) -> Result<Array> {
        self.allocate(true).during("zeros")
    }

    /// Allocates zeros as the target of a scatter that writes at most `writes` elements.
    pub(crate) fn zeros_for_scatter(&self, writes: usize) -> Result<Array> {
        self.allocate_with(|backend, bytes| backend.allocate_for_scatter(bytes, writes))
    }

    fn allocate(&self, zeroed: bool) -> Result<Array> {
        self.allocate_with(|backend, bytes| backend.allocate(bytes, zeroed))
    }

    fn allocate_with(
        &self,
        allocate: impl FnOnce(&'static dyn Backend, usize) -> Result<Buffer>,
    ) -> Result<Array> {
        let bytes = checked_size(&self.shape, self.dtype)? * self.dtype.size();
        let buffer = allocate(backend_or_default(self.device)?, bytes)?;
        // NumPy gives a new empty array strides of zero.
        let itemsize = if bytes == 0 { 0 } else { self.dtype.size() };
        let layout =
            Layout::packed(&self.shape, itemsize, self.slowest_first.iter().rev().copied());
        View::new(Arc::new(buffer), layout, self.dtype).map(Array::owning)
    }
}

impl Array {
    /// Allocates zeros in C order on the default device. Use [`Blank`] for another order or device.
    pub fn zeros(shape: &[usize], dtype: DType) -> Result<Self> {
        Blank::new(shape, dtype).zeros()
    }

    /// Returns the `int64` numbers `0..len` on `backend`.
    pub(crate) fn arange_on(backend: &'static dyn Backend, len: usize) -> Result<Self> {
        arange_vector(backend, len, Item::new(0_i64), Item::new(1_i64))
    }

    /// Returns a 0-d array on `backend` that holds `item`.
    pub(crate) fn from_item(backend: &'static dyn Backend, item: Item) -> Result<Self> {
        let view = View::allocate(backend, &[], item.dtype())?;
        backend.copy(Input::Item(item), &view)?;
        Ok(Self::owning(view))
    }
}

/// Returns the vector `start + i * step` for `i` in `0..len`, in the dtype of `start`.
pub(crate) fn arange_vector(
    backend: &'static dyn Backend,
    len: usize,
    start: Item,
    step: Item,
) -> Result<Array> {
    let view = View::allocate(backend, &[len], start.dtype())?;
    backend.arange(start, step, &view)?;
    Ok(Array::owning(view))
}
