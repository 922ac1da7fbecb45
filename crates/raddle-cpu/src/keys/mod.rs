//! Finds the rows that have equal keys, without sorting them.
//!
//! `survey` estimates the number of distinct keys, and `table` gives each of them a slot in a table
//! of that size. `strings` hashes and compares byte strings, and `string_sort` orders them.

mod hash;
mod string_sort;
mod strings;
mod survey;
mod table;

use raddle_core::{Result, View};

pub use self::strings::Strings;
pub use self::table::KeySlots;
use crate::runtime::Ptr;
use crate::sort::keys::{KeyMap, KeyReader};
use crate::tuning::keys::{MIN_ROWS_PER_HASHED_KEY, READ_AHEAD_ROWS};

/// Gives each distinct element of a contiguous vector of real numbers a slot. All NaNs share a slot,
/// and so do the two zeros. Returns `None` if the caller should sort the rows instead.
pub fn number_slots(numbers: &View) -> Result<Option<KeySlots>> {
    let keys = Keys::new(numbers);
    if keys.rows == 0 || keys.rows > table::MAX_ROWS {
        return Ok(None);
    }
    let sample = survey::sample(keys);
    if sample.is_sorted() {
        return Ok(None);
    }
    match survey::dense_range(keys, &sample) {
        Some(range) => table::direct(keys, range).map(Some),
        None => hashed_slots(keys),
    }
}

/// Returns `None` if most keys are distinct, or if the table fails.
fn hashed_slots(keys: Keys<'_>) -> Result<Option<KeySlots>> {
    let hasher = hash::Hasher::random();
    let distinct = survey::estimate_distinct(keys, hasher);
    if distinct > keys.rows / MIN_ROWS_PER_HASHED_KEY {
        return Ok(None);
    }
    table::hashed(keys, hasher, distinct)
}

/// A vector of numbers, read as 64-bit keys that are equal exactly if the numbers belong together.
#[derive(Clone, Copy)]
struct Keys<'a> {
    reader: KeyReader,
    rows: usize,
    numbers: &'a View,
}

impl<'a> Keys<'a> {
    fn new(numbers: &'a View) -> Self {
        assert!(numbers.is_c_contiguous() && numbers.dtype().size() <= size_of::<u64>());
        let reader = KeyReader::new(Ptr::first(numbers), KeyMap::new(numbers.dtype(), false));
        Self { reader, rows: numbers.size(), numbers }
    }

    /// Calls `body(first_row, keys)` for each block of `rows`.
    #[inline(always)]
    fn for_blocks(self, rows: std::ops::Range<usize>, mut body: impl FnMut(usize, &mut [u64])) {
        assert!(rows.end <= self.rows);
        let (start, size) = (Ptr::first(self.numbers), self.numbers.dtype().size());
        let prefetching = |first: usize, keys: &mut [u64]| {
            start.add((first + READ_AHEAD_ROWS) * size).prefetch_lines(keys.len() * size);
            body(first, keys);
        };
        // SAFETY: the vector has these rows.
        unsafe { self.reader.for_blocks(rows, prefetching) }
    }
}
