//! Unrolls a loop by four, with all four loads before the first store.

/// Calls `store(n, load(n))` for each `n` in `range`, in order, but runs four loads ahead.
///
/// Many virtual machines disable speculative store bypass, so a load waits for the address of every
/// earlier store. Where those addresses are themselves loaded, grouping the loads hides that delay.
#[inline(always)]
pub fn in_fours<T>(
    range: std::ops::Range<usize>,
    mut load: impl FnMut(usize) -> T,
    mut store: impl FnMut(usize, T),
) {
    let mut first = range.start;
    for _ in 0..range.len() / 4 {
        let (a, b, c, d) = (load(first), load(first + 1), load(first + 2), load(first + 3));
        store(first, a);
        store(first + 1, b);
        store(first + 2, c);
        store(first + 3, d);
        first += 4;
    }
    for nth in first..range.end {
        store(nth, load(nth));
    }
}
