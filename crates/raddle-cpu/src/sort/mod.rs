//! `sort`, `partition`, `searchsorted` and `isin`. Elements are mapped to integer keys with the same
//! order, so the loops are compiled once per element size rather than once per dtype.

mod argsort;
mod counting;
mod exchange;
pub mod keys;
mod parallel;
mod quickselect;
mod search;
mod segments;
mod values;
mod vector;

pub use argsort::{LIST_PADDING, argsort_list};
use raddle_core::{Result, Sort, View};
pub use search::{is_in, search_sorted};
pub use segments::sort_segments;
pub use vector::{sorter32, sorter64};

use crate::runtime::{Ptr, pool};
use crate::tuning::sort::shares_out_rows;
use crate::{Cpu, num_threads};

/// Evaluates `$body` with `$alias` as the signed integer of `$size` bytes.
macro_rules! with_key {
    ($size:expr, $alias:ident => $body:expr) => {
        match $size {
            1 => {
                type $alias = i8;
                $body
            }
            2 => {
                type $alias = i16;
                $body
            }
            4 => {
                type $alias = i32;
                $body
            }
            8 => {
                type $alias = i64;
                $body
            }
            _ => panic!("complex numbers are sorted part by part"),
        }
    };
}
use with_key;

/// Returns a new array of the sorted rows, or of the indices that sort them.
pub fn sort(job: &Sort<'_>) -> Result<View> {
    let (rows, len) = job.matrix_shape();
    assert!(job.values.is_c_contiguous());
    let out = View::allocate(&Cpu, job.values.shape(), job.result_dtype())?;
    let (from, to, dtype) = (Ptr::first(job.values), Ptr::first(&out), job.values.dtype());
    let map = keys::KeyMap::new(dtype, job.descending);
    // SAFETY: both arrays have this shape, and no other thread can reach `out`.
    unsafe {
        match job.gives_positions {
            true => argsort::argsort_rows(keys::KeyReader::new(from, map), to, rows, len),
            false => {
                with_key!(dtype.size(), K => values::sort_rows::<K>(map.codec(), from, to, rows, len))
            }
        }
    }?;
    Ok(out)
}

/// Calls `body(row, threads)` for each row of `len` keys, where `threads` is how many it may use.
fn for_each_row(
    rows: usize,
    len: usize,
    body: impl Fn(usize, usize) -> Result<()> + Sync,
) -> Result<()> {
    if rows > 1 && shares_out_rows(rows, len, num_threads()) {
        pool::try_ranges(rows, 32 * len, |mut range| range.try_for_each(|row| body(row, 1)))
    } else {
        (0..rows).try_for_each(|row| body(row, num_threads()))
    }
}

/// Runs `body` for each of `tasks` tasks on the pool, and returns the results in order.
fn map_tasks<T: Send + Sync>(tasks: usize, body: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let results: Vec<_> = (0..tasks).map(|_| std::sync::OnceLock::new()).collect();
    pool::run(tasks, &|task| _ = results[task].set(body(task)));
    results.into_iter().map(|result| result.into_inner().expect("every task has run")).collect()
}

/// Returns the `nth` of `count` nearly equal ranges that cover `0..len`.
fn share(nth: usize, count: usize, len: usize) -> std::ops::Range<usize> {
    let start = |nth: usize| nth * (len / count) + nth.min(len % count);
    start(nth)..start(nth + 1)
}

/// Returns the first index of `range` for which `is_before` is false, by binary search.
#[inline]
fn partition_point(range: std::ops::Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low + (high - low) / 2;
        (low, high) =
            std::hint::select_unpredictable(is_before(middle), (middle + 1, high), (low, middle));
    }
    low
}
