//! Sorting and searching. Elements become unsigned keys in the same order, so each size needs
//! compiling once.

use std::sync::Mutex;

use raddle_core::{DType, Element, Kind, Result, Sort, View, with_element};

use crate::element::dispatch::with_word;
use crate::runtime::{Ptr, memory, pool};
use crate::{Cpu, num_threads};

/// Shorter rows are sorted by comparisons, and on one thread each.
const LONG_ROW: usize = 1 << 10;
const SHARED_ROW: usize = 1 << 16;
/// The sort of one part cannot be interrupted, so a longer part is split even on one thread.
const LONGEST_PART: usize = 1 << 25;

/// How the bits of an element map to a key.
#[derive(Clone, Copy)]
struct Keys {
    all: u64,
    /// The sign bit, unless the dtype is unsigned.
    sign: u64,
    /// The bits of infinity, if it is a float.
    infinity: Option<u64>,
    flip: u64,
}

impl Keys {
    fn new(dtype: DType, descending: bool) -> Self {
        let all = u64::MAX >> (64 - 8 * dtype.size());
        let mut infinity = [0; 8];
        infinity[..dtype.size()]
            .copy_from_slice(raddle_core::Item::new(f64::INFINITY).cast(dtype).bytes());
        Self {
            all,
            sign: if dtype.kind() == Kind::Unsigned { 0 } else { all ^ all >> 1 },
            infinity: dtype.is_inexact().then_some(u64::from_le_bytes(infinity)),
            flip: if descending { all } else { 0 },
        }
    }

    /// It keeps -0 below +0, and so can be undone.
    #[inline(always)]
    fn exact(self, bits: u64) -> u64 {
        match self.infinity {
            Some(infinity) if bits & !self.sign > infinity => self.all,
            Some(_) if bits & self.sign != 0 => bits ^ self.all ^ self.flip,
            _ => bits ^ self.sign ^ self.flip,
        }
    }

    #[inline(always)]
    fn undo(self, key: u64) -> u64 {
        let key = key ^ self.flip;
        key ^ if self.infinity.is_some() && key & self.sign == 0 { self.all } else { self.sign }
    }

    /// Equal elements get equal keys.
    #[inline(always)]
    fn of(self, bits: u64) -> u64 {
        self.exact(if self.infinity.is_some() && bits == self.sign { 0 } else { bits })
    }
}

pub fn sort(job: &Sort<'_>) -> Result<View> {
    let &[rows, len] = job.values.shape() else { panic!("a sort is planned on a matrix") };
    assert!(job.values.is_c_contiguous());
    // The rows are sorted in place as slices, so no other thread may be able to reach them.
    let out = View::allocate(&Cpu, job.values.shape(), job.result_dtype())?;
    let keys = Keys::new(job.values.dtype(), job.descending);
    pool::try_ranges(rows, 64 * len, |mut some| {
        some.try_for_each(|row| {
            let [from, to] = [job.values, &out]
                .map(|view| Ptr::first(view).add(row * len * view.dtype().size()));
            // SAFETY: a row of each view, read and written in its own dtype's size.
            unsafe {
                with_word!(job.values.dtype().size(), T => match job.gives_positions {
                    true => sort_positions::<T>(keys, from, to, len),
                    false => sort_values::<T>(keys, from, to, len),
                }, else panic!("complex numbers are sorted part by part"))
            }
        })
    })?;
    Ok(out)
}

/// # Safety
/// `from` must have `len` elements of `T`. `to` must be aligned room for as many, which nothing else
/// can reach.
unsafe fn sort_values<T: Element + Ord + radsort::Key>(
    keys: Keys,
    from: Ptr,
    to: Ptr,
    len: usize,
) -> Result<()> {
    // SAFETY: the caller's rows; `to` is written before it is borrowed.
    let sorted = unsafe {
        (0..len).for_each(|nth| to.set::<T>(nth, keys.exact(from.get::<T>(nth).cast()).cast()));
        std::slice::from_raw_parts_mut(to.span::<T>(len), len)
    };
    in_parts(sorted, |part| {
        if size_of::<T>() <= 4 && suits_radix(part) {
            radsort::sort(part)
        } else {
            part.sort_unstable()
        }
    });
    sorted.iter_mut().for_each(|key| *key = keys.undo(key.cast()).cast());
    Ok(())
}

