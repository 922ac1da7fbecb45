//! The inner loops of running totals, which join one row after another.

use raddle_core::{DType, Element, Fold, with_element};

use crate::copy::Grid;
use crate::element::arithmetic::Number;
use crate::element::combine_rows::combine_rows;
use crate::element::dispatch::without_sign;
use crate::fold::axis_loops::{Join, Product, Sum};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// Runs that are totalled side by side, as each addition must wait for the one before.
const ABREAST: usize = 4;

/// Runs of rows, each of `width` contiguous elements.
#[derive(Clone, Copy)]
pub struct Runs {
    /// A grid's row leads to the next run, and its column to the next row of a run.
    pub to: Grid,
    pub from: Grid,
    pub count: usize,
    pub rows: usize,
    pub width: usize,
}

/// The loops of a sum or a product in one dtype.
#[derive(Clone, Copy)]
pub struct Running {
    /// Sets each row of `to` to the total of its run of `from` so far. The two may be the same.
    pub total: unsafe fn(&Runs),
    /// Joins every row of a run of `to` with the first of its run of `from`.
    pub carry: unsafe fn(&Runs),
}

impl Running {
    pub fn new(fold: Fold, dtype: DType) -> Self {
        with_element!(without_sign(dtype), [UInt8, UInt16, UInt32, UInt64, Float32, Float64, Complex64, Complex128],
            T => match fold {
                Fold::Sum => Self { total: total::<T, Sum>, carry: carry::<T, Sum> },
                _ => Self { total: total::<T, Product>, carry: carry::<T, Product> },
            },
            else panic!("scans are not planned in {dtype}"))
    }
}

/// # Safety
/// Both grids must have `count` runs of `rows` rows of `width` contiguous elements of `T`. `rows`
/// must be at least one.
unsafe fn total<T: Number, J: Join>(runs: &Runs) {
    let Runs { to, from, count, rows, width } = *runs;
    let abreast = if width == 1 { count - count % ABREAST } else { 0 };
    let size = size_of::<T>() as isize;
    // SAFETY: the lines of each call are columns of the caller's runs.
    unsafe {
        for run in (0..abreast).step_by(ABREAST) {
            let [to, from] = [to, from].map(|grid| Grid { start: grid.at(run, 0), ..grid });
            in_registers::<T, J, ABREAST>(to, from, rows);
        }
        for run in abreast..count {
            let [to, from] =
                [to, from].map(|grid| Grid { start: grid.at(run, 0), row: size, ..grid });
            match width {
                1 => in_registers::<T, J, 1>(to, from, rows),
                2 => in_registers::<T, J, 2>(to, from, rows),
                3 => in_registers::<T, J, 3>(to, from, rows),
                4 => in_registers::<T, J, 4>(to, from, rows),
                _ => {
                    to.start.copy_from(from.start, width * size_of::<T>());
                    with_simd!(|_| for row in 1..rows {
                        let before = to.at(0, row - 1);
                        combine_rows::<T, T>(
                            to.at(0, row),
                            [before, from.at(0, row)],
                            width,
                            J::join,
                        );
                    })
                }
            }
        }
    }
}

/// Totals along the first `N` rows of a grid.
///
/// # Safety
/// Both grids must have `N` rows of `len` elements of `T`. `len` must be at least one.
#[inline(always)]
unsafe fn in_registers<T: Number, J: Join, const N: usize>(to: Grid, from: Grid, len: usize) {
    // SAFETY: the caller's elements.
    unsafe {
        let read = |nth| std::array::from_fn::<T, N, _>(|line| from.at(line, nth).get(0));
        let mut totals = read(0);
        (0..N).for_each(|line| to.at(line, 0).set(0, totals[line]));
        for nth in 1..len {
            for (line, value) in read(nth).into_iter().enumerate() {
                totals[line] = J::join(totals[line], value);
                to.at(line, nth).set(0, totals[line]);
            }
        }
    }
}

/// # Safety
/// `to` must have `count` runs of `rows` rows of `width` contiguous elements of `T`, and `from` one
/// such row for each run.
unsafe fn carry<T: Number, J: Join>(runs: &Runs) {
    /// Narrow rows are joined several at once, with as many copies of the carry.
    const FLAT: usize = 96;
    let Runs { to, from, count, rows, width } = *runs;
    let is_flat = width <= FLAT / 2 && to.column == (width * size_of::<T>()) as isize;
    let copies = if is_flat { FLAT / width } else { 1 };
    let mut repeated = [false.cast::<T>(); FLAT];
    with_simd!(|_| for run in 0..count {
        let mut carry = from.at(run, 0);
        // SAFETY: the caller's rows, of which `copies` fit in `repeated`.
        unsafe {
            if is_flat {
                for copy in repeated.chunks_exact_mut(width) {
                    copy.iter_mut().enumerate().for_each(|(nth, item)| *item = carry.get(nth));
                }
                carry = Ptr::to(&repeated);
            }
            for row in (0..rows).step_by(copies) {
                let (at, len) = (to.at(run, row), copies.min(rows - row) * width);
                combine_rows::<T, T>(at, [at, carry], len, J::join);
            }
        }
    })
}
