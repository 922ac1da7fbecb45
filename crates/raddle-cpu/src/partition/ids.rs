//! Copies group ids to private memory, and finds the greatest in the same pass.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use raddle_core::{DType, Element, Result, View};

use crate::Cpu;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};

/// Returns the low 32 bits of contiguous `int32` or `int64` ids as `int32`, and the greatest id.
/// Ids are read as unsigned, so the greatest is huge if any is negative.
pub fn copy_ids(ids: &View) -> Result<(View, u64)> {
    assert!(ids.is_c_contiguous() && ids.backend().device() == raddle_core::Device::Cpu);
    let copy = View::allocate(&Cpu, &[ids.size()], DType::Int32)?;
    let copy_run = match ids.dtype() {
        DType::Int32 => copy_run::<u32>,
        DType::Int64 => copy_run::<u64>,
        other => panic!("ids cannot have dtype {other}"),
    };
    let (size, greatest) = (ids.dtype().size(), AtomicU64::new(0));
    pool::for_ranges(ids.size(), size + size_of::<u32>(), |rows| {
        let (to, from) = (Ptr::first(&copy).nth::<u32>(rows.start), Ptr::first(ids));
        // SAFETY: the range lies within both arrays, and the loop is for the type of the ids.
        let found = unsafe { copy_run(to, from.add(rows.start * size), rows.len()) };
        greatest.fetch_max(found, Relaxed);
    });
    Ok((copy, greatest.into_inner()))
}

/// # Safety
/// `to` must have room for `len` of `u32`, and `from` must have `len` of `I`.
unsafe fn copy_run<I: Element + Ord>(to: Ptr, from: Ptr, len: usize) -> u64 {
    with_simd!(|_| {
        let mut greatest = 0_u8.cast::<I>();
        for nth in 0..len {
            // SAFETY: `nth` is less than `len`.
            unsafe {
                let id = from.get::<I>(nth);
                to.set(nth, id.cast::<u32>());
                greatest = Ord::max(greatest, id);
            }
        }
        greatest.cast()
    })
}
