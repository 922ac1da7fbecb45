//! A layout paired with a buffer, and checked to fit inside it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::{Backend, Buffer, DType, Layout, Owner, Result, Tuple, checked_size, ensure};

/// Typed elements in a buffer: what a [`Backend`] reads and writes.
///
/// Every constructor checks these conditions, and unsafe loops rely on them:
/// 1. There are at most [`MAX_AXES`](crate::MAX_AXES) axes, and the bytes of all elements can be
///    counted in an `isize`.
/// 2. Every element lies wholly inside the buffer.
/// 3. Every element's address is a multiple of the dtype's alignment.
#[derive(Clone)]
pub struct View {
    buffer: Arc<Buffer>,
    layout: Layout,
    size: usize,
    dtype: DType,
    c_contiguous: bool,
}

impl View {
    /// Pairs a layout with a buffer, if it fits.
    #[inline(always)]
    pub fn new(buffer: Arc<Buffer>, mut layout: Layout, dtype: DType) -> Result<Self> {
        let size = checked_size(layout.shape(), dtype)?;
        if size == 0 {
            layout.set_offset(0);
        } else {
            check_fit(&buffer, &layout, dtype)?;
        }
        let c_contiguous = layout.is_c_contiguous(dtype.size());
        Ok(Self { buffer, layout, size, dtype, c_contiguous })
    }

    /// Allocates a view in C order, with unspecified contents.
    #[inline(always)]
    pub fn allocate(backend: &'static dyn Backend, shape: &[usize], dtype: DType) -> Result<Self> {
        let size = checked_size(shape, dtype)?;
        let buffer = Arc::new(backend.allocate(size * dtype.size(), false)?);
        // Safe code can implement `Backend`, so its answer is not trusted.
        let is_aligned = buffer.address() & (dtype.alignment() - 1) == 0;
        assert!(is_aligned && buffer.byte_len() >= size * dtype.size(), "bad allocation");
        // NumPy gives a new empty array strides of zero.
        let layout = Layout::c_order(shape, if size == 0 { 0 } else { dtype.size() });
        Ok(Self { buffer, layout, size, dtype, c_contiguous: true })
    }

    /// Another view of the same buffer and dtype.
    #[inline(always)]
    pub fn with_layout(&self, layout: Layout) -> Result<Self> {
        Self::new(self.buffer.clone(), layout, self.dtype)
    }

    /// The same elements through a buffer that nothing can make writeable.
    pub fn frozen(&self) -> Self {
        let (address, len) = (self.buffer.address(), self.buffer.byte_len());
        let owner = Owner::Object(Box::new(self.buffer.clone()));
        // SAFETY: the owner keeps the original buffer, and so these bytes, alive.
        let buffer = unsafe { Buffer::new(self.backend(), address, len, false, owner) };
        Self { buffer: Arc::new(buffer), ..self.clone() }
    }

    /// As [`frozen`](Self::frozen), but without allocating if no other view shares the buffer.
    pub(crate) fn into_frozen(mut self) -> Self {
        match Arc::get_mut(&mut self.buffer) {
            Some(buffer) => buffer.forbid_writes(),
            None => return self.frozen(),
        }
        self
    }

    /// Returns the view, or an error if its buffer is read-only. A [`Backend`] calls this on every
    /// view that it is asked to write.
    #[inline]
    pub fn as_target(&self) -> Result<&Self> {
        ensure!(self.buffer.is_writeable(), Value, "the target's memory is read-only");
        Ok(self)
    }

    /// The buffer that holds the elements.
    #[inline]
    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// The device that holds the buffer.
    #[inline]
    pub fn backend(&self) -> &'static dyn Backend {
        self.buffer.backend()
    }

    /// The shape, strides and offset.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The stride of each axis, in bytes.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        self.layout.strides()
    }

    /// The number of axes.
    #[inline]
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether the elements lie in C order without gaps.
    #[inline]
    pub fn is_c_contiguous(&self) -> bool {
        self.c_contiguous
    }

    /// The address of the first element, in the device's address space.
    #[inline]
    pub fn address(&self) -> usize {
        self.buffer.address().wrapping_add_signed(self.layout.offset())
    }

    /// The addresses from the lowest element to the end of the highest.
    #[inline]
    pub fn addresses(&self) -> Range<usize> {
        let extent = self.layout.extent(self.dtype.size()).unwrap_or_default();
        let start = self.buffer.address();
        start + extent.start as usize..start + extent.end as usize
    }

    /// Whether two of the view's elements may share bytes.
    #[inline]
    pub fn may_overlap_itself(&self) -> bool {
        !self.c_contiguous && self.layout.may_overlap_itself(self.dtype.size())
    }

    /// Whether the address ranges of two views intersect.
    #[inline]
    pub fn may_overlap(&self, other: &Self) -> bool {
        let whole =
            |view: &Self| view.buffer.address()..view.buffer.address() + view.buffer.byte_len();
        let intersect = |ours: Range<usize>, theirs: Range<usize>| {
            ours.start.max(theirs.start) < ours.end.min(theirs.end)
        };
        intersect(whole(self), whole(other))
            && intersect(self.addresses(), other.addresses())
            && self.backend().device() == other.backend().device()
    }
}

#[inline]
fn check_fit(buffer: &Buffer, layout: &Layout, dtype: DType) -> Result<()> {
    let extent = layout.extent(dtype.size());
    ensure!(
        extent.is_some_and(|bytes| bytes.start >= 0 && bytes.end as usize <= buffer.byte_len()),
        Value,
        "shape {} with strides {} at byte {} reaches outside the buffer of {} bytes",
        Tuple(layout.shape()),
        Tuple(layout.strides()),
        layout.offset(),
        buffer.byte_len()
    );
    let first = buffer.address().wrapping_add_signed(layout.offset());
    let steps = layout.axes().filter(|&(len, _)| len > 1);
    let low_bits = steps.fold(first, |bits, (_, stride)| bits | stride as usize);
    ensure!(
        low_bits & (dtype.alignment() - 1) == 0,
        Value,
        "strides {} from address {first:#x} would misalign {dtype}, which needs multiples of {}",
        Tuple(layout.strides()),
        dtype.alignment()
    );
    Ok(())
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} on {}", self.dtype, Tuple(self.shape()), self.backend().device())
    }
}
