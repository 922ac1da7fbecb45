//! [`Best`]: the candidates of one query that may still be among its neighbours.

use fearless_simd::{Simd, SimdBase};
use raddle_core::Result;

use super::distance::{BLOCK, Coordinate, Vector, compress, to_points, vectors, within};
use super::lists::Lists;
use super::order::sort_ids;
use super::rule::{Query, Rule};
use super::tree::{Node, TreeRef};
use crate::sort::sorter32;

/// The most leaves in one [`Best::scan`].
pub const SCANNED_LEAVES: usize = u64::BITS as usize;

static NUMBERS: [u32; SCANNED_LEAVES * BLOCK] = {
    let (mut numbers, mut nth) = ([0; SCANNED_LEAVES * BLOCK], 0);
    while nth < numbers.len() {
        numbers[nth] = nth as u32;
        nth += 1;
    }
    numbers
};

/// The work space of [`Best::scan`], with a slot for each leaf.
pub struct Scans<T> {
    distances: Box<[[T; BLOCK]; SCANNED_LEAVES]>,
    starts: [u32; SCANNED_LEAVES],
    bits: [u16; SCANNED_LEAVES],
    /// The positions in `distances` of the points within the bound.
    hits: Box<[u32; SCANNED_LEAVES * BLOCK]>,
}

impl<T: Coordinate> Scans<T> {
    pub fn new() -> Self {
        // A Python thread's stack may be too small for these arrays.
        fn boxed<E: Clone, const N: usize>(value: E) -> Box<[E; N]> {
            vec![value; N].try_into().unwrap_or_else(|_| unreachable!("the lengths are equal"))
        }
        let (starts, bits) = ([0; SCANNED_LEAVES], [0; SCANNED_LEAVES]);
        Self { distances: boxed([T::ZERO; BLOCK]), starts, bits, hits: boxed(0) }
    }
}

/// Candidates are appended without order, and [`trim`](Self::trim) now and then keeps the best. The
/// query itself is a candidate until the end.
#[derive(Default)]
pub struct Best<T> {
    pub query: Query,
    /// No candidate beyond this squared distance in the tree is needed.
    pub bound: T,
    /// From the squared distance `tie` on, no id above `last_id` is needed.
    tie: T,
    last_id: u32,
    wanted: usize,
    len: usize,
    /// The number of candidates at the start that were there at the last trim.
    settled: usize,
    distances: Vec<T>,
    ids: Vec<u32>,
    keys: Vec<i32>,
    spare: (Vec<T>, Vec<u32>),
}

impl<T: Coordinate> Best<T> {
    /// Starts on a query whose cloud has `available` candidates.
    #[inline(always)]
    pub fn start(&mut self, rule: &Rule<'_, T>, query: Query, available: usize) {
        let own = usize::from(rule.queries_are_points);
        self.wanted = match rule.most {
            Some(most) if rule.is_nearest_first => available.min(most + own),
            Some(most) => most + own,
            None => usize::MAX,
        };
        (self.query, self.bound, self.tie, self.last_id) = (query, rule.outer, T::ZERO, u32::MAX);
        (self.len, self.settled) = (0, 0);
    }

    /// Whether a node at this squared distance may hold a needed candidate.
    #[inline(always)]
    pub fn may_need(&self, distance: T, least_id: u32) -> bool {
        distance <= self.bound && (distance < self.tie || least_id <= self.last_id)
    }

