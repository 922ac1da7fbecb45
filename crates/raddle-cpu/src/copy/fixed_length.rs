//! Moving a run of bytes whose length is fixed for a whole loop. Data movement is compiled per
//! length class rather than per dtype.

use crate::runtime::Ptr;

/// What a loop does with each pair of runs: copy one to the other, or combine them.
pub trait Move: Copy {
    /// The bytes that it touches at `to`.
    fn bytes(self) -> usize;

    /// Whether a run is so short that it rarely spans two cache lines.
    const SHORT: bool = false;

    /// Whether the bytes at `to` pass through the cache.
    const READS_TARGET: bool = true;

    /// # Safety
    /// `to` and `from` must each be valid for one run.
    unsafe fn apply(self, to: Ptr, from: Ptr);

    /// Asks for the run at `at`. Past the first lines the hardware sees the pattern itself.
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
        // SAFETY: the caller vouches for `N` bytes on both sides.
        unsafe { to.set::<[u8; N]>(0, from.read(0)) }
    }
}

/// Copies from `N` to `2 * N` bytes, as two moves that overlap.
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

/// Copies more than 64 bytes.
#[derive(Clone, Copy)]
pub struct Long(pub usize);

impl Move for Long {
    #[inline(always)]
    fn bytes(self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn apply(self, to: Ptr, from: Ptr) {
        // SAFETY: the caller vouches for the run.
        unsafe { to.copy_from(from, self.0) }
    }
}

/// Evaluates an expression with the [`Move`] that copies runs of `$bytes` bytes, which is not zero.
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
