//! Merges the axes along which several arrays are iterated together, so that loops have as few
//! levels as the strides allow.

use smallvec::SmallVec;

/// An axis that several arrays share. `S` holds one stride for each array.
#[derive(Clone, Copy, Debug)]
pub struct SharedAxis<S> {
    /// The length.
    pub len: usize,
    /// Each array's stride along this axis.
    pub strides: S,
}

impl<S: AsRef<[isize]>> SharedAxis<S> {
    /// Appends this axis to `axes`, which run from the outermost to the innermost. An axis of
    /// length one is dropped. If the last of `axes` steps over exactly this axis in every array,
    /// the two become one axis.
    #[inline(always)]
    pub fn merge_into(self, axes: &mut SmallVec<[Self; 4]>) {
        if self.len == 1 {
            return;
        }
        let is_continued_by = |outer: &Self| {
            let mut strides = outer.strides.as_ref().iter().zip(self.strides.as_ref());
            strides.all(|(&outer, inner)| outer == inner.wrapping_mul(self.len as isize))
        };
        match axes.last_mut() {
            Some(last) if is_continued_by(last) => {
                *last = Self { len: last.len.wrapping_mul(self.len), ..self };
            }
            _ => axes.push(self),
        }
    }
}

impl<const N: usize> SharedAxis<[isize; N]> {
    /// An axis of length one.
    pub const UNIT: Self = Self { len: 1, strides: [0; N] };

    /// An axis of the first `M` arrays. The strides of the others are zero.
    pub fn new<const M: usize>(len: usize, strides: [isize; M]) -> Self {
        Self { len, strides: std::array::from_fn(|nth| strides.get(nth).copied().unwrap_or(0)) }
    }

    /// Moves each array's offset by `steps` along this axis.
    #[inline(always)]
    pub fn advance(&self, offsets: &mut [isize; N], steps: usize) {
        for (offset, stride) in offsets.iter_mut().zip(self.strides) {
            *offset += steps as isize * stride;
        }
    }
}
