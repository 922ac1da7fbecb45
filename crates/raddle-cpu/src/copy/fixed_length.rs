//! Copies of a byte run whose length is constant for a whole loop. Loops that move data are
//! compiled once per class of lengths, instead of once per dtype.

use crate::runtime::Ptr;

/// The operation that a loop applies to each pair of byte runs: a copy, or an update such as an
/// addition.
pub trait Move: Copy {
    /// The number of bytes that [`apply`](Self::apply) accesses at `to`.
    fn bytes(self) -> usize;

    /// Whether a run is so short that it rarely spans two cache lines.
    const SHORT: bool = false;

    /// Whether the target's cache lines are loaded, which is false for non-temporal stores.
    const READS_TARGET: bool = true;

    /// Copies or combines the run at `from` into the run at `to`.
    ///
    /// # Safety
    /// `to` and `from` must each be valid for one run.
    unsafe fn apply(self, to: Ptr, from: Ptr);

    /// Prefetches up to 1 KiB of the run at `at`. The hardware prefetcher continues from there.
    #[inline(always)]
    fn prefetch(self, at: Ptr) {
        if Self::SHORT { at.prefetch() } else { at.prefetch_range(self.bytes().min(1024)) }
    }
}

/// Copies exactly `N` bytes.
#[derive(Clone, Copy)]
pub struct Exact<const N: usize>;

impl<const N: usize> Move for Exact<N> {
    const SHORT: bool = N <= 16;

    #[inline(always)]
    fn bytes(self) -> usize {
        N
    }

    #[inline(always)]
    unsafe fn apply(self, to: Ptr, from: Ptr) {
        // SAFETY: the caller guarantees `N` valid bytes at `to` and at `from`.
        unsafe { to.set::<[u8; N]>(0, from.read(0)) }
    }
}

/// Copies between `N` and `2 * N` bytes, by copying the first `N` and the last `N`, which may
/// overlap.
#[derive(Clone, Copy)]
pub struct Ends<const N: usize>(pub usize);

impl<const N: usize> Move for Ends<N> {
    const SHORT: bool = N <= 4;

    #[inline(always)]
    fn bytes(self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn apply(self, to: Ptr, from: Ptr) {
        // SAFETY: the run has at least `N` bytes, so its first and last `N` lie inside it.
        unsafe {
            Exact::<N>.apply(to, from);
            Exact::<N>.apply(to.add(self.0 - N), from.add(self.0 - N));
        }
    }
}

/// Copies a long run with `memmove`.
#[derive(Clone, Copy)]
pub struct Long(pub usize);

impl Move for Long {
    #[inline(always)]
    fn bytes(self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn apply(self, to: Ptr, from: Ptr) {
        // SAFETY: the caller guarantees `self.0` valid bytes at `to` and at `from`.
        unsafe { to.copy_from(from, self.0) }
    }
}

/// Evaluates `$body` with `$mover` bound to the [`Move`] that copies runs of `$bytes` bytes.
/// `$bytes` must not be zero.
macro_rules! with_move {
    ($bytes:expr, |$mover:ident| $body:expr) => {{
        use $crate::copy::fixed_length::{Ends, Exact, Long};
        let bytes: usize = $bytes;
        with_move!(@arms bytes, $mover, $body,
            1 => Exact::<1>, 2 => Exact::<2>, 4 => Exact::<4>, 8 => Exact::<8>, 16 => Exact::<16>,
            3 => Ends::<2>(bytes), 5..8 => Ends::<4>(bytes), 9..16 => Ends::<8>(bytes),
            17..=32 => Ends::<16>(bytes), 33..=64 => Ends::<32>(bytes),
            65..=128 => Ends::<64>(bytes), _ => Long(bytes))
    }};
    (@arms $bytes:ident, $mover:ident, $body:expr, $($class:pat => $make:expr),*) => {
        match $bytes {
            $($class => {
                let $mover = $make;
                $body
            })*
        }
    };
}

pub(crate) use with_move;
