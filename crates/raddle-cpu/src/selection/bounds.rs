//! Checks that indices are in bounds, and finds the first index that is not.

use raddle_core::{DType, Element, Error, IndexMode, IndexPlan, Kind, Result, View, with_element};

use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::walk::Walk;

/// Evaluates an expression with a type alias for the integer dtype of an index array.
macro_rules! with_index_type {
    ($dtype:expr, $alias:ident => $body:expr) => {
        with_element!($dtype, [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64],
            $alias => $body, else panic!("an index array cannot have dtype {}", $dtype))
    };
}

pub(super) use with_index_type;

/// Reports the first index that is out of bounds: by index array, then in C order.
#[inline]
pub fn check_indices(plan: &IndexPlan<'_>) -> Result<()> {
    for (nth, index) in plan.indices().iter().enumerate() {
        let axis_len = plan.axis_len(nth);
        // Wrapping and clipping bring any index into bounds, unless the axis is empty.
        if (plan.mode() == IndexMode::Raise || axis_len == 0)
            && !all_in_bounds(index.positions, axis_len)
            && let Some(value) = first_out_of_bounds(index.positions, axis_len)
        {
            return Err(plan.out_of_bounds(nth, value));
        }
    }
    Ok(())
}

/// Builds the error for a gather or scatter that failed. Their loops only notice that some index is
/// out of bounds, so this function reads the indices again to name the first such index.
#[cold]
pub fn first_bad_index(plan: &IndexPlan<'_>) -> Error {
    check_indices(plan).err().unwrap_or_else(|| plan.changed_meanwhile())
}

/// Adds the axis length to a negative index. An unsigned index above `i64::MAX` becomes negative,
/// and so fails the bounds check.
#[inline(always)]
pub(super) fn normalize<I: Element>(index: I, axis_len: i64) -> i64 {
    let index = index.cast::<i64>();
    if I::DTYPE.kind() == Kind::Signed && index < 0 { index + axis_len } else { index }
}

/// Returns a number whose sign bit is set if a normalized index is out of bounds. A loop can OR
/// these numbers together without a branch, and so vectorizes.
#[inline(always)]
pub(super) fn out_of_bounds_sign(index: i64, axis_len: i64) -> i64 {
    index | (axis_len - 1).wrapping_sub(index)
}

/// Returns whether every index is in bounds. Large arrays are checked on all threads.
#[inline]
fn all_in_bounds(indices: &View, axis_len: usize) -> bool {
    let (start, dtype) = (Ptr::first(indices), indices.dtype());
    let check = with_index_type!(dtype, I => run_in_bounds::<I>);
    if indices.is_c_contiguous() {
        let stride = dtype.size() as isize;
        // SAFETY: the view is contiguous, and each range lies within its size.
        return pool::all_ranges(indices.size(), dtype.size(), |range| unsafe {
            check(start.step(range.start, stride), stride, range.len(), axis_len as i64)
        });
    }
    let walk = Walk::over(indices.shape(), 0..indices.ndim(), [indices.layout()]);
    let stride = walk.fastest().strides[0];
    pool::all_ranges(walk.size(), dtype.size(), |range| {
        // SAFETY: the walk is over the view's layout, so each run holds elements of the view.
        walk.runs(range).all(|run| unsafe {
            check(start.offset(run.offsets[0]), stride, run.len, axis_len as i64)
        })
    })
}

/// Returns the first index in C order that is out of bounds.
#[cold]
fn first_out_of_bounds(indices: &View, axis_len: usize) -> Option<i128> {
    /// The search checks this many indices at once, and looks at single ones only in a bad block.
    const BLOCK: usize = 1024;
    let walk = Walk::over(indices.shape(), 0..indices.ndim(), [indices.layout()]);
    let (start, dtype, stride) = (Ptr::first(indices), indices.dtype(), walk.fastest().strides[0]);
    let check = with_index_type!(dtype, I => run_in_bounds::<I>);
    walk.runs(0..walk.size()).find_map(|run| {
        let at = |nth| start.offset(run.offsets[0]).step(nth, stride);
        // SAFETY: both calls below pass a range that ends within the run.
        let is_bad = |first, count| !unsafe { check(at(first), stride, count, axis_len as i64) };
        let block =
            (0..run.len).step_by(BLOCK).find(|&nth| is_bad(nth, BLOCK.min(run.len - nth)))?;
        let bad = (block..run.len).find(|&nth| is_bad(nth, 1))?;
        // SAFETY: `bad` is less than the run's length.
        let value = unsafe { read_index(at(bad), dtype) };
        // Another thread may have replaced the index with a good one since the check.
        (!(-(axis_len as i128)..axis_len as i128).contains(&value)).then_some(value)
    })
}

/// # Safety
/// `at` must be valid for reading one element of `dtype`.
unsafe fn read_index(at: Ptr, dtype: DType) -> i128 {
    // SAFETY: `I` is the element type of `dtype`.
    with_index_type!(dtype, I => i128::from(unsafe { at.get::<I>(0) }))
}

/// Returns whether `count` evenly spaced indices are all in bounds.
///
/// # Safety
/// `from` must have `count` elements of `I`, `stride` bytes apart.
unsafe fn run_in_bounds<I: Element>(from: Ptr, stride: isize, count: usize, axis_len: i64) -> bool {
    with_simd!(|_| {
        let mut signs = 0;
        for nth in 0..count {
            // The compiler makes a separate, vectorized loop for the contiguous case.
            let at = if stride == size_of::<I>() as isize {
                from.nth::<I>(nth)
            } else {
                from.step(nth, stride)
            };
            // SAFETY: `nth` is less than `count`.
            signs |= out_of_bounds_sign(normalize(unsafe { at.get::<I>(0) }, axis_len), axis_len);
        }
        signs >= 0
    })
}
