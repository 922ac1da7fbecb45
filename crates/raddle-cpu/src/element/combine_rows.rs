//! Joining two short rows inside another loop, where calling a kernel would cost too much.

use raddle_core::Element;

use crate::runtime::Ptr;

/// Sets `to` to `function` of `a` and `b`. Whole blocks are read before they are written, so `to` may
/// be either of them and still vectorise without a test for overlap.
///
/// # Safety
/// `to` and `a` must have `len` elements of `T`, and `b` as many of `V`.
#[inline(always)]
pub unsafe fn combine_rows<T: Element, V: Element>(
    to: Ptr,
    [a, b]: [Ptr; 2],
    len: usize,
    function: impl Fn(V, V) -> V,
) {
    let mut done = 0;
    macro_rules! in_blocks {
        ($($len:literal)*) => {$(
            while len - done >= $len {
                let mut block = [false.cast::<T>(); $len];
                for (nth, new) in (done..).zip(&mut block) {
                    // SAFETY: an element of the caller's rows.
                    *new = unsafe { function(a.get::<T>(nth).cast(), b.get(nth)) }.cast();
                }
                // SAFETY: a block of the caller's row.
                unsafe { to.nth::<T>(done).set(0, block) };
                done += $len;
                // Otherwise the compiler vectorises across blocks, with gathers and scatters.
                std::hint::black_box(());
            }
        )*};
    }
    in_blocks!(16 4 1);
}
