//! [`Sorter`] without vectors, for the scalar level and for NEON. The standard library's sort is
//! the fastest there, and has no quadratic case.

use std::ops::Range;

use super::tree::Level;
use super::{Codec, Key, NODE_BYTES, Sorter};
use crate::runtime::Ptr;
use crate::runtime::interrupt::checkpoint;

/// The standard sort cannot be interrupted, so more keys than this are first split at their median.
const MAX_UNINTERRUPTED_KEYS: usize = 1 << 22;

pub struct Scalar;

impl<K: Key> Sorter<K> for Scalar {
    unsafe fn sort_elements(&self, codec: &Codec<K>, from: Ptr, to: Ptr, len: usize) {
        // SAFETY: the caller guarantees both lists.
        unsafe {
            (0..len).for_each(|nth| to.set(nth, codec.encode(from.read(nth))));
            self.sort_keys(codec, to, len);
        }
    }

    unsafe fn sort_keys(&self, codec: &Codec<K>, keys: Ptr, len: usize) {
        // SAFETY: the caller guarantees that the keys are private and aligned.
        let keys = unsafe { std::slice::from_raw_parts_mut(keys.span::<K>(len), len) };
        sort_interruptibly(keys);
        keys.iter_mut().for_each(|key| *key = codec.decode(*key));
    }

    fn sort_range(&self, keys: &mut [K], wanted: Range<usize>) {
        if wanted.end < keys.len() {
            keys.select_nth_unstable(wanted.end);
        }
        if wanted.start > 0 {
            keys[..wanted.end].select_nth_unstable(wanted.start);
        }
        keys[wanted].sort_unstable();
    }

    unsafe fn split_into(
        &self,
        codec: &Codec<K>,
        from: Ptr,
        to: Ptr,
        len: usize,
        bound: K,
    ) -> usize {
        // SAFETY: the caller guarantees both lists.
        unsafe {
            (0..len).for_each(|nth| to.set(nth, codec.encode(from.read(nth))));
            self.split_in_place(to, len, bound)
        }
    }

    unsafe fn split_in_place(&self, keys: Ptr, len: usize, bound: K) -> usize {
        (0..len).fold(0, |less, nth| {
            // SAFETY: `less` is at most `nth`, which is within the keys.
            unsafe {
                let key: K = keys.read(nth);
                keys.set::<K>(nth, keys.read(less));
                keys.set(less, key);
                less + usize::from(key < bound)
            }
        })
    }

    unsafe fn search_level(&self, level: &Level<K>, bounds: &[K], nodes: &mut [usize]) {
        let codec = level.codec.unwrap_or(Codec::IDENTITY);
        for (node, &bound) in nodes.iter_mut().zip(bounds) {
            // SAFETY: every call below passes an index within the node.
            let is_less =
                |nth: usize| usize::from(codec.encode(unsafe { level.keys.read(nth) }) < bound);
            let halves = (0..(NODE_BYTES / size_of::<K>()).ilog2()).rev().map(|bit| 1 << bit);
            let low =
                halves.fold(level.start_of(*node), |low, half| low + half * is_less(low + half));
            *node = low + is_less(low);
        }
    }
}

fn sort_interruptibly<K: Key>(keys: &mut [K]) {
    if keys.len() <= MAX_UNINTERRUPTED_KEYS {
        return keys.sort_unstable();
    }
    let (lesser, _, greater) = keys.select_nth_unstable(keys.len() / 2);
    for half in [lesser, greater] {
        checkpoint();
        sort_interruptibly(half);
    }
}
