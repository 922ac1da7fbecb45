//! Cuts small blocks from *slabs*, so that many arrays share one allocation from the driver. CUDA
//! takes many microseconds to allocate, and stalls the whole device to free.
//!
//! This is only bookkeeping. It never calls the driver.

use std::collections::{BTreeMap, BTreeSet};

/// A block may fill at most this fraction of a slab.
const FEWEST_BLOCKS_PER_SLAB: usize = 4;

#[derive(Default)]
pub struct Slabs {
    slab_bytes: usize,
    starts: BTreeSet<usize>,
    /// The size of each unused range, by address. Two ranges touch only where slabs meet.
    gaps: BTreeMap<usize, usize>,
    /// The same ranges, as sizes and addresses.
    smallest_first: BTreeSet<(usize, usize)>,
}

impl Slabs {
    pub fn new(slab_bytes: usize) -> Self {
        Self { slab_bytes, ..Self::default() }
    }

    /// The size of a slab, if a block of this size belongs in one.
    pub fn slab_bytes_for(&self, size: usize) -> Option<usize> {
        (size <= self.slab_bytes / FEWEST_BLOCKS_PER_SLAB).then_some(self.slab_bytes)
    }

    /// Records a new slab, whose first `size` bytes are a block.
    pub fn add(&mut self, start: usize, size: usize) {
        self.starts.insert(start);
        self.add_gap(start + size, self.slab_bytes - size);
    }

    /// Cuts a block from the smallest gap that holds it, and returns its address.
    pub fn cut(&mut self, size: usize) -> Option<usize> {
        self.slab_bytes_for(size)?;
        let &(room, address) = self.smallest_first.range((size, 0)..).next()?;
        self.remove_gap(address);
        self.add_gap(address + size, room - size);
        Some(address)
    }

    /// Takes back any block. Returns the address of the allocation that this leaves unused, if
    /// there is one: the block's slab, or the block itself if it is not in a slab.
    pub fn release(&mut self, address: usize, size: usize) -> Option<usize> {
        let nearest = self.starts.range(..=address).next_back().copied();
        let Some(slab) = nearest.filter(|slab| address - slab < self.slab_bytes) else {
            return Some(address);
        };
        let (mut start, mut end) = (address, address + size);
        if let Some((&before, &len)) = self.gaps.range(slab..start).next_back()
            && before + len == start
        {
            start -= self.remove_gap(before);
        }
        if end < slab + self.slab_bytes {
            end += self.remove_gap(end);
        }
        if end - start < self.slab_bytes {
            self.add_gap(start, end - start);
            return None;
        }
        self.starts.take(&slab)
    }

    fn add_gap(&mut self, address: usize, size: usize) {
        if size > 0 {
            self.gaps.insert(address, size);
            self.smallest_first.insert((size, address));
        }
    }

    /// Removes the gap that starts at an address. Returns its size, or 0 if there is none.
    fn remove_gap(&mut self, address: usize) -> usize {
        let size = self.gaps.remove(&address).unwrap_or(0);
        self.smallest_first.remove(&(size, address));
        size
    }
}

#[cfg(test)]
mod tests {
    use super::Slabs;

    /// A real driver often gives adjacent addresses, which the stand-in never does.
    #[test]
    fn gaps_never_join_across_adjacent_slabs() {
        let mut slabs = Slabs::new(1024);
        for start in [1024, 2048] {
            slabs.add(start, 256);
            (1..4).for_each(|nth| assert_eq!(slabs.cut(256), Some(start + 256 * nth)));
        }
        assert_eq!(slabs.release(3072, 256), Some(3072));
        for address in [2048, 1792, 1280, 1536, 2304, 2816] {
            assert_eq!(slabs.release(address, 256), None);
        }
        assert_eq!(slabs.release(1024, 256), Some(1024));
        assert_eq!(slabs.release(2560, 256), Some(2048));
        assert_eq!(slabs.cut(256), None);
    }
}
