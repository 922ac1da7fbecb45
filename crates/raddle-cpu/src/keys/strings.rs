//! Reads, hashes and compares byte strings.

use std::marker::PhantomData;

use raddle_core::{DType, Result, SegmentPlan, View};

use super::hash::Hasher;
use super::{KeySlots, Keys, hashed_slots, table};
use crate::Cpu;
use crate::runtime::{LINE, Ptr, memory, pool};
use crate::tuning::keys::{COMPARED_AHEAD_ROWS, STRING_COST};

/// The number of a string's bytes in a [word](Strings::word).
pub const WORD_BYTES: usize = 7;
/// The bit of a word that says that the string goes on.
pub const CONTINUES: u64 = WORD_BYTES as u64 + 1;

/// An [`Outline`] has all the bytes of a string of up to this length.
const OUTLINED_BYTES: usize = 16;

/// A string's place, with its first and last eight bytes. Comparing most strings with an outline
/// costs one cache miss rather than two.
#[derive(Clone, Copy)]
struct Outline {
    start: usize,
    len: usize,
    ends: [u64; 2],
}

/// A column of byte strings on the CPU.
#[derive(Clone, Copy)]
pub struct Strings<'a> {
    bytes: Ptr,
    byte_count: usize,
    offsets: &'a [usize],
    _memory: PhantomData<&'a View>,
}

impl<'a> Strings<'a> {
    /// `bytes` is a contiguous vector of `uint8`, which `segments` divides into strings.
    pub fn new(bytes: &'a View, segments: &'a SegmentPlan) -> Self {
        let (byte_count, len) = (segments.rows(), segments.count() + 1);
        assert!(bytes.dtype() == DType::UInt8 && bytes.is_c_contiguous());
        assert!(bytes.size() == byte_count);
        // SAFETY: a plan's offsets are contiguous and not negative, and nothing writes them.
        let offsets =
            unsafe { std::slice::from_raw_parts(Ptr::first(segments.offsets()).span(len), len) };
        Self { bytes: Ptr::first(bytes), byte_count, offsets, _memory: PhantomData }
    }

    pub(super) fn len(self) -> usize {
        self.offsets.len() - 1
    }

    /// Gives a slot to each distinct hash, so two different strings may share one, and the caller
    /// must confirm the result with [`all_equal`](Self::all_equal). Returns `None` if the caller
    /// should sort the rows instead.
    pub fn slots(self) -> Result<Option<KeySlots>> {
        if self.len() == 0 || self.len() > table::MAX_ROWS {
            return Ok(None);
        }
        let hashes = View::allocate(&Cpu, &[self.len()], DType::UInt64)?;
        let (out, hasher) = (Ptr::first(&hashes), Hasher::random());
        pool::for_ranges(self.len(), self.cost(), |rows| {
            // SAFETY: there is a hash for each row, and only this task has these rows.
            rows.for_each(|row| unsafe { out.set(row, self.hash(row, hasher)) });
        });
        hashed_slots(Keys::new(&hashes))
    }

    /// Returns whether each string equals `distinct[ids[row]]`, given that their hashes are equal.
    /// `ids` is a contiguous vector of `int32` that no other thread may change.
    pub fn all_equal(self, distinct: Strings<'_>, ids: &View) -> Result<bool> {
        assert!(ids.dtype() == DType::Int32 && ids.is_c_contiguous() && ids.size() == self.len());
        // A short string's hash is the string itself, which no longer string's hash equals.
        if (0..distinct.len()).all(|id| distinct.span(id).1 <= WORD_BYTES) {
            return Ok(true);
        }
        let memory = memory::allocate(distinct.len() * size_of::<Outline>(), false)?;
        let (outlines, ids) = (Ptr::start(&memory), Ptr::first(ids));
        pool::for_ranges(distinct.len(), STRING_COST, |range| {
            // SAFETY: there is an outline for each id, and only this task has these ids.
            range.for_each(|id| unsafe { outlines.set(id, distinct.outline(id)) });
        });
        let (last_row, last_id) = (self.len() - 1, distinct.len() - 1);
        // SAFETY: there is an id for each row.
        let id_of = move |row: usize| unsafe { ids.read::<u32>(row.min(last_row)) } as usize;
        let is_equal = move |row: usize| {
            outlines.nth::<Outline>(id_of(row + 2 * COMPARED_AHEAD_ROWS)).prefetch();
            // SAFETY: there is an outline for each id.
            let outline_of = |row| unsafe { outlines.read::<Outline>(id_of(row).min(last_id)) };
            let (own, other) = (self.outline(row), outline_of(row));
            let ends = own.ends[0] ^ other.ends[0] | own.ends[1] ^ other.ends[1];
            if own.len <= OUTLINED_BYTES {
                return (own.len == other.len) & ((ends == 0) | (own.len <= WORD_BYTES));
            }
            let later = outline_of(row + COMPARED_AHEAD_ROWS);
            distinct.bytes.add(later.start).prefetch_range(later.len.min(2 * LINE));
            let differences = |at| self.load(own.start + at) ^ distinct.load(other.start + at);
            own.len == other.len
                && (1..(own.len - 1) / 8).fold(ends, |bits, nth| bits | differences(8 * nth)) == 0
        };
        Ok(pool::all_ranges(self.len(), self.cost(), |mut rows| rows.all(is_equal)))
    }

