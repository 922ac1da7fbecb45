//! The inner loops of sorting and searching, which are written once over [`simd::KeySimd`].
//! Callers reach them through [`Sorter`], so only these loops are compiled for each SIMD level.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod codec;
mod network;
pub mod pivots;
mod quicksort;
mod ranks;
mod scalar;
mod simd;
mod split;
mod spread;
mod tree;
mod words;

use std::ops::Range;

pub use codec::Codec;
pub use ranks::argsort_by_ranks;
pub use scalar::Scalar;
pub use simd::Key;
use simd::KeySimd;
pub use spread::{Packing, Spread};
pub use tree::{Level, NODE_BYTES};
pub use words::pack_words;

use crate::runtime::Ptr;
#[cfg(target_arch = "x86_64")]
use crate::{SimdLevel, simd_level};

/// The fewest keys that a split accepts. They fill two of its blocks at every width.
pub const MIN_SPLIT_KEYS: usize = 512;

/// The loops for keys of one size. Each runs on the calling thread.
pub trait Sorter<K>: Sync {
    /// Writes the elements of `from` to `to`, in order.
    ///
    /// # Safety
    /// `from` and `to` must be disjoint and have `len` elements, and `to` must be private.
    unsafe fn sort_elements(&self, codec: &Codec<K>, from: Ptr, to: Ptr, len: usize);

    /// Sorts keys in place, and decodes them.
    ///
    /// # Safety
    /// `keys` must be private and aligned, and have `len` keys.
    unsafe fn sort_keys(&self, codec: &Codec<K>, keys: Ptr, len: usize);

    /// Moves to `keys[wanted]` the keys that a sort would put there, and the lesser keys before
    /// them. It is never interrupted, so compiled code may call it.
    fn sort_range(&self, keys: &mut [K], wanted: Range<usize>);

    /// Encodes the elements of `from`. Writes the keys that are less than `bound` to the start of
    /// `to`, and the others after them. Returns how many are less.
    ///
    /// # Safety
    /// As for [`sort_elements`](Self::sort_elements). `len` must be at least [`MIN_SPLIT_KEYS`], and
    /// `bound` must not be `K::MIN`.
    unsafe fn split_into(
        &self,
        codec: &Codec<K>,
        from: Ptr,
        to: Ptr,
        len: usize,
        bound: K,
    ) -> usize;

    /// Like [`split_into`](Self::split_into), but in place, for keys that are encoded already.
    ///
    /// # Safety
    /// `keys` must be private and have `len` keys. `len` and `bound` are limited as above.
    unsafe fn split_in_place(&self, keys: Ptr, len: usize, bound: K) -> usize;

    /// Replaces each node number of a search tree's level by the number of the level's keys that
    /// are less than the corresponding bound.
    ///
    /// # Safety
    /// The level must be readable, and at least one node long.
    unsafe fn search_level(&self, level: &Level<K>, bounds: &[K], nodes: &mut [usize]);
}

impl<S: KeySimd> Sorter<S::Key> for S {
    unsafe fn sort_elements(&self, codec: &Codec<S::Key>, from: Ptr, to: Ptr, len: usize) {
        // SAFETY: the requirements are the same.
        unsafe { quicksort::sort_elements(*self, codec, from, to, len) }
    }

    unsafe fn sort_keys(&self, codec: &Codec<S::Key>, keys: Ptr, len: usize) {
        // SAFETY: the requirements are the same.
        unsafe { quicksort::Quicksort::whole(*self, codec, keys, len).sort(0..len) }
    }

    fn sort_range(&self, keys: &mut [S::Key], wanted: Range<usize>) {
        let (len, keys) = (keys.len(), Ptr::to_mut(keys));
        let sort = quicksort::Quicksort {
            simd: *self,
            codec: None,
            keys,
            wanted,
            is_interruptible: false,
        };
        // SAFETY: the slice is private, and has this range.
        unsafe { sort.sort(0..len) }
    }

    unsafe fn split_into(
        &self,
        codec: &Codec<S::Key>,
        from: Ptr,
        to: Ptr,
        len: usize,
        bound: S::Key,
    ) -> usize {
        // SAFETY: the requirements are the same.
        unsafe { split::split_into(*self, codec, from, to, len, bound) }
    }

    unsafe fn split_in_place(&self, keys: Ptr, len: usize, bound: S::Key) -> usize {
        // SAFETY: the requirements are the same.
        unsafe { split::split_in_place(*self, keys, len, bound) }
    }

    unsafe fn search_level(&self, level: &Level<S::Key>, bounds: &[S::Key], nodes: &mut [usize]) {
        // SAFETY: the requirements are the same.
        unsafe { tree::search_level(*self, level, bounds, nodes) }
    }
}

/// Defines a function that returns the loops for `$key` at the SIMD level in use.
macro_rules! sorter_function {
    ($name:ident, $key:ty) => {
        #[inline]
        pub fn $name() -> &'static dyn Sorter<$key> {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor supports the level in use.
            unsafe {
                match simd_level() {
                    SimdLevel::Avx512 => {
                        return &const { avx512::Avx512::<$key>::assume_supported() };
                    }
                    SimdLevel::Avx2 => return &const { avx2::Avx2::<$key>::assume_supported() },
                    _ => {}
                }
            }
            &Scalar
        }
    };
}

sorter_function!(sorter32, i32);
sorter_function!(sorter64, i64);

/// A key that may have loops of its own.
pub trait Sortable: Key {
    fn sorter() -> Option<&'static dyn Sorter<Self>>;
}

impl Sortable for i8 {
    fn sorter() -> Option<&'static dyn Sorter<Self>> {
        None
    }
}

impl Sortable for i16 {
    fn sorter() -> Option<&'static dyn Sorter<Self>> {
        #[cfg(target_arch = "x86_64")]
        if simd_level() == SimdLevel::Avx512 && crate::runtime::settings::has_avx512_extensions() {
            // SAFETY: the processor has AVX-512, and the extensions include VBMI2.
            return Some(&const { unsafe { avx512::Avx512::<Self>::assume_supported() } });
        }
        None
    }
}

impl Sortable for i32 {
    fn sorter() -> Option<&'static dyn Sorter<Self>> {
        Some(sorter32())
    }
}

impl Sortable for i64 {
    fn sorter() -> Option<&'static dyn Sorter<Self>> {
        Some(sorter64())
    }
}
