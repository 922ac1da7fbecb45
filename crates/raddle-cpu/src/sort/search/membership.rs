//! `isin`, by comparing with each member of a tiny set, by a table of flags for members in a narrow
//! range, or else by a hash table.
//!
//! All three compare bits. A set of floats therefore drops its NaNs, and has both zeros or neither.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU8};

use raddle_core::{DType, Result, View};

use crate::num_threads;
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr, memory, pool};
use crate::sort::keys::KeyMap;
use crate::sort::vector::Key;
use crate::sort::{map_tasks, share, with_key};
use crate::tuning::sort::{
    MAX_COMPARED_BYTES, SEARCH_BATCH, hash_buckets, max_flag_table, tasks_for,
};

/// The slots in a bucket of the hash table.
const SLOTS: usize = 4;

/// Writes to `out` whether each query equals an element of `set`.
pub fn is_in(set: &View, queries: &View, out: &View) -> Result<()> {
    assert!([set, queries, out].iter().all(|view| view.is_c_contiguous()));
    assert!(set.dtype() == queries.dtype());
    assert!(out.dtype() == DType::Bool && out.size() == queries.size());
    let map = KeyMap::new(set.dtype(), false);
    let (from, to, count) = (Ptr::first(queries), Ptr::first(out), out.size());
    let job = Membership { set: Ptr::first(set), len: set.size(), map, from, to, count };
    // SAFETY: the layouts and sizes have been asserted, and `K` has the size of an element.
    with_key!(set.dtype().size(), K => unsafe { job.run::<K>() })
}

/// `len` members at `set`, and `count` queries at `from` whose answers go to `to`.
#[derive(Clone, Copy)]
struct Membership {
    set: Ptr,
    len: usize,
    map: KeyMap,
    from: Ptr,
    to: Ptr,
    count: usize,
}

impl Membership {
    /// # Safety
    /// The arrays must have their stated lengths, and `K` must have the size of an element. The
    /// other methods require the same.
    unsafe fn run<K: Key>(self) -> Result<()> {
        // SAFETY: the requirements are the same, and each range is within the set.
        unsafe {
            if self.len * size_of::<K>() <= MAX_COMPARED_BYTES {
                let mut members = Vec::new();
                self.for_members(0..self.len, |member: K| members.push(member));
                self.compare(&members);
                return Ok(());
            }
            let tasks = tasks_for(self.len, num_threads());
            let join = |a: (i64, i64), b: (i64, i64)| (a.0.min(b.0), a.1.max(b.1));
            let ranges = map_tasks(tasks, |task| {
                let mut range = (i64::MAX, i64::MIN);
                self.for_members(share(task, tasks, self.len), |member: K| {
                    range = join(range, (member.into(), member.into()))
                });
                range
            });
            let (least, greatest) = ranges.into_iter().fold((i64::MAX, i64::MIN), join);
            if least > greatest {
                self.compare::<K>(&[]);
                Ok(())
            } else if greatest.abs_diff(least) < max_flag_table(self.len, self.count) as u64 {
                self.look_up_flags::<K>(least, greatest.abs_diff(least) + 1)
            } else {
                self.look_up_hashes::<K>(least)
            }
        }
    }

    /// # Safety
    /// See [`run`](Self::run). The range must be within the set.
    #[inline(always)]
    unsafe fn for_members<K: Key>(self, range: Range<usize>, mut body: impl FnMut(K)) {
        for nth in range {
            // SAFETY: the caller guarantees the member.
            let member: K = unsafe { self.set.read_once(nth) };
            match (self.map.infinity, (member & K::MAX).into() as u64) {
                (Some(infinity), magnitude) if magnitude > infinity => continue,
                (Some(_), 0) => body(member ^ K::MIN),
                _ => {}
            }
            body(member);
        }
    }

    /// # Safety
    /// See [`run`](Self::run).
    unsafe fn compare<K: Key>(self, members: &[K]) {
        let Self { from, to, .. } = self;
        pool::for_ranges(self.count, (2 + members.len() / 2) * size_of::<K>(), |range| {
            // SAFETY: each block is within this task's range of the queries and the answers.
            with_simd!(|_| unsafe {
                let whole = range.start + range.len() / LINE * LINE;
                for first in (range.start..whole).step_by(LINE) {
                    let (queries, mut found) =
                        (from.nth::<K>(first).read::<[K; LINE]>(0), [false; LINE]);
                    for &member in members {
                        for lane in 0..LINE {
                            found[lane] |= queries[lane] == member;
                        }
                    }
                    to.add(first).set(0, found);
                }
                (whole..range.end).for_each(|nth| to.set(nth, members.contains(&from.read(nth))));
            });
        });
    }

