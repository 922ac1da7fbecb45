//! Sorts each row of a matrix, or finds the order that would sort each row.

use std::sync::Mutex;

use raddle_core::{Element, Result, Sort, View};

use super::keys::KeyMap;
use crate::element::dispatch::with_word;
use crate::runtime::{Ptr, memory, pool};
use crate::{Cpu, num_threads};

/// Fewer keys than this are sorted by comparisons rather than by radix.
const MIN_RADIX_KEYS: usize = 1 << 10;
/// Fewer keys than this are sorted on one thread.
const MIN_PARALLEL_KEYS: usize = 1 << 16;
/// The sort of one part cannot be interrupted, so a longer part is split even on one thread.
const MAX_PART_KEYS: usize = 1 << 25;

/// Returns a new matrix of the sorted rows, or of the indices that sort them.
pub fn sort(job: &Sort<'_>) -> Result<View> {
    let &[rows, len] = job.values.shape() else { panic!("a sort is planned on a matrix") };
    assert!(job.values.is_c_contiguous());
    // The rows are sorted in place as slices. That is sound only because `out` is allocated here,
    // where no other thread can reach it.
    let out = View::allocate(&Cpu, job.values.shape(), job.result_dtype())?;
    let keys = KeyMap::new(job.values.dtype(), job.descending);
    pool::try_ranges(rows, 64 * len, |mut range| {
        range.try_for_each(|row| {
            let [from, to] = [job.values, &out]
                .map(|view| Ptr::first(view).add(row * len * view.dtype().size()));
            // SAFETY: both views have this row, `T` has the size of an element, and `out` is
            // private.
            unsafe {
                with_word!(job.values.dtype().size(), T => match job.gives_positions {
                    true => argsort_row::<T>(keys, from, to, len),
                    false => sort_row::<T>(keys, from, to, len),
                }, else panic!("complex numbers are sorted part by part"))
            }
        })
    })?;
    Ok(out)
}

/// # Safety
/// `from` must have `len` elements of `T`. `to` must be aligned and have room for as many, and no
/// other thread may be able to reach `to`.
unsafe fn sort_row<T: Element + Ord + radsort::Key>(
    keys: KeyMap,
    from: Ptr,
    to: Ptr,
    len: usize,
) -> Result<()> {
    // SAFETY: the caller guarantees both rows, and `to` is initialized before it is borrowed.
    let sorted = unsafe {
        (0..len).for_each(|nth| to.set::<T>(nth, keys.encode(from.get::<T>(nth).cast()).cast()));
        std::slice::from_raw_parts_mut(to.span::<T>(len), len)
    };
    sort_in_parts(sorted, |part| {
        if size_of::<T>() <= 4 && suits_radix(part) {
            radsort::sort(part)
        } else {
            part.sort_unstable()
        }
    });
    sorted.iter_mut().for_each(|key| *key = keys.decode(key.cast()).cast());
    Ok(())
}

/// # Safety
/// As for [`sort_row`], but `to` must have room for `len` of `u64`.
unsafe fn argsort_row<T: Element + Ord + radsort::Key>(
    keys: KeyMap,
    from: Ptr,
    to: Ptr,
    len: usize,
) -> Result<()> {
    // SAFETY: every call below passes an index less than `len`.
    let key = |nth: usize| keys.comparable(unsafe { from.get::<T>(nth) }.cast());
    // Each key is paired with its index, in the low bits. All pairs then differ, so any sort is
    // stable.
    if size_of::<T>() <= 4 && u32::try_from(len).is_ok() {
        // SAFETY: the caller guarantees the room, and `to` is initialized before it is borrowed.
        let pairs = unsafe {
            (0..len).for_each(|nth| to.set(nth, key(nth) << 32 | nth as u64));
            std::slice::from_raw_parts_mut(to.span::<u64>(len), len)
        };
        match suits_radix(pairs) {
            true => radsort::sort_by_key(pairs, |pair| (pair >> 32).cast::<T>()),
            false => pairs.sort_unstable(),
        }
        pairs.iter_mut().for_each(|pair| *pair &= u64::from(u32::MAX));
        return Ok(());
    }
    let scratch = memory::allocate(16 * len, false)?;
    // SAFETY: the scratch is private and has room for `len` pairs, and `to` has room for the
    // indices.
    unsafe {
        (0..len).for_each(|nth| {
            Ptr::start(&scratch).set(nth, u128::from(key(nth)) << 64 | nth as u128)
        });
        let pairs = std::slice::from_raw_parts_mut(Ptr::start(&scratch).span::<u128>(len), len);
        sort_in_parts(pairs, <[u128]>::sort_unstable);
        pairs.iter().enumerate().for_each(|(nth, &pair)| to.set(nth, pair as u64));
    }
    Ok(())
}

/// Returns whether to use the radix sort. That sort allocates a copy of the keys and aborts if it
/// cannot, so this function first tries the allocation.
fn suits_radix<T>(keys: &[T]) -> bool {
    keys.len() >= MIN_RADIX_KEYS && Vec::<T>::new().try_reserve_exact(keys.len()).is_ok()
}

/// Splits the keys in place at their quantiles, and sorts the parts on all threads. Unlike a
/// counting partition, splitting at medians needs no second array, and gives equal parts for any
/// distribution.
fn sort_in_parts<T: Ord + Send>(keys: &mut [T], sort_part: impl Fn(&mut [T]) + Sync) {
    if keys.len() < MIN_PARALLEL_KEYS {
        return sort_part(keys);
    }
    let mut parts = vec![Mutex::new(keys)];
    let for_each_part = |parts: &[Mutex<&mut [T]>], work: &(dyn Fn(&mut [T]) + Sync)| {
        pool::run(parts.len(), &|nth| {
            work(&mut parts[nth].lock().expect("only this task locks the part"))
        });
    };
    while let len = parts[0].get_mut().map_or(0, |part| part.len())
        && (len > MAX_PART_KEYS || len >= MIN_PARALLEL_KEYS && parts.len() < num_threads())
    {
        for_each_part(&parts, &|part| _ = part.select_nth_unstable(part.len() / 2));
        let halves = parts
            .into_iter()
            .flat_map(Mutex::into_inner)
            .flat_map(|part| <[_; 2]>::from(part.split_at_mut(part.len() / 2)));
        parts = halves.map(Mutex::new).collect();
    }
    for_each_part(&parts, &sort_part);
}