/// # Safety
/// As for [`sort_values`], but the room at `to` must be for `u64`.
unsafe fn sort_positions<T: Element + Ord + radsort::Key>(
    keys: Keys,
    from: Ptr,
    to: Ptr,
    len: usize,
) -> Result<()> {
    // SAFETY: one of the caller's elements.
    let key = |nth: usize| keys.of(unsafe { from.get::<T>(nth) }.cast());
    // With its position below it, each key is distinct, so any sort is stable.
    if size_of::<T>() <= 4 && u32::try_from(len).is_ok() {
        // SAFETY: the caller's row, which is written before it is borrowed.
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
    // SAFETY: the scratch is ours, and `to` has room for the positions.
    unsafe {
        (0..len).for_each(|nth| {
            Ptr::start(&scratch).set(nth, u128::from(key(nth)) << 64 | nth as u128)
        });
        let pairs = std::slice::from_raw_parts_mut(Ptr::start(&scratch).span::<u128>(len), len);
        in_parts(pairs, <[u128]>::sort_unstable);
        pairs.iter().enumerate().for_each(|(nth, &pair)| to.set(nth, pair as u64));
    }
    Ok(())
}

/// A radix sort needs as much memory again, and would abort without it.
fn suits_radix<T>(keys: &[T]) -> bool {
    keys.len() >= LONG_ROW && Vec::<T>::new().try_reserve_exact(keys.len()).is_ok()
}

/// Splits keys at their quantiles, and has a thread sort each part.
fn in_parts<T: Ord + Send>(keys: &mut [T], sort_part: impl Fn(&mut [T]) + Sync) {
    if keys.len() < SHARED_ROW {
        return sort_part(keys);
    }
    let mut parts = vec![Mutex::new(keys)];
    let each = |parts: &[Mutex<&mut [T]>], work: &(dyn Fn(&mut [T]) + Sync)| {
        pool::run(parts.len(), &|nth| work(&mut parts[nth].lock().expect("only this task has it")));
    };
    while let len = parts[0].get_mut().map_or(0, |part| part.len())
        && (len > LONGEST_PART || len >= SHARED_ROW && parts.len() < num_threads())
    {
        each(&parts, &|part| _ = part.select_nth_unstable(part.len() / 2));
        let halves = parts
            .into_iter()
            .flat_map(Mutex::into_inner)
            .flat_map(|part| <[_; 2]>::from(part.split_at_mut(part.len() / 2)));
        parts = halves.map(Mutex::new).collect();
    }
    each(&parts, &sort_part);
}

pub fn search_sorted(sorted: &View, queries: &View, after_equal: bool, out: &View) {
    /// Searches go in step, so that their misses of the cache overlap.
    const ABREAST: usize = 16;
    assert!([sorted, queries, out].iter().all(|view| view.is_c_contiguous()) && sorted.size() > 0);
    assert!(
        sorted.dtype() == queries.dtype()
            && out.dtype() == DType::Int64
            && out.size() == queries.size()
    );
    let (keys, len) = (Keys::new(sorted.dtype(), false), sorted.size());
    let [table, from, to] = [sorted, queries, out].map(Ptr::first);
    let unsigned = DType::of(Kind::Unsigned, sorted.dtype().size()).expect("it is a real dtype");
    with_element!(unsigned, [UInt8, UInt16, UInt32, UInt64], T => {
        pool::for_ranges(out.size(), 16 * (1 + len.ilog2() as usize), |range| {
            // SAFETY: it is called with places in range only.
            let key = |list: Ptr, nth: usize| keys.of(unsafe { list.get::<T>(nth) }.cast());
            for first in range.clone().step_by(ABREAST) {
                let wanted: [u64; ABREAST] = std::array::from_fn(|k| key(from, (first + k).min(range.end - 1)));
                let is_before = |place: usize, k: usize| (key(table, place) < wanted[k]) | (after_equal & (key(table, place) == wanted[k]));
                let (mut lows, mut left) = ([0; ABREAST], len);
                while left > 1 {
                    for (k, low) in lows.iter_mut().enumerate() {
                        *low += usize::from(is_before(*low + left / 2, k)) * (left / 2);
                    }
                    left -= left / 2;
                }
                for (k, low) in lows.into_iter().enumerate().take(range.end - first) {
                    // SAFETY: the result for one of the queries.
                    unsafe { to.set(first + k, low + usize::from(is_before(low, k))) };
                }
            }
        });
    }, else unreachable!());
}
