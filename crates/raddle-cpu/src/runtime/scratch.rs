//! Temporary buffers. Each thread keeps the few that it freed last, so a task's scratch takes no
//! lock and is usually still in that core's cache.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::RefCell;
use std::mem::MaybeUninit;

use raddle_core::{Buffer, Result};

use super::{Ptr, freeze, memory};
use crate::tuning::memory::{KEPT_SCRATCH_BLOCKS, kept_scratch_bytes};

thread_local! {
    /// This thread's free blocks, oldest first.
    static FREE: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) };
}

/// Frees the blocks that this thread keeps.
pub fn clear() {
    let _ = FREE.try_with(RefCell::take);
}

/// Bytes with arbitrary values, aligned to a cache line, whose number is known only at run time.
pub struct ThreadScratch {
    /// `None` only during the drop.
    block: Option<Buffer>,
    start: Ptr,
}

impl ThreadScratch {
    /// Takes a block that this thread has freed, or else allocates one.
    pub fn new(bytes: usize) -> Result<Self> {
        // Sizes that are kept are rounded up, so that similar requests share a block.
        let capacity = match bytes {
            _ if bytes > kept_scratch_bytes() => bytes,
            _ => bytes.next_power_of_two().max(memory::ALIGNED_BYTES),
        };
        let kept = FREE.try_with(|free| {
            let mut free = free.borrow_mut();
            let newest = free.iter().rposition(|block| block.byte_len() == capacity)?;
            Some(free.remove(newest))
        });
        let block = match kept {
            Ok(Some(block)) => block,
            _ => memory::allocate(capacity, false)?,
        };
        let start = Ptr::new(Ptr::start(&block).raw(), bytes);
        freeze(start.raw());
        Ok(Self { block: Some(block), start })
    }

    #[inline(always)]
    pub fn ptr(&self) -> Ptr {
        self.start
    }
}

impl Drop for ThreadScratch {
    fn drop(&mut self) {
        let limit = kept_scratch_bytes().next_power_of_two();
        let Some(block) = self.block.take().filter(|block| block.byte_len() <= limit) else {
            return;
        };
        let _ = FREE.try_with(|free| {
            let mut free = free.borrow_mut();
            free.push(block);
            while free.len() > KEPT_SCRATCH_BLOCKS
                || free.iter().map(Buffer::byte_len).sum::<usize>() > 2 * limit
            {
                free.remove(0);
            }
        });
    }
}

/// A [`ThreadScratch`] of a small, fixed size, whose allocation aborts on failure as a `Box`'s does.
/// It is not on the stack, because a Python thread's stack may be as small as 32 KiB.
pub struct HeapScratch<const BYTES: usize>(ThreadScratch);

impl<const BYTES: usize> HeapScratch<BYTES> {
    #[inline]
    pub fn new() -> Self {
        let scratch = ThreadScratch::new(BYTES);
        Self(scratch.unwrap_or_else(|_| handle_alloc_error(Layout::new::<[u8; BYTES]>())))
    }

    #[inline(always)]
    pub fn ptr(&mut self) -> Ptr {
        self.0.ptr()
    }
}

/// A few uninitialized bytes on the stack, aligned to a cache line.
#[repr(align(64))]
pub struct Scratch<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

impl<const BYTES: usize> Scratch<BYTES> {
    #[inline(always)]
    pub fn new() -> Self {
        const { assert!(BYTES <= 4 << 10) };
        Self(MaybeUninit::uninit())
    }

    #[inline(always)]
    pub fn ptr(&mut self) -> Ptr {
        Ptr::new(self.0.as_mut_ptr().cast(), BYTES)
    }
}
