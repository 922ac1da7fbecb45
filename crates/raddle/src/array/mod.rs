//! The [`Array`] type, and what needs no computation beyond a copy: allocation, views, casts, dtype
//! promotion, and moving data between devices and libraries. The later folders add their own
//! methods to `Array`.

mod allocate;
mod axis_numbers;
mod cast;
mod export;
mod import;
mod operand;
mod order;
mod overlap;
mod promotion;
mod reshape;
mod transfer;
mod views;
mod writeability;

use std::fmt;

use raddle_core::{Backend, DType, Device, Index, Layout, Result, View, ensure};

pub use self::allocate::Blank;
pub(crate) use self::allocate::arange_vector;
pub(crate) use self::axis_numbers::{key_for_axis, resolve_axes, resolve_axis};
pub use self::export::Loan;
pub use self::operand::Operand;
pub use self::order::Order;
pub(crate) use self::order::common_axis_order;
pub(crate) use self::promotion::{computing_dtype, inexact_dtype, promote_all, sum_dtype};
pub use self::promotion::{promote_types, result_type};
pub use self::writeability::Access;
use self::writeability::AccessCell;

/// An n-dimensional array: elements of one dtype on one device, with a shape and strides.
pub struct Array {
    pub(crate) view: View,
    access: AccessCell,
    owns_data: bool,
}

impl Array {
    /// Wraps a view of newly allocated memory as a writeable array that owns its data.
    #[inline]
    pub(crate) fn owning(view: View) -> Self {
        Self { view, access: AccessCell::new(Access::Writeable), owns_data: true }
    }

    /// Wraps a view of memory that another array or library owns.
    #[inline]
    pub(crate) fn borrowing(view: View, writeable: bool) -> Self {
        Self { view, access: AccessCell::new(Access::writeable_if(writeable)), owns_data: false }
    }

    /// Wraps another view of this array's memory, with the same access.
    #[inline(always)]
    pub(crate) fn sharing(&self, view: View) -> Self {
        Self { view, access: AccessCell::new(self.access()), owns_data: false }
    }

    /// Returns a view of the same buffer with another layout, which must fit in the buffer.
    #[inline(always)]
    pub(crate) fn with_layout(&self, layout: Layout) -> Result<Self> {
        Ok(self.sharing(self.view.with_layout(layout)?))
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        self.view.layout()
    }

    #[inline]
    pub(crate) fn backend(&self) -> &'static dyn Backend {
        self.view.backend()
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// The distance in bytes between adjacent elements along each axis.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        self.view.strides()
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.view.dtype()
    }

    /// The device that holds the elements.
    #[inline]
    pub fn device(&self) -> Device {
        self.backend().device()
    }

    /// The number of axes.
    #[inline]
    pub fn ndim(&self) -> usize {
        self.view.ndim()
    }

    /// The number of elements.
    #[inline]
    pub fn size(&self) -> usize {
        self.view.size()
    }

    /// The total size of the elements, in bytes.
    #[inline]
    pub fn nbytes(&self) -> usize {
        self.size() * self.dtype().size()
    }

    /// Whether the elements are contiguous in memory, with the last axis varying fastest.
    #[inline]
    pub fn is_c_contiguous(&self) -> bool {
        self.view.is_c_contiguous()
    }

    /// Whether the elements are contiguous in memory, with the first axis varying fastest.
    pub fn is_f_contiguous(&self) -> bool {
        self.layout().is_f_contiguous(self.dtype().size())
    }

    /// Whether the memory was allocated for this array, rather than for another array or library.
    pub fn owns_data(&self) -> bool {
        self.owns_data
    }

    #[inline]
    pub(crate) fn check_same_device(&self, other: &Self) -> Result<()> {
        ensure!(
            std::ptr::eq(self.backend(), other.backend()) || self.device() == other.device(),
            Value,
            "one array is on {} and another on {}; move one with to_device",
            self.device(),
            other.device()
        );
        Ok(())
    }
}

/// Cloning gives another handle to the same memory. [`Array::copy`] copies the elements.
impl Clone for Array {
    fn clone(&self) -> Self {
        self.sharing(self.view.clone())
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({:?})", self.view)
    }
}

impl<'a> From<&'a Array> for Index<'a> {
    #[inline]
    fn from(array: &'a Array) -> Self {
        Self::Array(&array.view)
    }
}
