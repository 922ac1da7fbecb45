//! Gives each thread of a launch a private copy of the arrays that the kernel only accumulates into.
//!
//! The kernel updates a copy without atomics. When the launch ends, even by an error, the copies
//! are folded into the array.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use raddle_core::{Buffer, DType, Fold, Layout, Result, View};

use crate::runtime::{Ptr, memory, pool};
use crate::tuning::kernels::{BIN_COST, PRIVATE_BINS_COST, bin_cost};

/// An argument that the kernel accesses only by atomics of one kind, whose results it ignores.
#[derive(Clone, Copy, Debug)]
pub struct Accumulated {
    /// The position among the kernel's arguments, which is less than 64.
    pub argument: usize,
    /// The index of the array's address among the launch numbers. Its shape and strides follow.
    pub slot: usize,
    /// The kind of the atomics. Unlike in a reduction, the minimum and maximum ignore NaN.
    pub fold: Fold,
}

/// One array that gets private copies. Elements are handled as bits.
struct Target<'a> {
    view: &'a View,
    slot: usize,
    /// The byte offset of the array's copy within a [`Copies`] buffer.
    offset: usize,
    identity: u64,
    combine: fn(u64, u64) -> u64,
}

/// One thread's copy of each target.
pub struct Copies {
    buffer: Buffer,
    /// The launch numbers, in which the copies replace the targets.
    pub numbers: Vec<i64>,
}

/// The private copies of one launch.
pub struct PrivateBins<'a> {
    targets: Vec<Target<'a>>,
    bytes: usize,
    /// A bit for each argument that has private copies.
    pub arguments: u64,
    /// The copies that no task is using. There are never more than there are threads.
    idle: Mutex<Vec<Copies>>,
}

impl<'a> PrivateBins<'a> {
    /// Chooses the arrays that are small enough to copy for a launch of this cost, if there are any.
    pub fn plan(arrays: &[(Accumulated, &'a View)], cost: usize) -> Option<Self> {
        if arrays.is_empty() || cost < PRIVATE_BINS_COST {
            return None;
        }
        let threads = if cost < pool::PARALLEL_BYTES { 1 } else { crate::num_threads() };
        let mut bins = Self { targets: Vec::new(), bytes: 0, arguments: 0, idle: Mutex::default() };
        for &(Accumulated { argument, slot, fold }, view) in arrays {
            let bytes = view.size().saturating_mul(view.dtype().size());
            let all_bytes = bytes.saturating_add(bins.bytes).saturating_mul(threads);
            if bytes > 0
                && bin_cost(bytes, all_bytes).is_some_and(|own| view.size() * threads * own <= cost)
                && let Some((identity, combine)) = monoid(view.dtype(), fold)
            {
                bins.targets.push(Target { view, slot, offset: bins.bytes, identity, combine });
                // Whole cache lines keep the threads' copies from sharing one.
                bins.bytes += bytes.next_multiple_of(64) + 64;
                bins.arguments |= 1 << argument;
            }
        }
        (bins.arguments != 0).then_some(bins)
    }

    /// Runs `task` with copies that no other task is using.
    pub fn with_copies<T>(
        &self,
        numbers: &[i64],
        task: impl FnOnce(&Copies) -> Result<T>,
    ) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let copies = reused.map_or_else(|| self.new_copies(numbers), Ok)?;
        let outcome = task(&copies);
        idle().push(copies);
        outcome
    }

    fn new_copies(&self, numbers: &[i64]) -> Result<Copies> {
        let (buffer, mut numbers) = (memory::allocate(self.bytes, false)?, numbers.to_vec());
        for &Target { view, slot, offset, identity, .. } in &self.targets {
            let (copy, size) = (Ptr::start(&buffer).add(offset), view.dtype().size());
            for nth in 0..view.size() {
                // SAFETY: the buffer has room for each of the array's elements from `offset` on.
                unsafe {
                    if size == 4 { copy.set(nth, identity as u32) } else { copy.set(nth, identity) }
                }
            }
            numbers[slot] = copy.raw::<u8>().expose_provenance() as i64;
            let strides = &mut numbers[slot + 1 + view.ndim()..];
            for (own, &packed) in
                strides.iter_mut().zip(Layout::c_order(view.shape(), size).strides())
            {
                *own = packed as i64;
            }
        }
        Ok(Copies { buffer, numbers })
    }

    /// Folds every copy into its array.
    ///
    /// # Safety
    /// The arrays must be writeable and aligned.
    pub unsafe fn merge(self) {
        let copies = self.idle.into_inner().unwrap_or_else(PoisonError::into_inner);
        for target in &self.targets {
            pool::for_ranges(target.view.size(), BIN_COST * copies.len().max(1), |elements| {
                // SAFETY: the caller vouches for the array, and `elements` lies within it.
                unsafe { target.merge(&copies, elements) }
            });
        }
    }
}

impl Target<'_> {
    /// The update is atomic, because the array may overlap itself and another launch may update it.
    ///
    /// # Safety
    /// The array must be writeable and aligned, and `elements` must lie within it.
    unsafe fn merge(&self, copies: &[Copies], elements: Range<usize>) {
        let &Self { view, offset, identity, combine, .. } = self;
        let size = view.dtype().size();
        let is_narrow = size == 4;
        let is_contiguous = view.strides() == Layout::c_order(view.shape(), size).strides();
        // A contiguous array counts as one row, since locating a row takes divisions.
        let (row_len, step) = match view.layout().axes().next_back() {
            Some(last) if !is_contiguous => last,
            _ => (view.size(), size as isize),
        };
        // The row that was located last, by the number of its first element and its address.
        let (mut row_start, mut row) = (0, Ptr::first(view));
        for nth in elements {
            let bins = copies.iter().map(|own| {
                let copy = Ptr::start(&own.buffer).add(offset);
                // SAFETY: each copy has as many elements as the array.
                unsafe { if is_narrow { copy.read::<u32>(nth).into() } else { copy.read(nth) } }
            });
            let Some(total) = bins.filter(|&bin| bin != identity).reduce(combine) else { continue };
            if nth - row_start >= row_len {
                row_start = nth - nth % row_len;
                let locate = |(rest, at): (usize, Ptr), (len, stride)| {
                    (rest / len, at.step(rest % len, stride))
                };
                (_, row) = view
                    .layout()
                    .axes()
                    .rev()
                    .skip(1)
                    .fold((nth / row_len, Ptr::first(view)), locate);
            }
            let at = row.step(nth - row_start, step);
            if is_narrow {
                // SAFETY: `at` is an element of the array, which is writeable and aligned.
                let element = unsafe { AtomicU32::from_ptr(at.span(1)) };
                let updated = |old: u32| Some(combine(old.into(), total) as u32);
                let _ = element.fetch_update(Relaxed, Relaxed, updated);
            } else {
                // SAFETY: as above.
                let element = unsafe { AtomicU64::from_ptr(at.span(1)) };
                let _ = element.fetch_update(Relaxed, Relaxed, |old| Some(combine(old, total)));
            }
        }
    }
}

