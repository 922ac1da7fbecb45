//! One step down a static B-tree for many queries. A node is one cache line of sorted keys.

use super::simd::KeySimd;
use super::{Codec, Key};
use crate::runtime::Ptr;

pub const NODE_BYTES: usize = 64;

/// A sorted array that is one level of a search tree.
pub struct Level<K> {
    pub keys: Ptr,
    pub len: usize,
    /// The mapping to keys, if the array holds elements.
    pub codec: Option<Codec<K>>,
}

impl<K: Key> Level<K> {
    /// Returns the index of a node's first key. A node that would pass the end is moved back.
    #[inline(always)]
    pub fn start_of(&self, node: usize) -> usize {
        let width = NODE_BYTES / size_of::<K>();
        (node * width).min(self.len - width)
    }
}

/// # Safety
/// See [`Sorter::search_level`](super::Sorter::search_level).
#[inline(always)]
pub unsafe fn search_level<S: KeySimd>(
    simd: S,
    level: &Level<S::Key>,
    bounds: &[S::Key],
    nodes: &mut [usize],
) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let level = Level { ..*level };
            for (node, &bound) in nodes.iter_mut().zip(bounds) {
                let start = level.start_of(*node);
                *node = start;
                for nth in 0..NODE_BYTES / size_of::<S::Vector>() {
                    // SAFETY: the node is within the level.
                    let mut keys = unsafe { level.keys.nth::<S::Key>(start).read(nth) };
                    if let Some(codec) = level.codec {
                        keys = codec.encode_vector(simd, keys);
                    }
                    *node += simd.split(keys, simd.splat(bound)).1;
                }
            }
        },
    );
}
