//! The most common selection: very short rows, chosen by contiguous index arrays. Finding such a
//! row costs as much as moving it, so one loop does both. A small call also needs almost no setup.

use std::ops::Range;

use raddle_core::{DType, Element, IndexMode, IndexPlan, MapOp, View};

use super::row_block::{RowLoop, move_run};
use crate::copy::fixed_length::Move;
use crate::runtime::{LINE, Ptr};
use crate::tuning::selection::{
    PREFETCH_ROWS, PREFETCH_ROWS_FROM_L3, cached_bytes, uncached_bytes,
};

/// The most bytes in a short row.
const SHORT_ROW_BYTES: usize = 16;

/// Works like `with_move!`, but only for 1 to 16 bytes, so that the body is compiled fewer times.
macro_rules! with_short_move {
    ($bytes:expr, |$mover:ident| $body:expr) => {{
        use $crate::copy::fixed_length::{Ends, Exact};
        match $bytes {
            1 => {
                let $mover = Exact::<1>;
                $body
            }
            2 => {
                let $mover = Exact::<2>;
                $body
            }
            4 => {
                let $mover = Exact::<4>;
                $body
            }
            8 => {
                let $mover = Exact::<8>;
                $body
            }
            16 => {
                let $mover = Exact::<16>;
                $body
            }
            3 => {
                let $mover = Ends::<2>(3);
                $body
            }
            bytes @ 5..8 => {
                let $mover = Ends::<4>(bytes);
                $body
            }
            bytes @ 9..16 => {
                let $mover = Ends::<8>(bytes);
                $body
            }
            bytes => unreachable!("a row of {bytes} bytes is not short"),
        }
    }};
}

pub(crate) use with_short_move;

/// Selected rows that are short enough to move as single elements.
#[derive(Clone, Copy)]
pub struct ShortRows {
    pub count: usize,
    /// The size of a row in the indexed array.
    pub bytes: usize,
    pub sequential: Ptr,
    /// The size of a row in the sequential array, or zero if one element is broadcast to all rows.
    pub row_stride: usize,
}

impl ShortRows {
    /// Returns `None` unless the plan's rows are short and contiguous, and `sequential` is
    /// contiguous or has one element. With `combine`, a row must be a single element.
    #[inline(always)]
    pub fn new(plan: &IndexPlan<'_>, sequential: &View, combine: Option<MapOp>) -> Option<Self> {
        let (base, indexed_axes) = (plan.base(), plan.indices().len());
        let (size, count) = (base.dtype().size(), plan.index_shape().iter().product());
        let width = match (&base.shape()[indexed_axes..], &base.strides()[indexed_axes..]) {
            _ if plan.outer() > 0 => return None,
            ([], _) => 1,
            (&[width], &[stride]) if combine.is_none() && stride == size as isize => width,
            _ => return None,
        };
        let is_eligible = width * size <= SHORT_ROW_BYTES
            && sequential.is_c_contiguous()
            && (sequential.size() == count * width || sequential.size() == 1 && width == 1);
        is_eligible.then(|| Self {
            count,
            bytes: width * size,
            sequential: Ptr::first(sequential),
            row_stride: if sequential.size() == 1 { 0 } else { width * sequential.dtype().size() },
        })
    }
}

/// One axis of the indexed array, with the contiguous index array that addresses the axis.
#[derive(Clone, Copy)]
pub struct IndexedAxis {
    pub len: usize,
    pub stride: isize,
    pub indices: Ptr,
}

/// A loop that reads, checks and moves short rows selected along `N` axes. The index arrays are all
/// `int32` or all `int64`.
#[derive(Clone, Copy)]
pub struct FusedLoop<const N: usize = 1> {
    pub indexed: Ptr,
    pub axes: [IndexedAxis; N],
    /// The bytes in one index: 4 or 8.
    pub index_size: usize,
    pub rows: ShortRows,
    /// About how many bytes of the indexed array the indices can address.
    pub reach: usize,
}

impl<const N: usize> FusedLoop<N> {
    /// Returns `None` unless the plan has [`ShortRows`] and `N` suitable index arrays.
    #[inline]
    pub fn new(plan: &IndexPlan<'_>, sequential: &View, combine: Option<MapOp>) -> Option<Self> {
        let (indices, base): (&[_; N], _) = (plan.indices().try_into().ok()?, plan.base());
        let rows = ShortRows::new(plan, sequential, combine)?;
        let dtype = indices[0].positions.dtype();
        let has_index_per_row = |indices: &View| {
            indices.dtype() == dtype
                && indices.is_c_contiguous()
                && (N == 1 || indices.size() == rows.count)
        };
        let is_eligible = matches!(dtype, DType::Int64 | DType::Int32)
            && plan.mode() == IndexMode::Raise
            && indices.iter().all(|index| has_index_per_row(index.positions));
        is_eligible.then(|| Self {
            indexed: Ptr::first(base),
            axes: std::array::from_fn(|axis| IndexedAxis {
                len: base.shape()[axis],
                stride: base.strides()[axis],
                indices: Ptr::first(indices[axis].positions),
            }),
            index_size: dtype.size(),
            rows,
            reach: (0..N).fold(0, |reach, axis| {
                base.shape()[axis].saturating_mul(base.strides()[axis].unsigned_abs()).max(reach)
            }),
        })
    }

