//! Divides a batch of matrix products among threads.

use raddle_core::{Kind, Result, View};

use super::SLICE_TERMS;
use super::block::Block;
use super::small::SmallProducts;
use super::symmetry::{is_symmetric, mirror};
use crate::copy::Grid;
use crate::element::combine_rows::combine_rows;
use crate::num_threads;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{Ptr, memory, pool};
use crate::tuning::matmul::{
    BLOCK_ROW_UNIT_BYTES, BLOCKS_PER_THREAD, MAX_BLOCK_ROWS, MAX_SMALL_PRODUCTS, MIN_BLOCK_ROWS,
    PRODUCTS_PER_MOVE, TILE_ROWS, packed_bytes,
};
use crate::walk::Walk;

// These three limits fix the order of additions, so they must not depend on the machine.
const MAX_PARTS: usize = 256;
const MIN_PART_DEPTH: usize = 4 * SLICE_TERMS;
/// The most elements that the sums of all the parts may have together.
const MAX_PART_ELEMENTS: usize = 1 << 20;

/// Computes `out = a @ b` for each matrix of the batch.
pub fn matmul(a: &View, b: &View, out: &View) -> Result<()> {
    let (dtype, batch) = (out.dtype(), out.ndim() - 2);
    let ([m, k], n) = ([0, 1].map(|axis| a.shape()[batch + axis]), out.shape()[batch + 1]);
    assert!(a.dtype() == dtype && b.dtype() == dtype && out.is_c_contiguous() && out.size() > 0);
    assert!(b.shape()[batch..] == [k, n] && out.shape()[batch] == m && a.ndim() == out.ndim());
    assert!([a, b].iter().all(|view| view.shape()[..batch] == out.shape()[..batch]) && k > 0);
    let (size, is_complex) = (dtype.size(), dtype.kind() == Kind::Complex);
    let real_size = if is_complex { size / 2 } else { size };
    assert!(dtype.is_inexact() && matches!(real_size, 4 | 8));
    let matrices = Walk::new(
        (0..batch).map(|axis| (out.shape()[axis], [a, b].map(|view| view.strides()[axis]))),
    );
    let is_symmetric = is_symmetric(a, b);
    let grid = |view: &View| Grid {
        start: Ptr::first(view),
        row: view.strides()[batch],
        column: view.strides()[batch + 1],
    };
    let (a, b) = (grid(a), grid(b));
    if !is_complex && k <= SLICE_TERMS && (m * n).saturating_mul(k) <= MAX_SMALL_PRODUCTS {
        let products =
            SmallProducts { a, b, out: Ptr::first(out), matrices: &matrices, shape: [m, k, n] };
        // SAFETY: the assertions show that the three views have these matrices.
        unsafe { products.multiply(size) };
        return Ok(());
    }

    let wanted_parts = (MAX_PART_ELEMENTS / out.size()).min(k / MIN_PART_DEPTH).clamp(1, MAX_PARTS);
    let part_depth = k.div_ceil(wanted_parts).next_multiple_of(SLICE_TERMS);
    let (parts, out_bytes) = (k.div_ceil(part_depth), out.size() * size);
    let part_sums = (parts > 1).then(|| memory::allocate(parts * out_bytes, false)).transpose()?;
    let sums = part_sums.as_ref().map_or(Ptr::first(out), Ptr::start);

    let products = parts * matrices.size();
    let cost = |rows: usize, columns: usize| {
        let per_term = rows * columns * (size / real_size) / PRODUCTS_PER_MOVE + rows + columns;
        (per_term.saturating_mul(part_depth.min(k)).saturating_add(rows * columns + 256))
            .saturating_mul(size)
    };
    let is_large = cost(m, n).saturating_mul(products) >= pool::PARALLEL_BYTES;
    let threads = if is_large { num_threads() } else { 1 };
    // Half the blocks of a symmetric product have no work.
    let shares = if is_symmetric && threads > 1 { 2 * threads } else { threads };
    let [down, across] = block_counts([m, n], size, real_size, products, shares);
    let unit = BLOCK_ROW_UNIT_BYTES / size;
    let bound = |nth: usize, count: usize, len: usize, unit: usize| {
        len.min(nth * len.div_ceil(unit) / count * unit)
    };
    let widest = n.min(n.div_ceil(unit).div_ceil(across) * unit);
    let scratch_bytes = Block::scratch_bytes(k.saturating_mul(size / real_size), widest * size);
    pool::try_ranges(products * down * across, cost(m / down, n / across), |blocks| {
        let scratch = ThreadScratch::new(scratch_bytes)?;
        for nth in blocks {
            let (product, below, beside) = (nth / (down * across), nth % down, nth / down % across);
            let (row, end_row) =
                (bound(below, down, m, TILE_ROWS), bound(below + 1, down, m, TILE_ROWS));
            let (column, end_column) =
                (bound(beside, across, n, unit), bound(beside + 1, across, n, unit));
            let first_term = product / matrices.size() * part_depth;
            let offsets = matrices.offsets(product % matrices.size());
            let out = Grid::packed(sums.add(product * m * n * size), n, size);
            let block = Block {
                a: Grid { start: a.at(row, first_term).offset(offsets[0]), ..a },
                b: Grid { start: b.at(first_term, column).offset(offsets[1]), ..b },
                out: Grid { start: out.at(row, column), ..out },
                rows: end_row - row,
                depth: part_depth.min(k - first_term),
                columns: end_column - column,
                is_complex,
                diagonal: is_symmetric.then_some(row as isize - column as isize),
                scratch: scratch.ptr(),
            };
            // SAFETY: the three rectangles lie inside their arrays, which have this dtype. There
            // are no more blocks than units along either axis, so none is empty or wider than
            // `widest`. No other task writes this block of the sums.
            unsafe { block.multiply(real_size) };
        }
        Ok::<_, raddle_core::Error>(())
    })?;

    if parts > 1 {
        let add = if real_size == 4 { add_parts::<f32> } else { add_parts::<f64> };
        // SAFETY: `sums` has `parts` arrays of the size of `out`, all of which were written above.
        unsafe { add(Ptr::first(out), sums, parts, out_bytes / real_size) };
    }
    if is_symmetric {
        mirror(out);
    }
    Ok(())
}