    /// Uses one flag for each of the `span` integers from `least`, and a last one for all others.
    ///
    /// # Safety
    /// See [`run`](Self::run).
    unsafe fn look_up_flags<K: Key>(self, least: i64, span: u64) -> Result<()> {
        let buffer = memory::allocate(span as usize + 1, true)?;
        let flags = Ptr::start(&buffer);
        let flag_of =
            move |bits: K| flags.add((bits.into().wrapping_sub(least) as u64).min(span) as usize);
        // SAFETY: each range is within its arrays, and each flag within the table, which tasks
        // write only through atomics.
        unsafe {
            pool::for_ranges(self.len, 16, |range| {
                self.for_members(range, |member| {
                    AtomicU8::from_ptr(flag_of(member).span(1)).store(1, Relaxed)
                });
            });
            pool::for_ranges(self.count, 16, |range| {
                let (Self { from, to, .. }, flag_of) = (self, flag_of);
                range.for_each(|nth| to.set::<u8>(nth, flag_of(from.read_once(nth)).read(0)));
            });
        }
        Ok(())
    }

    /// Uses linear probing by buckets. One member marks the `empty` slots, and so is always found.
    ///
    /// # Safety
    /// See [`run`](Self::run).
    unsafe fn look_up_hashes<K: Key>(self, empty: i64) -> Result<()> {
        let buckets = hash_buckets(self.len);
        let buffer = memory::allocate(8 * SLOTS * buckets, false)?;
        let table = Ptr::start(&buffer);
        // A random seed keeps any chosen set from making the probes quadratic.
        let seed = RandomState::new().hash_one(0);
        let home = move |bits: i64| {
            let product = u128::from(bits as u64 ^ seed) * 0x9E37_79B9_7F4A_7C15;
            let hash =
                (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93);
            ((u128::from(hash) * buckets as u128) >> 64) as usize
        };
        let bucket = move |nth: usize| table.nth::<[i64; SLOTS]>(nth);
        // SAFETY: each range is within its arrays, and each bucket within the table. Tasks insert
        // only through atomics. The table has more slots than members, so every probe ends.
        unsafe {
            pool::for_ranges(SLOTS * buckets, 8, |range| {
                range.for_each(|slot| table.set(slot, empty))
            });
            pool::for_ranges(self.len, 128, |range| {
                for nth in range.clone() {
                    bucket(home(self.set.read::<K>((nth + 16).min(range.end - 1)).into()))
                        .prefetch();
                    self.for_members(nth..nth + 1, |member: K| {
                        let (member, mut slot) = (member.into(), SLOTS * home(member.into()));
                        loop {
                            let atomic = AtomicI64::from_ptr(table.nth::<i64>(slot).span(1));
                            let seen = atomic.load(Relaxed);
                            if seen == member
                                || seen == empty
                                    && atomic
                                        .compare_exchange(empty, member, Relaxed, Relaxed)
                                        .is_ok()
                            {
                                break;
                            }
                            slot = if slot + 1 == SLOTS * buckets { 0 } else { slot + 1 };
                        }
                    });
                }
            });
            pool::for_ranges(self.count, 48, |range| {
                with_simd!(avx512: false, |_| for first in range.clone().step_by(SEARCH_BATCH) {
                    let batch = &mut [(0, 0); SEARCH_BATCH][..SEARCH_BATCH.min(range.end - first)];
                    for (nth, item) in batch.iter_mut().enumerate() {
                        let query = self.from.read_once::<K>(first + nth).into();
                        *item = (query, home(query));
                        bucket(item.1).prefetch();
                    }
                    for (nth, &mut (query, mut at)) in batch.iter_mut().enumerate() {
                        let mut is_found = false;
                        loop {
                            let slots: [i64; SLOTS] = bucket(at).read(0);
                            is_found |= slots.iter().fold(false, |found, &slot| found | (slot == query));
                            if slots[SLOTS - 1] == empty {
                                break;
                            }
                            at = if at + 1 == buckets { 0 } else { at + 1 };
                        }
                        self.to.set(first + nth, is_found);
                    }
                });
            });
        }
        Ok(())
    }
}
