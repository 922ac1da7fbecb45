//! Reductions of a trailing window, by the method of van Herk, Gil and Werman.
//!
//! Each segment is cut into blocks as long as the window. For a block, one loop folds the block before
//! it from the end. A second folds the block itself from the start, and joins the two for each window.

use std::marker::PhantomData;

use raddle_core::{Element, Fold, Kind, Result, Rolling, SegmentPlan, View, with_element};

use crate::element::arithmetic::{Inexact, Number};
use crate::element::dispatch::without_sign;
use crate::element::fold_op::{FoldOp, Product, Sum};
use crate::runtime::Ptr;
use crate::runtime::scratch::ThreadScratch;
use crate::segments::for_block_tasks;

pub fn rolling(
    values: &View,
    segments: &SegmentPlan,
    window: usize,
    op: Rolling,
    out: &View,
) -> Result<()> {
    let dtype = values.dtype();
    assert!(values.is_c_contiguous() && out.is_c_contiguous() && out.dtype() == dtype);
    assert!(values.size() == segments.rows() && out.size() == segments.rows());
    let (from, to) = (Ptr::first(values), Ptr::first(out));
    let job = Job { from, to, segments, window: window.min(segments.rows()) };
    // SAFETY: the assertions show that both vectors have the segments' rows, and `T` is their type.
    unsafe {
        match op {
            Rolling::Fold(fold @ (Fold::Min | Fold::Max)) => {
                with_element!(dtype, [Int64, UInt64, Float32, Float64],
                    T => job.run::<T, _>(Extreme { flip: if fold == Fold::Min { -1 } else { 0 } }),
                    else panic!("extremes are not found in {dtype}"))
            }
            Rolling::Fold(fold) => with_element!(without_sign(dtype), [UInt64, Float32, Float64],
                T => match fold {
                    Fold::Sum => job.run::<T, _>(Folded::<Sum>(PhantomData)),
                    _ => job.run::<T, _>(Folded::<Product>(PhantomData)),
                },
                else panic!("windows are not folded in {dtype}")),
            Rolling::Mean => with_element!(dtype, [Float32, Float64], T => job.run::<T, _>(Mean),
                else panic!("a mean is not computed in {dtype}")),
            Rolling::Variance(ddof) => with_element!(dtype, [Float32, Float64],
                T => job.run::<T, _>(Variance(ddof.cast())),
                else panic!("a variance is not computed in {dtype}")),
        }
    }
}

/// How the values of a window become its result.
trait Summary<T>: Sync {
    type State: Copy;

    /// The state of one value. `anchor` is a value that all the windows of this state contain.
    fn of(&self, value: T, anchor: T) -> Self::State;
    fn join(a: Self::State, b: Self::State) -> Self::State;
    fn finish(&self, state: Self::State, count: usize) -> T;
}

struct Folded<F>(PhantomData<fn() -> F>);

impl<T: Number, F: FoldOp> Summary<T> for Folded<F> {
    type State = T;

    #[inline(always)]
    fn of(&self, value: T, _: T) -> T {
        value
    }

    #[inline(always)]
    fn join(a: T, b: T) -> T {
        F::combine(a, b)
    }

    #[inline(always)]
    fn finish(&self, state: T, _: usize) -> T {
        state
    }
}

/// Finds the greatest of integer keys, which takes far fewer steps than a maximum of floats that
/// heeds NaNs and the signs of zeros. `flip` inverts the keys for a minimum.
struct Extreme {
    flip: i64,
}

impl Extreme {
    /// Maps the bits of a 64-bit `T` to a signed integer of the same order, and back.
    #[inline(always)]
    fn ordered<T: Element>(bits: i64) -> i64 {
        match T::DTYPE.kind() {
            Kind::Signed => bits,
            Kind::Unsigned => bits ^ i64::MIN,
            _ => bits ^ (bits >> 63) & i64::MAX,
        }
    }
}

impl<T: Number> Summary<T> for Extreme {
    type State = i64;