/// Returns the number of blocks down and across each of `products` results.
fn block_counts(
    [m, n]: [usize; 2],
    size: usize,
    real_size: usize,
    products: usize,
    threads: usize,
) -> [usize; 2] {
    let units = (n * size).div_ceil(BLOCK_ROW_UNIT_BYTES);
    let cached_units = (packed_bytes() / (SLICE_TERMS * BLOCK_ROW_UNIT_BYTES)).max(1);
    let (mut down, mut across) = (m.div_ceil(MAX_BLOCK_ROWS), units.div_ceil(cached_units));
    // Blocks of equal size balance well if every thread gets the same number, or many.
    let is_balanced = |blocks: usize| {
        blocks >= 2 * BLOCKS_PER_THREAD * threads
            || blocks >= BLOCKS_PER_THREAD * threads && blocks.is_multiple_of(threads)
    };
    while threads > 1 && !is_balanced(products * down * across) {
        // Packing costs more than reading `a` again, so blocks are kept taller than they are wide.
        let is_wide = 2 * n * size / real_size / across >= m / down;
        match (2 * across <= units, m / (2 * down) >= MIN_BLOCK_ROWS) {
            (true, true) if is_wide => across *= 2,
            (_, true) => down *= 2,
            (true, false) => across *= 2,
            (false, false) => return [down, units],
        }
    }
    [down, across]
}

/// Stores the sum of `parts` consecutive arrays of `len` floats, on all threads.
///
/// # Safety
/// `sums` must have `parts * len` elements of `T`, and `out` must have `len`. `parts` must be at
/// least two.
unsafe fn add_parts<T>(out: Ptr, sums: Ptr, parts: usize, len: usize)
where
    T: raddle_core::Element + std::ops::Add<Output = T>,
{
    pool::for_ranges(len, 4 * parts * size_of::<T>(), |range| {
        let (to, first) = (out.nth::<T>(range.start), sums.nth::<T>(range.start));
        for part in 1..parts {
            let rows = [if part == 1 { first } else { to }, first.nth::<T>(part * len)];
            // SAFETY: the range lies within `len`, and no other task has it.
            unsafe { combine_rows::<T, T>(to, rows, range.len(), |a, b| a + b) };
        }
    });
}