/// The bits of an operation's identity, and the operation on bits.
type Monoid = (u64, fn(u64, u64) -> u64);

/// Returns what an atomic of this kind computes, if the dtype has such an atomic.
fn monoid(dtype: DType, fold: Fold) -> Option<Monoid> {
    macro_rules! on_bits {
        ($t:ty, $bits:ty, $identity:expr, $combine:expr) => {{
            let combine: fn(u64, u64) -> u64 = |a, b| {
                let [a, b] = [a, b].map(|x| <$t>::from_ne_bytes((x as $bits).to_ne_bytes()));
                <$bits>::from_ne_bytes($combine(a, b).to_ne_bytes()).into()
            };
            Some((<$bits>::from_ne_bytes(<$t>::to_ne_bytes($identity)).into(), combine))
        }};
    }
    macro_rules! folds {
        ($t:ty, $bits:ty, $zero:expr, $add:expr, $least:expr, $greatest:expr) => {
            match fold {
                Fold::Sum => on_bits!($t, $bits, $zero, $add),
                Fold::Min => on_bits!($t, $bits, $greatest, <$t>::min),
                Fold::Max => on_bits!($t, $bits, $least, <$t>::max),
                Fold::Product => None,
            }
        };
    }
    match dtype {
        DType::Int32 => folds!(i32, u32, 0, i32::wrapping_add, i32::MIN, i32::MAX),
        DType::Int64 => folds!(i64, u64, 0, i64::wrapping_add, i64::MIN, i64::MAX),
        DType::UInt32 => folds!(u32, u32, 0, u32::wrapping_add, 0, u32::MAX),
        DType::UInt64 => folds!(u64, u64, 0, u64::wrapping_add, 0, u64::MAX),
        DType::Float32 => folds!(f32, u32, -0.0, std::ops::Add::add, f32::NAN, f32::NAN),
        DType::Float64 => folds!(f64, u64, -0.0, std::ops::Add::add, f64::NAN, f64::NAN),
        _ => None,
    }
}
