//! The order of the values of each real dtype, as integer keys.

use raddle_core::{DType, Item, Kind};

use super::vector::{Codec, Key};
use crate::element::dispatch::with_word;
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// Loops read keys in blocks of this many, which stay in the cache.
pub const BLOCK: usize = 256;

/// The mapping from elements to keys, for one dtype and direction. NaN sorts last in both
/// directions.
#[derive(Clone, Copy)]
pub struct KeyMap {
    size: usize,
    /// All bits of an element, which is also the largest key.
    all: u64,
    /// The sign bit, or zero if the dtype is unsigned.
    pub sign: u64,
    /// The bits of infinity, if the dtype is a float.
    pub infinity: Option<u64>,
    /// The bits to invert for a descending sort, or zero for an ascending sort.
    flip: u64,
}

impl KeyMap {
    pub fn new(dtype: DType, descending: bool) -> Self {
        let all = u64::MAX >> (64 - 8 * dtype.size());
        let infinity = dtype.is_inexact().then(|| {
            let mut bytes = [0; 8];
            bytes[..dtype.size()].copy_from_slice(Item::new(f64::INFINITY).cast(dtype).bytes());
            u64::from_le_bytes(bytes)
        });
        Self {
            size: dtype.size(),
            all,
            sign: if dtype.kind() == Kind::Unsigned { 0 } else { all ^ all >> 1 },
            infinity,
            flip: if descending { all } else { 0 },
        }
    }

    /// Returns the reversible mapping to signed keys. `K` must have the size of an element.
    pub fn codec<K: Key>(self) -> Codec<K> {
        let key = |bits: u64| K::truncate(bits as i64);
        Codec {
            magnitude: self.infinity.map_or(K::ZERO, |_| K::MAX),
            flip: key(self.flip ^ self.sign) ^ K::MIN,
            nans: self.infinity.map_or(K::ZERO, |infinity| key(self.sign - 1 - infinity)),
        }
    }

    /// Returns an unsigned key that is equal for equal elements, for -0 and +0, and for all NaNs.
    #[inline(always)]
    fn comparable(self, bits: u64) -> u64 {
        let Some(infinity) = self.infinity else { return bits ^ self.sign ^ self.flip };
        // Negating keeps the low zero bits of floats that hold small integers.
        let magnitude = bits & !self.sign;
        let key = if bits == magnitude { self.sign + magnitude } else { self.sign - magnitude };
        if magnitude > infinity { self.all } else { key ^ self.flip }
    }
}

/// Reads the elements of a row as unsigned keys of 64 bits, in which equal elements are equal.
/// Another thread may write the row, so two reads of one key may differ.
#[derive(Clone, Copy)]
pub struct KeyReader {
    row: Ptr,
    map: KeyMap,
}

impl KeyReader {
    pub fn new(row: Ptr, map: KeyMap) -> Self {
        Self { row, map }
    }

    /// Returns a reader whose row starts `count` elements later.
    pub fn skip(self, count: usize) -> Self {
        Self { row: self.row.add(count * self.map.size), ..self }
    }

    /// # Safety
    /// The row must have this position.
    #[inline(always)]
    pub unsafe fn at(&self, position: usize) -> u64 {
        // SAFETY: the caller guarantees the element, and `T` has its size.
        let bits =
            unsafe { with_word!(self.map.size, T => bits_at::<T>(self.row, position), else 0) };
        self.map.comparable(bits)
    }

    /// Fills `keys` from the elements that start at `first`.
    ///
    /// # Safety
    /// The row must have those positions.
    pub unsafe fn read(&self, first: usize, keys: &mut [u64]) {
        let Self { row, map } = self.skip(first);
        with_simd!(|_| with_word!(map.size, T => {
            // SAFETY: the caller guarantees the elements, and `T` has their size.
            let bits = |nth: usize| unsafe { bits_at::<T>(row, nth) };
            // The two loops are the same, but the compiler drops the dtype test from each.
            if map.infinity.is_some() && size_of::<T>() > 1 {
                for (nth, key) in keys.iter_mut().enumerate() {
                    *key = map.comparable(bits(nth));
                }
            } else {
                for (nth, key) in keys.iter_mut().enumerate() {
                    *key = KeyMap { infinity: None, ..map }.comparable(bits(nth));
                }
            }
        }, else {}));
    }

    /// Fills `keys` from the elements at the positions `word & mask`, for each of `words`.
    ///
    /// # Safety
    /// The row must have those positions.
    pub unsafe fn gather(&self, words: &[u64], mask: u64, keys: &mut [u64]) {
        let Self { row, map } = *self;
        // This loop is short, so that many of its cache misses overlap.
        with_word!(map.size, T => for (key, word) in keys.iter_mut().zip(words) {
            // SAFETY: the caller guarantees the element, and `T` has its size.
            *key = unsafe { bits_at::<T>(row, (word & mask) as usize) };
        }, else {});
        with_simd!(|_| for key in keys {
            *key = map.comparable(*key);
        });
    }

    /// Calls `body(first, keys)` for each block of a range.
    ///
    /// # Safety
    /// The row must have the range.
    #[inline(always)]
    pub unsafe fn for_blocks(
        &self,
        range: std::ops::Range<usize>,
        mut body: impl FnMut(usize, &mut [u64]),
    ) {
        let mut block = [0; BLOCK];
        for first in range.clone().step_by(BLOCK) {
            let keys = &mut block[..BLOCK.min(range.end - first)];
            // SAFETY: the block is within the caller's range.
            unsafe { self.read(first, keys) };
            body(first, keys);
        }
    }
}

/// # Safety
/// The row must have this position.
#[inline(always)]
unsafe fn bits_at<T: Copy + Into<u64>>(row: Ptr, position: usize) -> u64 {
    // SAFETY: the requirement is the same.
    unsafe { row.read::<T>(position) }.into()
}