    /// Returns the total size of the indices and the sequential array.
    pub fn sequential_bytes(&self) -> usize {
        self.rows.count * (N * self.index_size + self.rows.row_stride)
    }

    /// Estimates the cost of one row, in bytes of memory traffic.
    #[inline]
    pub fn row_cost(&self) -> usize {
        if self.reach > cached_bytes() { LINE } else { 16 }
    }

    /// Returns how many rows ahead to prefetch, or the number of rows if they are cached.
    #[inline]
    fn prefetch_distance(&self) -> usize {
        match self.reach {
            reach if reach <= cached_bytes() => self.rows.count,
            reach if reach < uncached_bytes() => PREFETCH_ROWS_FROM_L3,
            _ => PREFETCH_ROWS,
        }
    }

    /// Prefetches the start of the indices and of the sequential array.
    #[inline]
    pub fn prefetch_start(&self) {
        let ShortRows { count, sequential, row_stride, .. } = self.rows;
        for axis in self.axes {
            axis.indices.prefetch_range((count * self.index_size).min(1024));
        }
        sequential.prefetch_range((count * row_stride).min(1024));
    }

    /// Returns the loop over a range of this loop's rows.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.end <= self.rows.count);
        let sequential = self.rows.sequential.add(range.start * self.rows.row_stride);
        let skipped = range.start * self.index_size;
        Self {
            axes: self.axes.map(|axis| IndexedAxis { indices: axis.indices.add(skipped), ..axis }),
            rows: ShortRows { count: range.len(), sequential, ..self.rows },
            ..*self
        }
    }

    /// # Safety
    /// As for [`RowLoop::apply`], and the indices must be aligned integers of type `I`.
    #[inline(always)]
    unsafe fn move_rows<I: Element, M: Move, const WRITES: bool>(self, mover: M) -> bool {
        let Self { indexed, axes, rows, .. } = self;
        let (count, sequential, row_stride) =
            (rows.count, rows.sequential, rows.row_stride as isize);
        let indices_of = |nth: usize| {
            let mut indices = [0; N];
            for (axis, index) in indices.iter_mut().enumerate() {
                // SAFETY: every call below passes a number less than `count`, and indices are
                // aligned.
                *index = unsafe { axes[axis].indices.read_once::<I>(nth) }.cast::<i64>() as usize;
            }
            indices
        };
        let address_of = |indices: [usize; N]| {
            (0..N).fold(indexed, |row, axis| row.step(indices[axis], axes[axis].stride))
        };
        macro_rules! check_and_move {
            ($nth:expr, $indices:expr) => {{
                let mut indices = $indices;
                for (axis, index) in indices.iter_mut().enumerate() {
                    let axis = axes[axis];
                    // A negative index is huge as a `usize`, so the common case takes one
                    // comparison.
                    if *index >= axis.len {
                        *index = index.wrapping_add(axis.len);
                        if *index >= axis.len {
                            return false;
                        }
                    }
                }
                let row = [address_of(indices), sequential.step($nth, row_stride)];
                // SAFETY: the indices have just been checked, and the caller guarantees such rows.
                unsafe { move_run::<M, WRITES>(mover, row) };
            }};
        }
        let ahead = self.prefetch_distance();
        let (prefetched, unrolled) = (count.saturating_sub(ahead) & !3, count & !3);
        let mut first = 0;
        while first < unrolled {
            if first < prefetched {
                // Among so many random accesses, the hardware prefetcher loses the sequential
                // streams.
                for axis in &axes {
                    axis.indices.nth::<I>(first + 256).prefetch();
                }
                sequential.step(first + 256, row_stride).prefetch();
                for nth in 0..4 {
                    let row = address_of(indices_of(first + ahead + nth));
                    if ahead == PREFETCH_ROWS { row.prefetch_from_memory() } else { row.prefetch() }
                }
            }
            // The loads come first, for the reason that `in_fours` gives.
            let (a, b) = (indices_of(first), indices_of(first + 1));
            let (c, d) = (indices_of(first + 2), indices_of(first + 3));
            check_and_move!(first, a);
            check_and_move!(first + 1, b);
            check_and_move!(first + 2, c);
            check_and_move!(first + 3, d);
            first += 4;
        }
        for nth in unrolled..count {
            check_and_move!(nth, indices_of(nth));
        }
        true
    }
}

impl<const N: usize> RowLoop for FusedLoop<N> {
    #[inline(always)]
    unsafe fn apply<M: Move, const WRITES: bool>(&self, mover: M) -> bool {
        // SAFETY: the caller guarantees the rows, and `index_size` gives the type of the indices.
        unsafe {
            match self.index_size {
                8 => self.move_rows::<i64, M, WRITES>(mover),
                _ => self.move_rows::<i32, M, WRITES>(mover),
            }
        }
    }
}
