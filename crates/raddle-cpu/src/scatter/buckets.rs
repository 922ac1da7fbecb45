//! Divides a scatter's target into buckets that receive about equal numbers of rows.
//!
//! The target is cut into *stripes*, which are dealt to the buckets. A *hot* row, which a large
//! share of the indices select, has a bucket of its own.

use std::cmp::Reverse;
use std::ops::Range;

use super::sample::Sample;
use crate::num_threads;
use crate::runtime::LINE;
use crate::runtime::simd::with_simd;
use crate::tuning::scatter::{MIN_HOT_SAMPLES, MIN_STRIPES_PER_BUCKET, SEQUENTIAL_STRIPE_BYTES};

pub const MAX_STRIPED_BUCKETS: usize = 256;
pub const MAX_BUCKETS: usize = 1 << BUCKET_BITS;
const BUCKET_BITS: u32 = 9;
/// Processors fetch cache lines in aligned pairs, so two threads should not write the same pair.
const MIN_STRIPE_BYTES: usize = 2 * LINE;
const HOT_TABLE_BITS: u32 = 10;

/// Maps the byte offset of a row to its bucket. The striped buckets come first.
pub struct Buckets {
    stripes: Stripes,
    /// The offset of each hot bucket's row.
    hot_rows: Vec<isize>,
    /// A hash table without probing. An entry has a row's position above its bucket's bits.
    hot_table: Vec<usize>,
    /// For each bucket, the number of sampled rows in it.
    pub loads: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Stripes {
    /// Turns an offset into a *position*: the distance from an aligned address before every row.
    bias: isize,
    /// A stripe has `1 << shift` bytes, and there are `1 << bits` striped buckets.
    shift: u32,
    bits: u32,
}

impl Stripes {
    #[inline(always)]
    fn position(self, offset: isize) -> usize {
        offset.wrapping_add(self.bias) as usize
    }

    /// Folding in the higher bits spreads strided indices over the buckets, and a bucket's stripes
    /// over the sets of a cache.
    #[inline(always)]
    fn bucket_of_stripe(self, stripe: usize) -> usize {
        (stripe ^ (stripe >> self.bits) ^ (stripe >> (2 * self.bits))) & ((1 << self.bits) - 1)
    }

    #[inline(always)]
    fn bucket_of(self, offset: isize) -> usize {
        self.bucket_of_stripe(self.position(offset) >> self.shift)
    }
}

/// Where the rows of a target can start.
pub struct RowStarts {
    /// The address that the offsets count from.
    pub address: usize,
    /// The least and the greatest offset.
    pub offsets: Range<isize>,
    /// The least distance between two rows.
    pub stride: usize,
}

impl Buckets {
    /// Makes at least `striped` buckets, up to [`MAX_STRIPED_BUCKETS`], and hot buckets if allowed.
    pub fn new(rows: &RowStarts, sample: &Sample, striped: usize, allows_hot: bool) -> Self {
        let striped = striped.next_power_of_two().min(MAX_STRIPED_BUCKETS);
        let misalignment = rows.address.wrapping_add_signed(rows.offsets.start) % MIN_STRIPE_BYTES;
        let least_shift = rows.stride.min(rows.offsets.len()).max(MIN_STRIPE_BYTES).ilog2();
        let mut stripe_bytes = rows.offsets.len() / striped / MIN_STRIPES_PER_BUCKET;
        if sample.sequential_share > 0.5 {
            stripe_bytes = stripe_bytes.min(SEQUENTIAL_STRIPE_BYTES);
        }
        let stripes = Stripes {
            bias: misalignment as isize - rows.offsets.start,
            shift: stripe_bytes.max(1).ilog2().max(least_shift),
            bits: striped.ilog2(),
        };
        let mut buckets =
            Self { stripes, hot_rows: Vec::new(), hot_table: Vec::new(), loads: vec![0; striped] };
        if allows_hot {
            buckets.add_hot_rows(sample);
        }
        // Narrow the stripes until no bucket has more than one thread's share of the sample.
        loop {
            buckets.loads[..striped].fill(0);
            for (offset, count) in sample.counts() {
                if buckets.hot_bucket_of(offset).is_none() {
                    buckets.loads[buckets.stripes.bucket_of(offset)] += count;
                }
            }
            let limit = sample.len() / num_threads() + MIN_HOT_SAMPLES;
            let shift = &mut buckets.stripes.shift;
            if *shift == least_shift || buckets.loads[..striped].iter().all(|&load| load <= limit) {
                return buckets;
            }
            *shift = (*shift - 2).max(least_shift);
        }
    }

    fn add_hot_rows(&mut self, sample: &Sample) {
        let least = (sample.len() / (8 * num_threads())).max(MIN_HOT_SAMPLES);
        let mut frequent: Vec<_> = sample.counts().filter(|&(_, count)| count >= least).collect();
        frequent.sort_unstable_by_key(|&(_, count)| Reverse(count));
        if !frequent.is_empty() {
            self.hot_table = vec![usize::MAX; 1 << HOT_TABLE_BITS];
        }
        for (offset, count) in frequent.into_iter().take(MAX_BUCKETS - MAX_STRIPED_BUCKETS) {
            let position = self.stripes.position(offset);
            let entry = &mut self.hot_table[hash(position)];
            if *entry == usize::MAX {
                *entry = position << BUCKET_BITS | self.loads.len();
                self.hot_rows.push(offset);
                self.loads.push(count);
            }
        }
    }

    fn hot_bucket_of(&self, offset: isize) -> Option<usize> {
        let position = self.stripes.position(offset);
        let entry = *self.hot_table.get(hash(position))?;
        (entry >> BUCKET_BITS == position).then_some(entry % MAX_BUCKETS)
    }

    /// Returns the offset of the bucket's only row, if the bucket is hot.
    pub fn hot_row(&self, bucket: usize) -> Option<isize> {
        Some(self.hot_rows[bucket.checked_sub(self.striped())?])
    }

    pub fn striped(&self) -> usize {
        1 << self.stripes.bits
    }

    /// Iterates over the offsets in each stripe of a striped bucket, as far as the offset `end`.
    pub fn stripes_of(&self, bucket: usize, end: isize) -> impl Iterator<Item = Range<isize>> {
        let stripes @ Stripes { bias, shift, bits } = self.stripes;
        (0..=stripes.position(end) >> shift >> bits).filter_map(move |deal| {
            let stripe = deal << bits | (bucket ^ stripes.bucket_of_stripe(deal << bits));
            let start = (stripe << shift) as isize - bias;
            (start <= end).then(|| start..end.min(start + (1 << shift)))
        })
    }

    /// Writes the bucket of each offset to `keys`.
    pub fn classify(&self, offsets: &[isize], keys: &mut [u16]) {
        let (stripes, striped_keys) = (self.stripes, &mut *keys);
        with_simd!(|_| {
            for (key, &offset) in striped_keys.iter_mut().zip(offsets) {
                *key = stripes.bucket_of(offset) as u16;
            }
        });
        if let Some(table) = self.hot_table.first_chunk::<{ 1 << HOT_TABLE_BITS }>() {
            for (key, &offset) in keys.iter_mut().zip(offsets) {
                let position = stripes.position(offset);
                let entry = table[hash(position)];
                let is_hot = entry >> BUCKET_BITS == position;
                *key = std::hint::select_unpredictable(is_hot, (entry % MAX_BUCKETS) as u16, *key);
            }
        }
    }
}

/// Fibonacci hashing, which gives evenly spaced positions distinct entries.
#[inline(always)]
fn hash(position: usize) -> usize {
    position.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - HOT_TABLE_BITS)
}