    #[inline(always)]
    fn outline(self, row: usize) -> Outline {
        let (start, len) = self.span(row);
        Outline { start, len, ends: [self.load(start), self.load(start + len.saturating_sub(8))] }
    }

    /// Returns the next [`WORD_BYTES`] of a string after `skipped` bytes, followed by the number of
    /// bytes left, or by [`CONTINUES`] if there are more. Words are ordered as their strings are.
    #[inline(always)]
    pub(super) fn word(self, row: usize, skipped: usize) -> u64 {
        let (start, len) = self.span(row);
        let left = len.saturating_sub(skipped);
        let kept = !(u64::MAX >> (8 * left.min(WORD_BYTES)));
        self.load(start + skipped).swap_bytes() & kept | (left as u64).min(CONTINUES)
    }

    /// Returns how many bytes two strings share after their first `skipped`, up to `most`.
    #[inline(always)]
    pub(super) fn common_bytes(self, rows: [usize; 2], skipped: usize, most: usize) -> usize {
        let [(a, a_len), (b, b_len)] = rows.map(|row| self.span(row));
        let most = most.min(a_len.min(b_len).saturating_sub(skipped));
        let differing = (0..most).step_by(8).find_map(|at| {
            let bits = self.load(a + skipped + at) ^ self.load(b + skipped + at);
            (bits != 0).then(|| at + bits.trailing_zeros() as usize / 8)
        });
        differing.map_or(most, |at| at.min(most))
    }

    #[inline(always)]
    pub(super) fn prefetch_offset(self, row: usize) {
        Ptr::to(self.offsets).nth::<usize>(row).prefetch();
    }

    #[inline(always)]
    pub(super) fn prefetch_bytes(self, row: usize, skipped: usize) {
        self.bytes.add(self.offsets[row] + skipped).prefetch();
    }

    #[inline(always)]
    fn hash(self, row: usize, hasher: Hasher) -> u64 {
        let (start, len) = self.span(row);
        if len <= WORD_BYTES {
            return self.word(row, 0);
        }
        let (mut state, mut at, end) = (hasher.thorough(len as u64), start, start + len);
        while at + 16 < end {
            state = hasher.absorb(state, [self.load(at), self.load(at + 8)]);
            at += 16;
        }
        // The last two words may overlap each other, or bytes that the state already has.
        hasher.absorb(state, [self.load(at.min(end - 8)), self.load(end - 8)]) | CONTINUES
    }

    /// Returns the position of a string's first byte, and its length.
    #[inline(always)]
    fn span(self, row: usize) -> (usize, usize) {
        (self.offsets[row], self.offsets[row + 1] - self.offsets[row])
    }

    /// Returns eight bytes in little-endian order, with zeros for those past the end of the column.
    #[inline(always)]
    fn load(self, position: usize) -> u64 {
        if position + 8 > self.byte_count {
            return self.load_last(position);
        }
        // SAFETY: the column has these bytes.
        u64::from_le(unsafe { self.bytes.add(position).read(0) })
    }

    #[cold]
    fn load_last(self, position: usize) -> u64 {
        // SAFETY: the column has these bytes.
        let bytes = (position..self.byte_count).map(|at| unsafe { self.bytes.read::<u8>(at) });
        bytes.rev().fold(0, |word, byte| word << 8 | u64::from(byte))
    }

    /// The cost of reading an average string, as bytes of memory traffic.
    fn cost(self) -> usize {
        STRING_COST + self.byte_count / self.len().max(1)
    }
}

#[cfg(test)]
mod tests {
    use raddle_core::{Backend, Boundaries};

    use super::*;

    fn vector<T: Copy>(items: &[T], dtype: DType) -> View {
        let view = View::allocate(&Cpu, &[items.len()], dtype).unwrap();
        // SAFETY: the vector has room for the items.
        unsafe { Ptr::first(&view).copy_from(Ptr::to(items), size_of_val(items)) };
        view
    }

    /// Users cannot make two hashes collide, so only this test sees the comparison fail.
    #[test]
    fn strings_that_differ_in_any_byte_are_told_apart() {
        let equal = |a: &[u8], b: &[u8]| {
            let [a, b] = [a, b].map(|bytes| {
                let lengths = vector(&[bytes.len()], DType::Int64);
                let plan = Cpu.plan_segments(Boundaries::Lengths(&lengths)).unwrap().unwrap();
                (vector(bytes, DType::UInt8), plan)
            });
            let ids = vector(&[0_i32], DType::Int32);
            Strings::new(&a.0, &a.1).all_equal(Strings::new(&b.0, &b.1), &ids).unwrap()
        };
        for len in 8..42 {
            let zeros = vec![0; len];
            assert!(equal(&zeros, &zeros) && !equal(&zeros, &vec![0; len + 1]));
            for at in 0..len {
                let mut other = zeros.clone();
                other[at] = 1;
                assert!(!equal(&zeros, &other), "byte {at} of {len}");
            }
        }
    }
}
