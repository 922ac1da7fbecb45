//! The shape and strides of several arrays that a kernel visits together, merged into as few axes
//! as possible, and the alignment tests for wide loads and stores.

use raddle_core::{DType, SharedAxis, View};
use smallvec::SmallVec;

/// The most arrays in a [`JointLayout`].
pub const OPERANDS: usize = 4;

/// One axis, with each operand's stride in bytes.
pub type JointAxis = SharedAxis<[isize; OPERANDS]>;

/// One shape with a set of strides for each operand. The fastest axis comes first. No axis has
/// length 1, and no two axes could be merged.
#[derive(Clone, Debug, Default)]
pub struct JointLayout {
    pub axes: SmallVec<[JointAxis; 4]>,
}

impl JointLayout {
    /// Merges `axes`, which are given in C order, with the slowest first.
    pub fn new(axes: impl IntoIterator<Item = JointAxis>) -> Self {
        let mut merged = SmallVec::new();
        axes.into_iter().for_each(|axis| axis.merge_into(&mut merged));
        merged.reverse();
        Self { axes: merged }
    }

    /// The layout of some axes of one view, in C order.
    pub fn over(view: &View, axes: std::ops::Range<usize>) -> Self {
        Self::new(axes.map(|axis| JointAxis::new(view.shape()[axis], [view.strides()[axis]])))
    }

    /// The layout of views that are broadcast to the first one's shape, with the axes sorted so
    /// that the first view is visited in memory order. A `None` gets strides of 0.
    pub fn in_memory_order(views: &[Option<&View>]) -> Self {
        let shape = views[0].map_or(&[][..], View::shape);
        let axis = |nth: usize| {
            let stride = |view: &View| view.layout().broadcast_stride(nth, shape.len());
            JointAxis {
                len: shape[nth],
                strides: std::array::from_fn(|k| views.get(k).copied().flatten().map_or(0, stride)),
            }
        };
        let mut axes: SmallVec<[JointAxis; 4]> = (0..shape.len()).map(axis).collect();
        axes.sort_by_key(|axis| std::cmp::Reverse(axis.strides[0].unsigned_abs()));
        Self::new(axes)
    }

    pub fn size(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// Whether operand `nth`, which starts at `address` and has elements of `size` bytes, can be
    /// accessed in aligned words of `lanes` adjacent elements.
    pub fn is_vectorizable(&self, nth: usize, address: usize, size: usize, lanes: usize) -> bool {
        let Some((first, others)) = self.axes.split_first() else { return false };
        let low_bits = others.iter().fold(address, |bits, axis| bits | axis.strides[nth] as usize);
        first.strides[nth] == size as isize && low_bits.is_multiple_of(lanes * size)
    }

    /// Whether operand `nth` has a stride of 0 along the fastest axis.
    pub fn is_broadcast(&self, nth: usize) -> bool {
        self.axes.first().is_none_or(|axis| axis.strides[nth] == 0)
    }

    /// Makes each step along the fastest axis cover `lanes` elements. Any remainder is left out.
    pub fn in_steps_of(mut self, lanes: usize) -> Self {
        if let Some(first) = self.axes.first_mut() {
            *first = JointAxis {
                len: first.len / lanes,
                strides: first.strides.map(|step| step * lanes as isize),
            };
        }
        Self::new(self.axes.into_iter().rev())
    }

    /// Prepares a copy between the first two operands, in the widest aligned words that divide
    /// their rows. Returns the layout in words, and the bytes in a word. If the kernel adds other
    /// offsets to an operand, its address must include their [`alignment_bits`].
    pub fn in_words(self, dtype: DType, addresses: [usize; 2]) -> (Self, usize) {
        let part = dtype.alignment();
        let parts = JointAxis::new(dtype.size() / part, [part as isize; 2]);
        let layout = Self::new(self.axes.into_iter().rev().chain([parts]));
        let lanes = widest_lanes(16 / part, |lanes| {
            (0..2).all(|nth| layout.is_vectorizable(nth, addresses[nth], part, lanes))
                && (2..OPERANDS).all(|nth| layout.is_broadcast(nth))
                && layout.axes[0].len.is_multiple_of(lanes)
        });
        (layout.in_steps_of(lanes), lanes * part)
    }
}

/// The largest power of two up to `most` that `is_allowed` accepts, or else 1.
pub fn widest_lanes(most: usize, is_allowed: impl Fn(usize) -> bool) -> usize {
    [16, 8, 4, 2].into_iter().find(|&lanes| lanes <= most && is_allowed(lanes)).unwrap_or(1)
}

/// ORs the strides of some `(length, stride)` axes into an address. If the result is a multiple of
/// a power of two, so is every address that those axes reach.
pub fn alignment_bits(address: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> usize {
    axes.into_iter()
        .filter(|&(len, _)| len > 1)
        .fold(address, |bits, (_, stride)| bits | stride as usize)
}