    /// Whether a trim would tighten the bound enough to be worth its cost.
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.len >= self.wanted.max(self.settled + self.settled / 2 + 1)
    }

    /// Whether there are so many candidates that the bound must be far too large.
    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.len / 4 > self.wanted.saturating_add(8)
    }

    #[inline(always)]
    fn make_room(&mut self, more: usize) {
        if self.ids.len() < self.len + more {
            self.grow(2 * (self.len + more));
        }
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.distances.resize(len, T::ZERO);
        self.ids.resize(len, 0);
        self.spare.0.resize(len, T::ZERO);
        self.spare.1.resize(len, 0);
    }

    #[inline(always)]
    pub fn offer(&mut self, distance: T, id: u32) {
        self.make_room(1);
        (self.distances[self.len], self.ids[self.len]) = (distance, id);
        self.len += usize::from(distance <= self.bound);
    }

    /// Adds the points within `bound` of the `leaves` that have a bit in `chosen`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "an iterator can force the block into memory")]
    pub fn scan<S: Simd>(
        &mut self,
        simd: S,
        tree: TreeRef<'_, T>,
        (leaves, mut chosen): (&[Node], u64),
        (query, bound): (&[T], T),
        work: &mut Scans<T>,
    ) {
        let (count, lanes) = (chosen.count_ones() as usize, Vector::<S, T>::LEN);
        for slot in 0..count {
            let leaf = leaves[chosen.trailing_zeros() as usize];
            chosen &= chosen - 1;
            let distances =
                to_points(simd, query, &tree.columns[leaf.start as usize..], tree.stride);
            for nth in 0..vectors::<S, T>() {
                distances[nth].store_slice(&mut work.distances[slot][nth * lanes..][..lanes]);
            }
            work.starts[slot] = leaf.start;
            work.bits[slot] = within::<S, T>(&distances, bound, leaf.len as usize);
        }
        let mut hits = 0;
        for slot in 0..count {
            hits +=
                compress(simd, &NUMBERS[slot * BLOCK..], work.bits[slot], &mut work.hits[hits..]);
        }
        self.make_room(hits);
        let (distances, ids) =
            (&mut self.distances[self.len..][..hits], &mut self.ids[self.len..][..hits]);
        for (nth, &hit) in work.hits[..hits].iter().enumerate() {
            let (slot, lane) = (hit as usize / BLOCK % SCANNED_LEAVES, hit as usize % BLOCK);
            distances[nth] = work.distances[slot][lane];
            ids[nth] = tree.ids[work.starts[slot] as usize + lane];
        }
        self.len += hits;
    }

    /// If there are enough candidates, keeps the best in order, and tightens the bound.
    #[inline(always)]
    pub fn trim(&mut self, rule: &Rule<'_, T>) {
        if rule.periodic.is_some() {
            self.measure_images(rule);
        }
        if self.len >= self.wanted && self.len > self.settled {
            self.keep_nearest();
            let (distance, id) = (self.distances[self.len - 1], self.ids[self.len - 1]);
            self.bound = rule.widen(distance).lesser(rule.outer);
            // With images, a distance in the tree proves a tie only if none can be smaller.
            if rule.periodic.is_none() || distance == T::ZERO {
                (self.tie, self.last_id) = (distance, id);
            }
            self.settled = self.len;
        }
    }

    /// Replaces the new candidates' distances in the tree by the defined ones.
    fn measure_images(&mut self, rule: &Rule<'_, T>) {
        let Some(periodic) = &rule.periodic else { return };
        let new = self.settled..self.len;
        // Among too few candidates to choose from, only those near the radius need a closer look.
        let sure = if self.len < self.wanted { rule.inner } else { T::ZERO };
        self.len = self.settled;
        for nth in new {
            let (mut distance, id) = (self.distances[nth], self.ids[nth]);
            if distance >= sure {
                distance = rule.image_distance(periodic, self.query, id);
            }
            (self.distances[self.len], self.ids[self.len]) = (distance, id);
            self.len += usize::from(distance <= rule.greatest);
        }
    }

    /// Sorts words that hold a rounded distance and a position. Only where those tie does it compare
    /// the candidates themselves.
    #[inline(always)]
    fn keep_nearest(&mut self) {
        let (distances, ids) = (&self.distances[..self.len], &self.ids[..self.len]);
        let position = (self.len.next_power_of_two() - 1) as i32;
        self.keys.clear();
        self.keys.extend(distances.iter().enumerate().map(|(nth, &distance)| {
            (Into::<f64>::into(distance) as f32).to_bits() as i32 & !position | nth as i32
        }));
        let keys = &mut self.keys[..];
        sorter32().sort_range(keys, 0..self.len);
        let is_tie = |a: &i32, b: &i32| (a ^ b) & !position == 0;
        if keys.iter().zip(&keys[1..]).fold(false, |any, (a, b)| any | is_tie(a, b)) {
            let mut done = 0;
            for run in keys.chunk_by_mut(is_tie) {
                run.sort_unstable_by_key(|key| {
                    let nth = (key & position) as usize;
                    (Into::<f64>::into(distances[nth]).to_bits(), ids[nth])
                });
                done += run.len();
                if done >= self.wanted {
                    break;
                }
            }
        }
        let (kept_distances, kept_ids) = &mut self.spare;
        for ((key, distance), id) in
            keys[..self.wanted].iter().zip(&mut *kept_distances).zip(&mut *kept_ids)
        {
            let nth = (key & position) as usize;
            (*distance, *id) = (distances[nth], ids[nth]);
        }
        std::mem::swap(&mut self.distances, kept_distances);
        std::mem::swap(&mut self.ids, kept_ids);
        self.len = self.wanted;
    }

    /// Writes the query's list, after a [`trim`](Self::trim).
    #[inline(always)]
    pub fn finish(&self, rule: &Rule<'_, T>, lists: &mut Lists) -> Result<()> {
        let (ids, own) = (&self.ids[..self.len], rule.own_id(self.query));
        let own = own.and_then(|own| ids.iter().position(|&id| id == own));
        let len = (self.len - usize::from(own.is_some())).min(rule.most.unwrap_or(usize::MAX));
        let (list, own) = (lists.push(self.query.row, len)?, own.unwrap_or(len).min(len));
        let (before, after) = list.split_at_mut(own);
        before.iter_mut().zip(ids).for_each(|(to, id)| *to = *id);
        after.iter_mut().zip(ids.iter().skip(own + 1)).for_each(|(to, id)| *to = *id);
        if !rule.is_nearest_first {
            sort_ids(list);
        }
        Ok(())
    }
}
