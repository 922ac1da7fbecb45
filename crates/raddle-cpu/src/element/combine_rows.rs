//! Combines two short rows elementwise, inlined into a caller's loop because calling a kernel for
//! each row would cost too much.

use raddle_core::Element;

use crate::runtime::Ptr;

/// Sets `to[i] = function(a[i], b[i])`. Each block is read completely before it is written, so `to`
/// may alias `a` or `b` and the loop still vectorizes without an overlap check.
///
/// # Safety
/// `to` and `a` must each have `len` elements of `T`, and `b` must have `len` elements of `V`.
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
                for (lane, new) in block.iter_mut().enumerate() {
                    let nth = done + lane;
                    // SAFETY: `nth < len`, and both rows have `len` elements.
                    *new = unsafe { function(a.get::<T>(nth).cast(), b.get(nth)) }.cast();
                }
                // SAFETY: the loop condition shows that the block ends within the `len` elements of
                // `to`.
                unsafe { to.nth::<T>(done).set(0, block) };
                done += $len;
                // This barrier stops the compiler from vectorizing across blocks, which would use
                // slow gathers and scatters.
                std::hint::black_box(());
            }
        )*};
    }
    in_blocks!(16 4 1);
}
