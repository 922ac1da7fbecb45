//! The array type, and what may stand in for one.

mod cast;
mod export;
mod promotion;
mod transfer;
mod views;
mod writeability;

use std::borrow::Cow;
use std::fmt;

use raddle_core::{Backend, DType, Device, Index, Layout, Result, Scalar, View, ensure};

pub use self::cast::Order;
pub(crate) use self::cast::common_axis_order;
pub use self::export::Loan;
pub(crate) use self::promotion::promote_all;
pub use self::promotion::{promote_types, result_type};
pub(crate) use self::views::{along, resolve_axes, resolve_axis};
pub use self::writeability::Access;
use self::writeability::AccessCell;

/// Elements of one dtype on one device, with a shape and strides.
pub struct Array {
    pub(crate) view: View,
    access: AccessCell,
    owns_data: bool,
}

impl Array {
    /// Wraps memory that was allocated for it.
    #[inline]
    pub(crate) fn owning(view: View) -> Self {
        Self { view, access: AccessCell::new(Access::Writeable), owns_data: true }
    }

    /// Wraps memory that belongs to something else.
    #[inline]
    pub(crate) fn borrowing(view: View, writeable: bool) -> Self {
        Self { view, access: AccessCell::new(Access::writeable_if(writeable)), owns_data: false }
    }

    /// Wraps another view of this array's memory, with the same access.
    #[inline(always)]
    pub(crate) fn sharing(&self, view: View) -> Self {
        Self { view, access: AccessCell::new(self.access()), owns_data: false }
    }

    /// A view of the same memory.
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

    /// The distance in bytes between neighbours along each axis.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        self.view.strides()
    }

    /// The type of its elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.view.dtype()
    }

    /// Where it lives.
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

    /// The bytes of all elements.
    #[inline]
    pub fn nbytes(&self) -> usize {
        self.size() * self.dtype().size()
    }

    /// Whether the elements lie without gaps, the last axis varying fastest.
    #[inline]
    pub fn is_c_contiguous(&self) -> bool {
        self.view.is_c_contiguous()
    }

    /// Whether the elements lie without gaps, the first axis varying fastest.
    pub fn is_f_contiguous(&self) -> bool {
        self.layout().is_f_contiguous(self.dtype().size())
    }

    /// Whether its memory was allocated for it, rather than for another array or library.
    pub fn owns_data(&self) -> bool {
        self.owns_data
    }

    /// Whether it may be written through.
    #[inline]
    pub fn is_writeable(&self) -> bool {
        self.access() == Access::Writeable
    }

    /// Whether it may be written through, and if not, why.
    #[inline]
    pub fn access(&self) -> Access {
        self.access.get()
    }

    /// The same array as an [`Access::Scalar`] if it is 0-d. It must share no memory.
    #[inline]
    pub fn scalar_if_0d(self) -> Self {
        if self.ndim() == 0 && !self.access().is_scalar() {
            self.access.set(Access::Scalar);
        }
        self
    }

    /// Makes a scalar an [`Access::HashedScalar`].
    pub fn mark_hashed(&self) {
        if self.access() == Access::Scalar {
            self.access.set(Access::HashedScalar);
        }
    }

    /// A writeable handle on a scalar's memory, unless the scalar has been hashed.
    pub fn unhashed_scalar_as_target(&self) -> Option<Self> {
        (self.access() == Access::Scalar).then(|| Self::borrowing(self.view.clone(), true))
    }

    /// The same array as an [`Access::ImplicitCopy`].
    pub fn into_implicit_copy(self) -> Self {
        self.access.set(Access::ImplicitCopy);
        self
    }

    /// Forbids or allows writes through this array and the views made of it from now on.
    pub fn set_writeable(&self, writeable: bool) -> Result<()> {
        if let access @ (Access::ImplicitCopy | Access::Scalar | Access::HashedScalar) =
            self.access()
        {
            return if writeable { Err(access.refusal()) } else { Ok(()) };
        }
        ensure!(
            !writeable || self.view.buffer().is_writeable(),
            Value,
            "an array over read-only memory cannot be made writeable; copy it"
        );
        self.access.set(Access::writeable_if(writeable));
        Ok(())
    }

    /// Whether the address ranges of two arrays intersect. They may still share no element.
    pub fn may_share_memory(&self, other: &Self) -> bool {
        self.view.may_overlap(&other.view)
    }

    /// Whether two of its elements may share memory, as those of a sliding window do.
    pub fn may_overlap_itself(&self) -> bool {
        self.view.may_overlap_itself()
    }

    /// Fails with the error that a write would, if it is read-only.
    #[inline]
    pub fn check_writeable(&self) -> Result<()> {
        if self.is_writeable() { Ok(()) } else { Err(self.access().refusal()) }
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

    /// Itself, or a copy if writing to `target` could change it.
    #[inline]
    pub(crate) fn apart_from(&self, target: &View) -> Result<Cow<'_, Self>> {
        if self.view.may_overlap(target) {
            self.copy(crate::Order::Keep).map(Cow::Owned)
        } else {
            Ok(Cow::Borrowed(self))
        }
    }

    /// Whether it is element for element the same memory as `other`.
    pub(crate) fn coincides_with(&self, other: &View) -> bool {
        let mut axes = self.layout().axes().zip(other.strides());
        self.view.address() == other.address()
            && self.dtype() == other.dtype()
            && self.shape() == other.shape()
            && axes.all(|((len, ours), &theirs)| len == 1 || ours == theirs && ours != 0)
    }
}

/// Another handle on the same memory. [`Array::copy`] copies the elements.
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

/// An argument that may be an array or a plain number.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// An array, whose dtype counts in promotion.
    Array(&'a Array),
    /// A number, which takes the dtype of the arrays it meets if that is of its kind or higher.
    Scalar(Scalar),
}

impl<'a> Operand<'a> {
    #[inline]
    pub(crate) fn array(&self) -> Option<&'a Array> {
        match self {
            Self::Array(array) => Some(array),
            Self::Scalar(_) => None,
        }
    }

    /// Its dtype when it meets nothing.
    pub fn own_dtype(&self) -> DType {
        match self {
            Self::Array(array) => array.dtype(),
            Self::Scalar(scalar) => scalar.default_dtype(),
        }
    }
}

impl<'a> From<&'a Array> for Operand<'a> {
    #[inline]
    fn from(array: &'a Array) -> Self {
        Self::Array(array)
    }
}

impl<T: Into<Scalar>> From<T> for Operand<'_> {
    fn from(number: T) -> Self {
        Self::Scalar(number.into())
    }
}