    #[inline(always)]
    fn of(&self, value: T, _: T) -> i64 {
        let bits = match T::DTYPE.is_inexact() {
            true => value.cast::<f64>().to_bits() as i64,
            false => value.cast(),
        };
        if value.equal(value) { Self::ordered::<T>(bits) ^ self.flip } else { i64::MAX }
    }

    #[inline(always)]
    fn join(a: i64, b: i64) -> i64 {
        std::hint::select_unpredictable(a > b, a, b)
    }

    #[inline(always)]
    fn finish(&self, key: i64, _: usize) -> T {
        let bits = Self::ordered::<T>(key ^ self.flip);
        if T::DTYPE.is_inexact() { f64::from_bits(bits as u64).cast() } else { bits.cast() }
    }
}

struct Mean;

impl<T: Inexact> Summary<T> for Mean {
    type State = T;

    #[inline(always)]
    fn of(&self, value: T, _: T) -> T {
        value
    }

    #[inline(always)]
    fn join(a: T, b: T) -> T {
        a.add(b)
    }

    #[inline(always)]
    fn finish(&self, sum: T, count: usize) -> T {
        sum.divide((count as i64).cast())
    }
}

/// Holds `ddof`. It sums the differences from the anchor and their squares, so that a large common
/// offset costs no accuracy.
struct Variance<T>(T);

impl<T: Inexact> Summary<T> for Variance<T> {
    type State = [T; 2];

    #[inline(always)]
    fn of(&self, value: T, anchor: T) -> [T; 2] {
        let difference = value.subtract(anchor);
        [difference, difference.multiply(difference)]
    }

    #[inline(always)]
    fn join(a: [T; 2], b: [T; 2]) -> [T; 2] {
        [a[0].add(b[0]), a[1].add(b[1])]
    }

    #[inline(always)]
    fn finish(&self, [sum, squares]: [T; 2], count: usize) -> T {
        let (count, zero): (T, T) = ((count as i64).cast(), false.cast());
        let at_least_zero = |x: T| if x.less(zero) { zero } else { x };
        let deviations = squares.subtract(sum.divide(count).multiply(sum));
        at_least_zero(deviations).divide(at_least_zero(count.subtract(self.0)))
    }
}

struct Job<'a> {
    from: Ptr,
    to: Ptr,
    segments: &'a SegmentPlan,
    window: usize,
}

impl Job<'_> {
    /// # Safety
    /// `from` and `to` must have an element of type `T` for each row of the segments.
    unsafe fn run<T: Element, S: Summary<T>>(&self, summary: S) -> Result<()> {
        let &Self { from, to, segments, window } = self;
        let earlier_len = if window < segments.longest_bound() { window } else { 0 };
        for_block_tasks(segments, window, 4 * size_of::<T>(), &|task| {
            let scratch = ThreadScratch::new(earlier_len * size_of::<S::State>())?;
            let ends = scratch.ptr();
            // SAFETY: only this task writes its blocks. A block that does not start its segment
            // follows a whole one, so the segment is longer than the window, and the scratch exists.
            task.for_each(|start, block| unsafe {
                let (own, to) = (from.nth::<T>(block.start), to.nth::<T>(block.start));
                let anchor = own.get::<T>(0);
                let state_at = |values: Ptr, nth| summary.of(values.get(nth), anchor);
                let is_first = block.start == start;
                if !is_first && window > 1 {
                    // Entry `nth` has the rows of the earlier block that window `nth` contains.
                    let earlier = from.nth::<T>(block.start + 1 - window);
                    let mut state = state_at(earlier, window - 2);
                    ends.set(window - 2, state);
                    for nth in (0..window - 2).rev() {
                        state = S::join(state, state_at(earlier, nth));
                        ends.set(nth, state);
                    }
                }
                let store = |nth: usize, state| match is_first || nth + 1 == window {
                    true => to.set(nth, summary.finish(state, nth + 1)),
                    false => to.set(nth, summary.finish(S::join(ends.read(nth), state), window)),
                };
                let mut state = state_at(own, 0);
                store(0, state);
                for nth in 1..block.len() {
                    state = S::join(state, state_at(own, nth));
                    store(nth, state);
                }
            });
            Ok(())
        })
    }
}
