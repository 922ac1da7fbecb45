//! Fills an array with an arithmetic sequence.

use raddle_core::{Element, Item, View, with_element};

use crate::element::arithmetic::Number;
use crate::element::dispatch::with_signless;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};

/// Sets `out[i] = start + i * step`, computed in the dtype of `out`.
pub fn arange(start: Item, step: Item, out: &View) {
    fn fill<T: Number>(start: T, step: T, out: Ptr, len: usize) {
        pool::for_ranges(len, 2 * size_of::<T>(), |range| {
            with_simd!(|_| for nth in range {
                let value = (nth as i64).cast::<T>().multiply(step).add(start);
                // SAFETY: `out` has `len` contiguous elements of `T`.
                unsafe { out.set(nth, value) };
            })
        });
    }
    assert!(out.is_c_contiguous());
    let [start, step] = [start, step].map(|item| item.cast(out.dtype()));
    with_signless!(out.dtype(), T => {
        // SAFETY: both items have just been cast to a dtype of the size of `T`.
        let [start, step] = [&start, &step].map(|item| unsafe { Ptr::to(item.bytes()).get::<T>(0) });
        fill(start, step, Ptr::first(out), out.size())
    });
}
