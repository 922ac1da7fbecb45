//! The vector operations that sorting needs. `fearless_simd` has neither masked loads nor a
//! two-sided compress, so each instruction set implements this trait with its own intrinsics.

use std::ops::{BitAnd, BitXor, Not};

use crate::runtime::Ptr;

/// A signed integer. Keys are signed because AVX2 has no unsigned comparison.
pub trait Key:
    'static
    + Copy
    + Ord
    + Send
    + Sync
    + Into<i64>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
    const MIN: Self;
    const MAX: Self;
    const ZERO: Self;

    /// Keeps the low bits of `value`.
    fn truncate(value: i64) -> Self;
}

macro_rules! keys {
    ($($key:ty)*) => {$(
        impl Key for $key {
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;
            const ZERO: Self = 0;

            #[inline(always)]
            fn truncate(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}

keys!(i8 i16 i32 i64);

/// A token that proves that the processor has an instruction set, for keys of one width.
pub trait KeySimd: Copy + Send + Sync {
    type Key: Key;
    type Vector: Copy;
    /// A power of two, from 4 to 32.
    const LANES: usize;
    /// The most keys that a sorting network takes: 16 or 32 vectors.
    const NETWORK_KEYS: usize = 16 * Self::LANES;

    /// Runs `body` in a function of its own, which is compiled for this instruction set.
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, key: Self::Key) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Adds with wrapping.
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Returns -1 in the negative lanes, and 0 in the others.
    fn signs(self, a: Self::Vector) -> Self::Vector;
    /// Returns the lesser and the greater key of each lane.
    fn min_max(self, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector);
    /// Returns the greater key in the lanes whose number has `bit` set, and the lesser elsewhere.
    fn min_or_max(self, a: Self::Vector, b: Self::Vector, bit: usize) -> Self::Vector;
    /// Moves each key from lane `i` to lane `i ^ bits`.
    fn swap_lanes(self, a: Self::Vector, bits: usize) -> Self::Vector;
    /// Returns `a[0], b[0], a[1], b[1]` and so on, in two vectors.
    fn interleave(self, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector);
    /// Returns the first `count` lanes of `a`, and the rest of `b`. `count` is at most half of
    /// `NETWORK_KEYS`.
    fn first_or(self, a: Self::Vector, count: usize, b: Self::Vector) -> Self::Vector;
    /// Moves the keys that are less than `bound` to the first lanes, in their order, and the others
    /// to the last lanes. Also returns how many are less.
    fn split(self, a: Self::Vector, bound: Self::Vector) -> (Self::Vector, usize);

    /// Loads `count` keys, at most `LANES`. The other lanes are zero.
    ///
    /// # Safety
    /// The keys must be valid for reading.
    unsafe fn load_first(self, from: Ptr, count: usize) -> Self::Vector;

    /// Stores the first `count` keys, or all if there are fewer. `count` is limited as in
    /// [`first_or`](Self::first_or).
    ///
    /// # Safety
    /// The keys must be valid for writing.
    unsafe fn store_first(self, to: Ptr, count: usize, a: Self::Vector);

    #[inline(always)]
    fn lane(self, a: Self::Vector, lane: usize) -> Self::Key {
        assert!(lane < Self::LANES);
        // SAFETY: a vector is `LANES` keys.
        unsafe { Ptr::to(&[a]).read(lane) }
    }
}

/// The further operations that the argsort of a short list needs, for keys of 32 and 64 bits.
pub trait ListSimd: KeySimd {
    /// Adds one to `counts` in the lanes where `a < b`.
    fn count_less(self, counts: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Returns one bit for each lane, which is set if `a == b`.
    fn equal_lanes(self, a: Self::Vector, b: Self::Vector) -> u32;
    /// Shifts the 64-bit integers in `a`.
    fn shift_left(self, a: Self::Vector, bits: u32) -> Self::Vector;
    /// Returns the low halves and the high halves of the 64-bit integers in `a` and then `b`.
    fn halves(self, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector);
}

/// Evaluates `$body` with the [`ListSimd`] tokens for both widths, or `$scalar` at a level that has
/// none.
macro_rules! with_list_simd {
    (|$narrow:ident, $wide:ident| $body:expr, scalar: $scalar:expr) => {
        match $crate::simd_level() {
            #[cfg(target_arch = "x86_64")]
            $crate::SimdLevel::Avx512 => with_list_simd!(avx512::Avx512, $narrow, $wide, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::SimdLevel::Avx2 => with_list_simd!(avx2::Avx2, $narrow, $wide, $body),
            _ => $scalar,
        }
    };
    ($module:ident::$token:ident, $narrow:ident, $wide:ident, $body:expr) => {{
        use $crate::sort::vector::$module::$token;
        // SAFETY: the processor supports the level in use.
        let $narrow = unsafe { $token::<i32>::assume_supported() };
        // SAFETY: as above.
        let $wide = unsafe { $token::<i64>::assume_supported() };
        $body
    }};
}

pub(super) use with_list_simd;

/// Defines inlined methods whose bodies call intrinsics.
#[cfg(target_arch = "x86_64")]
macro_rules! intrinsics {
    ($(fn $name:ident($this:ident $(, $argument:ident: $type:ty)*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe, reason = "some bodies only call other methods")]
        fn $name($this $(, $argument: $type)*) -> $result {
            // SAFETY: the token exists only if the processor has these instructions, and the only
            // memory that they read is a constant table.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
pub(super) use intrinsics;

/// For each mask of four or eight lanes, a permutation of eight elements that puts the lanes whose
/// bit is set before the others. With four lanes, each lane is two elements.
#[cfg(target_arch = "x86_64")]
pub(super) const fn split_permutations<const MASKS: usize>() -> [[u8; 8]; MASKS] {
    let lanes = MASKS.ilog2() as usize;
    let (mut table, mut mask) = ([[0; 8]; MASKS], 0);
    while mask < MASKS {
        let (mut filled, mut step) = (0, 0);
        while step < 16 {
            let (element, wants_set) = (step % 8, step < 8);
            if (mask >> (element * lanes / 8) & 1 == 1) == wants_set {
                table[mask][filled] = element as u8;
                filled += 1;
            }
            step += 1;
        }
        mask += 1;
    }
    table
}

#[cfg(target_arch = "x86_64")]
pub(super) static SPLITS_OF_EIGHT: [[u8; 8]; 256] = split_permutations();
