//! Copies a cloud into blocks with bounding boxes, in a layout that suits SIMD.

use std::ops::{Add, Mul, Sub};

use raddle_core::{Element, Result};

use super::filled;
use crate::runtime::{Ptr, pool};
use crate::tuning::sampling::{BLOCK_TILES, SPLIT_COST, SPREAD_SAMPLES, TILE};

/// The points in a block.
pub const BLOCK: usize = BLOCK_TILES * TILE;

/// One number for each of [`TILE`] points or boxes.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Tile<T>(pub [T; TILE]);

/// The type of a coordinate.
pub trait Real:
    Element + Default + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// The bits as a signed integer. They order distances, and their maximum vectorizes.
    type Bits: Copy + Ord + Send + Sync + From<i8>;
    const INFINITY: Self;
    fn bits(self) -> Self::Bits;
    /// Bits that also order negative numbers.
    fn sort_key(self) -> Self::Bits;
}

macro_rules! real {
    ($real:ty, $bits:ty) => {
        impl Real for $real {
            type Bits = $bits;
            const INFINITY: Self = <$real>::INFINITY;

            #[inline(always)]
            fn bits(self) -> $bits {
                self.to_bits() as $bits
            }

            #[inline(always)]
            fn sort_key(self) -> $bits {
                let bits = self.bits();
                if bits < 0 { bits ^ <$bits>::MAX } else { bits }
            }
        }
    };
}
real!(f32, i32);
real!(f64, i64);

/// The caller's points of one cloud.
#[derive(Clone, Copy)]
pub struct Cloud {
    first: Ptr,
    pub len: usize,
    pub dimensions: usize,
}

impl Cloud {
    /// # Safety
    /// While the cloud is used, `first` must point to `len` rows of `dimensions` coordinates, of the
    /// type that [`at`](Self::at) is called with.
    pub unsafe fn new(first: Ptr, len: usize, dimensions: usize) -> Self {
        Self { first, len, dimensions }
    }

    #[inline(always)]
    fn at<T: Real>(self, row: usize, axis: usize) -> T {
        assert!(row < self.len && axis < self.dimensions);
        // SAFETY: the coordinate is one of those that the caller of `new` vouched for.
        unsafe { self.first.get(row * self.dimensions + axis) }
    }
}

/// The points of a cloud, each in a *slot*. Within a block, the rows ascend.
pub struct Blocks<T: Real> {
    pub dimensions: usize,
    /// The row of each slot, beside the key that last sorted it.
    slots: Vec<(T::Bits, u32)>,
    /// For each tile of slots, the coordinates along each axis.
    pub points: Vec<Tile<T>>,
    /// For each tile of blocks, the least and the greatest coordinates along each axis.
    pub boxes: Vec<[Tile<T>; 2]>,
}

impl<T: Real> Blocks<T> {
    /// With `sorts`, each block holds points that are near each other.
    pub fn new(cloud: Cloud, sorts: bool) -> Result<Self> {
        let Cloud { len, dimensions, .. } = cloud;
        let mut slots = filled(len, (0.into(), 0))?;
        slots.iter_mut().zip(0..).for_each(|(slot, row)| slot.1 = row);
        if sorts {
            sort_into_leaves::<T>(cloud, &mut slots);
        }
        let zeros = Tile([T::default(); TILE]);
        let mut points = filled(len.div_ceil(TILE) * dimensions, zeros)?;
        for_chunks(&mut points, dimensions, 2 * size_of::<Tile<T>>(), |tile, axes| {
            // The last point also fills the spare lanes, which thus do not widen its box.
            for lane in 0..TILE {
                let row = slots[(tile * TILE + lane).min(len - 1)].1 as usize;
                for (axis, along) in axes.iter_mut().enumerate() {
                    along.0[lane] = cloud.at(row, axis);
                }
            }
        });
        let mut boxes = filled(len.div_ceil(BLOCK * TILE) * dimensions, [zeros; 2])?;
        let cost = len.min(BLOCK * TILE) * size_of::<T>();
        for_chunks(&mut boxes, dimensions, cost, |tile, axes| {
            let blocks = points.chunks(BLOCK_TILES * dimensions).skip(tile * TILE).take(TILE);
            for (lane, block) in blocks.enumerate() {
                for (axis, [low, high]) in axes.iter_mut().enumerate() {
                    let tiles = block[axis..].iter().step_by(dimensions);
                    (low.0[lane], high.0[lane]) = extent(tiles.flat_map(|tile| tile.0));
                }
            }
        });
        Ok(Self { dimensions, slots, points, boxes })
    }

    #[inline(always)]
    pub fn row(&self, slot: usize) -> usize {
        self.slots[slot].1 as usize
    }

    pub fn slot_of(&self, row: usize) -> usize {
        self.slots.iter().position(|slot| slot.1 as usize == row).expect("each row has a slot")
    }
}

/// Reorders `slots` so that each block of points is one leaf of a k-d tree. Every split falls at a
/// power of two, so no block straddles one.
fn sort_into_leaves<T: Real>(cloud: Cloud, slots: &mut [(T::Bits, u32)]) {
    let mut part_len = slots.len().next_power_of_two();
    while part_len > BLOCK {
        let half = part_len / 2;
        for_chunks(slots, part_len, SPLIT_COST, |_, part| {
            if part.len() <= half {
                return;
            }
            let spread = |axis: usize| {
                let sample = part.iter().step_by(part.len() / SPREAD_SAMPLES);
                let (low, high) = extent(sample.map(|slot| cloud.at::<T>(slot.1 as usize, axis)));
                (high - low).bits()
            };
            let widest = (0..cloud.dimensions).max_by_key(|&axis| spread(axis)).unwrap_or(0);
            for (key, row) in part.iter_mut() {
                *key = cloud.at::<T>(*row as usize, widest).sort_key();
            }
            part.select_nth_unstable_by_key(half, |slot| slot.0);
        });
        part_len = half;
    }
    for_chunks(slots, BLOCK, SPLIT_COST, |_, block| block.sort_unstable_by_key(|slot| slot.1));
}

fn extent<T: Real>(numbers: impl Iterator<Item = T>) -> (T, T) {
    numbers.fold((T::INFINITY, T::default() - T::INFINITY), |(low, high), x| {
        (if x < low { x } else { low }, if x > high { x } else { high })
    })
}

/// Runs `body` on each numbered chunk of `items`, in parallel. `cost` is that of one item.
fn for_chunks<T: Send>(
    items: &mut [T],
    chunk_len: usize,
    cost: usize,
    body: impl Fn(usize, &mut [T]) + Sync,
) {
    let (len, first) = (items.len(), Ptr::to_mut(items));
    pool::for_ranges(len.div_ceil(chunk_len), chunk_len * cost, |chunks| {
        for chunk in chunks {
            let start = chunk * chunk_len;
            let own_len = chunk_len.min(len - start);
            // SAFETY: the chunk lies in `items`, and no other task has it.
            body(chunk, unsafe {
                std::slice::from_raw_parts_mut(first.nth::<T>(start).span(own_len), own_len)
            });
        }
    });
}
