//! Several arrays that a kernel visits in step, reduced to as few axes as possible.

use raddle_core::{DType, SharedAxis, View};
use smallvec::SmallVec;

/// The most arrays in a walk.
pub const OPERANDS: usize = 4;

pub type Axis = SharedAxis<[isize; OPERANDS]>;

/// Its axes, fastest first. None has length 1, and no two could be joined.
#[derive(Clone, Debug, Default)]
pub struct Walk(pub SmallVec<[Axis; 4]>);

/// Where an operand starts, and the size of its elements.
pub type Start = (usize, usize);

impl Walk {
    /// Visits elements in C order of `axes`.
    pub fn new(axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut merged = SmallVec::new();
        axes.into_iter().for_each(|axis| axis.merge_into(&mut merged));
        merged.reverse();
        Self(merged)
    }

    /// Visits some axes of one view, in C order.
    pub fn over(view: &View, axes: std::ops::Range<usize>) -> Self {
        Self::new(axes.map(|axis| Axis::new(view.shape()[axis], [view.strides()[axis]])))
    }

    /// Visits views, broadcast to the first, in the order of the first one's memory.
    pub fn in_memory_order(views: &[Option<&View>]) -> Self {
        let shape = views[0].map_or(&[][..], View::shape);
        let axis = |nth: usize| {
            let stride = |view: &View| view.layout().broadcast_stride(nth, shape.len());
            Axis {
                len: shape[nth],
                strides: std::array::from_fn(|k| views.get(k).copied().flatten().map_or(0, stride)),
            }
        };
        let mut axes: SmallVec<[Axis; 4]> = (0..shape.len()).map(axis).collect();
        axes.sort_by_key(|axis| std::cmp::Reverse(axis.strides[0].unsigned_abs()));
        Self::new(axes)
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|axis| axis.len).product()
    }

    /// Whether an operand can be moved `lanes` neighbours at a time, as one aligned word.
    pub fn is_packed(&self, nth: usize, (address, size): Start, lanes: usize) -> bool {
        let Some((first, others)) = self.0.split_first() else { return false };
        let low_bits = others.iter().fold(address, |bits, axis| bits | axis.strides[nth] as usize);
        first.strides[nth] == size as isize && low_bits.is_multiple_of(lanes * size)
    }

    /// Whether an operand stays put along the fastest axis.
    pub fn is_repeated(&self, nth: usize) -> bool {
        self.0.first().is_none_or(|axis| axis.strides[nth] == 0)
    }

    /// Takes `lanes` steps at a time along the fastest axis, and leaves out what remains of it.
    pub fn in_steps_of(mut self, lanes: usize) -> Self {
        if let Some(first) = self.0.first_mut() {
            *first = Axis {
                len: first.len / lanes,
                strides: first.strides.map(|step| step * lanes as isize),
            };
        }
        Self::new(self.0.into_iter().rev())
    }

    /// For moving bits between the first two operands: the walk over the widest words that divide
    /// their rows, and the size of those. An address must include the bits of any other offsets.
    pub fn in_words(self, dtype: DType, addresses: [usize; 2]) -> (Self, usize) {
        let part = dtype.alignment();
        let parts = Axis::new(dtype.size() / part, [part as isize; 2]);
        let walk = Self::new(self.0.into_iter().rev().chain([parts]));
        let lanes = widest(16 / part, |lanes| {
            (0..2).all(|nth| walk.is_packed(nth, (addresses[nth], part), lanes))
                && (2..OPERANDS).all(|nth| walk.is_repeated(nth))
                && walk.0[0].len.is_multiple_of(lanes)
        });
        (walk.in_steps_of(lanes), lanes * part)
    }
}

/// The greatest power of two up to `most` that `suits`, or else 1.
pub fn widest(most: usize, suits: impl Fn(usize) -> bool) -> usize {
    [16, 8, 4, 2].into_iter().find(|&lanes| lanes <= most && suits(lanes)).unwrap_or(1)
}

/// An address, with the bits set that stepping along these axes can set.
pub fn with_steps(address: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> usize {
    axes.into_iter()
        .filter(|&(len, _)| len > 1)
        .fold(address, |bits, (_, stride)| bits | stride as usize)
}
