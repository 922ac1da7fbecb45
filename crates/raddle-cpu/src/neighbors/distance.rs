//! Squared distances between points and boxes, in the order of operations that the plan defines.

use std::marker::PhantomData;

use fearless_simd::{Simd, SimdBase, SimdFloatElement, SimdMask, mask32x8, u32x8};
use raddle_core::{Element, View};

use super::store::Plain;
use crate::runtime::Ptr;

/// The number of points or boxes that are measured at once.
pub const BLOCK: usize = 16;

/// A vector of coordinates.
pub type Vector<S, T> = <T as SimdFloatElement>::Native<S>;
/// A value for each of a [`BLOCK`], in as many of these vectors as that takes.
pub type BlockOf<V> = [V; BLOCK / 2];

/// The type of coordinates and of squared distances.
pub trait Coordinate: SimdFloatElement + Element + Plain + Into<f64> {
    const ZERO: Self;
    const INFINITY: Self;

    fn nearest(value: f64) -> Self;
    /// The greatest value that is less than this one.
    fn before(self) -> Self;

    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        if self > other { self } else { other }
    }
}

macro_rules! coordinates {
    ($($float:ty)*) => {$(
        impl Coordinate for $float {
            const ZERO: Self = 0.0;
            const INFINITY: Self = Self::INFINITY;

            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }

            fn before(self) -> Self {
                self.next_down()
            }
        }
    )*};
}

coordinates!(f32 f64);

/// A C-contiguous matrix that other threads may write.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    start: Ptr,
    pub rows: usize,
    pub width: usize,
    view: PhantomData<&'a T>,
}

impl<'a, T: Element> Matrix<'a, T> {
    /// Reads the view as rows of `width` elements.
    pub fn new(view: &'a View, width: usize) -> Self {
        assert!(view.is_c_contiguous() && view.dtype() == T::DTYPE);
        Self { start: Ptr::first(view), rows: view.size() / width, width, view: PhantomData }
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> T {
        assert!(row < self.rows && column < self.width);
        // SAFETY: the element is inside the view, which outlives `self`.
        unsafe { self.start.get(row * self.width + column) }
    }

    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        self.start.nth::<T>(row * self.width).prefetch();
    }
}

/// The lowest and the highest corner of a box. A point is a box too.
#[derive(Clone, Copy)]
pub struct Bounds<'a, T> {
    pub low: &'a [T],
    pub high: &'a [T],
}

impl<'a, T: Coordinate> Bounds<'a, T> {
    #[inline(always)]
    pub fn of_point(point: &'a [T]) -> Self {
        Self { low: point, high: point }
    }

    /// No two points in the boxes are nearer than this.
    #[inline(always)]
    pub fn least_distance(self, other: Bounds<'_, T>) -> T {
        let mut sum = T::ZERO;
        for axis in 0..self.low.len() {
            let gap =
                (other.low[axis] - self.high[axis]).greater(self.low[axis] - other.high[axis]);
            sum += gap.greater(T::ZERO) * gap.greater(T::ZERO);
        }
        sum
    }

    /// No two points in the boxes are further apart than this.
    #[inline(always)]
    pub fn greatest_distance(self, other: Bounds<'_, T>) -> T {
        let mut sum = T::ZERO;
        for axis in 0..self.low.len() {
            let span =
                (other.high[axis] - self.low[axis]).greater(self.high[axis] - other.low[axis]);
            sum += span * span;
        }
        sum
    }
}

/// The number of vectors in a block.
#[inline(always)]
pub const fn vectors<S: Simd, T: Coordinate>() -> usize {
    BLOCK / Vector::<S, T>::LEN
}

/// Loads the `nth` vector of a block.
#[inline(always)]
pub fn load<S: Simd, T: Coordinate>(simd: S, block: &[T], nth: usize) -> Vector<S, T> {
    let lanes = Vector::<S, T>::LEN;
    Vector::<S, T>::from_slice(simd, &block[nth * lanes..][..lanes])
}

/// The squared distances from `query` to a block of points, whose axes are `stride` apart.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "an iterator can force `sums` into memory")]
pub fn to_points<S: Simd, T: Coordinate>(
    simd: S,
    query: &[T],
    points: &[T],
    stride: usize,
) -> BlockOf<Vector<S, T>> {
    let mut sums = [Vector::<S, T>::splat(simd, T::ZERO); BLOCK / 2];
    for axis in 0..query.len() {
        let block = &points[axis * stride..][..BLOCK];
        for nth in 0..vectors::<S, T>() {
            let step = load(simd, block, nth) - query[axis];
            sums[nth] = if axis == 0 { step * step } else { sums[nth] + step * step };
        }
    }
    sums
}

/// The least squared distances from `from` to a block of boxes. The axes of their corners are
/// `stride` apart.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "an iterator can force `sums` into memory")]
pub fn to_boxes<S: Simd, T: Coordinate>(
    simd: S,
    from: Bounds<'_, T>,
    boxes: Bounds<'_, T>,
    stride: usize,
) -> BlockOf<Vector<S, T>> {
    let zero = Vector::<S, T>::splat(simd, T::ZERO);
    let mut sums = [zero; BLOCK / 2];
    for axis in 0..from.low.len() {
        let lows = &boxes.low[axis * stride..][..BLOCK];
        let highs = &boxes.high[axis * stride..][..BLOCK];
        let low = Vector::<S, T>::splat(simd, from.low[axis]);
        for nth in 0..vectors::<S, T>() {
            let above = load(simd, lows, nth) - from.high[axis];
            let gap = above.max(low - load(simd, highs, nth)).max(zero);
            sums[nth] = if axis == 0 { gap * gap } else { sums[nth] + gap * gap };
        }
    }
    sums
}

/// A bit for each of the first `len` distances of a block, which is set if it is at most `bound`.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "an iterator can force the block into memory")]
pub fn within<S: Simd, T: Coordinate>(
    distances: &BlockOf<Vector<S, T>>,
    bound: T,
    len: usize,
) -> u16 {
    let mut bits = 0;
    for nth in 0..vectors::<S, T>() {
        bits |= distances[nth].simd_le(bound).to_bitmask() << (nth * Vector::<S, T>::LEN);
    }
    (bits & ((1 << len.min(BLOCK)) - 1)) as u16
}

/// Copies to the start of `out` the `values` whose bits are set, and returns how many those are.
///
/// Callers find the bits of many blocks first. Where the processor does not let loads pass stores to
/// unknown addresses, each block would otherwise wait for the distances of the one before it.
#[inline(always)]
pub fn compress<S: Simd>(simd: S, values: &[u32], bits: u16, out: &mut [u32]) -> usize {
    let (values, out, [low, high]) = (&values[..BLOCK], &mut out[..BLOCK], bits.to_le_bytes());
    for (half, bits, start) in [(0, low, 0), (8, high, low.count_ones() as usize)] {
        let kept = u32x8::from_slice(simd, &values[half..half + 8]);
        kept.compress(mask32x8::from_bitmask(simd, bits.into()))
            .store_slice(&mut out[start..start + 8]);
    }
    bits.count_ones() as usize
}
